"""What the rest of the core needs to know about a basis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Sample

BALANCED_TERMS = 64
"""`Change.balanced` works in decimals, which is too slow beyond this size."""

Columns = Callable[[Array, Sample], Array]
"""Features at some points, for the replicates of a sample.

(replicate | 1, point, input) -> (replicate | 1, point, term)
"""


class Change(Protocol):
    """The link from a well-conditioned working basis to the basis that the user named."""

    def user_columns(self, x: Array) -> Array: ...

    @property
    def to_user(self) -> Array:
        """Upper triangular C with user coefficients = C @ working coefficients."""

    @property
    def from_user(self) -> Array:
        """The inverse of C, computed on its own so that both are correctly rounded."""

    def balanced(self, terms: int, points: int, lam: float, scales: tuple[float, ...]) -> tuple[Array, Array]:
        """A nested basis, near orthonormal for data and ridge penalty together, in working and user terms."""

    @property
    def cancellation(self) -> Array:
        """By how much a round trip through C can magnify rounding errors, for each leading block."""

    @property
    def stretch(self) -> Array:
        """The same for errors of the size of a whole column of C, as a fit past p = m makes them."""

    @property
    def magnitudes(self) -> Array:
        """The largest value of each of the user's features on the input interval."""


@dataclass(frozen=True)
class Products:
    """Features that are products of orthogonal polynomials, in a form that compiled code can evaluate."""

    terms: tuple[tuple[tuple[int, int], ...], ...]
    """Each as (input, power) factors. The first is the constant."""
    centre: Array
    radius: Array
    recurrence: Callable[[int], tuple[float, float]]

    @cached_property
    def steps(self) -> tuple[Index, Array]:
        """Term j is a t[input] × parent − b × grandparent. Rows of (input, parent, grandparent); (a, b)."""
        position = {term: j for j, term in enumerate(self.terms)}
        links, factors = np.zeros((len(self.terms), 3), np.int64), np.zeros((len(self.terms), 2))
        for j, (*others, (i, power)) in enumerate(self.terms[1:], 1):
            lower = [(*others, (i, k)) if k > 0 else tuple(others) for k in (power - 1, power - 2)]
            links[j], factors[j] = (i, position[lower[0]], position[lower[1]]), self.recurrence(power)
        return links, factors


@dataclass(frozen=True)
class Family:
    """Nested models: the one at the i-th degree uses the first `sizes[i]` columns.

    A basis that does not nest is a list of families with one size each.
    """

    sizes: tuple[int, ...]
    columns: Columns
    shared: bool = True
    """Whether the features are the same functions in every replicate."""
    change: Change | None = None
    full_rank: bool = False
    """Whether theory guarantees full rank, so that no singular value may be dropped."""
    products: Products | None = None
    """The same features as `columns`, if they have this form."""


def with_constant(features: Array, constant: bool) -> Array:
    """Put a column of ones first, if the model has a constant. (..., term) -> (..., term)"""
    if not constant:
        return features
    return np.concatenate([np.ones((*features.shape[:-1], 1)), features], axis=-1)


def nested(features: Columns, degrees: tuple[int, ...], constant: bool, *, shared: bool = True) -> Family:
    """The family whose model of degree n has the first n features."""
    sizes = tuple(degree + constant for degree in degrees)
    return Family(sizes, lambda x, sample: with_constant(features(x, sample), constant), shared)
