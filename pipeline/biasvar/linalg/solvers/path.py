"""What the iterative direct solvers share: the reduced problem, and the walk down the λ path."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biasvar.arrays import EPS, Array, Mask, triangular_factor
from biasvar.linalg import graded, ridge
from biasvar.linalg.problem import DIGITS_LOST, Problem, Solution

SUSPECT_LOSS = 1e4
"""The solvers estimate a loss from pivots, which may fall short of the condition number, hence the margin."""


class Minimum(NamedTuple):
    coef: Array  # (replicate, term)
    optimal: Mask  # (replicate,): whether the optimality condition is met
    loss: Array  # (replicate,): the factor by which rounding errors may have grown
    leeway: Array | float = 0.0
    """A step to another fit that is as good, to rounding. (replicate, term)"""


Minimiser = Callable[[graded.System, float, Array], Minimum]
"""From least squares in the penalised terms, with one design per replicate, λ and a warm start."""


def solve(problem: Problem, minimise: Minimiser) -> Solution:
    """Solve from the largest λ down, each from the one before. At λ = 0 no penalty matters."""
    plain = ridge.solve(replace(problem, lams=np.zeros(1)))
    lams = problem.lams[problem.lams > 0]
    if not len(lams):
        return plain
    count, first, factor = len(problem.sample.y), int(problem.free_constant), _factor(problem)
    coef: list[Array] = [np.zeros((len(lams), size, count)) for size in problem.sizes]
    loss = np.ones((len(coef), len(lams), count))
    failed, tied = np.zeros((2, *loss.shape), bool)
    for i, size in enumerate(problem.sizes):
        reduced = _reduce(factor, first, size, plain.deficient[i, 0], problem.sample.perturbed)
        w: Array = np.zeros((count, size - first))
        for j in reversed(range(len(lams) if reduced.matrix.size else 0)):
            w, optimal, loss[i, j], leeway = minimise(reduced, lams[j], w)
            # The twin goes half way, and so shows whether the choice matters. Repeated columns do no harm.
            chosen = w + leeway / 2 if problem.sample.perturbed else w
            coef[i][j, first:], failed[i, j], tied[i, j] = chosen.T, ~optimal, (w + leeway != w).any(axis=1)
        if problem.free_constant:
            explained = (factor[:, 0, 1:size].T * coef[i][:, 1:]).sum(axis=1)
            coef[i][:, 0] = (factor[:, 0, -1] - explained) / factor[:, 0, 0]
    path = replace(
        problem.from_user(coef),
        failed=failed,
        suspect=tied | ~(loss * _cancellation(factor, coef) <= SUSPECT_LOSS),
        digits_lost=_digits_lost(problem, lams) | (loss > DIGITS_LOST),
        deficient=plain.deficient.repeat(len(lams), axis=1),
    )
    return Solution.along_lams([plain, path]) if problem.lams[0] == 0 else path


def _factor(problem: Problem) -> Array:
    """The R of the user's design with the labels as its last column. (replicate, row, term + 1)"""
    count, weights = len(problem.sample.y), problem.sample.weights
    design = np.broadcast_to(problem.user_design, (count, *problem.user_design.shape[1:]))
    rows = np.concatenate([design, problem.labels.mT.reshape(count, -1, 1)], axis=2)
    if weights is not None:
        # With the heavy rows first, light ones keep their digits and those of weight zero stay zero.
        rows = np.take_along_axis(rows, np.argsort(-weights, axis=1)[:, :, None], axis=1)
    return triangular_factor(rows)


def _reduce(factor: Array, first: int, size: int, deficient: Mask, perturbed: bool) -> graded.System:
    """A free constant can meet the first row exactly, so the penalty never sees that row or term."""
    matrix, labels = factor[:, first:size, first:size].copy(), factor[:, first:size, -1:].copy()
    scales = graded.column_sizes(factor[:, :, first:size])
    system = graded.System(matrix, labels, scales[:, None] * matrix.any(axis=2, keepdims=True), scales)
    if deficient.any() and matrix.size:
        exact = graded.independent_rows(system.take(deficient), deficient[deficient], perturbed=perturbed)
        matrix[deficient], labels[deficient], system.bounds[deficient] = (
            exact.matrix,
            exact.labels,
            exact.bounds,
        )
    return system


def _cancellation(factor: Array, coef: list[Array]) -> Array:
    """How much larger than the labels the terms of each fit are. (size, lam, replicate)"""
    lengths = np.linalg.norm(factor, axis=1).T
    summed = np.array([(lengths[: c.shape[1]] * np.abs(c)).sum(axis=1) for c in coef])
    return np.asarray(np.maximum(1, summed / np.where(lengths[-1] > 0, lengths[-1], 1)))


def _digits_lost(problem: Problem, lams: Array) -> Mask:
    """Where powers cancel ten digits and λ is too weak to rule that out, rounding decides the fit.

    The optimality condition still holds there, but only to a rounding error that dwarfs λ.
    """
    digits_lost, change = (
        np.zeros((len(problem.sizes), len(lams), len(problem.sample.y)), bool),
        problem.family.change,
    )
    for i, size in enumerate(problem.sizes):
        if (
            change
            and (np.abs(change.to_user[:size, :size]).T * change.magnitudes[:size]).max(initial=0) > 1e10
        ):
            rounding = EPS * change.magnitudes[:size].max() * np.linalg.norm(problem.labels, axis=1).ravel()
            digits_lost[i] = lams[:, None] < 1e7 * rounding
    return digits_lost
