"""Ridge by the singular value decomposition: slow, but right for dependent columns."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, squared_norms
from biasvar.linalg.graded import column_sizes

CLEAR_MARGIN = 100
"""A singular value this many times above the cut is not rounding."""


class Spectral(NamedTuple):
    coef: Array  # (lam, term, replicate)
    rss: Array  # (lam, replicate)
    condition: Array  # (lam, design): over the singular values that were kept
    rank: Index  # (design,)
    strayed: Mask  # (lam, design): whether the residuals are not those that the decomposition promises


def _count(values: Array, shape: tuple[int, ...]) -> Index:
    rank: Index = np.count_nonzero(values > max(shape[-2:]) * EPS * values[..., :1], axis=-1)
    return rank


def numerical_rank(design: Array, rows: int | None = None) -> Index:
    """(..., point, term) -> (...). For the R of a design, `rows` is the height of the design."""
    return _count(
        np.linalg.svd(_finite(design), compute_uv=False), (rows or design.shape[-2], design.shape[-1])
    )


def scaled_rank(design: Array) -> Index:
    """The rank that is clear of doubt once all columns, and then all rows, have one size."""
    scaled = _finite(design)
    scaled = scaled / column_sizes(scaled)[:, None]
    scaled /= column_sizes(scaled.mT)[:, :, None]
    return numerical_rank(scaled, rows=CLEAR_MARGIN * max(design.shape[1:]))


def solve(design: Array, labels: Array, lams: Array, rank: Index | None) -> Spectral:
    """Minimise ‖design w − labels‖² + λ ‖w‖² within the `rank` leading directions.

    (design, point, term), (design, point, column). Without a rank, the design's numerical rank.
    """
    # With the longest columns first, short ones keep their digits beside them.
    finite = _finite(design)
    order = np.arange(len(design))[:, None], np.argsort(-squared_norms(finite), axis=1)
    ordered, values, left = np.linalg.svd(finite.mT[order], full_matrices=False)
    right = np.empty_like(ordered)
    right[order] = ordered
    rank = _count(values, design.shape) if rank is None else rank
    kept = (np.arange(values.shape[1]) < rank[:, None]) & (values > 0)
    values, shifts = np.where(kept, values, 1), lams[:, None, None]
    rotated = left @ labels
    gain = np.where(kept, 1 / (values + shifts / values), 0)[..., None]
    missed = np.where(kept, shifts / (values**2 + shifts), 1)[..., None]
    coef = (right @ (gain * rotated).transpose(1, 2, 0, 3).reshape(*values.shape, -1)).reshape(
        *right.shape[:2], len(lams), -1
    )
    coef[~np.isfinite(design).all(axis=(1, 2))] = np.nan
    rss = squared_norms(missed * rotated) + squared_norms(labels - left.mT @ rotated)
    smallest = np.where(kept, values, np.inf).min(axis=1)
    condition = values[:, 0] / np.sqrt(smallest**2 + lams[:, None])
    strayed = _strayed(finite, coef.transpose(2, 0, 1, 3), left.mT @ ((1 - missed) * rotated), labels)
    coef = coef.transpose(2, 1, 0, 3).reshape(len(lams), design.shape[2], -1)
    return Spectral(coef, rss.reshape(len(lams), -1), condition, rank, strayed)


def _strayed(design: Array, coef: Array, promised: Array, labels: Array) -> Mask:
    """LAPACK drops entries far below the largest, and perturbing does not show it, for they stay dropped."""
    gaps, sizes = design @ coef - promised, np.abs(design) @ np.abs(coef)
    floor = 1e-20 * squared_norms(labels)
    in_all = squared_norms(gaps) > (1e3 * EPS) ** 2 * squared_norms(sizes) + floor
    # The rounding errors of heavy rows would hide a light one that is missed altogether.
    in_one = (gaps**2 > (1e-8 * sizes) ** 2 + floor[:, None]).any(axis=-2)
    return np.asarray((in_all | in_one).any(axis=-1))


def _finite(design: Array) -> Array:
    """One overflowed replicate must not stop the decomposition of the others."""
    return np.where(np.isfinite(design), design, 0)
