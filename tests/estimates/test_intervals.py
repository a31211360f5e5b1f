"""95% intervals where errors are skewed or groups are uneven, and ties beside wild fits."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge

import biasvar
import intervals
import populations
from biasvar import analysis
from biasvar.stats.uncertainty import has_large_group, reach_of_inputs, variance_of_mean
from support import FEW, GRID, study, table, warned, words

X, Y = table(120, 2)
RESULTS = {
    "simulation": lambda: biasvar.run(study(basis="cosine", lam=0.1, keep={"variance_sources": "nested"})),
    "table": lambda: biasvar.decompose({"line": {}, "ridge": Ridge(50)}, X, Y, sample_size=[10, 30], **FEW),
    **{
        loss: lambda loss=loss: biasvar.decompose(
            "LogisticRegression", X, Y > 0, loss=loss, sample_size=30, **FEW
        )
        for loss in ("brier", "log", "zero_one")
    },
}


@pytest.mark.parametrize("kind", RESULTS)
def test_whatever_has_a_standard_error_has_an_interval_around_it(kind):
    ds = RESULTS[kind]()
    parts = [
        ds,
        analysis.rank(ds),
        analysis.difference(ds, *({"sample_size": m} for m in ds.sample_size[[0, -1]])),
    ]
    parts += [analysis.ensemble(ds, members=[1, 5])] if kind == "simulation" else []
    for part in parts:
        names = [name.removesuffix("_se") for name in part if name.endswith("_se")]
        assert names
        for name in names:
            low, value, high = (part[name + suffix] for suffix in ("_low", "", "_high"))
            assert ((low <= value) & (value <= high)).all(), name
            assert (high - low >= 3 * part[f"{name}_se"]).all(), name
    assert (ds.expected_error_low > 0).all()
    columns = biasvar.to_frame(ds).columns.tolist()
    assert columns.index("variance_se") < min(
        i for i, name in enumerate(columns) if name.endswith(("_low", "_high"))
    )


def test_on_a_test_grid_a_difference_has_students_interval():
    ds = biasvar.run(study(test={"size": 50, "inputs": GRID}, lam=0, replicates=5)).squeeze()
    gap, (first, second) = (
        analysis.difference(ds, {"degree": 1}, {"degree": 3}),
        ds.replicate_risk.sel(degree=[1, 3]),
    )
    np.testing.assert_allclose(
        [gap.difference_low, gap.difference_high], stats.ttest_rel(first, second).confidence_interval()
    )


def test_no_miss_among_few_rows_is_no_proof_of_none():
    x = np.repeat([-1.0, 1.0], 30) + np.linspace(0, 0.1, 60)
    ds = biasvar.decompose("DecisionTreeClassifier", x, x > 0, sample_size=30, **FEW).squeeze()
    assert (ds.error_rate, ds.error_rate_high) == (0, 3 / 60)


def test_beside_a_large_group_the_error_is_the_jackknifes_and_otherwise_it_is_unchanged():
    rng = np.random.default_rng(0)
    means, sizes = rng.normal(size=20), np.append(np.full(19, 5), 60)
    left_out = [np.average(np.delete(means, i), weights=np.delete(sizes, i)) for i in range(20)]
    assert variance_of_mean(means, sizes) == pytest.approx(19 * np.var(left_out))
    assert variance_of_mean(means, np.full(20, 5)) == pytest.approx(stats.sem(means) ** 2)
    for count in range(2, 400):
        assert not has_large_group(np.diff(np.arange(min(count, 64) + 1) * count // min(count, 64)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*rows repeat")
def test_intervals_hold_the_error_and_the_variance_of_doctor_visits():
    found = intervals.scores(
        intervals.on_skewed("visits", *populations.real("doctor visits"), 300, 60, seed=0), ["quantity"]
    )
    assert (found.coverage >= 0.88).all()
    assert (found.se_coverage < found.coverage).all()


@pytest.mark.slow
def test_intervals_hold_beside_a_group_of_a_third_of_the_rows_and_the_summary_names_it():
    found = intervals.scores(intervals.on_uneven_groups(0.31, 40, seed=0, fits=400), ["quantity"])
    assert ((found.coverage >= 0.85) & (found.warned == 1)).all()


def test_a_few_rows_that_hold_much_of_the_error_are_named_and_gaussian_rows_are_not():
    x, y = table(640, 2)
    wild = y + 12 * np.isin(np.arange(640), [3, 300, 500])
    calm, loud = (
        words(biasvar.summary(biasvar.decompose({"line": {}}, x, own, sample_size=200, **FEW)))
        for own in (y, wild)
    )
    assert ("of the error lies in" in calm, "of the error lies in 30 rows or fewer" in loud) == (False, True)
    x[7] = 40, -40
    assert "A few rows hold much of the variance" not in calm
    assert "A few rows hold much of the variance" in words(
        biasvar.summary(biasvar.decompose({"line": {}}, x, y, sample_size=200))
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_wild_model_is_not_tied(seed):
    """Least squares with as many parameters as rows has no finite error."""
    ds = biasvar.decompose(
        {"ols": LinearRegression(), "ridge": Ridge(30)}, *table(50, 39, seed), sample_size=40
    )
    assert ds.expected_error.sel(candidate="ols") > 20 * ds.expected_error.sel(candidate="ridge")
    assert not analysis.rank(ds).tied.sel(candidate="ols")
    assert "too close" not in biasvar.summary(ds)


def test_equal_models_stay_tied_where_errors_are_skewed():
    """Each sees one of two inputs that matter equally."""

    class OneInput(Ridge):
        def fit(self, x, y):
            return super().fit(x[:, self.max_iter - 1 :][:, :1], y)

        def predict(self, x):
            return super().predict(x[:, self.max_iter - 1 :][:, :1])

    rng, tied = np.random.default_rng(0), []
    for _ in range(12):
        x = rng.standard_t(4, size=(200, 2))
        with warned():
            ds = biasvar.decompose(
                OneInput(),
                x,
                x.sum(axis=1) + rng.lognormal(size=200),
                axes={"max_iter": [1, 2]},
                sample_size=40,
                **FEW,
            )
        tied.append(analysis.rank(ds).tied.all())
    assert sum(tied) >= 10


def test_only_inputs_with_far_rows_stretch_the_interval_of_a_variance():
    x, _ = table(2000, 6)
    rare_class = np.c_[x, np.arange(2000) < 3]
    assert [reach_of_inputs(inputs) for inputs in (x, 1e6 * x + 5, rare_class, x[:20])] == [1] * 4
    assert reach_of_inputs(populations.mistyped()[0][:2000]) == 8


@pytest.mark.slow
def test_the_variance_is_held_where_a_table_may_lack_the_mistyped_rows():
    found = intervals.on_skewed("mistyped", *populations.mistyped(), 300, 100, seed=0)
    held = intervals.scores(found, ["quantity", "learner"]).loc["variance", "ridge"]
    assert held["se_coverage"] < 0.7
    assert held["coverage"] >= 0.88
