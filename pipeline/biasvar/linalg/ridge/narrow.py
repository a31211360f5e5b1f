"""The primal route, with each λ solved in a basis in which it keeps its digits.

Small λ suit the working basis. Large ones suit the user's, which they make well conditioned. Where the
conversion between the two cancels many digits, each λ between gets a basis of its own.
"""

import numpy as np

from biasvar.arrays import Array
from biasvar.linalg.family import BALANCED_TERMS
from biasvar.linalg.problem import DIGITS_LOST, SUSPECT_CONDITION, Problem, Solution, convert
from biasvar.linalg.ridge import primal

HARMLESS_CANCELLATION = 1e6
HARMLESS_CONDITION = 1e4


def solve(problem: Problem, sizes: tuple[int, ...]) -> tuple[Solution, Array]:
    """Also the condition number of the design, as (size, design)."""
    change, terms, lams = problem.family.change, sizes[-1], problem.lams
    points = problem.design.shape[1]
    penalty: Array = np.eye(terms)
    cancellation: Array = np.ones(terms)
    if change and (lams[-1] > 0 or terms > points):
        penalty, cancellation = problem.perturb(change.to_user[:terms, :terms]), change.cancellation[:terms]
    user_condition = (change.magnitudes[:terms].max() if change else np.inf) * np.sqrt(points / lams)
    in_user = balanced = np.zeros(len(lams), bool)
    if cancellation[-1] > HARMLESS_CANCELLATION and terms <= min(points, BALANCED_TERMS):
        in_user = user_condition < HARMLESS_CONDITION
        balanced = (lams > 0) & ~in_user
    elif cancellation[-1] > HARMLESS_CANCELLATION / 10:
        in_user = 10 * user_condition < cancellation[-1]

    # The working basis is factorised even if no λ needs it: its condition shows the rank.
    small = lams[~in_user & ~balanced]
    fit = _in_basis(problem, problem.design, penalty, sizes, small if len(small) else np.zeros(1))
    parts = [problem.from_working(fit.coef, fit.rss)] if len(small) else []
    parts += [_balanced(problem, sizes, float(lam)) for lam in lams[balanced]]
    if in_user.any():
        large = _in_basis(problem, problem.user_design, np.eye(terms), sizes, lams[in_user])
        parts.append(problem.from_user(large.coef, large.rss))
    solution = Solution.along_lams(parts)

    for i, size in enumerate(sizes):
        converted = ~balanced & ((lams > 0) | (size > points))
        loss = np.where(in_user, user_condition, np.where(converted, cancellation[size - 1], 1))[:, None]
        # Past the number of points the penalty alone settles some coefficients, and the losses multiply.
        data = np.minimum(
            fit.condition[i] * (cancellation[size - 1] if size > points else 1), user_condition[:, None]
        )
        solution.suspect[i] = np.maximum(data, loss) > SUSPECT_CONDITION
        solution.digits_lost[i] = loss > DIGITS_LOST
    return solution, fit.condition


def _in_basis(
    problem: Problem, design: Array, penalty: Array, sizes: tuple[int, ...], lams: Array
) -> primal.Primal:
    if problem.free_constant:
        penalty = np.vstack([np.zeros(len(penalty)), penalty[1:]])
    return primal.solve(design, problem.labels, penalty, sizes, lams)


def _balanced(problem: Problem, sizes: tuple[int, ...], lam: float) -> Solution:
    change, terms = problem.family.change, sizes[-1]
    assert change is not None
    to_working, to_user = change.balanced(terms, problem.sample.size, lam, problem.free_constant)
    fit = _in_basis(
        problem, problem.design[:, :, :terms] @ to_working, problem.perturb(to_user), sizes, np.array([lam])
    )
    return Solution.of(
        convert(to_working, fit.coef), convert(to_user, fit.coef) if problem.wants_user else [], fit.rss
    )
