"""Nearest neighbours: one search serves every k, except where a tie leaves the choice to the search."""

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, cast

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut

TIE = 1e-10
"""Distances or votes that differ by less than this share might come in either order."""

_METRICS = ("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine")


class Neighbours(Shortcut):
    module = "sklearn.neighbors"
    names = ("KNeighborsRegressor", "KNeighborsClassifier")
    parameter = "n_neighbors"
    understood = "algorithm leaf_size metric n_jobs p weights"
    _euclidean_trees: ClassVar[dict[str, bool]] = {}

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        return estimator.weights in ("uniform", "distance") and estimator.metric in _METRICS

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        if self.values[-1] > len(y):
            raise ValueError("There are fewer training rows than neighbours.")
        self._x, self._y, self._fits = x, y, dict[int, Any]()
        # From half the rows on, scikit-learn searches by brute force, which rounds distances differently.
        few = [k for k in self.values if k < len(y) // 2]
        self._searches = [counts for counts in (few, self.values[len(few) :]) if counts]
        self._classes, self._labels = None, y
        if hasattr(self.estimator, "predict_proba"):
            self._classes, self._labels = np.unique(y, return_inverse=True)

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [own for counts in self._searches for own in self._from_one_search(x, counts, method)]

    def _plain(self, k: int) -> Any:
        if k not in self._fits:
            self._fits[k] = copy.copy(self.estimator)
            self._fits[k].n_neighbors = k
            self._fits[k].fit(self._x, self._y)
        return self._fits[k]

    def _searches_a_euclidean_tree(self, k: int) -> bool:
        """The library chooses by the parameters and the data's shape, so one fit answers for later ones."""
        key = repr((type(self.estimator), vars(self.estimator), k, self._x.shape))
        if key not in self._euclidean_trees:
            fit = self._plain(k)
            self._euclidean_trees[key] = fit.effective_metric_ == "euclidean" and fit._fit_method != "brute"
        return self._euclidean_trees[key]

    def _nearest(self, k: int, x: Any, count: int) -> tuple[Array, Index]:
        """To find a good share of few rows, sorting them all is faster than growing and searching a tree."""
        rows = len(self._y)
        plain = all(
            type(own) is np.ndarray and own.dtype == float and np.isfinite(own).all() for own in (x, self._x)
        )
        if not (
            plain
            and rows <= 8 * count
            and rows * len(x) <= 2**20
            # Only the order is sure to be the library's, not the last bits of the distances.
            and self.estimator.weights == "uniform"
            and self._searches_a_euclidean_tree(k)
        ):
            return cast(tuple[Array, Index], self._plain(k).kneighbors(x, count))
        from scipy.spatial.distance import cdist  # scikit-learn has imported it by now.

        distances = cdist(x, self._x)
        nearest = distances.argsort(axis=1)[:, :count]
        return np.take_along_axis(distances, nearest, axis=1), nearest

    def _from_one_search(self, x: Any, counts: list[int], method: Method) -> Iterator[Any]:
        rows = len(self._y)
        distances, nearest = self._nearest(counts[-1], x, min(counts[-1] + 1, rows))
        labels = self._labels[nearest]
        tied = _ties(distances, labels, complete=nearest.shape[1] == rows)
        weights = _inverse(distances) if self.estimator.weights == "distance" else None
        answers: Iterator[tuple[Any, Mask | bool]]
        if self._classes is None:
            answers = _means(labels, weights, counts)
        else:
            answers = _votes(labels, weights, counts, self._classes, method)
        for k, (found, close) in zip(counts, answers, strict=True):
            doubtful = tied[:, k - 1] | close
            if doubtful.any():
                # Brute force works on blocks of points, so its choice may depend on the other points.
                again = slice(None) if self._plain(k)._fit_method == "brute" else doubtful
                found[again] = getattr(self._plain(k), method)(x[again])
            yield found


def _ties(distances: Array, labels: Any, *, complete: bool) -> Mask:
    """Whether it matters that a neighbour and the next are equally far. (point, neighbour)

    It does not if all at that distance are known and have one label, as copies of a row do.
    """
    level = np.zeros(distances.shape, bool)
    level[:, :-1] = ~(distances[:, 1:] > distances[:, :-1] * (1 + TIE))
    if not level.any():
        return level
    mixed = np.zeros_like(level)
    mixed[:, :-1], mixed[:, -1] = level[:, :-1] & (labels[:, 1:] != labels[:, :-1]), not complete
    # Each stretch of neighbours at one distance gets a number. The last in a row always ends one.
    stretch = np.cumsum(~level).reshape(level.shape) - ~level
    return np.asarray(level & (np.bincount(stretch.ravel(), mixed.ravel()) > 0)[stretch])


def _inverse(distances: Array) -> Array:
    """A point that lies on training rows takes only those."""
    with np.errstate(divide="ignore"):
        weights = 1 / distances
    return np.where(np.isinf(weights[:, :1]), np.isinf(weights), weights)


def _means(labels: Array, weights: Array | None, counts: list[int]) -> Iterator[tuple[Array, bool]]:
    """Each is summed on its own: a running sum would differ from a plain fit in the last bit."""
    weighted = labels if weights is None else labels * weights
    for k in counts:
        yield weighted[:, :k].sum(axis=1) / (k if weights is None else weights[:, :k].sum(axis=1)), False


def _votes(
    labels: Any, weights: Array | None, counts: list[int], classes: Any, method: Method
) -> Iterator[tuple[Any, Mask | bool]]:
    """The answer for each count, and the points at which rounding might decide the vote."""
    votes, points = np.zeros((len(labels), len(classes))), np.arange(len(labels))
    for k in range(1, counts[-1] + 1):
        votes[points, labels[:, k - 1]] += 1 if weights is None else weights[:, k - 1]
        if k not in counts:
            continue
        if method == "predict_proba":
            yield votes / votes.sum(axis=1, keepdims=True), False
        elif weights is None:
            yield classes[votes.argmax(axis=1)], False
        else:
            leading = votes >= votes.max(axis=1, keepdims=True) * (1 - TIE)
            yield classes[votes.argmax(axis=1)], leading.sum(axis=1) > 1
