"""Charts of where the error lies: in segments, and in single rows."""

import textwrap
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis import by_row, by_segment
from biasvar.analysis.cells import loss_of
from biasvar.report.figures.panel import Panel
from biasvar.report.names import model_name, training_size
from biasvar.report.style import GREY, LOOKS, literal, look_of
from biasvar.settings.wording import shortened
from biasvar.study.stored import table_of

MOST_SEGMENTS, MOST_POINTS = 20, 5000


def _best(panel: Panel) -> xr.Dataset:
    """The best model, which the axis of the chart then names."""
    ds = by_row.require_rows(panel.ds)
    cell = by_segment.winner(ds)
    subject = ", ".join(filter(None, [model_name(ds, cell), training_size(ds, by_row.rows_size(ds))]))
    return ds.sel(cell).assign_attrs(subject=literal(shortened(subject, 70)))


def segments(panel: Panel, by: Any) -> None:
    ax, cell = panel.ax, _best(panel)
    found = by_segment.segments(cell, by=by)
    if found.sizes["segment"] > MOST_SEGMENTS:
        panel.note(f"the {MOST_SEGMENTS} of {found.sizes['segment']} segments that hold the most error")
        found = found.isel(segment=np.sort(np.argsort(-found["error_share"].values)[:MOST_SEGMENTS]))
    elif by is None and not found.sizes["segment"]:
        panel.note("no segment with clearly higher error was found")
    whole = cell.sel(sample_size=by_row.rows_size(cell))
    error, low, high, variance = (
        np.append(found[name], whole[name])
        for name in ("expected_error", "expected_error_low", "expected_error_high", "variance")
    )
    places, steady = np.arange(len(error)), error - np.nan_to_num(variance)
    ax.barh(
        places, steady, 0.6, color=LOOKS["bias2_plus_noise"].colour, label=loss_of(cell).words.bias_plus_noise
    )
    ax.barh(
        places, variance, 0.6, steady, color=LOOKS["variance"].colour, label=look_of(cell, "variance").label
    )
    ax.errorbar(error, places, xerr=np.abs([error - low, high - error]), fmt="|", color="black", capsize=3)
    panel.intervals.append("expected_error")
    names = [
        f"{textwrap.fill(shortened(name, 100), 36)}\n{share:.0%} of the rows, {held:.0%} of the error"
        for name, share, held in zip(
            *(found[own].values for own in ("segment", "share", "error_share")), strict=True
        )
    ]
    ax.set_yticks(places, [*map(literal, names), "all rows"], fontsize=8.5)
    ax.set(
        ylim=(len(places) - 0.2, -0.6),
        xlabel=f"{panel.error_label} ({cell.attrs['subject']})",
        ylabel="segment",
    )
    ax.grid(False, axis="y")
    panel.reach = float(min(np.nanmax(high, initial=0), 2.5 * np.nanmax(error, initial=0)) * 1.05) or 1.0


def rows(panel: Panel) -> None:
    ax, cell = panel.ax, _best(panel)
    table, loss, typical = table_of(cell), loss_of(cell), cell["row_prediction"].values
    assert table is not None
    x, x_label = typical.mean(axis=1), "typical prediction" + ", mean over the outputs" * bool(table.outputs)
    if loss.of_classes:
        x = typical[np.arange(len(x)), by_row.class_numbers(cell)]
        what = "share of the votes for" if loss.answer == "class" else "typical probability of"
        x_label = f"{what} the row's class"
    y, y_label = cell["row_variance"].values, look_of(cell, "variance").label
    if loss.squared_error:
        y, y_label = np.sqrt(y), "standard deviation of the predictions"
    some = by_row.tested(cell)[:: -(-len(x) // MOST_POINTS)]
    ax.plot(x[some], y[some], ".", color=GREY, alpha=0.35, markersize=4, rasterized=True, label="a row")
    marks = {
        "holds much of the variance": (by_row.unstable(cell), "variance", "^"),
        "far off in every fit": (by_row.always_wrong(cell), "bias2", "s"),
    }
    for text, (found, name, marker) in marks.items():
        if found:
            ax.plot(x[found.rows], y[found.rows], marker, color=LOOKS[name].colour, label=text)
            for row in found.rows:
                place: dict[str, Any] = {"xytext": (5, 3), "textcoords": "offset points", "fontsize": 8}
                ax.annotate(literal(shortened(table.row_name(row), 20)), (x[row], y[row]), **place)
    if np.isnan(y).all():
        panel.note("no sample size has a split")
    ax.set(xlabel=f"{x_label} ({cell.attrs['subject']})", ylabel=y_label)
    panel.limits = ax.get_ylim()
