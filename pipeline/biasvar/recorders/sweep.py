"""From a run of replicates at one sample size to its summary, for all degrees and λ at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Mask, chunks, squared_norms
from biasvar.data.samples import Sample, Simulation, Source
from biasvar.models.fits import Fits, Learner
from biasvar.recorders.clouds import Cloud, GroupedCloud
from biasvar.recorders.moments import Kept, Peak, Spread, Summary, Tally
from biasvar.recorders.scoring import Scoring

WITNESSES = 8
"""The first replicates always keep their values in the summary, so that they can be checked."""

DRIFT_LIMIT = 1e-7
"""A fit is inaccurate if shaking moves its risk by this share: six digits, and one of margin."""

Measurements = dict[str, NDArray[Any]]
"""Named arrays whose last axis is the replicate."""


@contextmanager
def _tuned() -> Iterator[None]:
    """Overflow is counted in `n_failed`, not warned about."""
    with np.errstate(all="ignore"):
        # NumPy copies broadcast operands into its buffer when their rows are shorter than it, as lanes are.
        np.setbufsize(256)
        yield


@dataclass(frozen=True)
class Recording:
    """What is recorded beside the errors."""

    replicates: int
    terms: range | None
    """Where the model's coefficients go along the term axis, whose first place is the constant's."""
    variance_sources: bool
    orders: tuple[float, ...]
    curve: Array | None
    """Inputs at which each fit is evaluated. Full co-moments give the curves without this."""
    groups: int | None
    """The number of groups that stand in for full co-moments."""


@dataclass(frozen=True)
class Sweep:
    source: Source
    learner: Learner
    scoring: Scoring
    sample_size: int
    recording: Recording
    batch: int
    """The most replicates that are fitted at once."""

    def summarise(self, replicates: range) -> Summary:
        with _tuned():
            return self._reduce(self.measure(replicates), replicates)

    def measure(self, replicates: range) -> Measurements:
        with _tuned():
            samples = (
                self.source.sample(self.sample_size, replicates[b])
                for b in chunks(len(replicates), self.batch)
            )
            parts = [self._measure(sample) for sample in samples]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part.pop(name) for part in parts], axis=-1) for name in list(parts[0])}

    def _measure(self, sample: Sample) -> Measurements:
        fits = self.learner.fit(sample)
        errors = self.scoring.errors(fits)
        risk, test_error = np.empty((2, *fits.train_error.shape))
        for i, (error, frame) in enumerate(zip(errors, self.scoring.frames, strict=True)):
            lengths = squared_norms(error)
            risk[i], test_error[i] = lengths + frame.truth_floor, frame.test_errors(error, lengths)
        failed = fits.failed | ~np.isfinite(risk + fits.train_error)
        found: Measurements = {"risk": risk, "train_error": fits.train_error, "test_error": test_error}
        if failed.any():
            found = {name: np.where(failed, np.nan, values) for name, values in found.items()}
        found |= {f"errors/{i}": error for i, error in enumerate(errors)}
        found |= {
            "n_failed": failed,
            "n_rank_deficient": np.broadcast_to(fits.deficient, risk.shape),
            "n_inaccurate": self._inaccurate(sample, fits, errors, risk) & ~failed,
        }
        return found | self._extras(sample, fits, failed)

    def _inaccurate(self, sample: Sample, fits: Fits, errors: list[Array], risk: Array) -> Mask:
        """Fit the suspects again with rounding errors added, and see how far they move."""
        inaccurate = np.zeros(risk.shape, bool)
        if fits.shaken and fits.suspect.any():
            which = np.flatnonzero(fits.suspect.any(axis=(0, 1)))
            lams = int(np.flatnonzero(fits.suspect.any(axis=(0, 2)))[-1]) + 1
            twins = self.scoring.errors(fits.shaken(which, lams))
            drift = np.array(
                [squared_norms(t - e[:lams, :, which]) for t, e in zip(twins, errors, strict=True)]
            )
            # A risk of zero has no digits to keep, so errors are measured against the labels at least.
            scale = risk[:, :lams, which] + 1e-8 * (sample.y[which] ** 2).mean(axis=1)
            inaccurate[:, :lams, which] = ~(4 * drift <= DRIFT_LIMIT**2 * scale)
        return inaccurate & fits.suspect | fits.swamped

    def _extras(self, sample: Sample, fits: Fits, failed: Mask) -> Measurements:
        extras: Measurements = {}
        wanted = self.recording
        if wanted.curve is not None:
            extras["curve"] = np.array(fits.predict(wanted.curve[None]))
        if wanted.orders:
            extras["integration_error"] = self.scoring.integration_errors(fits, wanted.orders)
        if wanted.terms is not None:
            coef = np.full((*failed.shape[:2], wanted.terms.stop, failed.shape[2]), np.nan)
            for padded, own in zip(coef, fits.coef, strict=True):
                padded[:, wanted.terms.start : wanted.terms.start + own.shape[1]] = own
            np.copyto(coef, np.nan, where=failed[:, :, None])
            extras |= {"coef": coef, "weight_norm": np.sqrt([squared_norms(own) for own in fits.coef])}
        if wanted.variance_sources:
            assert isinstance(self.source, Simulation)
            truth = np.broadcast_to(self.source.target(sample.x), sample.y.shape)
            noiseless = self.learner.fit(replace(sample, y=truth))
            lost = np.broadcast_to(noiseless.failed, failed.shape)
            for i, error in enumerate(self.scoring.errors(noiseless)):
                extras[f"noiseless/{i}"] = np.where(lost[i, :, None], np.nan, error)
        return extras

    def _reduce(self, found: Measurements, replicates: range) -> Summary:
        kept = max(0, max(self.recording.replicates, WITNESSES) - replicates.start)
        summary: Summary = {"risk_peak": Peak(found["risk"].max(axis=-1))}
        for name in found.keys() & {"risk", "train_error", "test_error", "coef"}:
            summary[f"replicate_{name}"] = Kept(found[name][..., :kept].copy())
        for i, frame in enumerate(self.scoring.frames):
            errors, groups = found.pop(f"errors/{i}"), self.recording.groups
            summary[f"cloud/{i}"] = (
                Cloud.of(errors, frame.truth_floor)
                if groups is None
                else GroupedCloud.of(errors, frame.truth_floor, replicates.start, groups)
            )
        for name, values in found.items():
            summary[name] = (
                Tally(np.count_nonzero(values, axis=-1)) if values.dtype == bool else Spread.of(values)
            )
        return summary
