"""Is the bound on the bias safe and sharp, are planted segments found, and what does it all cost?

    python workflows/benchmarks/places.py bound [--count 200] [--only friedman linear classes groups]
    python workflows/benchmarks/places.py known [--count 200]
    python workflows/benchmarks/places.py segments [--count 200]
    python workflows/benchmarks/places.py cost

Every truth comes from plain fits to fresh samples, in which biasvar takes no part.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar
from biasvar import analysis
from biasvar.analysis.places import bound_of
from scores import Line, Logistic

Rng = np.random.Generator
WORLDS = ("friedman", "linear", "classes", "groups")


def friedman(x: np.ndarray) -> np.ndarray:
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def world(name: str, rng: Rng, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, labels and truth. In the last two worlds too, the first model has next to no bias."""
    x, noise = rng.random((rows, 10 if name == "friedman" else 4)), rng.normal(size=rows)
    if name == "groups":
        shared = rng.normal(size=(rows // 5, 5)).repeat(5, axis=0)
        x, noise = x + 0.3 * shared[:, :4], 0.7 * (noise + shared[:, 4])
    truth = friedman(x) if name == "friedman" else x @ [0, 1, 2, 3]
    if name == "classes":
        truth = expit(1.5 * (truth - 3))
        return x, (rng.random(rows) < truth) * 1, truth
    return x, truth + noise, truth


def models(name: str) -> dict[str, Any]:
    if name == "classes":
        return {"line": Logistic(4), "tree": DecisionTreeClassifier(max_depth=2)}
    return {"line": Line(10), "tree": DecisionTreeRegressor(max_depth=2)}


def true_bias(model: Any, draw: Callable[[int], Any], size: int, fits: int = 1000) -> float:
    test, _, truth = draw(20_000)
    total, squares, of_classes = 0, 0, hasattr(model, "predict_proba")
    for _ in range(fits):
        model.fit(*draw(size)[:2])
        misses = (model.predict_proba(test)[:, 1] if of_classes else model.predict(test)) - truth
        total, squares = total + misses, squares + misses**2
    return max(0, float(np.mean(total**2 - squares) / fits / (fits - 1))) * (1 + of_classes)


def bound(arguments: argparse.Namespace) -> None:
    for name in arguments.only or WORLDS:
        rng, found = np.random.default_rng([arguments.seed, WORLDS.index(name)]), []
        true = {own: true_bias(model, partial(world, name, rng), 200) for own, model in models(name).items()}
        options = (
            {"groups": np.arange(500) // 5, "sample_size": 40} if name == "groups" else {"sample_size": 200}
        )
        for k in range(arguments.count):
            ds = biasvar.decompose(
                models(name), *world(name, rng, 500)[:2], keep={"rows": False}, seed=k, **options
            )
            for own in true:
                cell = ds.sel(candidate=own).squeeze()
                claim = bound_of(cell, cell).bias_at_least
                row = {"model": own, "true bias": true[own], "bound": cell["bias2_at_least"].item()}
                found.append(row | {"claim": max(claim, 0), "too large": claim > true[own]})
        print(name, pd.DataFrame(found).groupby("model").mean().round(4), sep="\n", flush=True)


def known(arguments: argparse.Namespace) -> None:
    """Friedman 1, with noise whose sd grows with an input. For repeats, every input occurs twice."""
    rng = np.random.default_rng(arguments.seed)

    def draw(rows: int, times: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x = rng.random((rows // times, 10)).repeat(times, axis=0)
        return x, friedman(x) + (1 + 2 * x[:, 0]) * rng.normal(size=rows), friedman(x)

    true, found = {own: true_bias(model, draw, 200) for own, model in models("friedman").items()}, []
    for k in range(arguments.count):
        for how in ("known", "repeats"):
            x, y, _ = draw(500, 1 if how == "known" else 2)
            noise = (1 + 2 * x[:, 0]) ** 2 if how == "known" else how
            ds = biasvar.decompose(
                models("friedman"), x, y, noise=noise, sample_size=200, keep={"rows": False}, seed=k
            )
            for own, value in true.items():
                bias, low, high = (
                    ds["bias2" + end].sel(candidate=own).item() for end in ("", "_low", "_high")
                )
                found.append(
                    {"how": how, "model": own, "ratio": bias / value, "coverage": low <= value <= high}
                )
    print(pd.DataFrame(found).groupby(["how", "model"]).mean().round(3))


def planted(case: str, rng: Rng, rows: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A line with noise of sd 1. The segment has twice that sd, or lies 2.5 sd above the line."""
    frame = pd.DataFrame(rng.random((rows, 6)), columns=list("abcdef"))
    frame["kind"] = rng.integers(8, size=rows)
    inside = (
        frame["kind"] == 3 if "category" in case else (frame["a"] > 0.6) & (frame["b"] <= 0.4)
    ).to_numpy()
    y = frame["a"] + 2 * frame["c"] + rng.normal(size=rows) * (1 + inside * ("noisier" in case))
    return frame, y.to_numpy() + 2.5 * inside * ("biased" in case), inside


class OnNumbers(Line):
    """It ignores the category, so that a segment there can be biased."""

    def design(self, x: Any) -> np.ndarray:
        return super().design(np.asarray(x, float))


def segments(arguments: argparse.Namespace) -> None:
    cases = arguments.only or [
        "noisier numbers",
        "noisier category",
        "biased numbers",
        "biased category",
        "even",
    ]
    for case in cases:
        rng, found = np.random.default_rng([arguments.seed, *case.encode()]), []
        people, labels, planted_rows = planted(case, rng, 50_000)
        fits = np.array([OnNumbers(6).fit(*planted(case, rng, 400)[:2]).coef_ for _ in range(1000)])
        design = OnNumbers(6).design(people)
        variance, residual = np.vecdot(design @ np.cov(fits.T), design), labels - design @ fits.mean(axis=0)
        true = {"expected_error": residual**2 + variance, "variance": variance, "mean_residual": residual}
        true["bias2_plus_noise"] = residual**2
        for k in range(arguments.count):
            x, y, inside = planted(case, rng, 1000)
            ds = biasvar.decompose(
                OnNumbers(6), x, y, categorical=["kind"], sample_size=400, noise=False, seed=k
            )
            own, named = analysis.segments(ds), analysis.segments(ds, by=inside).sel(segment="segment = True")
            masks = [_rows_of(name, people) for name in own["segment"].values]
            overlaps = [(mask & planted_rows).sum() / (mask | planted_rows).sum() for mask in masks]
            row = {"reported": bool(masks), "found": max(overlaps, default=0) >= 0.5}
            for name, values in true.items():
                row[f"named {name}"] = _holds(named.squeeze(), name, values[planted_rows].mean())
                held = [
                    _holds(own.isel(segment=i), name, values[mask].mean()) for i, mask in enumerate(masks)
                ]
                row[f"found {name}"] = np.mean(held) if held else np.nan
            found.append(row)
        print(case, pd.DataFrame(found).mean().round(3).to_dict(), flush=True)


def _rows_of(name: str, frame: pd.DataFrame) -> np.ndarray:
    """From the words of a segment, as a reader would take them."""
    mask = np.ones(len(frame), bool)
    for column, sign, value in (condition.split(" ", 2) for condition in name.split(" and ")):
        own, values = frame[column].to_numpy(), np.array(value.split(" or "), float)
        mask &= np.isin(own, values) if sign == "=" else own > values if sign == ">" else own <= values
    return mask


def _holds(segment: Any, name: str, truth: float) -> bool:
    return bool(segment[f"{name}_low"] <= truth <= segment[f"{name}_high"])


def cost(arguments: argparse.Namespace) -> None:
    def seconds(model: Any, rows: int, **options: Any) -> float:
        x, y, _ = world("friedman", np.random.default_rng(0), rows)
        start = time.process_time()
        biasvar.decompose(model, x, y, **{"noise": False, "keep": {"rows": False}} | options)
        return time.process_time() - start

    line, few = {"line": {}}, {"sample_size": 100}
    seconds(line, 500, noise="bound", **few)
    for rows in (500, 50_000):
        added = seconds(line, rows, noise="bound", **few) - seconds(line, rows, **few)
        print(f"The reference at {rows:,} rows: {added:.1f} s")
    for name, model, rows in (
        ("a line", line, 50_000),
        ("boosting", HistGradientBoostingRegressor(max_iter=10), 2000),
    ):
        times = [
            [seconds(model, rows, keep={"rows": keeps}, replicates=4) for keeps in (False, True)]
            for _ in range(3)
        ]
        print(f"Rows for {name} on {rows:,}: {np.min(times, 0)[1] / np.min(times, 0)[0]:.3f} times as long")
    x, y, _ = world("friedman", np.random.default_rng(0), 10**6)
    for keeps in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            tracemalloc.start()
            biasvar.decompose(
                line, x, y, noise=False, keep={"rows": keeps}, sample_size=1000, store=f"{folder}/store"
            )
            peak, size = (
                tracemalloc.get_traced_memory()[1],
                sum(own.stat().st_size for own in Path(folder).rglob("*")),
            )
            tracemalloc.stop()
        print(f"A million rows, kept {keeps}: {peak / 1e6:.0f} MB of arrays, a store of {size / 1e6:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (bound, known, segments, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--count", type=int, default=200, help="tables of each population")
    parser.add_argument("--only", nargs="+", help="some of the part's populations")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    warnings.simplefilter("ignore", biasvar.BiasvarWarning)
    main()
