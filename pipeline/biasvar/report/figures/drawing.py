"""A chart as a figure: which cells become panels, their titles and legend, and saving."""

import io
import textwrap
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biasvar.analysis.cells import grid_dims, slices
from biasvar.report.dimensions import RATIO, along_ratio, cell_name, fixed
from biasvar.report.figures.arrangement import arrange, geometry
from biasvar.report.figures.charts import Chart
from biasvar.report.figures.ends import label_ends
from biasvar.report.figures.panel import Panel, settle
from biasvar.report.intervals import PLUS_MINUS, covers
from biasvar.report.style import GREY, RC, literal
from biasvar.settings.wording import shortened
from biasvar.study.stored import study_of

CHARACTERS_AN_INCH = 11
"""Of a title. Smaller print fits more."""


def draw(
    ds: xr.Dataset, chart: Chart, new_figure: Callable[..., Figure] = Figure, scale: str | None = None
) -> Figure:
    """Up to two of the dimensions that the chart leaves become panels. The rest are held at one value."""
    chosen, held = arrange(ds, chart, chart.most_panels)
    cells = list(slices(ds.sel(chosen), list(chosen)))
    rows, columns, (width, height) = geometry(ds, chart, [len(values) for values in chosen.values()])
    with rc_context(RC), np.errstate(all="ignore"):
        figure = new_figure(figsize=(width, height), layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(cells))]
        panels = [_panel(ds, chart, cell | held, ax, scale) for cell, ax in zip(cells, axes, strict=True)]
        settle(panels)
        for i, (cell, ax) in enumerate(zip(cells, axes, strict=True)):
            ax.set_title(_wrapped(cell_name(ds, cell), max(30, 0.9 * CHARACTERS_AN_INCH * width / columns)))
            if i % columns:
                ax.set_ylabel("")
            if i + columns < len(cells):
                ax.set_xlabel("")
                # Turned labels take much room, and the panel below has the same ones.
                if any(label.get_rotation() for label in ax.get_xticklabels()):
                    ax.tick_params(labelbottom=False)
        heading = f"{shortened(study_of(ds)['name'], 60)}: {chart.title[0].lower()}{chart.title[1:]}"
        lines = [heading, cell_name(ds, fixed(ds) | held)]
        figure.suptitle(
            "\n".join(_wrapped(line, CHARACTERS_AN_INCH * width) for line in lines if line), fontsize=11.5
        )
        # Only a panel at the right edge has room beside its curves. The others have the same colours.
        placed = label_ends(panels[min(columns, len(panels)) - 1], (height - 1.6) / rows - 0.4 * (rows > 1))
        entries = {text: handle for text, handle in _legend(axes).items() if text not in placed}
        _add_legend(figure, entries, _cover(panels, 15 * width))
    return figure


def draw_into(ds: xr.Dataset, chart: Chart, ax: Axes) -> None:
    """One panel, with every other dimension held at one value and named in the title."""
    _, held = arrange(ds, chart, 1)
    with np.errstate(all="ignore"):
        panel = _panel(ds, chart, held, ax)
        settle([panel])
    ax.set_title(_wrapped(cell_name(ds, held) or chart.title, 60))
    legend, cover = _legend([ax]), _cover([panel], 50)
    if legend or cover:
        ax.legend(legend.values(), legend.keys(), fontsize="small", title=cover, title_fontsize="x-small")


def _panel(ds: xr.Dataset, chart: Chart, cell: dict[str, Any], ax: Axes, scale: str | None = None) -> Panel:
    own = ds.sel(cell)
    own = own.squeeze([dim for dim in grid_dims(own) if dim not in chart.dims])
    if chart.as_ratio:
        panel = Panel(ax, along_ratio(own, chart.along), RATIO, scale=scale)
    else:
        panel = Panel(ax, own, chart.along, scale=scale)
    chart.draw(panel)
    if not chart.across:
        panel.mark_threshold()
    return panel


def _wrapped(text: str, width: float) -> str:
    return literal(textwrap.fill(text, int(width)))


def _cover(panels: list[Panel], width: float) -> str:
    """The line that says what the intervals cover, if any are drawn."""
    names = list(dict.fromkeys(name for panel in panels for name in panel.intervals))
    if not names:
        return _wrapped(panels[0].remark, width)
    opening = "A band or bar is a 95% interval."
    if any(panel.prints_errors for panel in panels):
        opening = f"Whiskers are 95% intervals, and {PLUS_MINUS}"
    return _wrapped(f"{opening} {covers(panels[0].ds, names)}", width)


def _add_legend(figure: Figure, entries: dict[str, Any], cover: str) -> None:
    if not entries and not cover:
        return
    longest = max(map(len, entries), default=0)
    most_columns = int(np.clip(14 * figure.get_figwidth() // (longest + 7), 1, 5))
    rows = max(1, ceil(len(entries) / most_columns))
    legend = figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside lower center",
        ncols=max(1, ceil(len(entries) / rows)),
        fontsize=9.5,
        title=cover,
        title_fontsize=8.5,
    )
    legend.get_title().set(color=GREY, multialignment="center")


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
