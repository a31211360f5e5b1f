"""A model at some values of its axes, trained on rows of a user's table as a study would train it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Interval, Sample
from biasvar.data.table import Table
from biasvar.errors import BiasvarWarning, InputError
from biasvar.models import kinds
from biasvar.models.contender import Contender
from biasvar.models.fits import Fits
from biasvar.models.model import Model
from biasvar.models.scaling import Scaling
from biasvar.models.setup import Inputs, Setup
from biasvar.settings.axes import Axis
from biasvar.settings.document import plain
from biasvar.settings.section import Section, SettingError, within
from biasvar.study.schema import Degrees, Lams, Seed

MAX_DESIGN_BYTES = 4 * 2**30


@contextmanager
def as_arguments() -> Iterator[None]:
    """Name a faulty setting as the argument that it was, not as a key of a study file."""
    try:
        with np.errstate(all="ignore"):
            yield
    except SettingError as error:
        raise InputError(str(error).removeprefix("model.").removeprefix("grid.")) from None


class Arguments(Section):
    """Those of `fit` and `select` that are no part of a [model] table."""

    noun = "a fit"
    degree: Degrees | None
    lam: Lams
    seed: Seed


def contender_of(model: dict[str, Any], arguments: Arguments, usual_degrees: list[int]) -> Contender:
    """Without axes, the model gets those of `degree` and `lam`."""
    with within("model"):
        own = kinds.read(plain(model, ".model"), table=True)
    degree = arguments.degree
    if degree is None and own.axes is None and own.has_degree:
        degree = usual_degrees
    return Contender.of(None, own, degree, arguments.lam)


@dataclass(frozen=True)
class Training:
    """Training sets of equal size, one per replicate."""

    model: Model
    setup: Setup
    sample: Sample
    """As the learner gets it: encoded, and scaled if the model asks for that."""
    scaling: Scaling | None

    @cached_property
    def fits(self) -> Fits:
        return self.model.learner(self.setup).fit(self.sample)

    def transform(self, x: Array) -> Array:
        """Further rows of the table, in the units of the training rows. (replicate | 1, point, column)"""
        encoded = self.setup.inputs.encode(x)
        return self.scaling.apply(encoded) if self.scaling else encoded


@dataclass(frozen=True)
class Trainer:
    model: Model
    axes: tuple[Axis, ...]
    """Those whose values are fitted together."""
    table: Table
    seed: int
    plain: bool = False
    """As in a `Setup`."""

    @cached_property
    def inputs(self) -> Inputs:
        return self.model.inputs(self.table, self.axes)

    def on(self, rows: Index, *, wants_coef: bool = False) -> Training:
        """For rows given as (replicate, point). Nothing about the other rows is used."""
        model, table = self.model.held_fixed(), self.table
        x = self.inputs.encode(table.x[rows])
        if not model.takes_missing and np.isnan(x).any():
            raise InputError(
                "This model cannot take missing values. Drop those rows, or use an estimator that can."
            )
        if not x.shape[2]:
            raise InputError("The inputs are only categories with a single value. Add an input that varies.")
        scaling = Scaling.of(x, self.inputs) if model.standardize else None
        x = scaling.apply(x) if scaling else x
        setup = Setup(
            axes=self.joint_axes,
            inputs=self.inputs,
            interval=Interval.around(x),
            sample_size=rows.shape[1],
            seed=self.seed,
            distinct_points=x.shape[2] == 1 and bool(np.diff(np.sort(x[:, :, 0])).all()),
            wants_coef=wants_coef,
            plain=self.plain,
        )
        model.check(setup)
        terms = max(model.n_params(setup) or [0])
        if 8 * rows.shape[1] * terms > MAX_DESIGN_BYTES:
            size = f"{rows.shape[1]:,} rows by {terms:,} parameters"
            raise SettingError(
                "degree", f"gives {size}, past the limit of 4 GiB. Use a smaller model or fewer rows."
            )
        weights = None if table.weights is None else table.weights[rows]
        return Training(model, setup, Sample(np.zeros(len(rows), int), x, table.y[rows], weights), scaling)

    @property
    def joint_axes(self) -> tuple[Axis, ...]:
        return self.model.joint_axes(self.axes, len(self.inputs.names))

    def tried_out(self, rows: Index) -> "Trainer":
        """Refuse what only real fits reveal, before many of them are made, and check any shared work."""
        training = self.on(rows[None])
        model, setup = training.model, training.setup
        model.try_out(setup, training.sample, self.table.y)
        for notice in model.notices(setup):
            warnings.warn(notice, BiasvarWarning, 6)
        # Many models fit their training rows exactly, whatever else they get wrong.
        others = training.transform(np.delete(self.table.x, rows, axis=0)[None, :100])[0]
        plain = model.needs_plain_fits(replace(setup, prefetched=(others,)), lambda: training.sample)
        return replace(self, plain=True) if plain else self
