"""What every way of fitting provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.data.samples import Sample


def _nowhere() -> Mask:
    return np.zeros((), bool)


@dataclass(frozen=True)
class Fits:
    """One fitted function per cell and replicate.

    Cells lie in rows and columns, as `Setup.shape` says; for a basis these are degrees and λ. Lists run over
    rows.
    """

    predict: Callable[[Array], list[Array]]
    """(replicate | 1, point, input) -> per row (column, point, replicate)"""
    train_error: Array  # (row, column, replicate); the masks broadcast to this
    working: list[Array] = field(default_factory=list)  # (column, term, replicate), in the working basis
    coef: list[Array] = field(default_factory=list)  # the same in the user's basis, if they were asked for
    output_coef: list[Array] = field(default_factory=list)  # with several outputs, which are a last axis
    failed: Mask = field(default_factory=_nowhere)
    deficient: Mask = field(default_factory=_nowhere)
    suspect: Mask = field(default_factory=_nowhere)
    """Fits that may have lost digits."""
    digits_lost: Mask = field(default_factory=_nowhere)
    """Fits that have lost them for certain."""
    perturbed: Callable[[Index, int], "Fits"] | None = None
    """Fits some replicates again, in the first few columns, with rounding errors added."""
    estimators: list[Any] = field(default_factory=list)
    """The fitted objects of another library, where they were asked for."""
    respond: Callable[[Array, Sequence[str]], list[Array]] | None = None
    """As `predict` at (point, input), by the first of these methods that a classifier has."""
    statistics: Callable[[], Array] | None = None
    """The user's own, of each fit. (row, column, statistic, replicate)"""


class Learner(Protocol):
    def fit(self, sample: Sample) -> Fits: ...


def mean_squared_errors(predictions: list[Array], y: Array) -> Array:
    """Per row (column, point, replicate), against (replicate, point) -> (row, column, replicate)"""
    return np.array([((fitted - y.T) ** 2).mean(axis=1) for fitted in predictions])
