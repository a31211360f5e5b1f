"""The primal route, with each λ solved in a basis in which it keeps its digits.

Small λ suit the working basis. Large ones suit the user's, which they make well conditioned. Where the
conversion between the two cancels many digits, each λ between gets a basis of its own.
"""

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.linalg.family import BALANCED_TERMS
from biasvar.linalg.problem import DIGITS_LOST, SUSPECT_CONDITION, Problem, Solution, convert
from biasvar.linalg.ridge import primal

HARMLESS_CANCELLATION = 1e6
HARMLESS_CONDITION = 1e4


@dataclass(frozen=True)
class Bases:
    """Which λ are solved in which basis. Those that are marked in neither mask take the working basis."""

    problem: Problem
    in_user: Mask
    balanced: Mask
    cancellation: Array  # (term,)
    user_condition: Array  # (lam,)

    @classmethod
    def of(cls, problem: Problem, terms: int) -> "Bases":
        change, lams, points = problem.family.change if terms else None, problem.lams, problem.sample.size
        cancellation: Array = np.ones(max(terms, 1))
        if change and (lams[-1] > 0 or terms > points):
            cancellation = change.cancellation[:terms]
        user_condition = (change.magnitudes[:terms].max() if change else np.inf) * np.sqrt(points / lams)
        if change and problem.scales is not None:
            # Heavy rows of the penalty would drown light ones in the working basis, as if digits cancelled.
            scales, spread = _held(problem.penalty_scales(terms))
            cancellation = cancellation * spread
            user_condition = (change.magnitudes[:terms] / scales).max() * np.sqrt(points / lams)
        in_user = balanced = np.zeros(len(lams), bool)
        if cancellation[-1] > HARMLESS_CANCELLATION and terms <= min(points, BALANCED_TERMS):
            in_user = user_condition < HARMLESS_CONDITION
            balanced = (lams > 0) & ~in_user
        elif cancellation[-1] > HARMLESS_CANCELLATION / 10:
            in_user = 10 * user_condition < cancellation[-1]
        return cls(problem, in_user, balanced, cancellation, user_condition)

    def loss(self, sizes: tuple[int, ...]) -> Array:
        """By how much the basis magnifies rounding errors. (size, lam, 1)"""
        cancellation, wide = self._by_size(sizes)
        converted = ~self.balanced & ((self.problem.lams > 0) | wide)
        return np.where(self.in_user, self.user_condition, np.where(converted, cancellation, 1))[..., None]

    def suspect(self, sizes: tuple[int, ...], condition: Array) -> Mask:
        """From the designs' condition numbers. (size, design) -> (size, lam, design)"""
        by_data, too_weak, by_basis = self._grounds(sizes, condition)
        return (by_data[:, None] & too_weak[:, None]) | by_basis

    def any_suspect(self, sizes: tuple[int, ...], condition: Array) -> Mask:
        """The same at any size and λ. (design,)"""
        by_data, too_weak, by_basis = self._grounds(sizes, condition)
        return np.asarray((by_data.any(axis=0) & too_weak.any()) | by_basis.any())

    def _grounds(self, sizes: tuple[int, ...], condition: Array) -> tuple[Mask, Mask, Mask]:
        cancellation, wide = self._by_size(sizes)
        # Past the number of points the penalty alone settles some coefficients, and the losses multiply.
        by_data = condition * np.where(wide, cancellation, 1) > SUSPECT_CONDITION
        return by_data, self.user_condition > SUSPECT_CONDITION, self.loss(sizes) > SUSPECT_CONDITION

    def _by_size(self, sizes: tuple[int, ...]) -> tuple[Array, Mask]:
        """The cancellation, and whether there are more terms than points. Each is (size, 1)."""
        column = np.array(sizes)[:, None]
        return np.append(1.0, self.cancellation)[column], column > self.problem.sample.size


def _held(scales: Array) -> tuple[Array, float]:
    """The scales and their spread. A first term that is free does no harm, and counts as the next does."""
    if scales[0] == 0:
        scales = np.append(scales[1:2] if len(scales) > 1 else 1, scales[1:])
    return scales, float(scales.max() / scales.min()) if scales.all() else np.inf


def solve(problem: Problem, sizes: tuple[int, ...]) -> tuple[Solution, Array]:
    """Also the condition number of the design, as (size, design)."""
    change, terms, lams = problem.family.change, sizes[-1], problem.lams
    bases = Bases.of(problem, terms)
    penalty: Array = np.eye(terms)
    if change and (lams[-1] > 0 or terms > problem.sample.size):
        penalty = problem.perturb(change.to_user[:terms, :terms])

    # The working basis is factorised even if no λ needs it: its condition shows the rank.
    small = lams[~bases.in_user & ~bases.balanced]
    fit = _in_basis(problem, problem.design, penalty, sizes, small if len(small) else np.zeros(1))
    parts = [problem.from_working(fit.coef, fit.rss)] if len(small) else []
    parts += [_balanced(problem, sizes, float(lam)) for lam in lams[bases.balanced]]
    if bases.in_user.any():
        large = _in_basis(problem, problem.user_design, np.eye(terms), sizes, lams[bases.in_user])
        parts.append(problem.from_user(large.coef, large.rss))
    solution = Solution.along_lams(parts)
    solution.suspect[:] = bases.suspect(sizes, fit.condition)
    solution.digits_lost[:] = bases.loss(sizes) > DIGITS_LOST
    return solution, fit.condition


def _in_basis(
    problem: Problem, design: Array, penalty: Array, sizes: tuple[int, ...], lams: Array
) -> primal.Primal:
    return primal.solve(
        design, problem.labels, problem.penalty_scales(len(penalty))[:, None] * penalty, sizes, lams
    )


def _balanced(problem: Problem, sizes: tuple[int, ...], lam: float) -> Solution:
    change, terms = problem.family.change, sizes[-1]
    assert change is not None
    to_working, to_user = change.balanced(
        terms, problem.sample.size, lam, tuple(problem.penalty_scales(terms))
    )
    fit = _in_basis(
        problem, problem.design[:, :, :terms] @ to_working, problem.perturb(to_user), sizes, np.array([lam])
    )
    return Solution.of(
        convert(to_working, fit.coef), convert(to_user, fit.coef) if problem.wants_user else [], fit.rss
    )
