"""Standard errors against the population, folds, disjoint pairs and paired comparisons."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.neighbors import KNeighborsRegressor

import biasvar
import intervals
import oracle
from biasvar import analysis
from biasvar.report.cautions import cautions
from biasvar.study import result
from support import GRID, linear_study, page_text, study, write


def by_block(values, sizes):
    return np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=-1) / sizes


@pytest.mark.parametrize(
    "changes",
    [
        {"test": {"size": 60}, "replicates": 40},
        {"test": {"size": 1000}, "replicates": 40},
        {"test": {"size": 1000}, "basis": {"kind": "gaussian", "width": 0.3}, "intercept": "none"},
        {"test": {"size": 64}, "basis": {"kind": "relu", "redraw": False}, "degree": [3, 20], "lam": 0.1},
        {"test": {"size": 100}, "basis": "cosine", "lam": 0.1},
    ],
)
def test_block_errors_and_standard_errors_follow_from_plain_fits(changes):
    document = study(**{"replicates": 20, "noise": {"kind": "gaussian", "sd": "0.1 + x"}} | changes)
    ds, errors = biasvar.run(document).isel(sample_size=0), oracle.sweep(document)["errors"]
    test, sizes = oracle.source_of(document).holdout, ds.block_size.values
    assert (len(sizes), sizes.sum()) == (min(64, len(test.x)), len(test.x))
    risk, variance = (errors**2).mean(axis=2), errors.var(axis=2, ddof=1)
    by_point = {"risk": risk, "variance": variance, "bias2": risk - variance}
    by_point["expected_error"] = risk + (0.1 + test.x[:, 0]) ** 2
    np.testing.assert_allclose(ds.block_error, by_block(by_point["expected_error"], sizes), rtol=1e-7)
    if len(test.x) <= 64:
        for name, values in by_point.items():
            expected = np.sqrt(ds[f"{name}_sem"] ** 2 + values.var(axis=-1, ddof=1) / len(test.x))
            np.testing.assert_allclose(ds[f"{name}_se"], expected, rtol=1e-6, atol=1e-15)


def test_with_more_replicates_than_groups_the_blocks_still_average_to_the_error():
    document = study(basis="cosine", lam=0.1, replicates=200, test={"size": 64})
    ds, errors = biasvar.run(document).isel(sample_size=0), oracle.sweep(document)["errors"]
    np.testing.assert_allclose(ds.block_error.mean("block"), ds.expected_error)
    np.testing.assert_allclose(ds.block_error, (errors**2).mean(axis=2) + 0.09, rtol=0.15)


def test_on_a_test_grid_the_two_errors_are_equal():
    ds = biasvar.run(study(test={"size": 50, "inputs": GRID}))
    for name in ("expected_error", "risk", "bias2", "variance"):
        np.testing.assert_array_equal(ds[f"{name}_se"], ds[f"{name}_sem"])
    gap = analysis.difference(ds, {"degree": 1}, {"degree": 3})
    np.testing.assert_array_equal(gap.difference_se, gap.difference_sem)
    assert not any("test points" in caution.text for caution in cautions(ds))


def test_a_huge_grid_gets_fewer_blocks_and_the_same_errors(monkeypatch):
    whole = biasvar.run(study())
    monkeypatch.setattr(result, "MOST_BLOCK_ERRORS", 6 * 10)
    fewer = biasvar.run(study())
    assert (fewer.sizes["block"], fewer.block_size.sum()) == (10, 200)
    np.testing.assert_array_equal(fewer.risk_se, whole.risk_se)
    np.testing.assert_allclose(
        fewer.block_error.weighted(fewer.block_size).mean("block"), whole.expected_error
    )


@pytest.mark.slow
def test_intervals_in_a_simulation_hold_the_population():
    """With 200 studies a true coverage of 95% falls below 90% once in a thousand seeds."""
    found = intervals.scores(intervals.on_simulations(200, 30, 500, seed=0), ["quantity"])
    assert (found.coverage >= 0.9).all()
    assert found.sem_coverage["bias2"] < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("population", intervals.POPULATIONS)
def test_intervals_on_a_table_hold_the_population(population):
    """Few tables, so each quantity is judged over all learners and both sizes."""
    frame = intervals.on_tables(population, 30, [20, 70], pairs=400, seed=0)
    found = (
        intervals.scores(frame[~frame.nearly_equal], ["quantity", "rows", "learner"])
        .groupby("quantity")
        .mean()
    )
    assert (found.coverage >= 0.88).all()
    assert found.sem_coverage["expected_error"] < 0.7
    assert found.width["expected_error"] <= 1.7
    assert (found.width <= 3).all()
    assert abs(found.ratio["variance"] - 1) < 0.05


class Product:
    def fit(self, x, y):
        self.value_ = y.prod()

    def predict(self, x):
        return np.full(len(x), self.value_)


@pytest.mark.slow
@pytest.mark.parametrize(("resample", "ratios"), [("subsample", [1 / 2, 5 / 6]), ("disjoint", [1, 1])])
def test_two_of_four_signs_show_the_known_share_of_the_variance(resample, ratios):
    """Over all tables of four signs, the mean of two has variance 1/2 and their product variance 1."""
    total, squares = 0, 0
    for positive in range(5):
        y = [1.0] * positive + [-1.0] * (4 - positive)
        data = {"table": pd.DataFrame({"x": range(4), "y": y}), "y": "y", "resample": resample}
        document = {"data": data, "test": {"table": pd.DataFrame({"x": [0, 1], "y": 0.0})}, "seed": positive}
        models = {"mean": {"axes": {"degree": 0}}, "product": Product}
        ds = biasvar.run(
            document | {"models": models, "grid": {"sample_size": 2, "replicates": 800}}
        ).squeeze()
        chance = math.comb(4, positive) / 16
        total, squares = total + chance * ds.variance.values, squares + (chance * ds.variance_sem.values) ** 2
    assert (abs(total - np.multiply(ratios, [1 / 2, 1])) <= 4 * np.sqrt(squares) + 1e-12).all()
    assert (np.sqrt(squares) < 0.02).all()
    assert not {"noise", "bias2"} & set(ds)


@pytest.fixture(scope="module")
def table():
    return intervals.POPULATIONS["plain"].draw(np.random.default_rng(0), 43)


def replayed_errors(ds, x, y, size, folds):
    """Of 3-NN. (replicate, row)"""
    errors = np.empty((int(ds.n_replicates.max()), len(y)))
    for k, fold in np.ndindex(len(errors), folds):
        draw = biasvar.replay(ds, replicate=k, sample_size=size, fold=fold)
        rows = draw.test_rows.values
        errors[k, rows] = KNeighborsRegressor(3).fit(draw.x.values, draw.y.values).predict(x[rows]) - y[rows]
    return errors


@pytest.mark.parametrize("resample", ["disjoint", "subsample"])
def test_folds_and_pairs_follow_from_plain_fits(table, resample):
    ds = biasvar.decompose(
        KNeighborsRegressor(3), *table, folds=3, replicates=6, sample_size=[14, 15], resample=resample
    )
    errors, cell = replayed_errors(ds, *table, 14, 3), ds.sel(sample_size=14)
    np.testing.assert_allclose(cell.replicate_test_error, (errors**2).mean(axis=1))
    np.testing.assert_allclose(np.sort(cell.block_error), np.sort((errors**2).mean(axis=0)))
    np.testing.assert_allclose(cell.bias2_plus_noise + cell.variance, cell.expected_error)
    assert cell.n_replicates == 6
    if resample == "subsample":
        np.testing.assert_allclose(cell.variance, errors.var(axis=0, ddof=1).mean())
        return
    a, b = errors[::2], errors[1::2]
    for name, values in {
        "variance": (a - b) ** 2 / 2,
        "bias2_plus_noise": a * b,
        "expected_error": (a * a + b * b) / 2,
    }.items():
        by_pair = values.mean(axis=1)
        np.testing.assert_allclose(
            [cell[name], cell[f"{name}_sem"]], [by_pair.mean(), by_pair.std(ddof=1) / 3**0.5]
        )
    # The smallest pool has 28 rows, so two sets of 15 must share some.
    assert ds.overlap.values.tolist() == ds.variance.isnull().values.tolist() == [False, True]
    assert ds.expected_error_se.notnull().all()


def test_rank_agrees_with_difference_and_finds_the_ties(table):
    models = {
        "a": {"axes": {"lam": [1, 1.01]}},
        "constant": {"axes": {"degree": 0}},
        "knn": KNeighborsRegressor(1),
    }
    ds = biasvar.decompose(
        models, *intervals.POPULATIONS["plain"].draw(np.random.default_rng(1), 200), sample_size=[40, 80]
    )
    ranked, best = analysis.rank(ds), analysis.best(ds).candidate
    for size in (40, 80):
        winner = best.sel(sample_size=size).item()
        for candidate in ds.candidate.values:
            own = ranked.sel(candidate=candidate, sample_size=size)
            gap = analysis.difference(ds, {"candidate": candidate}, {"candidate": winner}).sel(
                sample_size=size
            )
            np.testing.assert_allclose(
                [own.difference, own.difference_se], [gap.difference, gap.difference_se], atol=1e-12
            )
            assert own.tied == (gap.difference <= 2 * gap.difference_se)
    assert not ranked.tied.sel(candidate=["constant(degree=0)", "knn"]).any()


def test_no_summary_names_a_winner_that_it_cannot_tell_from_the_runner_up(cli):
    models = {
        "one": {"axes": {"degree": 3}},
        "same": {"basis": "legendre", "axes": {"degree": 3}},
        "line": {},
    }
    document = study(sample_size=40) | {"models": models, "grid": {"sample_size": 40, "replicates": 30}}
    shown = cli("run", write(document), "-o", "s.zarr").out
    ds = biasvar.load("s.zarr")
    assert "tied with 1 more" in shown
    for text in (page_text(cli, "s.zarr"), " ".join(biasvar.summary(ds).split())):
        assert "too close to tell apart" in text
        assert "better than every" not in text


def test_a_small_test_set_and_a_dominating_row_get_warnings():
    assert (
        "only 50 test points" in cautions(biasvar.run(linear_study(3, test={"size": 50}, degree=1)))[0].text
    )
    x, y = intervals.POPULATIONS["plain"].draw(np.random.default_rng(0), 300)
    quiet = biasvar.decompose({"line": {}}, x, y, sample_size=100)
    y[7] += 25
    loud = biasvar.decompose({"line": {}}, x, y, sample_size=100)
    assert ["dominate the error" in " ".join(own.text for own in cautions(ds)) for ds in (quiet, loud)] == [
        False,
        True,
    ]


@pytest.mark.slow
def test_a_large_table_shows_how_unsure_the_variance_of_a_wavering_learner_is():
    """It says 1 if its labels' mean is above a cut, so its variance is p (1 − p), and the table moves p."""

    class Wavering:
        def fit(self, x, y):
            self.answer_ = float(y.mean() > 1 / len(y) ** 0.5)

        def predict(self, x):
            return np.full(len(x), self.answer_)

    rng, chance, found = np.random.default_rng(0), scipy.stats.norm.sf(1), []
    for seed in range(60):
        x, y = rng.normal(size=(2000, 1)), rng.normal(size=2000)
        ds = intervals.decompose(Wavering(), x, y, sample_size=800, seed=seed)
        found.append([ds[f"variance{end}"].item() for end in ("", "_se")])
    values, errors = np.transpose(found)
    misses = values - chance * (1 - chance)
    assert 0.8 < np.sqrt(np.mean(errors**2) / np.mean(misses**2)) < 2
