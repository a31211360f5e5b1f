"""Smooth penalties g(w). Coefficients are the last axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from biasvar.arrays import EPS, Array


class Differentiable(Protocol):
    def gradient(self, w: Array) -> Array: ...


class Curved(Differentiable, Protocol):
    """Convex, and a homogeneous polynomial of degree four."""

    def value(self, w: Array) -> Array: ...

    def curvature_root(self, w: Array) -> Array:
        """Rows S whose SᵀS is the Hessian. (..., term) -> (..., row, term)"""


def diagonal(entries: Array) -> Array:
    """(..., term) -> (..., term, term)"""
    return entries[..., None] * np.eye(entries.shape[-1])


class Ridge:
    def gradient(self, w: Array) -> Array:
        return w


class Quartic:
    def value(self, w: Array) -> Array:
        return np.asarray(np.vecdot(w * w, w * w))

    def gradient(self, w: Array) -> Array:
        return 4 * w * w * w

    def curvature_root(self, w: Array) -> Array:
        return diagonal(12**0.5 * w)


class SquaredRidge:
    def value(self, w: Array) -> Array:
        return np.asarray(np.vecdot(w, w) ** 2)

    def gradient(self, w: Array) -> Array:
        return np.asarray(4 * np.vecdot(w, w)[..., None] * w)

    def curvature_root(self, w: Array) -> Array:
        length = np.linalg.norm(w, axis=-1, keepdims=True)
        return np.concatenate([diagonal(2 * length * np.ones_like(w)), 8**0.5 * w[..., None, :]], axis=-2)


class Root(NamedTuple):
    rows: Array
    """Independent rows U whose UᵀU is the matrix. (row, term)"""
    delicate: bool
    """Whether the matrix is so ill conditioned that taking its root may have cost digits."""


@dataclass(frozen=True)
class Tikhonov:
    matrix: Array

    def gradient(self, w: Array) -> Array:
        return 2 * w @ self.matrix[: w.shape[-1], : w.shape[-1]]

    def root(self, magnitudes: Array, free_constant: bool, perturb: Callable[[Array], Array]) -> Root:
        """Of the leading block for features of these magnitudes. The block may be singular."""
        terms = len(magnitudes)
        block = self.matrix[:terms, :terms].copy()
        if free_constant:
            block[0] = block[:, 0] = 0
        used = np.flatnonzero(np.diagonal(block) > 0)
        if not len(used):
            return Root(np.zeros((0, terms)), delicate=False)
        scale = np.sqrt(np.diagonal(block)[used])
        block = block[np.ix_(used, used)] / scale / scale[:, None]
        values = np.linalg.eigvalsh(block)
        values = values[values >= 4 * terms * EPS * values[-1]]
        factor = _cholesky(perturb(block), len(values), scale / magnitudes[used])
        rows = np.zeros((len(factor), terms))
        rows[:, used] = factor * scale
        return Root(rows, delicate=bool(values[0] < 1e-6 * values[-1]))


def _cholesky(block: Array, rank: int, strengths: Array) -> Array:
    """Up to `rank` rows of a root of a semidefinite matrix with a unit diagonal.

    The terms that the penalty holds most strongly are eliminated first, as far as that is stable. Later
    rows are then exactly zero in them, where a rounding error would outweigh the weaker terms.
    """
    rows, remaining = np.zeros((rank, len(block))), np.diagonal(block).copy()
    waiting = np.ones(len(block), bool)
    for k in range(rank):
        largest = remaining[waiting].max()
        if largest <= 0:
            return rows[:k]
        j = np.where(waiting & (remaining >= 0.05 * largest), strengths, -1).argmax()
        rows[k] = (block[j] - rows[:k, j] @ rows[:k]) * waiting / np.sqrt(remaining[j])
        remaining -= rows[k] ** 2
        waiting[j] = False
    return rows
