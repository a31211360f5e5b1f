"""Bias² and variance on each block of test points, from the moments that a summary holds anyway."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from biasvar.arrays import Array, Index, chunks, triangular_factor
from biasvar.data.samples import Holdout
from biasvar.linalg.family import Family
from biasvar.recorders.scoring import NO_SAMPLE, Frame, Scoring
from biasvar.stats.comoments import CoMoments, GroupMeans

Moments = CoMoments | GroupMeans


def by_block(
    moments: Sequence[Moments], variance: Array, holdout: Holdout, scoring: Scoring
) -> tuple[Array, Array]:
    """Unbiased bias², and variance, each as (row, column, block). `variance` is the total of each cell.

    Group means give the variance's shares among the blocks from fewer degrees of freedom than its total.
    """
    if scoring.families:
        sums = np.array(list(_projected(moments, holdout, scoring)))
    else:
        sums = np.array([_summed(_vectors(own), holdout.blocks.starts * holdout.outputs) for own in moments])
    distance, spread = sums[:, 0], sums[:, 1]
    total = spread.sum(axis=-1, keepdims=True)
    spread = np.where(total > 0, spread / total, holdout.blocks.shares) * variance[..., None]
    return holdout.blocks.from_sums(distance - spread / moments[0].count), holdout.blocks.from_sums(spread)


def _vectors(moments: Moments) -> Array:
    """The mean error, and then vectors whose outer products add up to a multiple of the covariance.

    (column, 1 + vector, coordinate)
    """
    if isinstance(moments, CoMoments):
        values, vectors = np.linalg.eigh(np.nan_to_num(moments.scatter, posinf=0, neginf=0))
        mean, deviations = moments.mean, (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT
    else:
        mean, deviations = moments.mean_and_deviations()
    return np.concatenate([mean[:, None], deviations], axis=1)


def _summed(values: Array, starts: Index) -> Array:
    """(column, 1 + vector, point) -> the mean's squares and the others', each (column, block)."""
    squares = np.array([values[:, 0] ** 2, np.einsum("cvp,cvp->cp", values[:, 1:], values[:, 1:])])
    return np.add.reduceat(squares, starts, axis=-1)


def _projected(moments: Sequence[Moments], holdout: Holdout, scoring: Scoring) -> Iterator[Array]:
    rows = iter(zip(moments, scoring.frames, strict=True))
    for family in scoring.families:
        points, starts = _compressed(family, holdout)
        for size, (own, frame) in zip(family.sizes, rows, strict=False):
            vectors = _vectors(own)
            vectors[:, 0] += frame.truth
            parts = []
            for some in chunks(len(vectors), 2**22 // (vectors.shape[1] * len(points))):
                values = _coefficients(vectors[some], frame) @ points[:, :size].T
                values[:, 0] -= points[:, -1]
                parts.append(_summed(values, starts))
            yield np.concatenate(parts, axis=1)


def _compressed(family: Family, holdout: Holdout) -> tuple[Array, Index]:
    """The features and the truth over √T, in few rows that keep every sum of squares within each block."""
    blocks = []
    for start, size in zip(holdout.blocks.starts, holdout.blocks.sizes, strict=True):
        rows: Array = np.zeros((0, family.sizes[-1] + 1))
        for some in chunks(size, max(4096, 2 * rows.shape[1])):
            own = slice(start + some.start, start + some.stop)
            design = family.columns(holdout.x[None, own], NO_SAMPLE)[0]
            rows = np.vstack([rows, np.column_stack([design, holdout.truth[own]])])
            rows = triangular_factor(rows) if len(rows) > rows.shape[1] else rows
        blocks.append(rows)
    return np.vstack(blocks) * len(holdout.x) ** -0.5, np.cumsum([0, *map(len, blocks[:-1])])


def _coefficients(vectors: Array, frame: Frame) -> Array:
    """From projected coordinates back to working coefficients. Any solution gives the same predictions."""
    assert frame.projection is not None
    triangle, flat = (
        frame.projection.copy(),
        vectors.reshape(len(vectors) * vectors.shape[1], -1 if vectors.size else 0),
    )
    dead = np.flatnonzero(np.diagonal(triangle) == 0)
    triangle[dead, dead] = 1
    return np.reshape(solve_triangular(triangle, flat.T, check_finite=False).T, vectors.shape)
