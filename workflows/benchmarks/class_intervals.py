"""Under the losses for classes, how often do 95% intervals hold the true parts, and how wide are they?

    python workflows/benchmarks/class_intervals.py [--count 200]

The truth comes from many more fits and test points, in plain NumPy. A width is the mean standard error over
the true spread of the estimates.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, expit, logsumexp, softmax

import biasvar
from intervals import COLUMNS, scores

LOSSES = ("zero_one", "brier", "log")
QUANTITIES = ("bias2", "variance", "expected_error", "error_rate")
FLOOR = 1e-6


class Classifier:
    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Neighbours(Classifier):
    """Near neighbours weigh a little more, so that no vote is tied. Half a vote keeps each class off zero."""

    def __init__(self, k: int, classes: int) -> None:
        self.k, self.classes = k, classes

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x_, self.y_ = x, np.eye(self.classes)[y]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        distances = (x**2).sum(axis=1)[:, None] - 2 * x @ self.x_.T + (self.x_**2).sum(axis=1)
        near = distances <= np.partition(distances, self.k - 1, axis=1)[:, self.k - 1, None]
        votes = (near / (1 + 0.01 * distances)) @ self.y_ + 0.5
        return votes / votes.sum(axis=1, keepdims=True)


class Logistic(Classifier):
    """With a ridge penalty of 1, by Newton's method."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        design, coef = np.c_[np.ones(len(x)), x], np.zeros(x.shape[1] + 1)
        for _ in range(6):
            p = expit(design @ coef)
            curvature = design.T * (p * (1 - p)) @ design + np.eye(len(coef))
            coef += np.linalg.solve(curvature, design.T @ (y - p) - coef)
        self.coef_ = coef

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return both(expit(self.coef_[0] + x @ self.coef_[1:]))


def both(chance: np.ndarray) -> np.ndarray:
    return np.stack([1 - chance, chance], axis=-1)


@dataclass(frozen=True)
class Problem:
    """Inputs are uniform from -1 to 1."""

    probabilities: Callable[[np.ndarray], np.ndarray]
    dimension: int
    learner: Callable[[], Any]
    rows: int
    points: int
    on_grid: bool = False
    """Then the replicates are all that is random, and no test set's error can make up for their SEM."""


PROBLEMS = {
    "two classes, 9-NN, test grid": Problem(
        lambda x: both(0.5 + 0.4 * np.sin(6 * x.ravel())), 1, lambda: Neighbours(9, 2), 40, 200, on_grid=True
    ),
    "three classes, 7-NN": Problem(
        lambda x: softmax(3 * np.c_[x[:, 0], np.sin(4 * x[:, 1]), x[:, 0] * x[:, 1]], axis=1),
        2,
        lambda: Neighbours(7, 3),
        40,
        500,
    ),
    "two classes, logistic": Problem(
        lambda x: both(expit(3 * x[:, 0] + 6 * x[:, 1] * x[:, 2])), 4, Logistic, 40, 500
    ),
}


def truth(problem: Problem, effort: float, rng: np.random.Generator) -> dict[tuple[str, str], float]:
    """biasvar takes no part."""
    if problem.on_grid:
        x, fits = np.linspace(-1, 1, problem.points)[:, None], int(100_000 * effort)
    else:
        x, fits = rng.uniform(-1, 1, (int(40_000 * effort**0.5), problem.dimension)), int(4000 * effort**0.5)
    p = problem.probabilities(x)
    mean, square, logs, votes = np.zeros((4, *p.shape))
    for _ in range(fits):
        inputs, model = rng.uniform(-1, 1, (problem.rows, problem.dimension)), problem.learner()
        model.fit(inputs, rng.multinomial(1, problem.probabilities(inputs)).argmax(axis=1))
        q = model.predict_proba(x)
        mean, square = mean + q / fits, square + q**2 / fits
        logs += np.log((1 - p.shape[1] * FLOOR) * q + FLOOR) / fits
        votes[np.arange(len(x)), q.argmax(axis=1)] += 1 / fits
    main, rate = p[np.arange(len(x)), votes.argmax(axis=1)], 1 - (p * votes).sum(axis=1)
    spread = -logsumexp(logs, axis=1)
    parts = {
        "zero_one": (1 - p.max(axis=1), p.max(axis=1) - main, rate - (1 - main)),
        "brier": (1 - (p**2).sum(axis=1), ((mean - p) ** 2).sum(axis=1), (square - mean**2).sum(axis=1)),
        "log": (entr(p).sum(axis=1), -(p * logs + entr(p)).sum(axis=1) - spread, spread),
    }
    return {
        (loss, name): float(values.mean())
        for loss, (noise, bias, variance) in parts.items()
        for name, values in zip(QUANTITIES, (bias, variance, noise + bias + variance, rate), strict=True)
    }


def on_problem(name: str, count: int, *, effort: float = 1, seed: int) -> pd.DataFrame:
    problem, rows = PROBLEMS[name], []
    true, box = truth(problem, effort, np.random.default_rng(seed)), {"low": -1, "high": 1}
    inputs = {"kind": "uniform", "dimension": problem.dimension} | box
    study = {
        "data": {"target": problem.probabilities, "inputs": inputs, "noise": "categorical"},
        "test": {"size": problem.points, "inputs": {"kind": "grid"} | box if problem.on_grid else inputs},
        "model": problem.learner(),
        "grid": {"sample_size": problem.rows, "replicates": 128},
    }
    for k in range(count):
        for loss in LOSSES:
            ds = biasvar.run(study | {"loss": loss, "seed": seed * 10**6 + k})
            for quantity in QUANTITIES:
                found = {column: ds[quantity + suffix].item() for column, suffix in COLUMNS.items()}
                found["truth"] = true[loss, quantity]
                rows.append({"problem": name, "loss": loss, "quantity": quantity} | found)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=200, help="studies of each problem under each loss")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in PROBLEMS:
        found = scores(on_problem(name, arguments.count, seed=arguments.seed), ["loss", "quantity"])
        print(name, found.round(3).to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
