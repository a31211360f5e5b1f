"""The Dataset, `show`, `replay`, and what a replicate depends on."""

import io
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import biasvar
from support import GRID, linear_study, process, study, words, write

EVERYTHING = {"coefficients": True, "variance_sources": True, "integration_orders": [1, 2], "replicates": 10}


def test_the_store_opens_with_xarray_alone_and_without_warnings():
    ds = biasvar.run(study(inputs=GRID, keep=EVERYTHING), store="s.zarr")
    script = (
        "import sys, xarray; ds = xarray.open_zarr('s.zarr').load(); assert 'biasvar' not in sys.modules; "
        "print(float(ds.risk.sum()))"
    )
    assert float(subprocess.check_output([sys.executable, "-W", "error", "-c", script])) == ds.risk.sum()
    xr.testing.assert_identical(biasvar.load("s.zarr"), ds)
    errors = ["bias2", "variance", "risk", "expected_error", "train_error", "test_error"]
    others = (
        "noise risk_median heavy_tail n_replicates n_failed n_rank_deficient n_inaccurate replicate_risk "
        "replicate_train_error replicate_test_error curve_truth curve_mean curve_variance coef_mean coef_sem "
        "replicate_coef weight_norm variance_design variance_noise integration_error theory_bias2 "
        "theory_variance"
    )
    population = [f"{name}_{end}" for name in errors[:4] for end in ("se", "low", "high")]
    population += ["block_error", "block_constant_error"]
    assert set(ds) == {*errors, *(f"{name}_sem" for name in errors), *others.split(), *population}
    assert all(variable.attrs["long_name"] for variable in ds.variables.values())
    assert (ds.format_version, ds.sizes["replicate"], ds.heavy_tail.dtype, ds.degree.dtype) == (
        4,
        10,
        bool,
        np.int64,
    )


def test_statistics_use_all_replicates_and_coefficients_pad_with_nan():
    few, every = (
        biasvar.run(study(intercept="none", keep={"coefficients": True, "replicates": n})) for n in (3, 40)
    )
    xr.testing.assert_equal(few.risk, every.risk)
    np.testing.assert_allclose(few.risk, every.replicate_risk.mean("replicate"))
    np.testing.assert_allclose(
        few.test_error_sem, every.replicate_test_error.std("replicate", ddof=1) / 40**0.5, atol=1e-15
    )
    np.testing.assert_allclose(few.coef_mean, every.replicate_coef.mean("replicate", skipna=False))
    np.testing.assert_allclose(
        few.weight_norm, np.sqrt((every.replicate_coef**2).sum("term")).mean("replicate")
    )
    np.testing.assert_allclose(few.risk_median, every.replicate_risk[..., :3].median("replicate"))
    assert few.coef_mean.sel(degree=1, lam=0).squeeze().isnull().values.tolist() == [True, False, True, True]


def test_replicate_99_is_the_same_whatever_else_is_run():
    runs = [
        biasvar.run(study(replicates=100)),
        biasvar.run(study(replicates=10_000)),
        biasvar.run(study(replicates=100, degree=[3, 8], lam=[0.1, 5], sample_size=[7, 12])),
    ]
    data = [biasvar.replay(ds, sample_size=12, replicate=99) for ds in runs]
    assert data[0].identical(data[1])
    assert data[0].identical(data[2])
    risks = [ds.replicate_risk.sel(degree=3, lam=0.1, sample_size=12, replicate=99).item() for ds in runs]
    np.testing.assert_allclose(risks, risks[0], rtol=1e-13)


def test_replay_gives_the_data_that_were_fitted():
    ds = biasvar.run(study(vary={"data.noise.sd": [0.1, 0.5]}))
    data = biasvar.replay(ds, sample_size=12, replicate=7, data_noise_sd=0.5)
    residuals = np.polyval(np.polyfit(data.x, data.y, 3), data.x) - data.y
    stored = ds.replicate_train_error.sel(degree=3, lam=0, replicate=7, data_noise_sd=0.5)
    np.testing.assert_allclose(stored, np.mean(residuals**2))
    assert biasvar.replay(biasvar.run(linear_study(3)), replicate=0).x.dims == ("point", "input")
    for wrong in (
        {"replicate": 40, "data_noise_sd": 0.5},
        {"replicate": 1},
        {"replicate": 1, "data_noise_sd": 0.3},
    ):
        with pytest.raises(biasvar.InputError, match="Choose from"):
            biasvar.replay(ds, **wrong)


def test_csv_has_a_row_per_cell_at_full_precision(cli):
    ds = biasvar.run(study(vary={"data.noise.sd": [0.1, 0.5]}), store="s.zarr")
    dims = ["degree", "lam", "sample_size", "data_noise_sd"]
    shown = io.StringIO(cli("show", "s.zarr", "--csv").out)
    table = pd.read_csv(shown, index_col=dims, float_precision="round_trip")
    assert len(table) == 12
    for name in ("bias2", "variance_sem", "heavy_tail", "n_failed", "n_params"):
        np.testing.assert_array_equal(table[name].to_xarray(), ds[name].broadcast_like(ds.risk))


def test_run_prints_the_summary_and_plain_progress(cli):
    result = cli("run", write(study(intercept="free")))
    assert result.out.startswith(cli("show", "results/study.zarr").out)
    assert "free intercept" in cli("show", "results/study.zarr", "--all").out
    assert "240 of 240 fits" in result.err
    assert "\r" not in result.err
    assert cli("run", "study.toml", "--quiet", "--overwrite").err == ""


def test_progress_on_a_terminal_is_one_live_line():
    ours, theirs = pty.openpty()
    with process("run", write(study(sample_size=[5, 6, 7])), stderr=theirs) as child:
        child.communicate()
    shown = os.read(ours, 10_000).decode()
    for end in (ours, theirs):
        os.close(end)
    assert "\r\x1b[K" in shown
    assert " left" in shown
    assert shown.count("\n") == 1


def test_a_dry_run_counts_and_writes_nothing(cli):
    result = cli("run", write(study(replicates=10**6)), "--dry-run")
    assert "6,000,000 (6 cells × 1,000,000 replicates)" in result.out
    assert all(word in result.out for word in ("Tasks", "Time", "Memory", "Store"))
    assert os.listdir() == ["study.toml"]


def test_help_imports_nothing_heavy():
    script = (
        "import sys, biasvar.cli; print(sorted({'numpy', 'xarray', 'pydantic', 'dask'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_every_public_name_exists():
    for module in (biasvar, biasvar.analysis, biasvar.plot):
        assert all(getattr(module, name) is not None for name in module.__all__)


PRECISE = {"rel_sem": 0.02, "max": 100_000}


def test_a_stopping_rule_doubles_until_every_light_tailed_cell_is_precise(cli):
    ds = biasvar.run(study(degree=[0, 1, 9], replicates=PRECISE), store="s.zarr")
    count = int(ds.n_replicates.max())
    assert count > 128
    assert ((ds.risk_sem <= 0.02 * ds.risk) | ds.heavy_tail).all()
    half = biasvar.run(study(degree=[0, 1, 9], replicates=count // 2))
    assert not ((half.risk_sem <= 0.02 * half.risk) | half.heavy_tail).all()
    assert ds.digest == biasvar.run(study(degree=[0, 1, 9], replicates=count)).digest
    assert "were not waited for" in " ".join(cli("show", "s.zarr").out.split())
    assert biasvar.verify("s.zarr", full=True).status == "identical"


def test_show_names_the_cells_that_fell_short_and_a_higher_maximum_extends(cli):
    result = cli("run", write(study(replicates={"rel_sem": 0.005, "max": 300})), "-o", "s.zarr")
    assert re.search(
        r"fell short of rel_sem = 0.005 in \d of 6 settings, at the maximum of 300", words(result.out)
    )
    longer = study(replicates={"rel_sem": 0.005, "max": 100_000})
    assert biasvar.run(longer, store="s.zarr").digest == biasvar.run(longer).digest
