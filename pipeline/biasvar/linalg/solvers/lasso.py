"""The lasso by an active-set method, which ends in finitely many steps with exact zeros.

Coordinate descent would need about as many sweeps as the squared condition number: 10¹⁴ for
powers of x at degree 9.
"""

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, triangular_factor
from biasvar.linalg.graded import System, back_substitute
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.solvers import path

TOLERANCE = 1e-12
"""A term enters if its correlation with the residual passes λ by this share, and by its rounding error."""


def solve(problem: Problem) -> Solution:
    return path.solve(problem, minimise)


@dataclass(frozen=True)
class _Face:
    """The minimum over the active terms with their signs held. Arrays are (replicate, term)."""

    goal: Array
    correlation: Array
    """Of each column with the residual at the goal."""
    rounding: Array
    """How far rounding can move each correlation."""
    outside: Array
    """The length of each column's part outside the span of the active ones."""
    inside: Array
    """The rest of each column, as a combination of the active ones. (replicate, active term, term)"""
    loss: Array  # (replicate,)


def minimise(problem: System, lam: float, start: Array) -> path.Minimum:
    w, signs, todo = start.copy(), np.sign(start), np.arange(len(start))
    optimal, loss = np.zeros(len(w), bool), np.ones(len(w))
    for _ in range(100 + 50 * min(problem.matrix.shape[1:])):
        face = _face(problem.take(todo), lam, signs[todo])
        moved, blocked = _advance(w[todo], face.goal - w[todo], signs[todo], np.ones(len(todo)))
        w[todo] = np.where(blocked[:, None], moved, face.goal)
        excess = np.where(signs[todo] == 0, np.abs(face.correlation) - lam, -np.inf)
        violated = excess > TOLERANCE * lam + face.rounding
        growing = np.flatnonzero(~blocked & violated.any(axis=1))
        entering = np.where(violated, excess, -np.inf)[growing].argmax(axis=1)
        w[todo[growing]] = _enter(face, growing, entering, lam)
        settled = ~blocked & ~violated.any(axis=1)
        optimal[todo[settled]] = True
        loss[todo] = np.maximum(face.loss, _doubt(problem.matrix[todo], face, excess, lam))
        signs, todo = np.sign(w), todo[~settled]
        if not len(todo):
            break
    return path.Minimum(w, optimal, loss)


def _face(problem: System, lam: float, signs: Array) -> _Face:
    """From a QR with the active columns first.

    The residual is never formed as a difference, whose rounding error would drown a small λ. Its part
    within the active span follows from λ alone, and the rest is zero once that span is everything.
    """
    (count, height, terms), order = problem.matrix.shape, np.argsort(signs == 0, axis=1, kind="stable")
    columns = np.take_along_axis(problem.matrix, order[:, None], axis=2)
    factor = triangular_factor(np.concatenate([columns, problem.labels], axis=2))
    held = np.take_along_axis(signs, order, axis=1)[:, :height]
    within, beyond = factor * (held != 0)[:, :, None], factor * (held == 0)[:, :, None]
    combinations = np.zeros((count, terms, terms + 1))
    width = int(np.count_nonzero(held, axis=1).max())
    triangle = within[:, :width, :width]
    combinations[:, :width] = back_substitute(triangle, within[:, :width])
    pull = back_substitute(triangle.mT[:, ::-1, ::-1], lam * held[:, :width, None][:, ::-1])[:, ::-1]
    goal = np.zeros((count, terms))
    goal[:, :width] = back_substitute(triangle, within[:, :width, -1:] - pull)[:, :, 0]
    inside = combinations[:, :, :terms]
    correlation = np.vecmat(beyond[:, :, -1], beyond[:, :, :terms]) + lam * np.vecmat(
        held, inside[:, :height]
    )
    lengths, outside = np.linalg.norm(factor, axis=1), np.linalg.norm(beyond, axis=1)
    rounding = 4 * EPS * (lengths[:, :terms] * outside[:, -1:] + outside[:, :terms] * lengths[:, -1:])
    shrunk = lengths[:, :height] / np.abs(np.diagonal(factor, axis1=1, axis2=2))
    back, each = np.argsort(order, axis=1), np.arange(count)[:, None]
    return _Face(
        goal=goal[each, back],
        correlation=correlation[each, back],
        rounding=rounding[each, back],
        outside=outside[each, back],
        inside=inside[each[:, None], back[:, :, None], back[:, None]],
        loss=np.where(held != 0, shrunk, 1).max(axis=1),
    )


def _enter(face: _Face, which: Index, entering: Index, lam: float) -> Array:
    """From the goal, let one term grow while the active ones keep their correlations."""
    correlation, goal = face.correlation[which, entering], face.goal[which]
    step = -face.inside[which, :, entering]
    step[np.arange(len(which)), entering] = 1
    # A column within the active span has no minimum of its own: it grows until it replaces another.
    length = (np.abs(correlation) - lam) / face.outside[which, entering] ** 2
    return _advance(goal, step * np.sign(correlation)[:, None], np.sign(goal), length)[0]


def _advance(w: Array, step: Array, signs: Array, length: Array) -> tuple[Array, Mask]:
    """Go `length` steps, or until a coefficient reaches zero. Also says whether one did."""
    reach = np.where(signs * step < 0, -w / step, np.inf)
    taken = np.minimum(reach.min(axis=1), length)
    return np.where(reach <= taken[:, None], 0, w + taken[:, None] * step), taken < length


def _doubt(matrix: Array, face: _Face, excess: Array, lam: float) -> Array:
    """The loss from idle terms that rounding may have kept out.

    Such a term could take a coefficient of its rounding error over its squared part outside the span.
    """
    undecided = (excess > -face.rounding) & (face.rounding > 1e-6 * lam)
    shrunk = np.linalg.norm(matrix, axis=1) / face.outside
    return np.asarray(np.where(undecided & (shrunk > 1e6), np.inf, 1).max(axis=1))
