"""Writes `format-4.zip` to the current folder, with stores that hold what format 4 adds."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import biasvar


def studies() -> dict:
    """Rows in the table's order, under one large group. Then a warning about the table, and failed fits.

    Then scores, weights and the user's folds; a deviance with its reference; and several outputs.
    """
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=60), "id": np.arange(60)})
    frame["plot"] = rng.permutation(np.minimum(np.arange(60) // 2, 20))
    frame["gain"] = 2 * frame["dose"] + rng.normal(size=60)
    data = {"table": frame, "y": "gain", "resample": "disjoint"}
    more = frame.assign(count=rng.poisson(np.exp(1 + frame["dose"] / 2)), weight=rng.lognormal(size=60))
    more_data = data | {"table": more, "x": ["dose"]}
    return {
        "order": {
            "data": data | {"x": ["dose"], "groups": "plot"},
            "test": {"folds": 3},
            "model": {"estimator": {"name": "SGDRegressor", "params": {"shuffle": False, "max_iter": 5}}},
            "grid": {"sample_size": [4, 6], "replicates": 6},
        },
        "notices": {
            "data": data,
            "test": {"folds": 3},
            "model": {"estimator": {"name": "KNeighborsRegressor", "params": {"n_neighbors": 8}}},
            "grid": {"sample_size": [5, 20], "replicates": 6, "on_failure": "skip"},
        },
        "scores": {
            "scoring": ["r2", "neg_mean_absolute_error"],
            "data": more_data | {"sample_weight": "weight"},
            "test": {"cv": "TimeSeriesSplit(2)"},
            "grid": {"degree": [0, 1], "sample_size": [0.5, 1], "replicates": 6},
            "keep": {"rows": True, "noise": 1.0},
        },
        "counts": {
            "loss": "poisson",
            "data": more_data | {"y": "count"},
            "test": {"folds": 2},
            "grid": {"degree": 0, "sample_size": 15, "replicates": 6},
            "keep": {"rows": True, "noise": "bound"},
        },
        "outputs": {
            "data": more_data | {"y": ["gain", "count"]},
            "grid": {"degree": 1, "sample_size": 15, "replicates": 6},
        },
    }


def predictions(**options: str) -> xr.Dataset:
    rng = np.random.default_rng(0)
    runs = {name: rng.dirichlet([1, 1, 1], (5, 40)) for name in ("small", "large")}
    return biasvar.from_predictions(runs, rng.choice(list("abc"), 40), **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore", biasvar.BiasvarWarning)
    for name, study in studies().items():
        biasvar.run(study | {"name": name}, store=f"stores/{name}.zarr")
    predictions(store="stores/predictions.zarr")
    for lock in Path("stores").glob("*/writer.lock"):
        lock.unlink()
    shutil.make_archive("format-4", "zip", "stores")
