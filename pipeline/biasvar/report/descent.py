"""A curve through as many parameters as training points, in words."""

from biasvar.analysis.cells import loss_name
from biasvar.analysis.descent import POINTS
from biasvar.analysis.peaks import Curve
from biasvar.report.flags import flags
from biasvar.report.names import describe, label, median_label, number, shown, training_size


def name(curve: Curve) -> str:
    return ", ".join(filter(None, [curve.model, describe(curve.ds, curve.held)]))


def figures(curve: Curve) -> str:
    """In one line, for a reader who knows the terms."""
    mean = f"mean {loss_name(curve.ds).replace('_', ' ')}"
    opening = f"{name(curve)} ({median_label(curve.ds) if curve.descent['used_median'] else mean})"
    if not curve.has_peak:
        return f"{opening}: none"
    points = [
        f"{point.replace('_', ' ')} {float(curve.descent[f'{point}_error']):.3g} at {_place(curve, point)}"
        for point in POINTS
    ]
    return f"{opening}: {', '.join(points)}"


def where(curve: Curve) -> str:
    first, peak, second = (f"{curve.error(point):.3g} at {_place(curve, point)}" for point in POINTS)
    error = "typical error" if curve.descent["used_median"] else "expected error"
    return f"The {error} is {first}, rises to a peak of {peak}, and falls again to {second}."


def why(curve: Curve) -> str:
    peak = curve.ds.sel(curve.at("peak"))
    parameters, size = int(peak["n_params"]), int(peak["sample_size"])
    text = f"At the peak the model has {parameters:,} parameters for {training_size(curve.ds, size)}"
    nearest = float(abs(curve.ds["n_params"] - curve.ds["sample_size"]).min())
    if abs(parameters - size) <= max(nearest, 0.25 * size):
        return f"{text}, which is about one for each."
    if "bootstrap" in curve.ds.attrs.get("sampling", ""):
        return f"{text}. A bootstrap sample repeats rows, and it is the distinct ones that count."
    return (
        f"{text}, so the two are not equal there. A penalty, or features that nearly repeat each other, "
        "can move a peak, and so can a curve that is too coarse to show it."
    )


def trust(curve: Curve) -> str:
    peak = curve.ds.sel(curve.at("peak"))
    doubts = [flag.caveat for flag in flags(peak) if flag.word != "heavy tail"]
    if not curve.descent["used_median"]:
        return " ".join(doubts) or f"Its height can be trusted: it is {shown(peak, 'expected_error')}."
    text = (
        "Do not trust its height. On this curve a few training sets give wild fits (a heavy tail), so "
        f"these figures are medians of {curve.ds.sizes['replicate']:,} training sets. "
        "The mean can be far higher, or infinite."
    )
    return " ".join([text, *doubts])


def _place(curve: Curve, point: str) -> str:
    return f"{label(curve.ds, curve.along)} {number(curve.at(point)[curve.along])}"
