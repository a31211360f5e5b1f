"""Training and held-out errors on a table, by splits or by leaving out one row at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from biasvar.arrays import Array, Index
from biasvar.data.splits import Split, Units
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.jobs.training import Trainer
from biasvar.models.fits import Fits
from biasvar.models.smoother import Smoother
from biasvar.settings.section import Section, SettingError, Whole
from biasvar.stats.losses import SQUARED
from biasvar.stats.moments import Spread
from biasvar.stats.uncertainty import mean_and_error, variance_of_mean

MAX_REFITS = 5000
"""Leave-one-out without a closed form fits once per row, up to this many."""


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

    def check(self, table: Table) -> None:
        if table.order is None:
            return
        if self.method == "loo":
            raise SettingError(
                "method", "loo would train on rows later than the one left out. Use kfold or holdout."
            )
        if self.repeats > 1:
            raise SettingError(
                "repeats", "has no effect with an order, which fixes the splits. Leave it out."
            )

    def describe(self, table: Table) -> str:
        folds, share = self._folds(self._units(table, 0, 0)), f"{self.holdout or 0.25:.0%}"
        if table.order is not None:
            return (
                f"{folds} folds in order of time"
                if self.method == "kfold"
                else f"a holdout of the last {share}"
            )
        names = {
            "kfold": f"shuffled {folds}-fold cross-validation",
            "holdout": f"a random holdout of {share}",
            "loo": "leave-one-out",
        }
        grouped = "" if table.groups is None else " of whole groups"
        return (
            names[self.method] + grouped + (f", repeated {self.repeats:,} times" if self.repeats > 1 else "")
        )

    def splits(self, table: Table, seed: int) -> Iterator[Split]:
        for repeat in range(self.repeats):
            units = self._units(table, seed, repeat)
            if self.method == "holdout":
                split = units.holdout(self.holdout or 0.25)
                if not len(split.train) or not len(split.test):
                    reason = f"holds out {len(split.test)} of {len(table.y)} rows"
                    raise SettingError("holdout", f"{reason}. Leave some on each side.")
                yield Split(table.in_order(split.train), split.test)
                continue
            folds = len(units) if self.method == "loo" else self._folds(units)
            if folds > units.most_folds or len(units) < 2:
                raise SettingError("folds", f"is {folds}, but {units.describe()}. Use fewer folds.")
            _limit_refits(folds if self.method == "loo" else 0)
            yield from (Split(table.in_order(train), test) for train, test in units.folds(folds))

    def _folds(self, units: Units) -> int:
        return self.folds or max(1, min(10, units.most_folds))

    def _units(self, table: Table, seed: int, repeat: int) -> Units:
        return Units(table, np.arange(len(table.y)), generator(seed, Stream.SPLITS, 0, repeat))


def _limit_refits(count: int) -> None:
    if count > MAX_REFITS:
        reason = f"loo has no closed form here, and {count:,} refits are past the limit of {MAX_REFITS:,}"
        raise SettingError("method", f"{reason}. Use kfold.")


@dataclass(frozen=True)
class Errors:
    """Each is (row, column) of cells."""

    train: Array
    train_sem: Array
    held_out: Array
    held_out_sem: Array
    held_out_sd: Array
    """Between the splits."""
    by_row: Array | None = None
    """The squared error of each row of the table when it alone is left out."""


class _Squares:
    """The mean of squared errors that arrive split by split, and its standard error."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._spread: Spread | None = None
        self._sums: Array | None = None
        self._counts = np.zeros(0 if table.groups is None else table.groups.max() + 1)

    def add(self, squares: Array, rows: Index) -> None:
        """(row, column, point, split), (split, point)"""
        flat = squares.reshape(*squares.shape[:2], -1)
        self._spread = Spread.of(flat) if self._spread is None else self._spread.merge(Spread.of(flat))
        if self._table.groups is not None:
            groups = self._table.groups[rows.T.ravel()]
            self._sums = np.zeros((*flat.shape[:2], len(self._counts))) if self._sums is None else self._sums
            np.add.at(self._sums.T, groups, flat.T)
            np.add.at(self._counts, groups, 1)

    def result(self) -> tuple[Array, Array]:
        """Splitting the same rows again gives no new data, so it cannot shrink a standard error."""
        spread, seen = self._spread, self._counts > 0
        assert spread is not None
        if self._sums is None:
            return spread.mean, np.sqrt(spread.variance / min(spread.count, len(self._table.y)))
        means = self._sums[..., seen] / self._counts[seen]
        return spread.mean, np.sqrt(variance_of_mean(means, self._counts[seen].astype(int)))


def by_splits(trainer: Trainer, splits: Iterable[Split]) -> Errors:
    train, held_out, by_split = _Squares(trainer.table), _Squares(trainer.table), []
    for rows, on_train, on_held_out in _squared_errors(trainer, splits):
        train.add(on_train, rows.train)
        held_out.add(on_held_out, rows.test)
        by_split.append(Spread.of(on_held_out.mean(axis=2)))
    return Errors(*train.result(), *held_out.result(), np.sqrt(reduce(Spread.merge, by_split).variance))


def leave_one_out(trainer: Trainer) -> Errors:
    """The training error is that of the fit to all rows."""
    rows = np.arange(len(trainer.table.y))
    training = trainer.on(rows[None])
    sample = training.sample
    train = _squared(training.fits, sample.x, sample.y)[..., 0]
    held_out, refit = np.empty_like(train), rows
    if learner := training.model.leave_one_out_smoother(training.setup):
        slack = 1 - Smoother.of(learner, sample).leverages()
        held_out = _squared(learner.fit(sample), sample.x, sample.y)[..., 0] / slack**2
        # The formula fails for a row that the fit passes through, or that sets an end of the interval.
        refit = np.flatnonzero(~(slack > 1e-6).all(axis=(0, 1)))
        if training.model.uses_interval:
            refit = np.union1d(refit, [sample.x[0].argmin(axis=0), sample.x[0].argmax(axis=0)])
    _limit_refits(len(refit))
    if len(refit):
        found = _squared_errors(trainer, (Split(np.delete(rows, row), rows[row : row + 1]) for row in refit))
        held_out[:, :, refit] = np.concatenate([own[:, :, 0] for _, _, own in found], axis=-1)
    sd = held_out.std(axis=-1, ddof=1)
    return Errors(*mean_and_error(train, None), *mean_and_error(held_out, None), sd, held_out)


def _squared_errors(trainer: Trainer, splits: Iterable[Split]) -> Iterator[tuple[Split, Array, Array]]:
    """For some splits at a time: their rows as (split, point), and the squared errors on both sides.

    Those are (row, column, point, split).
    """
    table, batch = trainer.table, None
    for _, alike in groupby(splits, key=lambda split: (len(split.train), len(split.test))):
        while some := list(islice(alike, batch or 1)):
            rows = Split(*(np.array(own) for own in zip(*some, strict=True)))
            training = trainer.on(rows.train)
            sample, held_out = training.sample, training.transform(table.x[rows.test])
            yield (
                rows,
                _squared(training.fits, sample.x, sample.y),
                _squared(training.fits, held_out, table.y[rows.test]),
            )
            # Splits are fitted together as replicates, unless each needs a basis of its own.
            cost = training.model.cost(training.setup)
            room = 2**22 // (cost.scratch + len(table.y) * (training.setup.cells + table.x.shape[1]))
            batch = 1 if training.model.uses_interval else int(max(1, min(room, cost.largest_batch)))


def _squared(fits: Fits, x: Array, y: Array) -> Array:
    """(row, column, point, replicate), and NaN for a fit that failed."""
    errors = SQUARED.pointwise(np.array(fits.predict(x))[..., None], y.T[..., None])
    np.copyto(errors, np.nan, where=np.broadcast_to(fits.failed, fits.train_error.shape)[:, :, None])
    return errors
