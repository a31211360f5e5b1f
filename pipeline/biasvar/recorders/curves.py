"""The mean and the variance of the fit along a single input."""

from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable
from biasvar.recorders.subject import Subject
from biasvar.stats.comoments import CoMoments
from biasvar.stats.moments import Summary

CURVE_POINTS = 201


class Curves(Recorder):
    """Full co-moments give the curves at the end. Without them, every fit is evaluated along the input."""

    fusable = True
    variables = {
        "curve_mean": Variable(
            "mean fit", ("x",), undefined="some fits are not finite between the test points"
        ),
        "curve_variance": Variable(
            "pointwise variance of the fit",
            ("x",),
            undefined="some fits are not finite between the test points",
        ),
    }
    dimensions = {"x": "input"}

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return subject.curve is not None

    @property
    def _curve(self) -> Array:
        assert self.subject.curve is not None
        return self.subject.curve

    def points(self) -> list[Array]:
        return [self._curve] if self.subject.replicate_groups else []

    def load(self) -> Load:
        numbers = self.subject.cells * CURVE_POINTS
        held = numbers * len(self.points())
        return Load(held=held, summary=2 * held, result=2 * numbers)

    def measure(self, batch: Batch) -> Measurements:
        return {"curve": np.array(batch.fits.predict(self._curve[None]))} if self.points() else {}

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        if "curve" in summary:
            return {"curve_mean": summary["curve"].mean, "curve_variance": summary["curve"].variance}
        scoring, means, variances = self.subject.folds[0].scoring, [], []
        for row, (frame, readout) in enumerate(
            zip(scoring.frames, scoring.readouts(self._curve), strict=True)
        ):
            moments: CoMoments = summary[f"cloud/{row}"]
            means.append((moments.mean + frame.truth) @ readout.T)
            variances.append(np.vecdot(readout @ moments.covariance, readout))
        return {"curve_mean": np.array(means), "curve_variance": np.maximum(variances, 0)}

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"x": ("x", self._curve[:, 0])}
