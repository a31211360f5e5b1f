"""Test rows with predictions that were made elsewhere. Nothing is drawn, and nothing is fitted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Holdout, Interval, Sample, one_hot
from biasvar.data.source import Data, Source
from biasvar.data.splits import Units
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.data.table_settings import facts_of
from biasvar.settings.section import Section, SettingError, validate
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import Sampling

Runs = Literal["independent", "resampled", "seeds"]

_RUNS = {
    "independent": "runs on independent training sets",
    "resampled": "runs on training sets that overlap",
    "seeds": "runs that differ only in their seed",
}


class GivenTest(Section):
    noun = "the test set of given predictions, which is all their rows"


class GivenData(Data):
    noun = "predictions that were made elsewhere"
    is_table = True
    trains = False
    runs: Runs
    y: str | list[str]

    @property
    def marks(self) -> dict[str, Any]:
        return {"runs": self.runs}

    @classmethod
    def read_test(cls, test: dict[str, Any], data: dict[str, Any]) -> GivenTest:
        return validate(GivenTest, test)

    def read_table(
        self, test: Any, loss: Loss, folder: Path, frames: dict[str, Any], **options: Any
    ) -> Table:
        remedy = "Use biasvar.from_predictions, or decompose --predictions."
        raise SettingError("data.runs", f"stands for predictions, which a study cannot hold. {remedy}")

    def training_rows(self, test: Any, seed: int, table: Table | None) -> Table | None:
        return table

    def sources(
        self,
        test: Any,
        seed: int,
        loss: Loss,
        table: Table | None,
        weights: str | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> Sequence[Source]:
        assert table is not None
        return [Given(table, seed, loss, self.runs)]

    def describe(self, test: Any, table: Table | None, varied: Collection[str]) -> tuple[str, str]:
        assert table is not None
        return f"{table.response.name} ({facts_of(table)}), from {_RUNS[self.runs]}", "every row is tested"


@dataclass(frozen=True)
class Given(Source):
    trains: ClassVar[bool] = False
    table: Table
    seed: int
    loss: Loss
    runs: Runs

    @property
    def test_size(self) -> int:
        return len(self.table.y)

    @property
    def table_rows(self) -> int:
        return self.test_size

    @property
    def interval(self) -> Interval:
        return Interval(np.zeros(1), np.array([float(self.test_size)]))

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.table.response.levels

    @property
    def targets(self) -> tuple[str, ...]:
        return self.table.outputs

    @property
    def knows_truth(self) -> bool:
        return self.table.truth is not None

    @cached_property
    def holdout(self) -> Holdout:
        # The rows may be sorted, and blocks of neighbours would then differ by more than chance.
        rows = Units(self.table, np.arange(self.test_size), generator(self.seed, Stream.HOLDOUT)).rows()
        table = self.table.rows(rows)
        labels = one_hot(table.y, len(self.classes)) if self.classes else table.y.reshape(len(rows), -1)
        truth = labels if table.truth is None else table.truth
        noise_at = self.loss.least(truth) if self.classes else self.loss.pointwise(truth, labels)
        flat = truth.ravel(), labels.ravel()
        x = rows[:, None].astype(float)
        return Holdout(x, *flat, noise_at, bool(self.classes), table.groups, rows, table.weights)

    @cached_property
    def constant(self) -> Array:
        return self.holdout.blocks.mean(self.holdout.truth.reshape(self.test_size, -1), axis=0)

    def points_in(self, size: int) -> int:
        """None is held in memory."""
        return 0

    def sampling(self, test_points: int) -> Sampling:
        return Sampling(test_points, resample=self.runs)

    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        nothing = np.broadcast_to(0.0, (len(replicates), size))
        return Sample(np.array(replicates), nothing[:1, :, None], nothing)

    def examples(self, sizes: Sequence[int]) -> list[Sample]:
        return []
