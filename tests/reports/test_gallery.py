"""Every study of the gallery runs, yields a report, and bears out its claim."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import biasvar
from biasvar import analysis
from support import ROOT, WORKFLOWS

CLAIMS = {}


def claim(replicates, *names):
    def register(check):
        CLAIMS.update(dict.fromkeys(names or [check.__name__], (check, {"grid.replicates": replicates})))

    return register


def near(cell, name, value, slack=0.0):
    """Within 4 SEM, plus a relative slack for the test set's own sampling error."""
    return bool((abs(cell[name] - value) <= 4 * cell[f"{name}_sem"] + slack * value).all())


def exact_risk(ds):
    return ds.theory_bias2 + ds.theory_variance


@claim(500)
def sine(ds):
    cell = ds.sel(sample_size=10, lam=0)
    assert cell.risk.idxmin() == 3
    assert near(cell.sel(degree=3), "bias2", 0.006614, 0.03)
    assert near(cell.sel(degree=3), "variance", 0.070447, 0.01)


@claim(12)
def four_models(ds):
    best = {name: analysis.best(analysis.model(ds, name)) for name in ("polynomial", "knn", "tree", "forest")}
    for name in ("knn", "tree", "forest"):
        assert (best[name].expected_error > best["polynomial"].expected_error).all()
        assert (best[name].variance > best["polynomial"].variance).all()
        assert (best[name].variance > best[name].bias2).all()
    assert (best["forest"].variance < best["tree"].variance).all()
    assert (best["forest"].expected_error < best["tree"].expected_error).all()
    assert all((own.expected_error.diff("sample_size") < 0).all() for own in best.values())


@claim(24)
def knn_classes(ds):
    one, many = ds.sel(n_neighbors=1), ds.sel(n_neighbors=101)
    assert one.variance > 3 * one.bias2
    assert many.bias2 > 3 * abs(many.variance)
    assert 1 < ds.expected_error.idxmin() < 101
    assert ds.noise[0] == pytest.approx(0.08, abs=0.005)


def test_a_stump_on_the_tumours_has_proven_bias_and_fails_where_two_inputs_disagree(reference_model):
    ds = runpy.run_path(WORKFLOWS / "tumours.py")["result"]()
    cell, found = ds.sel(sample_size=227), analysis.segments(ds)
    assert 0.4 < cell.variance / cell.expected_error < 0.6
    assert cell.bias2_at_least_low > 0
    assert ds.noise_at_most.max() < ds.expected_error.min() / 3
    largest = found.isel(segment=int(found.error_share.values.argmax()))
    assert re.fullmatch(r"worst perimeter ≤ .* and worst concave points > .*", largest.segment.item())
    assert largest.share < 0.25 < 0.6 < largest.error_share


@pytest.mark.slow
def test_random_features_on_the_digits_descend_twice():
    ds = biasvar.run(runpy.run_path(WORKFLOWS / "digits.py")["study"]()).squeeze()
    found = analysis.double_descent(ds)
    assert 260 <= found.peak <= 340
    assert 260 <= ds.variance.idxmax() <= 340
    assert ds.expected_error.idxmin() == 2400
    peak = ds.sel(degree=ds.expected_error.idxmax())
    assert 0.4 < peak.bias2_plus_noise / peak.expected_error < 0.6


@claim(500)
def overfitting(ds):
    assert (ds.train_error.diff("degree") < 0).all()
    assert (ds.train_error[-1] < 1e-20, ds.test_error.idxmin(), ds.weight_norm[-1] > 1e6) == (True, 3, True)


@claim(200)
def lambda_path(ds):
    np.testing.assert_allclose(np.log(ds.lam[1:]), np.arange(-30, 6), atol=1e-9)
    assert (ds.variance.diff("lam") < 0).all()
    assert ds.variance[0] > 10 * ds.bias2[0]
    assert ds.bias2[-1] > 10 * ds.variance[-1]


@claim(200)
def drowned(ds):
    assert (ds.risk.diff("degree") > 0).all()


@claim(1000)
def random_inputs(ds):
    assert (ds.risk.idxmin(), ds.heavy_tail.sel(degree=slice(5, 9)).all()) == (1, True)


@claim(400)
def learning_curves(ds):
    assert (ds.variance.diff("sample_size") < 0).all()
    assert near(ds.sel(sample_size=1000), "variance", (ds.degree + 1) * 0.8**2 / 3 / 1000, 0.02)
    assert ds.bias2.sel(degree=1).min() > 0.19


@claim(300)
def integration_errors(ds):
    errors = ds.integration_error
    assert (errors.idxmin("degree") == 3).all()
    assert ((errors.sel(degree=9) / errors.sel(degree=3)).diff("order") > 0).all()


@claim(1000)
def least_squares_variance(ds):
    light = ds.sel(sample_size=slice(20, None))
    assert near(light, "variance", 10 / (light.sample_size - 11), 0.02)
    assert not near(ds.sel(sample_size=20), "variance", 10 / 20, 0.02)


@claim(500)
def double_descent_gaussian(ds):
    assert near(ds.sel(degree=9), "risk", 0.878, 0.04)
    assert near(ds.sel(degree=60), "risk", 0.418, 0.04)
    assert ds.heavy_tail.sel(degree=[39, 40, 41]).all()


@claim(256)
def double_descent_relu(ds):
    np.testing.assert_allclose(ds.risk_median.sel(lam=0, degree=[20, 500]), [0.51, 0.14], rtol=0.12)
    summary = analysis.double_descent(ds)
    assert (summary.peak.sel(lam=0), summary.found.sel(lam=[1, 10]).any()) == (40, False)


@claim(500)
def double_descent_legendre(ds):
    np.testing.assert_allclose(exact_risk(ds).sel(degree=[3, 9, 98]), [0.077, 1.40, 0.125], rtol=0.01)
    assert near(ds, "risk", exact_risk(ds))
    powers = biasvar.theory(biasvar.Study(json.loads(ds.study), overrides={"model.basis": "polynomial"}))
    np.testing.assert_allclose(exact_risk(powers).sel(degree=199), 6.7e5, rtol=0.01)


@claim(400)
def more_data_hurts(ds):
    summary = analysis.double_descent(ds, along="sample_size")
    assert (summary.peak.sel(lam=0.01), summary.found.sel(lam=5)) == (20, False)
    assert (ds.risk.sel(lam=5, sample_size=slice(None, None, 5)).diff("sample_size") < 0).all()


@claim(4000)
def line_vertical(ds):
    assert (abs(ds.coef_mean.sel(term=1) - 3) <= 4 * ds.coef_sem.sel(term=1)).all()
    np.testing.assert_allclose(ds.coef_sem.sel(term=1, sample_size=10) * 4000**0.5, 0.413, rtol=0.05)


@claim(300, "line_perpendicular", "line_horizontal")
def biased_lines(ds):
    limit = {"perpendicular": 3.36, "horizontal": 3.40}[json.loads(ds.study)["model"]["distance"]]
    slope = ds.sel(term=1, sample_size=2000)
    assert abs(slope.coef_mean - limit) <= 4 * slope.coef_sem + 0.005


@claim(100, "penalty_ridge", "penalty_lasso", "penalty_quartic", "penalty_squared_ridge", "penalty_tikhonov")
def penalties(ds):
    kind, zeros = (
        json.loads(ds.study)["model"]["penalty"]["kind"],
        (ds.replicate_coef == 0).mean(["term", "replicate"]),
    )
    assert not ds.n_failed.any()
    assert ds.risk.min() < ds.risk[0] / 10
    assert zeros.values[[0, -1]].tolist() == [0, kind == "lasso"]
    assert kind != "tikhonov" or near(ds.isel(lam=-1), "risk", 0.077, 0.01)


@claim(400)
def sgd_batch_size(ds):
    late, early = ds.sel(model_solver_epochs=1000), ds.sel(model_solver_epochs=1)
    assert near(late.sel(model_solver_batch_size=10), "risk", 0.077, 0.01)
    assert (late.variance.diff("model_solver_batch_size") < 0).all()
    assert (early.bias2.diff("model_solver_batch_size") > 0).all()


@claim(16)
def kernel_sgd(ds):
    narrow = ds.isel(model_basis_width=0)
    np.testing.assert_allclose(narrow.risk, (ds.curve_truth**2).mean(), rtol=0.12)
    assert ds.risk.min() < narrow.risk.min() / 50
    assert not ds.n_failed.any()


@claim(16)
def network(ds):
    assert ds.bias2.sel(degree=8) < ds.bias2.sel(degree=1) / 10


@claim(64)
def decision_tree(ds):
    assert ds.bias2[-1] < ds.bias2[0] / 20
    assert near(ds.isel(max_depth=-1), "variance", 0.09, 0.03)


def test_every_study_has_a_claim_a_comment_a_picture_and_is_offered(cli):
    studies = {path.stem for path in WORKFLOWS.glob("*.toml")}
    commands = runpy.run_path(str(WORKFLOWS / "gallery.py"))["commands"]()
    assert studies == set(CLAIMS) == {Path(c[2]).stem for c in commands if c[:2] == ["biasvar", "run"]}
    scripts = {Path(c[1]).stem for c in commands if c[0] == "python"}
    assert studies | scripts == {p.name for p in (ROOT / "results/gallery").iterdir()}
    assert all((WORKFLOWS / f"{name}.toml").read_text(encoding="utf-8").startswith("# ") for name in studies)
    assert studies <= set(cli("example").out.split())


def test_an_example_never_replaces_a_users_file(cli):
    Path("sine.toml").write_text("mine")
    assert (
        cli("example", "sine").status,
        cli("example", "../sine").status,
        Path("sine.toml").read_text(),
    ) == (2, 2, "mine")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("sine", "four_models"))) for name in CLAIMS],
)
def test_a_study_bears_out_its_claim_and_yields_a_report(cli, name):
    check, overrides = CLAIMS[name]
    assert cli("example", name).status == 0
    check(biasvar.run(biasvar.Study(f"{name}.toml", overrides=overrides), store="s.zarr").squeeze())
    result = cli("report", "s.zarr", "-o", "report.html")
    assert (result.status, result.err) == (0, "")
    assert "expected error is" in Path("report.html").read_text(encoding="utf-8")


def test_the_scheduled_job_records_passes_and_failures():
    def job():
        command = [
            sys.executable,
            WORKFLOWS / "verify_references.py",
            "--stores",
            ".",
            "--record",
            "record.json",
        ]
        return subprocess.run(command, capture_output=True, check=False).returncode, json.loads(
            Path("record.json").read_text()
        )

    assert job()[0] == 2
    shutil.copytree(ROOT / "results/reference/sine.zarr", "sine.zarr")
    status, record = job()
    assert (status, record["ok"], record["stores"][0]["fits_recomputed"] > 0) == (0, True, True)
    Path("sine.zarr/risk/c/0/0/0").unlink()
    status, record = job()
    assert (status, record["ok"], record["stores"][0]["status"]) == (1, False, "damaged")
    assert all("verify_references.py" in path.read_text() for path in (WORKFLOWS / "schedules").iterdir())
