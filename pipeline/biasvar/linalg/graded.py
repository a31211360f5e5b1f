"""Least squares whose rows differ in size by any factor, as data and a penalty do at an extreme λ.

A plain QR is accurate relative to each column's length, so heavy rows drown light ones. With the largest
remaining entry as each pivot, it is accurate relative to each row as well.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, triangular_factor

PLAIN_CONDITION = 1e5
"""Up to this condition number, with columns of equal size, a plain QR keeps enough digits."""


@dataclass(frozen=True)
class System:
    """The least-squares problems ‖matrix w − labels‖ of a batch of designs."""

    matrix: Array  # (design, row, term)
    labels: Array  # (design, row, column)
    bounds: Array  # (design, row, term): the sizes that the matrix's rounding errors are relative to
    scales: Array  # (design, term): the size of each column in the data

    @classmethod
    def of(cls, design: Array, labels: Array) -> System:
        return cls(design, labels, np.abs(design), column_sizes(design))

    def take(self, which: Index | Mask) -> System:
        return System(self.matrix[which], self.labels[which], self.bounds[which], self.scales[which])

    def with_rows(self, rows: Array, *, labels: Array | None = None, bounds: Array | None = None) -> System:
        """Unless they are given, the new labels are zero and the bounds are the rows' own sizes."""
        return System(
            below(self.matrix, rows),
            below(
                self.labels, np.zeros((rows.shape[-2], self.labels.shape[2])) if labels is None else labels
            ),
            below(self.bounds, np.abs(rows) if bounds is None else bounds),
            self.scales,
        )


class Graded(NamedTuple):
    coef: Array  # (design, term, column)
    loss: Array  # (design,): the factor by which the worst pivot has shrunk, and rounding errors grown


def below(matrices: Array, rows: Array) -> Array:
    """(design, row, column), with more rows that the designs may share."""
    return np.concatenate([matrices, np.broadcast_to(rows, (len(matrices), *rows.shape[-2:]))], axis=1)


def column_sizes(matrices: Array) -> Array:
    """The largest magnitude in each column, or one for zeros. (..., row, term) -> (..., term)"""
    sizes = np.abs(matrices).max(axis=-2, initial=0)
    return np.where(sizes > 0, sizes, 1)


def back_substitute(triangle: Array, right: Array) -> Array:
    """Unknowns with a zero pivot are zero. (design, term, term), (design, term, column)"""
    unknowns = np.zeros(right.shape)
    for k in reversed(range(triangle.shape[1])):
        pivot = triangle[:, k, k, None]
        known = np.vecmat(triangle[:, k, k + 1 :], unknowns[:, k + 1 :])
        np.divide(right[:, k] - known, pivot, out=unknowns[:, k], where=pivot != 0)
    return unknowns


def solve(system: System) -> Graded:
    """As `solve_pivoted`, but by LAPACK's much faster QR wherever that is as good."""
    terms, sizes = system.matrix.shape[2], column_sizes(system.bounds)
    factor = triangular_factor(np.concatenate([system.matrix / sizes[:, None], system.labels], axis=2))
    triangle, rotated = factor[:, :terms, :terms], factor[:, :terms, terms:]
    identity = np.broadcast_to(np.eye(terms), triangle.shape)
    solved = back_substitute(triangle, np.concatenate([identity, rotated], axis=2))
    coef = solved[:, :, terms:] / sizes[:, :, None]
    loss = np.maximum(1, np.abs(solved[:, :, :terms]).max(axis=(1, 2)))
    # Where heavy rows set a column's size, a plain QR would leave its coefficient few digits of its own.
    loss *= np.maximum(1, (sizes / system.scales).max(axis=1))
    hard = ~(loss < PLAIN_CONDITION) | (np.diagonal(triangle, axis1=1, axis2=2) == 0).any(axis=1)
    if hard.any():
        coef[hard], loss[hard] = solve_pivoted(system.take(hard))
    return Graded(coef, loss)


def solve_pivoted(system: System) -> Graded:
    """For a system with independent columns."""
    count, _, terms = system.matrix.shape
    work, order, _, loss = _triangulate(system, np.zeros(count, bool))
    coef = np.empty((count, terms, system.labels.shape[2]))
    coef[np.arange(count)[:, None], order] = back_substitute(work[:, :, :terms], work[:, :, terms:])
    return Graded(coef / system.scales[:, :, None], loss)


def independent_rows(system: System, dependent: Mask, *, perturbed: bool = False) -> System:
    """The same problem in no more rows than terms. In `dependent` designs, what cancels becomes zero.

    Lighter rows can then be added safely: no rounding error times a residual is left to outweigh them.
    Another choice of what cancels would be as good, so a `perturbed` design moves by as much as may be cut.
    """
    terms = system.matrix.shape[2]
    work, order, bounds, _ = _triangulate(system, dependent)
    used = np.diagonal(work, axis1=1, axis2=2)[:, :, None] != 0
    if perturbed:
        shares = _cut(system) * np.random.default_rng(0).uniform(-1, 1, bounds.shape[1:])
        work[:, :, :terms] += np.where(used & dependent[:, None, None], shares * bounds, 0)
    back, scales = np.argsort(order, axis=1)[:, None], system.scales[:, None]
    return System(
        np.take_along_axis(work[:, :, :terms], back, axis=2) * scales,
        work[:, :, terms:] * used,
        np.take_along_axis(bounds, back, axis=2) * scales * (used | ~dependent[:, None, None]),
        system.scales,
    )


def _cut(system: System) -> float:
    """The share of its bound, up to which an entry counts as cancelled."""
    return 4 * int(max(system.matrix.shape[1:])) * EPS


class _Triangle(NamedTuple):
    work: Array  # (design, row, term + column): R and the rotated labels, with scaled columns
    order: Index  # (design, term): the column of the system that each of R's stands for
    bounds: Array  # (design, row, term)
    loss: Array  # (design,)


def _triangulate(system: System, dependent: Mask) -> _Triangle:
    """Householder QR with complete pivoting. An entry's rounding is bounded by its row's and its column's."""
    (count, height, terms), scales = system.matrix.shape, system.scales[:, None]
    work, bounds = np.concatenate([system.matrix / scales, system.labels], axis=2), system.bounds / scales
    by_row, by_column = bounds.max(axis=2), bounds.max(axis=1)
    each, order, loss = np.arange(count), np.tile(np.arange(terms), (count, 1)), np.ones(count)
    for k in range(min(height, terms)):
        rest = work[:, k:, k:terms]
        if dependent.any():
            rounding = _cut(system) * np.minimum(by_row[:, k:, None], by_column[:, None, k:])
            rest[(np.abs(rest) <= rounding) & dependent[:, None, None]] = 0
        row, column = np.divmod(np.abs(rest).reshape(count, -1).argmax(axis=1), terms - k)
        for values in (work, by_row):
            values[each, k], values[each, k + row] = values[each, k + row], values[each, k]
        for values in (work.mT, by_column, order):
            values[each, k], values[each, k + column] = values[each, k + column], values[each, k]
        before = np.minimum(by_row[:, k:].max(axis=1), by_column[:, k])
        loss = np.maximum(loss, before / np.maximum(np.abs(work[:, k, k]), np.finfo(float).tiny))
        np.maximum(by_row[:, k:], _reflect(work[:, k:, k:], terms - k), out=by_row[:, k:])
    bounds = np.minimum(by_row[:, :terms, None], by_column[:, None])
    return _Triangle(np.triu(work[:, :terms]), order, bounds, loss)


def _reflect(block: Array, terms: int) -> Array:
    """Clear the first column below its pivot, in place. Returns the most added to each row's `terms`."""
    pivot = block[:, :1, 0]
    # Relative to the pivot, so that no square leaves the range of floats.
    normal = block[:, :, 0] / np.where(pivot != 0, pivot, 1)
    length = np.maximum(1, np.linalg.norm(normal, axis=1, keepdims=True))
    normal[:, :1] += length
    update = np.vecmat(normal, block) / (length * (1 + length))
    block -= normal[:, :, None] * update[:, None]
    return np.asarray(np.abs(normal) * np.abs(update[:, :terms]).max(axis=1, keepdims=True))
