"""A model with its degrees and λ, ready to be trained on rows of a user's table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.observations import Observations
from biasvar.data.samples import Interval, Sample
from biasvar.models.bases.kinds import Domain, Random
from biasvar.models.linear import Linear
from biasvar.models.model import Model
from biasvar.models.network import Network
from biasvar.settings.document import plain
from biasvar.settings.section import Section, SettingError, validate
from biasvar.study.schema import Degrees, Lams, Seed

MAX_DESIGN_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Training:
    """Training sets of equal size, one per replicate, with the learner for them."""

    learner: Linear | Network
    sample: Sample
    domain: Domain
    centre: Array  # (replicate, 1, input), or 0 without standardising
    scale: Array

    def transform(self, x: Array) -> Array:
        """New inputs, in the units of the training rows. (replicate | 1, point, input)"""
        return (x - self.centre) / self.scale


class Recipe(Section):
    noun = "a fit"
    model: Model
    degree: Degrees
    lam: Lams
    standardize: bool
    seed: Seed

    @classmethod
    def of(cls, model: dict[str, Any], degree: Any, default_degree: Any, **settings: Any) -> "Recipe":
        given = plain({"model": model, "degree": default_degree if degree is None else degree} | settings)
        recipe = validate(cls, given)
        basis = recipe.model.basis
        if not basis.has_degree:
            if degree is not None and recipe.degree != [0]:
                raise SettingError(
                    "degree", f"has no effect: the {basis.kind} basis has no degree. Leave it out."
                )
            return recipe.model_copy(update={"degree": [0]})
        if isinstance(basis, Random):
            # One table has no replicates: every split, and the refit, must be the same model.
            fixed = recipe.model.model_copy(update={"basis": basis.model_copy(update={"redraw": False})})
            return recipe.model_copy(update={"model": fixed})
        return recipe

    def training(self, data: Observations, rows: Index, *, wants_coef: bool = False) -> Training:
        """For rows given as (replicate, point). Nothing about the other rows is used."""
        x, centre, scale = data.x[rows], np.zeros(()), np.ones(())
        if self.standardize:
            centre, spread = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
            scale = np.where(np.ptp(x, axis=1, keepdims=True) > 0, spread, 1)
            x = (x - centre) / scale
        distinct = self.model.constant and x.shape[2] == 1 and bool(np.diff(np.sort(x[:, :, 0])).all())
        domain = Domain(
            tuple(self.degree), Interval.around(x), self.model.constant, rows.shape[1], self.seed, distinct
        )
        self.model.check(domain, self.lam)
        if 8 * rows.shape[1] * max(self.model.sizes(domain)) > MAX_DESIGN_BYTES:
            size = f"{rows.shape[1]:,} rows by {max(self.model.sizes(domain)):,} parameters"
            raise SettingError(
                "degree", f"gives {size}, past the limit of 4 GiB. Use a smaller model or fewer rows."
            )
        learner = self.model.learner(
            domain, self.model.basis.families(domain), np.array(self.lam), wants_coef=wants_coef
        )
        sample = Sample(
            np.zeros(len(rows), int), x, data.y[rows], None if data.weights is None else data.weights[rows]
        )
        return Training(learner, sample, domain, centre, scale)
