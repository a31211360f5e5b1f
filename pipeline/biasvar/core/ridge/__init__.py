"""Exact ridge and minimum-norm fits: picks a route for each size and λ, and repairs what it cannot do."""

import numpy as np

from biasvar.core.arrays import EPS, Array, Index, squared_norms, triangular_factor
from biasvar.core.problem import SUSPECT_CONDITION, Problem, Solution, convert
from biasvar.core.ridge import dual, primal, spectral

STIFF_TERMS = 28
"""Up to this many powers of x stay on the fast primal route past the number of points. More lose digits."""

STIFF_TERMS_SHARED = 18
"""The same for a shared design, where the SVD costs nothing and is taken as soon as it is more accurate."""

HARMLESS_CANCELLATION = 1e5

BALANCED_TERMS = 64
BALANCED_CANCELLATION = (1e6, 1e15)
"""Where the working basis loses too much to the penalty, and a basis made for one λ can still be found."""


def solve(problem: Problem) -> Solution:
    """The `Solver` for g(w) = ½ wᵀw."""
    designs, points, _ = problem.labels.shape
    limit = points
    if problem.family.change and problem.full_rank:
        limit = max(points, STIFF_TERMS if designs > 1 else STIFF_TERMS_SHARED)
    routes = [
        (_empty, tuple(size for size in problem.sizes if size == 0)),
        (_narrow, tuple(size for size in problem.sizes if 0 < size <= limit)),
        (_wide, tuple(size for size in problem.sizes if size > limit)),
    ]
    return Solution.along_sizes([route(problem, sizes) for route, sizes in routes if sizes])


def _empty(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    rss = np.tile(squared_norms(problem.labels).ravel(), (len(sizes), len(problem.lams), 1))
    return problem.from_working([np.empty((rss.shape[1], 0, rss.shape[2])) for _ in sizes], rss)


def _narrow(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    """Small λ are solved in the working basis, and large ones in the user's, which they make well conditioned.

    At high degree some λ suit neither, and each of those gets a basis of its own.
    """
    change, terms, lams = problem.family.change, sizes[-1], problem.lams
    points = problem.design.shape[1]
    penalty: Array = np.eye(terms)
    cancellation: Array = np.ones(terms)
    magnitude = change.magnitudes[:terms].max() if change else np.inf
    if change and (lams[-1] > 0 or terms > points):
        penalty, cancellation = problem.shake(change.to_user[:terms, :terms]), change.cancellation[:terms]
    user_condition = magnitude * np.sqrt(points / lams)
    in_user = (10 * user_condition < cancellation[-1]) & (cancellation[-1] > HARMLESS_CANCELLATION)
    balanced = np.zeros(len(lams), bool)
    if (
        terms <= min(points, BALANCED_TERMS)
        and BALANCED_CANCELLATION[0] < cancellation[-1] < BALANCED_CANCELLATION[1]
    ):
        in_user = user_condition < 1e4
        balanced = (lams > 0) & ~in_user
    # The working basis is factorised even if no λ needs it: its condition shows the rank.
    small = lams[~in_user & ~balanced]
    fit = primal.solve(
        problem.design,
        problem.labels,
        _spare_constant(problem, penalty),
        sizes,
        small if len(small) else np.zeros(1),
    )
    parts = [problem.from_working(fit.coef, fit.rss)] if len(small) else []
    parts += [_balanced(problem, sizes, lam) for lam in lams[balanced]]
    if in_user.any():
        identity = _spare_constant(problem, np.eye(terms))
        large = primal.solve(problem.user_design, problem.labels, identity, sizes, lams[in_user])
        parts.append(problem.from_user(large.coef, large.rss))
    solution = Solution.along_lams(parts)
    for i, size in enumerate(sizes):
        # Past the number of points the penalty alone settles some coefficients, and the two losses multiply.
        data = fit.condition[i] * (cancellation[size - 1] if size > points else 1)
        working = np.maximum(
            np.minimum(data, user_condition[:, None]), cancellation[size - 1] * ~balanced[:, None]
        )
        solution.suspect[i] = np.where(in_user[:, None], user_condition[:, None], working) > SUSPECT_CONDITION
        if not problem.full_rank:
            # The estimate may fall short of the true condition number, hence the margin.
            doubtful = np.flatnonzero(fit.condition[i] * max(points, size) * EPS > 1e-3)
            rank = spectral.numerical_rank(problem.design[doubtful, :, :size])
            _repair(problem, solution, i, doubtful[rank < size], rank[rank < size])
    return solution


def _balanced(problem: Problem, sizes: tuple[int, ...], lam: float) -> Solution:
    """In a basis that is near orthonormal for the data and this penalty together.

    Any such basis will do, provided that its coefficients in the user's basis are exact.
    """
    change, terms = problem.family.change, sizes[-1]
    assert change is not None
    rows = lam**0.5 * _spare_constant(problem, change.to_user[:terms, :terms])
    basis = np.linalg.inv(triangular_factor(np.vstack([problem.sample.size**0.5 * np.eye(terms), rows])))
    to_user = change.exactly_to_user(basis)
    penalty = _spare_constant(problem, problem.shake(to_user))
    fit = primal.solve(problem.design[:, :, :terms] @ basis, problem.labels, penalty, sizes, np.array([lam]))
    return Solution.of(
        convert(basis, fit.coef), convert(to_user, fit.coef) if problem.wants_user else [], fit.rss
    )


def _spare_constant(problem: Problem, penalty: Array) -> Array:
    return np.vstack([np.zeros(len(penalty)), penalty[1:]]) if problem.free_constant else penalty


def _wide(problem: Problem, sizes: tuple[int, ...]) -> Solution:
    design, labels, means = _centre(problem, problem.user_design, problem.labels)
    # The Gram matrix of the powers of one input is singular to working precision, so it is not tried.
    hopeless = problem.family.change is not None and problem.sample.x.shape[2] == 1
    fit = (dual.untried if hopeless else dual.solve)(design, labels, sizes, problem.lams)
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


Means = tuple[Array, Array] | None


def _centre(problem: Problem, design: Array, labels: Array) -> tuple[Array, Array, Means]:
    """Take a free constant out of the other columns and the labels, so that no penalty can reach it."""
    if not problem.free_constant:
        return design, labels, None
    constant = design[:, :, :1]
    average = constant.mT / squared_norms(constant)[:, None]
    column_means, label_means = average @ design, average @ labels
    column_means[:, :, 0] = 0
    return design - constant * column_means, labels - constant * label_means, (column_means, label_means)


def _restore_constant(coef: Array, means: Means) -> Array:
    if means is not None:
        column_means, label_means = means
        coef[:, 0] = label_means.ravel() - (column_means[:, 0, : coef.shape[1]].T * coef).sum(axis=1)
    return coef
