"""What a kind of data provides: its settings, and from those a source of training sets for each test set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from biasvar.arrays import Array, Function
from biasvar.data.samples import Holdout, Interval, Sample
from biasvar.data.table import Table
from biasvar.settings.section import Section
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import Sampling


@dataclass(frozen=True)
class GaussianDesign:
    """A linear truth, constant noise, and one law of Gaussian inputs for training and testing."""

    beta: Array
    variances: Array
    noise: float
    mean: Array
    covariances: Callable[[], Array] | None
    """Their matrix, unless the inputs are independent."""


@dataclass(frozen=True)
class Law:
    """How the data come about. Where that is known, the noise on a sample's labels can be drawn again."""

    truth: Function
    noise_variance: Function
    probabilities: Function | None
    """Of the classes, if the labels are scored as such."""
    fixed_inputs: bool
    random_inputs: bool
    test_interval: Interval
    gaussian: GaussianDesign | None


class Source(ABC):
    """Training sets, and the one test set on which their fits are scored."""

    trains: ClassVar[bool] = True
    """As in `Data`."""

    @property
    @abstractmethod
    def holdout(self) -> Holdout: ...

    @property
    @abstractmethod
    def test_size(self) -> int:
        """It is known without drawing the test set."""

    @property
    @abstractmethod
    def interval(self) -> Interval: ...

    @property
    @abstractmethod
    def classes(self) -> tuple[Any, ...]:
        """The user's labels, if a sample's y holds positions among them."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the numbers to predict, if there are several."""
        return ()

    @abstractmethod
    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        """`inputs` and `labels` number further draws of the same replicates' inputs and noise."""

    @abstractmethod
    def sampling(self, test_points: int) -> Sampling:
        """What is random, given so many independent test points in all folds."""

    @property
    def table_rows(self) -> int:
        """How many there are, among which samples and the test set name theirs."""
        return 0

    @property
    def law(self) -> Law | None:
        return None

    @property
    def knows_truth(self) -> bool:
        """Whether that of the test set is more than its labels, so that bias and noise can be told apart."""
        return self.law is not None

    @property
    def paired(self) -> bool:
        """Whether replicates 2j and 2j + 1 form one independent unit."""
        return False

    def overlaps(self, size: int) -> bool:
        """Whether the two training sets of a pair are too large to be disjoint."""
        return False

    @property
    def ragged(self) -> bool:
        """Whether samples of one size differ in their number of points, so that they must come singly."""
        return False

    def with_shares(self, shares: Mapping[int, float], *, rounds_up: bool = False) -> "Source":
        """These sample sizes then stand for shares of its own pool.

        With `rounds_up`, the size of the smallest pool also stands for a pool that has one row more.
        """
        return self

    def is_whole(self, size: int) -> bool:
        """Whether all samples of this size hold the same points and labels, in whatever order."""
        return False

    def points_in(self, size: int) -> int:
        """How many a sample of this size usually has."""
        return size

    def loss_weights(self, sample: Sample) -> Array | None:
        """What the training points count for in the training error. (replicate, point)"""
        return None

    @property
    def constant(self) -> Array:
        """The best prediction that ignores the inputs. (output,)"""
        return np.asarray(self.holdout.truth.reshape(self.test_size, -1).mean(axis=0))

    @property
    def known_inputs(self) -> Array:
        """All that are known before any draw. (point, input)"""
        return self.holdout.x

    @property
    def known_outputs(self) -> Array:
        """The same for the labels, with classes as indicators. (point, output)"""
        return self.holdout.labels.reshape(self.test_size, -1)

    def known_labels(self, sample: Sample) -> Array:
        return np.append(self.holdout.labels, sample.y)

    def examples(self, sizes: Sequence[int]) -> list[Sample]:
        """Training data on which formulas can be checked before the work."""
        if self.law and self.law.fixed_inputs:
            return [self.sample(size, range(1)) for size in sizes]
        return [self.sample(sizes[0], range(8 if sizes[0] < 10**5 else 1))]

    def check(self, largest: int, *, takes_missing: bool) -> None:  # noqa: B027
        """Refuse a sample size, or a model, that it cannot serve."""


class Data(Section):
    """A study's [data] table. Its methods take the [test] table that `read_test` gave."""

    is_table: ClassVar[bool] = False
    """Whether the inputs are the user's columns, for which models have other defaults."""
    trains: ClassVar[bool] = True
    """Whether models are fitted here. Otherwise a sample is only its replicates' numbers and its size."""

    @classmethod
    @abstractmethod
    def read_test(cls, test: dict[str, Any], data: dict[str, Any]) -> Section: ...

    def read_table(
        self,
        test: Any,
        loss: Loss,
        folder: Path,
        frames: dict[str, Any],
        *,
        seed: int = 0,
        noise: str | None = None,
        as_released: bool = False,
    ) -> Table | None:
        """The user's rows, from the file or the frame that it names. `noise` is a column's name."""
        return None

    @abstractmethod
    def sources(
        self,
        test: Any,
        seed: int,
        loss: Loss,
        table: Table | None,
        weights: str | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> Sequence[Source]:
        """One for each fold. `weights` is the model's formula, and `encode` its view of a table."""

    def training_rows(self, test: Any, seed: int, table: Table | None) -> Table | None:
        """Some on which a model may try out how it takes the columns."""
        return None

    @abstractmethod
    def describe(self, test: Any, table: Table | None, varied: Collection[str]) -> tuple[str, str]:
        """The data and the test set, in a line each."""

    @property
    def paired(self) -> bool:
        return False

    @property
    def marks(self) -> dict[str, Any]:
        """Its settings that change a result without changing the table."""
        return {}

    def numeric_inputs(self, table: Table | None) -> int:
        """How many inputs there are, or 0 if fits cannot be drawn along them."""
        return 0

    def true_curve(self, x: Array) -> Array | None:
        """The noiseless truth along a single input, if it is known. (point, 1) -> (point,)"""
        return None
