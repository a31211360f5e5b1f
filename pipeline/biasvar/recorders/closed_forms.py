"""Closed forms for bias² and variance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from biasvar.arrays import Array, Mask, chunks, squared_norms, triangular_factor
from biasvar.data.samples import Sample
from biasvar.data.source import GaussianDesign, Source
from biasvar.models.fits import Fits
from biasvar.models.linear_fits import LinearLearner
from biasvar.models.smoother import root_weights, weighted_span
from biasvar.recorders.scoring import Scoring


class Point(NamedTuple):
    bias2: float
    variance: float
    exact: bool


_UNKNOWN = Point(np.nan, np.nan, False)

MIN_SLACK = 1e-8
"""The least 1 − q for which the asymptotic form is given. At its pole, single eigenvalues rule the fit."""

MAX_DRIFT = 1e-7
"""A form on fixed inputs is left out if rounding errors move it by this share of the risk."""


def fixed_inputs(
    source: Source, learner: LinearLearner, scoring: Scoring, size: int, batch: int
) -> tuple[Array, Array]:
    """Exact on the test inputs, for any fit that is linear in the labels. Each is (degree, lam).

    The mean fit is the fit to the truth. The variance is the summed squared norm of the fits to
    label vectors whose outer products add up to the noise covariance. Cells that rounding decides are NaN.
    """
    sample = source.sample(size, range(1))
    bias2, variance, suspect, lost = _smoother_form(source, learner, scoring, sample, batch)
    if suspect.any():
        twin = _smoother_form(source, learner, scoring, replace(sample, perturbed=True), batch)
        drift = np.abs(twin.bias2 - bias2) + np.abs(twin.variance - variance)
        # A risk of zero has no digits to keep, so drift is measured against the labels at least.
        scale = bias2 + variance + 1e-8 * np.mean(sample.y**2)
        lost = lost | (suspect & ~(drift <= MAX_DRIFT * scale))
    return np.where(lost, np.nan, bias2), np.where(lost, np.nan, variance)


class _SmootherForm(NamedTuple):
    bias2: Array  # (degree, lam), as are the others
    variance: Array
    suspect: Mask
    lost: Mask


def _smoother_form(
    source: Source, learner: LinearLearner, scoring: Scoring, sample: Sample, batch: int
) -> _SmootherForm:
    def fit(labels: Array) -> Fits:
        return learner.fit(replace(sample, replicates=np.arange(len(labels)), y=labels))

    assert source.law
    mean = fit(source.law.truth(sample.x))
    errors = scoring.errors(mean)
    bias2 = [squared_norms(e)[:, 0] + f.truth_floor for e, f in zip(errors, scoring.frames, strict=True)]
    directions = _noise_directions(source, learner, sample)
    variance = np.zeros((len(errors), len(learner.lams)))
    for block in chunks(len(directions), batch):
        variance += [squared_norms(vector).sum(axis=1) for vector in scoring.vectors(fit(directions[block]))]
    return _SmootherForm(np.array(bias2), variance, mean.suspect[..., 0], mean.digits_lost[..., 0])


def _noise_directions(source: Source, learner: LinearLearner, sample: Sample) -> Array:
    """Rows whose outer products add up to the part of the noise covariance that fits can see."""
    assert source.law
    sd = np.sqrt(source.law.noise_variance(sample.x)[0])
    if sample.size <= sum(family.sizes[-1] for family in learner.families):
        return np.diag(sd)
    root, (span, _) = root_weights(sample), weighted_span(learner, sample)
    rows = triangular_factor(span * (root * sd)[:, None]) @ span.T
    return np.asarray(rows / np.where(root > 0, root, 1))


def of_design(
    design: GaussianDesign, terms: int, size: int, lams: list[float], *, intercept: bool
) -> list[Point]:
    """Ridge on the first `terms` inputs, with a free intercept or none. For each λ."""
    shifted = not intercept and bool(design.mean.any())
    beta, variances = design.beta, design.variances
    if design.covariances or shifted:
        moments = design.covariances() if design.covariances else np.diag(variances)
        beta, variances = _uncorrelated(beta, moments + shifted * np.outer(design.mean, design.mean), terms)
    if size <= intercept:
        return [_UNKNOWN] * len(lams)
    points = [gaussian_design(beta, variances, design.noise, terms, size - intercept, lam) for lam in lams]
    if not intercept:
        # Inputs with a mean behave like centred ones of the same second moments, as their number grows.
        return [point._replace(exact=point.exact and not shifted) for point in points]
    # The slopes are those of one point fewer. The means are independent of them, and add 1/m of all error.
    return [
        point._replace(variance=point.variance + (point.bias2 + point.variance + design.noise) / size)
        for point in points
    ]


def _uncorrelated(beta: Array, moments: Array, terms: int) -> tuple[Array, Array]:
    """An equal problem's coefficients and variances: the kept inputs rotated, and all that they miss."""
    kept, across, omitted = moments[:terms, :terms], moments[:terms, terms:] @ beta[terms:], beta[terms:]
    variances, axes = np.linalg.eigh(kept)
    if terms and not variances[0] > 1e-10 * variances[-1]:
        return np.full(terms + 1, np.nan), np.ones(terms + 1)
    explained = axes.T @ across / variances
    missed = max(omitted @ moments[terms:, terms:] @ omitted - explained**2 @ variances, 0)
    return np.append(axes.T @ beta[:terms] + explained, missed**0.5), np.append(variances, 1)


def gaussian_design(beta: Array, variances: Array, noise: float, terms: int, size: int, lam: float) -> Point:
    """A linear truth, independent Gaussian inputs, and ridge on the first `terms` of them.

    The omitted inputs are bias to the test point and noise to the training set. Where no form applies, or
    the settings leave the range of floats, bias² and variance are NaN.
    """
    with np.errstate(all="ignore"):
        power = (np.sqrt(variances) * beta) ** 2
        omitted = float(power[terms:].sum())
        if not np.isfinite(power.sum() + noise + lam) or (variances < np.finfo(float).tiny).any():
            return _UNKNOWN
        if terms == 0:
            return Point(omitted, 0.0, True)
        if lam > 0 or (terms > size and np.ptp(variances[:terms]) > 0):
            return _asymptotic(power[:terms], variances[:terms], omitted, noise, size, lam)
    kept, disturbance, gap = float(power[:terms].sum()), omitted + noise, abs(terms - size) - 1
    seen = min(1, size / terms)
    amplified = disturbance * min(terms, size) / gap if gap > 0 else np.inf if disturbance > 0 else 0.0
    return Point(omitted + kept * (1 - seen) ** 2, kept * seen * (1 - seen) + amplified, True)


def _asymptotic(power: Array, variances: Array, omitted: float, noise: float, size: int, lam: float) -> Point:
    """From the effective penalty κ. Ratios are formed in logarithms, for λ and e may be 10⁶⁰⁰ apart."""
    log_variances, log_lam = np.log(variances), float(np.log(lam))
    log_kappa = _log_effective_penalty(log_variances, size, log_lam)
    fitted, left = expit(log_variances - log_kappa), expit(log_kappa - log_variances)
    shrunk = float((power * left * left).sum())
    disturbance = shrunk + omitted + noise
    if lam == 0 and len(power) == size + 1 and omitted + noise > 0:
        return Point(shrunk + omitted, np.inf, False)
    # This is m(1 − q) by the equation for κ, as a sum that cannot cancel.
    slack = float(np.exp(log_lam - log_kappa) + fitted @ left)
    if lam > 0 and slack < MIN_SLACK * size:
        return _UNKNOWN
    return Point(shrunk + omitted, float((disturbance * fitted) @ fitted / slack), False)


def _log_effective_penalty(log_variances: Array, size: int, log_lam: float) -> float:
    """log κ for the root of m = λ/κ + Σ e/(e + κ), by bisection."""
    low, high = -2000.0, 2000.0
    for _ in range(64):
        middle = (low + high) / 2
        # Shares near one are counted as one less their remainder, which would otherwise be rounded away.
        large, small_part = log_variances > middle, expit(-np.abs(log_variances - middle))
        excess = np.count_nonzero(large) - size + np.where(large, -small_part, small_part).sum()
        low, high = (middle, high) if np.exp(log_lam - middle) + excess > 0 else (low, middle)
    return (low + high) / 2
