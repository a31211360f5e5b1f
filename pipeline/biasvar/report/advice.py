"""Whether more data, averaging or another model would help."""

import math

import numpy as np

from biasvar import analysis
from biasvar.analysis.cells import (
    describe,
    grid_dims,
    independent,
    rounded,
    with_error,
)
from biasvar.analysis.findings import shown
from biasvar.analysis.paired import TIE
from biasvar.analysis.verdicts import SMALL_SHARE
from biasvar.report.case import Case

MORE = 4
"""The outlook is for this many times the largest sample size."""


def advice(case: Case) -> list[str]:
    """For the cell of lowest error at the largest sample size."""
    if case.at(case.standing.lowest)["n_failed"]:
        return []
    return [text for text in (_more_rows(case), _averaging(case), _another_model(case)) if text]


def _more_rows(case: Case) -> str:
    if len(case.sizes) < 2 or independent(case.ds).sizes["replicate"] < 2:
        return (
            "More data lowers the variance, but one sample size cannot say by how much. "
            "Run several, such as this one and its halvings."
        )
    curve = case.ds.sel(case.standing.lowest)
    curve = curve.squeeze([dim for dim in grid_dims(curve) if dim != "sample_size"])
    step = analysis.difference(curve, {"sample_size": case.sizes[-2]}, {"sample_size": case.sizes[-1]})
    gain, error = float(step["difference"]), float(step.get("difference_se", step["difference_sem"]))
    span = f"Going from {case.sizes[-2]:,} to {case.amount(case.sizes[-1])}"
    if not np.isfinite(gain):
        return f"More data: fits failed with {case.amount(case.sizes[-2])}, so the trend is not known."
    clear = gain > TIE * error
    if clear:
        text = f"{span} lowered the error by {with_error(gain, error)}."
    else:
        text = f"{span} changed the error by {with_error(-gain, error)}, which is within its uncertainty."
    if len(case.sizes) < 3:
        return f"More data: {text}"
    ahead = analysis.extrapolate(curve, sample_size=MORE * case.sizes[-1]).squeeze()
    if not ahead["trusted"]:
        return f"More data: {text} The curve does not support a forecast beyond that."
    now, then = float(case.at(case.standing.lowest)["expected_error"]), float(ahead["expected_error"])
    verdict = "would help little"
    if then < (1 - SMALL_SHARE / 2) * now:
        verdict = "would help" if clear else "may help"
    return (
        f"More data {verdict}. {text} By the whole curve, the error with {MORE * case.sizes[-1]:,} "
        f"should be about {rounded(then)}, "
        f"and between {rounded(float(ahead['low']))} and {rounded(float(ahead['high']))}."
    )


def _averaging(case: Case) -> str:
    share = case.variance_share
    if np.isnan(share) or case.split_size is None:
        return ""
    cell = case.at(case.standing.lowest, case.split_size)
    verdict = "could help" if share >= SMALL_SHARE else "would help little"
    text = (
        f"Averaging {verdict}. Like a simpler model, averaging several fits (bagging) lowers only the "
        f"{case.loss.words.variance}, which is {share:.0%} of the error "
        f"with {case.amount(case.split_size)}."
    )
    if "variance_seed" in cell and cell["variance_seed"] > 0:
        text += f" Averaging over many seeds alone would take off {shown(cell, 'variance_seed')}."
    return text


def _another_model(case: Case) -> str:
    if np.isnan(case.variance_share):
        return ""
    cell = case.at(case.standing.lowest, case.split_size)
    if "bias2" in cell:
        share = max(0.0, float(cell["bias2"] / cell["expected_error"]))
        verdict = "could help" if share >= SMALL_SHARE else "would help little"
        return f"A more flexible model {verdict}: the {case.loss.words.bias} is {share:.0%} of the error."
    text = (
        "Another model, or better inputs, "
        f"could lower the other {1 - case.variance_share:.0%}, "
        "but only as far as that is bias and not noise."
    )
    if not case.standing.lowest:
        return f"{text} To find out, decompose a more flexible model beside this one."
    floors = (
        case.ds["bias2_plus_noise"]
        .sel(sample_size=case.split_size)
        .where(~case.ds["heavy_tail"].sel(sample_size=case.split_size))
    )
    if floors.isnull().all():
        return text
    least = floors.isel(floors.argmin(...))
    where = {dim: least[dim].item() for dim in case.standing.lowest}
    other = case.at(where, case.split_size)
    doubt = TIE * math.hypot(
        *(float(own.get("bias2_plus_noise_se", own["bias2_plus_noise_sem"])) for own in (cell, other))
    )
    if cell["bias2_plus_noise"] - other["bias2_plus_noise"] > doubt:
        return (
            f"{text} Some of it is bias: "
            f"{describe(case.ds, where)} leaves only {shown(other, 'bias2_plus_noise')}."
        )
    return f"{text} No model tried here has clearly less bias than this one."
