"""Training and held-out errors of a recipe, by random splits or by leaving out one row at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby, islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from biasvar.arrays import Array, Index
from biasvar.data.observations import Observations
from biasvar.data.streams import Stream, generator
from biasvar.jobs.recipe import Recipe
from biasvar.models.fits import Fits
from biasvar.models.linear import Linear
from biasvar.models.smoother import Smoother
from biasvar.recorders.moments import Spread
from biasvar.settings.section import Section, SettingError, Whole

MAX_REFITS = 5000
"""Leave-one-out without a closed form fits once per row, up to this many."""

Split = tuple[Index, Index]
"""Training rows and held-out rows."""


class Method(Section):
    noun = "validation"
    method: Literal["kfold", "holdout", "loo"]
    folds: Annotated[Whole, Field(ge=2)] | None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None
    repeats: Annotated[Whole, Field(ge=1, le=10**6)]
    h: Annotated[float, Field(ge=0, le=1)]
    test_fraction: Annotated[float, Field(ge=0, lt=1)]

    @model_validator(mode="after")
    def _relevant(self) -> Self:
        for name, owner in (("folds", "kfold"), ("holdout", "holdout")):
            if getattr(self, name) is not None and self.method != owner:
                raise SettingError(
                    name,
                    f"belongs to the method {owner}, not {self.method}. Choose that method, or leave it out.",
                )
        if self.method == "loo" and self.repeats > 1:
            raise SettingError(
                "repeats", "has no effect on leave-one-out, which has nothing random. Leave it out."
            )
        return self

    def describe(self, rows: int) -> str:
        names = {
            "kfold": f"shuffled {self.folds or min(10, rows)}-fold cross-validation",
            "holdout": f"a random holdout of {self.holdout or 0.25:.0%}",
            "loo": "leave-one-out",
        }
        return names[self.method] + (f", repeated {self.repeats:,} times" if self.repeats > 1 else "")

    def splits(self, rows: int, seed: int) -> Iterator[Split]:
        folds, held = self.folds or min(10, rows), round((self.holdout or 0.25) * rows)
        if self.method == "kfold" and folds > rows:
            raise SettingError("folds", f"is {folds}, but there are only {rows} rows. Use fewer folds.")
        if self.method == "holdout" and not 0 < held < rows:
            raise SettingError("holdout", f"holds out {held} of {rows} rows. Leave some on each side.")
        for repeat in range(self.repeats):
            order = generator(seed, Stream.SPLITS, 0, repeat).permutation(rows)
            parts = np.array_split(np.arange(rows), folds) if self.method == "kfold" else [np.arange(held)]
            yield from ((np.delete(order, part), order[part]) for part in parts)


@dataclass(frozen=True)
class Errors:
    """Moments, per (degree, lam), of squared errors and of the held-out mean of each split."""

    train: Spread
    held_out: Spread
    by_split: Spread

    def merge(self, later: "Errors") -> "Errors":
        return Errors(
            self.train.merge(later.train),
            self.held_out.merge(later.held_out),
            self.by_split.merge(later.by_split),
        )


def by_splits(recipe: Recipe, data: Observations, splits: Iterable[Split]) -> Errors:
    def errors(train: Array, held_out: Array) -> Errors:
        flat = (*train.shape[:2], -1)
        return Errors(
            Spread.of(train.reshape(flat)),
            Spread.of(held_out.reshape(flat)),
            Spread.of(held_out.mean(axis=2)),
        )

    return reduce(Errors.merge, (errors(*pair) for pair in _squared_errors(recipe, data, splits)))


def leave_one_out(recipe: Recipe, data: Observations) -> tuple[Errors, Array]:
    """Also each row's squared error, as (degree, lam, row). Training error is that of the full fit."""
    rows = np.arange(len(data.y))
    training = recipe.training(data, rows[None])
    train = _squared(training.learner.fit(training.sample), training.sample.x, training.sample.y)[..., 0]
    held_out, refit = np.empty_like(train), rows
    if _has_closed_form(recipe):
        # Each fit has one row fewer, which matters where λ is multiplied by their number.
        shrink = (len(rows) - 1) / len(rows) if recipe.model.lam_scale == "mean" else 1
        assert isinstance(training.learner, Linear)
        learner = replace(training.learner, lams=training.learner.lams * shrink)
        slack = 1 - Smoother.of(learner, training.sample).leverages()
        held_out = (
            _squared(learner.fit(training.sample), training.sample.x, training.sample.y)[..., 0] / slack**2
        )
        # The formula fails for a row that the fit passes through, or that sets an end of the interval.
        refit = np.flatnonzero(~(slack > 1e-6).all(axis=(0, 1)))
        if recipe.model.basis.uses_interval:
            refit = np.union1d(refit, [data.x.argmin(axis=0), data.x.argmax(axis=0)])
    if len(refit) > MAX_REFITS:
        raise SettingError(
            "method",
            "loo has no closed form for this model, "
            f"and {len(refit):,} refits are past the limit of {MAX_REFITS:,}. Use kfold.",
        )
    if len(refit):
        pairs = _squared_errors(recipe, data, ((np.delete(rows, row), rows[row : row + 1]) for row in refit))
        held_out[:, :, refit] = np.concatenate([own[:, :, 0] for _, own in pairs], axis=-1)
    return Errors(Spread.of(train), Spread.of(held_out), Spread.of(held_out)), held_out


def _has_closed_form(recipe: Recipe) -> bool:
    """The features and the penalty must not depend on the row that is left out."""
    model, unpenalised = recipe.model, recipe.lam == [0]
    linear = model.linear_in_labels or (unpenalised and model.solver.kind == "direct")
    unitless = unpenalised and model.constant and model.basis.kind in ("polynomial", "linear")
    return linear and model.basis.shared and (unitless or not recipe.standardize)


def _squared_errors(
    recipe: Recipe, data: Observations, splits: Iterable[Split]
) -> Iterator[tuple[Array, Array]]:
    """On training and on held-out rows, as (degree, lam, point, split), for a batch of splits at a time."""
    width = (
        len(recipe.degree) * len(recipe.lam)
        + data.x.shape[1] * (recipe.degree[-1] + 1)
        + len(data.y) * (not recipe.model.basis.shared)
    )
    # Splits are fitted together as replicates, unless each needs a basis of its own.
    batch = 1 if recipe.model.basis.uses_interval else max(1, 2**21 // (len(data.y) * width))
    for _, alike in groupby(splits, key=lambda split: len(split[0])):
        while some := list(islice(alike, batch)):
            train, held_out = (np.array(rows) for rows in zip(*some, strict=True))
            training = recipe.training(data, train)
            fits = training.learner.fit(training.sample)
            yield (
                _squared(fits, training.sample.x, training.sample.y),
                _squared(fits, training.transform(data.x[held_out]), data.y[held_out]),
            )


def _squared(fits: Fits, x: Array, y: Array) -> Array:
    """(degree, lam, point, replicate), and NaN for a fit that failed."""
    errors = np.array(fits.predict(x))
    errors -= y.T
    errors *= errors
    np.copyto(errors, np.nan, where=np.broadcast_to(fits.failed, fits.train_error.shape)[:, :, None])
    return errors
