"""A model that was fitted elsewhere. Each of its runs is a replicate, whose predictions are looked up."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index, highest
from biasvar.data.samples import Sample, one_hot
from biasvar.data.table import Predictions, Table, positions
from biasvar.models.fits import Fits
from biasvar.models.model import Model
from biasvar.models.setup import PASS, Cost, Inputs, Setup
from biasvar.settings.axes import Axis
from biasvar.settings.section import SettingError


@dataclass(frozen=True)
class LookUp:
    setup: Setup

    def fit(self, sample: Sample) -> Fits:
        setup, given = self.setup, self.setup.inputs.predictions
        assert given is not None
        cells = [given.cells.index(Predictions.key(sample.size, own)) for own in setup.combinations()]

        def predict(x: Array) -> list[Array]:
            rows = positions(x[0])
            found = np.empty((len(cells), len(sample.y), len(rows), setup.outputs))
            for i, k in np.ndindex(found.shape[:2]):
                found[i, k] = self._answer(given.values[cells[i], sample.replicates[k]], rows)
            return list(found.reshape(*setup.shape, len(sample.y), -1).mT)

        return Fits(predict, np.zeros((*setup.shape, len(sample.y))))

    def _answer(self, run: Array, rows: Index) -> Array:
        values, classes = run[rows], len(self.setup.classes)
        if not classes:
            return values
        if values.dtype.kind != "f":
            return one_hot(values[:, 0], classes)
        values = values.astype(float)
        values = np.c_[1 - values, values] if values.shape[1] == 1 else values / values.sum(1, keepdims=True)
        return highest(values) if self.setup.answer == "class" else values


class GivenModel(Model):
    noun = "a model whose predictions are given"
    takes_missing = True
    predictions: str
    """Their name in the table."""

    @classmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        return "predictions" in given

    @classmethod
    def fits_together(cls, key: str) -> bool:
        return True

    def inputs(self, table: Table, axes: tuple[Axis, ...]) -> Inputs:
        return Inputs(["position"], (None,), predictions=table.predictions.get(self.predictions))

    def check(self, setup: Setup) -> None:
        if setup.inputs.predictions is None:
            remedy = "Use biasvar.from_predictions, or decompose --predictions."
            raise SettingError("model.predictions", f"cannot stand in a study that fits models. {remedy}")

    def learner(self, setup: Setup) -> LookUp:
        return LookUp(setup)

    def whole_learner(self, setup: Setup) -> LookUp:
        return LookUp(setup)

    def cost(self, setup: Setup) -> Cost:
        return Cost(0, 10 * setup.cells * PASS, scratch=0)

    def describe(self, varied: Collection[str] = ()) -> str:
        return "predictions that were made elsewhere"
