"""Fit one model to a user's data."""

import math
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from biasvar.arrays import Array, triangular_factor
from biasvar.data.observations import Observations, as_matrix, input_names
from biasvar.errors import BiasvarWarning, InputError
from biasvar.jobs.recipe import Recipe, Training
from biasvar.linalg import refinement
from biasvar.linalg.problem import Problem
from biasvar.linalg.ridge.spectral import numerical_rank
from biasvar.models.fits import Fits
from biasvar.models.linear import Linear
from biasvar.models.smoother import Smoother, root_weights
from biasvar.recorders.sweep import DRIFT_LIMIT
from biasvar.settings.section import SettingError


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Coefficients are in the named basis, intercept first. What is not defined for a model is NaN."""

    terms: list[str]
    coef: Array
    coef_se: Array
    residual_sd: float
    r_squared: float
    train_error: float
    rank: int
    condition_number: float
    n_rows: int
    inputs: list[str]
    degree: int
    lam: float
    settings: dict[str, Any]
    """The basis, intercept, penalty, `lam_scale` and solver in force, as in a study's [model]."""
    input_mean: Array | None
    input_sd: Array | None
    """What was subtracted from each input and what it was divided by, if they were standardised."""
    _predict: Callable[[Array], Array] = field(repr=False)

    def predict(self, x: Any) -> Array:
        """One prediction per row. If the inputs had names, a data frame's columns are matched by them."""
        if getattr(x, "ndim", 0) == 1 and hasattr(x, "to_frame") and len(self.inputs) > 1:
            x = x.to_frame().T
        if hasattr(x, "columns") and self.inputs != input_names(len(self.inputs)):
            columns = {str(name): name for name in x.columns}
            for name in set(self.inputs) - columns.keys():
                raise InputError(f"x has no column {name!r}. The model takes {', '.join(self.inputs)}.")
            x = x[[columns[name] for name in self.inputs]]
        rows = as_matrix(x, "x")
        rows = rows.T if np.ndim(x) == 1 and len(self.inputs) > 1 else rows
        if rows.shape[1] != len(self.inputs):
            raise InputError(
                f"x has {rows.shape[1]} columns, but the model takes {len(self.inputs)}: "
                f"{', '.join(self.inputs)}."
            )
        with np.errstate(all="ignore"):
            return self._predict(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Its features are closures, which plain pickle cannot take."""
        import cloudpickle

        return _restore, (cloudpickle.dumps(vars(self)),)

    def to_dict(self) -> dict[str, Any]:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()
        }


def _restore(state: bytes) -> FittedModel:
    return FittedModel(**pickle.loads(state))


def fit(
    x: Any,
    y: Any,
    *,
    degree: int | None = None,
    lam: float = 0.0,
    basis: Any = "polynomial",
    intercept: str = "free",
    penalty: Any = "ridge",
    lam_scale: str = "sum",
    solver: Any = "direct",
    weights: Any = None,
    standardize: bool = False,
    seed: int = 0,
) -> FittedModel:
    """Fit y to x, which has a row per observation. The degree is 1 unless given.

    `basis`, `penalty` and `solver` are kinds or dicts, as in a study's [model].
    """
    model = {
        "basis": basis,
        "intercept": intercept,
        "penalty": penalty,
        "lam_scale": lam_scale,
        "solver": solver,
    }
    with as_arguments():
        recipe = Recipe.of(model, degree, 1, lam=lam, standardize=standardize, seed=seed)
        if len(recipe.degree) * len(recipe.lam) > 1:
            raise InputError("fit takes one degree and one lam. To compare several, use select.")
        return fit_recipe(recipe, Observations.of(x, y, weights))


@contextmanager
def as_arguments() -> Iterator[None]:
    """Name a faulty setting as the argument that it was, not as a key of a study file."""
    try:
        with np.errstate(all="ignore"):
            yield
    except SettingError as error:
        raise InputError(str(error).removeprefix("model.").removeprefix("grid.")) from None


def fit_recipe(recipe: Recipe, data: Observations) -> FittedModel:
    training = recipe.training(data, np.arange(len(data.y))[None], wants_coef=True)
    fits, sample = training.learner.fit(training.sample), training.sample
    if fits.failed.any() or not np.isfinite(fits.coef[0]).all():
        raise InputError(
            "The fit failed: it diverged or is not finite. Lower the degree or the step, or raise lam."
        )
    _warn_if_inaccurate(training, fits)
    found = _diagnose(recipe, training, fits)
    weights, y = root_weights(sample) ** 2, sample.y[0]
    rss, freedom = float(weights @ found.residuals**2), sample.size - found.spent_freedom
    residual_sd = (rss / freedom) ** 0.5 if freedom > 1e-6 else np.nan
    total = float(weights @ (y - recipe.model.constant * np.average(y, weights=weights)) ** 2)
    return FittedModel(
        ["intercept"] * recipe.model.constant + recipe.model.basis.term_names(training.domain, data.names),
        found.coef,
        residual_sd * found.coef_spread,
        residual_sd,
        1 - rss / total if np.ptp(y) or (total and not recipe.model.constant) else np.nan,
        float(np.mean(found.residuals**2)),
        found.rank,
        found.condition,
        sample.size,
        data.names,
        recipe.degree[0],
        recipe.lam[0],
        recipe.model.model_dump(mode="json", exclude={"weights", "distance"}),
        training.centre[0, 0] if recipe.standardize else None,
        training.scale[0, 0] if recipe.standardize else None,
        lambda rows: fits.predict(training.transform(rows[None]))[0][0, :, 0],
    )


@dataclass(frozen=True)
class _Diagnosis:
    coef: Array
    residuals: Array
    coef_spread: Array
    spent_freedom: float
    rank: int
    condition: float


def _diagnose(recipe: Recipe, training: Training, fits: Fits) -> _Diagnosis:
    learner, sample, coef = training.learner, training.sample, fits.coef[0][0, :, 0]
    residuals, terms = sample.y[0] - fits.predict(sample.x)[0][0, :, 0], len(coef)
    found = _Diagnosis(
        coef, residuals, np.full(terms, np.nan), int(np.count_nonzero(coef)), min(terms, sample.size), np.nan
    )
    if not isinstance(learner, Linear) or not terms:
        return found
    # Without λ every penalty gives least squares; with it only the quadratic ones have standard errors.
    linear = recipe.model.solver.kind == "direct" and (recipe.model.linear_in_labels or not recipe.lam[0])
    problem = Problem(learner.families[0], sample, learner.lams, learner.free_constant, True)
    smoother = Smoother.of(learner, sample) if linear else None
    triangle = smoother.triangle if smoother else triangular_factor(problem.design[0])
    rank = found.rank if problem.full_rank else int(numerical_rank(triangle, rows=sample.size))
    found = replace(found, rank=rank, condition=_condition(problem, triangle) if rank == terms else np.inf)
    if rank < terms:
        outcome = (
            "These are the coefficients of least norm."
            if linear and not recipe.lam[0]
            else "Only the penalty or solver settles them."
        )
        text = (
            f"The {terms} columns have rank {rank}, so the data do not determine the coefficients. {outcome}"
        )
        warnings.warn(text, BiasvarWarning, 4)
    if smoother:
        found = replace(
            found,
            coef_spread=smoother.coef_spread(),
            spent_freedom=smoother.spent_freedom() if recipe.lam[0] else rank,
        )
        if (
            rank == terms
            and (recipe.model.penalty.kind == "ridge" or not recipe.lam[0])
            and (refined := refinement.refine(problem, triangle, coef))
        ):
            found = replace(found, coef=refined.coef, residuals=refined.residuals)
    return found


def _condition(problem: Problem, triangle: Array) -> float:
    """Of the weighted design in the user's basis, as ‖Φ‖‖Φ⁺‖: an SVD could not see past 10¹⁶."""
    change, inverse = problem.family.change, np.linalg.inv(triangle)
    factors = (triangle @ change.from_user, change.to_user @ inverse) if change else (triangle, inverse)
    return math.prod(float(np.linalg.norm(f, 2)) if np.isfinite(f).all() else np.inf for f in factors)


def _warn_if_inaccurate(training: Training, fits: Fits) -> None:
    inaccurate, interval = fits.swamped.any(), training.domain.interval
    if fits.shaken and fits.suspect.any():
        between = np.random.default_rng(0).uniform(interval.low, interval.high, (1, 256, len(interval.low)))
        own, twin = (f.predict(between)[0] for f in (fits, fits.shaken(np.arange(1), 1)))
        inaccurate |= not np.linalg.norm(own - twin) <= DRIFT_LIMIT * np.linalg.norm(own)
    if inaccurate:
        text = "This fit keeps fewer than 6 digits. Lower the degree, standardize the inputs, or raise lam."
        warnings.warn(text, BiasvarWarning, 4)
