"""Where a small tree's error lies on breast tumours, and how much of it is bias.

The data are Wolberg, Street and Mangasarian's 569 samples from the UCI repository, via scikit-learn.

    python workflows/tumours.py
"""

from typing import Any

import xarray as xr
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

import biasvar


def result(**options: Any) -> xr.Dataset:
    tumours = load_breast_cancer(as_frame=True)
    diagnosis = tumours.target_names[tumours.target]
    return biasvar.decompose(
        DecisionTreeClassifier(max_depth=1), tumours.data, diagnosis, name="tumours", **options
    )


if __name__ == "__main__":
    print(biasvar.summary(result(store="results/tumours.zarr", overwrite=True)))
