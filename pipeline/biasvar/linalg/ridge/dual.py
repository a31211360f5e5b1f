"""Ridge with more columns than rows, through the Gram matrix of the rows, grown from width to width.

The Gram matrix squares the condition number. Iterative refinement wins those digits back up to
`TRUSTED_CONDITION`; beyond it the caller must take the SVD.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from biasvar.arrays import Array, Mask, chunks

REFINE_CONDITION = 1e6
TRUSTED_CONDITION = 1e12

Inverse = Callable[[Array], Array]
"""Applies (Gram + λ)⁻¹ to rows. (design, lam, column, point) -> the same"""


class Dual(NamedTuple):
    coef: list[Array]  # per size (lam, term, replicate)
    rss: Array  # (size, lam, replicate)
    trusted: Mask  # (size, design)


def solve(design: Array, labels: Array, sizes: tuple[int, ...], lams: Array) -> Dual:
    """Minimise ‖design w − labels‖² + λ ‖w‖². (design, point, term), (design, point, column)"""
    count, points, width = labels.shape
    coef = [np.empty((len(lams), count, width, size)) for size in sizes]
    rss = np.empty((len(sizes), len(lams), count, width))
    trusted = np.empty((len(sizes), count), bool)
    factorise = _spectral if len(lams) > 12 or (points <= 16 and len(lams) > 1) else _cholesky
    for part in chunks(count, 2**16 // points**2):
        gram, done = np.zeros((part.stop - part.start, points, points)), 0
        rows = np.repeat(labels[part, None].mT, len(lams), axis=1)
        for i, size in enumerate(sizes):
            added, done = design[part, :, done:size], size
            gram += added @ added.mT
            inverse, condition = factorise(gram, lams)
            w, alpha = _refined(design[part, :, :size], rows, lams, inverse, condition)
            coef[i][:, part] = w.swapaxes(0, 1)
            rss[i, :, part] = ((lams[:, None, None] * alpha) ** 2).sum(axis=-1).swapaxes(0, 1)
            trusted[i, part] = condition <= TRUSTED_CONDITION
    flat = (len(lams), count * width)
    return Dual([c.reshape(*flat, -1).mT for c in coef], rss.reshape(len(sizes), *flat), trusted)


def untried(design: Array, labels: Array, sizes: tuple[int, ...], lams: Array) -> Dual:
    """Room for fits, none of them trusted."""
    count = labels.shape[0] * labels.shape[2]
    coef: list[Array] = [np.zeros((len(lams), size, count)) for size in sizes]
    return Dual(coef, np.zeros((len(sizes), len(lams), count)), np.zeros((len(sizes), len(design)), bool))


def _refined(
    design: Array, rows: Array, lams: Array, inverse: Inverse, condition: Array
) -> tuple[Array, Array]:
    """Coefficients w = Φᵀα and the dual solution α."""

    def times(vectors: Array, matrix: Array) -> Array:
        product = vectors.reshape(len(vectors), -1, vectors.shape[-1]) @ matrix
        return product.reshape(*vectors.shape[:-1], -1)

    alpha = inverse(rows)
    w = times(alpha, design)
    for limit in (REFINE_CONDITION, 1e4 * REFINE_CONDITION):
        needed = (condition > limit) & (condition <= TRUSTED_CONDITION)
        if needed.any():
            step = inverse(rows - times(w, design.mT) - lams[:, None, None] * alpha)
            step[~needed] = 0
            alpha += step
            w += times(step, design)
    return w, alpha


def _spectral(gram: Array, lams: Array) -> tuple[Inverse, Array]:
    """One eigendecomposition for all λ."""
    values, vectors = np.linalg.eigh(np.nan_to_num(gram, posinf=0, neginf=0))
    shifted = values[:, None, None] + lams[:, None, None]

    def inverse(rows: Array) -> Array:
        flat = (len(rows), -1, rows.shape[-1])
        scaled = (rows.reshape(flat) @ vectors).reshape(rows.shape) / shifted
        return np.reshape(scaled.reshape(flat) @ vectors.mT, rows.shape)

    return inverse, np.where(values[:, 0] > 0, values[:, -1] / values[:, 0], np.inf)


def _cholesky(gram: Array, lams: Array) -> tuple[Inverse, Array]:
    """One Cholesky factor per λ. The condition is that of the Gram matrix itself, which shows its rank."""
    count, points, _ = gram.shape
    shifts = lams if lams[0] == 0 else np.append(0, lams)
    factors = np.repeat(gram[:, None], len(shifts), axis=1)
    factors.reshape(count, len(shifts), -1)[:, :, :: points + 1] += shifts[:, None]
    norms, condition = np.abs(gram).sum(axis=1).max(axis=1), np.full(count, np.inf)
    for k in range(count):
        if not any(lapack.dpotrf(f.T, lower=1, overwrite_a=1, clean=0)[1] for f in factors[k]):
            condition[k] = np.reciprocal(lapack.dpocon(factors[k, 0].T, norms[k], uplo="L")[0])
    factors = factors[:, len(shifts) - len(lams) :]

    def inverse(rows: Array) -> Array:
        solved = rows.copy()
        for k, j in np.ndindex(rows.shape[:2]):
            lapack.dpotrs(factors[k, j].T, solved[k, j].T, lower=1, overwrite_b=1)
        return solved

    return inverse, condition
