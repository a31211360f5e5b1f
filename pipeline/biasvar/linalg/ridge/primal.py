"""Ridge by one QR of the data and one triangular update per λ. Leading blocks solve every lower degree."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from biasvar.arrays import Array, Mask, squared_norms, triangular_factor
from biasvar.linalg.ridge import lanes

LANE_TERMS = 40
"""Beyond this many columns LAPACK, one matrix at a time, is faster than lanes."""

VANISHING_ROOT = 2.0**-300
"""The square root of a λ that picks the minimum-norm fit and changes nothing else."""


class Primal(NamedTuple):
    coef: list[Array]  # per size (lam, term, replicate)
    rss: Array  # (size, lam, replicate)
    condition: Array  # (size, design): of the design's leading columns, at most as many as it has rows


def solve(design: Array, labels: Array, penalty: Array, sizes: tuple[int, ...], lams: Array) -> Primal:
    """Minimise ‖design v − labels‖² + λ ‖penalty v‖², where the penalty is upper triangular.

    (design, point, term), (design, point, column)
    """
    points, terms = design.shape[1], sizes[-1]
    roots = np.maximum(np.sqrt(lams), VANISHING_ROOT if terms > points else 0)
    route = _in_lanes if len(design) > 1 and terms <= LANE_TERMS else _one_by_one
    coef, rss, norms, inverse_norms = route(
        design[:, :, :terms], labels, penalty[:terms, :terms], sizes, roots
    )
    condition = np.sqrt(np.cumsum(norms, axis=0) * np.cumsum(inverse_norms, axis=0))
    last = np.minimum(sizes, points) - 1
    return Primal(coef, np.maximum(rss, 0, out=rss), np.nan_to_num(condition[last], nan=np.inf))


def _in_lanes(
    design: Array, labels: Array, penalty: Array, sizes: tuple[int, ...], roots: Array
) -> tuple[list[Array], Array, Array, Array]:
    count, points, terms = design.shape
    stacked = np.empty((count, terms + 1, points))
    stacked[:, :terms], stacked[:, terms] = design.mT, labels[:, :, 0]
    factor = triangular_factor(stacked.mT)
    rank = min(points, terms)
    triangle = np.zeros((terms, terms + 1, count))
    triangle[:rank] = factor[:, :rank].transpose(1, 2, 0)
    triangle *= np.copysign(1, np.diagonal(triangle).T)[:, None]
    rest = factor[:, terms, terms] ** 2 if points > terms else np.zeros(count)
    coef, rss = lanes.solve(triangle, rest, penalty, sizes, roots)
    square = triangle[:rank, :rank]
    return coef, rss, np.einsum("ijl,ijl->jl", square, square), lanes.inverse_norms(square)


def _one_by_one(
    design: Array, labels: Array, penalty: Array, sizes: tuple[int, ...], roots: Array
) -> tuple[list[Array], Array, Array, Array]:
    count, points, terms = design.shape
    width, rank = labels.shape[2], min(points, terms)
    coef: list[Array] = [np.empty((len(roots), size, count * width)) for size in sizes]
    rss = np.empty((len(sizes), len(roots), count * width))
    norms, inverse_norms = np.empty((2, rank, count))
    penalty, leading = np.asfortranarray(penalty), np.arange(terms) < np.array(sizes)[:, None]
    for k in range(count):
        own = slice(k * width, (k + 1) * width)
        triangle, rotated, rest = reduce(design[k], labels[k])
        norms[:, k], inverse_norms[:, k] = _column_norms(triangle[:rank, :rank])
        for j, root in enumerate(roots):
            folded, target = fold(triangle, rotated, root * penalty) if root else (triangle, rotated)
            solutions = _leading_solutions(folded, target, leading)
            fitted = blas.dtrmm(1.0, triangle, solutions.reshape(-1, terms).T).T.reshape(solutions.shape)
            fitted -= rotated.T
            rss[:, j, own] = np.vecdot(fitted, fitted) + rest
            for i, size in enumerate(sizes):
                coef[i][j, :, own] = solutions[i, :, :size].T
    return coef, rss, norms, inverse_norms


def _leading_solutions(triangle: Array, target: Array, leading: Mask) -> Array:
    """Of each leading block, padded with zeros.

    (term, term), (term, column), (size, term) -> (size, column, term)
    """
    terms, width = target.shape
    pivots = np.abs(triangle.diagonal())
    if width == 1 and np.isfinite(pivots.sum() + 1 / pivots.min()):
        # Zeros at the end of a right-hand side stay zeros, so one call serves all sizes.
        cut = np.where(leading, target.T, 0)
        return np.asarray(blas.dtrsm(1.0, triangle, cut.T, overwrite_b=1).T[:, None])
    solutions = np.zeros((len(leading), width, terms))
    for i, size in enumerate(leading.sum(axis=1)):
        solutions[i, :, :size] = lapack.dtrtrs(triangle[:, :size], target[:size], lda=terms)[0].T
    return solutions


def reduce(design: Array, labels: Array) -> tuple[Array, Array, Array]:
    """The square R of a QR, the labels in its coordinates, and the squared norm of their remainder."""
    points, terms = design.shape
    rank = min(points, terms)
    packed, blocks, _ = lapack.dgeqrt(min(32, rank), design)
    rotated, _ = lapack.dgemqrt(packed[:, :rank], blocks, labels, trans="T")
    triangle, head = np.zeros((terms, terms), order="F"), np.zeros((terms, labels.shape[1]), order="F")
    np.copyto(triangle[:rank], packed[:rank], where=np.tri(terms, rank, dtype=bool).T)
    head[:rank] = rotated[:rank]
    return triangle, head, squared_norms(rotated[rank:])


def fold(triangle: Array, rotated: Array, rows: Array) -> tuple[Array, Array]:
    """The triangle and right-hand side after adding upper triangular `rows`, whose labels are zero."""
    terms = len(triangle)
    folded, reflectors, blocks, _ = lapack.dtpqrt(terms, min(16, terms), triangle, rows)
    target, _, _ = lapack.dtpmqrt(terms, reflectors, blocks, rotated, np.zeros_like(rotated), trans="T")
    return folded, target


def _column_norms(triangle: Array) -> tuple[Array, Array]:
    """Squared column norms of a triangle and of its inverse, which is infinite from a zero pivot on."""
    zeros = np.flatnonzero(np.diagonal(triangle) == 0)
    regular = zeros[0] if len(zeros) else len(triangle)
    inverse = np.full(len(triangle), np.inf)
    if regular:
        inverse[:regular] = squared_norms(lapack.dtrtri(triangle[:regular, :regular])[0])
    return squared_norms(triangle), inverse
