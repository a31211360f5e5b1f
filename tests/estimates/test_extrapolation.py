"""The error at more rows, against closed forms, and the curves that must not be trusted."""

import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import biasvar
import support
from biasvar.analysis import extrapolate
from biasvar.errors import InputError

SIZES = np.array([50, 100, 200, 400])


def linear(dimension, sizes, *, sd=1.0, replicates=200, **more):
    """Least squares without a constant, on Gaussian inputs."""
    return biasvar.run(
        {
            "data": {
                "target": {"kind": "linear"},
                "inputs": {"kind": "gaussian", "dimension": dimension},
                "noise": {"kind": "gaussian", "sd": sd},
            },
            "model": {"basis": "linear", "intercept": "none"},
            "grid": {"degree": dimension, "sample_size": sizes, "replicates": replicates},
        }
        | more
    )


def least_squares_error(p, m, sd=1.0):
    return sd**2 * (1 + p / (m - p - 1))


def curve(error, *, sizes=SIZES, sem=0.002, se=None):
    """A result with just this curve, or one for each row. Standard errors are shares of the error."""
    error = np.asarray(error, float)
    error = xr.DataArray(error, {"sample_size": sizes}, ("candidate", "sample_size")[-error.ndim :])
    error = error.assign_coords({dim: np.arange(error.sizes[dim]) for dim in error.dims[:-1]})
    return xr.Dataset(
        {
            "expected_error": error,
            "expected_error_sem": sem * error,
            "expected_error_se": (se or sem) * error,
            "variance": error / 2,
            "heavy_tail": xr.zeros_like(error, bool),
            "n_failed": xr.zeros_like(error, int),
        }
    )


def holds(found, truth):
    return bool((found["trusted"] & (found["low"] <= truth) & (truth <= found["high"])).all())


def reason(ds, size=1600):
    found = extrapolate(ds, sample_size=size)
    assert found["trusted"].item() == (found["reason"].item() == "")
    return found["reason"].item()


@pytest.fixture(scope="module")
def simulation():
    return linear(5, [20, 40, 80, 160], replicates=2000, vary={"data.noise.sd": [0.5, 2.0]})


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=x.sum(axis=1) + rng.normal(size=300))
    return biasvar.run(
        {
            "data": {"table": frame, "y": "y", "resample": "disjoint"},
            "test": {"folds": 5},
            "models": {
                "line": {"basis": "linear", "intercept": "none", "axes": {"degree": 4, "lam": [0, 1]}}
            },
            "grid": {"sample_size": [15, 30, 60, 120, 240], "replicates": 10},
        }
    )


def test_least_squares_in_a_simulation_meets_its_closed_form(simulation):
    found = extrapolate(simulation, sample_size=[640, 320])
    assert found["expected_error"].dims == simulation["expected_error"].dims
    assert found["sample_size"].values.tolist() == [320, 640]
    sd = simulation["noise"].isel(sample_size=0, drop=True) ** 0.5
    truth = least_squares_error(5, found["sample_size"], sd)
    assert holds(found, truth)
    assert (found["low"] >= sd**2).all()
    assert (abs((found["expected_error"] - sd**2) / (truth - sd**2) - 1) < 0.3).all()


def test_least_squares_on_a_table_meets_its_closed_form(table):
    found = extrapolate(table, sample_size=960)
    assert holds(found, least_squares_error(4, 960))
    assert found["model"].dims == ("candidate",)


def test_a_range_is_no_narrower_than_the_tables_own_sampling(table):
    found, last = extrapolate(table, sample_size=241).squeeze(), table.isel(sample_size=-1, drop=True)
    ratio = (found["high"] - found["low"]) / (2 * 1.96 * last["expected_error_se"])
    assert ((ratio > 0.85) & (ratio < 1.3)).all()


def test_uneven_noise_adds_the_error_of_its_own_mean():
    # The noise variance averages E(1 + x²)² = 6, but only to within a few percent on the test points.
    found = extrapolate(linear(1, [100, 200, 400], sd="1 + x*x"), sample_size=1600)
    assert holds(found, 6 + 22 / 1600)


@pytest.mark.parametrize(("floor", "exponent"), [(1, 1), (1, 0.5), (0.1, 0.7), (0, 0.4), (5, 1)])
def test_a_power_law_is_continued(floor, exponent):
    found = extrapolate(curve(floor + (SIZES / 50) ** -exponent), sample_size=1600)
    truth = floor + 32**-exponent
    assert holds(found, truth)
    assert found["expected_error"].item() == pytest.approx(truth, rel=0.1)


def test_a_flat_curve_stays_flat():
    found = extrapolate(curve([2, 2, 2, 2], sem=0), sample_size=1600)
    assert holds(found, 2)
    assert found["expected_error"].item() == pytest.approx(2, rel=1e-3)


def test_an_error_common_to_all_sizes_moves_the_range_and_not_the_curve():
    exact, common = (extrapolate(curve(1 + 50 / SIZES, se=se), sample_size=1600) for se in (None, 0.1))
    assert common["expected_error"].item() == pytest.approx(exact["expected_error"].item())
    assert np.log(common["high"] / common["low"]).item() == pytest.approx(2 * 1.96 * 0.1, rel=0.1)


def test_the_answer_does_not_depend_on_units_order_or_other_cells(table):
    found = extrapolate(table, sample_size=960)
    xr.testing.assert_identical(
        found, extrapolate(table.isel(sample_size=[4, 0, 3, 1, 2]), sample_size=960.0)
    )
    xr.testing.assert_allclose(found.isel(candidate=1), extrapolate(table.isel(candidate=1), sample_size=960))
    small, large = (extrapolate(curve(unit * (1 + 50 / SIZES)), sample_size=1600) for unit in (1e-9, 1e9))
    assert large["high"].item() == pytest.approx(1e18 * small["high"].item())


def test_a_store_without_population_errors_gets_a_range_of_the_same_order(table):
    old = table.drop_vars(["block_error", *(name for name in table if name.endswith("_se"))])
    found, full = (extrapolate(ds, sample_size=960) for ds in (old, table))
    assert holds(found, least_squares_error(4, 960))
    assert (found["high"] - found["low"] > (full["high"] - full["low"]) / 2).all()


def test_a_simulation_without_population_errors_still_meets_its_closed_form():
    ds = linear(5, [20, 40, 80, 160])
    old = ds.drop_vars(["block_error", *(name for name in ds if name.endswith("_se"))])
    assert holds(extrapolate(old, sample_size=640), least_squares_error(5, 640))


@pytest.mark.parametrize(
    ("ds", "words"),
    [
        (curve([1, 1.1, 1.2, 1.3]), "does not fall steadily"),
        (curve([2, 5, 1.5, 1]), "does not fall steadily"),
        (curve([2, 1.9, 1.6, 1]), "faster and faster"),
        (curve([9, 1.5, 1.49, 1.2]), "power law"),
        (curve(1 + 50 / SIZES, se=0.5), "too wide"),
        (curve(1 + 50 / SIZES, se=np.inf), "too uncertain"),
        (curve(1 + 50 / SIZES, se=1e20), "too uncertain"),
        (curve([1.2, 1.1, 1.05], sizes=[300, 350, 400]), "less than a factor of 3"),
        (curve([1.2, 1.1, 1.05], sizes=[25, 50, 100]), "more than 10 times"),
        (curve([0.1, 0.01, 0, 0]), "no row of the table"),
        (curve([2, 1.5, 1.2, np.nan]), "fits failed"),
        (curve([np.nan] * 4), "fits failed"),
    ],
)
def test_a_curve_that_supports_no_forecast_says_why(ds, words):
    assert words in reason(ds)


@pytest.mark.parametrize(("name", "words"), [("heavy_tail", "heavy tail"), ("n_failed", "fits failed")])
def test_a_bad_cell_matters_only_among_the_largest_sizes(name, words):
    early, late = curve(1 + 50 / SIZES), curve(1 + 50 / SIZES)
    early[name][0] = late[name][2] = 1
    early["expected_error"][0] = 1e6
    assert holds(extrapolate(early, sample_size=1600), 1 + 50 / 1600)
    assert words in reason(late)


@pytest.mark.parametrize("sizes", [[3, 6, 12], [10, 20, 40, 80]], ids=["ahead", "within"])
def test_a_double_descent_peak_is_not_trusted(sizes):
    assert "double-descent" in reason(linear(30, sizes, sd=0.1, replicates=20), 4 * sizes[-1])


def test_an_estimator_that_interpolates_with_more_inputs_than_rows_may_have_a_peak_ahead():
    ds = curve(1 + 50 / SIZES).assign_coords(input=np.arange(1000))
    assert "double-descent" in reason(ds.assign(train_error=0 * ds["variance"]))
    assert reason(ds.assign(train_error=ds["variance"])) == ""


def test_a_peak_far_behind_does_no_harm():
    found = extrapolate(linear(10, [5, 10, 20, *range(40, 321, 20)]), sample_size=1280)
    assert holds(found, least_squares_error(10, 1280))


def test_a_perfect_fit_stays_perfect():
    assert extrapolate(linear(2, [10, 20, 40], sd=0, replicates=10), sample_size=160)["high"].item() < 1e-9


def test_ten_thousand_odd_curves_take_seconds_and_only_finite_ones_are_trusted():
    rng = np.random.default_rng(0)
    error = 1 + 50 / SIZES + 0.02 * rng.normal(size=(10_000, 4))
    odd = rng.random(error.shape) < 0.05
    error[odd] = rng.choice([np.nan, np.inf, 0, 1e300, 1e-300, 1e100], odd.sum())
    start = time.process_time()
    found = extrapolate(curve(error, sem=0.02), sample_size=[800, 1600])
    assert time.process_time() - start < 10
    assert found["trusted"].values[~odd.any(axis=1)].mean() > 0.9
    low, middle, high = (found[name].values[found["trusted"]] for name in ("low", "expected_error", "high"))
    assert ((low > 0) & (low < middle) & (middle < high) & (high < np.inf)).all()


@pytest.mark.parametrize(
    ("size", "words"),
    [
        (400, "sample_size = 400 is not above 400, the largest"),
        ([1600, -3], "sample_size = -3 is not above 400"),
        *(
            (size, "must be a whole number or a list of them, such as 1600")
            for size in ([], "many", 800.5, np.nan, np.inf, 1e30, -1e30, None, True)
        ),
    ],
)
def test_a_bad_size_is_refused(size, words):
    with pytest.raises(InputError, match=words):
        extrapolate(curve(1 + 50 / SIZES), sample_size=size)


def test_a_result_without_a_curve_is_refused(table):
    with pytest.raises(InputError, match="3 or more sample sizes, but the result has only 120 and 240"):
        extrapolate(table.sel(sample_size=[120, 240]), sample_size=960)
    with pytest.raises(InputError, match="needs the dimension sample_size, but the result has candidate"):
        extrapolate(table.sel(sample_size=240), sample_size=960)


@pytest.mark.parametrize("size", [[np.int64(900)], np.float32(900), np.array([900, 900]), range(900, 901)])
def test_sizes_may_come_from_numpy_or_a_range(size):
    assert extrapolate(curve(1 + 50 / SIZES), sample_size=size)["sample_size"].values.tolist() == [900]


@pytest.mark.parametrize("shift", [5.4e6, 1.7e9])
def test_a_constant_added_to_y_changes_no_forecast_and_no_tie(shift):
    x, y = support.table(200, 10, seed=1)
    models = {"line": "LinearRegression", "constant": {"axes": {"degree": 0}}}
    near, far = (biasvar.decompose(models, x, y + own, replicates=4) for own in (0, shift))
    forecasts = [
        biasvar.analysis.extrapolate(ds, sample_size=640)[["expected_error", "low", "high"]]
        for ds in (near, far)
    ]
    xr.testing.assert_allclose(*forecasts, rtol=1e-4)
    assert biasvar.analysis.rank(near).tied.equals(biasvar.analysis.rank(far).tied)
