"""What the iterative direct solvers share: the walk down the λ path, and the Newton step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, triangular_factor
from biasvar.linalg import ridge
from biasvar.linalg.problem import Problem, Solution


@dataclass(frozen=True)
class Reduced:
    """Least squares in the user's basis, with the rows rotated down to at most the number of terms."""

    matrix: Array  # (replicate, row, term)
    target: Array  # (replicate, row)
    penalised: Mask  # (term,)

    def take(self, which: Index) -> "Reduced":
        return Reduced(self.matrix[which], self.target[which], self.penalised)

    def residual(self, w: Array) -> Array:
        return np.asarray(self.target - np.matvec(self.matrix, w))

    def rounding(self, w: Array) -> Array:
        """How far rounding alone can move each component of the gradient of the data term."""
        size = np.abs(self.matrix)
        return np.asarray(256 * EPS * np.vecmat(np.matvec(size, np.abs(w)) + np.abs(self.target), size))


Minimiser = Callable[[Reduced, float, Array], tuple[Array, Mask]]
"""(problem, λ, warm start) -> coefficients, and whether they meet the optimality condition."""


def solve(problem: Problem, minimise: Minimiser) -> Solution:
    """Solve from the largest λ down, each from the one before. At λ = 0 no penalty matters."""
    plain = ridge.solve(replace(problem, lams=np.zeros(1)))
    lams = problem.lams[problem.lams > 0]
    if not len(lams):
        return plain
    count = len(problem.sample.y)
    design = np.broadcast_to(problem.user_design, (count, *problem.user_design.shape[1:]))
    factor = triangular_factor(np.concatenate([design, problem.labels.mT.reshape(count, -1, 1)], axis=2))
    coef: list[Array] = [np.zeros((len(lams), size, count)) for size in problem.sizes]
    failed = np.zeros((len(coef), len(lams), count), bool)
    for i, size in enumerate(problem.sizes):
        reduced = Reduced(
            factor[:, :size, :size], factor[:, :size, -1], np.arange(size) >= problem.free_constant
        )
        w: Array = np.zeros((count, size))
        for j in reversed(range(len(lams) if size else 0)):
            w, optimal = minimise(reduced, lams[j], w)
            coef[i][j], failed[i, j] = w.T, ~optimal
    path = replace(
        problem.from_user(coef),
        failed=failed,
        swamped=_swamped(problem, lams),
        deficient=plain.deficient.repeat(len(lams), axis=1),
    )
    return Solution.along_lams([plain, path]) if problem.lams[0] == 0 else path


def _swamped(problem: Problem, lams: Array) -> Mask:
    """Where powers cancel ten digits and λ is too weak to rule that out, rounding decides the fit.

    The optimality condition still holds there, but only to a rounding error that dwarfs λ.
    """
    swamped, change = (
        np.zeros((len(problem.sizes), len(lams), len(problem.sample.y)), bool),
        problem.family.change,
    )
    for i, size in enumerate(problem.sizes):
        if (
            change
            and (np.abs(change.to_user[:size, :size]).T * change.magnitudes[:size]).max(initial=0) > 1e10
        ):
            rounding = EPS * change.magnitudes[:size].max() * np.linalg.norm(problem.labels, axis=1).ravel()
            swamped[i] = lams[:, None] < 1e7 * rounding
    return swamped


def newton_step(matrix: Array, residual: Array, rows: Array, slope: Array) -> Array:
    """Minimise ½‖matrix δ − residual‖² + ½‖rows δ‖² + slope·δ by QR, for each replicate.

    A trace of damping turns a step along dependent columns into a very long one, not an error.
    """
    count, height, terms = matrix.shape
    stacked = np.zeros((count, height + rows.shape[1] + terms, terms + 1))
    stacked[:, :height, :terms], stacked[:, :height, terms] = matrix, residual
    stacked[:, height:-terms, :terms] = rows
    lengths = np.linalg.norm(matrix, axis=1)
    stacked[:, np.arange(-terms, 0), np.arange(terms)] = np.where(lengths > 0, 16 * EPS * lengths, 1)
    factor = triangular_factor(stacked)
    triangle = factor[:, :terms, :terms]
    pull = np.linalg.solve(triangle.mT[:, ::-1, ::-1], slope[:, ::-1, None])[:, ::-1]
    return np.asarray(np.linalg.solve(triangle, factor[:, :terms, terms:] - pull)[:, :, 0])
