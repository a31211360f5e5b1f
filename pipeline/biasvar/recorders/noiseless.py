"""The variance that noiseless labels would leave, and the rest."""

from dataclasses import replace

import numpy as np

from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Variable
from biasvar.recorders.refits import ByRefitting
from biasvar.recorders.subject import Subject
from biasvar.stats.moments import Summary

_UNDEFINED = "fits to the noiseless labels failed, although those to the noisy ones did not"


class NoiselessVariance(ByRefitting):
    variables = {
        "variance_design": Variable("variance that noiseless labels would leave", undefined=_UNDEFINED),
        "variance_noise": Variable("variance due to label noise", undefined=_UNDEFINED),
    }

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return subject.keep.get(cls.key) is True

    def check(self) -> None:
        source = self.subject.source
        self.require("the noiseless truth", given=source.knows_truth and source.trains)

    def load(self) -> Load:
        return Load(held=self.subject.coordinates, summary=2 * self.subject.coordinates, refits=1)

    def measure(self, batch: Batch) -> Measurements:
        law = self.subject.source.law
        truth = (
            np.broadcast_to(law.truth(batch.sample.x), batch.sample.y.shape) if law else batch.sample.truth
        )
        assert truth is not None
        fits = batch.learner.fit(replace(batch.sample, y=truth))
        failed = np.broadcast_to(fits.failed, batch.failed.shape)
        errors = batch.fold.scoring.errors(fits)
        return {
            f"noiseless/{row}": np.where(failed[row, :, None], np.nan, own) for row, own in enumerate(errors)
        }

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        rows = range(self.subject.setup.shape[0])
        design = np.array([summary[f"noiseless/{row}"].variance.sum(axis=1) for row in rows])
        return {"variance_design": design, "variance_noise": found["variance"] - design}
