"""Charts with a bar for each model, class or segment, at the setting that a verdict speaks of."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis import by_row
from biasvar.analysis.cells import Cell, Estimate, estimate_of, loss_of
from biasvar.analysis.metrics import as_error, for_people
from biasvar.analysis.standing import cells_at, contending
from biasvar.analysis.verdict import Verdict
from biasvar.report import scores
from biasvar.report.flags import flags
from biasvar.report.names import from_the_foot, model_name, plus_minus, rounded, training_size, unless_missing
from biasvar.report.setting import setting
from biasvar.report.style import ALONE, LOOKS
from biasvar.report.wording import has_root
from biasvar.settings.wording import counted

MOST_MODELS, MOST_CLASSES = 6, 8
INTERVAL = "The line at a bar's end is a 95% interval, and a ± is one standard error."


class Bar(NamedTuple):
    name: str
    estimate: Estimate
    text: str
    parts: dict[str, Estimate]
    """By variable, from the foot of the bar. Empty if it is not split."""
    colour: str = ALONE
    mark: str = ""
    flagged: bool = False


class Bars(NamedTuple):
    setting: str
    label: str
    bars: list[Bar]
    caption: str


def ranking(verdict: Verdict, most: int) -> list[Cell]:
    """Best first: all choices if they are few, and else each model's best and the next best of all."""
    last, free = verdict.ds.sel(sample_size=verdict.standing.size), list(verdict.standing.lowest)
    order = np.argsort(as_error(last)["expected_error"].transpose(*free).values, axis=None, kind="stable")
    names = last["model"].values[order] if "candidate" in free else np.zeros(len(order))
    firsts = np.unique(names, return_index=True)[1].tolist()
    others = [place for place in range(min(len(order), most)) if place not in firsts]
    return cells_at(verdict.ds, free, order[sorted([*firsts, *others[: max(0, most - len(firsts))]])])


def name_of(ds: xr.Dataset, choice: Cell) -> str:
    lone = str(ds["candidate"].item()) if "candidate" in ds.coords and not choice else ""
    return (
        model_name(ds, choice)
        or lone
        or setting(ds).get("Model", "").removeprefix("estimator ")
        or "the model"
    )


def _percent(rate: Estimate) -> Estimate:
    return Estimate(100 * rate.value, rate.se and 100 * rate.se, 100 * rate.low, 100 * rate.high)


def _rate(percent: Estimate) -> str:
    """With its interval, which near 0 is too lopsided for a ±."""
    value, low, high = (f"{float(f'{own:.2g}'):g}" for own in (percent.value, percent.low, percent.high))
    return f"{value}% ({low} to {high})" if math.isfinite(percent.value) else ""


def _of_error(ds: xr.Dataset, cell: xr.Dataset, choice: Cell) -> Bar:
    error, names = estimate_of(cell, "expected_error"), from_the_foot(cell)
    parts = {name: estimate_of(cell, name) for name in names} if cell["variance"].notnull() else {}
    return Bar(name_of(ds, choice), error, unless_missing(cell, error), parts, flagged=bool(flags(cell)))


def _measured(verdict: Verdict, cell: xr.Dataset, choice: Cell) -> Bar:
    """By what the headline gives first."""
    bar = _of_error(verdict.ds, cell, choice)
    if verdict.scored:
        own = for_people(cell, verdict.scored.metric)
        return bar._replace(estimate=own, text=unless_missing(cell, own), parts={})
    if loss_of(cell).of_classes:
        own = _percent(estimate_of(cell, "error_rate"))
        return bar._replace(estimate=own, text=_rate(own) or unless_missing(cell, own), parts={})
    return bar


def _measure(verdict: Verdict) -> tuple[str, float | None]:
    """Its label, and the constant's value."""
    ds, constant = verdict.ds, verdict.constant
    if verdict.scored:
        return scores.label(ds, verdict.scored.metric), scores.of_constant(verdict)
    if loss_of(ds).of_classes:
        rate = constant.error_rate if constant else None
        return "wrong answers in 100 (lower is better)", None if rate is None else 100 * rate
    return f"{loss_of(ds).words.error} (lower is better)", constant.error if constant else None


def models(verdict: Verdict) -> Bars:
    ds, standing, words = verdict.ds, verdict.standing, loss_of(verdict.ds).words
    last, (label, constant) = ds.sel(sample_size=standing.size), _measure(verdict)
    judged = verdict.deciding_constant
    # A star would honour a model that a constant matches.
    has_marks = bool(standing.lowest) and not (judged and judged.side < 1)
    close, choices = contending(as_error(last)), ranking(verdict, MOST_MODELS)
    bars = [
        _measured(verdict, last.sel(choice), choice)._replace(
            mark=("☆" if standing.tied else "★") * bool(has_marks and close.sel(choice))
        )
        for choice in choices
    ]
    if constant is not None and math.isfinite(constant):
        by_rate = loss_of(ds).of_classes and not verdict.scored
        name = f"a constant, {'the commonest class' if by_rate else words.constant}"
        exact = Estimate(constant, None, constant, constant)
        bars.append(Bar(name, exact, rounded(constant) + "%" * by_rate, {}, LOOKS["constant"].colour))
    by = f"best {scores.name(ds, verdict.scored.metric)}" if verdict.scored else f"lowest {words.error}"
    among = f"of the {last['n_failed'].size:,} tried"
    marks = (
        f"☆ marks those that are tied for the {by} {among}." if standing.tied else f"★ has the {by} {among}."
    )
    paired = "All met the same data, so two can differ clearly although their intervals overlap."
    root = "The root mean squared error is the root of these figures." * (has_root(ds) and not verdict.scored)
    caption = [scores.meaning(verdict), root, marks * has_marks, INTERVAL, paired * (len(choices) > 1)]
    key = f"; {'☆ is tied for best' if standing.tied else '★ is best'} {among}" * has_marks
    return Bars(f"with {training_size(ds, standing.size)}{key}", label, bars, " ".join(filter(None, caption)))


def split(verdict: Verdict) -> Bars | None:
    if verdict.split is None:
        return None
    ds, size = verdict.ds, verdict.split.size
    cells = ds.sel(sample_size=size)
    bars = [_of_error(ds, cells.sel(choice), choice) for choice in ranking(verdict, MOST_MODELS)]
    return Bars(f"with {training_size(ds, size)}", loss_of(ds).words.error, bars, INTERVAL)


def _subject(verdict: Verdict, size: int) -> str:
    name = model_name(verdict.ds, verdict.standing.lowest)
    return f"{f'for {name} ' * bool(name)}with {training_size(verdict.ds, size)}"


def classes(verdict: Verdict) -> Bars:
    cell = verdict.ds.sel(verdict.standing.lowest | {"sample_size": verdict.standing.size})
    rates, labels = cell["class_error_rate"].values, cell["true_class"].values
    counts, bars = np.bincount(by_row.class_numbers(cell), minlength=len(labels)), []
    for i in np.argsort(-rates, kind="stable")[:MOST_CLASSES]:
        rate = _percent(estimate_of(cell.isel(true_class=i), "class_error_rate"))
        name = f"{labels[i]} ({counted(int(counts[i]), 'row')})"
        bars.append(Bar(name, rate, _rate(rate) or "not tested", {}))
    some = f"These are the {len(bars)} of {len(labels)} classes with the highest rates. "
    caption = some * (len(bars) < len(labels)) + INTERVAL
    return Bars(
        _subject(verdict, verdict.standing.size), "wrong answers in 100 rows of the class", bars, caption
    )


def segments(verdict: Verdict) -> Bars | None:
    if not verdict.places or not verdict.places.segments:
        return None
    ds, size = verdict.ds, by_row.rows_size(verdict.ds)
    whole = estimate_of(ds.sel(verdict.standing.lowest | {"sample_size": size}), "expected_error")
    bars = [
        Bar(f"{own.name} ({own.share:.0%} of the rows)", own.error, plus_minus(own.error), {})
        for own in verdict.places.segments
    ]
    bars.append(Bar("all rows", whole, plus_minus(whole), {}))
    return Bars(_subject(verdict, size), loss_of(ds).words.error, bars, INTERVAL)
