"""A torch network's bias and variance against its width, after Yang and others.

The data are Alpaydin and Kaynak's 1,797 images from the UCI repository, as scikit-learn ships them.

    python workflows/papers/yang.py
"""

from sklearn.datasets import load_digits

import biasvar
from torch_network import Network

PIXELS, DIGITS = load_digits(return_X_y=True, as_frame=True)
STUDY = {
    "name": "a network's width",
    "seed": 1,
    "loss": "brier",
    "data": {"table": (PIXELS / 16).assign(digit=DIGITS), "y": "digit", "resample": "disjoint"},
    "test": {"fraction": 0.4},
    "model": {
        "estimator": {"name": Network, "params": {"classes": 10}},
        "axes": {"width": [1, 2, 3, 4, 8, 16, 64, 256], "epochs": 300},
        "stages": "epochs",
    },
    "grid": {"sample_size": 250, "replicates": 12},
}

if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(STUDY, store="results/yang.zarr", overwrite=True)))
