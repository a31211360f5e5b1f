"""Where the values of a grid dimension lie along an axis, and its ticks."""

from math import ceil

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from biasvar.analysis.cells import is_numeric
from biasvar.arrays import Array
from biasvar.report.dimensions import axis_label, is_logarithmic, log_ticks, texts
from biasvar.report.style import literal
from biasvar.settings.wording import shortened

MOST_TEXT_TICKS = 30
LONGEST_TICK = 44
LEVEL_CHARACTERS = 32
"""Labels stay level while this many characters span them all, and are turned otherwise."""


def grid_axis(ax: Axes, ds: xr.Dataset, dim: str) -> None:
    """Label the x axis, and make it logarithmic if its values are."""
    ax.set_xlabel(literal(axis_label(ds, dim)))
    values = ds[dim].values
    if not is_numeric(ds, dim):
        set_text_ticks(ax.xaxis, ds, dim)
        ax.set_xlim(-0.6, len(values) - 0.4)
    elif len(values) == 1:
        ax.set_xticks(values, texts(ds, dim))
    elif is_logarithmic(values):
        _log_axis(ax, values)
    elif values.dtype.kind == "i":
        most = 10 if len(values) <= 13 else 7
        ax.xaxis.set_major_locator(ticker.MaxNLocator(most, integer=True, steps=[1, 2, 5, 10]))


def text_ticks(ds: xr.Dataset, dim: str) -> dict[int, str]:
    """By position. Of too many candidates, each model's first is named."""
    names = texts(ds, dim)
    if len(names) <= MOST_TEXT_TICKS:
        ticks = dict(enumerate(names))
    elif dim == "candidate":
        models = ds["model"].values.tolist()
        ticks = {models.index(name): f"{name} ({models.count(name)}) →" for name in dict.fromkeys(models)}
    else:
        ticks = {i: names[i] for i in range(0, len(names), ceil(len(names) / MOST_TEXT_TICKS))}
    short = {i: shortened(text, LONGEST_TICK) for i, text in ticks.items()}
    return short if len(set(short.values())) == len(short) else {i: f"{t} #{i + 1}" for i, t in short.items()}


def turned_length(ds: xr.Dataset, dim: str) -> int:
    """The characters of the longest label if the labels are turned, and 0 if they are level."""
    if is_numeric(ds, dim):
        return 0
    longest = max(map(len, text_ticks(ds, dim).values()))
    return longest if (longest + 1) * ds.sizes[dim] > LEVEL_CHARACTERS else 0


def set_text_ticks(axis: Axis, ds: xr.Dataset, dim: str) -> None:
    ticks = text_ticks(ds, dim)
    axis.set_ticks(list(ticks), [literal(text) for text in ticks.values()])
    if turned_length(ds, dim):
        for label in axis.get_ticklabels():
            label.set(fontsize=8.5)
            if isinstance(axis, XAxis):
                label.set(rotation=55, horizontalalignment="right", rotation_mode="anchor")


def _log_axis(ax: Axes, values: Array) -> None:
    """Zero keeps a place of its own."""
    positive = values[values > 0]
    low, high = np.log10(positive[[0, -1]])
    ticks = log_ticks(positive)
    if values[0] == 0:
        ax.set_xscale("symlog", linthresh=positive[0], linscale=max((high - low) / 6, 0.25))
        ticks = [0.0, *ticks]
    else:
        ax.set_xscale("log")
    plain = low >= -3.1 and high <= 4.1
    ax.set_xticks(ticks, [f"{tick:g}" if plain or tick == 0 else _scientific(tick) for tick in ticks])
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _scientific(value: float) -> str:
    mantissa, exponent = f"{value:.1e}".split("e")
    factor = "" if mantissa == "1.0" else rf"{float(mantissa):g}\times"
    return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"


def plain_log_ticks(axis: Axis, span: float) -> None:
    """A narrow range gets more ticks in each decade, or it would have one or none."""
    multiples = (1,) if span >= 400 else (1, 2, 5) if span >= 8 else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(ticker.LogLocator(subs=multiples))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(ticker.NullLocator())
