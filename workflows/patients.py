"""The README's example: ridge and a tree on the diabetes patients that come with scikit-learn.

python workflows/patients.py
"""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import biasvar

if __name__ == "__main__":
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    models = {"ridge": Ridge(0.1), "tree": DecisionTreeRegressor(max_depth=6)}
    ds = biasvar.decompose(models, X, y, name="diabetes", store="results/patients.zarr", overwrite=True)
    print(biasvar.summary(ds))
