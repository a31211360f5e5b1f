"""Powers of the inputs, and orthogonal polynomials.

Powers of x lose every digit by degree 20, so fits work in products of Legendre polynomials on the
input interval, which span the same functions. Penalties still mean the coefficients of the powers.
"""

import decimal
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.core.arrays import Array
from biasvar.core.bases.family import Family
from biasvar.core.sources import Interval

Term = tuple[tuple[int, int], ...]
"""A product of (input, power) factors, in order of input. The constant is the empty product."""

Exact = NDArray[np.object_]
"""Decimals."""

Recurrence = Callable[[int], tuple[float, float]]
"""j -> (a, b) in Q_j(t) = a t Q_{j-1}(t) - b Q_{j-2}(t)."""


def legendre(j: int) -> tuple[float, float]:
    return (2 * j - 1) / j, (j - 1) / j


def chebyshev(j: int) -> tuple[float, float]:
    return (2, 1) if j > 1 else (1, 0)


def count_terms(degree: int, dimension: int, interactions: bool) -> int:
    """The number of features beside the constant."""
    return math.comb(degree + dimension, degree) - 1 if interactions else degree * dimension


def list_terms(degree: int, dimension: int, interactions: bool, constant: bool) -> tuple[Term, ...]:
    """Terms in order of total power, so that every lower degree is a prefix."""
    terms: list[Term] = [()] if constant else []
    for power in range(1, degree + 1):
        if interactions:
            products = itertools.combinations_with_replacement(range(dimension), power)
            terms += [tuple(Counter(product).items()) for product in products]
        else:
            terms += [((i, power),) for i in range(dimension)]
    return tuple(terms)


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
        return np.moveaxis(first[len(first) - len(terms) :, 0], 0, -1)
    columns = np.ones((len(terms), *first.shape[2:]))
    for column, term in zip(columns, terms, strict=True):
        for position, (i, power) in enumerate(term):
            column *= (others if position else first)[power, i]
    return np.moveaxis(columns, 0, -1)


def _legendre_tables(low: float, high: float, degree: int) -> tuple[Exact, Exact]:
    """Column j holds the powers of x in P_j, and the Legendre coefficients of x**j."""
    with decimal.localcontext(prec=60):
        centre, radius = decimal.Decimal((low + high) / 2), decimal.Decimal((high - low) / 2)
        forward = np.full((degree + 2, degree + 1), decimal.Decimal(0))
        backward = forward.copy()
        forward[0, 0] = backward[0, 0] = decimal.Decimal(1)
        k = np.array([decimal.Decimal(j) for j in range(degree + 2)])
        up, down = radius * (k + 1) / (2 * k + 1), radius * k / (2 * k + 1)
        for j in range(1, degree + 1):
            last = forward[:, j - 1]
            times_t = (np.roll(last, 1) - centre * last) / radius
            forward[:, j] = ((2 * j - 1) * times_t - (j - 1) * forward[:, max(j - 2, 0)]) / j
            last = backward[:, j - 1]
            backward[:, j] = centre * last + np.roll(up * last, 1) + np.roll(down * last, -1)
    return forward, backward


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
        return _products(np.roll(values, 1, axis=0) * np.moveaxis(x / self._reach, -1, 0), values, self.terms)

    def user_columns(self, x: Array) -> Array:
        values = _values(x, self.degree, lambda _: (1, 0))
        return _products(values, values, self.terms)

    @cached_property
    def to_user(self) -> Array:
        return self._rounded(self._entries(to_user=True))

    @cached_property
    def from_user(self) -> Array:
        return self._rounded(self._entries(to_user=False))

    def exactly_to_user(self, working: Array) -> Array:
        decimals = np.vectorize(decimal.Decimal, otypes=[object])(working)
        product = np.full(working.shape, decimal.Decimal(0))
        with decimal.localcontext(prec=60):
            for row, column, value in self._entries(to_user=True):
                if column < len(working):
                    product[row] += value * decimals[column]
        return product.astype(float)

    @cached_property
    def cancellation(self) -> Array:
        scaled = np.abs(self.to_user) @ np.abs(self.from_user) * self.magnitudes[:, None] / self.magnitudes
        return np.maximum.accumulate(np.nan_to_num(scaled.max(axis=0, initial=1), nan=np.inf))

    @cached_property
    def magnitudes(self) -> Array:
        return self.user_columns(self._reach[None]).ravel()

    @cached_property
    def _reach(self) -> Array:
        reach: Array = np.maximum(np.abs(self.interval.low), np.abs(self.interval.high))
        return reach

    @cached_property
    def _tables(self) -> list[tuple[Exact, Exact]]:
        ends = zip(self.interval.low, self.interval.high, strict=True)
        return [_legendre_tables(low, high, self.degree) for low, high in ends]

    def _entries(self, *, to_user: bool) -> Iterator[tuple[int, int, decimal.Decimal]]:
        """Of the matrix whose columns are the terms, multiplied out factor by factor."""
        rows = {term: row for row, term in enumerate(self.terms)}
        tables = [forward if to_user else backward for forward, backward in self._tables]
        for column, term in enumerate(self.terms):
            sums = [[(i, k, tables[i][k, power]) for k in range(power + 1)] for i, power in term]
            if not self.constant:
                i, power = term[0]
                scale = decimal.Decimal(self._reach[i]) ** (-1 if to_user else 1)
                sums[0] = [(i, k + 1, tables[i][k, power - 1] * scale) for k in range(power)]
            for factors in itertools.product(*sums):
                row = rows[tuple((i, k) for i, k, _ in factors if k)]
                yield row, column, math.prod((value for _, _, value in factors), start=decimal.Decimal(1))

    def _rounded(self, entries: Iterator[tuple[int, int, decimal.Decimal]]) -> Array:
        matrix = np.zeros((len(self.terms), len(self.terms)))
        with decimal.localcontext(prec=60):
            for row, column, value in entries:
                matrix[row, column] = value
        return matrix


def powers(
    degrees: tuple[int, ...], interval: Interval, constant: bool, *, interactions: bool, full_rank: bool
) -> Family:
    dimension = len(interval.low)
    terms = list_terms(degrees[-1], dimension, interactions, constant)
    change = Powers(terms, interval, degrees[-1], constant)
    sizes = tuple(count_terms(degree, dimension, interactions) + constant for degree in degrees)
    return Family(sizes, lambda x, _: change.working_columns(x), change=change, full_rank=full_rank)


def first_inputs(degrees: tuple[int, ...], interval: Interval, constant: bool) -> Family:
    """The linear basis, worked in centred and scaled inputs."""
    terms = list_terms(1, len(interval.low), False, constant)[: degrees[-1] + constant]
    change = Powers(terms, interval, min(degrees[-1], 1), constant)
    return Family(
        tuple(degree + constant for degree in degrees), lambda x, _: change.working_columns(x), change=change
    )


def orthogonal(
    degrees: tuple[int, ...], interval: Interval, constant: bool, *, recurrence: Recurrence, full_rank: bool
) -> Family:
    dimension = len(interval.low)
    terms = list_terms(degrees[-1], dimension, False, constant)

    def columns(x: Array) -> Array:
        values = _values((x - interval.centre) / interval.radius, degrees[-1], recurrence)
        return _products(values, values, terms)

    sizes = tuple(degree * dimension + constant for degree in degrees)
    return Family(sizes, lambda x, _: columns(x), full_rank=full_rank)
