"""Where the error is, and how much of it is bias, in words."""

import json

import xarray as xr

from biasvar.analysis.by_row import Outliers, rows_size
from biasvar.analysis.cells import loss_of
from biasvar.analysis.places import Segment
from biasvar.analysis.verdict import Verdict
from biasvar.report.names import model_name, plus_minus, rounded, training_size, with_error
from biasvar.settings.objects import PythonObject
from biasvar.settings.wording import counted, shortened
from biasvar.study.resolving import obstacle
from biasvar.study.stored import settings_of, table_of

FEW = 0.25
"""A share of the rows."""


def reference_name(ds: xr.Dataset) -> str:
    given = getattr(settings_of(ds).keep, "noise", None)
    return shortened(given.name) if isinstance(given, PythonObject) else "a blend of trees and smooth models"


def bound(verdict: Verdict) -> str:
    """It follows the sentence that gives the bias plus noise."""
    found, ds = verdict.bound, verdict.ds
    if found is None or verdict.split is None:
        return ""
    total, bias = (
        verdict.split.estimates["bias2_plus_noise"].value,
        "bias" if loss_of(ds).answer != "class" else "systematic",
    )
    rival = "the reference model" if found.by_reference else "the study's best model"
    if found.bias_at_least > 0.005 * total:
        text = (
            f"At least {rounded(found.bias_at_least)} of the {rounded(total)} is {bias}, which another model "
            f"can remove. At most {rounded(found.noise_at_most)} is noise. Each holds with 95% confidence, "
            f"and comes from the error of {rival}, {plus_minus(found.floor)}."
        )
    else:
        text = (
            f"No bias could be shown, since {rival} is not clearly below that, with an error of "
            f"{plus_minus(found.floor)}. There may still be some."
        )
    return text if found.by_reference else f"{text} {_without_reference(ds)}".strip()


def _without_reference(ds: xr.Dataset) -> str:
    settings, table = settings_of(ds), table_of(ds)
    if getattr(settings.keep, "noise", None) != "own_models":
        return "The reference model gave no finite error, so the study's own models stand in."
    reason = (
        table and obstacle(settings, table)
    ) or "it was not asked for, or scikit-learn was not installed"
    return f"The study's own models stand in for the reference model, since {reason}."


def known_noise(ds: xr.Dataset) -> str:
    facts = json.loads(ds.attrs.get("noise", "{}"))
    if facts.get("from") != "repeats":
        return "The noise is as you gave it." if facts.get("from") == "given" else ""
    text = (
        f"The noise is the scatter of the labels among {counted(facts['rows'], 'row')} whose inputs repeat."
    )
    if facts["rows"] + facts["copies"] < ds.sizes.get("row", 0):
        text += " It is taken to be the same in the other rows."
    return text + f" {counted(facts['copies'], 'row')} that copy another's label too are left out." * bool(
        facts["copies"]
    )


def where(verdict: Verdict, *, names_rows: bool = True) -> list[str]:
    """A paragraph for each finding. Empty if the result keeps no rows."""
    found, ds = verdict.places, verdict.ds
    if found is None:
        return []
    model = model_name(ds, verdict.standing.lowest) or "the model"
    texts = [_segment(ds, segment) for segment in found.segments]
    subject = f"for {model} with {training_size(ds, rows_size(ds))}"
    if texts:
        opening = (
            f"The error is clearly higher in {counted(len(texts), 'segment')}, {subject}. A search looked at "
            "half of the rows, and the figures are from the other half. The test went by the typical row, "
            "so a segment's mean can be far less certain than the finding."
        )
        texts = [opening, *texts]
    elif found.searched:
        texts = [f"A search found no segment of the inputs with clearly higher error, {subject}."]
    if found.unstable:
        cell, rows = found.unstable
        texts.append(
            f"{rows.share:.0%} of the variance of {model_name(ds, cell) or 'the model'} lies in "
            f"{_names(ds, rows, names_rows)}. Look there for mistyped or rare inputs."
        )
    if found.wrong:
        texts.append(
            f"All fits of {model} are far off in the same way in {_names(ds, found.wrong, names_rows)}. "
            f"That is {found.wrong.share:.0%} of the error. Check those labels and inputs."
        )
    if not found.searched:
        texts.append("No segments were searched for, since that needs about 100 rows with a table of inputs.")
    return texts


def _segment(ds: xr.Dataset, own: Segment) -> str:
    text = (
        f"{own.name}: {own.share:.0%} of the rows hold {own.error_share:.0%} of the error, which is "
        f"{plus_minus(own.error)} there."
    )
    if own.kind == "offset" and own.residual:
        side, size = (
            "low" if own.residual.value > 0 else "high",
            with_error(abs(own.residual.value), own.residual.se or 0),
        )
        return f"{text} Predictions are too {side} here by {size} on average, which is bias."
    if own.kind == "variance":
        return f"{text} The excess is mostly variance{': few rows are like these' * (own.share <= FEW)}."
    if own.kind and own.residual:
        return (
            f"{text} Most of the excess is neither variance nor a steady offset, but noise or a finer bias."
        )
    return f"{text} Most of the excess is {loss_of(ds).words.bias_plus_noise}." if own.kind else text


def _names(ds: xr.Dataset, rows: Outliers, by_name: bool) -> str:
    if not by_name:
        return counted(rows.total, "row")
    table = table_of(ds)
    assert table is not None
    names = ", ".join(shortened(table.row_name(row), 30) for row in rows.rows)
    more = f", and {rows.total - len(rows.rows):,} more" * (rows.total > len(rows.rows))
    in_file = bool(getattr(settings_of(ds).data, "file", None)) and table.is_test is None
    return f"{'row' if rows.total == 1 else 'rows'} {names}{' of the file' * in_file}{more}"
