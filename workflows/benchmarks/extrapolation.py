"""How often the range of `analysis.extrapolate` holds the truth, at four times the rows.

Each table is drawn from a known population and studied as `biasvar.decompose` studies it. The truth is the
mean error of fits to fresh samples of the larger size. docs/extrapolation.md explains the figures.
"""

import argparse
import itertools
import pickle
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar.arrays import Array

ROWS = (150, 400)
FOLDS = 5
TRUTH_FITS, TRUTH_POINTS = 24, 1500


@dataclass(frozen=True)
class Population:
    """Inputs have mean 0 and variance 1, so that one setting of each learner suits all populations."""

    dimension: int
    target: Callable[[Array], Array]
    noise_sd: Callable[[Array], Any]
    gaussian: bool = False

    def inputs(self, rng: np.random.Generator, rows: int) -> Array:
        shape = (rows, self.dimension)
        return rng.normal(size=shape) if self.gaussian else rng.uniform(-(3**0.5), 3**0.5, shape)

    def sample(self, rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
        x = self.inputs(rng, rows)
        return x, self.target(x.T) + self.noise_sd(x.T) * rng.normal(size=rows)


def friedman(x: Array) -> Array:
    u = x / 12**0.5 + 0.5
    return np.asarray(10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4])


# The method's constants were chosen on the first set, so the figures to quote come from the second.
POPULATIONS = {
    "tuning": {
        "wave": Population(1, lambda x: np.sin(3 * x[0]), lambda x: 0.4),
        "crease": Population(3, lambda x: abs(x[0] + x[1]) + (x[2] > 0.5), lambda x: 0.2),
        "sparse": Population(10, lambda x: x[0] - x[1] + x[2] * x[3] / 2, lambda x: 1.0, gaussian=True),
    },
    "held-out": {
        "steps": Population(2, lambda x: np.sign(x[0]) + (x[1] > x[0]), lambda x: 0.3 + 0.2 * abs(x[1])),
        "friedman": Population(5, friedman, lambda x: 1.0),
        "linear": Population(8, lambda x: np.linspace(1, 0.1, 8) @ x, lambda x: 1.5, gaussian=True),
    },
}


class Polynomial:
    """Least squares on all terms up to a degree, with a ridge penalty on all but the constant."""

    def __init__(self, degree: int, penalty: float) -> None:
        self.degree, self.penalty = degree, penalty

    def terms(self, x: Array) -> Array:
        if self.degree == 1:
            return x
        first, second = np.triu_indices(x.shape[1])
        return np.hstack([x, x[:, first] * x[:, second]])

    def fit(self, x: Array, y: Array) -> "Polynomial":
        terms = self.terms(x)
        self.centre, self.mean = terms.mean(axis=0), y.mean()
        terms = terms - self.centre
        self.coef = np.linalg.solve(terms.T @ terms + self.penalty * np.eye(terms.shape[1]), terms.T @ y)
        return self

    def predict(self, x: Array) -> Array:
        return np.asarray(self.mean + (self.terms(x) - self.centre) @ self.coef)


class Neighbours:
    def __init__(self, count: int) -> None:
        self.count = count

    def fit(self, x: Array, y: Array) -> "Neighbours":
        self.x, self.y = x, y
        return self

    def predict(self, x: Array) -> Array:
        nearest = cdist(x, self.x, "sqeuclidean").argpartition(self.count - 1)[:, : self.count]
        return np.asarray(self.y[nearest].mean(axis=1))


class KernelRidge:
    def kernel(self, x: Array) -> Array:
        return np.asarray(np.exp(-cdist(x, self.x, "sqeuclidean") / x.shape[1]))

    def fit(self, x: Array, y: Array) -> "KernelRidge":
        self.x, self.mean = x, y.mean()
        self.coef = cho_solve(cho_factor(self.kernel(x) + 0.3 * np.eye(len(x))), y - self.mean)
        return self

    def predict(self, x: Array) -> Array:
        return np.asarray(self.mean + self.kernel(x) @ self.coef)


LEARNERS: dict[str, Any] = {
    # The tiny penalty picks the shortest solution where there are fewer rows than inputs.
    "least squares": Polynomial(1, 1e-8),
    "quadratic ridge": Polynomial(2, 1.0),
    "5-NN": Neighbours(5),
    "tree": DecisionTreeRegressor(min_samples_leaf=3, random_state=0),
    "kernel ridge": KernelRidge(),
}


def pool_of(rows: int) -> int:
    return rows * (FOLDS - 1) // FOLDS


def targets(rows: int) -> dict[str, int]:
    return {"4 × the largest sample size": 4 * pool_of(rows), "4 × the table's rows": 4 * rows}


def study(population: Population, rows: int, rng: np.random.Generator) -> xr.Dataset:
    x, y = population.sample(rng, rows)
    sizes = sorted(size for halvings in range(5) if (size := pool_of(rows) // 2**halvings) >= 10)
    with tempfile.TemporaryDirectory() as folder:
        # From a file the learners get arrays, which is much faster than a DataFrame.
        file = Path(folder) / "table.csv"
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(file, index=False)
        settings = {
            "seed": int(rng.integers(2**31)),
            "data": {"file": str(file), "y": "y", "resample": "disjoint"},
            "test": {"folds": FOLDS},
            "models": {name: {"estimator": learner} for name, learner in LEARNERS.items()},
            "grid": {"sample_size": sizes, "replicates": 10},
        }
        return biasvar.run(settings).compute()


def truth(population: Population, size: int, rng: np.random.Generator) -> dict[str, float]:
    errors = dict.fromkeys(LEARNERS, 0.0)
    for _ in range(TRUTH_FITS):
        x, y = population.sample(rng, size)
        test = population.inputs(rng, TRUTH_POINTS)
        for name, learner in LEARNERS.items():
            gaps = learner.fit(x, y).predict(test) - population.target(test.T)
            errors[name] += np.mean(gaps**2 + population.noise_sd(test.T) ** 2) / TRUTH_FITS
    return errors


def cases(
    populations: dict[str, Population], tables: int, seed: int, cache: Path
) -> Iterator[dict[str, Any]]:
    """One for each population, number of rows, table, learner and target size."""

    def cached(compute: Callable[..., Any], name: str, rows: int, number: int = 0) -> Any:
        key = f"{compute.__name__}-{name}-{rows}-{number}-{seed}"
        file = cache / f"{key}.pickle"
        if not file.exists():
            rng = np.random.default_rng(zlib.crc32(key.encode()))
            file.write_bytes(pickle.dumps(compute(populations[name], rows, rng)))
        return pickle.loads(file.read_bytes())

    for number, name, rows in itertools.product(range(tables), populations, ROWS):
        ds = cached(study, name, rows, number)
        forecast = biasvar.analysis.extrapolate(ds, sample_size=list(targets(rows).values()))
        found = forecast.to_dataframe(dim_order=["candidate", "sample_size"])
        for target, size in targets(rows).items():
            for learner, error in cached(truth, name, size).items():
                case = {"population": name, "rows": rows, "learner": learner, "target": target}
                yield case | {"truth": error} | found.loc[learner, size].to_dict()


def figures(found: pd.DataFrame) -> dict[str, float]:
    """Widths and misses are shares of the truth, so that no population outweighs the others by its scale."""
    trusted = found[found["trusted"]]
    misses = trusted["expected_error"] / trusted["truth"] - 1
    widths = (trusted["high"] - trusted["low"]) / trusted["truth"]
    return {
        "cases": len(found),
        "trusted": found["trusted"].mean(),
        "held": trusted["truth"].between(trusted["low"], trusted["high"]).mean(),
        "width ratio": widths.mean() / (misses.quantile(0.975) - misses.quantile(0.025)),
        "mean width": widths.mean(),
        "median miss": misses.median(),
    }


def report(found: pd.DataFrame) -> None:
    for target, own in found.groupby("target", sort=False):
        lines = {"all": figures(own)}
        for column in ("learner", "population", "rows"):
            lines |= {f"{column} {key}": figures(part) for key, part in own.groupby(column, sort=False)}
        table = pd.DataFrame.from_dict(lines, orient="index").to_string(float_format="{:.2f}".format)
        print(f"{target}\n{table}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=15, help="for each population and number of rows")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--populations", choices=POPULATIONS, default="held-out")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the studies and truths between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache = options.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        report(pd.DataFrame(cases(POPULATIONS[options.populations], options.tables, options.seed, cache)))


if __name__ == "__main__":
    main()
