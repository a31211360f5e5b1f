"""What every way of fitting provides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.data.samples import Sample


def _nowhere() -> Mask:
    return np.zeros((), bool)


@dataclass(frozen=True)
class Fits:
    """One fitted function per degree, λ and replicate. Lists run over degrees."""

    predict: Callable[[Array], list[Array]]
    """(replicate | 1, point, input) -> per degree (lam, point, replicate)"""
    train_error: Array  # (degree, lam, replicate); the masks broadcast to this
    working: list[Array] = field(default_factory=list)  # (lam, term, replicate), in the working basis
    coef: list[Array] = field(default_factory=list)  # the same in the user's basis, if they were asked for
    failed: Mask = field(default_factory=_nowhere)
    deficient: Mask = field(default_factory=_nowhere)
    suspect: Mask = field(default_factory=_nowhere)
    """Fits that may have lost digits."""
    swamped: Mask = field(default_factory=_nowhere)
    """Fits that have lost them for certain."""
    shaken: Callable[[Index, int], "Fits"] | None = None
    """Fits some replicates again, at the first few λ, with rounding errors added."""


class Learner(Protocol):
    def fit(self, sample: Sample) -> Fits: ...


def mean_squared_errors(predictions: list[Array], y: Array) -> Array:
    """Per degree (lam, point, replicate), against (replicate, point) -> (degree, lam, replicate)"""
    return np.array([((fitted - y.T) ** 2).mean(axis=1) for fitted in predictions])
