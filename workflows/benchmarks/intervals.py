"""How often do 95% intervals hold the population's values, and how wide are they?

    python workflows/benchmarks/intervals.py tables [--count 300]
    python workflows/benchmarks/intervals.py simulations [--count 300]

A width is the mean standard error over the true spread of the estimates.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar import analysis

ROWS = 200
QUANTITIES = ("expected_error", "variance", "bias2_plus_noise")
NEARLY_EQUAL = 0.1
"""Two learners are nearly equal if their errors differ by less than this share of the larger."""


class LeastSquares:
    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.coef_ = np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.coef_[0] + x @ self.coef_[1:]


class Neighbours:
    """k-NN in NumPy, which is many times quicker than scikit-learn's on a few dozen rows."""

    def __init__(self, k: int) -> None:
        self.k = k

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x_, self.y_ = x, y

    def predict(self, x: np.ndarray) -> np.ndarray:
        distances = (self.x_**2).sum(axis=1) - 2 * x @ self.x_.T
        return self.y_[np.argpartition(distances, self.k - 1, axis=1)[:, : self.k]].mean(axis=1)


LEARNERS: dict[str, Callable[[], Any]] = {
    "least squares": LeastSquares,
    "1-NN": lambda: Neighbours(1),
    "5-NN": lambda: Neighbours(5),
    "tree": lambda: DecisionTreeRegressor(max_depth=4),
}


@dataclass(frozen=True)
class Population:
    """Four Gaussian inputs. A group shares a shift of its inputs and one of its labels."""

    uneven_noise: bool = False
    group_rows: int = 1

    def draw(self, rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        x, shift = rng.normal(size=(rows, 4)), 0
        if self.group_rows > 1:
            shared = rng.normal(size=(rows // self.group_rows, 5)).repeat(self.group_rows, axis=0)
            x, shift = 0.8 * x + 0.6 * shared[:, :4], 0.5 * shared[:, 4]
        sd = 0.1 + 0.6 * np.abs(x[:, 3]) if self.uneven_noise else 0.5
        return x, x[:, 0] + 0.5 * x[:, 1] + 0.6 * np.sin(2 * x[:, 2]) + shift + sd * rng.normal(size=rows)


POPULATIONS = {
    "plain": Population(),
    "uneven noise": Population(uneven_noise=True),
    "groups": Population(group_rows=5),
}


def truth(
    population: Population, rows: int, pairs: int, rng: np.random.Generator
) -> dict[tuple[str, str], float]:
    """From independent pairs of training sets, each with fresh test points. biasvar takes no part."""
    sums = np.zeros((len(LEARNERS), 3))
    for _ in range(pairs):
        samples, (test, labels) = [population.draw(rng, rows) for _ in range(2)], population.draw(rng, 200)
        for total, make in zip(sums, LEARNERS.values(), strict=True):
            a, b = (_fitted(make(), *sample).predict(test) - labels for sample in samples)
            total += [np.mean(a * a + b * b) / 2, np.mean((a - b) ** 2) / 2, np.mean(a * b)]
    found = {
        (q, name): sums[i, j] / pairs for i, name in enumerate(LEARNERS) for j, q in enumerate(QUANTITIES)
    }
    for a, b in itertools.combinations(LEARNERS, 2):
        found["difference", f"{a} - {b}"] = found["expected_error", a] - found["expected_error", b]
    return found


def _fitted(model: Any, x: np.ndarray, y: np.ndarray) -> Any:
    model.fit(x, y)
    return model


def one_table(
    population: Population, sizes: list[int], seed: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    x, y = population.draw(rng, ROWS)
    groups = np.arange(ROWS) // population.group_rows if population.group_rows > 1 else None
    models, units = (
        {name: make() for name, make in LEARNERS.items()},
        [m // population.group_rows for m in sizes],
    )
    ds = biasvar.decompose(models, x, y, groups=groups, sample_size=units, seed=seed)
    found = {
        (quantity, name): [ds[quantity + suffix].values[i] for suffix in ("", "_se", "_sem")]
        for i, name in enumerate(LEARNERS)
        for quantity in QUANTITIES
    }
    for a, b in itertools.combinations(LEARNERS, 2):
        gap = analysis.difference(ds, {"candidate": a}, {"candidate": b})
        found["difference", f"{a} - {b}"] = [
            gap[f"difference{suffix}"].values for suffix in ("", "_se", "_sem")
        ]
    return [
        {"rows": size, "quantity": quantity, "learner": name, "value": value[i], "se": se[i], "sem": sem[i]}
        for (quantity, name), (value, se, sem) in found.items()
        for i, size in enumerate(sizes)
    ]


def on_tables(name: str, count: int, sizes: list[int], *, pairs: int, seed: int) -> pd.DataFrame:
    """One row for each table, sample size, quantity and learner."""
    population, rng = POPULATIONS[name], np.random.default_rng([seed, list(POPULATIONS).index(name)])
    true = {size: truth(population, size, pairs, rng) for size in sizes}
    frame = pd.DataFrame(row for k in range(count) for row in one_table(population, sizes, k, rng))
    frame["truth"] = [true[row.rows][row.quantity, row.learner] for row in frame.itertuples()]
    errors = [
        [true[row.rows]["expected_error", own] for own in row.learner.split(" - ")]
        for row in frame.itertuples()
    ]
    frame["nearly_equal"] = [len(own) == 2 and np.ptp(own) < NEARLY_EQUAL * max(own) for own in errors]
    return frame.assign(population=name)


def on_simulations(count: int, replicates: int, points: int, *, seed: int) -> pd.DataFrame:
    """Least squares on five Gaussian inputs with 30 rows. A sixth, unseen input holds a signal of 0.5."""
    data = {
        "target": {"kind": "linear", "coefficients": [1, 1, 1, 1, 1, 0.5**0.5]},
        "inputs": {"kind": "gaussian", "dimension": 6},
        "noise": {"kind": "gaussian", "sd": 0.5},
    }
    study = {"data": data, "test": {"size": points}, "model": {"basis": "linear", "intercept": "none"}}
    study["grid"] = {"degree": 5, "sample_size": 30, "replicates": replicates}
    variance = (0.5 + 0.25) * 5 / (30 - 5 - 1)
    true, rows = {"bias2": 0.5, "variance": variance, "expected_error": 0.75 + variance}, []
    for k in range(count):
        ds = biasvar.run(study | {"seed": seed * 10**6 + k})
        if not ds["heavy_tail"].item():
            for name, value in true.items():
                estimate, se, sem = (ds[name + suffix].item() for suffix in ("", "_se", "_sem"))
                rows.append({"quantity": name, "value": estimate, "se": se, "sem": sem, "truth": value})
    return pd.DataFrame(rows).assign(replicates=replicates, points=points)


def scores(frame: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    miss = (frame["value"] - frame["truth"]).abs()
    groups = frame.assign(
        coverage=miss <= 1.96 * frame["se"], sem_coverage=miss <= 1.96 * frame["sem"]
    ).groupby(by)
    found = groups[["coverage", "sem_coverage"]].mean()
    return found.assign(
        width=groups["se"].mean() / groups["value"].std(),
        ratio=groups["value"].mean() / groups["truth"].mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["tables", "simulations"])
    parser.add_argument("--count", type=int, default=300, help="tables of each population, or studies")
    parser.add_argument("--population", nargs="+", choices=list(POPULATIONS), default=list(POPULATIONS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", help="write every estimate here")
    arguments = parser.parse_args()
    if arguments.part == "tables":
        parts = (
            on_tables(name, arguments.count, [20, 70], pairs=3000, seed=arguments.seed)
            for name in arguments.population
        )
        by = ["quantity", "nearly_equal", "population", "rows", "learner"]
    else:
        shapes = [(30, 500), (200, 500), (30, 2000), (30, 50), (200, 50)]
        parts = (on_simulations(arguments.count, *shape, seed=arguments.seed) for shape in shapes)
        by = ["quantity", "points", "replicates"]
    done = []
    for part in parts:
        done.append(part)
        print(scores(part, by).round(3).to_string(), end="\n\n", flush=True)
        if arguments.csv:
            pd.concat(done).to_csv(arguments.csv, index=False)
    print(scores(pd.concat(done), by).groupby(by[:2]).agg(["min", "max"]).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("error", biasvar.BiasvarWarning)
    main()
