"""The reference model as one more unit of work. It is fitted once to each fold's whole pool."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.engine.sweep import Sweep
from biasvar.engine.tree import Tree
from biasvar.engine.workload import Workload
from biasvar.models import kinds
from biasvar.recorders.kinds import Keep
from biasvar.recorders.recorder import Load
from biasvar.recorders.subject import Fold
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import SettingError
from biasvar.stats.moments import Kept, Summary
from biasvar.study.experiment import Experiment
from biasvar.study.schema import Grid

NAME = "keep.noise"
WHOLE = 1
"""The sample size that stands for the whole pool."""


class _Once(Sweep):
    def losses(self, fold: Fold) -> Array:
        """At each of the fold's test points."""
        holdout = fold.source.holdout
        with np.errstate(all="ignore"):
            fits = fold.learner().fit(fold.source.sample(WHOLE, range(1)))
            (answers,) = self.recorders.errors.predictions(fold, fits, holdout.x[None])
            return self.subject.loss.pointwise(answers[0, :, 0], holdout.labels.reshape(len(holdout.x), -1))

    def summarise(self, replicates: range) -> Summary:
        """It is replicate 0. The others, which every unit of a store has, hold nothing."""
        if replicates.start:
            return {"losses": Kept(np.zeros((0, 0)))}
        return {"losses": Kept(np.concatenate([self.losses(fold) for fold in self.subject.folds])[:, None])}


class _OfOneFit(Workload):
    @property
    def fits(self) -> int:
        return 0

    @cached_property
    def tree(self) -> Tree:
        return Tree(2, None, (2, 2**40))

    def effort(self, replicates: range) -> float:
        return 1e-3 if replicates.start else 1


@dataclass(frozen=True)
class Reference(Experiment):
    @classmethod
    def beside(cls, experiment: Experiment) -> "Reference | None":
        """On the same folds, if the study asks for one."""
        settings = experiment.settings
        wanted: Any = getattr(settings.keep, "noise", False)
        if wanted != "bound" and not isinstance(wanted, PythonObject):
            return None
        own = settings.updated(
            model=kinds.reference(
                None if wanted == "bound" else wanted, positive=bool(settings.loss.log_link)
            ),
            data=settings.data.model_copy(update={"resample": "subsample", "label_noise": 0.0}),
            grid=Grid(sample_size=[WHOLE], replicates=2, pool_shares={str(WHOLE): 1.0}, economize=True),
            keep=Keep(),
            scoring={},
        )
        return cls(own, (), experiment.table, NAME, {}, backend=experiment.backend)

    @contextmanager
    def naming(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            raise SettingError(NAME, error.text) from error.__cause__

    @cached_property
    def _plain(self) -> bool:
        return False

    def workload(self, sample_size: int) -> Workload:
        subject = self.recorders(sample_size).subject
        return _OfOneFit(subject, Load(held=subject.test_size, summary=subject.test_size))

    def sweep(self, sample_size: int) -> _Once:
        return _Once(self.recorders(sample_size), 1)
