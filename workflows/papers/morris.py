"""The coverage of an interval, in the manner of Morris, White and Crowther.

The interval is the usual 95% one for a slope. It assumes constant noise, and here the noise grows with
|x| to a power.

    python workflows/papers/morris.py
"""

import numpy as np
from scipy.special import stdtrit

import biasvar


def draw(rng, size, power):
    x = rng.normal(size=size)
    return x, x + np.abs(x) ** power * rng.normal(size=size), x


def slope(fit, x, y):
    return fit.coef_[0]


def covers(fit, x, y):
    residuals, freedom = y - fit.intercept_ - x @ fit.coef_, len(y) - 2
    se = np.sqrt(residuals @ residuals / freedom / (len(y) * x.var()))
    return abs(fit.coef_[0] - 1) <= stdtrit(freedom, 0.975) * se


STUDY = {
    "name": "a slope's interval",
    "seed": 1,
    "data": {"draw": draw},
    "model": {"intercept": "free", "axes": {"degree": 1}},
    "grid": {"sample_size": 200, "replicates": 1900},
    "vary": {"data.params.power": [0, 0.25, 0.5, 0.75, 1]},
    "keep": {"statistics": {"slope": slope, "coverage": covers}},
}

if __name__ == "__main__":
    print(biasvar.summary(biasvar.run(STUDY, store="results/morris.zarr", overwrite=True)))
