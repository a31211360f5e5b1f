"""Choose degree, λ and inputs for a user's data, then refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.choice import choose
from biasvar.arrays import Array
from biasvar.data.observations import Observations
from biasvar.data.streams import Stream, generator
from biasvar.errors import InputError
from biasvar.jobs import validation
from biasvar.jobs.fit import FittedModel, as_arguments, fit_recipe
from biasvar.jobs.recipe import Recipe
from biasvar.jobs.validation import Method
from biasvar.models.bases.kinds import Polynomial
from biasvar.settings.document import plain
from biasvar.settings.section import validate

MAX_ERRORS = 2**29
"""Degrees times values of λ times rows."""

_MEANINGS = {
    "train_error": "mean squared error on the training rows",
    "train_error_sem": "standard error of the training error",
    "held_out_error": "mean squared error on the held-out rows",
    "held_out_error_sem": "standard error of the held-out error",
    "held_out_error_sd": "standard deviation of the held-out error between splits",
    "criterion": "h * train_error + (1 - h) * held_out_error",
    "criterion_sem": "upper bound on the standard error of the criterion",
    "squared_error": "squared error of the row when it is left out",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """`best` and `one_se` hold `inputs`, `degree` and `lam`, so `scores.sel(best)` is the winner's row.

    The winner's held-out error is optimistic, for it was chosen for being low. `test_error` is not: it
    comes from rows that took no part in the choice.
    """

    scores: xr.Dataset
    best: dict[str, Any]
    one_se: dict[str, Any]
    model: FittedModel
    """Refitted on all rows."""
    method: str
    test_error: float | None = None
    test_error_sem: float | None = None
    n_test_rows: int = 0

    def to_dict(self) -> dict[str, Any]:
        rows = self.scores.drop_dims("row", errors="ignore").to_dataframe().reset_index().to_dict("records")
        return vars(self) | {"scores": rows, "model": self.model.to_dict()}


def select(
    x: Any,
    y: Any,
    *,
    degree: Any = None,
    lam: Any = 0.0,
    inputs: Mapping[str, Sequence[str | int]] | None = None,
    method: str = "kfold",
    folds: int | None = None,
    holdout: float | None = None,
    repeats: int = 1,
    h: float = 0.0,
    one_se: bool = False,
    test_fraction: float = 0.0,
    basis: Any = "polynomial",
    intercept: str = "free",
    penalty: Any = "ridge",
    lam_scale: str = "sum",
    solver: Any = "direct",
    weights: Any = None,
    standardize: bool = False,
    seed: int = 0,
) -> Selection:
    """Score every degree, λ and named set of inputs by `method` ("kfold", "holdout" or "loo"), and refit.

    `degree` and `lam` are axes, as in a study. The choice minimises h·train + (1 − h)·held-out error;
    with `one_se`, the simplest model within one standard error of that is refitted. A `test_fraction`
    of the rows takes no part in the choice, and gives an honest error for it.
    """
    model = {
        "basis": basis,
        "intercept": intercept,
        "penalty": penalty,
        "lam_scale": lam_scale,
        "solver": solver,
    }
    how = {
        "method": method,
        "folds": folds,
        "holdout": holdout,
        "repeats": repeats,
        "h": h,
        "test_fraction": test_fraction,
    }
    with as_arguments():
        data = Observations.of(x, y, weights)
        usual = range(min(10, len(data.y)) if data.x.shape[1] == 1 else 3)
        recipe = Recipe.of(model, degree, usual, lam=lam, standardize=standardize, seed=seed)
        sets = {
            str(name): [c] if isinstance(c, str) else list(c)
            for name, c in (inputs or {"all": range(len(data.names))}).items()
        }
        return _select(recipe, validate(Method, plain(how)), data, sets, one_se)


def _select(
    recipe: Recipe, method: Method, data: Observations, sets: dict[str, list[Any]], one_se: bool
) -> Selection:
    order = generator(recipe.seed, Stream.HOLDOUT).permutation(len(data.y))
    test, pool = (np.sort(rows) for rows in np.split(order, [round(method.test_fraction * len(order))]))
    if len(pool) < 2 or (method.test_fraction and len(test) < 2):
        raise InputError(
            f"There are {len(pool)} rows to choose with and {len(test)} to test on. "
            "Each part that is used needs at least 2."
        )
    if len(recipe.degree) * len(recipe.lam) * len(pool) > MAX_ERRORS:
        raise InputError(
            f"Degrees × values of lam × rows is past the limit of {MAX_ERRORS:,}. Use a coarser grid."
        )
    candidates = {name: _candidate(recipe, data, columns) for name, columns in sets.items()}
    found = [_score(own, method, rows.rows(pool)) for own, rows in candidates.values()]
    scores = _labelled(recipe, list(sets), found, pool)
    if scores["criterion"].isnull().all():
        raise InputError("Every fit failed. Lower the degree or the step, or raise lam.")
    best, simplest = _choices(scores, [len(columns) for columns in sets.values()])
    chosen = simplest if one_se else best
    own, rows = candidates[chosen["inputs"]]
    final = own.model_copy(update={"degree": [min(chosen["degree"], own.degree[-1])], "lam": [chosen["lam"]]})
    honest: tuple[Any, ...] = ()
    if len(test):
        errors = validation.by_splits(final, rows, [(pool, test)]).held_out
        honest = (errors.mean.item(), errors.sem.item(), len(test))
    return Selection(scores, best, simplest, fit_recipe(final, rows), method.describe(len(pool)), *honest)


def _candidate(recipe: Recipe, data: Observations, columns: list[Any]) -> tuple[Recipe, Observations]:
    if columns:
        return recipe, data.inputs(columns)
    # Without inputs every basis and degree leaves the constant alone.
    constant = recipe.model.model_copy(update={"basis": Polynomial(kind="polynomial")})
    return recipe.model_copy(update={"degree": [0], "model": constant}), data


def _score(recipe: Recipe, method: Method, data: Observations) -> dict[str, Array]:
    rows, found = len(data.y), {}
    if method.method == "loo":
        errors, found["squared_error"] = validation.leave_one_out(recipe, data)
    else:
        errors = validation.by_splits(recipe, data, method.splits(rows, recipe.seed))
    # Splitting the same rows again gives no new data, so it cannot shrink a standard error.
    for name, spread in (("train_error", errors.train), ("held_out_error", errors.held_out)):
        found |= {name: spread.mean, f"{name}_sem": np.sqrt(spread.variance / min(spread.count, rows))}
    found["held_out_error_sd"] = np.sqrt(errors.by_split.variance)
    for suffix in ("", "_sem"):
        found[f"criterion{suffix}"] = (
            method.h * found[f"train_error{suffix}"] + (1 - method.h) * found[f"held_out_error{suffix}"]
        )
    return found


def _labelled(recipe: Recipe, names: list[str], found: list[dict[str, Array]], rows: Any) -> xr.Dataset:
    def stacked(name: str) -> tuple[Any, ...]:
        values = np.array(
            [np.broadcast_to(own[name], (len(recipe.degree), *own[name].shape[1:])) for own in found]
        )
        return ("inputs", "degree", "lam", "row")[: values.ndim], values, {"long_name": _MEANINGS[name]}

    coordinates = {"inputs": np.array(names, object), "degree": recipe.degree, "lam": recipe.lam}
    coordinates |= {"row": rows} if "squared_error" in found[0] else {}
    return xr.Dataset({name: stacked(name) for name in _MEANINGS if name in found[0]}, coordinates)


def _choices(scores: xr.Dataset, widths: list[int]) -> list[dict[str, Any]]:
    """Simplest means fewest inputs times degree, then lowest degree, then largest λ."""
    width, degree, lam = (
        axis.ravel() for axis in np.meshgrid(widths, scores["degree"], scores["lam"], indexing="ij")
    )
    complexity = np.lexsort((-lam, width, degree, width * degree)).argsort()
    criterion = scores["criterion"]
    return [
        {
            str(dim): scores[dim].values.tolist()[i]
            for dim, i in zip(criterion.dims, np.unravel_index(index, criterion.shape), strict=True)
        }
        for index in choose(criterion.values.ravel(), scores["criterion_sem"].values.ravel(), complexity)
    ]
