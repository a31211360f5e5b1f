"""Array types, and the few operations on them that the whole core shares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Index = NDArray[np.integer[Any]]

Function = Callable[[Array], Array]
"""A function of the inputs: (..., input) -> (...)."""

EPS = float(np.finfo(np.float64).eps)

TIE = 1e-9
"""Scores this close to the highest are tied with it, so that rounding does not choose a class."""


def chunks(total: int, length: int) -> Iterator[slice]:
    """Consecutive slices of at most `length` (but at least one) that cover `total` items."""
    length = max(1, length)
    return (slice(start, min(start + length, total)) for start in range(0, total, length))


def squared_norms(vectors: Array) -> Array:
    """(..., coordinate, vector) -> (..., vector)"""
    norms: Array = np.einsum("...ij,...ij->...j", vectors, vectors)
    return norms


def triangular_factor(matrix: Array, *, spent: bool = False) -> Array:
    """The R of a QR, which may overwrite a `spent` matrix.

    (..., row, column) -> (..., min(row, column), column)
    """
    if matrix.ndim == 2 and min(matrix.shape) > 256:
        from scipy.linalg import lapack

        # Its recursive panels make it twice as fast as NumPy's on a large matrix.
        return np.asarray(np.triu(lapack.dgeqrt(96, matrix, overwrite_a=spent)[0][: min(matrix.shape)]))
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def highest(scores: Array, axis: int = -1) -> Array:
    """1 for the class of the highest score. Tied classes share it, so their order does not matter."""
    top = scores >= scores.max(axis=axis, keepdims=True) - TIE
    return np.asarray(top / top.sum(axis=axis, keepdims=True))


def alike(predictions: Sequence[Array]) -> bool:
    """To rounding, since threads may add in any order."""
    first = predictions[0]
    allowed = 1e-9 * np.abs(first[np.isfinite(first)]).max(initial=0)
    return all(np.allclose(other, first, rtol=0, atol=allowed, equal_nan=True) for other in predictions[1:])


def chance_of_highest(scores: Array, chances: Array) -> Array:
    """The sum of `highest(scores) * chances` over the last axis."""
    few = scores.shape[-1] <= 16
    # NumPy reduces a short axis slowly, unless it is the outermost in memory.
    tied = scores >= (np.asfortranarray(scores) if few else scores).max(axis=-1, keepdims=True) - TIE
    if few:
        return np.asarray(np.einsum("...i,...i", tied, chances) / np.einsum("...i->...", tied, dtype=float))
    return np.asarray(
        np.broadcast_to(chances, tied.shape).sum(axis=-1, where=tied) / np.count_nonzero(tied, axis=-1)
    )
