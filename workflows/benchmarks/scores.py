"""How often do the intervals of scores, of weighted errors and of errors in time hold the population's value?

    python workflows/benchmarks/scores.py [rare even amounts weights series] [--count 300]

Tables have 2,000 rows, and both models train on each fold's whole pool. The truth is the mean over fresh
training and test sets of a fold's sizes, by scikit-learn's metrics. A width is the intervals' mean length
over that of 1.96 true standard deviations to each side.
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn import metrics

import biasvar
from biasvar import analysis

ROWS, FOLDS = 2000, 5
METRICS = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "neg_mean_absolute_error": lambda y, fitted: -metrics.mean_absolute_error(y, fitted),
}


class Line:
    """On the first so many inputs."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs

    def design(self, x: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(x)), x[:, : self.inputs]]

    def fit(self, x: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Any:
        design = self.design(x)
        weighted = design.T if sample_weight is None else design.T * sample_weight
        self.coef_ = np.linalg.solve(weighted @ design, weighted @ y)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.design(x) @ self.coef_


class Logistic(Line):
    def fit(self, x: np.ndarray, y: np.ndarray) -> Any:
        design, self.coef_, self.classes_ = self.design(x), np.zeros(self.inputs + 1), np.arange(2)
        for _ in range(7):
            chance = expit(design @ self.coef_)
            self.coef_ += np.linalg.solve(
                design.T * (chance * (1 - chance)) @ design, design.T @ (y - chance)
            )
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return expit(np.outer(super().predict(x), [-1, 1]))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (super().predict(x) > 0) * 1


def draw(name: str, rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray, Any]:
    x = rng.normal(size=(rows, 10))
    signal = 0.9 * x[:, 0] + 0.5 * x[:, 1] + 0.4 * x[:, 2] + 0.3 * x[:, 0] * x[:, 3]
    if name in ("rare", "even"):
        return x, (rng.random(rows) < expit(signal - 3.35 * (name == "rare"))) * 1, None
    if name == "amounts":
        return x, np.exp(0.5 * signal + 0.5 * rng.normal(size=rows)), None
    return x, signal + rng.normal(size=rows), rng.lognormal(0, 1.2, rows)


def true_values(name: str, models: dict[str, Any], scoring: list[str], rng: np.random.Generator) -> pd.Series:
    """`large` is the same on test sets a hundred times the size, which shows the bias of small folds."""
    found = []
    for k in range(3000):
        (x, y, weights), row = draw(name, rng, ROWS - ROWS // FOLDS), {}
        tests = {"": draw(name, rng, ROWS // FOLDS)} | ({"large ": draw(name, rng, 40_000)} if k < 40 else {})
        for own, model in models.items():
            model.fit(x, y) if weights is None else model.fit(x, y, weights)
            for size, (test, labels, counts) in tests.items():
                fitted = Line.predict(model, test)
                row |= {(size + metric, own): METRICS[metric](labels, fitted) for metric in scoring}
                if not scoring:
                    row[size + "expected_error", own] = np.average((fitted - labels) ** 2, weights=counts)
        found.append(row)
    return pd.DataFrame(found).mean()


def on_tables(name: str, count: int, seed: int) -> pd.DataFrame:
    rng, kind = (
        np.random.default_rng([seed, len(name), ord(name[0])]),
        Logistic if name in ("rare", "even") else Line,
    )
    scoring = {"amounts": [*METRICS][2:], "weights": []}.get(name, [*METRICS][:2])
    true, found = true_values(name, {"two": kind(2), "ten": kind(10)}, scoring, rng), []
    for k in range(count):
        x, y, weights = draw(name, rng, ROWS)
        options = {"scoring": scoring or None, "sample_weight": weights, "keep": {"rows": False}, "seed": k}
        models = {"two": kind(2), "ten": kind(10)}
        ds = biasvar.decompose(models, x, y, sample_size="all", replicates=4, noise=False, **options)
        for metric in scoring or ["expected_error"]:
            own, variable = (ds.sel(metric=metric), "score") if scoring else (ds, metric)
            for model in models:
                large = true[f"large {metric}", model]
                found.append(
                    _row(own.sel(candidate=model), variable, metric, model, true[metric, model], large)
                )
            gap = analysis.difference(ds, {"candidate": "ten"}, {"candidate": "two"}, metric=metric)
            found.append(
                _row(gap, "difference", metric, "ten - two", true[metric, "ten"] - true[metric, "two"])
            )
    return pd.DataFrame(found)


def _row(
    ds: Any, variable: str, metric: str, model: str, truth: float, large: float = np.nan
) -> dict[str, Any]:
    value, low, high = (ds[variable + end].item() for end in ("", "_low", "_high"))
    found = {"value": value, "length": high - low, "coverage": low <= truth <= high}
    return found | {"metric": metric, "model": model, "truth": truth, "on large tests": large}


def on_series(count: int, seed: int) -> pd.DataFrame:
    """The noise is autoregressive, and the truth is the mean of the estimates over many further series."""
    rng, found = np.random.default_rng(seed), []
    for correlation in (0, 0.9, 0.98, 0.998):

        def series(correlation: float = correlation) -> tuple[np.ndarray, np.ndarray]:
            x, shocks = rng.normal(size=(ROWS, 2)), rng.normal(size=3 * ROWS)
            return x, x[:, 0] + lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks)[-ROWS:]

        folds, squares = np.array_split(np.arange(ROWS), FOLDS + 1)[1:], []
        for x, y in (series() for _ in range(2000)):
            misses = [Line(2).fit(x[: own[0]], y[: own[0]]).predict(x[own]) - y[own] for own in folds]
            squares.append(np.mean(np.concatenate(misses) ** 2))
        for _ in range(count):
            options = {"order": np.arange(ROWS), "noise": False, "keep": {"rows": False}}
            ds = biasvar.decompose(Line(2), *series(), sample_size="all", replicates=4, **options)
            row = _row(ds, "expected_error", "expected_error", f"correlation {correlation}", np.mean(squares))
            found.append(row | {"warned": "clearly alike" in " ".join(biasvar.summary(ds).split())})
    return pd.DataFrame(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["rare", "even", "amounts", "weights", "series"])
    parser.add_argument(
        "--count", type=int, default=300, help="tables of each population, and a third as many series"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        count, seed = arguments.count, arguments.seed
        groups = (on_series(count // 3, seed) if part == "series" else on_tables(part, count, seed)).groupby(
            ["metric", "model"]
        )
        table = groups.mean().assign(width=groups["length"].mean() / (3.92 * groups["value"].std()))
        print(part, table.drop(columns="length").round(3).to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", biasvar.BiasvarWarning)
    main()
