"""The sentences of a result, against what then happens."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import advice as benchmark
import biasvar
from biasvar import analysis
from biasvar.analysis.verdict import verdicts
from biasvar.report import wording
from biasvar.report.advice import advice
from biasvar.report.cautions import cautions
from support import FEW, GRID, ROOT, linear_study, on_axes, page_text, study, table, warned, words

X, Y = table(200, 3)


def told(ds):
    return words(biasvar.summary(ds))


def warnings_of(ds):
    return [caution.text for caution in cautions(ds)]


def test_a_bump_before_the_threshold_is_no_double_descent(cli):
    noise = {"kind": "uniform", "half_width": 0.8}
    ds = biasvar.run(
        study(inputs=GRID, noise=noise, degree=list(range(16)), lam=0, sample_size=10, replicates=1000),
        store="s.zarr",
    )
    assert ds.risk.sel(degree=2) > ds.risk.sel(degree=1)
    assert not analysis.double_descent(ds).found
    assert "Double descent" not in cli("show", "s.zarr").out


def random_polynomial_study(rng):
    size = int(rng.integers(5, 13))
    data = {
        "target": f"sin({rng.uniform(2, 12):.2f}*x + {rng.choice([0, 0, 1.57, rng.uniform(0, 3)]):.2f})",
        "inputs": {"kind": "grid", "low": float(rng.choice([0, -1])), "high": 1},
        "noise": {"kind": "gaussian", "sd": float(rng.uniform(0.05, 0.8))},
    }
    degrees = list(range(size + int(rng.integers(0, 7))))
    return study(
        data=data, degree=degrees, lam=float(rng.choice([0, 0, 1e-6])), sample_size=size, replicates=300
    )


@pytest.mark.parametrize("count", [12, pytest.param(100, marks=pytest.mark.slow)])
def test_no_double_descent_is_found_where_the_exact_error_does_not_fall_past_the_threshold(count):
    rng, checked, with_bump = np.random.default_rng(count), 0, 0
    while checked < count:
        ds = biasvar.run(random_polynomial_study(rng)).squeeze()
        risk = ds.theory_bias2 + ds.theory_variance
        beyond = risk[ds.n_params >= ds.sample_size - 1].values
        if (beyond >= 0.99 * np.maximum.accumulate(beyond)).all():
            checked += 1
            with_bump += (np.diff(np.sign(np.diff(risk))) < 0).any()
            assert not analysis.double_descent(ds).found, ds.study
    print(f"{with_bump} of {count} have a bump")
    assert with_bump >= count / 4


def test_an_estimators_peak_is_found_where_its_training_error_vanishes():
    class FirstInputs:
        def __init__(self, count=1):
            self.count = count

        def fit(self, x, y):
            self.coef_ = np.linalg.lstsq(x[:, : self.count], y)[0]

        def predict(self, x):
            return x[:, : self.count] @ self.coef_

    model = {"estimator": FirstInputs, "axes": {"count": [1, 3, 6, 9, 12, 18, 30]}}
    document = linear_study(30) | {"model": model, "grid": {"sample_size": 12, "replicates": 60}}
    assert analysis.double_descent(biasvar.run(document), along="model_count").peak.item() == 12


def test_more_data_is_said_to_hurt_where_the_closed_form_rises():
    ds = biasvar.run(linear_study(40, sd=0.5, degree=40, lam=0, sample_size=[15, 28, 30], replicates=400))
    exact = (ds.theory_bias2 + ds.theory_variance).squeeze()
    rise = re.search(
        r"More data hurts here\. Going from 15 to 30 training points raised the error "
        r"by (\S+) ± (\S+)\. .* peak",
        told(ds),
    )
    assert abs(float(rise[1]) - (exact[-1] - exact[0])) < 3 * float(rise[2])


def test_more_data_is_judged_by_a_rival_that_is_still_improving():
    def draw(rows, rng):
        x = rng.uniform(-1, 1, (rows, 4))
        return x, x @ [2, 1, -1, 1] + 0.8 * x[:, 0] * x[:, 1] + 0.15 * np.cos(3 * x[:, 2]) + 0.2 * rng.normal(
            size=rows
        )

    rng, models = np.random.default_rng(0), {"line": LinearRegression(), "knn": KNeighborsRegressor()}
    ds = biasvar.decompose(models, *draw(500, rng))
    test, labels = draw(5000, rng)
    then = np.mean((KNeighborsRegressor().fit(*draw(1600, rng)).predict(test) - labels) ** 2)
    assert then < 0.95 * ds.expected_error.min()
    assert "More data would help little" not in told(ds)
    assert "More data would help little" in told(ds.sel(candidate=["line"]))


def test_one_sample_size_is_enough_for_least_squares_and_not_for_an_estimator():
    """The error is 0.09 (1 + 5/(m − 6)), which four times the rows lower by a fifth."""
    text = told(biasvar.run(linear_study(5, degree=5, lam=0, sample_size=20, replicates=300)))
    assert ("More data would help." in text, "Averaging would help little" in text) == (True, True)
    text = told(biasvar.decompose(KNeighborsRegressor(2), X, Y, sample_size=50, **FEW))
    assert text.count("This result cannot tell whether") == 3


def test_averaging_is_advised_for_a_deep_tree_and_not_for_least_squares():
    x, y = table(150, 20)
    line, tree = (
        told(biasvar.decompose(model, x, y, sample_size=[60, 120]))
        for model in (LinearRegression(), DecisionTreeRegressor())
    )
    assert ("Averaging would help little" in line, "Averaging would help." in tree) == (True, True)


def test_averaging_over_seeds_is_advised_with_its_exact_gain():
    ds = biasvar.run(
        study(
            basis={"kind": "cosine", "scale": 4},
            degree=2,
            lam=0.01,
            sample_size=30,
            replicates=200,
            keep={"variance_sources": "nested"},
        )
    )
    gain = 1 - analysis.ensemble(ds, members=np.inf).expected_error.item() / ds.expected_error.item()
    assert (
        f"Averaging would help. The average of many fits that differ only in their seed takes off {gain:.0%}"
        in told(ds)
    )


def test_a_flexible_model_that_lost_is_not_advised_and_its_like_is_told_to_regularise():
    ds = biasvar.decompose(
        {"line": {}, "tree": DecisionTreeRegressor(), "flat": DummyRegressor()}, X, Y, sample_size=[80, 160]
    )
    text = told(ds)
    assert "A more flexible model would help little. tree is more flexible" in text
    assert ("Regularise tree. " in text, "Regularise flat" in text) == (True, False)


def test_a_rival_is_not_told_to_regularise_where_its_simpler_setting_lost_too():
    tree = {"estimator": DecisionTreeRegressor(), "axes": {"max_depth": [1, 12]}}
    y = X[:, 0] + (Y - X[:, 0]) / 2.5
    ds = biasvar.decompose({"line": {}, "tree": tree}, X, y, sample_size=[80, 160])
    assert "Regularise" not in told(ds)
    assert "Regularise tree" in told(ds.drop_sel(candidate="tree(max_depth=1)"))


@pytest.mark.parametrize(
    ("alphas", "answer"),
    [([1600, 160], "would help."), ([4, 0.4], "would help little."), ([1600, 1500], None)],
)
def test_at_the_end_of_an_axis_the_last_doubling_decides(alphas, answer):
    """Ridge misses a slope of 3 by 3α/(160 + α), so the errors are about 8.4, 3.3, 1.0 and 1.0."""
    y = Y + 2 * X[:, 0]
    text = told(biasvar.decompose(Ridge(), X, y, axes={"alpha": alphas}, sample_size=[80, 160]))
    assert (f"A more flexible model {answer}" if answer else "whether a more flexible model") in text


def test_what_is_said_of_flexibility_in_simulations_agrees_with_the_closed_form():
    rng, right = np.random.default_rng(0), {"would help": [], "would help little": []}
    for _ in range(30):
        document = random_polynomial_study(rng)
        document["grid"] = {
            "degree": list(range(10)),
            "sample_size": int(rng.choice([15, 40, 120])),
            "replicates": 200,
        }
        ds, degree = biasvar.run(document), int(rng.integers(0, 7))
        exact = (ds.theory_bias2 + ds.theory_variance + ds.noise).squeeze()
        if said := re.search(
            r"A more flexible model (would help(?: little)?)\.", told(ds.sel(degree=[degree]))
        ):
            helps = bool(exact[degree + 1 :].min() <= 0.95 * exact[degree])
            right[said[1]].append(helps == (said[1] == "would help"))
    assert all(len(cases) >= 5 and np.mean(cases) >= 0.9 for cases in right.values()), right


@pytest.mark.slow
def test_the_benchmark_of_advice_runs_and_its_answers_hold_on_a_few_cases():
    chosen = {name: benchmark.POPULATIONS["held-out"][name] for name in ("plane", "crossed")}
    with warned():
        cases = benchmark.cases(chosen, 1, None, sizes=(150,))
    assert (cases.right.mean() >= 0.85, cases.right.notna().mean() >= 0.5) == (True, True), benchmark.scores(
        cases
    )


def test_the_constant_is_that_of_scikit_learns_dummies_on_the_same_folds():
    kinds = np.array(["a", "b", "c"])[np.digitize(Y, [-1, 1.5])]
    for dummy, y, loss in (
        (DummyRegressor(), Y, "squared"),
        *((DummyClassifier(), kinds, loss) for loss in ("brier", "log", "zero_one")),
    ):
        ds = biasvar.decompose(dummy, X, y, loss=loss, sample_size=100, **FEW)
        (verdict,) = verdicts(ds)
        assert verdict.constant.error == pytest.approx(ds.expected_error.item(), rel=1e-9)
        assert loss == "squared" or verdict.constant.error_rate == pytest.approx(ds.error_rate.item())
        assert "That is no better than a constant" in told(ds)


def test_a_simulations_constant_has_the_variance_of_the_labels():
    (verdict,) = verdicts(biasvar.run(study(test={"size": 2001, "inputs": GRID})))
    assert verdict.constant.error == pytest.approx(0.5 + 0.09, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "signal", "expected"),
    [
        (Ridge(), 1, "That beats a constant"),
        (Ridge(), 0, "That is no better than a constant"),
        (DecisionTreeRegressor(), 0, "That is worse than a constant"),
        ({"mean": {"axes": {"degree": 0}}}, 1, "Model mean: a constant"),
        (
            {"curve": {"axes": {"degree": [0, 3]}}},
            0,
            r"for curve(degree=0) (a constant). Nothing that was tried",
        ),
    ],
)
def test_the_model_is_set_against_a_constant(model, signal, expected):
    assert expected in told(biasvar.decompose(model, X, Y + (signal - 1) * X[:, 0], sample_size=100, **FEW))


def test_a_regressors_error_has_its_right_name_and_a_classifier_leads_with_its_misses():
    ds = biasvar.decompose(Ridge(), X, pd.Series(100 * Y, name="price"), sample_size=100, **FEW)
    assert (
        "In the units of price, the model's root mean squared error is "
        f"{ds.expected_error.item() ** 0.5:.3g}." in told(ds)
    )
    assert "typical miss" not in told(ds)
    ds = biasvar.decompose(LogisticRegression(), X, Y > 0, sample_size=100, **FEW)
    first = told(ds).split("How large is the error? ")[1]
    assert first.startswith(
        f"With 100 training rows, the model is wrong {round(100 * ds.error_rate.item())} times in 100"
    )


def test_warnings_are_those_that_apply():
    x = np.c_[X, X[:, 0]]
    plain, penalised = (biasvar.decompose({"line": {"axes": {"lam": lam}}}, x, Y, **FEW) for lam in (0, 1))
    assert (penalised.n_rank_deficient.any(), plain.overlap.any()) == (True, True)
    assert (len(warnings_of(plain)), warnings_of(penalised)) == (1, [])
    assert "terms repeat others" in warnings_of(plain)[0]
    assert not re.search(r"n_rank|\bcells?\b", warnings_of(plain)[0])


def test_a_failure_at_the_largest_size_leaves_the_answer_at_the_next():
    class FailsOnMany(Ridge):
        def predict(self, x):
            return super().predict(x) * (np.nan if self.rows_ > 50 else 1)

        def fit(self, x, y):
            self.rows_ = len(y)
            return super().fit(x, y)

    ds = biasvar.decompose(FailsOnMany(), X, Y, **FEW)
    assert "With 50 training rows, the mean squared error" in told(ds)
    assert "4 fits failed in 1 of 4 settings" in told(ds)
    assert "no error to give" in told(ds.sel(sample_size=[100]))


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_fits_that_did_not_converge_are_named_once_and_stored(cli, workers, recwarn):
    models = {"hasty": LogisticRegression(max_iter=1), "patient": LogisticRegression()}
    biasvar.decompose(models, X, Y > 0, sample_size=[20, 40], store="s.zarr", workers=workers, **FEW)
    (warning,) = (str(each.message) for each in recwarn if "converge" in str(each.message))
    assert warning.startswith("The model hasty did not converge in some fits, at sample size 20, 40.")
    for text in (cli("show", "s.zarr").out, page_text(cli, "s.zarr")):
        assert "hasty did not converge" in words(text)


MODELS = {
    "line": {},
    "constant": {"axes": {"degree": 0}},
    "knn": {"estimator": KNeighborsRegressor(), "axes": {"n_neighbors": [1, 6]}},
    "ridge": {"estimator": Ridge(), "axes": {"alpha": [1, 300]}},
}


def essence(ds, names):
    """The verdict without its units, and with the models under their first names."""
    (verdict,) = verdicts(ds)

    def name(cell):
        return cell and re.sub(r"^\w+", lambda found: names[found[0]], cell["candidate"])

    outlooks = [
        (own.answer, own.basis, name(own.cell))
        for own in (verdict.more_data, verdict.averaging, verdict.flexibility)
    ]
    shares = {part: round(share, 5) for part, share in verdict.split.shares.items()}
    ranking = [name(cell) for cell in (verdict.standing.lowest, *verdict.standing.rivals)]
    return (
        outlooks,
        shares,
        ranking,
        verdict.constant.side,
        {*map(name, verdict.overfitted)},
        bool(verdict.few_rows),
        warnings_of(ds),
    )


@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    order=st.permutations(list(MODELS)),
    shift=st.sampled_from([0, -3, 5.4e6]),
    scale=st.sampled_from([1, -1, 1e-3, 1e4]),
)
def test_the_verdict_does_not_depend_on_names_order_or_units(seed, order, shift, scale):
    x, y = table(120, 2, seed)
    y = y + (seed % 3) * x[:, 1] ** 2
    names, options = {f"m{place}": name for place, name in enumerate(order)}, FEW | {"sample_size": [30, 60]}
    first = biasvar.decompose(MODELS, x, y, **options)
    second = biasvar.decompose(
        {new: MODELS[old] for new, old in names.items()}, x, scale * (y + shift), **options
    )
    assert essence(second, names) == essence(first, {name: name for name in MODELS})


STORES = {
    "table": lambda store: biasvar.decompose(MODELS, X, Y, store=store, **FEW),
    "classes": lambda store: biasvar.decompose(
        LogisticRegression(), X, Y > 0, loss="zero_one", store=store, **FEW
    ),
    "simulation": lambda store: biasvar.run(
        study(sample_size=[12, 24], vary={"data.noise.sd": [0.1, 1]}), store=store
    ),
    "estimator": lambda store: biasvar.run(
        on_axes({"estimator": "DecisionTreeRegressor", "axes": {"max_depth": [1, 2]}}), store=store
    ),
}


@pytest.mark.parametrize("kind", STORES)
def test_the_terminal_the_summary_and_the_page_say_the_same(cli, kind):
    ds = STORES[kind]("s.zarr")
    verdict = verdicts(ds)[-1]
    texts = [
        told(ds),
        words(cli("show", "s.zarr").out),
        words(cli("show", "s.zarr", "--all").out),
        page_text(cli, "s.zarr"),
    ]
    pattern = r"(?:(?:More data|Averaging|A more flexible model) (?:would|hurts)|This result cannot)[\w ]*\."
    for text in texts:
        assert wording.headline(verdict) in text
        assert re.findall(pattern, text)[-3:] == [each.answer for each in advice(verdict)[:3]]


def test_the_analysis_holds_no_sentence_but_errors_and_the_reasons_of_extrapolate():
    for path in (ROOT / "pipeline" / "biasvar" / "analysis").glob("*.py"):
        tree = ast.parse(Path(path).read_text(encoding="utf-8"))
        exempt = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Raise)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        ]
        inside = {id(child) for node in exempt for child in ast.walk(node)}
        texts = [
            node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in inside
        ]
        sentences = [text for text in texts if isinstance(text, str) and len(text.split()) > 4]
        assert not sentences or path.name == "extrapolation.py", path
