"""The words that a page uses, for a reader who has not met them."""

import xarray as xr

from biasvar.analysis.cells import axes_of, loss_of
from biasvar.analysis.models import each_model
from biasvar.report.dimensions import counts_parameters, swept
from biasvar.report.quantities import is_asymptotic
from biasvar.report.setting import coverage
from biasvar.report.wording import below_zero


def before_the_answer(ds: xr.Dataset) -> str:
    """What the answer for each sample size speaks of."""
    words = loss_of(ds).words
    text = (
        f"The expected error is the {words.error} on new data, averaged over many training sets. "
        f"{words.explanation}"
    )
    if "bias2" not in ds:
        text += f" One table cannot tell the noise from the {words.bias}, so the two are given together."
    if "noise_at_most" in ds:
        text += " The error of a reference model bounds the noise from above."
    return text


def of_the_settings(ds: xr.Dataset) -> str:
    """What the model's axes are, where they are not the user's own."""
    found = {}
    for own in each_model(ds).values():
        axes = axes_of(own)
        if "degree" in swept(own) and counts_parameters(own, "degree"):
            found["degree"] = "The degree sets how many terms the model has, and more make it more flexible."
        if "lam" in swept(own) and not axes["lam"].mapped:
            found["lam"] = "λ is the strength of a penalty on large coefficients, and 0 means none."
    return " ".join(found.values())


def of_the_errors(ds: xr.Dataset, *, ties: bool) -> str:
    text = coverage(ds).replace(
        "one standard error.", "one standard error, the typical distance of an estimate from the true value."
    )
    tie = " Settings are tied if they differ by less than two standard errors of their difference."
    return text + (tie if ties else "")


def of_the_charts(ds: xr.Dataset) -> dict[str, str]:
    """What a chart says beneath itself, if it shows such a thing."""
    formula = (
        "The formula holds in the limit of many points and parameters, so it can miss what was measured."
        if is_asymptotic(ds)
        else "The formula is exact."
    )
    return {
        "negative": below_zero(ds),
        "theory": formula,
        "median": "A few wild fits dominate the mean at ○. The dotted median shows a typical training set.",
        "threshold": "At the dash-dotted line, p = m: the model has as many parameters as training points.",
    }
