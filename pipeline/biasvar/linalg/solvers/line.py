"""The straight line y = a + b x by perpendicular or horizontal distance."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Array
from biasvar.linalg.descent import Gradient, Schedule, descend, diverged
from biasvar.linalg.problem import Problem, Solution


@dataclass(frozen=True)
class Distance:
    slope: Callable[[Array, Array, Array], Array]
    """The best slope, from the sums of squares and products Sxx, Sxy, Syy."""
    gradient: Gradient
    line: Callable[[Array], Array]
    """The parameters that descent works on, as (a, b). (replicate, 2)"""
    residual: Callable[[Array, Array, Array], Array]
    """Signed distances of the points (x, y) from the line with those parameters."""


def _principal_slope(sxx: Array, sxy: Array, syy: Array) -> Array:
    gap = syy - sxx
    spread = np.hypot(gap, 2 * sxy)
    # Two forms of one root, each free of cancellation on its side.
    return np.where(gap > 0, (gap + spread) / (2 * sxy), 2 * sxy / (spread - gap))


def _perpendicular_residual(line: Array, x: Array, y: Array) -> Array:
    return np.asarray((line[:, :1] + line[:, 1:] * x - y) / np.hypot(1, line[:, 1:]))


def _perpendicular_gradient(line: Array, x: Array, y: Array, weights: Array) -> Array:
    stretch, distance = np.hypot(1, line[:, 1:]), _perpendicular_residual(line, x, y)
    pull = weights * distance / stretch
    return np.stack([pull.mean(axis=1), (pull * (x - distance * line[:, 1:] / stretch)).mean(axis=1)], axis=1)


# The horizontal distance from the line b = 0 is infinite, so descent works on x = c + d y.
def _horizontal_residual(line: Array, x: Array, y: Array) -> Array:
    return line[:, :1] + line[:, 1:] * y - x


def _horizontal_gradient(line: Array, x: Array, y: Array, weights: Array) -> Array:
    pull = weights * _horizontal_residual(line, x, y)
    return np.stack([pull.mean(axis=1), (pull * y).mean(axis=1)], axis=1)


def _inverted(line: Array) -> Array:
    return np.stack([-line[:, 0] / line[:, 1], 1 / line[:, 1]], axis=1)


DISTANCES = {
    "perpendicular": Distance(_principal_slope, _perpendicular_gradient, np.asarray, _perpendicular_residual),
    "horizontal": Distance(
        lambda _, sxy, syy: syy / sxy, _horizontal_gradient, _inverted, _horizontal_residual
    ),
}


def _data(problem: Problem) -> list[Array]:
    sample = problem.sample
    return [sample.x[:, :, 0], sample.y, sample.weights_or_ones]


def _solution(problem: Problem, line: Array) -> Solution:
    return problem.from_user([line.T[None, 2 - problem.sizes[0] :]])


def solve(problem: Problem, *, distance: Distance) -> Solution:
    x, y, weights = _data(problem)
    has_constant = problem.sizes[0] == 2
    centre_x, centre_y = (has_constant * np.vecdot(weights, v) / weights.sum(axis=1) for v in (x, y))
    x, y = x - centre_x[:, None], y - centre_y[:, None]
    slope = distance.slope(np.vecdot(weights * x, x), np.vecdot(weights * x, y), np.vecdot(weights * y, y))
    return _solution(problem, np.stack([centre_y - slope * centre_x, slope], axis=1))


def solve_by_descent(problem: Problem, *, distance: Distance, schedule: Schedule) -> Solution:
    data, trained = _data(problem), np.array([problem.sizes[0] == 2, True])
    start = np.zeros((len(problem.sample.y), 2))
    end = descend(start, lambda *args: distance.gradient(*args) * trained, data, problem.sample, schedule)
    failed = diverged(distance.residual(start, *data[:2]), distance.residual(end, *data[:2]))
    return replace(_solution(problem, distance.line(end)), failed=failed[None, None])
