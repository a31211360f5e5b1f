"""Writes `released.zip` to the current folder. Run it with the release that is to be recorded."""

import shutil
from pathlib import Path

import numpy as np

import biasvar

SINE = {
    "target": "sin(2*pi*x)",
    "inputs": {"kind": "uniform", "low": 0, "high": 1},
    "noise": {"kind": "gaussian", "sd": 0.3},
}
LINEAR = SINE | {"target": "linear", "inputs": {"kind": "gaussian", "dimension": 5}}


def study(degree, lam=0, sample_size=12, replicates=24, data=SINE, **tables):
    grid = {"degree": degree, "lam": lam, "sample_size": sample_size, "replicates": replicates}
    return {"seed": 3, "data": data, "test": {"size": 40}, "grid": grid} | tables


STUDIES = {
    "narrow": study([0, 1, 3, 5], [0, 0.01], [12, 30], 300, keep={"replicates": 20}),
    "wide": study(
        [4, 12, 60],
        [0, 0.1],
        data=LINEAR,
        model={"basis": {"kind": "relu", "redraw": False}, "intercept": "none"},
        test={"size": 80},
    ),
    "table": study(
        [0, 1, 2], sample_size=[10, 30], data={"file": "table.csv", "y": "y"}, test={"fraction": 0.25}
    ),
    "estimator": study(
        [1, 3],
        [0, 0.01],
        data=LINEAR,
        model={"estimator": {"name": "DecisionTreeRegressor", "degree": "max_depth", "lam": "ccp_alpha"}},
    ),
    "vary": study(
        [1, 3],
        model={"solver": {"kind": "gd", "step": 0.3}},
        vary={"data.noise.sd": [0.1, 0.5], "model.solver.epochs": [5, 50]},
    ),
    "coefficients": study(
        [1, 4],
        [0, 0.1],
        data=SINE | {"inputs": {"kind": "grid", "low": 0, "high": 1}},
        keep={"coefficients": True, "variance_sources": True, "integration_orders": [1, 2]},
    ),
    "kernel": study(0, [0.1], [6, 9], model={"basis": {"kind": "kernel", "width": 0.2}}, replicates=6),
    "network": study(
        [2], model={"basis": "network", "solver": {"kind": "gd", "step": 0.2, "epochs": 30}}, replicates=6
    ),
    # These three hold numbers that a later release corrects.
    "wrong-tikhonov": study(
        9,
        1,
        5,
        4,
        data=SINE | {"target": "sin(3*x/1000)", "inputs": {"kind": "uniform", "low": 0, "high": 1000}},
        model={"penalty": {"kind": "tikhonov", "diagonal": [0] + [1] * 9}},
    ),
    "wrong-lasso": study(
        3, [1e12, 1e14], 20, 2, SINE | {"target": "5 + 2*x"}, model={"penalty": "lasso", "intercept": "free"}
    ),
    "wrong-sources": study(
        1, data=SINE | {"target": "1"}, model={"distance": "horizontal"}, keep={"variance_sources": True}
    ),
}


def write_unfinished() -> None:
    """The second sample size has no checkpoint and nothing is published, as after a kill."""
    from biasvar.runtime.driver import Silent

    def stop(self: Silent, progress: object) -> None:
        raise KeyboardInterrupt

    Silent.progress = stop
    try:
        biasvar.run(STUDIES["narrow"], store="stores/unfinished.zarr")
    except KeyboardInterrupt:
        return
    raise AssertionError("The run was not interrupted.")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    rows = np.c_[x, x @ [1, 2] + rng.normal(size=60)]
    np.savetxt("table.csv", rows, "%.4f", ",", header="a,b,y", comments="")
    for name, document in STUDIES.items():
        biasvar.run(document | {"name": name}, store=f"stores/{name}.zarr")
    write_unfinished()
    shutil.move("table.csv", "stores")
    for lock in Path("stores").glob("*/writer.lock"):
        lock.unlink()
    shutil.make_archive("released", "zip", "stores")
