"""Iterative refinement of one ridge or least-squares fit, with residuals in extended precision.

A QR in the working basis predicts to full accuracy, but turning its coefficients into the user's
cancels digits. The gradient, evaluated exactly in the user's basis, shows what was lost.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from biasvar.arrays import EPS, Array, chunks, triangular_factor
from biasvar.linalg import compensated
from biasvar.linalg.compensated import Pair
from biasvar.linalg.polynomial import Powers
from biasvar.linalg.problem import Problem

MAX_STEPS = 6


class Refined(NamedTuple):
    coef: Array
    residuals: Array


def refine(problem: Problem, triangle: Array, coef: Array) -> Refined | None:
    """Improve a fit, given the R of its design. None where the steps do not converge."""
    change, terms = problem.family.change, len(coef)
    to_user = change.to_user if change else np.eye(terms)
    strength = problem.lams[0] * (np.arange(terms) >= problem.free_constant)
    factor = triangular_factor(np.vstack([triangle, np.sqrt(strength)[:, None] * to_user]))
    w, last = compensated.exact(coef), np.inf
    for _ in range(MAX_STEPS):
        residuals, gradient = _gradient(problem, w)
        gradient = compensated.add(gradient, compensated.multiply(compensated.exact(-strength), w))
        pull = solve_triangular(factor, to_user.T @ gradient[0], trans="T", check_finite=False)
        if not np.linalg.norm(pull) < last:
            break
        last, step = float(np.linalg.norm(pull)), solve_triangular(factor, pull, check_finite=False)
        w = compensated.add(w, compensated.exact(to_user @ step))
        small = (np.abs(to_user @ step) <= 1e-13 * np.abs(w[0])).all()
        if small or last <= 1e-4 * EPS * np.linalg.norm(problem.labels):
            return Refined(w[0], residuals - problem.columns[0] @ step)
    return None


def _gradient(problem: Problem, w: Pair) -> tuple[Array, Pair]:
    """The residuals y − Φw, and Φᵀθ(y − Φw)."""
    sample = problem.sample
    residuals, gradient = np.empty(sample.size), compensated.exact(np.zeros(len(w[0])))
    for rows in chunks(sample.size, 2**15 // len(w[0])):
        high, low = _columns(problem, rows)
        fitted = compensated.total(compensated.multiply((high, low), (-w[0][:, None], -w[1][:, None])))
        residual = compensated.add(compensated.exact(sample.y[0, rows]), fitted)
        residuals[rows] = residual[0]
        if sample.weights is not None:
            residual = compensated.multiply(residual, compensated.exact(sample.weights[0, rows]))
        high, low = compensated.multiply((high, low), residual)
        gradient = compensated.add(gradient, compensated.total((high.T, low.T)))
    return residuals, gradient


def _columns(problem: Problem, rows: slice) -> Pair:
    """The user's features, with powers multiplied out exactly. (term, point)"""
    change = problem.family.change
    if not isinstance(change, Powers):
        return compensated.exact(np.ascontiguousarray(problem.columns[0, rows].T))
    x = np.ascontiguousarray(problem.sample.x[0, rows].T)
    powers = [compensated.exact(np.ones_like(x)), compensated.exact(x)]
    for _ in range(1, change.degree):
        powers.append(compensated.multiply(powers[-1], powers[1]))
    high, low = np.empty((2, len(change.terms), x.shape[1]))
    for j, term in enumerate(change.terms):
        high[j], low[j] = reduce(
            compensated.multiply, [(powers[k][0][i], powers[k][1][i]) for i, k in term or [(0, 0)]]
        )
    return high, low
