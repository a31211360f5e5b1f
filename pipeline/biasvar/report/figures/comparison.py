"""Charts that set models side by side, each at the settings that give it the lowest error."""

import textwrap
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.transforms import offset_copy

from biasvar.analysis.cells import bias_name, choice_dims
from biasvar.analysis.standing import by_model, contending, lowest_cell
from biasvar.report.dimensions import cell_name, swept
from biasvar.report.figures.panel import OVERLAP, Panel
from biasvar.report.intervals import error_bar
from biasvar.report.names import shown
from biasvar.report.style import LOOKS, Look, distinct_look, legend_entry, literal, look_of
from biasvar.settings.wording import shortened

MOST_TIMES_LOWEST = 30
"""A longer bar is cut off, so that it does not flatten the others."""

UNSPLIT = Look(OVERLAP, "#D0D0D0")


class Entry(NamedTuple):
    label: str
    cell: xr.Dataset
    contends: bool
    """Whether it has the lowest error, or cannot be told from the cell that has."""


def models(panel: Panel) -> None:
    ax, entries = panel.ax, _entries(panel.ds)
    totals = np.array([float(entry.cell["expected_error"]) for entry in entries])
    panel.intervals.append("expected_error")
    reaches = np.array([_reach(entry.cell) for entry in entries]).T
    ends = totals + np.nan_to_num(reaches[1], posinf=0)
    fitting = ends[totals <= MOST_TIMES_LOWEST * np.min(totals[totals > 0], initial=np.inf)]
    longest = float(np.max(fitting, initial=0)) or 1.0
    _stack(panel, [entry.cell for entry in entries])
    ax.errorbar(totals, range(len(entries)), xerr=reaches, fmt="|", color="black", capsize=3, linewidth=1.2)
    if "noise_at_most" in panel.ds:
        look = LOOKS["noise_at_most"]
        ax.axvline(
            float(panel.ds["noise_at_most"].max()),
            color="black",
            linestyle="--",
            linewidth=1,
            label=look.label,
        )
    for row, entry in enumerate(entries):
        _write_total(panel, entry, row, min(np.nan_to_num(ends[row]), longest))
    _mark_lowest(panel, [row for row, entry in enumerate(entries) if entry.contends])
    ax.set_yticks(range(len(entries)), [literal(entry.label) for entry in entries], fontsize=9)
    ax.tick_params(axis="y", length=0, pad=16)
    ax.set_ylim(len(entries) - 0.4, -0.6)
    ax.grid(False, axis="y")
    ax.set(xlabel=_error_label(panel), ylabel="model")
    # The totals are written to the right of the bars.
    panel.reach, panel.prints_errors = 1.45 * longest, True


def _error_label(panel: Panel) -> str:
    return f"expected error ({panel.error_label.replace('squared error', 'squared')})"


def _reach(cell: xr.Dataset) -> tuple[float, float]:
    """Of the interval, to each side. Where tails are heavy it means nothing."""
    error = error_bar(cell, "expected_error")
    return (
        (np.nan, np.nan) if error is None or cell["heavy_tail"] else (float(error.below), float(error.above))
    )


def _entries(ds: xr.Dataset) -> list[Entry]:
    close, entries = contending(ds), []
    for name, own in by_model(ds).items():
        cell = lowest_cell(own)
        settings = cell_name(ds, {dim: cell[dim] for dim in cell if dim == "candidate" or dim in swept(ds)})
        if "candidate" in cell:
            settings = settings.removeprefix(name).removeprefix("(").removesuffix(")")
        lines = [shortened(name, 34), *textwrap.wrap(shortened(settings, 60), 34)]
        entries.append(
            Entry("\n".join(filter(None, lines)) or "the model", ds.sel(cell), bool(close.sel(cell)))
        )
    return entries


def _stack(panel: Panel, cells: list[xr.Dataset]) -> None:
    """Noise comes first, since every model has the same."""
    rows, left = np.arange(len(cells)), np.zeros(len(cells))
    split = np.array([bool(cell["variance"].notnull()) for cell in cells])
    for name in ("noise", bias_name(panel.ds), "variance"):
        if name in panel.ds and split.any():
            widths, look = np.array([float(cell[name]) for cell in cells]), look_of(panel.ds, name)
            colour = "#B0B0B0" if name == "noise" else look.colour
            panel.ax.barh(rows[split], widths[split], 0.6, left[split], color=colour, label=look.label)
            left += widths
    totals = np.array([float(cell["expected_error"]) for cell in cells])
    if (whole := ~split & np.isfinite(totals)).any():
        look_of_whole: dict[str, Any] = {"color": UNSPLIT.colour, "hatch": "//", "edgecolor": "white"}
        panel.ax.barh(rows[whole], totals[whole], 0.6, label=UNSPLIT.label, **look_of_whole)


def _write_total(panel: Panel, entry: Entry, row: int, end: float) -> None:
    cell = entry.cell
    text = shown(cell, "expected_error")
    if cell["heavy_tail"]:
        text = f"{float(cell['expected_error']):.3g}, heavy tail"
    box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
    place: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "verticalalignment": "center"}
    panel.ax.annotate(text, (end, row), fontsize=8.5, bbox=box, in_layout=False, **place)


def _mark_lowest(panel: Panel, rows: list[int]) -> None:
    """A lone model has no rival, and gets no mark."""
    if rows and len(by_model(panel.ds)) > 1:
        marker, size, label = ("D", 5, "tied for lowest") if len(rows) > 1 else ("*", 10, "lowest")
        label += " of the models"
        beside = offset_copy(
            panel.ax.get_yaxis_transform(), panel.ax.get_figure(root=True), -8, units="points"
        )
        look: dict[str, Any] = {"color": "black", "markersize": size, "transform": beside, "clip_on": False}
        panel.ax.plot([0] * len(rows), rows, marker, label=label, **look)


def learning_curves(panel: Panel) -> None:
    panel.frame(_error_label(panel))
    for position, (name, own) in enumerate(by_model(panel.ds).items()):
        dims = choice_dims(own)
        lowest = own["expected_error"].fillna(np.inf).argmin(dims) if dims else {}
        assert isinstance(lowest, dict)
        # Each model has its own heavy tails and failures. The copy shares the panel's lists of curves.
        curve = replace(panel, ds=own.isel(lowest))
        look = distinct_look(legend_entry(name or "the model"), position)
        curve.line(curve.ds["expected_error"], look, error=curve.error("expected_error"), main=True)
        curve.mark_doubts(curve.ds["expected_error"])
    for name in ("noise", "noise_at_most"):
        if name in panel.ds and panel.ds[name].max() > 0:
            panel.line(panel.ds[name].max(choice_dims(panel.ds)), LOOKS[name])
