"""Exact ridge and minimum-norm fits: picks a route for each size and λ, and repairs what it cannot do."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, squared_norms
from biasvar.linalg.problem import SUSPECT_CONDITION, Problem, Solution, nudge
from biasvar.linalg.ridge import dual, narrow, spectral, stacked

STIFF_TERMS = 28
"""Up to this many powers of x stay on the fast primal route past the number of points. More lose digits."""

STIFF_TERMS_SHARED = 18
"""The same for a shared design, where the SVD costs nothing and is taken as soon as it is more accurate."""

STIFF_STRETCH = 1e11
"""Fewer do where the inputs lie far from [0, 1]."""

WIDE_VALUES = 2**21
"""Designs with more terms than points are made this many values at a time, so that freed memory is reused."""


def solve(problem: Problem) -> Solution:
    """The `Solver` for g(w) = ½ wᵀw."""
    sample, terms = problem.sample, problem.sizes[-1]
    count = len(sample.x)
    pieces = min(count, math.ceil(count * sample.size * terms / WIDE_VALUES))
    if terms <= sample.size or pieces <= 1:
        return _at_once(problem)
    parts = np.array_split(np.arange(count), pieces)
    return Solution.along_replicates([_at_once(replace(problem, sample=sample.take(own))) for own in parts])


def _at_once(problem: Problem) -> Solution:
    limit = narrow_limit(problem, shared=len(problem.labels) == 1)
    routes = [
        (_empty, tuple(size for size in problem.sizes if size == 0)),
        (_narrow, tuple(size for size in problem.sizes if 0 < size <= limit)),
        (_wide, tuple(size for size in problem.sizes if size > limit)),
    ]
    return Solution.along_sizes([route(problem, sizes) for route, sizes in routes if sizes])


def narrow_limit(problem: Problem, *, shared: bool) -> int:
    """The largest size that takes the primal route, with a design that is shared by all replicates or not."""
    change, points = problem.family.change, problem.sample.size
    if not (change and problem.full_rank and problem.sizes[-1] > points):
        return points
    usable = int(np.count_nonzero(change.stretch < STIFF_STRETCH))
    return max(points, min(usable, STIFF_TERMS_SHARED if shared else STIFF_TERMS))


def may_be_dependent(condition: Array, points: int) -> Mask:
    """The estimate may fall short of the true condition number, hence the margin."""
    return condition * points * EPS > 1e-3


def _empty(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    rss = np.tile(squared_norms(problem.labels).ravel(), (len(sizes), len(problem.lams), 1))
    return problem.from_working([np.empty((rss.shape[1], 0, rss.shape[2])) for _ in sizes], rss)


def _narrow(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    solution, condition = narrow.solve(problem, sizes)
    for i, size in enumerate(() if problem.full_rank else sizes):
        doubtful = np.flatnonzero(may_be_dependent(condition[i], problem.sample.size))
        rank = spectral.numerical_rank(problem.design[doubtful, :, :size])
        _repair(problem, solution, i, doubtful[rank < size], rank[rank < size])
    return solution


def _wide(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    design, labels, means = _centre(problem, problem.user_design, problem.labels)
    # The Gram matrix of the powers of one input is singular to working precision, so it is not tried.
    hopeless = problem.family.change is not None and problem.sample.x.shape[2] == 1
    solver = dual.untried if hopeless else partial(dual.solve, cholesky=problem.cholesky)
    fit = solver(design, labels, sizes, problem.lams)
    solution = problem.from_user([_restore_constant(coef, means) for coef in fit.coef], fit.rss)
    for i, size in enumerate(sizes):
        doubtful = np.flatnonzero(~fit.trusted[i])
        rank: Index | None = None
        if problem.full_rank:
            rank = np.full(len(doubtful), design.shape[1])
        elif problem.family.change or problem.free_constant:
            rank = spectral.numerical_rank(problem.design[doubtful, :, :size])
        _repair(problem, solution, i, doubtful, rank)
    return solution


def _repair(problem: Problem, solution: Solution, i: int, designs: Index, rank: Index | None) -> None:
    """Overwrite the fits of some designs at the i-th size of a solution with those of the SVD."""
    if not len(designs):
        return
    size, (_, points, width) = solution.working[i].shape[1], problem.labels.shape
    design, labels, means = _centre(problem, problem.user_design[designs, :, :size], problem.labels[designs])
    fit = spectral.solve(design, labels, problem.lams, rank)
    repaired = problem.from_user([_restore_constant(fit.coef, means)])
    replicates: slice | Index = slice(None)
    if len(designs) < len(problem.labels):
        replicates = designs
    solution.working[i][..., replicates] = repaired.working[0]
    if solution.user:
        solution.user[i][..., replicates] = repaired.user[0]
    if solution.rss is not None:
        solution.rss[i][:, replicates] = fit.rss
    solution.deficient[i][:, replicates] = np.repeat(fit.rank < min(points, size), width)
    solution.suspect[i][:, replicates] = np.repeat(fit.condition > SUSPECT_CONDITION, width, axis=1)
    cut = fit.rank < min(points, size)
    unduly = cut.copy()
    if cut.any():
        unduly[cut] = _cut_for_scale(problem, size, designs[cut], fit.rank[cut])
    for j, lam in enumerate(problem.lams):
        # At λ = 0 the cut stands, since it defines the rank that is reported, but the fit is counted.
        again = fit.strayed[j] | (unduly if lam else False)
        if again.any():
            _solve_stacked(problem, solution, (i, j), designs[again], cut[again])
        if lam == 0:
            solution.digits_lost[i, j, problem.replicates_of(designs[unduly])] = True


def _cut_for_scale(problem: Problem, size: int, designs: Index, rank: Index) -> Mask:
    """Whether each rank is short only because some rows or columns are much smaller than others."""
    design = problem.design[designs, :, :size]
    found = spectral.scaled_rank(design) > rank
    if not found.any():
        return found
    # Scaling would promote a zero that rounding has missed, such as sin π. It moves with x's last digit.
    sample = problem.sample.take(designs)
    nudged = problem.family.columns(nudge(sample.x, 16), sample)[:, :, :size]
    columns = problem.columns[designs, :, :size]
    steady = np.abs(nudged - columns) <= 0.01 * np.abs(columns)
    return spectral.scaled_rank(design * steady) > rank


def _solve_stacked(
    problem: Problem, solution: Solution, cell: tuple[int, int], designs: Index, deficient: Mask
) -> None:
    """Overwrite the fits of some designs, at one size and λ, by the route that no scale can upset."""
    i, j = cell
    size, replicates = solution.working[i].shape[1], problem.replicates_of(designs)
    first = int(problem.free_constant) if problem.lams[j] else size
    fit = stacked.solve(problem, problem.lams[j] ** 0.5 * np.eye(size)[first:], designs, deficient)
    solution.overwrite(i, j, replicates, fit)
    if solution.rss is not None:
        coef = fit.working[0][0].reshape(size, len(designs), -1).swapaxes(0, 1)
        residuals = problem.labels[designs] - problem.design[designs, :, :size] @ coef
        solution.rss[i, j, replicates] = squared_norms(residuals).ravel()


Means = tuple[Array, Array] | None


def _centre(problem: Problem, design: Array, labels: Array) -> tuple[Array, Array, Means]:
    """Take a free constant out of the other columns and the labels, so that no penalty can reach it."""
    if not problem.free_constant:
        return design, labels, None
    constant = design[:, :, :1]
    average = constant.mT / squared_norms(constant)[:, None]
    column_means, label_means = average @ design, average @ labels
    column_means[:, :, 0] = 0
    # Beside a heavy row, this rounds light ones more coarsely than they were disturbed before.
    centred = problem.perturb(design - constant * column_means)
    return centred, labels - constant * label_means, (column_means, label_means)


def _restore_constant(coef: Array, means: Means) -> Array:
    if means is not None:
        column_means, label_means = means
        coef[:, 0] = label_means.ravel() - (column_means[:, 0, : coef.shape[1]].T * coef).sum(axis=1)
    return coef
