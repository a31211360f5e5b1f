"""Smooth convex penalties of degree four by Newton's method with backtracking."""

from functools import partial

import numpy as np

from biasvar.arrays import EPS, Array
from biasvar.linalg import graded
from biasvar.linalg.penalties import Curved, diagonal
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.solvers import path

TOLERANCE = 1e-9
"""The last step is at most this share of each coefficient, or within rounding of the fit."""

MAX_STEPS = 200


def solve(problem: Problem, *, penalty: Curved) -> Solution:
    return path.solve(problem, partial(minimise, penalty=penalty))


def minimise(problem: graded.System, lam: float, start: Array, *, penalty: Curved) -> path.Minimum:
    """The test is on the step, for at a small λ the gradient is lost in rounding long before the end."""
    w = start.copy() if start.any() else _first_guess(problem, lam)
    scales, todo = problem.scales, np.arange(len(w))
    optimal, loss, last = np.zeros(len(w), bool), np.ones(len(w)), np.full(len(w), np.inf)
    for _ in range(MAX_STEPS):
        some, old = problem.take(todo), w[todo]
        rows = lam**0.5 * penalty.curvature_root(old)
        # At degree four the gradient is Hw/3, so the penalty's quadratic model is centred on 2w/3.
        new, loss[todo] = _penalised_fit(some, rows, np.matvec(rows, 2 / 3 * old))
        step = new - old
        rounding = 64 * EPS * loss[todo] * np.abs(scales[todo] * new).max(axis=1)
        settled = (np.abs(step) <= TOLERANCE * np.abs(new) + rounding[:, None] / scales[todo]).all(axis=1)
        # Coefficients of tiny columns hardly move the fit, but they are reported, so go on while they gain.
        largest = np.abs(step).max(axis=1)
        settled &= (largest <= TOLERANCE * np.abs(new).max(axis=1)) | (largest >= last[todo])
        last[todo] = largest
        length = _backtrack(some, old, step, lam, penalty)
        w[todo] = np.where(settled[:, None] | (length == 1), new, old + length * step)
        optimal[todo[settled]] = True
        todo = todo[~settled & np.isfinite(new).all(axis=1)]
        if not len(todo):
            break
    return path.Minimum(w, optimal, loss)


def _penalised_fit(problem: graded.System, rows: Array, centre: Array) -> tuple[Array, Array]:
    """Minimise ‖matrix w − labels‖² + ‖rows w − centre‖². Also returns the loss."""
    fit = graded.solve(problem.with_rows(rows, labels=centre[:, :, None]))
    return fit.coef[:, :, 0], fit.loss


def _first_guess(problem: graded.System, lam: float) -> Array:
    """A ridge fit of matching strength. Zero is a poor start, for these penalties are flat there."""
    strength = lam**0.5 * np.linalg.norm(problem.labels, axis=1)
    # Where the penalty rules, w is about ∛(pull/λ), and the curvature λw² is larger than that.
    pull = np.abs(np.vecmat(problem.labels[:, :, 0], problem.matrix)).max(axis=1, keepdims=True)
    strength = np.minimum(strength, np.cbrt(lam) * np.cbrt(pull) ** 2)
    rows = diagonal(np.sqrt(strength) * np.ones(problem.matrix.shape[2]))
    return _penalised_fit(problem, rows, np.zeros(rows.shape[:2]))[0]


def _backtrack(problem: graded.System, w: Array, step: Array, lam: float, penalty: Curved) -> Array:
    """Halve each Newton step until the objective falls. (replicate, 1)

    The change is summed from its Taylor terms, since the objective's own rounding error can dwarf it.
    """
    rounding = 64 * EPS * np.matvec(np.abs(problem.matrix), np.abs(w) + np.abs(step))
    moved = np.maximum(np.abs(np.matvec(problem.matrix, step)) - rounding, 0)
    bent = lam**0.5 * np.matvec(penalty.curvature_root(w), step)
    second = np.vecdot(moved, moved) + np.vecdot(bent, bent)
    third, fourth = lam * np.vecdot(penalty.gradient(step), w), lam * penalty.value(step)
    length = np.ones(len(w))
    for _ in range(400):
        rising = (length / 2 - 0.9) * second + length**2 * third + length**3 * fourth > 0
        if not rising.any():
            break
        length[rising] /= 2
    return length[:, None]
