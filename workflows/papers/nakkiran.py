"""A network against its width and its epochs, with label noise, after Nakkiran and others.

The data are Alpaydin and Kaynak's 1,797 images from the UCI repository, as scikit-learn ships them.

    python workflows/papers/nakkiran.py
"""

import biasvar
from yang import STUDY as WIDTHS

STUDY = WIDTHS | {
    "name": "width and epochs",
    "loss": "zero_one",
    "data": WIDTHS["data"] | {"label_noise": 0.2},
    "model": WIDTHS["model"]
    | {"axes": {"width": [2, 4, 6, 10, 16, 32, 64, 256], "epochs": [3, 10, 30, 100, 300, 1000]}},
    "grid": {"sample_size": 250, "replicates": 6},
}

if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(STUDY, store="results/nakkiran.zarr", overwrite=True)))
