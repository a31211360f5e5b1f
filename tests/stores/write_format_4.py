"""Writes `format-4.zip` to the current folder, with stores that hold what format 4 adds."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import biasvar


def studies() -> dict:
    """Rows in the table's order, under one large group. Then a warning about the table, and failed fits."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=60), "id": np.arange(60)})
    frame["plot"] = rng.permutation(np.minimum(np.arange(60) // 2, 20))
    frame["gain"] = 2 * frame["dose"] + rng.normal(size=60)
    data = {"table": frame, "y": "gain", "resample": "disjoint"}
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
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", biasvar.BiasvarWarning)
    for name, study in studies().items():
        biasvar.run(study | {"name": name}, store=f"stores/{name}.zarr")
    for lock in Path("stores").glob("*/writer.lock"):
        lock.unlink()
    shutil.make_archive("format-4", "zip", "stores")
