"""From draws to a summary in the compiled kernel, for sweeps whose statistics need no single fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.linalg import kernel
from biasvar.linalg.family import Family
from biasvar.linalg.kernel.factors import Doubts, Layout, factor
from biasvar.linalg.kernel.solver import narrow_sizes, with_company
from biasvar.linalg.kernel.totals import Totals
from biasvar.linalg.problem import Problem
from biasvar.models.linear_fits import LinearLearner
from biasvar.recorders.errors import PER_FIT
from biasvar.recorders.health import Health
from biasvar.recorders.scoring import Frame
from biasvar.recorders.subject import Subject
from biasvar.stats.comoments import CoMoments
from biasvar.stats.moments import Kept, Peak, Spread, Summary, Tally


class Fused:
    """Sums up the replicates of one leaf, but for those with a fit that needs care."""

    def __init__(self, subject: Subject) -> None:
        fold = subject.folds[0]
        learner = subject.model.linear_smoother(replace(subject.setup, features=fold.features))
        assert learner is not None
        self._subject, self._learner = subject, learner
        frames = iter(fold.scoring.frames)
        self._parts = [
            _Part(learner, family, [next(frames) for _ in family.sizes]) for family in learner.families
        ]

    def add(self, sample: Sample) -> Sample:
        """Returns the replicates that it has left out."""
        problems = [part.problem(sample) for part in self._parts]
        if any(narrow_sizes(problem) != problem.sizes for problem in problems):
            return sample
        doubtful, triangles = np.zeros(len(sample.y), bool), []
        for part, problem in zip(self._parts, problems, strict=True):
            triangles.append(factor(problem, part.layout))
            # No doubt about a fit is lifted by a further term.
            doubtful |= Doubts.of(problem, Layout(problem.sizes[-1:]), triangles[-1]).replicates
        left_out = with_company(doubtful)
        doubtful[left_out] = True
        for part, problem, own in zip(self._parts, problems, triangles, strict=True):
            unweighted = own
            if sample.weights is not None:
                unweighted = factor(part.problem(replace(sample, weights=None)), part.layout)
            part.totals_for(problem).add(own, unweighted, ~doubtful)
        return sample.take(left_out)

    @property
    def overflowed(self) -> bool:
        return not all(part.totals.finite for part in self._parts if part.totals)

    def summary(self) -> Summary:
        """As the recorders would have it. It is empty if every replicate was left out."""
        totals = [part.totals for part in self._parts if part.totals and part.totals.count]
        if not totals:
            return {}
        count, shape = totals[0].count, self._subject.setup.shape

        def joined(kind: int) -> Array:
            return np.concatenate([own.values(kind) for own in totals], axis=1)

        risk, rss, points = joined(kernel.RISK), joined(kernel.TRAIN), self._subject.sample_size
        summary: Summary = {
            "risk": Spread(count, *risk[:2]),
            "risk_peak": Peak(risk[2]),
            "train_error": Spread(count, rss[0] / points, rss[1] / points**2),
            "test_error": Spread(count, *joined(kernel.TEST)[:2]),
        }
        summary |= {f"replicate_{name}": Kept(np.zeros((*shape, 0))) for name in PER_FIT}
        summary |= {name: Tally(np.zeros(shape, np.int64)) for name in Health.variables}
        moments = (own.moments(size) for own in totals for size in own.layout.sizes)
        for row, (frame, own) in enumerate(zip(self._subject.folds[0].scoring.frames, moments, strict=True)):
            summary[f"cloud/{row}"] = CoMoments(count, frame.truth_floor, *own)
        if self._learner.wants_coef:
            mean, scatter = np.stack(list(self._coefficients(totals)), axis=1)
            summary["coef"] = Spread(count, mean, scatter)
            summary["replicate_coef"] = Kept(np.zeros((*mean.shape, 0)))
            summary["weight_norm"] = Spread(count, *joined(kernel.NORM)[:2])
        return summary

    def _coefficients(self, totals: list[Totals]) -> Iterator[Array]:
        """For each row, the mean and the scatter, padded as `Coefficients` pads them. (2, lam, term)"""
        first, largest = 0 if self._subject.model.constant else 1, max(own.layout.terms for own in totals)
        for own in totals:
            values = np.array(own.values(kernel.COEFFICIENTS)[:2]).mT
            for size in own.layout.sizes:
                margins = [(0, 0), (0, 0), (first, largest - size)]
                yield np.pad(values[..., own.layout.stretch(size)], margins, constant_values=np.nan)


@dataclass
class _Part:
    """One family of nested sizes."""

    learner: LinearLearner
    family: Family
    frames: list[Frame]
    totals: Totals | None = None

    def __post_init__(self) -> None:
        self.layout = Layout(self.family.sizes)

    def problem(self, sample: Sample) -> Problem:
        return self.learner.problem(self.family, sample)

    def totals_for(self, problem: Problem) -> Totals:
        if self.totals is None:
            top, sizes = self.frames[-1], list(self.family.sizes)
            assert top.projection is not None
            frame = np.zeros((4, sizes[-1] + 1))
            frame[:2, :-1] = top.truth, top.label_shift
            frame[2, sizes] = [own.truth_floor for own in self.frames]
            frame[3, sizes] = [own.label_shift @ own.label_shift + own.label_floor for own in self.frames]
            routes = self.layout.routes(problem)
            self.totals = Totals(self.layout, routes, top.projection, frame, coefficients=problem.wants_user)
        return self.totals
