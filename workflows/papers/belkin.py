"""Random Fourier features on handwritten digits, with the weights' norm, after Belkin and others.

The squared error is that of 0/1 columns for the ten classes, and nothing is clipped. The data are Alpaydin
and Kaynak's 1,797 images from the UCI repository, as scikit-learn ships them.

    python workflows/papers/belkin.py
"""

import numpy as np
from sklearn.datasets import load_digits

import biasvar


def fourier(x, degree, rng):
    return (
        np.cos(x @ rng.normal(0, 0.2, (64, degree)) + rng.uniform(0, 2 * np.pi, degree)) / (degree / 2) ** 0.5
    )


def norm(fit, x, y):
    return np.linalg.norm(fit.coef_)


PIXELS, DIGITS = load_digits(return_X_y=True, as_frame=True)
COLUMNS = {f"is {digit}": 1.0 * (digit == DIGITS) for digit in range(10)}
STUDY = {
    "name": "random Fourier features",
    "seed": 1,
    "data": {"table": (PIXELS / 16).assign(**COLUMNS), "y": list(COLUMNS), "resample": "disjoint"},
    "test": {"fraction": 0.4},
    "model": {
        "basis": fourier,
        "intercept": "none",
        "axes": {"degree": [20, 40, 80, 130, 200, 260, 290, 310, 340, 450, 700, 1200, 2400]},
    },
    "grid": {"sample_size": 300, "replicates": 20},
    "keep": {"statistics": {"norm of the weights": norm}},
}

if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(STUDY, store="results/belkin.zarr", overwrite=True)))
