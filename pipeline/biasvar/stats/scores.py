"""Scores that are no mean over rows, such as the AUC, and values on blocks that give their standard errors.

A score is prepared once from labels and responses, and is then a function of the rows' weights.
"""

from collections.abc import Callable

import numpy as np

from biasvar.arrays import Array, Index, Mask

Score = Callable[[Array], float]


def mean_of(values: Array) -> Score:
    return lambda weights: float(weights @ values / weights.sum())


def _by_threshold(positive: Mask, response: Array) -> Callable[[Array], Array]:
    """Gives the weights of the positives and of the negatives at each distinct response, from the top."""
    order = np.argsort(-response, kind="stable")
    starts = np.flatnonzero(np.diff(response[order], prepend=np.inf))
    sides = np.array([positive[order], ~positive[order]])
    return lambda weights: np.add.reduceat(sides * weights[order], starts, axis=1)


def auc(positive: Mask, response: Array) -> Score:
    counted = _by_threshold(positive, response)

    def score(weights: Array) -> float:
        hits, misses = counted(weights)
        return float(misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum()))

    return score


def average_precision(positive: Mask, response: Array) -> Score:
    counted = _by_threshold(positive, response)

    def score(weights: Array) -> float:
        hits, misses = counted(weights)
        found = hits > 0
        return float(hits[found] @ (hits.cumsum()[found] / (hits + misses).cumsum()[found]) / hits.sum())

    return score


def by_block(score: Score, weights: Array, edges: Index) -> Array:
    """A jackknife's pseudo-values, each times its block's share of the weight. Block b is edges[b:b + 2].

    For a mean, a pseudo-value is the block's own mean. A block without which there is no score gets the
    score of all.
    """
    whole, found = score(weights), np.zeros(len(edges) - 1)
    for block in np.flatnonzero(np.diff(edges)):
        rest = weights.copy()
        rest[edges[block] : edges[block + 1]] = 0
        left = rest.sum() / weights.sum()
        change = whole - score(rest) if 0 < left < 1 else 0
        found[block] = (1 - left) * whole + left * np.nan_to_num(change, posinf=0, neginf=0)
    return found
