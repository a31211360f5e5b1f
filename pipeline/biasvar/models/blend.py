"""A strong predictor that needs no tuning: a blend of trees and of three ridge fits.

It estimates the mean of each output, which is the best prediction under every loss. Its numbers belong to the
store format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from biasvar.arrays import Array, Index, chunks

MANY_ROWS = 2500
"""From here on, boosting takes the place of the forest."""
MOST_ROWS, MOST_RIDGE_ROWS, CENTRES, MOST_SMOOTH_INPUTS, BUMPS = 200_000, 8000, 500, 40, 6

Predict = Callable[[Array], Array]
"""(point, input) -> (point, output)"""


class Member(NamedTuple):
    predict: Predict
    left_out: Array | None
    """At each training row, from fits that did not see it."""


class Rows(NamedTuple):
    x: Array
    y: Array  # (row, output)
    weights: Array

    def take(self, which: Any) -> "Rows":
        return Rows(self.x[which], self.y[which], self.weights[which])


def fit(rows: Rows, units: Index | None, rng: np.random.Generator, *, of_classes: bool) -> Predict:
    """Rows of one unit, a group or a stretch of time, say too much of each other to judge a member."""
    order = rng.permutation(np.flatnonzero(rows.weights))[:MOST_ROWS]
    centre = np.average(rows.y, 0, rows.weights)
    rows = Rows(rows.x, rows.y - centre, rows.weights / rows.weights[order].mean()).take(order)
    seed, count = int(rng.integers(2**31)), len(order)
    fifths = np.arange(count) if units is None else np.unique(units[order], return_inverse=True)[1]
    held = fifths % 5 == 0
    if (units is None and count < MANY_ROWS) or min(held.sum(), (~held).sum()) < 10:
        members, judged = _members(rows, seed, many=False), rows
        guesses = np.array([member.left_out for member in members])
    else:
        members, judged = _members(rows.take(~held), seed, many=count >= MANY_ROWS), rows.take(held)
        guesses = np.array([member.predict(judged.x) for member in members])
        members = members if count >= MANY_ROWS else _members(rows, seed, many=False)
    root = np.sqrt(judged.weights)[:, None]
    from scipy.optimize import nnls  # It would lengthen every start by a tenth.

    shares = nnls((guesses * root).reshape(len(members), -1).T, (judged.y * root).ravel(), maxiter=1000)[0]

    def predict(x: Array) -> Array:
        parts = (share * member.predict(x) for share, member in zip(shares, members, strict=True) if share)
        return np.asarray(sum(parts, np.zeros((len(x), 1))) + centre)

    if not of_classes:
        return predict
    calibrated = _calibration(np.tensordot(shares, guesses, 1) + centre, judged._replace(y=judged.y + centre))
    return lambda x: calibrated(predict(x))


def _members(rows: Rows, seed: int, *, many: bool) -> list[Member]:
    boosts = many and rows.y.shape[1] <= 3
    trees, importance = _forest(rows.take(slice(2000 if boosts else 20_000)), seed, 30 if many else 50)
    trees = _boosted(rows, seed) if boosts else trees
    chosen, rows = (
        np.argsort(-importance, kind="stable")[:MOST_SMOOTH_INPUTS],
        rows.take(slice(MOST_RIDGE_ROWS)),
    )
    lengths = np.sqrt(importance[chosen] / (importance[chosen].sum() or 1))
    near = _near(rows.x[:CENTRES, chosen] * lengths)
    bumps = _bumps(rows.x[:, chosen])
    features: list[Predict] = [
        np.asarray,
        lambda x: bumps(x[:, chosen]),
        lambda x: near(x[:, chosen] * lengths),
    ]
    return [trees, *(_ridge(own, rows) for own in features)]


def _forest(rows: Rows, seed: int, size: int) -> tuple[Member, Array]:
    """With each input's importance. On small tables scikit-learn's own forest spends most time on checks."""
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    rng, count, x = np.random.RandomState(seed), len(rows.x), np.ascontiguousarray(rows.x, np.float32)
    drawn = np.array([np.bincount(rng.randint(count, size=count), minlength=count) for _ in range(size)])
    options = {"min_samples_leaf": 2, "max_features": min(x.shape[1], 30), "random_state": rng}
    with sklearn.config_context(skip_parameter_validation=True):
        trees = [
            ExtraTreeRegressor(**options).fit(x, rows.y, times * rows.weights, check_input=False).tree_
            for times in drawn
        ]

    def weighted(x: Array, shares: Any) -> Array:
        x = np.ascontiguousarray(x, np.float32)
        parts = (
            share * tree.predict(x).reshape(len(x), -1) for share, tree in zip(shares, trees, strict=True)
        )
        return np.asarray(sum(parts))

    unseen = (drawn == 0) / np.maximum((drawn == 0).sum(axis=0), 1)
    member = Member(lambda x: weighted(x, np.full(size, 1 / size)), weighted(x, unseen[..., None]))
    return member, np.maximum(sum(tree.compute_feature_importances(False) for tree in trees), 0)


def _boosted(rows: Rows, seed: int) -> Member:
    from sklearn.ensemble import HistGradientBoostingRegressor as Boosting

    options = {"max_iter": 200, "learning_rate": 0.12, "early_stopping": True, "random_state": seed}
    weights = None if np.ptp(rows.weights) == 0 else rows.weights
    mirrored = rows.y.shape[1] == 2 and np.allclose(rows.y[:, 0], -rows.y[:, 1])
    fits = [Boosting(**options).fit(rows.x, y, weights) for y in rows.y.T[: 1 if mirrored else None]]
    return Member(
        lambda x: np.column_stack([own.predict(x) for own in fits]) * ([1, -1] if mirrored else 1), None
    )


def _bumps(x: Array) -> Predict:
    """A smooth curve of each input."""
    low, high = np.quantile(x, [0.01, 0.99], axis=0)
    step = np.where(high > low, high - low, 1) / (BUMPS - 1)

    def features(x: Array) -> Array:
        places = np.clip((x - low) / step, -1, BUMPS)[..., None] - np.arange(BUMPS)
        return np.column_stack([np.exp(-(places**2) / 3).reshape(len(x), -1), x])

    return features


def _near(centres: Array) -> Predict:
    """Features whose inner products are a Gaussian kernel, as far as these centres span it."""

    def kernel(x: Array) -> Array:
        distances = np.vecdot(x, x)[:, None] - 2 * x @ centres.T + np.vecdot(centres, centres)
        return np.asarray(np.exp(-distances / 4))

    values, vectors = np.linalg.eigh(kernel(centres))
    # Damping the smallest values, where cutting them off would let rounding choose among them.
    root = vectors / np.sqrt(np.abs(values) + 1e-9 * values[-1])
    return lambda x: kernel(x) @ root


def _ridge(features: Predict, rows: Rows) -> Member:
    """At the penalty with the least leave-one-out error."""
    design, root = features(rows.x), np.sqrt(rows.weights)[:, None]
    centre = np.average(design, 0, rows.weights)
    design, y = (design - centre) * root, rows.y * root
    values, vectors = np.linalg.eigh(design.T @ design)
    turned = design @ vectors
    shrinks = 1 / (np.abs(values) + max(values[-1], 1e-12) * np.logspace(-7, 1, 17)[:, None])
    leverages = np.minimum(turned**2 @ shrinks.T + root**2 / rows.weights.sum(), 1 - 1e-9)
    coefs = shrinks[..., None] * (turned.T @ y)
    squares = [
        (((y - turned @ coef) / (1 - h[:, None])) ** 2).sum()
        for coef, h in zip(coefs, leverages.T, strict=True)
    ]
    best = int(np.argmin(squares))
    coef = vectors @ coefs[best]

    def predict(x: Array) -> Array:
        return np.concatenate([(features(x[some]) - centre) @ coef for some in chunks(len(x), 4096)])

    return Member(predict, rows.y - (y - turned @ coefs[best]) / (1 - leverages[:, best, None]) / root)


def _calibration(means: Array, rows: Rows) -> Predict:
    """From least squares on indicators to probabilities, by the one of a few maps with the least log loss."""
    prior = np.maximum(np.average(rows.y, 0, rows.weights), 0) + 0.5 / len(means)

    def mapped(means: Array, floor: float, power: float) -> Array:
        soft = floor * prior * np.logaddexp(0, means / (floor * prior))
        return np.asarray(softmax(power * np.log(np.maximum(soft / prior, 1e-4)) + np.log(prior), axis=-1))

    maps = [(floor, power) for floor in (0.02, 0.1, 0.3, 1) for power in (0.7, 1, 1.3, 1.7, 2.5, 4)]
    some = slice(20_000)
    losses = [
        -rows.weights[some] @ np.vecdot(rows.y[some], np.log(mapped(means[some], *own))) for own in maps
    ]
    return lambda found: mapped(found, *maps[int(np.argmin(losses))])
