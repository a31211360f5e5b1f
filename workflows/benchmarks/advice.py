"""Is the advice right? This does what each answer speaks of, on the population, and compares.

    python workflows/benchmarks/advice.py [--populations held-out|tuning] [--tables 1] [--cache FOLDER]

A case is one study on one table. A change helps if it lowers the population's error by at least 5%.
"""

import argparse
import pickle
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import biasvar
import populations

HELPS = 0.05
ROWS = (150, 500)
TEST_ROWS = 2000
MEMBERS = 16
"""Of a bagged model. Each is fitted to a random half of the training rows."""

Rows = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Population:
    draw: Callable[[np.random.Generator, int], Rows]
    classes: bool = False


def simulated(inputs: int, mean: Callable[..., np.ndarray], sd: float, *, df: float = 1e6) -> Population:
    def draw(rng: np.random.Generator, rows: int) -> Rows:
        x = rng.normal(size=(rows, inputs))
        return x, mean(x.T) + sd * rng.standard_t(df, rows)

    return Population(draw)


def two_classes(inputs: int, logit: Callable[..., np.ndarray]) -> Population:
    def draw(rng: np.random.Generator, rows: int) -> Rows:
        x = rng.normal(size=(rows, inputs))
        return x, 1 * (rng.random(rows) < expit(logit(x.T)))

    return Population(draw, classes=True)


def real(name: str, *, classes: bool = False) -> Population:
    """Rows without replacement. As classes, the labels say whether a value is above zero."""

    def draw(rng: np.random.Generator, rows: int) -> Rows:
        x, y = populations.real(name)
        chosen = rng.choice(len(y), rows, replace=False)
        return x[chosen], 1 * (y[chosen] > 0) if classes else y[chosen]

    return Population(draw, classes)


POPULATIONS = {
    "tuning": {
        "twenty slopes": simulated(20, lambda x: x.sum(axis=0) / 3, 1),
        "step and slope": simulated(3, lambda x: 2 * (x[0] > 0.3) + x[1] / 2, 0.6),
        "bowl": simulated(4, lambda x: x[0] ** 2 + x[1] * x[2] + x[3], 0.5),
        "house sales": real("house sales"),
        "ring": two_classes(3, lambda x: 3 * (x[0] ** 2 + x[1] ** 2 - 1.4)),
        "ten logits": two_classes(10, lambda x: x[:5].sum(axis=0) * 0.7),
    },
    "held-out": {
        "Friedman's": simulated(
            10, lambda x: np.sin(x[0] * x[1]) + (x[2] - 0.3) ** 2 / 2 + x[3] + x[4] / 2, 0.4
        ),
        "plane": simulated(5, lambda x: x[0] + x[1] - x[2] / 2, 0.7),
        "sparse": simulated(40, lambda x: 1.5 * x[0] - x[1] + np.abs(x[2]), 1),
        "wave": simulated(1, lambda x: np.sin(3 * x[0]), 0.4),
        "outliers": simulated(4, lambda x: np.tanh(2 * x[0]) + x[1] * (x[2] > 0), 0.7, df=4),
        "doctor visits": real("doctor visits"),
        "diamonds": real("diamonds"),
        "affairs": real("affairs", classes=True),
        "crossed": two_classes(4, lambda x: 4 * x[0] * x[1]),
        "rare and curved": two_classes(6, lambda x: 2 * x[0] + 2 * np.sin(2 * x[1]) - 2.5),
    },
}


@dataclass(frozen=True)
class Ladder:
    """A learner at settings that grow more flexible. Studies leave out the last of several."""

    estimator: Any
    parameter: str
    values: tuple[Any, ...]

    def at(self, rung: int) -> Any:
        return clone(self.estimator).set_params(**{self.parameter: self.values[rung]})


def ladders(classes: bool) -> dict[str, Ladder]:
    boosted = {"num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
    kinds = {
        "line": (LinearRegression(), LogisticRegression(C=100, max_iter=1000)),
        "neighbours": (KNeighborsRegressor(), KNeighborsClassifier()),
        "tree": (DecisionTreeRegressor(), DecisionTreeClassifier()),
        "forest": (RandomForestRegressor(15), RandomForestClassifier(15)),
        "boosting": (LGBMRegressor(**boosted), LGBMClassifier(**boosted)),
    }
    settings = {
        "line": ("fit_intercept", (True,)),
        "neighbours": ("n_neighbors", (40, 12, 4, 1, 1)),
        "tree": ("max_depth", (1, 2, 4, None, None)),
        "forest": ("min_samples_leaf", (2,)),
        "boosting": ("n_estimators", (4, 16, 64, 256)),
    }
    ridge = Ladder(Ridge(), "alpha", (1000, 100, 10, 1))
    if classes:
        ridge = Ladder(LogisticRegression(), "C", (0.003, 0.03, 0.3, 3))
    return {name: Ladder(kinds[name][classes], *settings[name]) for name in kinds} | {"ridge": ridge}


STUDIES = [
    {"line": [0]},
    {"ridge": [0, 1]},
    {"ridge": [0, 1, 2]},
    {"neighbours": [0, 1]},
    {"neighbours": [1, 2, 3]},
    {"neighbours": [3]},
    {"tree": [0, 1]},
    {"tree": [1, 2, 3]},
    {"tree": [3]},
    {"forest": [0]},
    {"boosting": [0, 1]},
    {"boosting": [1, 2]},
    {"line": [0], "neighbours": [1]},
    {"line": [0], "tree": [3], "forest": [0]},
]
"""The rungs of each learner that a study compares."""

Model = tuple[str, int]


class Truth:
    """Errors on the population, from fresh training and test rows. biasvar takes no part."""

    def __init__(self, name: str, population: Population, cached: Callable[..., Any]) -> None:
        self._name, self._population, self._cached = name, population, cached

    def error(self, model: Model, rows: int) -> float:
        return self._cached(f"{self._name} {model} {rows}", lambda: self._errors(model, rows, 24, 0))[0]

    def gain_of_bagging(self, model: Model, rows: int) -> float:
        single, bagged = self._cached(
            f"{self._name} {model} {rows} bagged", lambda: self._errors(model, rows, 10, MEMBERS)
        )
        return 1 - bagged / single

    def _errors(self, model: Model, rows: int, samples: int, members: int) -> np.ndarray:
        """Of single fits, and of bagged ones. All models and sizes meet the same draws."""
        errors, classes = [], self._population.classes
        estimator = ladders(classes)[model[0]].at(model[1])
        for sample in range(samples):
            rng = np.random.default_rng([1, sample])
            x, y = self._population.draw(rng, TEST_ROWS + 4 * max(ROWS))
            (test, x), (labels, y) = np.split(x, [TEST_ROWS]), np.split(y, [TEST_ROWS])
            predictions = []
            for chosen in [np.arange(rows), *(rng.permutation(rows)[: rows // 2] for _ in range(members))]:
                if "random_state" in estimator.get_params():
                    estimator.set_params(random_state=int(rng.integers(2**31)))
                estimator.fit(x[chosen], y[chosen])
                predictions.append(
                    estimator.predict_proba(test)[:, 1] if classes else estimator.predict(test)
                )
            bagged = np.mean(predictions[1:] or predictions, axis=0)
            errors.append([np.mean((guess - labels) ** 2) for guess in (predictions[0], bagged)])
        return np.mean(errors, axis=0)


def decomposed(population: Population, rows: int, seed: list[int]) -> xr.Dataset:
    """All learners at once. Each has the numbers that it would give alone, so a study is a selection."""
    models = {
        name: {"estimator": ladder.estimator, "axes": {ladder.parameter: ladder.values[:-1] or ladder.values}}
        for name, ladder in ladders(population.classes).items()
    }
    return biasvar.decompose(
        models, *population.draw(np.random.default_rng(seed), rows), seed=seed[-1], noise=False
    )


def answers(
    ds: xr.Dataset, study: dict[str, list[int]], population: Population, truth: Truth
) -> Iterator[dict[str, Any]]:
    """Each of the summary's answers, with the gain that the population gives."""
    rungs = ladders(population.classes)
    models = {
        f"{name}({rungs[name].parameter}={rungs[name].values[rung]})": (name, rung)
        for name, chosen in study.items()
        for rung in chosen
    }
    ds = ds.sel(candidate=[label for label in ds["candidate"].values if label in models])
    text, rows = " ".join(biasvar.summary(ds).split()), int(ds["sample_size"][-1])
    best = models[biasvar.analysis.best(ds)["candidate"].values[-1]]

    def more_data() -> float:
        now, then = (min(truth.error(model, size) for model in models.values()) for size in (rows, 4 * rows))
        return 1 - then / now

    def flexibility() -> float:
        named = re.search(r"A more flexible model would help little\. (\S+) is more flexible", text)
        other = models[named[1]] if named else (best[0], best[1] + 1)
        return 1 - truth.error(other, rows) / truth.error(best, rows)

    gains = {
        "More data": more_data,
        "Averaging": lambda: truth.gain_of_bagging(best, rows),
        "A more flexible model": flexibility,
    }
    for question, gain in gains.items():
        said = re.search(rf"{question} (would help little|would help|hurts)\b", text)
        answer = said[1] if said else "cannot tell"
        yield {
            "question": question,
            "answer": answer,
            "gain": gain() if said else np.nan,
            "study": str(study),
        }


def cases(
    chosen: dict[str, Population], tables: int, cache: Path | None, sizes: tuple[int, ...] = ROWS
) -> pd.DataFrame:
    known: dict[str, Any] = {}

    def cached(key: str, compute: Callable[[], Any]) -> Any:
        file = cache and cache / re.sub(r"\W+", "-", key)
        if key not in known:
            known[key] = pickle.loads(file.read_bytes()) if file and file.exists() else compute()
            if file:
                file.write_bytes(pickle.dumps(known[key]))
        return known[key]

    found = []
    for name, population in chosen.items():
        truth = Truth(name, population, cached)
        for rows, table in ((rows, table) for rows in sizes for table in range(tables)):
            seed = [zlib.crc32(name.encode()), rows, table]
            ds = cached(f"{name} table {seed}", lambda p=population, r=rows, s=seed: decomposed(p, r, s))
            place = {"population": name, "rows": rows, "table": table}
            found += [answer | place for study in STUDIES for answer in answers(ds, study, population, truth)]
    frame = pd.DataFrame(found)
    frame["right"] = ((frame["gain"] >= HELPS) == (frame["answer"] == "would help")).where(
        frame["gain"].notna()
    )
    return frame.astype({"right": float})


def scores(frame: pd.DataFrame) -> pd.DataFrame:
    """How often each answer is given to each question, and how often it is right."""
    both = pd.concat([frame, frame.assign(question="All three")])
    found = both.groupby(["question", "answer"]).agg(cases=("answer", "size"), right=("right", "mean"))
    return found.assign(share=found["cases"] / found.groupby("question")["cases"].transform("sum"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--populations", choices=list(POPULATIONS), default="held-out")
    parser.add_argument("--tables", type=int, default=1, help="of each size from each population")
    parser.add_argument(
        "--cache", type=Path, help="keeps the fits' results, so that new rules are quick to try"
    )
    parser.add_argument("--csv", help="write every case here")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    frame = cases(POPULATIONS[arguments.populations], arguments.tables, arguments.cache)
    if arguments.csv:
        frame.to_csv(arguments.csv, index=False)
    print(scores(frame).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
