"""All that a result says for one setting of the data, as numbers. `report/` only puts it into words."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis import outlook
from biasvar.analysis.cells import (
    Cell,
    Estimate,
    block_weights,
    choice_dims,
    grid_dims,
    loss_of,
    sampling_of,
    slices,
)
from biasvar.analysis.metrics import as_error
from biasvar.analysis.outlook import Outlook
from biasvar.analysis.paired import TIE, gain_over
from biasvar.analysis.places import Bound, Places, bound_of, places_of
from biasvar.analysis.standing import Standing, case_dims, lowest_cell, standings
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.uncertainty import OF_A_VARIANCE

FEW_BLOCKS = 3
MUCH = 0.2
"""A share of an estimate."""


class Constant(NamedTuple):
    """The prediction that ignores the inputs."""

    error: float
    error_rate: float | None
    gain: Estimate
    """By how much the lowest error is below it."""

    @property
    def side(self) -> int:
        """1 if the model is clearly better, -1 if it is clearly worse, and otherwise 0."""
        clear = abs(self.gain.value) > TIE * (self.gain.se or 0) + 1e-9 * abs(self.error)
        return int(np.sign(self.gain.value)) * clear


class Scored(NamedTuple):
    """What the first score says beside its value."""

    metric: str
    constant: Constant
    """In terms of `as_error`, as is the step."""
    step: Estimate | None
    """What the winner gained since about half the rows."""
    half: int | None
    lowest_loss: Cell | None
    """The cell that the loss would choose, if that is another."""


class FewRows(NamedTuple):
    """So many test rows, or fewer, hold at least this share of the error."""

    rows: int
    share: float


@dataclass(frozen=True)
class Verdict:
    ds: xr.Dataset
    """Every dimension of its grid is a choice with several values, or the sample size."""
    setting: Cell
    """Of the data, where that has several."""
    standing: Standing
    """At the largest sample size that has a result."""
    split: Standing | None
    """The same cell, at the largest sample size at which its error is split."""
    constant: Constant | None
    few_rows: FewRows | None
    variance_in_few_rows: bool
    more_data: Outlook
    averaging: Outlook
    flexibility: Outlook
    overfitted: list[Cell]
    """Other models that lose by their variance alone."""
    reference_gain: float
    scored: Scored | None
    bound: Bound | None

    @property
    def deciding_constant(self) -> Constant | None:
        """By the first score, if there is one."""
        return self.scored.constant if self.scored else self.constant

    @cached_property
    def places(self) -> Places | None:
        """It takes a search, so only those who ask wait for it."""
        return None if self.standing.failed else places_of(self.ds, self.standing.lowest)


def verdicts(ds: xr.Dataset) -> list[Verdict]:
    """For the first and the last setting of the data."""
    ds = ds.squeeze([dim for dim in grid_dims(ds) if ds.sizes[dim] == 1 and dim != "sample_size"])
    settings = list(slices(ds, case_dims(ds)[:-1]))
    return [_verdict(ds.sel(setting), setting) for setting in settings[:: max(1, len(settings) - 1)]]


def _verdict(ds: xr.Dataset, setting: Cell) -> Verdict:
    sizes = ds["sample_size"].values
    working = sizes[ds["expected_error"].notnull().any(choice_dims(ds)).values]
    size = (working if len(working) else sizes)[-1]
    (standing,) = standings(ds.sel(sample_size=[size]), 1)
    curve = ds.sel(standing.lowest).sel(sample_size=slice(size))
    is_split = curve["sample_size"].values[curve["variance"].notnull().values]
    alone = replace(standing, lowest={}, rivals=[], tied=0)
    split = alone if size in is_split else None
    if not split and len(is_split):
        (split,) = standings(curve.sel(sample_size=is_split[-1:]), 1)
    cell = curve.sel(sample_size=size)
    bound = bound_of(curve.sel(sample_size=split.size), cell) if split else None
    evidence = outlook.Evidence(ds, standing, split, bound)
    scored = _scored(evidence) if standing.scores and not standing.failed else None
    if scored and scored.lowest_loss:
        # The advice goes by the loss, which must not credit a change with the gain from another model.
        evidence = outlook.Evidence(curve, alone, split, bound)
    return Verdict(
        scored=scored,
        bound=bound,
        reference_gain=0 if evidence.for_every_question else evidence.reference_gain,
        ds=ds,
        setting=setting,
        standing=standing,
        split=split,
        constant=None if standing.failed else _constant(cell),
        few_rows=_few_rows(cell),
        variance_in_few_rows=split is not None and _variance_in_few_rows(curve.sel(sample_size=split.size)),
        more_data=outlook.more_data(evidence),
        averaging=outlook.averaging(evidence),
        flexibility=outlook.flexibility(evidence),
        overfitted=outlook.overfitted(evidence),
    )


def _scored(evidence: outlook.Evidence) -> Scored:
    standing, half = evidence.standing, evidence.half
    curve = as_error(evidence.ds).sel(standing.lowest)
    now, by_loss = curve.sel(sample_size=standing.size), lowest_cell(evidence.now)
    constant = _constant(now)
    assert constant is not None
    step = None if half is None else outlook.fall(curve.sel(sample_size=half), now)
    return Scored(
        next(iter(standing.scores)), constant, step, half, None if by_loss == standing.lowest else by_loss
    )


def _constant(cell: xr.Dataset) -> Constant | None:
    error = cell["expected_error"].item()
    if "block_constant_error" in cell:
        gain = gain_over(cell, "block_constant_error")
        rate = cell["constant_error_rate"].item() if "constant_error_rate" in cell else None
        return Constant(
            float(np.average(cell["block_constant_error"], weights=block_weights(cell))), rate, gain
        )
    if "table_y" not in cell:
        return None
    # An older store did not score the constant, so the two cannot be paired.
    constant = loss_of(cell).baseline(cell["table_y"].values)
    se = cell.get("expected_error_se", cell["expected_error_sem"]).item()
    return Constant(constant, None, Estimate.even(constant - error, se))


def _has_skewed_rows(cell: xr.Dataset) -> bool:
    """Whether it could. A classifier's error lies in its few misses as a matter of course."""
    return "table_y" in cell and "block_error" in cell and loss_of(cell).answer == "number"


def _few_rows(cell: xr.Dataset) -> FewRows | None:
    """The worst blocks, if they exceed the usual one by far more than Gaussian errors would let them."""
    if not _has_skewed_rows(cell) or not cell["expected_error"] > 0 or cell["heavy_tail"]:
        return None
    errors, sizes = cell["block_error"].values, cell["block_size"].values
    weights = block_weights(cell)
    worst, total = np.argsort(errors)[-FEW_BLOCKS:], errors @ weights
    excess = (errors[worst] - np.median(errors)) @ weights[worst] / total
    rows = int(sizes[worst].sum())
    if rows > 0.1 * sizes.sum() or excess < max(MUCH, 2 * MUCH / sizes.mean() ** 0.5):
        return None
    return FewRows(rows, float(errors[worst] @ weights[worst] / total))


def _variance_in_few_rows(cell: xr.Dataset) -> bool:
    """The blocks' own standard error is about the share of the mean that the largest of them hold."""
    if (
        not _has_skewed_rows(cell)
        or not cell["variance"] > 0.01 * cell["expected_error"]
        or sampling_of(cell).folds == 1
    ):
        return False
    of_blocks = (cell["variance_se"] ** 2 - cell["variance_sem"] ** 2) / OF_A_VARIANCE
    beyond_chance = MUCH**2 * MOST_BLOCKS / cell.sizes["block"]
    return bool(of_blocks > beyond_chance * cell["variance"] ** 2)
