"""Whether more data, averaging or a more flexible model would help. docs/advice.md has the rules.

The constants were fixed on the tuning populations of workflows/benchmarks/advice.py.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    Cell,
    Estimate,
    axes_of,
    bias_name,
    choice_dims,
    estimate_of,
    loss_of,
    model_of,
    rounding,
    sampling_of,
)
from biasvar.analysis.descent import EXACT
from biasvar.analysis.extrapolation import peak_size
from biasvar.analysis.paired import TIE, at_lowest, error_of_gap
from biasvar.analysis.places import Bound
from biasvar.analysis.standing import Standing, by_model, cells_at, contending, lowest_cell

WORTHWHILE = 0.05
"""A change helps if it lowers the error by this share."""
MORE = 4
"""More data is this many times the rows."""
CARRY = (0.8, 1.3)
"""The next two doublings give between these multiples of the last one's fall, on a logarithmic scale."""
DOUBT = 0.5
"""Standard errors by which a gain must clear the threshold. They lean wide, and the rules keep a margin."""
MANY_MEMBERS = (0.1, 0.15)
"""An average of many fits removes between these shares of their variance more than disjoint ones do."""
FLAT, STEEP = 2 * WORTHWHILE, 1 / 3
"""A doubling of flexibility that lowers the error by less is the last to help, and one by more is not."""
CALM = 0.15
"""A variance below this share of the error leaves room for more."""


Answer = Literal["helps", "little", "hurts", "unknown"]
Basis = Literal[
    "failed",
    "exact",
    "wild",
    "noise",
    "one size",
    "settles",
    "peak ahead",
    "curve",
    "unsplit",
    "variance",
    "seeds",
    "runs",
    "halves",
    "bias",
    "tried",
    "edge",
    "interpolates",
    "untried",
    "bound",
]


@dataclass(frozen=True)
class Outlook:
    answer: Answer
    basis: Basis
    """What it rests on, which decides the fields that are set."""
    share: float = math.nan
    """Of the error: the likely gain, or the part that the basis names."""
    step: Estimate | None = None
    """The fall of the error on the step that was measured."""
    size: int = 0
    """The other sample size."""
    cell: Cell | None = None
    """The other model."""


@dataclass(frozen=True)
class Evidence:
    ds: xr.Dataset
    """For one setting of the data."""
    standing: Standing
    split: Standing | None
    bound: Bound | None = None

    @property
    def reference_gain(self) -> float:
        """The share of the error that the reference takes off, if that is clearly worthwhile, and else 0."""
        if self.bound is None or not self.bound.by_reference or not self.bound.bias_at_least > 0:
            return 0
        gain, se = self.bound.gain.value, self.bound.gain.se or 0
        return gain / self.error if gain > max(TIE * se, WORTHWHILE * self.error + DOUBT * se) else 0

    @cached_property
    def now(self) -> xr.Dataset:
        return self.ds.sel(sample_size=self.standing.size)

    @cached_property
    def best(self) -> xr.Dataset:
        return self.now.sel(self.standing.lowest)

    @property
    def error(self) -> float:
        return self.standing.error.value

    @cached_property
    def half(self) -> int | None:
        """The smaller sample size that is nearest to half, of those at which the best model has a result."""
        errors = self.ds["expected_error"].sel(self.standing.lowest).dropna("sample_size")
        sizes = [size for size in errors["sample_size"].values.tolist() if size < self.standing.size]
        return min(sizes, key=lambda size: abs(math.log(2 * size / self.standing.size)), default=None)

    @cached_property
    def settles(self) -> bool:
        """Whether the best model is one like least squares, with at least two rows for each parameter."""
        contender = model_of(self.best, self.ds)
        few = "n_params" in self.best.coords and 2 * self.best["n_params"].item() <= self.standing.size
        return few and all(
            variant.model.settles for variant in contender.variants(table="table_y" in self.ds)
        )

    @cached_property
    def for_every_question(self) -> Outlook | None:
        if self.standing.failed:
            return Outlook("unknown", "failed")
        if not self.error > rounding(self.ds):
            return Outlook("little", "exact")
        if "heavy_tail" in self.standing.flags or "inaccurate" in self.standing.flags:
            return Outlook("unknown", "wild")
        if "risk" in self.best and estimate_of(self.best, "risk").high < WORTHWHILE * self.error:
            return Outlook("little", "noise", self.best["noise"].item() / self.error)
        return None


def _answer(least: float, most: float) -> Answer:
    return "helps" if least >= WORTHWHILE else "little" if most < WORTHWHILE else "unknown"


def fall(first: xr.Dataset, second: xr.Dataset) -> Estimate:
    gap = first["expected_error"].item() - second["expected_error"].item()
    return Estimate.even(gap, error_of_gap(first, second).item())


def more_data(evidence: Evidence) -> Outlook:
    """Every model's last fall is carried on, and the lowest of their forecasts counts."""
    if evidence.for_every_question:
        return evidence.for_every_question
    now, half, size = evidence.now, evidence.half, evidence.standing.size
    peak = peak_size(evidence.best)
    if half is None:
        removable = (1 - 1 / MORE) * evidence.standing.estimates["variance"].low / evidence.error
        if evidence.settles and loss_of(now).quadratic and removable >= WORTHWHILE:
            return Outlook("helps", "settles", evidence.standing.shares["variance"])
        return Outlook("unknown", "one size")
    before = evidence.ds.sel(sample_size=half)
    step = fall(at_lowest(before), evidence.best)
    if step.value < -max(TIE * (step.se or 0), WORTHWHILE / 5 * evidence.error):
        return Outlook("hurts", "peak ahead" if peak >= size else "curve", step=step, size=half)
    if size <= peak <= 2 * MORE * size:
        return Outlook("unknown", "peak ahead", step=step, size=half)
    # No number of rows removes the noise, so the fall is that of the rest.
    noise = now["noise"].values if "noise" in now else 0
    was, left = (np.maximum(side["expected_error"].values - noise, rounding(now)) for side in (before, now))
    doublings = math.log2(size / half)
    slope = np.log(was / left) / doublings
    doubt = DOUBT * error_of_gap(before, now).values / np.maximum(was, left) / doublings
    behind = DOUBT * error_of_gap(now, evidence.best).values
    # Without its noise a simulation's curve may keep its slope, whereas a table's flattens as it nears that.
    least, most = (CARRY[0], 2.0) if "risk" in now else CARRY
    with np.errstate(all="ignore"):
        worst = noise + left * np.exp(-least * (slope - doubt)) + behind
        likely = noise + left * np.exp(-(least + most) / 2 * slope)
        best = noise + left * np.exp(-most * (slope + doubt)) - behind
    # A fall from wild fits, or from a peak, says that they end, and not how the curve goes on.
    calm = ~(before["heavy_tail"] | now["heavy_tail"]).values
    if not (calm & np.isfinite(worst)).any():
        return Outlook("unknown", "wild")
    lowest = [np.where(calm & np.isfinite(worst), own, np.inf) for own in (worst, likely, best)]
    gains = [1 - own.min() / evidence.error for own in lowest]
    dims = [str(dim) for dim in now["expected_error"].dims]
    (winner,) = cells_at(now, dims, np.array([lowest[1].argmin()]))
    stays = now["expected_error"].copy(data=likely).sel(evidence.standing.lowest).item()
    is_overtaken = stays - lowest[1].min() > WORTHWHILE * evidence.error
    return Outlook(
        _answer(gains[0], gains[2]), "curve", gains[1], step, half, winner if is_overtaken else None
    )


def averaging(evidence: Evidence) -> Outlook:
    """The average of fits to disjoint parts of the rows is a bagged model, whose error the split gives."""
    if evidence.for_every_question:
        return evidence.for_every_question
    split, size, error = evidence.split, evidence.standing.size, evidence.error
    if split is None:
        return Outlook("unknown", "unsplit")
    curve = evidence.ds.sel(evidence.standing.lowest)
    at_split = curve.sel(sample_size=split.size)
    if (
        "variance_seed" in at_split
        and (seeds := estimate_of(at_split, "variance_seed")).low >= WORTHWHILE * split.error.value
    ):
        return Outlook("helps", "seeds", seeds.value / split.error.value, size=split.size)
    variance = split.estimates["variance"]
    if sampling_of(curve).runs:
        least, most = ((variance.value + side * DOUBT * (variance.se or 0)) / error for side in (-1, 1))
        return Outlook(_answer(least, most), "runs", split.shares["variance"], size=split.size)
    if variance.value + DOUBT * (variance.se or 0) < WORTHWHILE * error:
        return Outlook("little", "variance", split.shares.get("variance", 0), size=split.size)
    part = split.size if split.size < size else evidence.half
    if part is None or not 1.5 * part <= size <= 4 * part:
        return Outlook("little", "settles") if evidence.settles else Outlook("unknown", "one size")
    smaller = curve.sel(sample_size=part)
    variance, cost = estimate_of(smaller, "variance"), fall(smaller, evidence.best)
    if smaller["heavy_tail"] or math.isnan(variance.value):
        return Outlook("unknown", "wild")
    # Under the other losses, a table's split is already that of an average over many fits to its rows.
    many = "table_y" in smaller and not loss_of(smaller).quadratic
    removed = 1 if many else 1 - part / size
    gain = (removed * variance.value - cost.value) / error
    doubt = DOUBT * math.hypot(removed * smaller["variance_sem"].item(), cost.se or 0) / error
    is_smooth = many or evidence.settles
    least, most = (gain + (0 if is_smooth else extra * variance.value / error) for extra in MANY_MEMBERS)
    return Outlook(_answer(least - doubt, most + doubt), "halves", least, size=part)


def flexibility(evidence: Evidence) -> Outlook:
    """What the study has tried comes before what its bias suggests."""
    if evidence.for_every_question:
        return evidence.for_every_question
    now, best, error = evidence.now, evidence.best, evidence.error
    simpler, more_flexible = _neighbours(now, evidence.standing.lowest)
    edges = [] if more_flexible else [_at_edge(evidence, cell) for cell in simpler]
    if helpful := [edge for edge in edges if edge.answer == "helps"]:
        return helpful[0]
    rivals = more_flexible or [
        cell for cell in _other_models(evidence) if _part_above(evidence, cell) > WORTHWHILE * error
    ]
    tried = [
        (cell, fall(now.sel(cell), best)) for cell in rivals if now["expected_error"].sel(cell).notnull()
    ]
    if tried:
        cell, step = min(tried, key=lambda pair: pair[1].value)
        is_open = DOUBT * (step.se or 0) - step.value >= WORTHWHILE * error and contending(now).sel(cell)
        return Outlook("unknown" if is_open else "little", "tried", step=step, cell=cell)
    # With parameters to count, the error may fall again beyond that point.
    if best.get("train_error", np.inf) <= EXACT * error and not (
        "n_params" in best.coords and best["n_params"] > 0
    ):
        return Outlook("little", "interpolates")
    if evidence.reference_gain:
        return Outlook("helps", "bound", evidence.reference_gain)
    if "bias2" not in best or best["bias2"].isnull():
        if "bias2" in best and evidence.split:
            best = evidence.ds.sel(evidence.standing.lowest).sel(sample_size=evidence.split.size)
            return _by_bias(estimate_of(best, "bias2"), evidence.split)
        is_flat = edges and all(edge.answer == "little" for edge in edges)
        return edges[0] if is_flat else Outlook("unknown", "untried")
    return _by_bias(estimate_of(best, "bias2"), evidence.standing)


def _by_bias(bias: Estimate, standing: Standing) -> Outlook:
    shares, error = standing.shares, standing.error.value
    has_room = bias.low >= 5 * WORTHWHILE * error and abs(shares["variance"]) < shares["bias2"] / 10
    return Outlook("helps" if has_room else _answer(0, bias.high / error), "bias", shares["bias2"])


def _at_edge(evidence: Evidence, simpler: Cell) -> Outlook:
    """The best cell is the most flexible of an axis, and the step to it suggests what the next would give."""
    step, best, split = fall(evidence.now.sel(simpler), evidence.best), evidence.best, evidence.split
    share, doubt = (part / (evidence.error + step.value) for part in (step.value, DOUBT * (step.se or 0)))
    has_room = "bias2" not in best or not estimate_of(best, "bias2").low < 2 * WORTHWHILE * evidence.error
    if share - doubt >= STEEP and has_room and split and split.shares.get("variance", 1) < CALM:
        return Outlook("helps", "edge", share, step, cell=simpler)
    return Outlook("little" if share + doubt < FLAT else "unknown", "edge", share, step, cell=simpler)


def _neighbours(now: xr.Dataset, lowest: Cell) -> tuple[list[Cell], list[Cell]]:
    """The cell half as flexible and the next more flexible one, along each axis on which that is known."""
    simpler: list[Cell] = []
    more_flexible: list[Cell] = []
    for line in _lines(now, lowest):
        levels, cells = zip(*sorted(line, key=lambda entry: entry[0]), strict=True)
        place = cells.index(lowest)
        more_flexible += cells[place + 1 : place + 2]
        # There is no depth beyond no limit, and no penalty below none.
        if levels[-1] not in (0, math.inf):
            own = abs(levels[place])
            simpler += [cells[i] for i in range(place) if not own / 2 < abs(levels[i]) < 2 * own][-1:]
    return simpler, more_flexible


def _lines(now: xr.Dataset, lowest: Cell) -> Iterator[list[tuple[float, Cell]]]:
    """The cells that differ from the lowest along one axis, each with its complexity."""
    if "candidate" not in lowest:
        for dim, axis in axes_of(now).items():
            if dim in lowest and axis.complexity:
                complexity = dict(zip(axis.coordinate.tolist(), axis.complexity, strict=True))
                yield [(complexity[value], lowest | {dim: value}) for value in now[dim].values.tolist()]
        return
    contender = model_of(now["n_failed"].sel(lowest), now)
    labels = np.array(contender.candidates(), object).reshape([len(axis.values) for axis in contender.axes])
    place, present = np.argwhere(labels == lowest["candidate"])[0].tolist(), set(now["candidate"].values)
    for i, axis in enumerate(contender.axes):
        if axis.complexity:
            line = zip(axis.complexity, labels[(*place[:i], slice(None), *place[i + 1 :])], strict=True)
            yield [(complexity, {"candidate": label}) for complexity, label in line if label in present]


def _other_models(evidence: Evidence) -> list[Cell]:
    """Each at its best, if the error is split."""
    if "candidate" not in choice_dims(evidence.now) or evidence.split is None:
        return []
    bests = (lowest_cell(own) for own in by_model(evidence.now).values())
    return [cell for cell in bests if evidence.now["model"].sel(cell) != evidence.best["model"]]


def _part_above(evidence: Evidence, cell: Cell, name: str = "variance") -> float:
    """By how much another cell's part exceeds that of the lowest."""
    assert evidence.split is not None
    return float(
        evidence.ds[name].sel(cell | {"sample_size": evidence.split.size}).item()
        - evidence.split.estimates[name].value
    )


def overfitted(evidence: Evidence) -> list[Cell]:
    """Other models that are clearly worse with about the lowest's bias, unless a simpler setting lost too."""
    found, bias = [], bias_name(evidence.ds)
    for cell in _other_models(evidence):
        excess = _part_above(evidence, cell)
        is_worse = evidence.now["expected_error"].sel(cell).notnull() and cell not in evidence.standing.rivals
        is_simplest = all(min(line, key=lambda own: own[0])[1] == cell for line in _lines(evidence.now, cell))
        if (
            is_worse
            and is_simplest
            and excess > WORTHWHILE * evidence.error
            and _part_above(evidence, cell, bias) < excess / 4
        ):
            found.append(cell)
    return found
