"""The statistics that every loss has: the errors of single fits, their means, and their split."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from biasvar.arrays import Array, Mask, highest
from biasvar.data.samples import Sample, one_hot
from biasvar.errors import InputError
from biasvar.models import troubles
from biasvar.models.fits import Fits
from biasvar.recorders.recorder import (
    Batch,
    Estimates,
    Measurements,
    Recorder,
    Scores,
    Variable,
    for_population,
    with_sem,
)
from biasvar.recorders.subject import Fold, Subject
from biasvar.stats.losses.loss import Loss
from biasvar.stats.moments import Peak, Spread, Summary
from biasvar.stats.splits import Parts
from biasvar.stats.uncertainty import (
    dominates,
    reach_of_inputs,
    variance_of_mean,
)

ROUNDING = 1e-18
"""Risks that differ by less than this share of the labels' mean square differ by rounding alone."""

PER_FIT = ("risk", "train_error", "test_error")


class Errors(Recorder):
    """A subclass for each way of splitting the error says what it keeps of the fits."""

    dimensions: ClassVar[dict[str, str]] = {
        "replicate": "replicate",
        "block": "block of test points",
        "block_size": "test points in the block",
        "block_weight": "weight of the test points in the block",
    }

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.loss, self.variables = subject.loss, self.variables_under(type(subject.loss))

    @classmethod
    def variables_under(cls, loss: type[Loss]) -> dict[str, Variable]:
        error = loss.words.error
        usual = {
            "bias2": f"{error} of the typical fit beyond the noise",
            "bias2_plus_noise": f"{error} of the typical fit",
            "variance": f"{error} that single fits add to the typical one's",
            "noise": f"{error} of the truth",
            "risk": f"{error} beyond the noise",
            "expected_error": f"expected {error} on new labels",
            "train_error": f"{error} on the training labels",
            "test_error": f"{error} on the test labels",
        }
        variables: dict[str, Variable] = {}
        for name, meaning in (usual | loss.meanings).items():
            variables[name] = Variable(meaning, despite_failures=name == "noise", undefined=None)
            if name in usual and name != "noise":
                variables |= with_sem(name, variables[name])
                variables |= {} if name in ("train_error", "test_error") else for_population(name, meaning)
        one_fit = {"risk": "risk", "train_error": "training error", "test_error": "test error"}
        return variables | {
            "noise": variables["noise"]._replace(undefined=Variable("").undefined),
            "risk_median": Variable("median risk of the kept replicates"),
            "heavy_tail": Variable("a few replicates dominate the mean", despite_failures=True),
            "n_replicates": Variable("replicates run", despite_failures=True),
            "overlap": Variable("training sets are too large to be disjoint", despite_failures=True),
            "block_error": Variable("expected error on a block of test points", ("block",)),
            "block_constant_error": Variable(
                "error of a constant prediction on a block of test points", ("block",), despite_failures=True
            ),
            **{
                f"replicate_{name}": Variable(f"{word} of one replicate", ("replicate",), True, None)
                for name, word in one_fit.items()
            },
        }

    @abstractmethod
    def score(self, fold: Fold, sample: Sample, fits: Fits) -> Scores: ...

    @abstractmethod
    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        """What `split` needs of one row of cells. (column, coordinate, replicate)"""

    @abstractmethod
    def split(self, summary: Summary) -> Parts: ...

    def stacked(self, of_row: Callable[[int], Parts]) -> Parts:
        return Parts(*map(np.array, zip(*map(of_row, range(self.subject.setup.shape[0])), strict=True)))

    def of_constant(self, fold: Fold) -> Array:
        """The expected loss of the fold's constant prediction, at each of its test points."""
        holdout, constant = fold.source.holdout, fold.source.constant
        truth = holdout.truth.reshape(-1, len(constant))
        answer = highest(constant) if self.loss.answer == "class" else constant
        return self.loss.pointwise(answer, truth) + (holdout.noise_at - self.loss.least(truth))

    def predictions(self, fold: Fold, fits: Fits, x: Array) -> Iterator[Array]:
        """For each row of cells, as a loss takes them. (column, point, replicate, output)"""
        for flat in fits.predict(x):
            if objection := self.loss.objection(flat):
                if not fold.setup.tolerant:
                    raise InputError(f"{fold.setup.title} {objection}")
                troubles.note(troubles.FAILED, f"it {objection}")
                flat[flat <= 0] = np.nan
            yield flat.reshape(len(flat), -1, fold.setup.outputs, flat.shape[-1]).mT

    def train_errors(self, fold: Fold, sample: Sample, fits: Fits) -> Array:
        """(row, column, replicate)"""
        if not fold.source.trains:
            return fits.train_error
        sample = fold.setup.scored(sample)
        classes, weights = len(fold.setup.classes), fold.source.loss_weights(sample)
        labels = one_hot(sample.y, classes) if classes else sample.y.reshape(*sample.y.shape[:2], -1)
        rows = (
            self.loss.pointwise(row, labels.swapaxes(0, 1)) for row in self.predictions(fold, fits, sample.x)
        )
        if weights is None:
            return np.array([row.mean(axis=1) for row in rows])
        return np.array([(row * weights.T).sum(axis=1) / (weights.sum(axis=1) + 1e-300) for row in rows])

    def check(self) -> None:
        if not self.loss.quadratic:
            self.loss.check(self.subject.source.known_outputs)

    def measure(self, batch: Batch) -> Measurements:
        found = {name: getattr(batch.scores, name) for name in PER_FIT}
        if batch.failed.any():
            found = {name: np.where(batch.failed, np.nan, values) for name, values in found.items()}
        return (
            found | {f"errors/{i}": errors for i, errors in enumerate(batch.errors)} | batch.scores.by_point
        )

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        """A replicate's errors on all folds are one vector, with a coordinate for each row of the table."""
        found = super().combine([{name: fold[name] for name in PER_FIT} for fold in folds])
        for name in folds[0].keys() - set(PER_FIT):
            # Squared distances are means over a fold's points, and must become means over all.
            power = 0.5 if self.loss.quadratic and name.startswith("errors/") else 0
            scaled = [
                fold[name] * share**power for fold, share in zip(folds, self.subject.shares, strict=True)
            ]
            found[name] = np.concatenate(scaled, axis=1)
        if self.subject.paired:
            found |= {
                f"{name}_in_folds": np.stack([fold[name] for fold in folds], axis=2) for name in PER_FIT
            }
        return found

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        summary: Summary = {"risk_peak": Peak(self.units(found["risk"]).max(axis=-1))}
        for row in range(self.subject.setup.shape[0]):
            summary |= self.reduce_errors(found.pop(f"errors/{row}"), row, replicates)
        summary |= {f"replicate_{name}": self.first_few(found[name], replicates) for name in PER_FIT}
        summary |= {name: Spread.of(found.pop(name)) for name in list(found) if name.endswith("_in_folds")}
        return summary | super().reduce(found, replicates)

    def heavy_tail(self, summary: Summary) -> Mask:
        risk: Spread = summary["risk"]
        excess = summary["risk_peak"].value - risk.mean
        beyond_rounding = excess > 1e-9 * risk.mean + ROUNDING * self.subject.holdout.label_mean_square
        return np.asarray(dominates(excess, risk.scatter, risk.count) & beyond_rounding)

    def imprecise(self, summary: Summary, rel_sem: float) -> Mask:
        """Cells that more replicates would help. Heavy-tailed and failed cells are beyond help."""
        risk: Spread = summary["risk"]
        allowed = rel_sem * risk.mean + ROUNDING * self.subject.holdout.label_mean_square
        return np.asarray((risk.sem > allowed) & ~self.heavy_tail(summary))

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        subject, risk, kept = self.subject, summary["risk"], self.subject.keep["replicates"]
        own = self._errors(summary)
        # Fourth powers overflow long before the values do; such an error bar is infinite, not unknown.
        own |= {
            name: np.where(np.isnan(v), np.inf, v)
            for name, v in own.items()
            if name.endswith(("_sem", "_se"))
        }
        own |= {f"replicate_{name}": summary[f"replicate_{name}"].value[..., :kept] for name in PER_FIT}
        own |= {
            "risk_median": np.median(own["replicate_risk"], axis=-1),
            "noise": np.full(risk.mean.shape, subject.holdout.noise),
            "n_replicates": np.full(risk.mean.shape, risk.count * (2 if subject.paired else 1)),
            "heavy_tail": self.heavy_tail(summary),
        }
        own = {name: own[name] for name in own if subject.source.trains or "train_error" not in name}
        return own if subject.source.knows_truth else self._without_truth(own)

    def _errors(self, summary: Summary) -> Estimates:
        subject, risk, parts = self.subject, summary["risk"], self.split(summary)
        holdout, bars = subject.holdout, subject.error_bars(risk.count)
        risk_by_block = parts.bias2_by_block + parts.variance_by_block
        block_error = risk_by_block + holdout.blocks.means(holdout.noise_at)
        constant = holdout.blocks.means(np.concatenate([self.of_constant(fold) for fold in subject.folds]))
        found = {
            "block_error": block_error,
            "block_constant_error": np.broadcast_to(constant, block_error.shape),
        }
        if subject.keep["noise"] is not False:
            found["block_variance"] = parts.variance_by_block
        error = risk.mean + holdout.noise
        # A fit's variance grows with the noise in the table, so it shares the error of that level.
        level = np.sqrt(variance_of_mean(block_error, bars.weights)) / error
        found |= bars.around(
            "variance",
            parts.variance,
            parts.variance_sem,
            parts.variance_by_block,
            scale=error if self.loss.answer == "class" else None,
            level=np.nan_to_num(parts.variance * level, posinf=0) if bars.sampling.pool else 0,
        )
        if bars.sampling.pool and not self.loss.of_classes:
            above = found["variance_high"] - parts.variance
            found["variance_high"] = parts.variance + above * reach_of_inputs(holdout.x)
        sem = self.mean_and_sem(summary, "risk", subject.shares)[1]
        bias2_sem = parts.bias2_sem if risk.count > 1 else np.hypot(sem, found["variance_sem"])
        found = bars.around("bias2", parts.bias2, bias2_sem, parts.bias2_by_block, scale=error) | found
        found |= bars.around("risk", risk.mean, sem, risk_by_block)
        # A rare large label sways every fit that is trained on it, and so the error as much as the variance.
        swayed = min(bars.tails / 2, 1.5) * np.nan_to_num(found["variance_se"], posinf=0)
        found |= bars.around("expected_error", error, sem, block_error, level=swayed)
        for name in ("train_error", "test_error"):
            found[name], found[f"{name}_sem"] = self.mean_and_sem(summary, name, subject.shares)
        return found

    def _without_truth(self, found: Estimates) -> Estimates:
        """Labels alone cannot separate bias from noise, so they give their sum and no risk."""
        found = {
            name.replace("bias2", "bias2_plus_noise"): values
            for name, values in found.items()
            if name != "noise" and "risk" not in name
        }
        if self.subject.paired:
            overlap = self.subject.source.overlaps(self.subject.sample_size)
            found["overlap"] = np.full(found["variance"].shape, overlap)
            split = [
                name for name in found if overlap and name.startswith(("bias2", "variance", "instability"))
            ]
            found |= {name: np.full(found[name].shape, np.nan) for name in split}
        return found
