"""Smooth penalties g(w). Coefficients are the last axis."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from biasvar.arrays import EPS, Array, triangular_factor


class Differentiable(Protocol):
    def gradient(self, w: Array) -> Array: ...


class Curved(Differentiable, Protocol):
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


@dataclass(frozen=True)
class Tikhonov:
    matrix: Array

    def gradient(self, w: Array) -> Array:
        return 2 * w @ self.matrix[: w.shape[-1], : w.shape[-1]]

    def root(self, terms: int, free_constant: bool) -> Array:
        """Upper triangular U with UᵀU the leading block, which may be singular."""
        block = self.matrix[:terms, :terms].copy()
        if free_constant:
            block[0] = block[:, 0] = 0
        scale = np.sqrt(np.diagonal(block))
        divisor = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(block / divisor / divisor[:, None])
        values[values < 4 * terms * EPS * values.max(initial=0)] = 0
        return triangular_factor((vectors * np.sqrt(values)).T * scale)
