"""A user's program that calls every public name and flag of the release. It must never need a change.

It imports nothing private and writes to the current folder. Run it with `python released_program.py`.
"""

import contextlib
import io
import json
import pickle
import runpy
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import biasvar
from biasvar import analysis, plot

STUDY = """
seed = 1
[data]
target = "sin(2*pi*x)"
inputs = { kind = "uniform", low = 0, high = 1 }
noise = { kind = "gaussian", sd = 0.3 }
[test]
size = 60
[model]
basis = "legendre"
[grid]
degree = [1, 3, 7, 12]
lam = [0, 0.1]
sample_size = [8, 30]
replicates = 16
[keep]
coefficients = true
variance_sources = true
integration_orders = [1, 2]
"""
CSV_COLUMNS = (
    "degree,lam,sample_size,bias2,bias2_sem,expected_error,expected_error_sem,heavy_tail,n_failed,"
    "n_inaccurate,n_rank_deficient,n_replicates,noise,risk,risk_median,risk_sem,test_error,test_error_sem,"
    "train_error,train_error_sem,variance,variance_design,variance_noise,variance_sem,weight_norm,n_params"
)


def command(line, status=0):
    """What `biasvar LINE` prints."""
    sys.argv, printed = ["biasvar", *line.split()], io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()) as errors:
            runpy.run_module("biasvar", run_name="__main__")
    except SystemExit as stop:
        code = stop.code
    assert code == status, (line, code, errors.getvalue())
    return printed.getvalue()


def studies(client):
    study = biasvar.Study("s.toml", overrides={"grid.replicates": 20})
    assert (study.name, study.to_dict()["grid"]["degree"]) == ("s", [1, 3, 7, 12])
    assert list(study.to_dict()) == ["name", "seed", "data", "test", "model", "grid", "keep", "vary"]
    ds = biasvar.run(study, store="p.zarr", client=client, overwrite=True, wait=60)
    assert ds["risk"].dims == ("degree", "lam", "sample_size")
    assert ds["n_params"].dims == ("degree",)
    assert np.isclose(ds["risk"].sel(degree=3, lam=0.1, sample_size=30), RISK, rtol=1e-9, atol=0)
    assert biasvar.load("p.zarr").equals(xr.open_zarr("p.zarr").load())
    assert biasvar.replay(ds, replicate=3, sample_size=8, study=study)["y"].shape == (8,)
    checked = biasvar.verify("p.zarr", full=True, study=study, client=client)
    assert isinstance(checked, biasvar.Verification)
    assert (checked.ok, checked.status, checked.problems) == (True, "identical", [])
    assert checked.to_dict().keys() >= {"store", "digest", "fits_recomputed", "not_compared", "bit_for_bit"}
    compared = biasvar.compare("p.zarr", ds)
    assert isinstance(compared, biasvar.Comparison)
    assert (compared.ok, compared.status, compared.differences) == (True, "identical", [])
    assert compared.to_dict().keys() >= {"largest_gap_in_sems", "setting_differences", "version_differences"}
    fixed = biasvar.Study("s.toml", overrides={"data.inputs.fixed": True})
    assert biasvar.theory(fixed)["theory_variance"].notnull().all()
    varied = biasvar.run(biasvar.Study("s.toml", overrides={"vary.data.noise.sd": [0.1, 0.2]}))
    assert biasvar.replay(varied, replicate=0, sample_size=8, data_noise_sd=0.1)["x"].shape == (8,)
    return ds


def objects():
    estimator = {
        "name": make_pipeline(PolynomialFeatures(), Ridge()),
        "degree": "polynomialfeatures__degree",
        "lam": "ridge__alpha",
        "params": {"ridge__fit_intercept": False},
    }
    for model in ({"estimator": estimator}, {"basis": lambda x, n: x[:, None] ** np.arange(1, n + 1)}):
        changes = {"model": model, "keep": {}, "data.target": np.sin, "grid.lam": 1, "grid.degree": [1, 2]}
        study = biasvar.Study("s.toml", overrides=changes | {"grid.replicates": 3})
        ds = biasvar.run(study, store="o.zarr", overwrite=True)
        assert ds["risk"].dims == ("degree", "lam", "sample_size")
        assert biasvar.verify("o.zarr", study=study)


def analyses(ds):
    assert {"degree", "lam", "degree_1se", "lam_1se", "expected_error_1se"} <= set(analysis.best(ds))
    assert analysis.best(ds, over="degree")["degree"].dims == ("lam", "sample_size")
    assert analysis.at_optimal_lam(ds)["lam"].dims == ("degree", "sample_size")
    assert {"found", "peak", "peak_error", "used_median"} <= set(analysis.double_descent(ds, along="degree"))
    gap = analysis.difference(ds, {"degree": 1}, {"degree": 3}, variable="test_error")
    assert {"difference", "difference_sem", "unpaired_sem", "heavy_tail", "n_replicates"} <= set(gap)
    assert {"e_train", "e_test", "e_total", "e_total_sem"} <= set(analysis.half_mse(ds, h=[0.2, 0.5]))
    assert {"mean", "sem", "exponent"} <= set(analysis.running(ds, variable="coef"))
    assert analysis.quantiles(ds, q=[0.1, 0.9])["risk"].sizes["quantile"] == 2


def figures(ds):
    along = "decomposition train_test double_descent integration_errors variance_sources coefficient_paths"
    calls = {name: {"along": "degree"} for name in [*along.split(), "weight_norm"]}
    calls |= {name: {} for name in ("fits", "spread", "pointwise", "convergence", "coefficient_convergence")}
    for name, options in (calls | {"heatmap": {"along": "lam"}}).items():
        figure, ax = plt.subplots()
        assert getattr(plot, name)(ds, ax=ax, **options) is figure
        plt.close(figure)
    assert plot.decomposition(ds.sel(lam=0)).axes


def tables(frame):
    model = {"basis": "polynomial", "intercept": "free", "penalty": "ridge", "lam_scale": "sum", "seed": 0}
    model |= {"solver": "direct", "weights": frame["w"], "standardize": False}
    fitted = biasvar.fit(frame[["a", "b"]], frame["y"], degree=1, lam=0.0, **model)
    assert isinstance(fitted, biasvar.FittedModel)
    assert (fitted.terms, fitted.inputs, fitted.n_rows) == (["intercept", "a", "b"], ["a", "b"], 40)
    assert np.allclose(fitted.coef, [1, 2, -1], atol=0.05)
    assert np.allclose(pickle.loads(pickle.dumps(fitted)).predict(frame), frame["y"], atol=0.1)
    names = "coef coef_se residual_sd r_squared train_error rank condition_number degree lam settings"
    assert fitted.to_dict().keys() >= {*names.split(), "input_mean", "input_sd"}
    common = {"degree": [0, 1], "lam": [0, 1], "inputs": {"both": ["a", "b"], "first": [0]}, "h": 0.1}
    for how in ({"folds": 4, "repeats": 2}, {"method": "holdout", "holdout": 0.3}, {"method": "loo"}):
        chosen = biasvar.select(
            frame[["a", "b"]], frame["y"], one_se=True, test_fraction=0.2, **common, **how, **model
        )
        assert isinstance(chosen, biasvar.Selection)
        assert chosen.best == {"inputs": "both", "degree": 1, "lam": 0}
        assert chosen.scores.sel(chosen.one_se)["held_out_error"] < 0.1
        assert (chosen.n_test_rows, chosen.model.degree) == (8, 1)
        assert chosen.to_dict().keys() >= {"scores", "method", "test_error", "test_error_sem", "model"}


def errors():
    for error in (biasvar.InputError, biasvar.DamagedStoreError, biasvar.StoppedError):
        assert issubclass(error, biasvar.BiasvarError)
    assert issubclass(biasvar.UnfinishedStoreError, biasvar.StoppedError)
    assert issubclass(biasvar.InputError, ValueError)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        biasvar.fit([[1, 2], [2, 4], [3, 6], [4, 8]], [1, 2, 3, 5])
    assert [warning.category for warning in caught] == [biasvar.BiasvarWarning]


def commands(address):
    assert biasvar.__version__ in command("--version")
    assert "sine" in command("example")
    command("example sine")
    Path("dask.yaml").write_text("biasvar:\n  task-seconds: 2\n")
    command("run s.toml --dry-run")
    run = "run s.toml --set grid.replicates=20 --quiet"
    assert "Store: c.zarr" in command(f"{run} -o c.zarr --workers 0 --overwrite --dask-config dask.yaml")
    assert "Digest" in command(f"{run} --output d.zarr --scheduler {address} --wait 60")
    assert "Digest" in command("show c.zarr")
    assert command("show c.zarr --csv").startswith(CSV_COLUMNS)
    command("plot c.zarr decomposition_degree fits -o figures --format svg --sel lam=0 --sel degree=1,3")
    assert sorted(path.name for path in Path("figures").iterdir()) == ["decomposition_degree.svg", "fits.svg"]
    command("run s.toml -o small.zarr --set grid.degree=1 --set grid.lam=0 --set grid.sample_size=9")
    for _ in range(2):
        command("report small.zarr -o r.html")
    assert json.loads(command("verify c.zarr --json"))["ok"]
    command("verify c.zarr --full --workers 0 --quiet --wait 60 --dask-config dask.yaml")
    command(f"verify c.zarr --full --scheduler {address}")
    assert json.loads(command("compare c.zarr d.zarr --json"))["status"] == "identical"
    command("compare c.zarr small.zarr", status=1)
    command("show nowhere.zarr", status=2)
    table = "--y y --weights w --basis polynomial --penalty ridge --solver direct --intercept free --seed 1"
    table += " --lam-scale mean --standardize --decimal . --missing drop"
    found = json.loads(command(f"fit t.csv {table} --x a --x b --degree 1 --lam 0 --json --plot"))
    assert (found["n_rows"], found["n_dropped"], len(found["coef"])) == (40, 0, 3)
    assert command(f"fit t.xlsx {table} --sheet data --x a --predict t.csv").startswith("a,predicted y\n")
    choice = f"select t.csv {table} --degree 0..1 --lam 0,1e-3..1e-2 --inputs one=a --inputs two=a,b --json"
    for how in ("--method kfold --folds 4 --repeats 2", "--method holdout --holdout 0.3 --plot s.png"):
        found = json.loads(command(f"{choice} {how} --h 0.1 --one-se --test-fraction 0.2"))
        assert (found["best"]["inputs"], found["best"]["degree"]) == ("two", 1)


RISK = 0.02297832850567552
"""What the release gives in one cell."""

if __name__ == "__main__":
    Path("s.toml").write_text(STUDY)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((40, 3)) + 0.5, columns=["a", "b", "w"])
    frame["y"] = 1 + 2 * frame["a"] - frame["b"] + 0.01 * rng.normal(size=40)
    frame.to_csv("t.csv", index=False)
    frame.to_excel("t.xlsx", sheet_name="data", index=False)
    local = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **local) as cluster:
        with Client(cluster) as client:
            result = studies(client)
        commands(cluster.scheduler_address)
    objects()
    analyses(result)
    figures(result)
    tables(frame)
    errors()
    print("Every released name works.")
