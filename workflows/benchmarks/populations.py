"""Real tables that stand in for populations. They ship with statsmodels and plotnine.

pip install --no-deps plotnine
"""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import pandas as pd


def _of_plotnine(name: str) -> pd.DataFrame:
    return pd.read_csv(str(distribution("plotnine").locate_file(f"plotnine/data/{name}.csv")))


def _of_statsmodels(name: str) -> pd.DataFrame:
    from statsmodels import datasets

    return getattr(datasets, name).load_pandas().data


def _diamonds() -> pd.DataFrame:
    frame = _of_plotnine("diamonds")
    grades = {
        "cut": ["Fair", "Good", "Very Good", "Premium", "Ideal"],
        "color": list("JIHGFED"),
        "clarity": ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"],
    }
    return frame.assign(**{name: frame[name].map(order.index) for name, order in grades.items()})


TABLES = {
    "doctor visits": (lambda: _of_statsmodels("randhie"), "mdvis"),
    "affairs": (lambda: _of_statsmodels("fair"), "affairs"),
    "diamonds": (_diamonds, "price"),
    "house sales": (
        lambda: _of_plotnine("txhousing").drop(columns=["city", "volume", "date"]).dropna(),
        "sales",
    ),
}
"""The RAND Health Insurance Experiment, Fair's survey of 1978, and ggplot2's diamonds and Texas housing."""


def mistyped(rows: int = 30_000) -> tuple[np.ndarray, np.ndarray]:
    """Six measures of one size, which nearly repeat each other. One value in 3,300 is mistyped."""
    rng = np.random.default_rng(5)
    z = rng.normal(size=(rows, 6))
    sizes = np.exp(0.4 * z[:, :1] + 0.03 * z)
    y = sizes.prod(axis=1) ** 0.4 + 0.2 * rng.normal(size=rows)
    x = sizes * np.where(rng.random(z.shape) < 3e-4, rng.choice([0, 0.1, 0.5, 2, 10], z.shape), 1)
    return (x - x.mean(axis=0)) / x.std(axis=0), y


@cache
def real(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The standardised inputs, and the labels."""
    load, label = TABLES[name]
    frame = load()
    x = frame.drop(columns=label).to_numpy(float)
    return (x - x.mean(axis=0)) / x.std(axis=0), frame[label].to_numpy(float)
