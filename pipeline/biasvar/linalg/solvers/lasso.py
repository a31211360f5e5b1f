"""The lasso by an active-set method, which ends in finitely many steps with exact zeros.

Coordinate descent would need about as many sweeps as the squared condition number: 10¹⁴ for
powers of x at degree 9.
"""

import numpy as np

from biasvar.arrays import EPS, Array, Mask
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.solvers import path

TOLERANCE = 1e-10


def solve(problem: Problem) -> Solution:
    return path.solve(problem, minimise)


def minimise(problem: path.Reduced, lam: float, start: Array) -> tuple[Array, Mask]:
    w, residual = start.copy(), problem.residual(start)
    lengths = np.linalg.norm(problem.matrix, axis=1)
    slack = TOLERANCE * lam + 16 * EPS * lengths * np.linalg.norm(problem.target, axis=1, keepdims=True)
    todo = np.arange(len(w))
    for _ in range(100 + 50 * min(problem.matrix.shape[1:])):
        # The residual is carried along, not recomputed: large coefficients would drown it in rounding.
        correlation = np.vecmat(residual[todo], problem.matrix[todo])
        excess = _violation(correlation, w[todo], lam * problem.penalised) - slack[todo]
        unsettled = excess.max(axis=1) > 0
        todo, correlation, excess = todo[unsettled], correlation[unsettled], excess[unsettled]
        if not len(todo):
            break
        signs = np.sign(w[todo])
        active = (signs != 0) | ~problem.penalised
        grow = np.flatnonzero(np.where(active, excess, 0).max(axis=1) <= 0)
        entering = excess[grow].argmax(axis=1)
        active[grow, entering], signs[grow, entering] = True, np.sign(correlation[grow, entering])
        signs *= problem.penalised
        step = _face_step(problem.matrix[todo], residual[todo], active, lam * signs)
        moved = _advance(w[todo], step, signs)
        residual[todo] -= np.matvec(problem.matrix[todo], moved[1])
        w[todo] = moved[0]
    correlation = np.vecmat(problem.residual(w), problem.matrix)
    optimal = (_violation(correlation, w, lam * problem.penalised) <= slack + problem.rounding(w)).all(axis=1)
    optimal[todo] = False
    return w, optimal


def _violation(correlation: Array, w: Array, lam: Array) -> Array:
    """The distance of each correlation from λ times the subdifferential of |w|."""
    return np.where(w == 0, np.abs(correlation) - lam, np.abs(correlation - lam * np.sign(w)))


def _face_step(matrix: Array, residual: Array, active: Mask, slope: Array) -> Array:
    """The step to the minimum over the active coefficients, with their signs held."""
    width = active.sum(axis=1).max()
    order = np.argsort(~active, axis=1, kind="stable")[:, :width]
    live = np.take_along_axis(active, order, axis=1)
    columns = np.take_along_axis(matrix, order[:, None], axis=2) * live[:, None]
    short = path.newton_step(columns, residual, columns[:, :0], np.take_along_axis(slope, order, axis=1))
    step = np.zeros(active.shape)
    np.put_along_axis(step, order, short * live, axis=1)
    return step


def _advance(w: Array, step: Array, signs: Array) -> tuple[Array, Array]:
    """Go along the step until a coefficient reaches zero. Returns the new point and the move."""
    reach = np.where(signs * step < 0, -w / step, np.inf)
    length = np.minimum(reach.min(axis=1, keepdims=True), 1)
    return np.where(reach <= length, 0, w + length * step), length * step
