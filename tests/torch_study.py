"""A study with a generator and a torch model, to run in a process of its own."""

import os
import sys
from pathlib import Path

import biasvar

PATH = os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[1] / "workflows" / "papers")])


def draw(rng, size):
    x = rng.normal(size=(size, 2))
    return x, (x[:, 0] * x[:, 1] > 0).astype(int)


def network():
    from torch_network import Network

    return Network(width=8, classes=2)


STUDY = {
    "loss": "brier",
    "data": {"draw": draw},
    "test": {"size": 100},
    "model": {"estimator": network, "axes": {"epochs": [5, 40]}, "stages": "epochs"},
    "grid": {"sample_size": [10, 20, 30], "replicates": 12},
}

if __name__ == "__main__":
    from torch_study import STUDY

    biasvar.run(STUDY, store=sys.argv[1])
