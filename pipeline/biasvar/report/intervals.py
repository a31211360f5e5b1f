"""How wide the drawn intervals are, and the line that says what they cover."""

from collections.abc import Collection
from typing import Any, NamedTuple

import xarray as xr

from biasvar.analysis.cells import Z, error_of, interval_of, loss_of, parts_of
from biasvar.report.setting import coverage

PLUS_MINUS = "± is one standard error."


def error_name(ds: xr.Dataset, name: str) -> str:
    """The variable whose standard error is shown with this one.

    On a table the test error is the expected error, and one number must not get two different intervals.
    """
    return "expected_error" if name == "test_error" and "risk" not in ds else name


class ErrorBar(NamedTuple):
    """A standard error, and how far the 95% interval reaches to each side of the value."""

    se: xr.DataArray
    below: xr.DataArray
    above: xr.DataArray

    @classmethod
    def even(cls, se: xr.DataArray) -> "ErrorBar":
        return cls(se, Z * se, Z * se)

    def sel(self, **place: Any) -> "ErrorBar":
        return ErrorBar(*(values.sel(place) for values in self))


def error_bar(ds: xr.Dataset, name: str) -> ErrorBar | None:
    name = error_name(ds, name)
    se, ends = error_of(ds, name), interval_of(ds, name)
    if se is None or ends is None:
        return None
    if loss_of(ds).answer == "class" and name in ("expected_error", *parts_of(ds)):
        ends = ends[0], ends[1].clip(max=1)  # No rate exceeds 1.
    return ErrorBar(se, (ds[name] - ends[0]).clip(min=0), (ends[1] - ds[name]).clip(min=0))


def covers(ds: xr.Dataset, names: Collection[str]) -> str:
    """For the standard errors of these variables. Those without a `_se` cover the replicates alone."""
    whole = [name for name in names if f"{error_name(ds, name)}_se" in ds]
    if not whole:
        return "It covers only the draw of training sets, given the test set."
    sentence = coverage(ds).removeprefix(PLUS_MINUS).strip()
    if len(whole) == len(names):
        return sentence
    listed = ", ".join(name.replace("_", " ") for name in whole)
    return f"For the {listed}, {sentence[0].lower()}{sentence[1:-1]}; for the rest, only the training sets."
