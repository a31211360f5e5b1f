"""Statistics that merge. Replicates are the last axis of what they are made from.

They hold centred moments, updated pairwise, because raw power sums cancel.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array


class Statistic(Protocol):
    def merge(self, later: Self) -> Self: ...


Summary = dict[str, Any]
"""All that is known of a run of replicates: named `Statistic` values."""


def merge(earlier: Summary, later: Summary) -> Summary:
    """Bits depend on the order of merging, so callers follow a fixed tree.

    An older checkpoint may lack a statistic, which is then left out.
    """
    with np.errstate(all="ignore"):
        return {name: statistic.merge(later[name]) for name, statistic in earlier.items() if name in later}


@dataclass(frozen=True)
class Spread:
    """Mean and summed squared deviations, element by element."""

    count: int
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, values: Array) -> Spread:
        mean = values.mean(axis=-1)
        centred = values - mean[..., None]
        return cls(values.shape[-1], mean, np.einsum("...k,...k->...", centred, centred))

    def merge(self, later: Spread) -> Spread:
        count, gap = self.count + later.count, later.mean - self.mean
        scatter = self.scatter + later.scatter + gap * gap * (self.count * later.count / count)
        return Spread(count, self.mean + gap * (later.count / count), scatter)

    @property
    def variance(self) -> Array:
        return self.scatter / (self.count - 1)

    @property
    def sem(self) -> Array:
        return np.sqrt(self.variance / self.count)


@dataclass(frozen=True)
class Mean:
    count: int
    mean: Array

    def merge(self, later: Mean) -> Mean:
        count = self.count + later.count
        return Mean(count, self.mean + (later.mean - self.mean) * (later.count / count))


@dataclass(frozen=True)
class Peak:
    value: Array

    def merge(self, later: Peak) -> Peak:
        return Peak(np.maximum(self.value, later.value))


@dataclass(frozen=True)
class Tally:
    value: NDArray[np.int64]

    def merge(self, later: Tally) -> Tally:
        return Tally(self.value + later.value)


@dataclass(frozen=True)
class Kept:
    """The values of single replicates."""

    value: Array

    def merge(self, later: Kept) -> Kept:
        return Kept(np.concatenate([self.value, later.value], axis=-1)) if later.value.size else self
