"""The words for cells whose numbers need a caveat wherever they are shown."""

from collections.abc import Iterable
from typing import NamedTuple

import xarray as xr

from biasvar.analysis import flags as masks

_WORDS = {
    "heavy_tail": (
        "heavy tail",
        "A few training sets give wild fits that dominate the mean, so do not trust these figures.",
    ),
    "inaccurate": ("inaccurate", "Rounding has spoilt some of the fits, so these figures may be wrong."),
    "test_outlier": ("test outlier", "One or a few test points dominate the error, so do not trust its ±."),
    "floored": (
        "floor",
        "The true class sometimes gets no probability, so the floor decides part of these figures.",
    ),
    "undecided": ("undecided", "Many votes are close, so the split is rough."),
}


class Flag(NamedTuple):
    word: str
    caveat: str
    cells: xr.DataArray


def flags(ds: xr.Dataset) -> list[Flag]:
    """Those that some cell has."""
    return [Flag(*_WORDS[name], cells) for name, cells in masks.flags(ds).items()]


def flag_words(names: Iterable[str]) -> list[str]:
    return [_WORDS[name][0] for name in names]


def caveats(names: Iterable[str]) -> str:
    return " ".join(_WORDS[name][1] for name in names)
