"""How wide the drawn intervals are, and the line that says what they cover."""

from collections.abc import Collection

import xarray as xr

from biasvar.analysis.findings import coverage

Z = 1.96
"""Bands and bars are 95% intervals."""

PLUS_MINUS = "± is one standard error."


def error_name(ds: xr.Dataset, name: str) -> str:
    """The variable whose standard error is shown with this one.

    On a table the test error is the expected error, and one number must not get two different intervals.
    """
    return "expected_error" if name == "test_error" and "risk" not in ds else name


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
