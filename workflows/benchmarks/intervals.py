"""How often do 95% intervals hold the population's values, and how wide are they?

    python workflows/benchmarks/intervals.py tables [--count 300] [--rows 200]
    python workflows/benchmarks/intervals.py skewed [--count 300]
    python workflows/benchmarks/intervals.py groups [--count 300]
    python workflows/benchmarks/intervals.py simulations [--count 300]

A width is the mean standard error over the true spread of the estimates. Widening is the mean length of the
intervals over that of 1.96 standard errors to each side.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.tree import DecisionTreeRegressor

import biasvar
import populations
from biasvar import analysis

ROWS = 200
SKEWED = ("doctor visits", "affairs", "diamonds")
QUANTITIES = ("expected_error", "variance", "bias2_plus_noise")
COLUMNS = {"value": "", "se": "_se", "sem": "_sem", "low": "_low", "high": "_high"}
decompose = partial(biasvar.decompose, noise=False, keep={"rows": False})
NEARLY_EQUAL = 0.1
"""Two learners are nearly equal if their errors differ by less than this share of the larger."""


class LeastSquares:
    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.coef_ = np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.coef_[0] + x @ self.coef_[1:]


class Neighbours:
    """k-NN in NumPy, which is many times quicker than scikit-learn's on a few dozen rows. More get a tree."""

    def __init__(self, k: int) -> None:
        self.k = k

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x_, self.y_ = x, y

    def predict(self, x: np.ndarray) -> np.ndarray:
        if len(self.y_) > 100:
            return self.y_[KDTree(self.x_).query(x, range(1, self.k + 1))[1]].mean(axis=1)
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
    population: Population, sizes: list[int], seed: int, rng: np.random.Generator, rows: int = ROWS
) -> list[dict[str, Any]]:
    x, y = population.draw(rng, rows)
    groups = np.arange(rows) // population.group_rows if population.group_rows > 1 else None
    models, units = (
        {name: make() for name, make in LEARNERS.items()},
        [m // population.group_rows for m in sizes],
    )
    ds = decompose(models, x, y, groups=groups, sample_size=units, seed=seed)
    found = [
        row
        for name in LEARNERS
        for quantity in QUANTITIES
        for row in _rows(ds.sel(candidate=name), quantity, name, sizes)
    ]
    for a, b in itertools.combinations(LEARNERS, 2):
        gap = analysis.difference(ds, {"candidate": a}, {"candidate": b})
        found += _rows(gap, "difference", f"{a} - {b}", sizes)
    return found


def _rows(ds: Any, quantity: str, learner: str, sizes: list[int]) -> list[dict[str, Any]]:
    values = {column: ds[quantity + suffix].values.ravel() for column, suffix in COLUMNS.items()}
    return [
        {"rows": size, "quantity": quantity, "learner": learner}
        | {column: values[column][i] for column in values}
        for i, size in enumerate(sizes)
    ]


def on_tables(
    name: str, count: int, sizes: list[int], *, pairs: int, seed: int, rows: int = ROWS
) -> pd.DataFrame:
    """One row for each table, sample size, quantity and learner."""
    population, rng = POPULATIONS[name], np.random.default_rng([seed, list(POPULATIONS).index(name)])
    true = {size: truth(population, size, pairs, rng) for size in sizes}
    frame = pd.DataFrame(row for k in range(count) for row in one_table(population, sizes, k, rng, rows))
    frame["truth"] = [true[row.rows][row.quantity, row.learner] for row in frame.itertuples()]
    errors = [
        [true[row.rows]["expected_error", own] for own in row.learner.split(" - ")]
        for row in frame.itertuples()
    ]
    frame["nearly_equal"] = [len(own) == 2 and np.ptp(own) < NEARLY_EQUAL * max(own) for own in errors]
    return frame.assign(population=name)


class Ridge:
    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        centre, level = x.mean(axis=0), y.mean()
        design = x - centre
        self.coef_ = np.linalg.solve(design.T @ design + np.eye(x.shape[1]), design.T @ (y - level))
        self.intercept_ = level - centre @ self.coef_

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept_ + x @ self.coef_


TWO_LEARNERS: dict[str, Callable[[], Any]] = {"ridge": Ridge, "tree": LEARNERS["tree"]}


def on_skewed(name: str, x: np.ndarray, y: np.ndarray, rows: int, count: int, *, seed: int) -> pd.DataFrame:
    """Tables are drawn from the rows of a large one with replacement, so that those are the population."""
    rng, size, true = np.random.default_rng([seed, rows]), rows * 2 // 5, {}
    for learner, make in TWO_LEARNERS.items():
        total, squares, fits = np.zeros(len(y)), np.zeros(len(y)), 1000
        for sample in rng.integers(len(y), size=(fits, size)):
            errors = _fitted(make(), x[sample], y[sample]).predict(x) - y
            total, squares = total + errors, squares + errors**2
        true[learner, "expected_error"] = squares.mean() / fits
        true[learner, "variance"] = (squares - total**2 / fits).mean() / (fits - 1)
    found, models = [], {learner: make() for learner, make in TWO_LEARNERS.items()}
    for k, table in enumerate(rng.integers(len(y), size=(count, rows))):
        ds = decompose(models, x[table], y[table], sample_size=size, seed=k)
        for (learner, quantity), value in true.items():
            found += [
                row | {"truth": value} for row in _rows(ds.sel(candidate=learner), quantity, learner, [rows])
            ]
    return pd.DataFrame(found).assign(population=name)


def on_uneven_groups(share: float, count: int, *, seed: int, fits: int = 2000) -> pd.DataFrame:
    """Sixty groups of five rows, and one that holds this share of all. The truth is that of small groups."""
    rng, population, size = np.random.default_rng([seed, round(100 * share)]), POPULATIONS["groups"], 20
    large = round(300 * share / (1 - share))
    groups, found = np.append(np.arange(300) // 5, np.full(large, 60)), []
    true = truth(population, 5 * size, fits // 2, rng)
    models = {name: LEARNERS[name]() for name in ("least squares", "tree")}
    for k in range(count):
        parts = population.draw(rng, 300), Population(group_rows=large).draw(rng, large)
        x, y = (np.concatenate(part) for part in zip(*parts, strict=True))
        ds = decompose(models, x, y, groups=groups, sample_size=size, seed=k)
        warned = "one group holds" in " ".join(biasvar.summary(ds).lower().split())
        for learner, quantity in itertools.product(models, QUANTITIES[:2]):
            (row,) = _rows(ds.sel(candidate=learner), quantity, learner, [len(y)])
            found.append(row | {"truth": true[quantity, learner], "warned": warned})
    return pd.DataFrame(found).assign(share=share)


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
                rows += [row | {"truth": value} for row in _rows(ds, name, "least squares", [30])]
    return pd.DataFrame(rows).assign(replicates=replicates, points=points)


def scores(frame: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    miss = (frame["value"] - frame["truth"]).abs()
    groups = frame.assign(
        coverage=frame["truth"].between(frame["low"], frame["high"]),
        se_coverage=miss <= 1.96 * frame["se"],
        sem_coverage=miss <= 1.96 * frame["sem"],
        length=frame["high"] - frame["low"],
    ).groupby(by)
    found = groups[["coverage", "se_coverage", "sem_coverage", *["warned"] * ("warned" in frame)]].mean()
    return found.assign(
        width=groups["se"].mean() / groups["value"].std(),
        widening=groups["length"].mean() / (2 * 1.96 * groups["se"].mean()),
        ratio=groups["value"].mean() / groups["truth"].mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["tables", "skewed", "groups", "simulations"])
    parser.add_argument("--count", type=int, default=300, help="tables of each population, or studies")
    parser.add_argument("--population", nargs="+", choices=[*POPULATIONS, *SKEWED])
    parser.add_argument("--rows", type=int, default=ROWS, help="of each table, for the part `tables`")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", help="write every estimate here")
    arguments = parser.parse_args()
    if arguments.part == "tables":
        sizes = [arguments.rows // 10, arguments.rows * 7 // 20]
        parts = (
            on_tables(name, arguments.count, sizes, pairs=3000, seed=arguments.seed, rows=arguments.rows)
            for name in arguments.population or POPULATIONS
        )
        by = ["quantity", "nearly_equal", "population", "rows", "learner"]
    elif arguments.part == "skewed":
        parts = (
            on_skewed(name, *populations.real(name), rows, arguments.count, seed=arguments.seed)
            for name in arguments.population or SKEWED
            for rows in (300, 2000)
        )
        by = ["quantity", "rows", "population", "learner"]
    elif arguments.part == "groups":
        parts = (on_uneven_groups(share, arguments.count, seed=arguments.seed) for share in (0.31, 0.83))
        by = ["quantity", "share", "learner"]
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
    warnings.filterwarnings("ignore", ".* rows repeat an earlier one")
    main()
