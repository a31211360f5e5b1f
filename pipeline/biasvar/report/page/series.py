"""The charts that run along a dimension of the grid, and the values that they draw."""

from typing import Any

import xarray as xr

from biasvar.analysis.cells import grid_dims
from biasvar.report.intervals import covers
from biasvar.report.page.packing import packed
from biasvar.report.quantities import Quantity
from biasvar.report.topics import offered

Series = dict[str, Any]


def of(ds: xr.Dataset, quantity: Quantity) -> Series:
    def flat(own: xr.DataArray, kind: str = "f8") -> Any:
        return packed(own.broadcast_like(ds["n_failed"]).transpose(*grid_dims(ds)).values, kind)

    look, values, error, name = quantity
    found = {"name": name, **look._asdict(), "values": flat(values)}
    if error is None:
        return found
    kind = str(error.se.name).rpartition("_")[2]
    found |= {"errors": flat(error.se), "errorName": f"{name}_{kind}"}
    # A band needs few digits, and one from a SEM is even, which the script works out by itself.
    return found | (
        {} if kind == "sem" else {"below": flat(error.below, "f4"), "above": flat(error.above, "f4")}
    )


def known(quantities: list[Quantity]) -> list[Quantity]:
    return [own for own in quantities if own.name == "expected_error" or own.values.notnull().any()]


def further_charts(ds: xr.Dataset) -> list[dict[str, Any]]:
    charts = []
    for topic in offered(ds):
        if topic.curves and (shown := known(topic.curves(ds))):
            names = [own.variable for own in shown if own.error]
            cover = f" A band is a 95% interval. {covers(ds, names)}" if names else ""
            charts.append(
                {
                    "name": topic.name,
                    "title": topic.title,
                    "caption": topic.caption + cover,
                    "series": [of(ds, own) for own in shown],
                    "scale": topic.scale,
                    "label": topic.unit,
                }
            )
    return charts
