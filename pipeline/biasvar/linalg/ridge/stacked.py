"""A quadratic penalty ‖root w‖² as rows below the data, for any root and at any scale."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.linalg import graded
from biasvar.linalg.problem import DIGITS_LOST, SUSPECT_CONDITION, Problem, Solution
from biasvar.linalg.ridge import primal

VANISHING = 2.0**-200
"""Rows this much lighter than all others pick the fit of least norm, and change nothing else."""


class _Rows(NamedTuple):
    matrix: Array
    bounds: Array
    """The sizes that its rounding errors are relative to."""


def solve_plainly(problem: Problem, root: Array) -> tuple[Solution, Mask]:
    """All sizes from one QR in the working basis, and where it can be trusted, as (size, design)."""
    terms, sizes = root.shape[1], tuple(size for size in problem.sizes if size)
    rows, bounds = _in_working_basis(problem, np.vstack([root, np.zeros((terms - len(root), terms))]))
    matrix = graded.below(problem.design, rows)
    labels = graded.below(problem.labels, np.zeros((terms, problem.labels.shape[2])))
    fit = primal.solve(matrix, labels, np.eye(terms), sizes, np.zeros(1))
    # Rows that cancelled on their way into the working basis bring more rounding than their size shows.
    largest = np.maximum.accumulate(np.abs(matrix).max(axis=1), axis=1)
    excess = np.maximum(1, np.maximum.accumulate(bounds.max(axis=0)) / largest)
    empty, condition = len(problem.sizes) - len(sizes), np.ones((len(problem.sizes), len(matrix)))
    condition[empty:] = fit.condition * excess.T[np.array(sizes) - 1]
    coef = [np.empty((1, 0, len(problem.sample.y)))] * empty + fit.coef
    solution = problem.from_working(coef)
    # Data and penalty pull against each other, and a residual makes the condition number count twice.
    solution.suspect[:, 0] = condition**2 > SUSPECT_CONDITION
    return solution, condition <= SUSPECT_CONDITION


def solve(problem: Problem, root: Array, designs: Index, deficient: Mask) -> Solution:
    """Some designs at the size of `root`, each in the basis in which it loses fewer digits.

    The rows of `root` are independent. `deficient` says which designs have dependent rows or columns.
    """
    size, change, labels = root.shape[1], problem.family.change, problem.labels[designs]
    in_user, in_working = problem.user_design[designs, :, :size], problem.design[designs, :, :size]
    tie_break, perturbed = np.zeros((0, size)), problem.sample.perturbed
    if len(root) < size - problem.free_constant:
        lightest = min(graded.column_sizes(in_user).min(), graded.column_sizes(root.T).min(initial=1))
        tie_break = VANISHING * lightest * np.eye(size)[int(problem.free_constant) :]

    rows = _Rows(root, np.abs(root)), _Rows(tie_break, tie_break)
    coef, loss, tension = _fit(graded.System.of(in_user, labels), *rows, deficient, perturbed)
    solution = problem.from_user([coef])
    if change:
        summed = (np.abs(change.from_user[:size, :size]) @ np.abs(coef[0])).max(axis=0)
        growth = np.maximum(loss + loss**2 * tension, summed / graded.column_sizes(solution.working[0][0]))
        rows = _in_working_basis(problem, root), _in_working_basis(problem, tie_break)
        coef, other, tension = _fit(graded.System.of(in_working, labels), *rows, deficient, perturbed)
        better = np.flatnonzero(
            (other <= DIGITS_LOST) & ((other + other**2 * tension < growth) | (loss > DIGITS_LOST))
        )
        solution.overwrite(0, 0, better, problem.from_working([coef[..., better]]))
        loss[better] = other[better]
    solution.suspect[:], solution.digits_lost[:] = True, ~(loss <= DIGITS_LOST)
    return solution


def _fit(
    data: graded.System, penalty: _Rows, ties: _Rows, deficient: Mask, perturbed: bool
) -> tuple[Array, Array, Array]:
    """Coefficients (1, term, replicate), the loss, and the residual that the penalty adds, as a share."""
    reduced = graded.independent_rows(data, deficient, perturbed=perturbed)
    both = reduced.with_rows(penalty.matrix, bounds=penalty.bounds)
    system, unseen = both, np.zeros(len(deficient), bool)
    if len(ties.matrix):
        system = graded.independent_rows(both, deficient)
        if len(penalty.matrix):
            # Spared columns may only seem dependent. The true fit then leans on them, to dodge the penalty.
            unseen = deficient & (np.abs(system.matrix).max(axis=2).min(axis=1) == 0)
        system = system.with_rows(ties.matrix, bounds=ties.bounds)
    coef, loss = graded.solve_pivoted(system)
    loss[unseen] = np.inf
    residuals = (both.labels - both.matrix @ coef)[:, : min(data.matrix.shape[1:])]
    tension = np.abs(residuals).max(axis=1) / graded.column_sizes(data.labels)
    return coef.swapaxes(0, 1).reshape(1, coef.shape[1], -1), np.repeat(loss, coef.shape[2]), tension.ravel()


def _in_working_basis(problem: Problem, root: Array) -> _Rows:
    change, size = problem.family.change, root.shape[1]
    if change is None:
        return _Rows(root, np.abs(root))
    to_user = problem.perturb(change.to_user[:size, :size])
    return _Rows(root @ to_user, np.abs(root) @ np.abs(to_user))
