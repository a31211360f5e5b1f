"""From a run of replicates at one sample size to its summary, and from that to the reported quantities."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain

import numpy as np

from biasvar.arrays import EPS, Array, alike, chunks
from biasvar.data.samples import Sample
from biasvar.engine.fused import Fused
from biasvar.models.fits import Learner
from biasvar.recorders.errors import Errors
from biasvar.recorders.kinds import RECORDERS, errors_under
from biasvar.recorders.recorder import Batch, Estimates, Measurements, Recorder
from biasvar.recorders.subject import Fold, Subject
from biasvar.stats.moments import Summary, merge


@contextmanager
def _tuned() -> Iterator[None]:
    """Overflow is counted in `n_failed`, not warned about."""
    with np.errstate(all="ignore"):
        # NumPy copies broadcast operands into its buffer when their rows are shorter than it, as lanes are.
        np.setbufsize(256)
        yield


@dataclass(frozen=True)
class Recorders:
    """All that record one subject. The errors come first."""

    errors: Errors
    others: tuple[Recorder, ...]

    @classmethod
    def of(cls, subject: Subject) -> "Recorders":
        return cls(
            errors_under(type(subject.loss))(subject),
            tuple(kind(subject) for kind in RECORDERS if kind.applies(subject)),
        )

    @property
    def subject(self) -> Subject:
        return self.errors.subject

    def __iter__(self) -> Iterator[Recorder]:
        return iter((self.errors, *self.others))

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
class KernelUse:
    """Which replicates of a subject the compiled kernel fits, and how."""

    first: int
    """Those before it are fitted in NumPy, so that a short job does not wait for the kernel to load."""
    fused_from: float
    """From here on it also takes the moments. Kept replicates, and some statistics, need each fit."""
    fused_batch: int
    piece: int
    """The most replicates whose single fits are held at once."""


@dataclass(frozen=True)
class Sweep:
    recorders: Recorders
    batch: int
    """The most replicates that are fitted at once."""
    nudged: bool = False
    """Whether the labels are moved by a few rounding errors, to see what training makes of that."""
    kernel: KernelUse | None = None

    @property
    def subject(self) -> Subject:
        return self.recorders.subject

    @cached_property
    def learners(self) -> list[Learner]:
        plain = self.subject.folds[0].needs_plain_fits(self.subject.sample_size)
        return [fold.learner(*self._points, plain=plain) for fold in self.subject.folds]

    @cached_property
    def _compiled_learners(self) -> list[Learner]:
        return [fold.learner(*self._points, compiled=True) for fold in self.subject.folds]

    @property
    def _points(self) -> list[Array]:
        return [x for recorder in self.recorders for x in recorder.points()]

    def summarise(self, replicates: range) -> Summary:
        """Of one leaf."""
        with _tuned():
            if self.kernel is None or replicates.start < self.kernel.first:
                return self._reduce(self._measure(replicates), replicates)
            singly = int(np.clip(self.kernel.fused_from - replicates.start, 0, len(replicates)))
            return reduce(
                merge, chain(self._in_pieces(replicates[:singly]), self._fused(replicates[singly:]))
            )

    def _reduce(self, found: list[Measurements], replicates: range) -> Summary:
        summary: Summary = {}
        for recorder, own in zip(self.recorders, found, strict=True):
            summary |= recorder.reduce(own, replicates)
        return summary

    def _in_pieces(self, replicates: range) -> Iterator[Summary]:
        assert self.kernel is not None
        for some in chunks(len(replicates), self.kernel.piece):
            yield self._reduce(self._measure(replicates[some]), replicates[some])

    def _fused(self, replicates: range) -> Iterator[Summary]:
        """Summaries that cover these replicates between them, in no order: none of them is kept."""
        if not replicates:
            return
        assert self.kernel is not None
        fold, fused = self.subject.folds[0], Fused(self.subject)
        left_out: list[Sample] = []
        found: list[Summary] = []
        for some in chunks(len(replicates), self.kernel.fused_batch):
            sample = fused.add(self._sample(fold, replicates[some]))
            left_out += [sample] if len(sample.y) else []
            count = sum(len(own.y) for own in left_out)
            if count >= self.batch or (count and some.stop == len(replicates)):
                summaries = self._one_by_one(Sample.joined(left_out), replicates)
                left_out, found = [], [reduce(merge, chain(found, summaries))]
        if fused.overflowed:
            # Only single fits show which replicates failed.
            yield from self._in_pieces(replicates)
        else:
            yield from filter(None, [fused.summary(), *found])

    def _one_by_one(self, sample: Sample, among: range) -> Iterator[Summary]:
        for which in np.array_split(np.arange(len(sample.y)), math.ceil(len(sample.y) / self.batch)):
            batch = self._fitted(self.subject.folds[0], self._compiled_learners[0], among, sample.take(which))
            yield self._reduce([recorder.measure(batch) for recorder in self.recorders], among)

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
        if (once := self._of_every_replicate) is not None:
            return [
                {name: values.repeat(len(replicates), axis=-1) for name, values in own.items()}
                for own in once
            ]
        return self._combined(
            [self._on_fold(number, replicates) for number in range(len(self.subject.folds))]
        )

    def _on_fold(self, number: int, replicates: range) -> list[Measurements]:
        compiled = self.kernel is not None and replicates.start >= self.kernel.first
        fold, learner = (
            self.subject.folds[number],
            (self._compiled_learners if compiled else self.learners)[number],
        )
        batch = self._fitted(fold, learner, replicates, self._sample(fold, replicates))
        return [recorder.measure(batch) for recorder in self.recorders]

    def _combined(self, folds: list[list[Measurements]]) -> list[Measurements]:
        if len(folds) == 1:
            return folds[0]
        return [recorder.combine(own) for recorder, *own in zip(self.recorders, *folds, strict=True)]

    @cached_property
    def _of_every_replicate(self) -> list[Measurements] | None:
        """Those of the first, if all have the same rows and the second predicts alike on the first fold."""
        subject, size = self.subject, self.subject.sample_size
        draws_more = subject.setup.statistics or any(recorder.load().refits for recorder in self.recorders)
        if draws_more or not (
            subject.setup.economizes and all(fold.source.is_whole(size) for fold in subject.folds)
        ):
            return None
        if size not in (known := subject.folds[0].settled):
            known.clear()
            first, second = (self._on_fold(0, range(k, k + 1)) for k in (0, 1))
            names = [name for name in first[0] if name.startswith("errors/")]
            is_settled = np.isfinite(first[0]["risk"]).all() and all(
                alike([first[0][name], second[0][name]]) for name in names
            )
            others = (self._on_fold(number, range(1)) for number in range(1, len(subject.folds)))
            known[size] = self._combined([first, *others]) if is_settled else None
        measured: list[Measurements] | None = known[size]
        return measured

    def _sample(self, fold: Fold, replicates: range) -> Sample:
        sample = fold.source.sample(self.subject.sample_size, replicates)
        if self.nudged:
            # Class numbers must stay whole, so there the inputs are moved instead.
            name = "x" if fold.setup.classes else "y"
            values = getattr(sample, name)
            errors = 8 * EPS * np.random.default_rng(0).uniform(-1, 1, values.shape[1:])
            sample = replace(sample, **{name: values * (1 + errors)})
        return sample

    def _fitted(self, fold: Fold, learner: Learner, replicates: range, sample: Sample) -> Batch:
        fits = learner.fit(sample)
        scores = self.recorders.errors.score(fold, sample, fits)
        failed = fits.failed | ~np.isfinite(scores.risk + scores.train_error + fits.train_error)
        return Batch(fold, learner, replicates, sample, fits, scores, failed)
