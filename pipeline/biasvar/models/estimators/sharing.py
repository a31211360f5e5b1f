"""Which cells of a grid a shortcut can fit together, and those fits in the shape of one estimator."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.models.estimators.shortcuts import SHORTCUTS
from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut
from biasvar.settings.axes import Axis


def _split(estimator: Any) -> tuple[Any, str, Any]:
    """A pipeline's transformers, its last step's prefix and that step. Any other is its own last step."""
    if type(estimator) is getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", None):
        name, last = estimator.steps[-1]
        return estimator[:-1] if len(estimator) > 1 else None, f"{name}__", last
    return None, "", estimator


def _shortcut(estimator: Any) -> tuple[type[Shortcut] | None, str]:
    """With the name under which the estimator takes the shortcut's parameter."""
    _, prefix, last = _split(estimator)
    kind = next((kind for kind in SHORTCUTS if kind.knows(last)), None)
    return kind, prefix + kind.parameter if kind else ""


def had_shortcut(estimator: Any) -> bool:
    """One that a release had too."""
    kind = _shortcut(estimator)[0]
    return kind is not None and kind.parameter != "alpha"


def lines(example: Any, axes: tuple[Axis, ...]) -> list[list[int]]:
    """All cells, in groups that differ only in the parameter of the example's shortcut."""
    return along(_shortcut(example)[1], axes)


def along(parameter: str, axes: tuple[Axis, ...]) -> list[list[int]]:
    """All cells, in groups that differ only in one parameter."""
    grid = np.arange(math.prod(len(axis.values) for axis in axes))
    for i, axis in enumerate(axes):
        if axis.label == parameter and not axis.idle:
            last = np.moveaxis(grid.reshape([len(own.values) for own in axes]), i, -1)
            return list(last.reshape(-1, len(axis.values)).tolist())
    return list(grid[:, None].tolist())


@dataclass(frozen=True)
class Line:
    """Cells that one shortcut serves."""

    kind: type[Shortcut]
    values: list[Any]
    """Of its parameter, distinct and ascending."""
    places: list[int]
    """Where each cell's value is among them."""

    @classmethod
    def of(cls, example: Any, cells: list[dict[str, Any]], method: Method) -> "Line | None":
        """The example is the first cell's estimator. None means that the cells need plain fits."""
        (kind, parameter), last = _shortcut(example), _split(example)[2]
        if kind is None or not hasattr(last, method) or not (kind.understands(last) and kind.accepts(last)):
            return None
        if len(cells) > 1 and parameter not in cells[0]:
            return None  # An axis has put another kind of step here.
        given = [cell.get(parameter, getattr(last, kind.parameter)) for cell in cells]
        if not all(map(kind.takes, given)):
            return None
        values = sorted(set(given), key=lambda value: value or math.inf)
        if len(values) == 1 and not kind.pays_alone:
            return None
        return cls(kind, values, [values.index(value) for value in given])

    @property
    def witnesses(self) -> list[int]:
        """The cells, by position, to hold against plain fits: the lowest value and a middling one."""
        return [self.places.index(place) for place in sorted({0, len(self.values) // 2})]


class Together:
    """An estimator that answers for each cell of a line in turn, so with that many times the rows."""

    def __init__(self, line: Line, estimator: Any) -> None:
        self._transformers, _, last = _split(estimator)
        setattr(last, line.kind.parameter, line.values[-1])
        self._shortcut, self._places = line.kind(last, line.values), line.places

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        self.classes_ = np.unique(y)
        if self._transformers is not None:
            x = self._transformers.fit_transform(x, y)
        self._shortcut.fit(x, y, **weights)

    def predict(self, x: Any) -> Any:
        return self._answers(x, "predict")

    def predict_proba(self, x: Any) -> Any:
        return self._answers(x, "predict_proba")

    def _answers(self, x: Any, method: Method) -> Any:
        if self._transformers is not None:
            x = self._transformers.transform(x)
        found = self._shortcut.predict(x, method)
        return np.concatenate([found[place] for place in self._places])
