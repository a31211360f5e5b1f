"""Double descent on handwritten digits: least squares on random ReLU features, with 300 training images.

The data are Alpaydin and Kaynak's 1,797 images from the UCI repository, as scikit-learn ships them.

    python workflows/digits.py
"""

from typing import Any

from sklearn.datasets import load_digits

import biasvar


def study() -> dict[str, Any]:
    table = load_digits(as_frame=True).frame
    features = [10, 20, 40, 80, 130, 200, 260, 299, 340, 450, 700, 1200, 2400]
    return {
        "name": "digits",
        "seed": 1,
        "loss": "brier",
        "data": {"table": table, "y": "target", "resample": "disjoint"},
        "test": {"fraction": 0.4},
        "model": {"basis": "relu", "axes": {"degree": features}},
        "grid": {"sample_size": 300, "replicates": 20},
    }


if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(study(), store="results/digits.zarr", overwrite=True)))
