import numpy as np
import pytest
import xarray as xr

import biasvar
from biasvar import analysis
from biasvar.report.names import name_cells
from support import GRID, linear_study, study


@pytest.fixture(scope="module")
def ds():
    return biasvar.run(
        study(
            inputs=GRID,
            degree=list(range(8)),
            lam=[0, 1e-4, 1e-2, 1],
            sample_size=[10, 40],
            replicates=1000,
            keep={"coefficients": True},
        )
    )


def test_best_and_one_standard_error_choices_match_a_search(ds):
    for size in (10, 40):
        table = (
            ds[["expected_error", "expected_error_sem"]].sel(sample_size=size).to_dataframe().reset_index()
        )
        winner = table.loc[table.expected_error.idxmin()]
        near = table[table.expected_error <= winner.expected_error + winner.expected_error_sem]
        simplest = near.sort_values(["degree", "lam"], ascending=[True, False]).iloc[0]
        found = analysis.best(ds).sel(sample_size=size)
        assert (found.degree, found.lam, found.expected_error) == (
            winner.degree,
            winner.lam,
            winner.expected_error,
        )
        assert (found.degree_1se, found.lam_1se) == (simplest.degree, simplest.lam)


def test_the_curve_at_optimal_lam_skips_failed_cells(ds):
    broken = ds.assign(expected_error=ds.expected_error.where(ds.lam > 0))
    curve = analysis.at_optimal_lam(broken)
    np.testing.assert_array_equal(curve.expected_error, broken.expected_error.min("lam"))
    np.testing.assert_array_equal(curve.lam, broken.expected_error.idxmin("lam"))


def test_a_paired_difference_is_sharper_and_covers_the_truth(ds):
    found = analysis.difference(ds, {"degree": 4, "lam": 0}, {"degree": 3, "lam": 0})
    exact = (ds.theory_bias2 + ds.theory_variance).sel(lam=0)
    assert (
        abs(found.difference - (exact.sel(degree=4) - exact.sel(degree=3))) <= 4 * found.difference_sem
    ).all()
    assert (found.difference_sem < found.unpaired_sem / 2).all()


def test_half_mse_and_quantiles_match_the_replicates(ds):
    single = (0.3 * ds.replicate_train_error + 0.7 * ds.replicate_test_error) / 2
    found = analysis.half_mse(ds, h=[0.3, 1])
    np.testing.assert_allclose(found.e_total.sel(h=0.3), single.mean("replicate"))
    np.testing.assert_allclose(found.e_total_sem.sel(h=0.3), single.std("replicate", ddof=1) / 1000**0.5)
    np.testing.assert_allclose(found.e_total.sel(h=1), ds.train_error / 2)
    np.testing.assert_allclose(analysis.quantiles(ds).risk.sel(quantile=0.5), ds.risk_median)


def test_the_running_sem_falls_with_exponent_minus_half_unless_tails_are_heavy(ds):
    found = analysis.running(ds)
    np.testing.assert_allclose(found.sem.isel(count=-1), ds.risk_sem)
    np.testing.assert_allclose(found["mean"].sel(count=2), ds.replicate_risk[..., :2].mean("replicate"))
    # Cells of one sample size share their data, so only different sample sizes are independent.
    many = biasvar.run(
        study(
            inputs=GRID,
            degree=3,
            lam=0,
            sample_size={"from": 10, "to": 49},
            replicates=1000,
            keep={"coefficients": True},
        )
    )
    for variable in ("risk", "coef"):
        assert abs(analysis.running(many, variable=variable).exponent.mean() + 0.5) < 0.05
    heavy = biasvar.run(study(degree=[6, 7, 8, 9], lam=0, sample_size=10, replicates=1000))
    assert analysis.running(heavy).exponent.mean() > 0


def test_double_descent_is_found_by_medians_and_not_where_ridge_removes_it(cli):
    ds = biasvar.run(
        linear_study(
            30,
            degree=list(range(0, 31, 3)),
            lam=[0, 30],
            sample_size=15,
            replicates=400,
            target={"kind": "linear", "decay": 0.6},
        ),
        store="s",
    )
    found = analysis.double_descent(ds).squeeze()
    assert (found.found.values.tolist(), found.used_median.values.tolist()) == ([True, False], [True, False])
    assert (found.peak[0], found.second_minimum[0]) == (
        15,
        ds.risk_median.sel(degree=slice(15, None), lam=0).idxmin("degree").item(),
    )
    assert found.peak_error[0] == ds.risk_median.sel(degree=15, lam=0).item()
    out = " ".join(cli("show", "s", "--all").out.split())
    assert "at degree 15, second minimum" in out
    assert "(mean risk): none" in out


def test_lazy_reversed_and_reduced_datasets_work_or_say_why_not():
    ds = biasvar.run(
        linear_study(30, degree=list(range(0, 31, 3)), lam=[0, 30], sample_size=15), store="s.zarr"
    )
    backwards = xr.open_zarr("s.zarr").isel(degree=slice(None, None, -1), lam=[1, 0])
    for function in (analysis.best, analysis.double_descent, analysis.running):
        assert function(backwards).equals(function(ds))
    assert not analysis.double_descent(analysis.at_optimal_lam(ds)).found.any()
    for cut in (ds.isel(replicate=0), ds.sel(degree=slice(50, 60)), ds[["variance"]]):
        with pytest.raises(biasvar.InputError):
            analysis.double_descent(cut)


def test_cells_are_named_in_runs(ds):
    mask = ((ds.degree >= 4) & (ds.lam < 1) | (ds.degree == 1) & (ds.lam == 1)) & (ds.sample_size == 10)
    assert set(name_cells(ds, mask)) == {
        "degree 4–7; λ 0 to 0.01; sample size 10",
        "degree 1; λ 1; sample size 10",
    }
