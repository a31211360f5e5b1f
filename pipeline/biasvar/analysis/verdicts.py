"""The answer for each sample size: the lowest error, what ties with it, its parts, and what would help."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    choice_dims,
    describe,
    error_of,
    grid_dims,
    listed,
    loss_of,
    part_names,
    rounding,
    spaced,
    with_error,
)
from biasvar.analysis.findings import training_size
from biasvar.analysis.flags import Flag, flags
from biasvar.analysis.standing import cells_at, contending, leaders

SMALL_SHARE = 0.1
"""A part below this share of the error is not worth working on."""

MOST_RIVALS = 20


class Estimate(NamedTuple):
    value: float
    error: float | None

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "not split"
        return f"{self.value:.4g}" if self.error is None else with_error(self.value, self.error)


@dataclass(frozen=True)
class Verdict:
    ds: xr.Dataset
    case: dict[str, Any]
    """The sample size, and the data's settings that have several values."""
    lowest: dict[str, Any]
    """Of the choices that have several values."""
    rivals: list[dict[str, Any]]
    """The nearest of the cells that cannot be told from the lowest."""
    tied: int
    """How many such cells there are."""
    estimates: dict[str, Estimate]
    flags: list[Flag]
    next_error: float
    """The lowest at the next larger sample size, or NaN."""

    @property
    def error(self) -> Estimate:
        return self.estimates["expected_error"]

    @property
    def failed(self) -> bool:
        return math.isnan(self.error.value)

    @property
    def condition(self) -> str:
        data = describe(self.ds, {dim: value for dim, value in self.case.items() if dim != "sample_size"})
        return " and ".join(filter(None, [training_size(self.ds, self.case["sample_size"]), data]))

    @property
    def shares(self) -> dict[str, float]:
        """Of each part in the error, if that is split.

        An unbiased estimate of a part that cannot be negative may still be, and then counts as 0.
        """
        if not self.error.value > 0 or math.isnan(self.estimates["variance"].value):
            return {}
        limits = (-np.inf, np.inf) if loss_of(self.ds).answer == "class" else (0, 1)
        parts = {name: self.estimates[name].value for name in part_names(self.ds)}
        return {name: float(np.clip(value / self.error.value, *limits)) for name, value in parts.items()}

    @property
    def caveat(self) -> str:
        return " ".join(flag.caveat for flag in self.flags)

    def sentence(self) -> str:
        opening, words = f"With {self.condition}", part_names(self.ds)
        if self.failed:
            return f"{opening}, every setting has fits that failed."
        parts = ", ".join(f"{share:.0%} {words[name]}" for name, share in self.shares.items())
        value = f"{self.error}: {parts}" if parts else str(self.error)
        if self.tied:
            names = listed([describe(self.ds, own) for own in (self.lowest, *self.rivals)], 3, self.tied + 1)
            text = (
                f"these are too close to tell apart: {names}. "
                f"The lowest expected error among them is {value}."
            )
        elif self.lowest:
            text = f"the expected error is lowest at {describe(self.ds, self.lowest)}, where it is {value}."
        else:
            text = f"the expected error is {value}."
        return f"{opening}, {text} {self.caveat}".strip()

    def advice(self) -> str:
        shares, words = self.shares, loss_of(self.ds).words
        if self.failed:
            return "The warnings give the cause."
        if not self.error.value > rounding(self.ds):
            return "Nothing is left to gain, since the fit is exact."
        if not shares:
            return (
                "The error is split only up to half of the rows, so see a smaller sample size for its parts."
            )
        advice = self._more_data()
        if "bias2" not in shares:
            opening = advice or f"Little of the error is {words.variance}."
            return f"{opening} Another model or better inputs can lower the rest, as far as it is not noise."
        if shares["bias2"] >= SMALL_SHARE:
            advice += f" A model that suits the data better would lower the {words.bias}."
        return advice.strip() or f"Little is left to gain, since {shares['noise']:.0%} of the error is noise."

    def _more_data(self) -> str:
        """A small variance rules nothing out: under a fixed penalty, more data lowers the bias too."""
        variance, fall = loss_of(self.ds).words.variance, 1 - self.next_error / self.error.value
        if self.shares["variance"] >= SMALL_SHARE:
            if fall <= 0:
                return f"The {variance} is worth lowering, but the next sample size does no better."
            return f"More data would lower the {variance}."
        if fall >= SMALL_SHARE:
            return f"The {variance} is small, but the error is {fall:.0%} lower at the next sample size."
        return ""


def case_dims(ds: xr.Dataset) -> list[str]:
    """The data's dimensions, with the sample size last."""
    data = [dim for dim in grid_dims(ds) if dim not in (*choice_dims(ds), "sample_size")]
    return [*(dim for dim in data if ds.sizes[dim] > 1), "sample_size"]


def count_cases(ds: xr.Dataset) -> int:
    return math.prod(ds.sizes[dim] for dim in case_dims(ds))


def verdicts(ds: xr.Dataset, most: int) -> list[Verdict]:
    """For every sample size and setting of the data, or for `most` of them from the first to the last."""
    data, count = case_dims(ds), count_cases(ds)
    choices = [dim for dim in choice_dims(ds) if ds.sizes[dim] > 1]

    def by_case(values: xr.DataArray) -> Any:
        return values.transpose(*data, *choices, ...).values.reshape(count, -1)

    names = [name for name in ("expected_error", *part_names(ds), "error_rate") if name in ds]
    values = {name: by_case(ds[name]) for name in names}
    errors = {name: by_case(own) for name in names if (own := error_of(ds, name)) is not None}
    tied, marked = by_case(contending(ds)), [(flag, by_case(flag.cells)) for flag in flags(ds)]
    least, rows, found = np.fmin.reduce(values["expected_error"], axis=1), spaced(count, most), []
    for row, case in zip(rows, cells_at(ds, data, rows), strict=True):
        places = leaders(values["expected_error"][row], tied[row])
        at, (lowest, *rivals) = (row, places[0]), cells_at(ds, choices, places[: MOST_RIVALS + 1])
        estimates = {
            name: Estimate(float(own[at]), float(errors[name][at]) if name in errors else None)
            for name, own in values.items()
        }
        is_largest = (row + 1) % ds.sizes["sample_size"] == 0
        found.append(
            Verdict(
                ds=ds,
                case=case,
                lowest=lowest,
                rivals=rivals,
                tied=len(places) - 1,
                estimates=estimates,
                flags=[flag for flag, cells in marked if cells[at]],
                next_error=np.nan if is_largest else float(least[row + 1]),
            )
        )
    return found
