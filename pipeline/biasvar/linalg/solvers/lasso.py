"""The lasso by an active-set method, which ends in finitely many steps with exact zeros.

Coordinate descent would need about as many sweeps as the squared condition number: 10¹⁴ for
powers of x at degree 9.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from biasvar.arrays import EPS, Array, Index, Mask, squared_norms, triangular_factor
from biasvar.linalg.graded import System
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.solvers import path

TOLERANCE = 1e-12
"""A term enters if its correlation with the residual passes λ by this share, and by its rounding error."""

PIVOT_MARGIN = 1000
"""The loss that pivots show may fall this far short of the condition number."""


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
    loss: Array  # (replicate,)
    within: Array
    """The rows of R that span the active columns, which come first. (replicate, row, term)"""
    triangle: Array
    """Their leading square."""
    places: Index
    """Of each term among R's columns."""


def minimise(problem: System, lam: float, start: Array) -> path.Minimum:
    w, todo = start.copy(), np.arange(len(start))
    optimal, loss, leeway = np.zeros(len(w), bool), np.ones(len(w)), np.zeros(w.shape)
    columns = np.concatenate([problem.matrix.mT, problem.labels.mT], axis=1)
    lengths = np.sqrt(np.vecdot(columns, columns))
    for _ in range(100 + 50 * min(problem.matrix.shape[1:])):
        now = w[todo]
        signs = np.sign(now)
        face = _face(columns, todo, lengths[todo], lam, signs)
        moved, blocked = _advance(now, face.goal - now, signs, np.ones(len(todo)))
        w[todo] = np.where(blocked[:, None], moved, face.goal)
        excess = np.where(signs == 0, np.abs(face.correlation) - lam, -np.inf)
        violated = excess > TOLERANCE * lam + face.rounding
        unsettled = blocked | violated.any(axis=1)
        if len(growing := np.flatnonzero(unsettled & ~blocked)):
            entering = np.where(violated, excess, -np.inf)[growing].argmax(axis=1)
            w[todo[growing]] = _enter(face, growing, entering, lam)
        optimal[todo] = ~unsettled
        loss[todo] = np.maximum(face.loss, _doubt(lengths[todo, :-1], face, excess, lam))
        spanned = face.outside < 1e-6 * lengths[todo, :-1]
        # A spanned column's correlation comes from λ by two solves, which lose what the pivots have lost.
        slack = (TOLERANCE + PIVOT_MARGIN * EPS * face.loss[:, None]) * lam + face.rounding
        tied = spanned & (excess > -slack) & ~unsettled[:, None]
        if len(torn := np.flatnonzero(tied.any(axis=1))):
            leeway[todo[torn]] = _leeway(face, torn, tied[torn])
        if not len(todo := todo[unsettled]):
            break
    return path.Minimum(w, optimal, loss, leeway)


def _face(columns: Array, which: Index, lengths: Array, lam: float, signs: Array) -> _Face:
    """From a QR with the active columns first. The last of the columns and of their lengths is the labels'.

    The residual is never formed as a difference, whose rounding error would drown a small λ. Its part
    within the active span follows from λ alone, and the rest is zero once that span is everything.
    """
    (count, terms), height, each = signs.shape, columns.shape[2], np.arange(len(signs))[:, None]
    order = np.full((count, terms + 1), terms)
    order[:, :terms] = np.argsort(signs == 0, axis=1, kind="stable")
    factor = triangular_factor(columns[which[:, None], order].mT)
    held, places = signs[each, order[:, :height]], np.argsort(order[:, :terms], axis=1)
    active = held != 0
    width = int(np.count_nonzero(active.any(axis=0)))
    within, beyond = factor[:, :width] * active[:, :width, None], factor * ~active[:, :, None]
    triangle = within[:, :, :width].copy()
    # An infinite pivot makes its unknown zero, as that of an idle or a dependent column must be.
    pivots = np.einsum("rii->ri", triangle)
    pivots[pivots == 0] = np.inf
    pull = _substitute(triangle, lam * held[:, :width], transposed=True)
    goal, residual = np.zeros((count, terms)), beyond[:, :, -1].copy()
    goal[:, :width] = _substitute(triangle, within[:, :, -1] - pull)
    residual[:, :width] += pull
    outside = np.sqrt(squared_norms(beyond))
    own_outside = outside[each, places]
    shrunk = lengths[each, order[:, :height]] / np.abs(np.diagonal(factor, axis1=1, axis2=2))
    return _Face(
        goal=goal[each, places],
        correlation=np.einsum("ri,rij->rj", residual, factor)[each, places],
        rounding=4 * EPS * (lengths[:, :terms] * outside[:, -1:] + own_outside * lengths[:, -1:]),
        outside=own_outside,
        loss=np.where(active, shrunk, 1).max(axis=1),
        within=within,
        triangle=triangle,
        places=places,
    )


def _substitute(triangle: Array, right: Array, *, transposed: bool = False) -> Array:
    """Solve with an upper triangle, by a loop over replicates or over terms, whichever is shorter.

    (replicate, term, term), (replicate, term)
    """
    count, terms = right.shape
    if count < 3 * terms:
        solved = [
            blas.dtrsv(t.T, y, lower=1, trans=not transposed) for t, y in zip(triangle, right, strict=True)
        ]
        return np.array(solved)
    lanes, unknowns = (triangle.T if transposed else triangle.transpose(1, 2, 0)).copy(), right.T.copy()
    for k in range(terms) if transposed else reversed(range(terms)):
        rest = slice(k + 1, None) if transposed else slice(k)
        unknowns[k] /= lanes[k, k]
        unknowns[rest] -= lanes[rest, k] * unknowns[k]
    return unknowns.T


def _enter(face: _Face, which: Index, entering: Index, lam: float) -> Array:
    """From the goal, let one term grow to its own minimum."""
    # A column within the active span has no minimum of its own: it grows until it replaces another.
    length = (np.abs(face.correlation[which, entering]) - lam) / face.outside[which, entering] ** 2
    goal = face.goal[which]
    return _advance(goal, _growth(face, which, entering), np.sign(goal), length)[0]


def _leeway(face: _Face, which: Index, tied: Mask) -> Array:
    """How far the goal moves if all tied terms grow until they replace another. `tied` is (which, term)."""
    goal = face.goal[which]
    step = np.zeros(goal.shape)
    for term in np.flatnonzero(tied.any(axis=0)):
        step += np.where(tied[:, term, None], _growth(face, which, np.full(len(which), term)), 0)
    end, reached = _advance(goal, step, np.sign(goal), np.full(len(which), np.inf))
    return np.where(reached[:, None], end - goal, 0)


def _growth(face: _Face, which: Index, entering: Index) -> Array:
    """The direction in which one term grows while the active ones keep their correlations."""
    each, places, width = np.arange(len(which)), face.places[which], face.within.shape[1]
    step = np.zeros(places.shape)
    step[:, :width] = -_substitute(face.triangle[which], face.within[which, :, places[each, entering]])
    step = step[each[:, None], places]
    step[each, entering] = 1
    return np.asarray(step * np.sign(face.correlation[which, entering])[:, None])


def _advance(w: Array, step: Array, signs: Array, length: Array) -> tuple[Array, Mask]:
    """Go `length` steps, or until a coefficient reaches zero. Also says whether one did."""
    reach = np.where(signs * step < 0, -w / step, np.inf)
    taken = np.minimum(reach.min(axis=1), length)
    return np.where(reach <= taken[:, None], 0, w + taken[:, None] * step), taken < length


def _doubt(lengths: Array, face: _Face, excess: Array, lam: float) -> Array:
    """The loss from idle terms that rounding may have kept out.

    Such a term could take a coefficient of its rounding error over its squared part outside the span.
    """
    undecided = (excess > -face.rounding) & (face.rounding > 1e-6 * lam)
    shrunk = lengths / face.outside
    return np.asarray(np.where(undecided & (shrunk > 1e6), np.inf, 1).max(axis=1))
