"""Data from a user's generator: its [data] and [test] tables, and its source."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PlainValidator, SerializeAsAny

from biasvar.arrays import Array, Function
from biasvar.data.generated import KEY, Generated, Points
from biasvar.data.laws import weight_function
from biasvar.data.raw import held_by_content
from biasvar.data.samples import Holdout, Interval, Sample, one_hot, redrawn
from biasvar.data.source import Data, Source
from biasvar.data.table import Table
from biasvar.settings.axes import as_text
from biasvar.settings.objects import PythonObject, function_setting, unhold
from biasvar.settings.section import Section, SettingError, Whole, optional, validate
from biasvar.settings.wording import shortened
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import Sampling

Params = Annotated[dict[str, Any], AfterValidator(held_by_content)]


class DrawnTest(Section):
    noun = "a test set from a generator"
    size: Annotated[Whole, Field(ge=1, le=10**7)] = 10_000
    params: Params = optional({})


class DrawnData(Data):
    noun = "data from a generator, which takes the place of target, inputs and noise"
    draw: SerializeAsAny[Annotated[PythonObject, PlainValidator(function_setting)]]
    params: Params = optional({})

    @classmethod
    def read_test(cls, test: dict[str, Any], data: dict[str, Any]) -> DrawnTest:
        return validate(DrawnTest, test)

    def _generated(self, test: DrawnTest, seed: int) -> Generated:
        params = {name: unhold(value, f"data.params.{name}") for name, value in self.params.items()}
        shift = {name: unhold(value, f"test.params.{name}") for name, value in test.params.items()}
        return Generated(self.draw.get(KEY), params, params | shift if shift else params, seed, test.size)

    def training_rows(self, test: DrawnTest, seed: int, table: Table | None) -> Table:
        return self._generated(test, seed).table

    def sources(
        self,
        test: DrawnTest,
        seed: int,
        loss: Loss,
        table: Table | None,
        weights: str | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> Sequence[Source]:
        generated = self._generated(test, seed)
        if weights and generated.table.raw:
            raise SettingError("model.weights", "is a formula of the inputs, but x is no table. Remove it.")
        return [Drawn(generated, loss, weight_function(weights, len(generated.table.columns), None), encode)]

    def describe(self, test: DrawnTest, table: Table | None, varied: Collection[str]) -> tuple[str, str]:
        def listed(section: str, params: dict[str, Any]) -> str:
            texts = (
                f"{name} {'varied' if f'{section}.params.{name}' in varied else shortened(as_text(value))}"
                for name, value in params.items()
            )
            return f" ({', '.join(texts)})" if params else ""

        data = f"drawn by {shortened(self.draw.name)}{listed('data', self.params)}"
        return data, f"{test.size:,} test points{listed('test', test.params)}"


@dataclass(frozen=True)
class Drawn(Source):
    generated: Generated
    loss: Loss
    weights: Function | None
    encode: Callable[[Array], Array]

    @property
    def test_size(self) -> int:
        return self.generated.test_size

    @cached_property
    def interval(self) -> Interval:
        return Interval.around(self.encode(self.generated.inputs(self.generated.pilot.x)))

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.generated.classes if self.loss.of_classes else ()

    @property
    def targets(self) -> tuple[str, ...]:
        y = self.generated.pilot.y
        return tuple(f"y{i + 1}" for i in range(y.shape[1])) if y.ndim > 1 else ()

    @property
    def knows_truth(self) -> bool:
        return self.generated.pilot.truth is not None

    def sampling(self, test_points: int) -> Sampling:
        return Sampling(test_points)

    def check(self, largest: int, *, takes_missing: bool) -> None:
        self.generated.require_randomness_from_rng()
        if not takes_missing and np.isnan(self.generated.table.x).any():
            raise SettingError("model", "cannot take the missing values in x. Use an estimator that does.")

    def _labels(self, points: Points) -> Array:
        if (points.truth is not None) != self.knows_truth:
            raise SettingError(KEY, "gave a truth in one call and none in another. Give it always, or never.")
        return (
            self.generated.class_numbers(points.y) if self.classes else self.generated.amounts(points.y, "y")
        )

    @cached_property
    def holdout(self) -> Holdout:
        generated, points = self.generated, self.generated.test
        y = self._labels(points)
        truth = labels = one_hot(y, len(self.classes)) if self.classes else y.reshape(len(y), -1)
        noise_at: Array = np.zeros(len(y))
        if points.truth is not None and self.classes:
            truth = generated.probabilities(points.truth)
            noise_at = self.loss.least(truth)
        elif points.truth is not None:
            truth = generated.amounts(points.truth, "truth").reshape(labels.shape)
            noise_at = self.loss.pointwise(truth, labels)
        x = self.encode(generated.inputs(points.x))
        return Holdout(x, truth.ravel(), labels.ravel(), noise_at, bool(self.classes))

    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        generated = self.generated
        drawn = [generated.training(size, number) for number in redrawn(replicates, inputs)]
        x, y = np.array([generated.inputs(own.x) for own in drawn]), np.array([*map(self._labels, drawn)])
        truth = raw = None
        if not self.classes and self.knows_truth:
            truth = np.array(
                [generated.amounts(own.truth, "truth") for own in drawn if own.truth is not None]
            )
        if generated.table.raw:
            x, raw = x + self.test_size, np.fromiter((own.x for own in drawn), object)
        encoded = self.encode(x.reshape(-1, x.shape[-1])).reshape(len(x), size, -1)
        weights = self.weights(x) if self.weights else None
        return Sample(np.array(replicates), encoded, y, weights, truth=truth, raw=raw)

    def examples(self, sizes: Sequence[int]) -> list[Sample]:
        return [self.sample(size, range(1)) for size in sorted({sizes[0], sizes[-1]})]
