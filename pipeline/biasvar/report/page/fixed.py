"""The charts that stand beside the answer, and that no control moves."""

import math
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis import extrapolate
from biasvar.analysis.cells import Cell, loss_of
from biasvar.analysis.extrapolation import FEWEST_SIZES
from biasvar.analysis.outlook import MORE
from biasvar.analysis.verdict import Verdict
from biasvar.report import bars
from biasvar.report.bars import Bar, Bars
from biasvar.report.flags import flags
from biasvar.report.intervals import ErrorBar, error_bar
from biasvar.report.page.grids import Json, dimension
from biasvar.report.page.packing import packed
from biasvar.report.style import LOOKS, distinct_look
from biasvar.report.topics import TOPICS, offered


def data(verdict: Verdict) -> Json:
    """By the names of their places on the page."""
    if verdict.standing.failed:
        return {}
    ds, split = verdict.ds, bars.split(verdict)
    found = {topic.name: (topic.title, topic.bars(verdict)) for topic in offered(ds) if topic.bars}
    if "standings" not in found:
        found["standings"] = (TOPICS["standings"].title, bars.models(verdict))
    standings = found["standings"][1]
    if split and len(split.bars) > 1 and standings and not standings.bars[0].parts:
        found["split"] = ("What the error is made of", split)
    charts = {name: _bars(title, own) for name, (title, own) in found.items() if own}
    return charts | ({"learning_curves": _learning(verdict)} if has_learning_curves(ds) else {})


def has_learning_curves(ds: xr.Dataset) -> bool:
    return "table_y" in ds and ds.sizes["sample_size"] > 1


def _bars(title: str, own: Bars) -> Json:
    return own._asdict() | {"title": title, "bars": [_bar(bar) for bar in own.bars]}


def _bar(bar: Bar) -> Json:
    def numbers(values: Any) -> Any:
        return packed([math.nan if value is None else value for value in values])

    parts = [{"name": name, "estimate": numbers(own)} for name, own in bar.parts.items()]
    return bar._asdict() | {"estimate": numbers(bar.estimate), "parts": parts}


def _learning(verdict: Verdict) -> Json:
    ds, sizes = verdict.ds, verdict.ds["sample_size"].values
    ahead = [2 * int(sizes[-1]), MORE * int(sizes[-1])] if len(sizes) >= FEWEST_SIZES else []
    curves, reasons = [], []
    for choice in bars.ranking(verdict, 1):
        name, own = bars.name_of(ds, choice), ds.sel(choice)
        look = distinct_look(name, _place(ds, choice))._asdict()
        measured = own["expected_error"]
        doubts = np.any([np.zeros(len(sizes), bool), *(flag.cells.values for flag in flags(own))], axis=0)
        curves.append(
            look | _curve(measured, error_bar(own, "expected_error"), 0) | {"flagged": doubts.tolist()}
        )
        if not ahead:
            continue
        forecast = extrapolate(own, sample_size=ahead)
        if reason := forecast["reason"].values[0]:
            reasons.append(f"{name} has no forecast, since {reason}.")
            continue
        value = forecast["expected_error"].where(forecast["trusted"])
        reach = ErrorBar(value * np.nan, value - forecast["low"], forecast["high"] - value)
        curves.append(look | _curve(value, reach, len(sizes)) | {"dashes": "--", "forecast": True})
    has_forecast = any("forecast" in curve for curve in curves)
    told = "A dashed line is a forecast, with its 95% range. It goes by the whole curve, not its last point."
    axis = ds[["expected_error", *{"table_y", "table_groups"} & set(ds)]]
    axis = axis.reindex(sample_size=[*sizes, *ahead[: 2 * has_forecast]])
    return {
        "dim": dimension(axis, "sample_size", verdict.standing.size),
        "curves": curves,
        "constant": verdict.constant
        and LOOKS["constant"]._asdict() | {"value": packed([verdict.constant.error])},
        "label": loss_of(ds).words.error,
        "caption": " ".join([TOPICS["learning_curves"].caption, *[told] * has_forecast, *reasons]),
    }


def _place(ds: xr.Dataset, choice: Cell) -> int:
    """Of its model in the study, which gives it the colour that it has everywhere."""
    if "candidate" not in choice:
        return 0
    return list(dict.fromkeys(ds["model"].values)).index(
        ds["model"].sel(candidate=choice["candidate"]).item()
    )


def _curve(values: xr.DataArray, error: ErrorBar | None, first: int) -> Json:
    """Its values start at this position of the axis."""
    named = {"values": values} | dict(zip(("errors", "below", "above"), error or (), strict=False))
    return {name: packed([*[math.nan] * first, *own.values]) for name, own in named.items()}
