"""Variance by source, averages over seeds and degrees of freedom, against closed forms."""

import doctest
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import binom, norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import biasvar
from biasvar.analysis import ensemble
from biasvar.engine.workload import Workload
from biasvar.jobs import agreement
from biasvar.study.study import plan_of
from support import GRID, ROOT, UNIFORM, linear_study, study, write

NESTED, ANOVA = {"variance_sources": "nested"}, {"variance_sources": "anova"}
FREEDOM = {"degrees_of_freedom": True}
PARTS = ("variance_inputs", "variance_labels", "variance_seed")
SGD = {"kind": "sgd", "step": 0.1, "epochs": 3}

SIGMAS = 4
"""A few hundred comparisons at this many standard errors all pass by chance 98 times in 100."""


def or_slow(quick, *slow):
    return [quick, *(pytest.param(value, marks=pytest.mark.slow) for value in slow)]


twice = pytest.mark.parametrize("effort", or_slow(1, 3))
"""Estimators are fitted one by one, so the quick run is short. CI's has a third of its standard errors."""


def gaussian(sd):
    return {"kind": "gaussian", "sd": sd}


def of_estimator(estimator, sample_size, replicates, **changes):
    grid = {"sample_size": sample_size, "replicates": replicates}
    return study(model={"estimator": estimator}, grid=grid, **changes)


def assert_near(ds, name, truth, *, precision=0.1):
    """Wide bars are no pass: the standard error must be within `precision` of the truth."""
    value, sem = ds[name].values.squeeze(), ds[f"{name}_sem"].values.squeeze()
    assert np.all(abs(value - truth) <= SIGMAS * sem), (name, value, sem, truth)
    assert np.all(sem <= precision * np.abs(truth)), (name, sem, truth)


class Constant:
    def __init__(self, random_state=None):
        self.random_state = random_state

    def sign(self):
        return 1 - 2 * (self.random_state % 2)

    def predict(self, x):
        return np.full(len(x), self.value)


class BootstrapMean(Constant):
    def fit(self, x, y):
        self.value = y[np.random.default_rng(self.random_state).integers(len(y), size=len(y))].mean()


class ThreeSigns(Constant):
    def fit(self, x, y):
        self.value = (1 + np.sign(x[0, 0])) * (1 + np.sign(y[0]) / 2) * (1 + self.sign() / 4)


class ScaledMean(Constant):
    """(1 + ȳ)(1 ± ½), where the mean is weighted by the input."""

    def fit(self, x, y):
        self.value = (1 + x[:, 0] @ y / x.sum()) * (1 + self.sign() / 2)


class Threshold:
    """It shrinks each label on its own, and predicts with that of the next training input."""

    def __init__(self, soft=True):
        self.soft = soft

    def fit(self, x, y):
        self.x, self.fitted = x[:, 0], np.where(abs(y) > 1, y - self.soft * np.sign(y), 0)

    def predict(self, x):
        return self.fitted[np.searchsorted(self.x, x[:, 0])]


# Simulated data


def bootstrap_mean(replicates, **changes):
    """On the test points ±1, as in the population, x has mean 0 and variance 1."""
    data = {"target": "x", "inputs": "gaussian", "noise": gaussian(0.5)}
    test = {"size": 2, "inputs": {"kind": "grid", "low": -1, "high": 1}}
    return of_estimator(
        BootstrapMean, 10, replicates, **{"data": data, "test": test, "keep": NESTED} | changes
    )


BOOTSTRAP_PARTS = dict(zip(PARTS, (0.1, 0.025, 0.1125), strict=True))
MEMBERS = np.array([1, 2, 10, np.inf])
BOOTSTRAP_ERRORS = 1.375 + 0.1125 / MEMBERS


@twice
def test_the_mean_of_a_bootstrap_resample_has_its_three_parts_and_its_ensemble_error(effort):
    ds = biasvar.run(bootstrap_mean(800 * effort**2))
    for name, truth in BOOTSTRAP_PARTS.items():
        assert_near(ds, name, truth, precision=0.35 / effort)
    assert_near(ensemble(ds, members=MEMBERS), "expected_error", BOOTSTRAP_ERRORS, precision=0.012 / effort)


def assert_covers(scores):
    """Of (study, quantity), in standard errors. Too many hits would mean that the bars are too wide."""
    hits = (np.abs(scores) <= 1.96).sum(axis=0)
    low, high = binom.interval(0.999, len(scores), 0.95)
    print(hits / len(scores), np.std(scores, axis=0))
    assert np.all((low <= hits) & (hits <= high)), hits / len(scores)


@pytest.mark.slow
def test_intervals_cover_the_parts_and_the_ensemble_error_of_the_bootstrap_mean():
    scores = []
    for seed in range(200):
        ds = biasvar.run(bootstrap_mean(200, seed=seed)).squeeze()
        averaged = ensemble(ds, members=MEMBERS)
        parts = [float((ds[name] - truth) / ds[f"{name}_sem"]) for name, truth in BOOTSTRAP_PARTS.items()]
        errors = (averaged.expected_error - BOOTSTRAP_ERRORS) / averaged.expected_error_sem
        scores.append([*parts, *errors.values])
    assert_covers(scores)


@pytest.mark.slow
def test_the_ensembles_se_covers_random_test_points():
    scores = []
    for seed in range(200):
        averaged = ensemble(
            biasvar.run(bootstrap_mean(30, seed=seed, test={"size": 500})), members=MEMBERS
        ).squeeze()
        scores.append(((averaged.expected_error - BOOTSTRAP_ERRORS) / averaged.expected_error_se).values)
    assert_covers(scores)


@twice
def test_a_product_of_three_signs_has_all_seven_terms(effort):
    data = {"target": "0", "inputs": "gaussian", "noise": gaussian(1)}
    ds = biasvar.run(of_estimator(ThreeSigns, 1, 400 * effort**2, data=data, test={"size": 2}, keep=ANOVA))
    variances = {"inputs": 1, "labels": 1 / 4, "seed": 1 / 16}
    terms = [own for size in (1, 2, 3) for own in itertools.combinations(variances, size)]
    assert ds.source.values.tolist() == ["*".join(own) for own in terms]
    products = [np.prod([variances[name] for name in own]) for own in terms]
    assert_near(ds, "variance_anova", products, precision=0.27 / effort)
    # Each interaction goes to the later source.
    for name, truth in zip(PARTS, (1, 2 / 4, 2 * 1.25 / 16), strict=True):
        assert_near(ds, name, truth, precision=0.27 / effort)


@pytest.mark.slow
def test_a_forests_error_is_predicted_from_single_trees():
    def forest(replicates, **changes):
        return biasvar.run(of_estimator(RandomForestRegressor(1), 30, replicates, **changes))

    predicted = ensemble(forest(100, keep=NESTED), members=[1, 5, 25]).squeeze()
    measured = forest(50, **{"model.axes": {"n_estimators": [1, 5, 25]}}).squeeze()
    gap = predicted.expected_error.values - measured.expected_error.values
    sem = np.hypot(predicted.expected_error_sem.values, measured.expected_error_sem.values)
    assert np.all(abs(gap) <= SIGMAS * sem)
    assert measured.expected_error[0] - measured.expected_error[2] > SIGMAS * sem.max()


LEARNERS = {
    "polynomial": ({"degree": [0, 2], "lam": [0.01, 1]}, False),
    "lasso": ({"degree": 2, "lam": 0.1, "penalty": "lasso"}, False),
    "standardized": ({"degree": 2, "lam": 0.1, "model.standardize": True}, False),
    "shared features": ({"basis": {"kind": "cosine", "redraw": False}, "degree": 3, "lam": 0.1}, False),
    "random features": ({"basis": "cosine", "degree": [2, 5], "lam": 0.1}, True),
    "sgd": ({"degree": [1, 2], "solver": SGD}, True),
    "network": ({"basis": "network", "degree": 2, "lam": 0, "solver": SGD}, True),
    "estimator": ({"estimator": ExtraTreeRegressor(max_depth=2), "degree": 0, "lam": 0}, True),
    "factory": ({"estimator": lambda random_state: BootstrapMean(random_state), "degree": 0, "lam": 0}, True),
}


def assert_adds_up(ds, parts):
    """The sum of standard errors bounds that of a sum, however the parts are correlated."""
    total, sem = (sum(ds[name + end] for name in parts) for end in ("", "_sem"))
    assert (abs(total - ds.variance) <= SIGMAS * np.hypot(sem, ds.variance_sem)).all()
    if "source" in ds.dims:
        total, sem = ds.variance_anova.sum("source", skipna=False), ds.variance_anova_sem.sum("source")
        assert (abs(total - ds.variance) <= SIGMAS * np.hypot(sem, ds.variance_sem)).all()


@pytest.mark.parametrize("learner", LEARNERS)
@settings(max_examples=2, phases=[Phase.generate])
@given(
    seed=st.integers(0, 1000), fixed=st.booleans(), size=st.integers(10, 30), sd=st.sampled_from([0.3, "x"])
)
def test_the_parts_add_up_to_the_variance(learner, seed, fixed, size, sd):
    changes, random = LEARNERS[learner]
    changes = changes | {"inputs": UNIFORM | {"fixed": fixed}, "noise": gaussian(sd), "sample_size": size}
    count = 32 if learner in ("estimator", "factory", "lasso") else 200
    ds = biasvar.run(study(seed=seed, keep=ANOVA, replicates=count, test={"size": 30}, **changes))
    assert_adds_up(ds, PARTS)
    assert ((ds.variance_seed > 0) == random).all()
    assert ((ds.variance_inputs == 0) == fixed).all()
    assert ((ds.variance_anova.sel(source="inputs*labels") == 0) == fixed).all()


def test_estimates_are_not_clipped():
    """A line is fitted without bias, so its inputs have no part, and half their estimates are negative."""
    ds = biasvar.run(study(target="x", degree=1, lam=0, sample_size=list(range(10, 30)), keep=NESTED))
    assert (ds.variance_inputs < 0).any()
    assert (abs(ds.variance_inputs) <= SIGMAS * ds.variance_inputs_sem).all()


# Degrees of freedom


def pure_noise(**changes):
    return {"data": {"target": "0", "inputs": GRID, "noise": gaussian(1)}} | changes


def test_ridge_on_five_orthonormal_columns():
    basis = {"kind": "custom", "features": [f"sqrt(2/19)*sin({j}*pi*x)" for j in range(1, 6)]}
    grid = {"degree": 5, "lam": 1, "sample_size": 20, "replicates": 50_000}
    changes = pure_noise(grid=grid, keep=NESTED | FREEDOM, test={"size": 20, "inputs": GRID})
    ds = biasvar.run(study(basis=basis, intercept="none", **changes))
    assert_near(ds, "degrees_of_freedom", 2.5, precision=0.005)
    # On the training inputs, the labels' part is σ² tr(HHᵀ)/m.
    assert_near(ds, "variance_labels", 1.25 / 20, precision=0.005)


@pytest.mark.parametrize(
    ("soft", "truth"), [(True, 40 * norm.cdf(-1)), (False, 40 * (norm.cdf(-1) + norm.pdf(1)))]
)
@twice
def test_soft_and_hard_thresholds(soft, truth, effort):
    ds = biasvar.run(
        of_estimator(Threshold(soft), 20, 300 * effort**2, **pure_noise(keep=FREEDOM, test={"size": 2}))
    )
    assert_near(ds, "degrees_of_freedom", truth, precision=0.05 / effort)


def test_a_trees_degrees_of_freedom_give_its_optimism():
    changes = pure_noise(keep=FREEDOM, test={"size": 20, "inputs": GRID})
    ds = biasvar.run(of_estimator(DecisionTreeRegressor(max_leaf_nodes=4), 20, 200, **changes)).squeeze()
    # The optimism is 2σ² df/m.
    from_optimism = 10 * (ds.expected_error - ds.train_error)
    sem = ds.degrees_of_freedom_sem + 10 * (ds.expected_error_sem + ds.train_error_sem)
    assert abs(ds.degrees_of_freedom - from_optimism) <= SIGMAS * sem
    assert ds.degrees_of_freedom > 4 + SIGMAS * ds.degrees_of_freedom_sem


@pytest.mark.parametrize("inputs", [10, 100])
def test_least_norm_has_its_trace_and_its_count_at_test_time(inputs):
    grid, points = {"degree": inputs, "sample_size": 20, "replicates": 4000}, 10_000
    changes = {"target": "0", "grid": grid, "test": {"size": points}, "keep": NESTED | FREEDOM}
    ds = biasvar.run(linear_study(inputs, sd=1, **changes))
    assert_near(ds, "degrees_of_freedom", min(inputs, 20), precision=0.01)
    p_test = 20 * min(inputs, 20) / (abs(inputs - 20) - 1)
    # The test set adds the scatter of its mean of ‖x‖²/d.
    sem = np.hypot(20 * ds.variance_labels_sem.item(), p_test * (2 / (inputs * points)) ** 0.5)
    assert abs(20 * ds.variance_labels.item() - p_test) <= SIGMAS * sem <= 0.06 * p_test


@pytest.mark.parametrize(
    "noise",
    [
        gaussian("0.1 + x"),
        {"kind": "uniform", "half_width": "1e6 * (2 - x)"},
        {"kind": "student", "scale": 2, "df": 8},
    ],
)
def test_least_squares_spends_its_parameters_under_any_noise(noise):
    ds = biasvar.run(study(noise=noise, lam=0, replicates=10_000, keep=FREEDOM))
    assert_near(ds, "degrees_of_freedom", [1, 2, 4], precision=0.03)


def test_without_noise_there_are_no_degrees_of_freedom_to_measure():
    with pytest.warns(biasvar.BiasvarWarning, match="degrees_of_freedom is NaN in 12 of 18.*noise is zero"):
        ds = biasvar.run(study(keep=FREEDOM | NESTED, vary={"data.noise.sd": [0, 1e-17, 0.1]}))
    assert ds.degrees_of_freedom.isel(data_noise_sd=2).notnull().all()
    assert (ds.variance_labels.sel(data_noise_sd=0) == 0).all()
    with pytest.warns(biasvar.BiasvarWarning, match="noise is zero at a training input"):
        biasvar.run(study(keep=FREEDOM, inputs=GRID, noise=gaussian("x")))


def test_degrees_of_freedom_are_compared_on_their_own_scale():
    ds = biasvar.run(study(noise=gaussian(1e6), keep=FREEDOM))
    for name in ("degrees_of_freedom", "degrees_of_freedom_sem"):
        assert agreement.compare(ds, ds.assign({name: ds[name] + 1e-3})).differences
        assert not agreement.compare(ds, ds.assign({name: ds[name] + 1e-10})).differences


# Tables


def saved(frame, name):
    """An estimator gets a file's numbers as an array, which is quicker than a frame."""
    frame.to_csv(name, index=False)
    return {"file": name}


def on_table(table, sample_size, replicates, *, keep, test, **data):
    return {
        "data": table | {"y": "y", "x": ["x"]} | data,
        "test": test,
        "model": {"estimator": ScaledMean},
        "grid": {"sample_size": sample_size, "replicates": replicates},
        "keep": keep,
    }


LABELS = 2 * np.random.default_rng(0).normal(size=24)
TABLE = pd.DataFrame({"x": 1.0, "y": LABELS})


def scaled_mean_terms(pool, size, resample):
    """The terms data, seed and data*seed of `ScaledMean`, and the last two together, given the pool."""
    of_mean = pool.var() / size if resample == "bootstrap" else pool.var(ddof=1) * (1 / size - 1 / len(pool))
    square = (1 + pool.mean()) ** 2 + of_mean
    # Disjoint halves show the variance that the population would give.
    data = pool.var(ddof=1) / size if resample == "disjoint" else of_mean
    return np.array([data, (square - data) / 4, data / 4, square / 4])


@pytest.mark.parametrize("resample", ["subsample", "bootstrap", "disjoint"])
@twice
def test_a_table_has_data_seed_and_their_interaction(resample, effort):
    table, test = saved(TABLE, "t.csv"), saved(TABLE[:3], "test.csv")
    ds = biasvar.run(on_table(table, 10, 200 * effort**2, keep=ANOVA, test=test, resample=resample))
    truth = scaled_mean_terms(LABELS, 10, resample)
    assert ds.source.values.tolist() == ["data", "seed", "data*seed"]
    assert_near(ds, "variance_anova", truth[:3], precision=0.3 / effort)
    assert_near(ds, "variance_data", truth[0], precision=0.3 / effort)
    assert_near(ds, "variance_seed", truth[3], precision=0.3 / effort)
    assert not {"variance_inputs", "variance_labels"} & set(ds)


@twice
def test_folds_are_averaged_and_overlap_leaves_the_seeds_part(effort):
    document = on_table(
        saved(TABLE, "t.csv"), [6, 16], 100 * effort**2, keep=ANOVA, test={"folds": 3}, resample="disjoint"
    )
    with pytest.warns(biasvar.BiasvarWarning, match="variance_anova is NaN in 1 of 2 settings.*overlap"):
        ds = biasvar.run(document)
    pools = [
        biasvar.replay(ds, sample_size=16, replicate=0, fold=fold, study=document).y for fold in range(3)
    ]
    small, whole = (np.mean([scaled_mean_terms(pool, m, "disjoint") for pool in pools], 0) for m in (6, 16))
    assert_near(ds, "variance_seed", [small[3], whole[3]], precision=0.4 / effort)
    assert_near(ds.sel(sample_size=6), "variance_data", small[0], precision=0.4 / effort)
    assert_near(ds.sel(sample_size=6), "variance_anova", small[:3], precision=0.4 / effort)
    overlapping = ds.sel(sample_size=16)
    assert overlapping.overlap.all()
    for name in ("variance_data", "variance_data_sem", "variance_anova", "variance_anova_sem"):
        assert overlapping[name].isnull().all()
    assert ensemble(overlapping).to_array().notnull().all()


@pytest.mark.parametrize("resample", or_slow("disjoint", "subsample", "bootstrap"))
@twice
def test_groups_are_drawn_whole(resample, effort):
    sizes = 1 + np.arange(24) % 3
    frame = pd.DataFrame({"x": 1 / sizes, "y": LABELS, "g": range(24)}).iloc[np.repeat(range(24), sizes)]
    table, test = saved(frame, "t.csv"), saved(frame[:3].assign(g=99), "test.csv")
    ds = biasvar.run(
        on_table(table, 10, 200 * effort**2, keep=NESTED, test=test, groups="g", resample=resample)
    )
    truth = scaled_mean_terms(LABELS, 10, resample)
    assert_near(ds, "variance_data", truth[0], precision=0.35 / effort)
    assert_near(ds, "variance_seed", truth[3], precision=0.35 / effort)


def noisy_line(**data):
    rng = np.random.default_rng(1)
    x = rng.normal(size=90)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=90), "g": rng.integers(30, size=90)})
    document = on_table({"table": frame}, 8, 20, keep=NESTED, test={"folds": 3}, **data)
    return document | {"model": {"basis": "cosine", "axes": {"degree": [2, 4], "lam": [0.1, 1]}}}


@pytest.mark.parametrize("resample", or_slow("disjoint", "subsample", "bootstrap"))
def test_with_folds_and_groups_the_parts_add_up_and_without_a_seed_exactly(resample):
    document = noisy_line(groups="g", resample=resample)
    assert_adds_up(biasvar.run(document), ("variance_data", "variance_seed"))
    ds = biasvar.run(document | {"model": {"axes": {"degree": [0, 1]}}})
    assert (ds.variance_seed == 0).all()
    for end in ("", "_sem"):
        np.testing.assert_allclose(ds[f"variance_data{end}"], ds[f"variance{end}"], rtol=1e-10)
    for end in ("", "_sem", "_se"):
        np.testing.assert_allclose(ds[f"ensemble_limit{end}"], ds[f"expected_error{end}"], rtol=1e-10)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (noisy_line() | {"keep": FREEDOM}, "keep.degrees_of_freedom needs a second draw of the noise"),
        (noisy_line() | {"keep": {"variance_sources": True}}, "needs the noiseless truth"),
        (noisy_line(groups="g") | {"keep": ANOVA}, 'cannot be "anova" with data.groups'),
        (study(keep={"variance_sources": "true"}), 'must be true, false, "nested" or "anova", not \'true\''),
        (study(keep={"variance_sources": 1}), "keep.variance_sources must be true, false"),
    ],
)
def test_what_cannot_be_measured_is_refused(document, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.run(document)


# Runs and stores

STORED = {
    "projected": study(solver=SGD, keep=ANOVA | FREEDOM, replicates=19),
    "predicted": study(basis="cosine", degree=[2, 3], lam=0.1, keep=ANOVA | FREEDOM, replicates=19),
    "folds": noisy_line() | {"keep": ANOVA},
    "pairs": noisy_line(resample="disjoint") | {"keep": ANOVA},
}


@pytest.mark.parametrize("name", or_slow("pairs", "folds", "predicted", "projected"))
def test_results_do_not_depend_on_how_the_work_is_cut(name, monkeypatch):
    whole = biasvar.run(STORED[name])
    monkeypatch.setattr(Workload, "leaf", 4)
    monkeypatch.setattr(Workload, "batch", 1)
    found = agreement.compare(whole, biasvar.run(STORED[name]))
    assert (found.differences, found.not_compared) == ([], [])
    assert found.largest_relative_gap < 1e-11


@pytest.mark.parametrize("name", or_slow("predicted", "projected", "folds", "pairs"))
def test_a_store_extends_from_less_to_more_and_verifies(name):
    document = STORED[name]
    fewer = document | {"grid": document["grid"] | {"replicates": 10}}
    biasvar.run(fewer | {"keep": {}}, store="s.zarr")
    nested = biasvar.run(fewer | {"keep": NESTED}, store="s.zarr")
    crossed = biasvar.run(fewer, store="s.zarr")
    assert set(nested) < set(crossed)
    assert biasvar.compare(nested, crossed).ok
    assert biasvar.run(document, store="s.zarr").digest == biasvar.run(document).digest
    assert biasvar.verify("s.zarr", full=True).status == "identical"
    with pytest.raises(biasvar.InputError, match='variance_sources = "anova", not "nested"'):
        biasvar.run(document | {"keep": document["keep"] | NESTED}, store="s.zarr")


def test_each_of_several_models_has_the_parts_that_it_has_alone():
    models = {"line": {"axes": {"degree": [0, 1]}}, "waves": {"basis": "cosine", "axes": {"degree": [2, 3]}}}
    document = study(grid={"sample_size": 12, "replicates": 8}, keep=ANOVA | FREEDOM)
    together = biasvar.run(document | {"models": models})
    alone = biasvar.run(document | {"model": models["waves"]})
    for name in (*PARTS, "variance_anova", "degrees_of_freedom"):
        np.testing.assert_array_equal(biasvar.analysis.model(together, "waves")[name], alone[name])
    assert ensemble(together).expected_error.dims == ("candidate", "sample_size", "members")


def test_true_and_nested_do_not_continue_each_other():
    noiseless = biasvar.run(study(keep={"variance_sources": True}), store="s.zarr")
    assert "variance_design" in noiseless
    assert not {*PARTS, "ensemble_limit"} & set(noiseless)
    with pytest.raises(biasvar.InputError, match='variance_sources = true, not "nested"'):
        biasvar.run(study(keep=NESTED), store="s.zarr")


@pytest.mark.slow
def test_the_commands_take_such_a_study(cli):
    assert cli("run", write(STORED["predicted"]), "--dry-run").status == 0
    assert cli("run", "study.toml", "-o", "s.zarr", "--workers", 2).status == 0
    assert biasvar.load("s.zarr").digest == biasvar.run(STORED["predicted"]).digest
    assert "variance_seed_sem" in cli("show", "s.zarr", "--csv").out
    assert cli("verify", "s.zarr", "--full").status == 0


class Counted(Constant):
    fits = 0

    def fit(self, x, y):
        Counted.fits, self.value = Counted.fits + 1, y.mean()


@pytest.mark.parametrize(
    ("changes", "fits"),
    [
        ({"keep": NESTED}, 3),
        ({"keep": ANOVA}, 9),
        ({"keep": ANOVA, "inputs": GRID}, 5),
        ({"keep": FREEDOM}, 2),
        ({"keep": NESTED, "data": {"table": TABLE, "y": "y"}, "test": {}}, 2),
        ({"keep": ANOVA, "data": {"table": TABLE, "y": "y"}, "test": {}}, 4),
    ],
)
def test_the_forecast_counts_the_fits_that_are_made(changes, fits):
    counts = []
    for replicates in (4, 8):
        Counted.fits, document = 0, of_estimator(Counted, 5, replicates, **changes)
        biasvar.run(document)
        counts.append(Counted.fits)
    assert (counts[1] - counts[0]) / 4 == fits == 1 + plan_of(document).units[0].workload.load.refits


def test_a_failed_refit_gives_nan_with_its_reason_and_leaves_the_first_fit():
    first = of_estimator(Counted, 5, 6)
    known = set()

    class Remembering(Constant):
        def fit(self, x, y):
            known.add((self.random_state, y.sum()))
            self.value = y.mean()

    class Fragile(Constant):
        def fit(self, x, y):
            self.value = y.mean() if (self.random_state, y.sum()) in known else np.inf

    plain = biasvar.run(first | {"model": {"estimator": Remembering}})
    with pytest.warns(biasvar.BiasvarWarning, match="failed") as caught:
        ds = biasvar.run(first | {"model": {"estimator": Fragile}, "keep": ANOVA | FREEDOM})
    assert (ds.n_failed.item(), ds.variance.item()) == (0, plain.variance.item())
    for name in (*PARTS, "variance_anova", "ensemble_limit", "degrees_of_freedom"):
        assert ds[name].isnull().all()
        assert ds[f"{name}_sem"].isnull().all()
        assert any(name in str(warning.message) for warning in caught)
    averaged = ensemble(ds, members=[1, 2]).squeeze()
    assert averaged.sel(members=1).to_array().notnull().all()
    assert averaged.sel(members=2).to_array().isnull().all()


# Averages over seeds


def test_the_ensembles_errors_are_the_results_own_at_both_ends():
    ds = biasvar.run(STORED["predicted"])
    averaged = ensemble(ds, members=[np.inf, 1, 1.0])
    for end in ("", "_sem", "_se"):
        ends = np.stack([ds[f"expected_error{end}"], ds[f"ensemble_limit{end}"]], axis=-1)
        np.testing.assert_allclose(averaged[f"expected_error{end}"], ends)
    assert ensemble(ds).members.values.tolist() == [1, 10]


def test_projected_and_predicted_fits_give_the_same_parts(monkeypatch):
    document = study(solver=SGD, keep=ANOVA, replicates=32)
    projected = biasvar.run(document)
    monkeypatch.setattr("biasvar.recorders.subject.Fold.projected", False)
    predicted = biasvar.run(document)
    for name in (*PARTS, "variance_anova", "ensemble_limit"):
        for end in ("", "_sem"):
            np.testing.assert_allclose(projected[name + end], predicted[name + end], rtol=1e-8, atol=1e-15)
    np.testing.assert_allclose(projected.ensemble_limit_se, predicted.ensemble_limit_se, rtol=0.01)


def test_members_must_be_whole_numbers():
    ds = biasvar.run(study(keep=NESTED, replicates=2))
    for members in (0, [1, 2.5], -np.inf, np.nan, "10", [True], [], None, [[1, 2]]):
        with pytest.raises(
            biasvar.InputError, match=r"members (must be whole numbers of at least 1|is empty)"
        ):
            ensemble(ds, members=members)


def test_an_ensemble_needs_the_seeds_part():
    with pytest.raises(biasvar.InputError, match=r'lacks variance_seed.*variance_sources = "nested"'):
        ensemble(biasvar.run(study(keep={"variance_sources": True})))


def test_the_example_in_the_docstring_runs():
    (test,) = doctest.DocTestFinder().find(ensemble, globs={"biasvar": biasvar})
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.slow
def test_the_example_in_the_docs_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sources.md").read_text("utf-8"), re.DOTALL)
    exec(code, {})
