"""A chart as a figure: which cells become panels, their titles and legend, and saving."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biasvar.analysis import best
from biasvar.analysis.cells import axes_of, grid_dims, number, slices
from biasvar.report.charts import Chart, swept
from biasvar.report.panel import Panel, axis_label, settle
from biasvar.report.style import RC, literal
from biasvar.study.stored import study_of


def draw(ds: xr.Dataset, chart: Chart, new_figure: Callable[..., Figure] = Figure) -> Figure:
    """Up to two of the dimensions that the chart leaves become panels. The rest are held at their best."""
    chosen, held = _arrange(ds, chart, chart.most_panels)
    cells = list(slices(ds.sel(chosen), list(chosen)))
    counts = [len(values) for values in chosen.values()]
    columns = counts[-1] if len(counts) == 2 else {4: 2, 5: 3, 6: 3, 7: 4, 8: 4}.get(len(cells), len(cells))
    rows = -(-len(cells) // columns)
    size = (
        (7.2, 4.9)
        if len(cells) == 1
        else (max(3.3 * columns + 0.7, 10.0 * bool(chart.also), 8.4), 2.75 * rows + 1.4)
    )
    with rc_context(RC), np.errstate(all="ignore"):
        figure = new_figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(cells))]
        panels = [_panel(ds, chart, cell | held, ax) for cell, ax in zip(cells, axes, strict=True)]
        settle(panels)
        for i, (cell, ax) in enumerate(zip(cells, axes, strict=True)):
            ax.set_title(_name(ds, cell, 36))
            if i % columns:
                ax.set_ylabel("")
            if i + columns < len(cells):
                ax.set_xlabel("")
        shown = {
            dim: ds[dim].item()
            for dim in ("degree", "lam", "sample_size")
            if dim in ds.variables and ds[dim].size == 1 and _matters(ds, dim)
        }
        heading = f"{textwrap.shorten(study_of(ds)['name'], 60)}: {chart.title[0].lower()}{chart.title[1:]}"
        figure.suptitle(
            "\n".join(filter(None, [literal(heading), _name(ds, shown | held, 90)])), fontsize=11.5
        )
        if legend := _legend(axes):
            across = -(-len(legend) // -(-len(legend) // (3 if size[0] < 8 else 4 if size[0] < 10 else 5)))
            figure.legend(
                legend.values(), legend.keys(), loc="outside lower center", ncols=across, fontsize=9.5
            )
    return figure


def draw_into(ds: xr.Dataset, chart: Chart, ax: Axes) -> None:
    """One panel, with every other dimension held at its best and named in the title."""
    _, held = _arrange(ds, chart, 1)
    with np.errstate(all="ignore"):
        settle([_panel(ds, chart, held, ax)])
    ax.set_title(_name(ds, held, 60))
    if legend := _legend([ax]):
        ax.legend(legend.values(), legend.keys(), fontsize="small")


def _panel(ds: xr.Dataset, chart: Chart, cell: dict[str, Any], ax: Axes) -> Panel:
    own = ds.sel(cell)
    panel = Panel(ax, own.squeeze([dim for dim in grid_dims(own) if dim not in chart.dims]), chart.along)
    chart.draw(panel)
    return panel


def _matters(ds: xr.Dataset, dim: str) -> bool:
    """A model without a degree or a λ has the coordinate 0 there, which means nothing."""
    axis = axes_of(ds).get(dim)
    return not (axis and axis.idle)


def _name(ds: xr.Dataset, cell: dict[str, Any], width: int) -> str:
    short = {"lam": "λ", "sample_size": "m"}
    names = (short.get(dim) or axis_label(ds, dim).split(".")[-1] for dim in cell)
    parts = [f"{name}\u00a0=\u00a0{number(value)}" for name, value in zip(names, cell.values(), strict=True)]
    return literal(textwrap.fill(", ".join(parts), width))


def _arrange(ds: xr.Dataset, chart: Chart, most: int) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """The values of the row and column dimensions, and the values at which the others are held."""
    free = [dim for dim in swept(ds) if dim not in chart.dims]
    if not free:
        return {}, {}
    # Small samples are where the trade-off shows, so the best cell is sought there.
    smallest = ds.isel(sample_size=[0]) if "sample_size" in ds.dims else ds
    winner = best(smallest, over=grid_dims(ds))
    # A constant has no curve worth a panel, along λ or any other dimension.
    if chart.along and "degree" in free and ds.sizes["degree"] > 3 and winner["degree"] > 0:
        ds = ds.sel(degree=ds["degree"] > 0)
    panelled = free[: 2 if most >= 6 else int(most > 1)]
    room = (
        [min(most, 6 if chart.along else 4)]
        if len(panelled) == 1
        else [most // 3 + (most == 8) * 2, 3 - (most == 8)]
    )
    chosen = {
        dim: _spread(ds, dim, count, winner[dim].item()) for dim, count in zip(panelled, room, strict=False)
    }
    return dict(reversed(chosen.items())), {dim: winner[dim].item() for dim in free if dim not in chosen}


def _spread(ds: xr.Dataset, dim: str, count: int, winner: Any) -> list[Any]:
    """A few values from end to end, with the best one among them."""
    values = ds[dim].values.tolist()
    if len(values) <= count:
        return list(values)
    picks = np.linspace(0, len(values) - 1, count).round().astype(int).tolist()
    place = values.index(winner)
    if place not in picks:
        picks[min(range(1, max(count - 1, 2)), key=lambda i: abs(picks[i] - place))] = place
    return [values[i] for i in sorted(picks)]


def _legend(axes: list[Axes]) -> dict[str, Any]:
    return {text: handle for ax in axes for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)}


def render(figure: Figure, file_format: str) -> bytes:
    """Without dates inside, so that the same result gives the same file."""
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    buffer = io.BytesIO()
    with rc_context(RC), np.errstate(all="ignore"):
        figure.savefig(buffer, format=file_format, metadata=metadata)
    return buffer.getvalue()


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(render(figure, path.suffix[1:].lower()))
