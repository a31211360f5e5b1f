"""Which cells become a figure's panels, and how much room they get."""

from math import ceil, prod
from typing import Any

import xarray as xr

from biasvar.analysis.cells import is_numeric, spaced
from biasvar.analysis.standing import by_model, lowest_cell
from biasvar.report.dimensions import counts_parameters, swept
from biasvar.report.figures.charts import Chart
from biasvar.report.figures.scales import MOST_TEXT_TICKS, turned_length

WIDEST = 14.0
"""In inches. Panels that would pass it go to the next row."""


def arrange(ds: xr.Dataset, chart: Chart, most: int) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """The values of the row and column dimensions, and the values at which the others are held."""
    free = [dim for dim in swept(ds) if dim not in chart.dims]
    if not free:
        return {}, {}
    if "candidate" in free and chart.needs:
        ds = _having(ds, chart.needs)
    lowest = lowest_cell(ds)
    room = _room(chart, most, len(free))
    chosen = {
        dim: _spread(_worth_panels(ds, dim, lowest[dim]) if chart.along else ds, dim, count, lowest[dim])
        for dim, count in zip(free, room, strict=False)
    }
    return dict(reversed(chosen.items())), {dim: lowest[dim] for dim in free if dim not in chosen}


def _having(ds: xr.Dataset, variable: str) -> xr.Dataset:
    """Without the candidates that lack a variable, as a tree lacks coefficients."""
    has = ds[variable].notnull().any([dim for dim in ds[variable].dims if dim != "candidate"]).values
    return ds.isel(candidate=has) if has.any() else ds


def _room(chart: Chart, most: int, free: int) -> list[int]:
    """How many values the first one or two free dimensions may show."""
    if most == 1:
        return []
    if free == 1 or most < 6:
        return [most if chart.panel_size else min(most, 6 if chart.along else 4)]
    return [4, 2] if most == 8 else [most // 3, 3]


def _worth_panels(ds: xr.Dataset, dim: str, lowest: Any) -> xr.Dataset:
    """A model of size 0 is a constant, which has no curve worth a panel unless it is the best."""
    if counts_parameters(ds, dim) and is_numeric(ds, dim) and ds.sizes[dim] > 3 and lowest > 0:
        return ds.isel({dim: ds[dim].values > 0})
    return ds


def _spread(ds: xr.Dataset, dim: str, count: int, lowest: Any) -> list[Any]:
    """A few values from end to end, with the best one among them. Of candidates, each model's best."""
    values = ds[dim].values.tolist()
    if len(values) > count and dim == "candidate" and len(models := by_model(ds)) > 1:
        values = [lowest_cell(own)[dim] for own in models.values()]
    if len(values) <= count:
        return list(values)
    picks = spaced(len(values), count).tolist()
    place = values.index(lowest)
    if place not in picks:
        picks[min(range(1, max(count - 1, 2)), key=lambda i: abs(picks[i] - place))] = place
    return [values[i] for i in sorted(picks)]


def geometry(ds: xr.Dataset, chart: Chart, counts: list[int]) -> tuple[int, int, tuple[float, float]]:
    """The rows and columns of panels, and the figure's size in inches."""
    panels = prod(counts)
    columns = counts[-1] if len(counts) == 2 else {4: 2, 5: 3, 6: 3, 7: 4, 8: 4}.get(panels, panels)
    width, height = chart.panel_size or (3.3, 2.75)
    # A heat map's text may lie along either side. Turned labels need room of their own.
    turned = {dim: turned_length(ds, dim) for dim in chart.axes}
    labels = 0.058 * max(turned.values(), default=0)
    if labels:
        width = max(width, 0.22 * min(max(ds.sizes[dim] for dim in turned), MOST_TEXT_TICKS) + 0.6)
    if width * columns > WIDEST:
        columns = max(1, int(WIDEST // width))
    if chart.panel_size and panels <= 3:
        columns = 1
    rows = ceil(panels / columns)
    if panels == 1:
        return 1, 1, (max(7.2, width + labels), (height + 1.8 if chart.panel_size else 5.1) + labels)
    narrowest = 10.0 if len(chart.axes) == 2 else 8.4
    return rows, columns, (max(width * columns + 0.7 + labels / 2, narrowest), height * rows + 1.6 + labels)
