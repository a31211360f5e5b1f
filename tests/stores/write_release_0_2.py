"""Writes `released-0.2.zip` to the current folder. Run it with the release at commit c1de344."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"dose": RNG.normal(size=90), "site": RNG.choice(["east", "west"], 90)})
X = RNG.normal(size=(90, 2))
Y = X[:, 0] + RNG.normal(size=90)
KINDS = np.array(["low", "middle", "high"])[np.digitize(Y, [-0.6, 0.6])]
EVEN_GROUPS = RNG.permutation(np.arange(90) // 3)
UNEVEN_GROUPS = RNG.permutation(np.maximum(np.arange(90) // 2, 15))
TIMES = RNG.permutation(90)
FEW = {"folds": 3, "replicates": 4}

# Without shuffling, its fit depends on the order of the rows.
ONE_PASS = SGDRegressor(max_iter=1, tol=None, shuffle=False, eta0=0.2)
MODELS = {
    "line": {"axes": {"lam": [0, 1]}},
    "tree": {"estimator": DecisionTreeRegressor(), "axes": {"max_depth": [1, 3]}},
}

TABLES = {
    "frame": (MODELS, FRAME, Y, FEW | {"keep": {"variance_sources": "nested"}}),
    "groups": (ONE_PASS, X, Y, FEW | {"groups": EVEN_GROUPS}),
    "order": (ONE_PASS, X, Y, FEW | {"order": TIMES}),
    "own-test": (Ridge(), X[:50], Y[:50], {"test": (X[50:], Y[50:]), "replicates": 4}),
    "fewer-sizes": (KNeighborsRegressor(20), X, Y, FEW),
    "brier": (LogisticRegression(), X, KINDS, FEW),
    "log": (LogisticRegression(), X, KINDS, FEW | {"loss": "log"}),
    "zero-one": (LogisticRegression(), X, KINDS, FEW | {"loss": "zero_one"}),
}
"""The model, x, y and the keywords of each call of `decompose`."""

SINE = {
    "target": "sin(2*pi*x)",
    "inputs": {"kind": "uniform", "low": 0, "high": 1},
    "noise": {"kind": "gaussian", "sd": 0.3},
}
STUDIES = {
    "kernel": {
        "data": SINE,
        "test": {"size": 60},
        "grid": {"degree": [1, 3], "lam": [0, 0.1], "sample_size": 20, "replicates": 140_000},
        "keep": {"replicates": 20},
    },
    "classes": {
        "loss": "zero_one",
        "data": SINE | {"target": "x", "noise": "bernoulli"},
        "test": {"size": 60},
        "model": {"estimator": "KNeighborsClassifier", "axes": {"n_neighbors": [1, 5]}},
        "grid": {"sample_size": 20, "replicates": 8},
    },
    "grouped-file": {
        "data": {"file": "groups.csv", "y": "y", "groups": "plot"},
        "model": {"solver": {"kind": "sgd", "step": 0.1, "epochs": 2}, "axes": {"degree": 1}},
        "grid": {"sample_size": 8, "replicates": 6},
    },
}


def lightgbm_rounds():
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(subsample=0.5, subsample_freq=1, n_jobs=1, verbose=-1)
    options = {"axes": {"n_estimators": [10, 100]}, "sample_size": 88, "replicates": 4}
    return model, *load_diabetes(return_X_y=True), options


def unseeded_network():
    import torch
    from skorch import NeuralNetRegressor

    class Line(torch.nn.Linear):
        def __init__(self):
            super().__init__(2, 1, dtype=torch.float64)

        def forward(self, x):
            return super().forward(x)[:, 0]

    def network():
        return NeuralNetRegressor(Line, max_epochs=1, train_split=None, verbose=0)

    return network, X, Y, FEW | {"loss": "squared", "sample_size": 10}


def uneven_groups():
    return Ridge(), X, Y, FEW | {"groups": UNEVEN_GROUPS, "sample_size": 8}


CORRECTED = {
    "wrong-lightgbm": lightgbm_rounds,
    "wrong-network": unseeded_network,
    "wrong-uneven-groups": uneven_groups,
}
"""These hold numbers that a later release corrects."""


def decompose(call, **changes):
    *arguments, options = call() if callable(call) else call
    return biasvar.decompose(*arguments, **options | changes)


def write_unfinished():
    """One sample size of a study with groups has its checkpoint, and nothing is published."""
    from biasvar.runtime.progress import Reporter

    def stop(self, progress):
        raise KeyboardInterrupt

    Reporter.progress = stop
    try:
        decompose(TABLES["groups"], store="stores/unfinished.zarr")
    except KeyboardInterrupt:
        return
    raise AssertionError("The run was not interrupted.")


if __name__ == "__main__":
    pd.DataFrame({"a": X[:, 0], "plot": EVEN_GROUPS, "y": Y}).to_csv("groups.csv", index=False)
    jobs = {name: partial(decompose, call) for name, call in (TABLES | CORRECTED).items()}
    jobs |= {name: partial(biasvar.run, study | {"name": name}) for name, study in STUDIES.items()}
    for name, job in jobs.items():
        job(store=f"stores/{name}.zarr")
    write_unfinished()
    shutil.move("groups.csv", "stores")
    for lock in Path("stores").glob("*/writer.lock"):
        lock.unlink()
    shutil.make_archive("released-0.2", "zip", "stores")
