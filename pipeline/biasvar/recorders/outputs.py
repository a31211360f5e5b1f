"""The error of each of several outputs."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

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
from biasvar.recorders.subject import Subject
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.moments import Summary

_MEANING = "expected error of one output"


class OutputErrors(Recorder):
    variables = with_sem("output_error", Variable(_MEANING, ("output",))) | for_population(
        "output_error", _MEANING, ("output",)
    )
    dimensions: ClassVar[dict[str, str]] = {"output": "column of y"}

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return bool(subject.setup.targets)

    def load(self) -> Load:
        each = self.subject.cells * self.subject.setup.outputs
        return Load(held=each * self.subject.test_size, summary=2 * each * MOST_BLOCKS, result=5 * each)

    def measure(self, batch: Batch) -> Measurements:
        holdout = batch.fold.source.holdout
        flat = np.array(batch.fits.predict(holdout.x[None]))
        losses = self.subject.loss.pointwise(flat[..., None], holdout.labels[:, None, None])
        return {"output_error": losses.reshape(*flat.shape[:2], len(holdout.x), holdout.outputs, -1)}

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        return {"output_error": np.concatenate([fold["output_error"] for fold in folds], axis=2)}

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        by_block = self.subject.holdout.blocks.with_whole(found["output_error"], axis=2)
        return super().reduce({"output_error": by_block.swapaxes(2, 3)}, replicates)

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        own = summary["output_error"]
        bars = self.subject.error_bars(own.count)
        return bars.around("output_error", own.mean[..., 0], own.sem[..., 0], own.mean[..., 1:])

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"output": ("output", np.array(self.subject.setup.targets, object))}
