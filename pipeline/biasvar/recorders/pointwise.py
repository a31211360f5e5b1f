"""Errors that are scored from the predictions at each point, and their splits by groups of fits."""

from functools import cached_property

import numpy as np

from biasvar.arrays import Array, chance_of_highest, highest
from biasvar.data.samples import Sample
from biasvar.models.fits import Fits
from biasvar.recorders.errors import Errors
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
from biasvar.stats import splits
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.losses.loss import Loss
from biasvar.stats.moments import Spread, Summary
from biasvar.stats.splits import Parts


class Pointwise(Errors):
    """With classes, it also gives the error rate."""

    @classmethod
    def variables_under(cls, loss: type[Loss]) -> dict[str, Variable]:
        if loss.answer == "number":
            return super().variables_under(loss)
        rate = "chance that the most probable class is wrong"
        return (
            super().variables_under(loss)
            | with_sem("error_rate", Variable(rate, undefined=None))
            | for_population("error_rate", rate)
            | {"constant_error_rate": Variable("error rate of the commonest class", despite_failures=True)}
        )

    @cached_property
    def truth(self) -> Array:
        """(point, output)"""
        return self.subject.holdout.truth.reshape(-1, self.subject.setup.outputs)

    def load(self) -> Load:
        subject, cells = self.subject, self.subject.cells
        coordinates = subject.coordinates + (0 if self.loss.of_classes else cells * subject.test_size)
        return Load(
            held=coordinates + cells * (4 + 2 * subject.test_size),
            summary=coordinates * (subject.replicate_groups or 0) + cells * (16 + 6 * MOST_BLOCKS),
            kept=3 * cells,
            result=41 * cells,
            seconds=2e-8 * coordinates,
        )

    def averaged(self, fold: Fold, predictions: Array, truth: Array) -> Array:
        return self.loss.averaged(predictions, truth)

    def score(self, fold: Fold, sample: Sample, fits: Fits) -> Scores:
        loss, holdout, outputs = self.loss, fold.source.holdout, fold.setup.outputs
        truth, labels = (values.reshape(-1, 1, outputs) for values in (holdout.truth, holdout.labels))
        risk, test_error = np.empty((2, *fits.train_error.shape))
        least, errors = holdout.blocks.mean(loss.least(truth[:, 0])), []
        by_point: Measurements = {}
        for row, predictions in enumerate(self.predictions(fold, fits, holdout.x[None])):
            against_truth = holdout.blocks.mean(loss.pointwise(predictions, truth), axis=1)
            risk[row], test_error[row] = against_truth - least, against_truth
            if holdout.labels is not holdout.truth:
                test_error[row] = holdout.blocks.mean(loss.pointwise(predictions, labels), axis=1)
            tallies = loss.tallies(predictions, truth)
            if loss.of_classes:
                tallies["misses"] = 1 - chance_of_highest(predictions, truth)
            by_point |= {f"{name}/{row}": values for name, values in tallies.items()}
            errors.append(
                self.averaged(fold, predictions, truth).mT.reshape(len(predictions), -1, len(sample.y))
            )
        return Scores(errors, risk, self.train_errors(fold, sample, fits), test_error, by_point)

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        blocks = self.subject.holdout.blocks
        for name in [name for name in found if "/" in name and not name.startswith("errors/")]:
            found[name] = blocks.with_whole(found[name], axis=1)
        return super().reduce(found, replicates)

    def in_groups(self, values: Array, replicates: range) -> GroupMeans:
        """The two of a pair stay in one group, so that the groups are independent."""
        first = replicates.start // 2 if self.subject.paired else replicates.start
        return GroupMeans.of(self.units(values), 0.0, first, self.subject.replicate_groups or 32)

    def _tallied(self, summary: Summary, name: str) -> tuple[Array, Array]:
        """The means and SEMs of values by point. (row, column, 1 + block)"""
        rows: list[Spread] = [summary[f"{name}/{row}"] for row in range(self.subject.setup.shape[0])]
        return np.array([row.mean for row in rows]), np.array([row.sem for row in rows])

    def _errors(self, summary: Summary) -> Estimates:
        tallies = [name for name in self.loss.meanings if f"{name}/0" in summary]
        found = super()._errors(summary) | {name: self._tallied(summary, name)[0][..., 0] for name in tallies}
        if not self.loss.of_classes:
            return found
        (mean, sem), bars = self._tallied(summary, "misses"), self.subject.error_bars(summary["risk"].count)
        found |= bars.around("error_rate", mean[..., 0], sem[..., 0], mean[..., 1:])
        # Rows without any miss have no scatter, but allow a rate of up to three in their number.
        unseen = 3 / bars.sampling.test_points if self.subject.source.law is None else 0
        for name in ("error_rate", "expected_error") if self.loss.answer == "class" else ("error_rate",):
            found[f"{name}_high"] = np.clip(found[f"{name}_high"], min(unseen, 1), 1)
        sources = [fold.source for fold in self.subject.folds]
        hits = [s.holdout.truth.reshape(s.test_size, -1) @ highest(s.constant) for s in sources]
        rate = 1 - self.subject.holdout.blocks.mean(np.concatenate(hits))
        return found | {"constant_error_rate": np.full(mean.shape[:2], rate)}


class ByJackknife(Pointwise):
    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        return {f"logs/{row}": self.in_groups(errors, replicates)}

    def split(self, summary: Summary) -> Parts:
        blocks = self.subject.holdout.blocks
        return self.stacked(
            lambda row: splits.by_jackknife(self.loss, summary[f"logs/{row}"], self.truth, blocks)
        )


class ByVotes(Pointwise):
    @classmethod
    def variables_under(cls, loss: type[Loss]) -> dict[str, Variable]:
        return super().variables_under(loss) | {
            **with_sem("instability", Variable("half the chance that two fits disagree", undefined=None)),
            "disagreement": Variable("chance that a fit disagrees with the majority vote", undefined=None),
            "undecided": Variable(
                "share of test points whose majority more replicates could overturn", undefined=None
            ),
        }

    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        summary: Summary = {f"votes/{row}": self.in_groups(errors, replicates)}
        if self.subject.paired:
            apart = (errors[..., ::2] - errors[..., 1::2]) * self.subject.holdout.scale[:, None]
            summary[f"pairs/{row}"] = Spread.of((apart**2).sum(axis=1) / 4)
        elif self.subject.holdout.weights is not None:
            summary[f"cloud/{row}"] = self.in_groups(errors * self.subject.holdout.scale[:, None], replicates)
        return summary

    def split(self, summary: Summary) -> Parts:
        blocks = self.subject.holdout.blocks
        return self.stacked(
            lambda row: splits.by_votes(self.loss, summary[f"votes/{row}"], self.truth, blocks)
        )

    def _errors(self, summary: Summary) -> Estimates:
        rows = [self._of_votes(summary, row) for row in range(self.subject.setup.shape[0])]
        return super()._errors(summary) | {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _of_votes(self, summary: Summary, row: int) -> Estimates:
        votes, blocks = summary[f"votes/{row}"], self.subject.holdout.blocks
        shares = np.sort(votes.mean.reshape(-1, *self.truth.shape), axis=-1)
        if self.subject.paired:
            instability = np.array([summary[f"pairs/{row}"].mean, summary[f"pairs/{row}"].sem])
        else:
            spread = (summary[f"cloud/{row}"] if f"cloud/{row}" in summary else votes).decompose()  # noqa: SIM401
            scale = 2 if f"cloud/{row}" in summary else 2 * blocks.points
            instability = np.array([spread.variance, spread.variance_sem]) / scale
        fits = votes.count * (2 if self.subject.paired else 1)
        return {
            "instability": instability[0],
            "instability_sem": instability[1],
            "disagreement": 1 - blocks.mean(shares[..., -1]),
            "undecided": blocks.mean(shares[..., -1] - shares[..., -2] <= 3 / fits**0.5 + 1e-12),
        }
