import os
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import biasvar
from biasvar.report.style import LOOKS
from support import GRID, study

KEEP = {"coefficients": True, "variance_sources": True, "integration_orders": [1, 2]}


@pytest.fixture(scope="module")
def ds():
    return biasvar.run(
        study(degree=list(range(13)), lam=[0, 1e-6, 1e-3, 1], sample_size=[10, 30], replicates=300, keep=KEEP)
    )


@pytest.fixture
def ax():
    yield pyplot.subplots()[1]
    pyplot.close("all")


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


@pytest.mark.parametrize("name", biasvar.plot.__all__)
def test_every_function_draws_into_a_given_axes_with_labels(ds, ax, name):
    assert getattr(biasvar.plot, name)(ds, ax=ax) is ax.figure
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.get_title(), ax.lines])
    for line in ax.lines:
        known = [look.colour for look in LOOKS.values() if look.label == line.get_label().strip()]
        assert not known or line.get_color() == known[0]


def test_huge_heavy_and_unresolved_values_are_marked_and_do_not_flatten_the_rest(ds, ax):
    cell = ds.sel(lam=0, sample_size=10)
    biasvar.plot.decomposition(cell, ax=ax)
    np.testing.assert_array_equal(drawn(ax, "variance").get_ydata(), cell.variance)
    assert ax.get_ylim()[1] < 1e4 < 1e8 < cell.variance.max()
    assert (
        drawn(ax, "heavy tail: mean unreliable").get_xdata().tolist()
        == cell.degree[cell.heavy_tail].values.tolist()
    )
    unresolved = cell.degree[cell.bias2 < 1.96 * cell.bias2_sem].values.tolist()
    assert drawn(ax, "bias² unresolved: upper bound").get_xdata().tolist() == unresolved != []
    assert drawn(ax, "above the scale")


def test_lam_zero_stays_on_a_log_axis(ds, ax):
    biasvar.plot.decomposition(ds.sel(degree=3), along="lam", ax=ax)
    assert ax.get_xlim()[0] <= 0 == ax.get_xticks()[0]
    zero, small, middle, large = ax.transData.transform([(lam, 1) for lam in ds.lam.values])[:, 0]
    assert small - zero > 20
    assert middle - small == pytest.approx(large - middle)


def test_the_fitted_curve_is_that_of_the_stored_replicate(ds, ax):
    cell = ds.sel(degree=3, lam=0, sample_size=10)
    biasvar.plot.fits(cell, ax=ax)
    expected = np.polyval(cell.replicate_coef.values[3::-1, 0], ds.x.values)
    np.testing.assert_allclose(drawn(ax, "fit").get_ydata(), expected, atol=1e-10)


def test_other_dimensions_become_panels(ds, ax):
    titles = [own.get_title().replace(" = ", "=") for own in biasvar.plot.train_test(ds.sel(lam=[0, 1])).axes]
    assert titles == ["m=10, λ=0", "m=10, λ=1", "m=30, λ=0", "m=30, λ=1"]


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_command_writes_named_figures_and_names_stay_text(cli, suffix, magic):
    biasvar.run(study(name=r"$\broken{$ <b>"), store="s.zarr")
    assert (
        cli("plot", "s.zarr", "decomposition", "-o", "out", "--format", suffix, "--sel", "lam=0.1").status
        == 0
    )
    assert os.listdir("out") == [f"decomposition_degree.{suffix}"]
    assert Path(f"out/decomposition_degree.{suffix}").read_bytes().startswith(magic)
    for wrong in (["weight_norm"], ["--sel", "lam=7"], ["--sel", "lambda=0"], ["--sel", "lam"]):
        assert cli("plot", "s.zarr", *wrong, "-o", "out").status == 2


AWKWARD = {
    "one cell": study(degree=0, lam=0, replicates=2, intercept="none", keep=KEEP),
    "all failed": study(
        solver={"kind": "gd", "step": 1e3, "epochs": 200}, degree=[1, 3], replicates=8, keep=KEEP
    ),
    "all zero": study(
        target="0",
        noise={"kind": "gaussian", "sd": 0},
        inputs=GRID,
        degree=[0, 11, 13],
        replicates=8,
        keep=KEEP,
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_results_still_give_a_summary_and_a_report(cli, case):
    biasvar.run(AWKWARD[case], store="s.zarr")
    for result in (cli("show", "s.zarr"), cli("report", "s.zarr", "-o", "r.html"), cli("verify", "s.zarr")):
        assert (result.status, result.err) == (0, "")
