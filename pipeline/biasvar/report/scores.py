"""The user's own scores in words. An error is shown as a positive number, under its usual name."""

import json
import math

import xarray as xr

from biasvar.analysis.cells import loss_of
from biasvar.analysis.metrics import for_people, is_error, metrics_of
from biasvar.analysis.paired import TIE
from biasvar.analysis.verdict import Verdict
from biasvar.recorders.scorers import positive_class
from biasvar.report.names import model_name, plus_minus, rounded, training_size, unless_missing, with_error
from biasvar.settings.wording import shortened
from biasvar.study.stored import settings_of

_NAMES = {
    "roc_auc": "AUC",
    "r2": "R²",
    "f1": "F1 score",
    "neg_brier_score": "Brier score of scikit-learn",
    "matthews_corrcoef": "Matthews correlation",
}
_MEANINGS = {
    "roc_auc": "The AUC is how often a positive row is ranked above a negative one.",
    "r2": "R² is the share of the labels' variance that the model accounts for.",
    "f1": "The F1 score joins the share of positives that are found with the share of alarms that are right.",
    "average_precision": "The average precision is the share of alarms that are right, over all thresholds.",
}
_OF_ONE_CLASS = {"average_precision", "f1", "precision", "recall", "jaccard"}


def name(ds: xr.Dataset, metric: str) -> str:
    """A name that the user chose stays as it is."""
    if settings_of(ds).scoring.get(metric) != metric:
        return shortened(metric, 40)
    return _NAMES.get(metric, metric.removeprefix("neg_").replace("_", " ").replace("roc auc", "AUC"))


def label(ds: xr.Dataset, metric: str) -> str:
    return f"{name(ds, metric)} ({'lower' if is_error(ds, metric) else 'higher'} is better)"


def shown(cell: xr.Dataset, metric: str) -> str:
    return unless_missing(cell, for_people(cell, metric))


def setting(ds: xr.Dataset) -> str:
    text = "; ".join(name(ds, metric) for metric in metrics_of(ds))
    classes = tuple(json.loads(ds.attrs.get("classes", "[]")))
    if len(classes) == 2 and _OF_ONE_CLASS & {
        own for own in settings_of(ds).scoring.values() if isinstance(own, str)
    }:
        text += f". The positive class is {shortened(str(classes[positive_class(classes)]), 20)}"
    return text


def of_constant(verdict: Verdict) -> float:
    """The first score, as people see it."""
    assert verdict.scored is not None
    error = verdict.scored.constant.error
    return round(error if is_error(verdict.ds, verdict.scored.metric) else 1 - error, 12)


def meaning(verdict: Verdict) -> str:
    """Of the first score, if it is one that is easily taken for a share of right answers."""
    given = verdict.scored and settings_of(verdict.ds).scoring.get(verdict.scored.metric)
    return _MEANINGS.get(given, "") if isinstance(given, str) else ""


def headline(verdict: Verdict, condition: str) -> str:
    ds, standing, scored = verdict.ds, verdict.standing, verdict.scored
    if scored is None:
        return ""
    (metric, own), *others = standing.scores.items()
    if math.isnan(own.value):
        return f"The {name(ds, metric)} could not be computed."
    model, constant = model_name(ds, standing.lowest), scored.constant
    text = f"{condition}, the {name(ds, metric)} on new data is {plus_minus(own)}"
    text += f" for {model}." if model else "."
    if not math.isnan(constant.error):
        opening = {1: "That beats", 0: "That is not clearly better than", -1: "That is worse than"}[
            constant.side
        ]
        text += f" {opening} always predicting {loss_of(ds).words.constant}, "
        text += f"which gets {rounded(of_constant(verdict))}."
    rest = [
        f"the {name(ds, other)} is {plus_minus(value)}"
        for other, value in others[:4]
        if not math.isnan(value.value)
    ]
    return text + (f" Beside it, {'; '.join(rest)}." if rest else "")


def disagreement(verdict: Verdict) -> str:
    if verdict.scored is None or not verdict.scored.lowest_loss:
        return ""
    other = model_name(verdict.ds, verdict.scored.lowest_loss)
    return f"The {loss_of(verdict.ds).words.error} is lowest for {other}."


def learning(verdict: Verdict) -> tuple[str, str] | None:
    """That the advice goes by the loss, and what the score did on the last step of its learning curve."""
    ds, scored = verdict.ds, verdict.scored
    if scored is None:
        return None
    own, step = name(ds, scored.metric), scored.step
    opening = f"This advice goes by the {loss_of(ds).words.error}, since a score is not split."
    if step is None or not math.isfinite(step.value):
        return opening, ""
    change = with_error(abs(step.value), step.se or 0)
    verb = "improved" if step.value >= 0 else "worsened"
    doubt = ", which may be chance" * (abs(step.value) <= TIE * (step.se or 0))
    rows = f"from {scored.half:,} to {training_size(ds, verdict.standing.size)}"
    return opening, f"The {own} {verb} by {change} {rows}{doubt}."
