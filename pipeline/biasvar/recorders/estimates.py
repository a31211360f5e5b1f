"""From the summary of all replicates to the reported quantities. Arrays start with (degree, lam)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Mask
from biasvar.data.samples import Holdout
from biasvar.recorders.clouds import Cloud, Decomposition
from biasvar.recorders.moments import Spread, Summary
from biasvar.recorders.scoring import Frame

Estimates = dict[str, NDArray[Any]]

# Among K draws of χ² with one degree of freedom, the heaviest risk that fixed inputs and Gaussian noise
# can give, the largest has more than this share of the squared deviations in 1 study of 1,000.
# The share is taken of its own maximum, (K − 1)/K. The last cut holds for all larger K.
_TAIL_COUNTS = (5, 7, 10, 20, 30, 50, 100, 200, 500, 1000)
_TAIL_CUTS = (1.01, 0.999, 0.995, 0.965, 0.925, 0.86, 0.71, 0.545, 0.34, 0.22)

ROUNDING = 1e-18
"""Risks that differ by less than this share of the labels' mean square differ by rounding alone."""


def heavy_tail(summary: Summary, holdout: Holdout) -> Mask:
    """Whether one replicate holds more of the risk's scatter than light tails allow."""
    risk: Spread = summary["risk"]
    cut = np.interp(np.log(risk.count), np.log(_TAIL_COUNTS), _TAIL_CUTS)
    excess = summary["risk_peak"].value - risk.mean
    dominates = ~(excess**2 <= cut * risk.scatter * (1 - 1 / risk.count)) | np.isinf(risk.scatter)
    return np.asarray(dominates & (excess > 1e-9 * risk.mean + ROUNDING * np.mean(holdout.labels**2)))


def imprecise(summary: Summary, holdout: Holdout, rel_sem: float) -> Mask:
    """Cells that more replicates would help. Heavy-tailed and failed cells are beyond help."""
    risk: Spread = summary["risk"]
    allowed = rel_sem * risk.mean + ROUNDING * np.mean(holdout.labels**2)
    return np.asarray((risk.sem > allowed) & ~heavy_tail(summary, holdout))


def estimate(summary: Summary, holdout: Holdout, kept: int) -> Estimates:
    """Everything but the curves of a summary with full co-moments."""
    risk = summary["risk"]
    parts = [summary[f"cloud/{i}"].decompose() for i in range(len(risk.mean))]
    found: Estimates = dict(zip(Decomposition._fields, np.swapaxes(parts, 0, 1), strict=True))
    for name in ("risk", "train_error", "test_error"):
        found |= {name: summary[name].mean, f"{name}_sem": summary[name].sem}
    found |= {"expected_error": risk.mean + holdout.noise, "expected_error_sem": risk.sem}
    # Fourth powers overflow long before the values do; such an error bar is infinite, not unknown.
    found |= {name: np.where(np.isnan(v), np.inf, v) for name, v in found.items() if name.endswith("_sem")}
    risks = summary["replicate_risk"].value[..., :kept]
    found["risk_median"] = np.median(risks, axis=-1)
    found |= _optional(summary, found["variance"])
    found = without_failed(found, summary)
    found |= {name: s.value[..., :kept] for name, s in summary.items() if name.startswith("replicate_")}
    found |= {name: summary[name].value for name in ("n_failed", "n_rank_deficient", "n_inaccurate")}
    return found | {
        "noise": np.full(risk.mean.shape, holdout.noise),
        "n_replicates": np.full(risk.mean.shape, risk.count),
        "heavy_tail": heavy_tail(summary, holdout),
    }


def without_failed(found: Estimates, summary: Summary) -> Estimates:
    """A cell with a failed replicate has no means: a mean over the survivors would flatter it."""
    failed = summary["n_failed"].value > 0
    return {name: np.where(failed.T, np.nan, values.T).T for name, values in found.items()}


def curves_from_clouds(summary: Summary, frames: list[Frame], readouts: list[Array]) -> Estimates:
    clouds: list[Cloud] = [summary[f"cloud/{i}"] for i in range(len(frames))]
    mean = [(c.mean + f.truth) @ r.T for c, f, r in zip(clouds, frames, readouts, strict=True)]
    variance = [np.vecdot(r @ c.covariance, r) for c, r in zip(clouds, readouts, strict=True)]
    return without_failed({"curve_mean": np.array(mean), "curve_variance": np.maximum(variance, 0)}, summary)


def _optional(summary: Summary, variance: Array) -> Estimates:
    found: Estimates = {}
    if "curve" in summary:
        found |= {"curve_mean": summary["curve"].mean, "curve_variance": summary["curve"].variance}
    if "coef" in summary:
        found |= {"coef_mean": summary["coef"].mean, "coef_sem": summary["coef"].sem}
        found["weight_norm"] = summary["weight_norm"].mean
    if "integration_error" in summary:
        found["integration_error"] = summary["integration_error"].mean
    if "noiseless/0" in summary:
        design = np.array([summary[f"noiseless/{i}"].variance.sum(axis=1) for i in range(len(variance))])
        found |= {"variance_design": design, "variance_noise": variance - design}
    return found
