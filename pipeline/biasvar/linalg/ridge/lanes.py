"""Ridge on many small triangles at once, with the batch as the last axis.

LAPACK's cost per call dwarfs the arithmetic of a 16 × 16 problem. Here Python loops over columns only,
and each array operation works on a "lane" for every pair of a λ and a replicate.
"""

from bisect import bisect_right

import numpy as np

from biasvar.arrays import Array, chunks, squared_norms

LANES = 2048


def solve(
    triangle: Array, rest: Array, penalty: Array, sizes: tuple[int, ...], roots: Array
) -> tuple[list[Array], Array]:
    """Minimise ‖R v − z‖² + rest + ‖root · penalty v‖² for each leading block and each root.

    `triangle` is [R | z] with a diagonal that is not negative, as (term, term + 1, replicate).
    Returns coefficients, per size (lam, term, replicate), and the data's share of each minimum.
    """
    count = triangle.shape[-1]
    coef: list[Array] = [np.empty((len(roots), size, count)) for size in sizes]
    rss = np.empty((len(sizes), len(roots), count))
    # λ = 0 goes alone: it needs no update, and an update by nothing divides by zero on a dead column.
    zero = int(roots[0] == 0)
    positive = [slice(g.start + zero, g.stop + zero) for g in chunks(len(roots) - zero, LANES // count)]
    for group in [slice(0, 1)] * zero + positive:
        root = roots[group]
        if root.any():
            folded, leftover = _fold(triangle, penalty, root)
        else:
            folded, leftover = triangle[:, :, None], np.zeros(())
        unexplained = tail_sums(folded[:, -1] ** 2) + (rest + leftover)
        solutions = _substitute(folded, sizes)
        for i, size in enumerate(sizes):
            coef[i][group] = solutions[:size, i].transpose(1, 0, 2)
            rss[i, group] = unexplained[size]
            if root.any():
                rss[i, group] -= squared_norms((root[:, None, None] * penalty[:size, :size]) @ coef[i][group])
    return coef, rss


def tail_sums(terms: Array) -> Array:
    """Row i holds the sum of rows i and beyond; a last row of zeros is added."""
    sums = np.zeros((len(terms) + 1, *terms.shape[1:]))
    for i in reversed(range(len(terms))):
        np.add(sums[i + 1], terms[i], out=sums[i])
    return sums


def _fold(triangle: Array, penalty: Array, roots: Array) -> tuple[Array, Array]:
    """Householder QR of the triangle stacked on the penalty rows.

    Returns the new triangle (term, term + 1, lam, replicate) and the squared residual left behind.
    """
    terms, _, count = triangle.shape
    shape = (terms, terms + 1, len(roots), count)
    folded, rows = np.empty(shape), np.empty(shape)
    scaled = np.column_stack([penalty, np.zeros(terms)])[:, :, None, None] * roots[:, None]
    for j in range(terms):
        rows[j, j:] = scaled[j, j:]
        active, data, new = rows[: j + 1, j:], triangle[j, j:, None], folded[j, j:]
        column = active[:, 0]
        np.einsum("i...,ic...->c...", column, active, out=new)
        new += data[0] * data
        norm = np.sqrt(new[0])
        new *= 1 / norm
        step = data[1:] + new[1:]
        step *= 1 / (data[0] + norm)
        active[:, 1:] -= column[:, None] * step
    return folded, np.einsum("i...,i...->...", rows[:, -1], rows[:, -1])


def _substitute(triangle: Array, sizes: tuple[int, ...]) -> Array:
    """Back-substitute in every leading block. (term, term + 1, ...) -> (term, size, ...)"""
    terms = sizes[-1]
    solutions = np.empty((terms, len(sizes), *triangle.shape[2:]))
    for i in reversed(range(terms)):
        first = bisect_right(sizes, i)
        row = solutions[i, first:]
        solutions[i, :first] = 0
        np.einsum("j...,js...->s...", triangle[i, i + 1 : terms], solutions[i + 1 :, first:], out=row)
        np.subtract(triangle[i, -1], row, out=row)
        row *= 1 / triangle[i, i]
    return solutions


def inverse_norms(triangle: Array) -> Array:
    """Estimate the squared norm of each column of R⁻¹, with the signs of the probe chosen for growth.

    (term, term, replicate) -> (term, replicate)
    """
    probe = np.empty((len(triangle), triangle.shape[-1]))
    for j in range(len(triangle)):
        known = np.einsum("il,il->l", triangle[:j, j], probe[:j])
        probe[j] = -(known + np.copysign(1, known)) / triangle[j, j]
    return probe**2
