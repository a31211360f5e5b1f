"""Powers of the inputs, and orthogonal polynomials.

Powers of x lose every digit by degree 20, so fits work in products of Legendre polynomials on the
input interval, which span the same functions. Penalties still mean the coefficients of the powers.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Interval
from biasvar.linalg.conversion import Conversion, Term
from biasvar.linalg.family import Family, Products

Recurrence = Callable[[int], tuple[float, float]]
"""j -> (a, b) in Q_j(t) = a t Q_{j-1}(t) - b Q_{j-2}(t)."""


def legendre(j: int) -> tuple[float, float]:
    return (2 * j - 1) / j, (j - 1) / j


def chebyshev(j: int) -> tuple[float, float]:
    return (2, 1) if j > 1 else (1, 0)


Categories = tuple[int | None, ...]
"""For each input, the category that it is a 0/1 indicator of, or None. Indicators take no powers."""


def count_terms(degree: int, categories: Categories, interactions: bool) -> int:
    """The number of features beside the constant."""
    numeric = categories.count(None)
    if not interactions:
        return degree * numeric + min(degree, 1) * (len(categories) - numeric)
    # ways[j] counts the products of j indicators, each of another category.
    ways = [1]
    for size in Counter(category for category in categories if category is not None).values():
        ways = [same + size * fewer for same, fewer in zip([*ways, 0], [0, *ways], strict=True)]
    return (
        sum(count * math.comb(degree - j + numeric, numeric) for j, count in enumerate(ways[: degree + 1]))
        - 1
    )


def list_terms(degree: int, categories: Categories, interactions: bool, constant: bool) -> tuple[Term, ...]:
    """Terms in order of total power, so that every lower degree is a prefix."""
    terms: list[Term] = [()] if constant else []
    products: list[tuple[int, ...]] = [()]
    for power in range(1, degree + 1):
        if interactions:
            products = [longer for product in products for longer in _extended(product, categories)]
            terms += [tuple(Counter(product).items()) for product in products]
        else:
            terms += [
                ((i, power),) for i, category in enumerate(categories) if category is None or power == 1
            ]
    return tuple(terms)


def _extended(product: tuple[int, ...], categories: Categories) -> list[tuple[int, ...]]:
    """The product times each input from its last one on. Two indicators of one category would give zero."""
    used = {categories[i] for i in product} - {None}
    return [
        (*product, i) for i in range(max(product, default=0), len(categories)) if categories[i] not in used
    ]


def _values(t: Array, degree: int, recurrence: Recurrence) -> Array:
    """(..., input) -> (power, input, ...)"""
    t = np.ascontiguousarray(np.moveaxis(t, -1, 0))
    values = np.empty((degree + 1, *t.shape))
    values[0] = 1
    for j in range(1, degree + 1):
        a, b = recurrence(j)
        np.multiply(t, values[j - 1], out=values[j])
        values[j] *= a
        if b:
            values[j] -= b * values[j - 2]
    return values


def _products(first: Array, others: Array, terms: tuple[Term, ...]) -> Array:
    """Multiply out each term. Its first factor is looked up in `first`, the rest in `others`.

    (power, input, ...) -> (..., term)
    """
    if first.shape[1] == 1:
        lowest = 0 if terms[:1] == ((),) else 1
        return np.moveaxis(first[lowest : lowest + len(terms), 0], 0, -1)
    columns = np.ones((len(terms), *first.shape[2:]))
    for column, term in zip(columns, terms, strict=True):
        for position, (i, power) in enumerate(term):
            column *= (others if position else first)[power, i]
    return np.moveaxis(columns, 0, -1)


@dataclass(frozen=True)
class Powers:
    """The change between powers and the working basis.

    Without a constant, the first factor of each working function is x P_{j-1}(x) in place of
    P_j(x). It vanishes at zero, as the powers do.
    """

    terms: tuple[Term, ...]
    interval: Interval
    degree: int
    constant: bool

    def working_columns(self, x: Array) -> Array:
        values = _values((x - self.interval.centre) / self.interval.radius, self.degree, legendre)
        if self.constant:
            return _products(values, values, self.terms)
        return _products(
            np.roll(values, 1, axis=0) * np.moveaxis(x / self.interval.reach, -1, 0), values, self.terms
        )

    def user_columns(self, x: Array) -> Array:
        values = _values(x, self.degree, lambda _: (1, 0))
        return _products(values, values, self.terms)

    @cached_property
    def to_user(self) -> Array:
        return self._conversion.matrix(to_user=True)

    @cached_property
    def from_user(self) -> Array:
        return self._conversion.matrix(to_user=False)

    def balanced(self, terms: int, points: int, lam: float, scales: tuple[float, ...]) -> tuple[Array, Array]:
        return self._balanced(terms, points, lam, scales)

    @cached_property
    def cancellation(self) -> Array:
        # Errors count both as the penalty sees them and as the data do.
        both = np.maximum(1, self.magnitudes[:, None] / self.magnitudes)
        return _worst(np.abs(self.to_user) @ np.abs(self.from_user) * both)

    @cached_property
    def stretch(self) -> Array:
        return _worst(np.linalg.norm(self.to_user, axis=0)[:, None] * np.abs(self.from_user))

    @cached_property
    def magnitudes(self) -> Array:
        return self.user_columns(self.interval.reach[None]).ravel()

    @cached_property
    def _conversion(self) -> Conversion:
        return Conversion(self.terms, self.interval, self.degree, self.constant)

    @cached_property
    def _balanced(self) -> Callable[[int, int, float, tuple[float, ...]], tuple[Array, Array]]:
        return lru_cache(1024)(self._conversion.balanced)


def _worst(matrix: Array) -> Array:
    """The largest entry of each leading block of an upper triangular matrix."""
    return np.maximum.accumulate(np.nan_to_num(np.triu(matrix).max(axis=0, initial=1), nan=np.inf))


def powers(terms: tuple[Term, ...], sizes: tuple[int, ...], interval: Interval, *, full_rank: bool) -> Family:
    """Products of powers of the inputs, fitted in the working basis."""
    degree = max((sum(power for _, power in term) for term in terms), default=0)
    change = Powers(terms, interval, degree, constant=terms[:1] == ((),))
    products = Products(terms, interval.centre, interval.radius, legendre) if change.constant else None
    return Family(
        sizes, lambda x, _: change.working_columns(x), change=change, full_rank=full_rank, products=products
    )


def orthogonal_columns(t: Array, terms: tuple[Term, ...], degree: int, recurrence: Recurrence) -> Array:
    """For inputs that are mapped to [-1, 1]. (..., input) -> (..., term)"""
    values = _values(t, degree, recurrence)
    return _products(values, values, terms)
