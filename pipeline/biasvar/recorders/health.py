"""Counts of the fits that failed, had dependent columns, or lost their digits."""

import numpy as np

from biasvar.arrays import Mask, squared_norms
from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable
from biasvar.stats.moments import Summary

DRIFT_LIMIT = 1e-7
"""A fit is inaccurate if rounding can move its risk by this share: six digits, and one of margin."""


class Health(Recorder):
    fusable = True
    variables = {
        "n_failed": Variable("fits that failed", despite_failures=True),
        "n_rank_deficient": Variable("fits with rank below min(m, p)", despite_failures=True),
        "n_inaccurate": Variable("fits estimated to keep fewer than 6 digits", despite_failures=True),
    }

    def load(self) -> Load:
        return Load()

    def measure(self, batch: Batch) -> Measurements:
        return {
            "n_failed": batch.failed,
            "n_rank_deficient": np.broadcast_to(batch.fits.deficient, batch.failed.shape),
            "n_inaccurate": _inaccurate(batch, self.subject.loss.squared_error) & ~batch.failed,
        }

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        return {name: summary[name].value for name in self.variables}


def _inaccurate(batch: Batch, squared_error: bool) -> Mask:
    """Fit the suspects again with rounding errors added, and see how far they move."""
    fits, inaccurate = batch.fits, np.zeros(batch.risk.shape, bool)
    if fits.perturbed and fits.suspect.any():
        which = np.flatnonzero(fits.suspect.any(axis=(0, 1)))
        columns = int(np.flatnonzero(fits.suspect.any(axis=(0, 2)))[-1]) + 1
        twins = batch.fold.scoring.errors(fits.perturbed(which, columns))
        # Other losses keep their fits in another space, in which rounding would look larger than it is.
        pairs = zip(twins, batch.errors if squared_error else batch.fold.scoring.errors(fits), strict=True)
        drift = np.array([squared_norms(twin - own[:columns, :, which]) for twin, own in pairs])
        # A risk of zero has no digits to keep, so errors are measured against the labels at least.
        labels = (
            1
            if batch.fold.setup.classes
            else (batch.sample.y[which] ** 2).reshape(len(which), -1).mean(axis=1)
        )
        scale = batch.risk[:, :columns, which] + 1e-8 * labels
        inaccurate[:, :columns, which] = ~(4 * drift <= DRIFT_LIMIT**2 * scale)
    return inaccurate & fits.suspect | fits.digits_lost
