"""The matrices between powers of the inputs and the working basis, worked out in decimals.

Their entries are huge and alternate in sign, so any product with them cancels many digits.
"""

import decimal
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array
from biasvar.data.samples import Interval
from biasvar.linalg.family import BALANCED_TERMS

Term = tuple[tuple[int, int], ...]
"""A product of (input, power) factors, in order of input. The constant is the empty product."""

Exact = NDArray[np.object_]


def _legendre_tables(centre: Decimal, radius: Decimal, degree: int) -> tuple[Exact, Exact]:
    """Column j holds the powers of x in P_j, and the Legendre coefficients of x**j."""
    forward = np.full((degree + 2, degree + 1), Decimal(0))
    backward = forward.copy()
    forward[0, 0] = backward[0, 0] = Decimal(1)
    k = np.array([Decimal(j) for j in range(degree + 2)])
    up, down = radius * (k + 1) / (2 * k + 1), radius * k / (2 * k + 1)
    for j in range(1, degree + 1):
        last = forward[:, j - 1]
        times_t = (np.roll(last, 1) - centre * last) / radius
        forward[:, j] = ((2 * j - 1) * times_t - (j - 1) * forward[:, max(j - 2, 0)]) / j
        last = backward[:, j - 1]
        backward[:, j] = centre * last + np.roll(up * last, 1) + np.roll(down * last, -1)
    return forward, backward


@dataclass(frozen=True)
class Conversion:
    terms: tuple[Term, ...]
    interval: Interval
    degree: int
    constant: bool

    def matrix(self, *, to_user: bool) -> Array:
        matrix = np.zeros((len(self.terms), len(self.terms)))
        with decimal.localcontext(prec=self._digits):
            for row, column, value in self._entries(to_user=to_user):
                matrix[row, column] = value
        return matrix

    def balanced(self, terms: int, points: int, lam: float, scales: tuple[float, ...]) -> tuple[Array, Array]:
        """Gram-Schmidt on the working basis, under points·‖v‖² + λ‖scales × Cv‖², in both bases."""
        with decimal.localcontext(prec=self._digits):
            user = np.full((terms, terms), Decimal(0))
            for row, column, value in self._entries(to_user=True):
                if column < terms:
                    user[row, column] = value
            working = np.eye(terms, dtype=object) * Decimal(1)
            strengths = np.array([Decimal(lam) * Decimal(scale) ** 2 for scale in scales])
            for j in range(terms):
                own = slice(j + 1)
                products = points * (working[own, j] @ working[own, j:])
                products += (strengths[own] * user[own, j]) @ user[own, j:]
                for basis in (working, user):
                    basis[own, j + 1 :] -= np.outer(basis[own, j], products[1:] / products[0])
                    basis[own, j] /= products[0].sqrt()
        return working.astype(float), user.astype(float)

    @cached_property
    def _digits(self) -> int:
        """Enough for the square of the largest entry, and for the largest λ."""
        growth = np.log10(np.maximum(1, 6 * np.maximum(1, self.interval.reach) / self.interval.radius)).max()
        return 150 + math.ceil(2 * min(self.degree, BALANCED_TERMS) * float(growth))

    @cached_property
    def _tables(self) -> list[tuple[Exact, Exact]]:
        ends = zip(self.interval.centre, self.interval.radius, strict=True)
        return [_legendre_tables(Decimal(centre), Decimal(radius), self.degree) for centre, radius in ends]

    def _entries(self, *, to_user: bool) -> Iterator[tuple[int, int, Decimal]]:
        """Of the matrix whose columns are the terms, multiplied out factor by factor."""
        rows, reach = {term: row for row, term in enumerate(self.terms)}, self.interval.reach
        tables = [forward if to_user else backward for forward, backward in self._tables]
        for column, term in enumerate(self.terms):
            sums = [[(i, k, tables[i][k, power]) for k in range(power + 1)] for i, power in term]
            if not self.constant:
                i, power = term[0]
                scale = Decimal(reach[i]) ** (-1 if to_user else 1)
                sums[0] = [(i, k + 1, tables[i][k, power - 1] * scale) for k in range(power)]
            for factors in itertools.product(*sums):
                row = rows[tuple((i, k) for i, k, _ in factors if k)]
                yield row, column, math.prod((value for _, _, value in factors), start=Decimal(1))
