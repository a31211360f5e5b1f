"""Between a study's class numbers and a classifier's own labels and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.raw import length
from biasvar.data.samples import one_hot
from biasvar.models.estimators import parts
from biasvar.stats.losses.loss import Answer


class Classifier:
    """An estimator that takes class numbers, and gives a flat row of all classes for each point."""

    def __init__(self, estimator: Any, classes: tuple[Any, ...], answer: Answer, cells: int = 1) -> None:
        """An estimator that stands for several cells answers for each in turn."""
        self.estimator, self._classes, self._answer, self._cells = estimator, classes, answer, cells
        self._numbers: dict[Any, int] = {}
        self._present: list[int] = []
        self._only_class: int | None = None

    def fit(self, x: Any, y: Array, **arguments: Any) -> None:
        present, compact = np.unique(y.astype(int), return_inverse=True)
        self._present = present.tolist()
        if parts.needs_codes(self.estimator):
            self._numbers, labels = dict(enumerate(self._present)), np.arange(len(present))
        else:
            self._numbers = {label: number for number, label in enumerate(self._classes)}
            labels = np.array([self._classes[number] for number in present])
        try:
            self.estimator.fit(x, labels[compact], **arguments)
        except Exception:
            if len(present) > 1:
                raise
            # Many classifiers refuse a single class, although there is only one thing to predict.
            self._only_class = self._present[0]
        if len(present) == 1 and (
            len(getattr(self.estimator, "classes_", ())) == 1 or parts.needs_codes(self.estimator)
        ):
            # Others accept it, and then give two columns of probabilities for their one class.
            self._only_class = self._present[0]

    def predict(self, x: Any) -> Array:
        return self._by(self._method, x)

    @property
    def _method(self) -> str:
        return "predict" if self._answer == "class" else "predict_proba"

    def respond(self, x: Any, methods: Sequence[str]) -> Array | None:
        """By the first of these methods that the estimator has, or None if `predict` uses that too."""
        method = next((name for name in methods if hasattr(self.estimator, name)), methods[0])
        return None if method == self._method else self._by(method, x)

    def _by(self, method: str, x: Any) -> Array:
        rows = self._cells * length(x)
        if self._only_class is not None:
            return one_hot(np.full(rows, float(self._only_class)), len(self._classes))
        if method == "decision_function":
            given = np.asarray(self.estimator.decision_function(x), float).reshape(rows, -1)
            given = np.c_[-given, given] if given.shape[1] == 1 else given
            found = np.full((rows, len(self._classes)), given.min() - 1)
            found[:, self._columns(given.shape[1])] = given
            return found
        if method == "predict":
            labels, places = np.unique(np.reshape(self.estimator.predict(x), rows), return_inverse=True)
            return one_hot(np.array(self._numbered(labels), float)[places], len(self._classes))
        given = np.asarray(self.estimator.predict_proba(x), float)
        totals = given.sum(axis=-1, keepdims=True)
        if given.ndim != 2 or given.min(initial=0) < 0 or (np.abs(totals - 1) > 1e-4).any():
            raise ValueError("predict_proba must give a row of probabilities that add up to 1 for each point")
        places = np.full(len(self._classes), -1)
        places[self._columns(given.shape[1])] = np.arange(given.shape[1])
        found = given.reshape(rows, -1).take(places, axis=1, mode="clip")
        found[:, places < 0] = 0
        # Single precision leaves sums that miss 1 in the seventh digit.
        found /= totals
        return found

    def _columns(self, count: int) -> list[int]:
        """Those of `classes_`, or else the classes that were seen. A network has a column for every class,
        whichever it saw."""
        columns = self._present
        if hasattr(self.estimator, "classes_"):
            columns = self._numbered(self.estimator.classes_)
        if len(columns) < count == len(self._classes):
            columns = list(range(count))
        if len(columns) != count:
            raise ValueError(f"predict_proba gave {count} columns for {len(columns)} classes")
        return columns

    def _numbered(self, labels: Any) -> list[int]:
        labels = np.asarray(labels).tolist()
        if unknown := [label for label in labels if label not in self._numbers]:
            raise ValueError(
                f"it gave {unknown[0]!r}, which is none of the classes. This loss needs a classifier"
            )
        return [self._numbers[label] for label in labels]
