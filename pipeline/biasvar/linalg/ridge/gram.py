"""Solving (G + λ) α = y for one large Gram matrix G as it grows, with as few factorisations as will do."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from biasvar.arrays import Array
from biasvar.linalg.problem import Cholesky, Factor

REFINE_CONDITION = 1e6

SERIES_TOLERANCE = 1e-14
"""A series ends at a term this much smaller than its first. A factorisation of its own is no more exact."""

Inverse = Callable[[Array], Array]
"""Applies (G + λ)⁻¹ to rows. (design, lam, column, point) -> the same"""


class Solved(NamedTuple):
    alpha: Array  # (design, lam, column, point)
    condition: (
        Array  # (design,): of G itself, which shows its rank. Up to REFINE_CONDITION it may be a bound.
    )
    inverse: Inverse | None
    """Always there if a condition is above REFINE_CONDITION. It holds until the next size is solved."""


def in_lapack(lower: Array, shift: float) -> Factor:
    factor = np.empty_like(lower)

    def renew() -> None:
        np.copyto(factor, lower)
        factor.T.reshape(-1)[:: len(factor) + 1] += shift
        if lapack.dpotrf(factor, lower=1, overwrite_a=1, clean=0)[1]:
            factor[-1, -1] = np.nan

    def solve(y: Array) -> Array:
        solved: Array = blas.dtrsv(factor, blas.dtrsv(factor, y, lower=1), lower=1, trans=1, overwrite_x=1)
        return solved

    return Factor(factor, renew, solve)


def solutions(
    design: Array, labels: Array, sizes: tuple[int, ...], lams: Array, cholesky: Cholesky
) -> Iterator[Solved]:
    """For each size. (1, point, term), (1, point, column)"""
    _, points, width = labels.shape
    lower, done, inverse_norm = np.zeros((points, points), order="F"), 0, np.inf
    room = cache(partial(cholesky, lower))
    for size in sizes:
        blas.dsyrk(1.0, design[0, :, done:size].T, 1.0, lower, trans=1, lower=1, overwrite_c=1)
        done, factors = size, _Factors(lower, room)
        # More columns never lower an eigenvalue, so the norm of an earlier inverse bounds this one's.
        condition = lower.trace() * inverse_norm
        if not condition <= REFINE_CONDITION:
            condition, inverse_norm = _condition(factors)
        inverse = factors.inverse(lams) if not condition <= REFINE_CONDITION or width > 1 else None
        if inverse:
            alpha = inverse(np.broadcast_to(labels.mT, (1, len(lams), width, points)))
        else:
            alpha = _by_series(factors, labels[0, :, 0], lams)[None, :, None]
        yield Solved(alpha, np.array([np.inf if factors.failed else condition]), inverse)


class _Factors(dict[float, Factor]):
    """The Cholesky factor of G + λ for each λ, made when it is first asked for."""

    def __init__(self, lower: Array, room: Callable[[float], Factor]) -> None:
        self.lower, self._room, self.failed = lower, room, False

    def __missing__(self, lam: float) -> Factor:
        self[lam] = self._room(float(lam))
        self[lam].renew()
        self.failed |= not self[lam].lower[-1, -1] > 0
        return self[lam]

    def inverse(self, lams: Array) -> Inverse:
        def apply(rows: Array) -> Array:
            solved = [
                self[lam].solve(own[0])[None]
                if len(own) == 1
                else lapack.dpotrs(self[lam].lower, own.T, lower=1)[0].T
                for lam, own in zip(lams, rows[0], strict=True)
            ]
            return np.array(solved)[None]

        return apply


def _condition(factors: _Factors) -> tuple[float, float]:
    """Of G, as LAPACK estimates it in the 1-norm, and the norm of its inverse."""
    factor = factors[0.0].lower
    norm = blas.dsymv(1.0, np.abs(factors.lower), np.ones(len(factor)), lower=1).max()
    if factors.failed or not np.isfinite(norm):
        return np.inf, np.inf
    condition = np.reciprocal(lapack.dpocon(factor, norm, uplo="L")[0])
    return condition, condition / norm


def _by_series(factors: _Factors, y: Array, lams: Array) -> Array:
    """With A = G + λ₀, (A + δ)⁻¹y is the sum of (−δA⁻¹)ᵏA⁻¹y, and each partial sum errs by less than the
    next term. A term costs two triangular solves, so the smallest λ's factor serves all that lie near it.

    (lam, point)
    """
    solve, gaps = factors[lams[0]].solve, lams - lams[0]
    terms = [solve(y)]
    alpha, served = np.empty((len(lams), len(y))), 1
    alpha[0], first = terms[0], blas.dnrm2(terms[0])
    if len(lams) > 1 and first > 0:
        # A factorisation takes about as long as this many terms.
        worth, second = min(len(y) // 16, 40), solve(terms[0] / first)
        near = int(np.count_nonzero(gaps * blas.dnrm2(second) < SERIES_TOLERANCE ** (1 / worth) / 2))
        if near > 1 and (step := -gaps[near - 1]):
            terms.append(step * second * first)
            while blas.dnrm2(terms[-1]) > SERIES_TOLERANCE * first and len(terms) <= 2 * worth:
                terms.append(solve(step * terms[-1]))
            if blas.dnrm2(terms[-1]) <= SERIES_TOLERANCE * first:
                served = near
                alpha[:near] = np.vander(gaps[:near] / -step, len(terms), increasing=True) @ terms
    for j in range(served, len(lams)):
        alpha[j] = factors[lams[j]].solve(y)
    return alpha
