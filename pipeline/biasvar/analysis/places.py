"""Where a model's error lies, and how much of it is proven to be bias, as a verdict holds them."""

import json
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from biasvar.analysis import by_row, by_segment
from biasvar.analysis.by_row import Outliers
from biasvar.analysis.cells import Cell, Estimate, choice_dims, estimate_of, loss_of
from biasvar.analysis.paired import TIE, gain_over
from biasvar.analysis.standing import by_model, lowest_cell

Kind = Literal["offset", "variance", "other"]
"""What makes most of a segment's excess: predictions that are steadily off, variance, or neither."""


class Bound(NamedTuple):
    """The first two each hold with a confidence of 95%."""

    bias_at_least: float
    noise_at_most: float
    floor: Estimate
    gain: Estimate
    """By how much the reference's error is below the model's, at the largest sample size."""
    by_reference: bool
    """Otherwise the study's own best model stands in."""


def bound_of(at_split: xr.Dataset, at_largest: xr.Dataset) -> Bound | None:
    if "bias2_at_least" not in at_split or at_split["bias2_at_least"].isnull():
        return None
    one_sided = stdtrit(max(at_split.sizes["block"] - 1, 1), 0.95)
    bias, floor = (estimate_of(at_split, name) for name in ("bias2_at_least", "noise_at_most"))
    # The ends of the 95% intervals allow for skew and for few replicates, so they are scaled down.
    scale = one_sided / stdtrit(max(at_split.sizes["block"] - 1, 1), 0.975)
    return Bound(
        bias.value - scale * (bias.value - bias.low),
        floor.value + scale * (floor.high - floor.value),
        floor,
        Estimate.even(-(gain := gain_over(at_largest, "block_noise_at_most")).value, gain.se or 0),
        json.loads(at_split.attrs["noise"])["from"] == "reference",
    )


class Segment(NamedTuple):
    name: str
    share: float
    error_share: float
    error: Estimate
    residual: Estimate | None
    kind: Kind | None
    """None where the error is not split."""


class Places(NamedTuple):
    searched: bool
    segments: list[Segment]
    unstable: tuple[Cell, Outliers] | None
    """Of the best model, or else of the first other one that has such rows."""
    wrong: Outliers | None


def places_of(ds: xr.Dataset, lowest: Cell) -> Places | None:
    if "row_error" not in ds or by_row.rows_size(ds) not in ds["sample_size"]:
        return None
    ds = by_row.require_rows(ds)
    cell, last = ds.sel(lowest), ds.sel(sample_size=by_row.rows_size(ds))
    if cell["row_error"].isnull().all():
        return None
    found = by_segment.found_in(cell)
    others = [lowest_cell(own) for own in by_model(last).values()] if "candidate" in choice_dims(ds) else []
    unstable = ((own, by_row.unstable(ds.sel(own))) for own in (lowest, *others))
    return Places(
        bool(found.attrs["searched"]),
        [_segment(found.isel(segment=i), last.sel(lowest)) for i in range(found.sizes["segment"])],
        next(((own, rows) for own, rows in unstable if rows), None),
        by_row.always_wrong(cell),
    )


def _segment(own: xr.Dataset, whole: xr.Dataset) -> Segment:
    share, error = own["share"].item(), estimate_of(own, "expected_error")
    residual = estimate_of(own, "mean_residual") if "mean_residual" in own else None
    # Against the other rows, whose figures follow from the segment's and the whole's.
    excess = error.value * (1 - share / own["error_share"].item()) / (1 - share)
    of_variance, of_offset = (own["variance"] - whole["variance"]).item() / (1 - share), 0.0
    if residual and abs(residual.value) > TIE * (residual.se or 0) and not loss_of(whole).log_link:
        of_offset = residual.value**2
    elif residual and abs(residual.value) > (TIE + 1) * (residual.se or 0):
        of_offset = excess / 3  # A deviance has other units, so a clear offset counts as it is.
    kind: Kind = "variance" if of_variance > excess / 2 else "offset" if of_offset >= excess / 3 else "other"
    known = kind == "offset" or not np.isnan(of_variance)
    return Segment(
        own["segment"].item(), share, own["error_share"].item(), error, residual, kind if known else None
    )
