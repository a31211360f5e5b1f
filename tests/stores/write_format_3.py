"""Writes `format-3.zip` to the current folder, with a store for each kind of checkpoint that format 3
adds."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import biasvar

SINE = {
    "target": "sin(2*pi*x)",
    "inputs": {"kind": "uniform", "low": 0, "high": 1},
    "noise": {"kind": "gaussian", "sd": 0.3},
}
TREE = {"estimator": "ExtraTreeRegressor", "axes": {"max_depth": [1, None]}}


def studies() -> dict:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=60), "site": rng.choice(["east", "west"], 60)})
    frame = frame.assign(plot=np.arange(60) // 3, gain=2 * frame["dose"] + rng.normal(size=60))
    simulated = {"data": SINE, "test": {"size": 40}, "grid": {"sample_size": 12, "replicates": 6}}
    return {
        "models": simulated | {"models": {"curve": {"axes": {"degree": [1, 3]}}, "tree": TREE}},
        "sources": simulated
        | {"model": TREE, "keep": {"variance_sources": "anova", "degrees_of_freedom": True}},
        "folds": {
            "data": {
                "table": frame,
                "y": "gain",
                "x": ["dose", "site"],
                "groups": "plot",
                "resample": "disjoint",
            },
            "test": {"folds": 3},
            "model": TREE,
            "grid": {"sample_size": [4, 10], "replicates": 6},
        },
    }


if __name__ == "__main__":
    for name, study in studies().items():
        biasvar.run(study | {"name": name}, store=f"stores/{name}.zarr")
    for lock in Path("stores").glob("*/writer.lock"):
        lock.unlink()
    shutil.make_archive("format-3", "zip", "stores")
