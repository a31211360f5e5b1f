"""Ridge with more columns than rows, through the Gram matrix of the rows, grown from width to width.

The Gram matrix squares the condition number. Iterative refinement wins those digits back up to
`TRUSTED_CONDITION`; beyond it the caller must take the SVD.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from biasvar.arrays import Array, Mask, chunks
from biasvar.linalg.problem import Cholesky
from biasvar.linalg.ridge import gram as large
from biasvar.linalg.ridge.gram import REFINE_CONDITION, Inverse, Solved

TRUSTED_CONDITION = 1e12

LARGE_POINTS = 96
"""From this many rows on, arithmetic outweighs the calls, and designs are taken one at a time."""

FEW_ROWS = 32
"""A product of so few rows with the design takes as long as reading the design does."""


class Dual(NamedTuple):
    coef: list[Array]  # per size (lam, term, replicate)
    rss: Array  # (size, lam, replicate)
    trusted: Mask  # (size, design)


def is_large(points: int, lams: int, width: int = 1) -> bool:
    """Whether designs are taken one at a time, with Cholesky factors. `width` counts columns of labels."""
    return points >= LARGE_POINTS and lams <= (32 if points <= 512 and width == 1 else 12)


def solve(
    design: Array, labels: Array, sizes: tuple[int, ...], lams: Array, cholesky: Cholesky | None = None
) -> Dual:
    """Minimise ‖design w − labels‖² + λ ‖w‖². (design, point, term), (design, point, column)"""
    count, points, width = labels.shape
    coef: list[Array] = [np.empty((len(lams), count, width, size)) for size in sizes]
    rss = np.empty((len(sizes), len(lams), count, width))
    trusted = np.empty((len(sizes), count), bool)
    alone = is_large(points, len(lams), width)
    postpone = alone and width == 1 and len(lams) < FEW_ROWS
    solutions = partial(large.solutions, cholesky=cholesky or large.in_lapack) if alone else _solutions
    alphas, waiting = np.zeros((count, len(sizes) * postpone, len(lams), points)), np.zeros_like(trusted)
    for part in chunks(count, 1 if alone else 2**16 // points**2):
        for i, solved in enumerate(solutions(design[part], labels[part], sizes, lams)):
            if postpone and not solved.inverse:
                alphas[part, i], waiting[i, part] = solved.alpha[:, :, 0], True
            else:
                coef[i][:, part] = _refine(design[part, :, : sizes[i]], labels[part], lams, solved).swapaxes(
                    0, 1
                )
            residuals = lams[:, None, None] * solved.alpha
            rss[i, :, part] = np.vecdot(residuals, residuals).swapaxes(0, 1)
            trusted[i, part] = solved.condition <= TRUSTED_CONDITION
    if waiting.any():
        _fill_in(coef, design, alphas, waiting)
    flat = (len(lams), count * width)
    return Dual([c.reshape(*flat, -1).mT for c in coef], rss.reshape(len(sizes), *flat), trusted)


def untried(design: Array, labels: Array, sizes: tuple[int, ...], lams: Array) -> Dual:
    """Room for fits, none of them trusted."""
    count = labels.shape[0] * labels.shape[2]
    coef: list[Array] = [np.zeros((len(lams), size, count)) for size in sizes]
    return Dual(coef, np.zeros((len(sizes), len(lams), count)), np.zeros((len(sizes), len(design)), bool))


def _solutions(design: Array, labels: Array, sizes: tuple[int, ...], lams: Array) -> Iterator[Solved]:
    """For each size, of all designs at once."""
    count, points, _ = labels.shape
    factorise = _spectral if len(lams) > 12 or (points <= 16 and len(lams) > 1) else _cholesky
    gram, done, rows = np.zeros((count, points, points)), 0, np.repeat(labels[:, None].mT, len(lams), axis=1)
    for size in sizes:
        added, done = design[:, :, done:size], size
        gram += added @ added.mT
        inverse, condition = factorise(gram, lams)
        yield Solved(inverse(rows), condition, inverse)


def _refine(design: Array, labels: Array, lams: Array, solved: Solved) -> Array:
    """The coefficients w = Φᵀα, as (design, lam, column, term). α is improved in place."""

    def times(vectors: Array, matrix: Array) -> Array:
        product = vectors.reshape(len(vectors), -1, vectors.shape[-1]) @ matrix
        return product.reshape(*vectors.shape[:-1], -1)

    alpha, condition, inverse = solved
    w = times(alpha, design)
    for limit in (REFINE_CONDITION, 1e4 * REFINE_CONDITION):
        needed = (condition > limit) & (condition <= TRUSTED_CONDITION)
        if inverse and needed.any():
            step = inverse(labels[:, None].mT - times(w, design.mT) - lams[:, None, None] * alpha)
            step[~needed] = 0
            alpha += step
            w += times(step, design)
    return w


def _fill_in(coef: list[Array], design: Array, alphas: Array, waiting: Mask) -> None:
    """w = Φᵀα where it is `waiting`. Each column of the design is read once, for all sizes that have it.

    α is (design, size, lam, point).
    """
    count, _, lams, points = alphas.shape
    done = 0
    for first in range(waiting.any(axis=1).argmax(), len(coef)):
        added, done = slice(done, coef[first].shape[-1]), coef[first].shape[-1]
        product = alphas[:, first:].reshape(count, -1, points) @ design[:, :, added]
        by_size = product.reshape(count, len(coef) - first, lams, -1).transpose(1, 2, 0, 3)
        for own, w, wanted in zip(coef[first:], by_size, waiting[first:], strict=True):
            np.copyto(own[:, :, 0, added], w, where=True if wanted.all() else wanted[:, None])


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
