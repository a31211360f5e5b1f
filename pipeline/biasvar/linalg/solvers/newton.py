"""Smooth convex penalties by Newton's method with backtracking."""

from functools import partial

import numpy as np

from biasvar.arrays import EPS, Array, Mask
from biasvar.linalg.penalties import Curved, diagonal
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.solvers import path

TOLERANCE = 1e-9
MAX_STEPS = 200


def solve(problem: Problem, *, penalty: Curved) -> Solution:
    return path.solve(problem, partial(minimise, penalty=penalty))


def minimise(problem: path.Reduced, lam: float, start: Array, *, penalty: Curved) -> tuple[Array, Mask]:
    w = start.copy() if start.any() else _first_guess(problem, lam)
    mask, residual = problem.penalised, problem.residual(w)
    resolution = 16 * EPS * np.linalg.norm(problem.matrix, axis=1)
    resolution *= np.linalg.norm(problem.target, axis=1, keepdims=True)
    todo = np.arange(len(w))
    for _ in range(MAX_STEPS):
        slope = lam * penalty.gradient(w[todo] * mask)
        gap = np.abs(np.vecmat(residual[todo], problem.matrix[todo]) - slope)
        unsettled = (gap > 1e-4 * TOLERANCE * np.abs(slope) + resolution[todo]).any(axis=1)
        todo, slope = todo[unsettled], slope[unsettled]
        if not len(todo):
            break
        matrix, rows = problem.matrix[todo], lam**0.5 * penalty.curvature_root(w[todo] * mask) * mask
        step = path.newton_step(matrix, residual[todo], rows, slope)
        change = np.matvec(matrix, step)
        length = _backtrack(residual[todo], change, w[todo] * mask, step * mask, lam, penalty)
        w[todo] += length * step
        residual[todo] -= length * change
    slope = lam * penalty.gradient(w * mask)
    gap = np.abs(np.vecmat(problem.residual(w), problem.matrix) - slope)
    return w, (gap <= TOLERANCE * np.abs(slope) + resolution + problem.rounding(w)).all(axis=1)


def _first_guess(problem: path.Reduced, lam: float) -> Array:
    """A ridge fit of matching strength. Zero is a poor start, for these penalties are flat there."""
    strength = lam**0.5 * np.linalg.norm(problem.target, axis=1, keepdims=True)
    rows = diagonal(np.sqrt(strength) * problem.penalised)
    return path.newton_step(problem.matrix, problem.target, rows, np.zeros(rows.shape[:2]))


def _backtrack(residual: Array, change: Array, w: Array, step: Array, lam: float, penalty: Curved) -> Array:
    """Halve each step until the objective does not rise. (replicate, 1)"""

    def objective(length: Array) -> Array:
        left = residual - length * change
        return np.asarray(np.vecdot(left, left) / 2 + lam * penalty.value(w + length * step))

    length = np.ones((len(w), 1))
    ceiling = objective(0 * length) * (1 + 64 * EPS)
    for _ in range(120):
        rising = ~(objective(length) <= ceiling)
        if not rising.any():
            break
        length[rising] /= 2
    return length
