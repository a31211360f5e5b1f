"""What recorders look at: a model at one sample size, on each fold of the data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Holdout, Sample
from biasvar.data.source import Source
from biasvar.linalg.family import Family
from biasvar.models.fits import Fits, Learner
from biasvar.models.model import Model
from biasvar.models.setup import Setup
from biasvar.recorders.scorers import Scorer
from biasvar.recorders.scoring import Scoring
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import ErrorBars, Sampling


@dataclass(frozen=True)
class Fold:
    """A test set with the source of its training sets. It caches what all sample sizes share."""

    source: Source
    model: Model
    setup: Setup
    """Its sample size is not set."""
    may_project: bool
    settled: dict[int, Any] = field(default_factory=dict, compare=False)
    """In the first fold: for the latest sample size, what a sweep has found of fits that cannot differ."""
    all_holdouts: list[Holdout] = field(default_factory=list, compare=False)
    """In the first of several folds: their test sets as one."""

    @cached_property
    def projected(self) -> bool:
        """Whether fits are scored through a factor of the test design. This belongs to the store format."""
        if not (self.may_project and self.model.has_shared_features):
            return False
        return max(self.model.n_params(self.setup) or [0]) <= min(self.source.test_size, 2100)

    @cached_property
    def features(self) -> tuple[Family, ...] | None:
        return self.model.shared_features(self.setup) if self.model.has_shared_features else None

    @cached_property
    def scoring(self) -> Scoring:
        if self.projected and self.features:
            with np.errstate(all="ignore"):
                return Scoring.by_projection(self.source.holdout, self.features)
        return Scoring.by_prediction(self.source.holdout, self.setup.shape[0])

    @cached_property
    def needs_plain_fits(self) -> Callable[[int], bool]:
        """At a sample size. The first replicate decides, so that all tasks and workers decide alike."""
        setup = replace(self.setup, prefetched=(self.source.holdout.x,))

        @cache
        def decide(size: int) -> bool:
            return self.model.needs_plain_fits(setup, lambda: self.source.sample(size, range(1)))

        return decide

    def learner(self, *also_at: Array, compiled: bool = False, plain: bool = False) -> Learner:
        """For samples of any size. Its fits will predict on the test set, and at these further inputs."""
        prefetched = (self.source.holdout.x, *also_at)
        setup = replace(
            self.setup, features=self.features, prefetched=prefetched, compiled=compiled, plain=plain
        )
        return _AnySize(self.model, setup)


class _AnySize:
    def __init__(self, model: Model, setup: Setup) -> None:
        self._of_size = lru_cache(256)(lambda size: model.whole_learner(replace(setup, sample_size=size)))

    def fit(self, sample: Sample) -> Fits:
        return self._of_size(sample.size).fit(sample)


@dataclass(frozen=True)
class Subject:
    folds: tuple[Fold, ...]
    sample_size: int
    keep: dict[str, Any]
    """The study's [keep] table."""
    loss: Loss
    curve: Array | None
    """Inputs along which single fits can be drawn. (point, 1)"""
    scorers: tuple[Scorer, ...] = ()
    keeps_rows: bool = False

    @property
    def model(self) -> Model:
        return self.folds[0].model

    @property
    def source(self) -> Source:
        return self.folds[0].source

    @cached_property
    def setup(self) -> Setup:
        """With groups, this has the usual number of rows."""
        return replace(self.folds[0].setup, sample_size=self.source.points_in(self.sample_size))

    @property
    def cells(self) -> int:
        return self.setup.cells

    @cached_property
    def n_params(self) -> tuple[int, ...] | None:
        return self.model.n_params(self.setup)

    @property
    def paired(self) -> bool:
        return self.source.paired

    @cached_property
    def test_size(self) -> int:
        return sum(fold.source.test_size for fold in self.folds)

    @cached_property
    def shares(self) -> list[float]:
        """Of the folds, in a mean over all test points."""
        weights = [float(fold.source.holdout.blocks.weights.sum()) for fold in self.folds]
        return [weight / sum(weights) for weight in weights]

    @cached_property
    def holdout(self) -> Holdout:
        """The test sets of all folds, one after the other."""
        first = self.folds[0]
        if len(self.folds) > 1 and not first.all_holdouts:
            first.all_holdouts.append(Holdout.joined([fold.source.holdout for fold in self.folds]))
        return first.all_holdouts[0] if first.all_holdouts else first.source.holdout

    @cached_property
    def sampling(self) -> Sampling:
        groups = self.holdout.groups
        return self.source.sampling(self.test_size if groups is None else len(np.unique(groups)))

    def error_bars(self, units: int) -> ErrorBars:
        # The tails of a table's labels count from a kurtosis that Gaussian ones may show.
        tails = 0 if self.source.knows_truth else max(self.holdout.label_kurtosis - 1, 0) ** 0.5
        weights = self.holdout.blocks.weights
        return ErrorBars(self.sampling, weights, units, self.sample_size, tails, self.setup.economizes)

    @cached_property
    def coordinates(self) -> int:
        """How many numbers say where one replicate's fits lie, over all cells."""
        rows, columns = self.setup.shape
        return columns * (
            sum(self.n_params or ())
            if self.folds[0].projected
            else self.test_size * self.setup.outputs * rows
        )

    @cached_property
    def replicate_groups(self) -> int | None:
        """How many groups' means stand in for co-moments that would be too large.

        This belongs to the format.
        """
        if self.folds[0].projected and max(self.n_params or [0]) <= min(48, self.test_size // 4):
            return None
        return 32 if self.coordinates <= 2**16 else 16
