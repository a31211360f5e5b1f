"""Closed forms for bias² and variance."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array, chunks, squared_norms, triangular_factor
from biasvar.data.samples import Sample
from biasvar.data.simulation import Simulation
from biasvar.models.fits import Fits
from biasvar.models.linear_fits import LinearLearner
from biasvar.models.smoother import root_weights, weighted_span
from biasvar.recorders.scoring import Scoring


class Point(NamedTuple):
    bias2: float
    variance: float
    exact: bool


def fixed_inputs(
    source: Simulation, learner: LinearLearner, scoring: Scoring, size: int, batch: int
) -> tuple[Array, Array]:
    """Exact on the test inputs, for any fit that is linear in the labels. Each is (degree, lam).

    The mean fit is the fit to the truth. The variance is the summed squared norm of the fits to
    label vectors whose outer products add up to the noise covariance.
    """
    sample = source.sample(size, range(1))

    def fit(labels: Array) -> Fits:
        return learner.fit(Sample(np.arange(len(labels)), sample.x, labels, sample.weights))

    errors = scoring.errors(fit(source.target(sample.x)))
    bias2 = [squared_norms(e)[:, 0] + f.truth_floor for e, f in zip(errors, scoring.frames, strict=True)]
    directions = _noise_directions(source, learner, sample)
    variance = np.zeros((len(errors), len(learner.lams)))
    for block in chunks(len(directions), batch):
        variance += [squared_norms(vector).sum(axis=1) for vector in scoring.vectors(fit(directions[block]))]
    return np.array(bias2), variance


def _noise_directions(source: Simulation, learner: LinearLearner, sample: Sample) -> Array:
    """Rows whose outer products add up to the part of the noise covariance that fits can see."""
    sd = np.sqrt(source.noise.variance(sample.x)[0])
    if sample.size <= sum(family.sizes[-1] for family in learner.families):
        return np.diag(sd)
    root, (span, _) = root_weights(sample), weighted_span(learner, sample)
    rows = triangular_factor(span * (root * sd)[:, None]) @ span.T
    return np.asarray(rows / np.where(root > 0, root, 1))


def gaussian_design(beta: Array, variances: Array, noise: float, terms: int, size: int, lam: float) -> Point:
    """A linear truth, independent Gaussian inputs, and ridge on the first `terms` of them.

    The omitted inputs are bias to the test point and noise to the training set.
    """
    power = variances * beta**2
    kept, omitted = float(power[:terms].sum()), float(power[terms:].sum())
    disturbance, gap = omitted + noise, abs(terms - size) - 1
    if terms == 0:
        return Point(omitted, 0.0, True)
    if lam > 0 or (terms > size and np.ptp(variances[:terms]) > 0):
        shrunk, q = _asymptotic(power[:terms], variances[:terms], size, lam)
        if lam == 0 and gap <= 0 and disturbance > 0:
            return Point(shrunk + omitted, np.inf, False)
        return Point(shrunk + omitted, (shrunk + disturbance) * q / (1 - q), False)
    seen = min(1, size / terms)
    amplified = disturbance * min(terms, size) / gap if gap > 0 else np.inf if disturbance > 0 else 0.0
    return Point(omitted + kept * (1 - seen) ** 2, kept * seen * (1 - seen) + amplified, True)


def _asymptotic(power: Array, variances: Array, size: int, lam: float) -> tuple[float, float]:
    """B and q at the effective penalty κ, the root of m = λ/κ + Σ e/(e + κ), found by bisection in log κ."""
    low, high = 1e-150, (lam + float(variances.sum())) / size
    for _ in range(64):
        kappa = low**0.5 * high**0.5
        low, high = (
            (kappa, high) if lam / kappa + (variances / (variances + kappa)).sum() > size else (low, kappa)
        )
    shrunk = (power * (kappa / (variances + kappa)) ** 2).sum()
    return float(shrunk), float(((variances / (variances + kappa)) ** 2).sum() / size)
