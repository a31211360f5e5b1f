"""The error rate within each true class."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from biasvar.arrays import Array
from biasvar.recorders.recorder import (
    Batch,
    Estimates,
    Load,
    Measurements,
    Recorder,
    Variable,
    for_population,
    with_sem,
)
from biasvar.settings.section import SettingError
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.moments import Summary

MOST_CLASSES = 100
"""Their rates are kept by default up to this many."""

_NAME, _MEANING = "class_error_rate", "chance that a row of this class gets another"


class ClassErrors(Recorder):
    key = "classes"
    variables = with_sem(
        _NAME, Variable(_MEANING, ("true_class",), undefined="no test row has that class")
    ) | for_population(_NAME, _MEANING, ("true_class",))
    dimensions: ClassVar[dict[str, str]] = {"true_class": "class of a test row"}

    def check(self) -> None:
        if not self.subject.loss.of_classes or self.subject.source.knows_truth:
            raise SettingError("keep.classes", "needs a classifier and a table of labels. Remove it.")

    def load(self) -> Load:
        each = self.subject.cells * self.subject.setup.outputs
        return Load(held=each * MOST_BLOCKS, summary=2 * each * MOST_BLOCKS, result=5 * each)

    def measure(self, batch: Batch) -> Measurements:
        rows = range(self.subject.setup.shape[0])
        return {_NAME: np.array([batch.scores.by_point[f"misses/{row}"] for row in rows])}

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        return {_NAME: np.concatenate([fold[_NAME] for fold in folds], axis=2)}

    @cached_property
    def _classes(self) -> Any:
        return self.subject.holdout.truth.reshape(self.subject.test_size, -1).argmax(axis=1)

    def _shares(self, values: Array) -> Array:
        """What each class adds to the mean over all points, and over each block.

        (..., point) -> (..., class, 1 + block)
        """
        blocks, count = self.subject.holdout.blocks, self.subject.setup.outputs
        places = self._classes * len(blocks.sizes) + np.repeat(np.arange(len(blocks.sizes)), blocks.sizes)
        weighted = values if blocks.point_weights is None else values * blocks.point_weights
        flat = [
            np.bincount(places, own, count * len(blocks.sizes)) for own in weighted.reshape(-1, len(places))
        ]
        sums = np.reshape(flat, (*values.shape[:-1], count, -1)) / blocks.weights.sum()
        return np.concatenate([sums.sum(axis=-1, keepdims=True), blocks.from_sums(sums)], axis=-1)

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        return super().reduce({_NAME: np.moveaxis(self._shares(found[_NAME].mT), 2, -1)}, replicates)

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        own, present = summary[_NAME], self._shares(np.ones(self.subject.test_size))
        share = np.where(present[:, 0] > 0, present[:, 0], np.nan)
        rate = own.mean[..., 0] / share
        # A rate is a ratio of two means. These are its values on the blocks, to first order.
        by_block = rate[..., None] + (own.mean[..., 1:] - rate[..., None] * present[:, 1:]) / share[:, None]
        bars = self.subject.error_bars(own.count).around(
            _NAME, rate, own.sem[..., 0] / share, by_block, even=True
        )
        # Near 0 and 1 the blocks show too little scatter, and Wilson's interval for single rows is wider.
        room = 1.96**2 / np.maximum(np.bincount(self._classes, minlength=len(share)), 1)
        reach = np.sqrt(room * np.fmax(rate * (1 - rate), 0) + room**2 / 4)
        for end, side, outer in (("low", -1, np.minimum), ("high", 1, np.maximum)):
            wilson = (rate + room / 2 + side * reach) / (1 + room)
            bars[f"{_NAME}_{end}"] = outer(bars[f"{_NAME}_{end}"], wilson).clip(0, 1)
        return {name: np.where(np.isnan(rate), np.nan, values) for name, values in bars.items()}

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"true_class": ("true_class", np.array([*map(str, self.subject.setup.classes)], object))}
