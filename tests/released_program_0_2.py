"""A user's program that calls every public name and flag that biasvar 0.2.0 added. It must never change.

It imports nothing private and writes to the current folder. Run it with `python released_program_0_2.py`.
"""

import json
import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar import analysis, plot
from released_program import command

STUDY = """
[data]
target = "sin(2*pi*x)"
inputs = { kind = "uniform", low = 0, high = 1 }
noise = { kind = "gaussian", sd = 0.3 }

[test]
size = 60

[models.curve]
axes = { degree = [1, 3], penalty = ["ridge", "lasso"], lam = 0.01 }

[models.tree]
estimator = { name = "ExtraTreeRegressor", params = { min_samples_leaf = 2 } }
axes = { max_depth = [2, "None"] }

[grid]
sample_size = [10, 20, 40]
replicates = 8

[keep]
variance_sources = "anova"
degrees_of_freedom = true
"""
CSV_COLUMNS = (
    "candidate,sample_size,bias2_plus_noise,bias2_plus_noise_sem,expected_error,expected_error_sem,heavy_tail,"
    "n_failed,n_inaccurate,n_rank_deficient,n_replicates,test_error,test_error_sem,train_error,train_error_sem,"
    "variance,variance_sem,n_params,test_error_median,bias2_plus_noise_se,expected_error_se,overlap,variance_se,"
    "model"
)
ERROR, ERROR_SE = 0.13952322445848236, 0.03600819214805261
"""What the release gives in one cell."""


def simulations():
    ds = biasvar.run("s.toml", store="s.zarr", workers=0, backend="numpy")
    assert biasvar.verify("s.zarr", backend="numpy").status == "identical"
    assert ds["risk_se"].dims == ("candidate", "sample_size")
    assert set(ds["model"].values) == {"curve", "tree"}
    tree = analysis.model(ds, "tree")
    assert tree["variance_seed"].dims == ("max_depth", "sample_size")
    assert set(analysis.rank(ds)) >= {"difference", "difference_se", "tied"}
    assert "difference_se" in analysis.difference(tree, {"max_depth": 2}, {"max_depth": None})
    assert analysis.ensemble(tree, members=[1, 5, math.inf])["expected_error_se"].sizes["members"] == 3
    ahead = analysis.extrapolate(ds, sample_size=[80, 10_000])
    assert set(ahead) >= {"expected_error", "low", "high", "trusted", "reason"}
    assert not ahead["trusted"].sel(sample_size=10_000).any()
    calls = [
        (plot.models, ds, {}),
        (plot.learning_curves, ds, {}),
        (plot.ensemble, tree, {"members": (1, 2)}),
        (plot.variance_anova, tree, {"along": "sample_size"}),
        (plot.degrees_of_freedom, tree, {"along": "sample_size"}),
        (plot.fits, tree, {"study": "s.toml"}),
        (plot.spread, tree, {"study": "s.toml"}),
    ]
    for draw, result, options in calls:
        figure, ax = plt.subplots()
        assert draw(result, ax=ax, **options) is figure
        plt.close(figure)


def decompositions(frame, client):
    x, y, few = frame[["a", "b"]], frame["y"], {"folds": 3, "replicates": 4}
    models = {"ridge": Ridge(), "knn": {"estimator": KNeighborsRegressor, "axes": {"n_neighbors": [1, 3]}}}
    ds = biasvar.decompose(models, x, y, seed=2, store="d.zarr", client=client, **few)
    cell = ds.sel(candidate="ridge", sample_size=20)
    assert np.allclose([cell["expected_error"], cell["expected_error_se"]], [ERROR, ERROR_SE], rtol=1e-9), (
        cell
    )
    assert ds["sample_size"].values.tolist() == [10, 20, 40]
    assert ds["overlap"].sel(sample_size=40).all()
    assert biasvar.load("d.zarr").equals(xr.open_zarr("d.zarr").load())
    assert biasvar.verify("d.zarr", study=models).ok
    assert set(biasvar.replay(ds, replicate=1, sample_size=10, fold=2).variables) >= {"row", "test_rows"}
    text = biasvar.summary(ds)
    assert (isinstance(text, str), "ridge" in text, "<table" in text._repr_html_()) == (True, True, True)

    options = {"axes": {"max_depth": [1, 2]}, "sample_size": [4, 8], "loss": "squared", "workers": 0}
    options |= {"categorical": ["site"], "missing": "drop", "keep": {"variance_sources": "nested"}}
    for split in ({"groups": frame["plot"]}, {"order": frame["day"]}, {"resample": "bootstrap"}):
        ds = biasvar.decompose(DecisionTreeRegressor, frame[["a", "site"]], y, **options, **few, **split)
        assert ds["variance_data"].dims == ("max_depth", "sample_size")
    ds = biasvar.decompose("Ridge", x[:40], y[:40], test=(x[40:], y[40:]), replicates=4)
    assert ds["sample_size"].max() == 40

    for loss in (None, "brier", "log", "zero_one"):
        ds = biasvar.decompose(LogisticRegression(), x, frame["kind"], loss=loss, sample_size=20, **few)
        assert json.loads(ds.attrs["classes"]) == ["high", "low"]
        assert ds["error_rate"] < 0.3
    plt.close(plot.boundaries(ds, study=LogisticRegression()))


def tables(frame):
    x, y, common = frame[["a", "b", "site"]], frame["y"], {"categorical": ["site"], "missing": "drop"}
    fitted = biasvar.fit(x[:40], y[:40], test=(x[40:], y[40:]), **common)
    assert (fitted.n_test_rows, fitted.n_dropped, fitted.test_error_sem < fitted.test_error < 1) == (
        20,
        0,
        True,
    )
    for split in ({"groups": frame["plot"]}, {"order": frame["day"]}, {"test": (x[40:], y[40:])}):
        rows = slice(40 if "test" in split else None)
        axes = {"alpha": [0.1, 1000]}
        chosen = biasvar.select(x[rows], y[rows], estimator=Ridge, axes=axes, folds=3, **common, **split)
        assert (chosen.best["alpha"], chosen.model.estimator.alpha) == (0.1, 0.1)


def commands(address):
    Path("dask.yaml").write_text("biasvar:\n  task-seconds: 2\n")
    table = "t.csv --y y --x a --x site --categorical site --na=-99 --missing keep --decimal ."
    work = f"decompose {table} --model Ridge --set models.Ridge.axes.alpha=[1,2] --replicates 4 --quiet"
    command(f"{work} --dry-run")
    options = "--folds 3 --sample-size 4,8 --seed 1 --loss squared --backend numpy --overwrite"
    command(f"{work} {options} -o g.zarr --groups plot --resample subsample --workers 0")
    command(f"{work} --order day --scheduler {address} --wait 60 --dask-config dask.yaml")
    command(f"{work} --test t.csv --workers 0")
    command("decompose t.xlsx --sheet data --y y --x a --test-where site=1 --replicates 4 --output x.zarr")
    assert command("show x.zarr --csv").startswith(CSV_COLUMNS), command("show x.zarr --csv")[:400]
    assert "Digest" in command("show g.zarr --all")
    command("verify g.zarr --backend numpy")
    command("run s.toml -o s.zarr --backend numpy")
    command("plot s.zarr decomposition -o figures --scale linear --sel model=tree")
    command("report g.zarr -o g.html")
    assert json.loads(command(f"fit {table} --test t.csv --json"))["n_test_rows"] == 60
    assert json.loads(command("fit bare.csv --no-header --y 2 --json"))["inputs"] == ["1"]
    for split in ("--groups plot", "--order day", "--test-where site=1"):
        assert (
            json.loads(command(f"select t.csv --y y --x a --degree 0,1 {split} --json"))["best"]["degree"]
            == 1
        )


if __name__ == "__main__":
    Path("s.toml").write_text(STUDY)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    frame["y"] = 2 * frame["a"] - frame["b"] + 0.3 * rng.normal(size=60)
    frame["kind"] = np.where(frame["y"] > 0, "high", "low")
    frame = frame.assign(site=np.arange(60) % 3, plot=np.arange(60) // 2, day=rng.permutation(60))
    frame.to_csv("t.csv", index=False)
    frame[["a", "y"]].to_csv("bare.csv", index=False, header=False)
    frame.to_excel("t.xlsx", sheet_name="data", index=False)
    simulations()
    local = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **local) as cluster:
        with Client(cluster) as client:
            decompositions(frame, client)
        commands(cluster.scheduler_address)
    tables(frame)
    print("Every released name works.")
