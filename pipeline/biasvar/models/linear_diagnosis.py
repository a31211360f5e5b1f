"""Rank, condition, standard errors and refined coefficients of one linear fit."""

import math

import numpy as np

from biasvar.arrays import Array, triangular_factor
from biasvar.data.samples import Sample
from biasvar.linalg import refinement
from biasvar.linalg.problem import Problem
from biasvar.linalg.ridge.spectral import numerical_rank
from biasvar.models.linear_fits import LinearLearner
from biasvar.models.model import Diagnosis
from biasvar.models.smoother import Smoother


def improve(
    found: Diagnosis, learner: LinearLearner, sample: Sample, *, linear_in_labels: bool, ridge: bool
) -> Diagnosis:
    """Only a fit that is linear in the labels has standard errors, and only a ridge fit is refined."""
    terms, penalised = len(found.coef), bool(learner.lams[0])
    if not terms:
        return found
    problem = Problem(learner.families[0], sample, learner.lams, learner.free_constant, True)
    smoother = Smoother.of(learner, sample) if linear_in_labels else None
    triangle = smoother.triangle if smoother else triangular_factor(problem.design[0])
    rank = found.rank if problem.full_rank else int(numerical_rank(triangle, rows=sample.size))
    found = found._replace(rank=rank, condition=_condition(problem, triangle) if rank == terms else np.inf)
    if rank < terms:
        least_norm = linear_in_labels and not penalised
        outcome = (
            "These are the coefficients of least norm."
            if least_norm
            else "Only the penalty or solver settles them."
        )
        found = found._replace(
            warning=(
                f"The {terms} columns have rank {rank}, "
                f"so the data do not determine the coefficients. {outcome}"
            )
        )
    if smoother is None:
        return found
    spent = smoother.spent_freedom() if penalised else rank
    found = found._replace(coef_spread=smoother.coef_spread(), spent_freedom=spent)
    if rank == terms and ridge and (refined := refinement.refine(problem, triangle, found.coef)):
        return found._replace(coef=refined.coef, residuals=refined.residuals)
    return found


def _condition(problem: Problem, triangle: Array) -> float:
    """Of the weighted design in the user's basis, as ‖Φ‖‖Φ⁺‖: an SVD could not see past 10¹⁶."""
    change, inverse = problem.family.change, np.linalg.inv(triangle)
    factors = (triangle @ change.from_user, change.to_user @ inverse) if change else (triangle, inverse)
    return math.prod(float(np.linalg.norm(f, 2)) if np.isfinite(f).all() else np.inf for f in factors)
