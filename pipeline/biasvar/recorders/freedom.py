"""Degrees of freedom of any learner: df = Σ Cov(ŷᵢ, yᵢ)/σᵢ², over the training points.

With a second fit to other noise, ½ Σ (ŷᵢ − ŷ′ᵢ)(yᵢ − y′ᵢ)/σᵢ² is unbiased for it. Both fits have one seed,
so that the learner's own randomness adds little to the standard error.
"""

import numpy as np

from biasvar.recorders.recorder import Batch, Load, Measurements, Recorder, Variable, with_sem
from biasvar.recorders.refits import failures

SMALLEST_NOISE = 1e-10
"""As a share of the largest label. Below it, a fit's response to the noise is lost in rounding."""

_UNDEFINED = (
    "the noise is zero at a training input, or too small to tell from rounding, "
    "or a fit to other noise failed where the first did not"
)


class DegreesOfFreedom(Recorder):
    key = "degrees_of_freedom"
    variables = with_sem("degrees_of_freedom", Variable("degrees of freedom", undefined=_UNDEFINED))

    def check(self) -> None:
        self.require("a second draw of the noise on the labels", given=self.subject.source.law is not None)

    def load(self) -> Load:
        subject, points = self.subject, self.subject.sample_size
        return Load(
            held=subject.cells * (1 + 2 * points),
            summary=2 * subject.cells,
            result=2 * subject.cells,
            seconds=points * subject.model.cost(subject.setup).predict_seconds,
            refits=1,
        )

    def measure(self, batch: Batch) -> Measurements:
        source, sample = self.subject.source, batch.sample
        assert source.law is not None
        other = source.sample(sample.size, batch.replicates, labels=1)
        fits = batch.learner.fit(other)
        noise = np.broadcast_to(source.law.noise_variance(sample.x), sample.y.shape)
        measurable = np.sqrt(noise.min(axis=1)) > SMALLEST_NOISE * np.abs(sample.y).max(axis=1)
        weights = (sample.y - other.y) / (2 * noise)
        pairs = zip(batch.fits.predict(sample.x), fits.predict(sample.x), strict=True)
        values = np.array([np.einsum("cpk,kp->ck", first - second, weights) for first, second in pairs])
        sound = measurable & ~failures(fits) & np.isfinite(values)
        return {"degrees_of_freedom": np.where(sound, values, np.nan)}
