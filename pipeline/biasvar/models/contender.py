"""A model with all its axes, and the variants into which its settings split it."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biasvar.arrays import Index
from biasvar.models import kinds
from biasvar.models.model import Model
from biasvar.settings.axes import Axis
from biasvar.settings.section import SettingError, within


class Variant(NamedTuple):
    """The model at one value of each axis that is a setting."""

    model: Model
    joint: tuple[Axis, ...]
    """The other axes, whose values are fitted together."""
    place: dict[str, int]
    """The position of the settings' values, by dimension."""


@dataclass(frozen=True)
class Contender:
    name: str | None
    """None for the only model of a study."""
    model: Model
    axes: tuple[Axis, ...]

    @classmethod
    def of(
        cls, name: str | None, model: Model, degree: list[int] | None, lam: list[float] | None
    ) -> "Contender":
        """A lone model without axes of its own takes the grid's degree and λ."""
        if name is None and model.axes is None:
            return cls(name, model, model.grid_axes(degree, lam or [0.0]))
        model = model.model_copy(update={"axes": model.axes or {}})
        with cls(name, model, ()).naming():
            return cls(name, model, tuple(model.axis(*axis) for axis in (model.axes or {}).items()))

    @property
    def key(self) -> str:
        return "model" if self.name is None else f"models.{self.name}"

    @property
    def cells(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    @property
    def setting_axes(self) -> list[Axis]:
        on_grid = self.model.axes is None
        return [axis for axis in self.axes if not on_grid and not self.model.fits_together(axis.key)]

    def variants(self, *, table: bool) -> list[Variant]:
        split, model = self.setting_axes, self.model.model_copy(update={"axes": None})
        joint = tuple(axis for axis in self.axes if axis not in split)
        if not split:
            return [Variant(model, joint, {})]
        variants, settings = [], model.model_dump(exclude_defaults=True)
        for positions in itertools.product(*(range(len(axis.values)) for axis in split)):
            chosen = list(zip(split, positions, strict=True))
            with within(self.key):
                own = kinds.with_settings(
                    settings, {axis.key: axis.values[i] for axis, i in chosen}, table=table
                )
            variants.append(Variant(own, joint, {axis.dim: i for axis, i in chosen}))
        return variants

    def cells_of(self, place: dict[str, int], joint: tuple[Axis, ...]) -> Index:
        """The numbers of a variant's cells among all of this model's, in the rows and columns of its fits."""
        numbers = np.arange(self.cells).reshape([len(axis.values) for axis in self.axes])
        numbers = numbers[tuple(place.get(axis.dim, slice(None)) for axis in self.axes)]
        remaining = {axis.dim: len(axis.values) for axis in self.axes if axis.dim not in place}
        order = [list(remaining).index(axis.dim) for axis in joint if axis.dim]
        columns = remaining.get(joint[-1].dim, 1) if joint else 1
        return np.transpose(numbers, order).reshape(-1, columns)

    def candidates(self) -> list[str]:
        """A label for each combination of the axes' values, with the last axis changing fastest."""
        texts = itertools.product(*([f"{axis.key}={text}" for text in axis.texts] for axis in self.axes))
        return [f"{self.name}({', '.join(own)})" if own else str(self.name) for own in texts]

    def describe(self, varied: list[str]) -> str:
        """`varied` holds the keys of the model's settings under [vary]."""
        varied = varied + [axis.key for axis in self.setting_axes if len(axis.values) > 1]
        parts = [self.model.describe(varied)]
        if self.model.weights or "weights" in varied:
            parts.append(f"weights {'varied' if 'weights' in varied else self.model.weights}")
        if self.model.standardize and "standardize" not in varied:
            parts.append("standardized inputs")
        return "; ".join(parts)

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Models name a faulty setting as a lone model on the grid has it. This gives the user's own key."""
        try:
            yield
        except SettingError as error:
            key = error.key
            if key in ("grid.degree", "grid.lam") and self.model.axes is not None:
                key = key.replace("grid.", "model.axes.")
            if key.split(".")[0] == "model":
                key = self.key + key.removeprefix("model")
            raise SettingError(key, error.text) from None
