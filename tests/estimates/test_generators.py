"""A researcher's own data: generators, inputs as axes, label noise and random features."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import biasvar
from support import linear_study, on_axes, page_text, study, table, words

LINE = {"basis": "linear", "intercept": "none", "axes": {}}


def correlated(rng, size, rho=0.0, shift=0.0, inputs=4):
    places = np.arange(inputs)
    x = rng.normal(size=(size, inputs)) @ np.linalg.cholesky(rho ** abs(places[:, None] - places)).T + shift
    return x, x.sum(axis=1) + 0.5 * rng.normal(size=size), x.sum(axis=1)


def drawn(draw=correlated, model=LINE, size=20, replicates=6, points=200, **tables):
    grid = {"sample_size": size, "replicates": replicates}
    return {"data": {"draw": draw}, "test": {"size": points}, "model": model, "grid": grid} | tables


def within(ds, name, value, errors=3):
    return bool((abs(ds[name] - value) <= errors * ds[f"{name}_se"]).all())


def test_least_squares_on_correlated_inputs_has_the_same_variance_at_every_correlation():
    vary = {"data.params.rho": [0, 0.5, 0.9, 0.99]}
    ds = biasvar.run(drawn(replicates=1000, points=10_000, vary=vary))
    assert within(ds, "variance", 0.25 * 4 / (20 - 4 - 1))
    assert (ds.variance_se < 0.05 * ds.variance).all()
    assert within(ds, "expected_error", 0.25 * (1 + 4 / 15))


def test_test_params_shift_the_test_set_alone():
    ds = biasvar.run(drawn(replicates=1000, points=4000, vary={"test.params.shift": [0, 2]}))
    assert within(ds, "variance", 0.25 * 4 * (1 + ds.test_params_shift**2) / 15)
    np.testing.assert_array_equal(*ds.train_error.squeeze())


def test_a_generators_study_extends_verifies_replays_and_notices_an_edit(cli):
    def tails(rng, size, law, scale):
        x = getattr(rng, law)(size=(size, 2)) * scale
        return x, x[:, 0] + rng.normal(size=size)

    def document(laws, replicates, draw=tails):
        data = {"draw": draw, "params": {"scale": np.array([1.0, 2.0])}}
        return drawn(replicates=replicates, data=data, vary={"data.params.law": laws})

    biasvar.run(document(["normal"], 5), store="s")
    whole = document(["normal", "laplace"], 9)
    ds = biasvar.run(whole, store="s")
    assert ds.digest == biasvar.run(whole).digest
    assert biasvar.verify("s", study=whole, full=True).status == "identical"
    assert ("bias2_plus_noise" in ds, "risk" in ds) == (True, False)
    assert "told apart if the generator also returns the truth" in words(biasvar.summary(ds))
    assert "drawn by tails" in page_text(cli, "s")
    seen = biasvar.replay(ds, replicate=3, study=whole, data_params_law="laplace")
    residuals = np.linalg.lstsq(seen.x, seen.y)[1] / 20
    assert ds.replicate_train_error.sel(replicate=3, data_params_law="laplace") == pytest.approx(residuals)

    def edited(rng, size, law, scale):
        return tails(rng, size, "normal", scale)

    edited.__name__ = "tails"
    with pytest.raises(biasvar.InputError, match="give other numbers"):
        biasvar.run(document(["normal", "laplace"], 12, edited), store="s")


def _frame(rng, size):
    x = pd.DataFrame({"site": rng.choice(list("abc"), size), "dose": rng.normal(size=size)})
    return x, 2.0 * (x.site == "b") + x.dose + rng.normal(size=size)


def _texts(rng, size):
    count = rng.integers(4, size=size)
    return ["fine " + "good " * n for n in count], count + rng.normal(size=size)


def _with(change):
    def draw(rng, size):
        x, y = correlated(rng, size)[:2]
        return change(x, y)

    return draw


FORMS = {
    "frame": (
        _frame,
        lambda: make_pipeline(
            make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough"), Ridge()
        ),
    ),
    "texts": (_texts, lambda: make_pipeline(CountVectorizer(), Ridge())),
    "sparse": (_with(lambda x, y: (sparse.csr_matrix(x), y)), Ridge),
    "images": (
        _with(lambda x, y: (x.reshape(-1, 2, 2), y)),
        lambda: make_pipeline(FunctionTransformer(lambda x: x.reshape(-1, 4)), Ridge()),
    ),
    "float32": (_with(lambda x, y: (x.astype(np.float32), y)), Ridge),
    "outputs": (_with(lambda x, y: (x, np.c_[y, -2 * y])), Ridge),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_inputs_give_the_errors_of_a_plain_loop(form):
    (draw, make), calls = FORMS[form], {}

    def recording(rng, size):
        state = rng.bit_generator.state["state"]["state"]
        calls.setdefault(size, {})[state] = draw(rng, size)
        return calls[size][state]

    ds = biasvar.run(drawn(recording, {"estimator": make(), "axes": {}}, size=30, replicates=3, points=50))
    ((x, y),) = calls[50].values()
    plain = [np.mean((make().fit(*own).predict(x) - y) ** 2) for own in calls[30].values()]
    np.testing.assert_allclose(ds.replicate_test_error.squeeze(), plain, rtol=1e-9)


def test_a_mixture_of_classes_has_the_noise_of_its_bayes_rule():
    def mixture(rng, size):
        is_dog = rng.random(size) < 0.5
        x = rng.normal(size=size) + 2 * is_dog - 1
        return x, np.where(is_dog, "dog", "cat"), 1 / (1 + np.exp(-2 * x))

    model = {"estimator": LogisticRegression(), "axes": {}}
    ds = biasvar.run(drawn(mixture, model, size=200, points=20_000, loss="zero_one"))
    assert json.loads(ds.classes) == ["cat", "dog"]
    assert ds.noise.item() == pytest.approx(0.158655, abs=0.003)  # Φ(−1)
    assert 0 < ds.risk.item() < 0.005


def _seeded(rng, size):
    return correlated(np.random.default_rng(0), size)


@pytest.mark.parametrize(
    ("draw", "changes", "message"),
    [
        (_seeded, {}, "the same data whatever its rng"),
        (lambda rng, size: correlated(np.random.default_rng(), size), {}, "called again with the same rng"),
        (_with(lambda x, y: (x, y + np.random.default_rng().random())), {}, "called again with the same rng"),
        (
            lambda rng, size: correlated(rng, size, inputs=min(size, 30)),
            {},
            r"shape \(30,\), and then \(20,\)",
        ),
        (lambda rng, size: correlated(rng, 100), {}, "100 rows for size 20"),
        (_with(lambda x, y: (x, np.c_[y, y] if len(y) < 50 else y)), {}, "rows of y with shape"),
        (_with(lambda x, y: (x, np.where(y > 0, "a", "b"))), {}, 'set loss = "brier"'),
        (_with(lambda x, y: (x, y * np.nan)), {}, "not finite"),
        (_with(lambda x, y: x), {}, "no pair or triple"),
        ("module.draw", {}, "must be a function"),
        (correlated, {"loss": "brier"}, "y holds amounts"),
        (correlated, {"vary": {"data.params.roh": [0, 1]}}, "unexpected keyword argument 'roh'"),
        (correlated, {"keep": {"degrees_of_freedom": True}}, "keep.degrees_of_freedom needs a second draw"),
        (correlated, {"keep": {"rows": True}}, "keep.rows needs a table"),
        (
            _frame,
            {"keep": {"variance_sources": True}},
            "variance_sources needs the noiseless truth, which this gen",
        ),
        (_frame, {"keep": {"noise": "bound"}}, "Let the generator return the truth"),
    ],
)
def test_a_faulty_generator_is_refused_before_any_work(draw, changes, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.Study(drawn(draw, **changes))


def test_statistics_that_need_only_the_truth_work_on_a_generator():
    ds = biasvar.run(drawn(keep={"variance_sources": True, "integration_orders": [2]})).squeeze()
    assert (ds.variance_design < 1e-25, ds.integration_error.item()) == (True, pytest.approx(ds.risk.item()))
    ds = biasvar.run(drawn(keep={"variance_sources": "nested"})).squeeze()
    assert (ds.variance_seed.item(), ds.variance_data.item()) == pytest.approx((0, ds.variance.item()))


def gaussian(dimension=8, intercept="none", **inputs):
    document = linear_study(dimension, intercept=intercept, test={"size": 20_000})
    document["data"]["inputs"] |= inputs
    return document


COVARIANCE = (0.3 + np.diag(np.arange(1.0, 9))).tolist()


@pytest.mark.parametrize(
    "document",
    [
        gaussian(correlation=0.8, decay=1),
        gaussian(covariance=COVARIANCE),
        gaussian(intercept="free", correlation=-0.6, mean=5),
    ],
)
def test_the_exact_forms_hold_for_a_mean_and_a_covariance(document):
    ds = biasvar.run(document | {"grid": {"degree": [0, 3, 8], "sample_size": 25, "replicates": 4000}})
    assert ds.theory_variance.attrs["accuracy"] == "exact"
    assert within(ds, "variance", ds.theory_variance, 4)
    assert within(ds, "bias2", ds.theory_bias2, 4)


@pytest.mark.parametrize("changes", [{"correlation": 0.7}, {"mean": 0.5}, {"intercept": "free", "mean": 3}])
def test_the_asymptotic_forms_are_close(changes):
    grid = {"degree": [30, 120], "lam": [0, 10], "sample_size": 60, "replicates": 300}
    ds = biasvar.run(gaussian(120, **changes) | {"grid": grid})
    np.testing.assert_allclose(ds.risk, ds.theory_bias2 + ds.theory_variance, rtol=0.08)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": [[1, 0], [0]]}, "2 rows of 2"),
        ({"covariance": [[1, 0], [0, 1]], "sd": 2}, "Keep one"),
        ({"mean": [1, 2, 3]}, "3 values for 2 inputs"),
        ({"correlation": 1}, "less than 1"),
    ],
)
def test_an_impossible_gaussian_is_refused(inputs, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.Study(gaussian(2, **inputs))


@pytest.mark.parametrize(
    "vary",
    [
        {"data.inputs.dimension": [1, 3], "test.inputs.mean": [0, 1]},
        {"data.inputs.sd": [1, 2]},
        {"test.inputs.sd": [1, 2]},
    ],
)
def test_each_value_of_the_inputs_gives_what_it_gives_alone(vary):
    document = on_axes(LINE, target="linear", inputs="gaussian")
    ds = biasvar.run(document | {"vary": vary}, store="s")
    assert biasvar.verify("s", full=True).status == "identical"
    assert "x" not in ds.dims
    for place in (0, -1):
        values = {key: own[place] for key, own in vary.items()}
        alone = biasvar.run(biasvar.Study(document, overrides=values))
        cell = ds.sel({key.replace(".", "_"): value for key, value in values.items()})
        np.testing.assert_array_equal(cell.replicate_risk, alone.replicate_risk)


def test_a_figure_runs_along_p_over_m():
    ds = biasvar.run(linear_study(12, degree=6, lam=0, sample_size=[3, 12, 24]))
    line = biasvar.plot.decomposition(ds, along="p/m").axes[0].lines[0]
    np.testing.assert_array_equal(line.get_xydata(), np.c_[[0.25, 0.5, 2], ds.expected_error.squeeze()[::-1]])
    pyplot.close("all")
    with pytest.raises(biasvar.InputError, match="can run along p/m"):
        biasvar.plot.decomposition(ds.isel(sample_size=0), along="p/m")


def on_table(y, **tables):
    x = table(len(y), 2)[0]
    data = {"table": pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}), "y": "y"}
    return {
        "data": data,
        "model": {"axes": {"degree": 0}},
        "grid": {"sample_size": 400, "replicates": 500},
    } | tables


def test_label_noise_adds_its_variance_to_training_rows_alone():
    ds = biasvar.run(on_table(table(500, 1)[1], vary={"data.label_noise": [0, 3]}), store="s").squeeze()
    assert ds.variance[0] < 1e-25
    assert abs(ds.variance[1] - 9 / 400) < 3 * ds.variance_sem[1]
    assert abs(ds.bias2_plus_noise[1] - ds.bias2_plus_noise[0]) < 3 * ds.bias2_plus_noise_sem[1]
    assert biasvar.verify("s").ok


def test_label_noise_gives_another_class_with_its_chance_anew_for_each_replicate():
    y, grid = np.arange(5000) % 3 * 10, {"sample_size": 4000, "replicates": 2}
    ds = biasvar.run(on_table(y, loss="brier", grid=grid, vary={"data.label_noise": [0.3]}))
    shifts = []
    for replicate in (0, 1):
        seen = biasvar.replay(ds, replicate=replicate).sortby("row")
        shifts.append((seen.y.values - y[seen.row]) // 10 % 3)
        np.testing.assert_allclose(np.bincount(shifts[-1].astype(int)) / 4000, [0.7, 0.15, 0.15], atol=0.025)
    assert np.mean((shifts[0] > 0) & (shifts[1] > 0)) == pytest.approx(0.09, abs=0.02)
    with pytest.raises(biasvar.InputError, match="chance of another class"):
        biasvar.Study(on_table(y, loss="brier", vary={"data.label_noise": [2]}))


def test_a_basis_with_an_rng_has_the_same_features_in_training_and_testing_and_others_for_each_replicate():
    def scaled(x, degree, rng):
        return x[:, None] * rng.uniform(1, 2)

    # A ridge fit to noiseless labels on the feature c·x shrinks the slope to 1 / (1 + λ / (c² Σx²)).
    grid = {"kind": "grid", "low": 0, "high": 1}
    options = {"target": "x", "inputs": grid, "noise": {"kind": "gaussian", "sd": 0}, "intercept": "none"}
    document = study(basis=scaled, degree=1, lam=[0, 5], replicates=400, **options)
    ds = biasvar.run(document, store="s").squeeze()
    assert ds.risk[0] < 1e-25
    slopes = 1 / (1 + 5 / (np.linspace(1, 2, 10_001) ** 2 * (np.linspace(0, 1, 12) ** 2).sum()))
    assert abs(ds.variance[1] - slopes.var() / 3) < 3 * ds.variance_se[1]
    assert biasvar.verify("s", study=document).status == "identical"
    with pytest.raises(biasvar.InputError, match="draw its features from rng"):
        biasvar.Study(study(basis=lambda x, degree, rng: rng.random((len(x), degree))))
    assert "theory_bias2" in biasvar.run(study(basis=lambda x, degree, c=2: c * x[:, None], inputs=grid))


def test_the_noise_s_variance_counts_a_smoothers_parameters_at_test_time():
    def features(x, degree, rng):
        return np.maximum(x @ rng.normal(size=(5, degree)), 0)

    rng, squares = np.random.default_rng(0), []
    for _ in range(600):
        both = features(rng.normal(size=(130, 5)), 60, rng)
        weights = both[30:] @ both[:30].T @ np.linalg.inv(both[:30] @ both[:30].T + np.eye(30))
        squares.append(30 * (weights**2).sum(axis=1).mean())
    document = linear_study(
        5, basis=features, degree=60, lam=1, sample_size=30, replicates=300, test={"size": 1000}
    )
    noise = biasvar.run(document | {"keep": {"variance_sources": True}}).variance_noise.item()
    assert 30 * noise / 0.09 == pytest.approx(np.mean(squares), rel=0.1)


def test_statistics_give_the_bias_spread_and_coverage_of_an_estimator(cli):
    def covers(fit, x, y):
        se = np.sqrt(((y - fit.predict(x)) ** 2).sum() / 16 * np.linalg.inv(x.T @ x)[0, 0])
        return abs(fit.coef_[0] - 1) <= 2.1199 * se

    keep = {"statistics": {"slope": lambda fit, x, y: fit.coef_[0], "covers": covers}}
    ds = biasvar.run(drawn(replicates=1000, keep=keep), store="s").squeeze()
    assert (abs(ds.statistic - [1, 0.95]) <= 3 * ds.statistic_sem).all()
    assert ds.statistic_sd[0] == pytest.approx((0.25 / 15) ** 0.5, rel=0.08)
    own = biasvar.run(
        drawn(model={"estimator": LinearRegression(fit_intercept=False), "axes": {}}, keep=keep)
    )
    np.testing.assert_allclose(own.replicate_statistic.squeeze(), ds.replicate_statistic[:, :6])
    assert biasvar.to_frame(ds)["statistic_covers"].item() == ds.statistic[1]
    for text in (biasvar.summary(ds), page_text(cli, "s")):
        assert f"(sd {ds.statistic_sd[0].item():.3g})" in text
    keep["statistics"]["slope"] = lambda fit, x, y: fit.coef_[1]
    assert biasvar.verify("s", study=drawn(replicates=1000, keep=keep)).status == "different"
    with pytest.raises(biasvar.InputError, match=r"keep.statistics.all failed .* returns one number"):
        biasvar.run(drawn(keep={"statistics": {"all": lambda fit, x, y: fit.coef_}}))
