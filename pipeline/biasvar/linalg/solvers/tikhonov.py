"""The penalty wᵀTw, as unpenalised least squares with the rows of √(2λT) below the data."""

from dataclasses import replace

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.linalg import ridge
from biasvar.linalg.penalties import Tikhonov
from biasvar.linalg.problem import SUSPECT_CONDITION, Problem, Solution
from biasvar.linalg.ridge import narrow, stacked

MOST_SPREAD = 1e12
"""Between the scales of a diagonal penalty, for the routes of ridge."""


def scales_of(penalty: Tikhonov) -> Array | None:
    """If the matrix is diagonal, the penalty is ridge on the coefficients times these."""
    diagonal = np.diagonal(penalty.matrix)
    scales = np.sqrt(2 * np.abs(diagonal[diagonal != 0]))
    is_diagonal = np.count_nonzero(penalty.matrix) == len(scales) and (diagonal >= 0).all()
    if not (
        is_diagonal
        and len(scales)
        and scales.min() > 1 / MOST_SPREAD
        and scales.max() < MOST_SPREAD * min(1, scales.min())
    ):
        return None
    return np.sqrt(2 * diagonal)


def solve(problem: Problem, *, penalty: Tikhonov) -> Solution:
    """With the problem's scales, designs that leave no doubt take the routes of ridge."""
    if problem.scales is None or not 0 < problem.sizes[0] <= problem.sizes[-1] <= problem.sample.size:
        return _carefully(replace(problem, scales=None), penalty)
    solution, doubtful = _as_ridge(problem)
    if doubtful.all():
        return _carefully(replace(problem, scales=None), penalty)
    if not doubtful.any():
        return solution
    which = np.flatnonzero(doubtful)
    part = replace(problem, sample=problem.sample.take(which), scales=None)
    fit = _carefully(part, penalty)
    solution.put(replace(fit, rss=part.residual_squares(fit.working)), which)
    return solution


def _as_ridge(problem: Problem) -> tuple[Solution, Mask]:
    solution, condition = narrow.solve(problem, problem.sizes)
    assert solution.rss is not None
    # A penalty that spares some terms does not make up for a poor design.
    doubtful = (
        solution.suspect.any(axis=1)
        | ~np.isfinite(solution.rss).all(axis=1)
        | (condition > SUSPECT_CONDITION)
    )
    doubtful |= ridge.may_be_dependent(condition, problem.sample.size)
    by_replicate = np.asarray(doubtful.any(axis=0))
    return solution, by_replicate | (by_replicate.any() and len(problem.labels) == 1)


def _carefully(problem: Problem, penalty: Tikhonov) -> Solution:
    plain = ridge.solve(replace(problem, lams=np.zeros(1)))
    lams = problem.lams[problem.lams > 0]
    if not len(lams) or not problem.sizes[-1]:
        return Solution.along_lams([plain] * len(problem.lams))
    change = problem.family.change
    magnitudes = change.magnitudes if change else np.ones(problem.sizes[-1])
    roots = [
        penalty.root(magnitudes[:size], problem.free_constant, problem.perturb) for size in problem.sizes
    ]
    parts = [_at(problem, [(2 * lam) ** 0.5 * root.rows for root in roots], plain.deficient) for lam in lams]
    for part in parts:
        part.suspect[[root.delicate for root in roots]] = True
    return Solution.along_lams([plain] * (len(problem.lams) - len(lams)) + parts)


def _at(problem: Problem, roots: list[Array], deficient: Mask) -> Solution:
    """One QR for all sizes, and the careful route for the designs that it leaves in doubt."""
    solution, trusted = stacked.solve_plainly(problem, roots[-1])
    for i, root in enumerate(roots):
        designs = np.flatnonzero(~trusted[i])
        if len(designs):
            fit = stacked.solve(problem, root, designs, deficient[i, 0, designs])
            solution.overwrite(i, 0, problem.replicates_of(designs), fit)
    return replace(solution, deficient=deficient)
