"""Least norm against p/m, with isotropic and with correlated inputs, after Hastie and others.

python workflows/papers/hastie.py
"""

import biasvar

STUDY = {
    "name": "least norm",
    "seed": 1,
    "data": {
        "target": {"kind": "linear", "norm": 5**0.5},
        "inputs": "gaussian",
        "noise": {"kind": "gaussian", "sd": 1},
    },
    "test": {"size": 4000},
    "model": {"basis": "linear", "intercept": "none", "axes": {}},
    "grid": {"sample_size": 100, "replicates": 100},
    "vary": {
        "data.inputs.dimension": [10, 20, 30, 50, 70, 80, 90, 110, 120, 150, 200, 300, 500, 1000],
        "data.inputs.correlation": [0, 0.5],
    },
}

if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(STUDY, store="results/hastie.zarr", overwrite=True)))
