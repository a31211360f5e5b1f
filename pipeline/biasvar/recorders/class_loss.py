"""What the losses for classes share: scoring a row of probabilities per point, and the error rate."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import MOST_BLOCKS, Sample, one_hot
from biasvar.models.fits import Fits
from biasvar.models.one_hot import highest
from biasvar.recorders import loss
from biasvar.recorders.loss import Loss
from biasvar.recorders.recorder import (
    Estimates,
    Load,
    Measurements,
    Scores,
    Variable,
    for_population,
    with_sem,
)
from biasvar.recorders.subject import Fold
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.moments import Spread, Summary


def variables(meanings: dict[str, str], name: str) -> dict[str, Variable]:
    """From what the parts mean under the loss of this name."""
    errors = {
        "risk": f"{name} beyond the noise",
        "expected_error": f"expected {name} on new labels",
        "train_error": f"{name} on the training labels",
        "test_error": f"{name} on the test labels",
    }
    rate = "chance that the most probable class is wrong"
    return (
        loss.variables(meanings | errors)
        | with_sem("error_rate", Variable(rate, undefined=None))
        | for_population("error_rate", rate)
        | {"constant_error_rate": Variable("error rate of the commonest class", despite_failures=True)}
    )


class ClassLoss(Loss):
    """Arrays of predictions are (column, point, class, replicate)."""

    @abstractmethod
    def expected(self, predictions: Array, truth: Array) -> Array:
        """The loss at each point, if its class is drawn from `truth`. -> (column, point, replicate)"""

    @staticmethod
    @abstractmethod
    def least(truth: Array) -> Array:
        """That of the best prediction. (point, class) -> (point,)"""

    @abstractmethod
    def averaged(self, predictions: Array, truth: Array) -> Array:
        """The predictions in the space in which their mean is taken."""

    @classmethod
    def baseline(cls, labels: Array) -> float:
        return float(cls.least(np.unique(labels, return_counts=True)[1][None] / len(labels))[0])

    def of_constant(self, fold: Fold) -> Array:
        constant = highest(fold.constant) if self.answer == "class" else fold.constant
        truth = fold.source.holdout.truth.reshape(-1, len(constant), 1)
        return self.expected(constant[None, None, :, None], truth)[0, :, 0]

    def by_point(self, predictions: Array, truth: Array) -> Measurements:
        return {"misses": 1 - (highest(predictions, axis=2) * truth).sum(axis=2)}

    @cached_property
    def truth(self) -> Array:
        """(point, class)"""
        return self.subject.holdout.truth.reshape(-1, self.subject.setup.outputs)

    @cached_property
    def noise_at(self) -> Array:
        return self.least(self.truth)

    def load(self) -> Load:
        subject, cells = self.subject, self.subject.cells
        return Load(
            held=subject.coordinates + cells * (4 + 2 * subject.test_size),
            summary=subject.coordinates * (subject.replicate_groups or 0) + cells * (16 + 6 * MOST_BLOCKS),
            kept=3 * cells,
            result=41 * cells,
            seconds=2e-8 * subject.coordinates,
        )

    def score(self, fold: Fold, sample: Sample, fits: Fits) -> Scores:
        holdout, classes = fold.source.holdout, fold.setup.outputs
        truth, labels = (own.reshape(-1, classes, 1) for own in (holdout.truth, holdout.labels))
        risk, train_error, test_error = np.empty((3, *fits.train_error.shape))
        noise, errors = self.least(truth[..., 0]).mean(), []
        by_point: Measurements = {}
        for row, predictions in enumerate(_by_class(fits.predict(holdout.x[None]), classes)):
            risk[row] = self.expected(predictions, truth).mean(axis=1) - noise
            test_error[row] = self.expected(predictions, labels).mean(axis=1)
            by_point |= {f"{name}/{row}": own for name, own in self.by_point(predictions, truth).items()}
            errors.append(self.averaged(predictions, truth).reshape(len(predictions), -1, len(sample.y)))
        trained_on = one_hot(sample.y, classes).transpose(1, 2, 0)
        for row, predictions in enumerate(_by_class(fits.predict(sample.x), classes)):
            train_error[row] = self.expected(predictions, trained_on).mean(axis=1)
        return Scores(errors, risk, train_error, test_error, by_point)

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        for name in [name for name in found if "/" in name and not name.startswith("errors/")]:
            # The mean over all points, and then over each block.
            found[name] = np.concatenate(
                [found[name].mean(axis=1, keepdims=True), self.block_means(found[name], axis=1)], axis=1
            )
        return super().reduce(found, replicates)

    def in_groups(self, values: Array, replicates: range) -> GroupMeans:
        """The two of a pair stay in one group, so that the groups are independent."""
        first = replicates.start // 2 if self.subject.paired else replicates.start
        return GroupMeans.of(self.units(values), 0.0, first, self.subject.replicate_groups or 32)

    def rows_of(self, summary: Summary, name: str) -> tuple[Array, Array]:
        """The means and SEMs of values by point. (row, column, 1 + block)"""
        rows: list[Spread] = [summary[f"{name}/{row}"] for row in range(self.subject.setup.shape[0])]
        return np.array([own.mean for own in rows]), np.array([own.sem for own in rows])

    def _errors(self, summary: Summary) -> Estimates:
        mean, sem = self.rows_of(summary, "misses")
        found = super()._errors(summary)
        found |= self.estimate("error_rate", mean[..., 0], sem[..., 0], mean[..., 1:], summary["risk"].count)
        # Rows without any miss have no scatter, but allow a rate of up to three in their number.
        unseen = 3 / self.sampling.test_points if self.sampling.pool else 0
        for name in ("error_rate", "expected_error") if self.answer == "class" else ("error_rate",):
            found[f"{name}_high"] = np.clip(found[f"{name}_high"], min(unseen, 1), 1)
        hits = [
            fold.source.holdout.truth.reshape(-1, len(fold.constant)) @ highest(fold.constant)
            for fold in self.subject.folds
        ]
        return found | {"constant_error_rate": np.full(mean.shape[:2], 1 - np.concatenate(hits).mean())}


def _by_class(rows: list[Array], classes: int) -> Iterator[Array]:
    return (row.reshape(len(row), -1, classes, row.shape[-1]) for row in rows)
