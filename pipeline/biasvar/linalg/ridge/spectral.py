"""Ridge by the singular value decomposition: slow, but right for dependent columns."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import EPS, Array, Index, squared_norms


class Spectral(NamedTuple):
    coef: Array  # (lam, term, replicate)
    rss: Array  # (lam, replicate)
    condition: Array  # (lam, design): over the singular values that were kept
    rank: Index  # (design,)


def _count(values: Array, shape: tuple[int, ...]) -> Index:
    rank: Index = np.count_nonzero(values > max(shape[-2:]) * EPS * values[..., :1], axis=-1)
    return rank


def numerical_rank(design: Array, rows: int | None = None) -> Index:
    """(..., point, term) -> (...). For the R of a design, `rows` is the height of the design."""
    return _count(
        np.linalg.svd(_finite(design), compute_uv=False), (rows or design.shape[-2], design.shape[-1])
    )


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
    coef = coef.transpose(2, 1, 0, 3).reshape(len(lams), design.shape[2], -1)
    return Spectral(coef, rss.reshape(len(lams), -1), condition, rank)


def _finite(design: Array) -> Array:
    """One overflowed replicate must not stop the decomposition of the others."""
    return np.where(np.isfinite(design), design, 0)
