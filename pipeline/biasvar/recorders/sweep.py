"""From a run of replicates at one sample size to its summary, and from that to the reported quantities."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.arrays import EPS, chunks
from biasvar.models.fits import Learner
from biasvar.recorders.kinds import LOSSES, RECORDERS
from biasvar.recorders.loss import Loss
from biasvar.recorders.moments import Summary
from biasvar.recorders.recorder import Batch, Estimates, Measurements, Recorder
from biasvar.recorders.subject import Fold, Subject


@contextmanager
def _tuned() -> Iterator[None]:
    """Overflow is counted in `n_failed`, not warned about."""
    with np.errstate(all="ignore"):
        # NumPy copies broadcast operands into its buffer when their rows are shorter than it, as lanes are.
        np.setbufsize(256)
        yield


@dataclass(frozen=True)
class Recorders:
    """All that record one subject. The loss comes first."""

    loss: Loss
    others: tuple[Recorder, ...]

    @classmethod
    def of(cls, subject: Subject) -> "Recorders":
        return cls(
            LOSSES[subject.loss.kind](subject),
            tuple(kind(subject) for kind in RECORDERS if kind.applies(subject)),
        )

    def __iter__(self) -> Iterator[Recorder]:
        return iter((self.loss, *self.others))

    def finalize(self, summary: Summary) -> Estimates:
        found: Estimates = {}
        with np.errstate(all="ignore"):
            for recorder in self:
                found |= recorder.finalize(summary, found)
        variables = {name: variable for recorder in self for name, variable in recorder.variables.items()}
        failed = found["n_failed"] > 0
        return {
            name: values if variables[name].despite_failures else np.where(failed.T, np.nan, values.T).T
            for name, values in found.items()
        }


@dataclass(frozen=True)
class Sweep:
    recorders: Recorders
    batch: int
    """The most replicates that are fitted at once."""
    nudged: bool = False
    """Whether the labels are moved by a few rounding errors, to see what training makes of that."""

    @property
    def subject(self) -> Subject:
        return self.recorders.loss.subject

    @cached_property
    def learners(self) -> list[Learner]:
        points = [x for recorder in self.recorders for x in recorder.points()]
        return [fold.learner(*points) for fold in self.subject.folds]

    def summarise(self, replicates: range) -> Summary:
        summary: Summary = {}
        with _tuned():
            for recorder, found in zip(self.recorders, self._measure(replicates), strict=True):
                summary |= recorder.reduce(found, replicates)
        return summary

    def measure(self, replicates: range) -> Measurements:
        with _tuned():
            return {name: values for found in self._measure(replicates) for name, values in found.items()}

    def _measure(self, replicates: range) -> list[Measurements]:
        """For each recorder."""
        batches = [self._on_all_folds(replicates[some]) for some in chunks(len(replicates), self.batch)]
        if len(batches) == 1:
            return batches[0]
        return [
            {name: np.concatenate([part.pop(name) for part in parts], axis=-1) for name in list(parts[0])}
            for parts in zip(*batches, strict=True)
        ]

    def _on_all_folds(self, replicates: range) -> list[Measurements]:
        folds = []
        for fold, learner in zip(self.subject.folds, self.learners, strict=True):
            batch = self._fitted(fold, learner, replicates)
            folds.append([recorder.measure(batch) for recorder in self.recorders])
        if len(folds) == 1:
            return folds[0]
        return [recorder.combine(own) for recorder, *own in zip(self.recorders, *folds, strict=True)]

    def _fitted(self, fold: Fold, learner: Learner, replicates: range) -> Batch:
        sample = fold.source.sample(self.subject.sample_size, replicates)
        if self.nudged:
            # Class numbers must stay whole, so there the inputs are moved instead.
            name = "x" if fold.setup.classes else "y"
            values = getattr(sample, name)
            errors = 8 * EPS * np.random.default_rng(0).uniform(-1, 1, values.shape[1:])
            sample = replace(sample, **{name: values * (1 + errors)})
        fits = learner.fit(sample)
        scores = self.recorders.loss.score(fold, sample, fits)
        failed = fits.failed | ~np.isfinite(scores.risk + scores.train_error + fits.train_error)
        return Batch(fold, learner, replicates, sample, fits, scores, failed)
