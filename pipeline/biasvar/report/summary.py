"""A result as answers: how large the error is, what it is made of, and what would help."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from biasvar import analysis
from biasvar.analysis import findings
from biasvar.analysis.cautions import cautions
from biasvar.analysis.cells import (
    bias_name,
    describe,
    grid_dims,
    independent,
    listed,
    part_names,
    prepared,
    rounded,
    with_error,
)
from biasvar.analysis.findings import shown
from biasvar.analysis.flags import flags
from biasvar.report.advice import advice
from biasvar.report.blocks import Block, Heading, Paragraph, Rows, Text
from biasvar.report.case import Case, cases
from biasvar.settings.wording import counted
from biasvar.study.stored import settings_of

MOST_ROWS = 12


def summary(ds: xr.Dataset) -> str:
    """Say in words and tables how large the error is, what it is made of, and what would help.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.

    Returns
    -------
    str
        Plain text. A notebook shows it as HTML.

    Examples
    --------
    >>> "How much of it is variance?" in biasvar.summary(ds)
    True
    """
    ds = prepared(ds)
    if "sample_size" not in ds.dims and "sample_size" in ds.coords:
        ds = ds.assign({name: own.expand_dims("sample_size") for name, own in ds.items() if _per_cell(name)})
    blocks: list[Block] = [Heading(f"Study: {settings_of(ds).name}")]
    blocks += [Paragraph(f"{topic}: {text}") for topic, text in findings.setting(ds).items()]
    for case in cases(ds):
        if case.title:
            blocks.append(Heading(case.title))
        blocks += _answers(case)
    blocks += [Heading("How far can this be trusted?"), Paragraph(findings.coverage(ds))]
    blocks += [Paragraph(caution.text, caution.cells[:MOST_ROWS]) for caution in cautions(ds)]
    return Text.of(blocks)


def _per_cell(name: Any) -> bool:
    return not str(name).startswith(("table_", "curve_truth"))


def _answers(case: Case) -> Iterator[Block]:
    yield Heading("How large is the error?")
    if case.at(case.standing.lowest)["n_failed"]:
        yield Paragraph("Every cell has failed fits, so there is no error to give. The cause is below.")
        return
    yield Paragraph(_error(case))
    yield from (Heading("How much of it is variance?"), Paragraph(_split(case)))
    if case.standing.lowest:
        yield Heading(
            "Which models really differ?" if "candidate" in case.ds.dims else "Which settings really differ?"
        )
        yield from (Paragraph(_comparison(case)), _table(case))
    yield Heading("What would help?")
    yield from map(Paragraph, advice(case))


def _error(case: Case) -> str:
    lowest, cell = case.standing.lowest, case.at(case.standing.lowest)
    error, whose = float(cell["expected_error"]), f" for {describe(case.ds, lowest)}" * bool(lowest)
    text = (
        f"With {case.amount(case.sizes[-1])}, the {case.loss.words.error} on new data is "
        f"{shown(cell, 'expected_error')}{whose}"
    )
    if case.loss.answer == "number":
        text += f", so a typical miss is about {rounded(error**0.5)}"
    elif case.loss.answer != "class":
        text += f", and the error rate is {shown(cell, 'error_rate')}"
    text += "."
    if rivals := len(case.standing.rivals):
        text += f" This is the lowest estimate, but it is tied with {counted(rivals, 'other')}."
    if "table_y" in case.ds and (baseline := case.loss.baseline(case.ds["table_y"].values)):
        text += f" Always predicting {case.loss.words.constant} would give about {rounded(baseline)}."
    return " ".join([text, *(flag.caveat for flag in flags(cell))])


def _split(case: Case) -> str:
    size = case.split_size
    if size is None:
        return (
            "The training sets are too large to be drawn in disjoint pairs. "
            "Add a sample size of half the pool or less."
        )
    cell, text = case.at(case.standing.lowest, size), ""
    if size != case.sizes[-1]:
        text = (
            "Measuring variance takes two training sets that share no row, "
            f"so it is measured at {size:,}, not {case.sizes[-1]:,}. "
        )
    if not cell["expected_error"] > 0:
        return (
            f"{text}With {case.amount(size)}, "
            f"{'some fits failed' if cell['n_failed'] else 'the fit is exact'}."
        )
    text += f"With {case.amount(size)} the error is {shown(cell, 'expected_error')}. "
    if size != case.sizes[-1]:
        text += "".join(f"{flag.caveat} " for flag in flags(cell))
    if case.loss.answer == "class":
        return text + _split_by_vote(case, cell)
    bias = case.loss.words.bias
    text += (
        f"Of that, {shown(cell, 'variance')} ({case.variance_share:.0%}) is variance, "
        "the part that changes from one training set to the next. "
    )
    if "noise" in cell:
        return (
            f"{text}{bias.capitalize()} is {shown(cell, 'bias2')}, and noise, "
            f"which no model can predict, is {shown(cell, 'noise')}."
        )
    return (
        f"{text}The other {shown(cell, 'bias2_plus_noise')} is {bias} plus noise, "
        "which one table cannot tell apart."
    )


def _split_by_vote(case: Case, cell: xr.Dataset) -> str:
    if "noise" in cell:
        text = (
            f"The best possible rule has an error of {shown(cell, 'noise')}, which is the noise. The "
            f"majority vote of all fits adds {shown(cell, 'bias2')}, the systematic effect. "
        )
    else:
        text = f"The majority vote of all fits has an error of {shown(cell, 'bias2_plus_noise')}. "
    return (
        f"{text}Single fits add {shown(cell, 'variance')} to that, the variance effect. "
        "It is negative if they beat their majority. "
        f"Two fits disagree at {2 * float(cell['instability']):.0%} of the points."
    )


def _comparison(case: Case) -> str:
    lowest, rivals = case.standing
    names, opening = (
        [describe(case.ds, cell) for cell in (lowest, *rivals)],
        f"With {case.amount(case.sizes[-1])},",
    )
    if not rivals:
        return (
            f"{opening} {names[0]} is better than every other, "
            "by more than two standard errors of the difference."
        )
    others = case.ds["variance"].size // len(case.sizes) - len(names)
    failed = ", or failed" * bool(case.ds["n_failed"].sel(sample_size=case.sizes[-1]).any())
    rest = f" The rest are clearly worse{failed}." * bool(others)
    return f"{opening} these are too close to tell apart: {listed(names, 4)}.{rest}"


def _table(case: Case) -> Rows:
    """All cells if they are few, and else each model's best and the next best of all."""
    last = case.ds.sel(sample_size=case.sizes[-1])
    free = list(case.standing.lowest)
    errors = (
        last["expected_error"].squeeze([dim for dim in grid_dims(last) if dim not in free]).fillna(np.inf)
    )
    order = np.argsort(errors.values, axis=None, kind="stable")
    models = last["model"].values[order] if "candidate" in free else np.zeros(len(order))
    firsts = np.unique(models, return_index=True)[1].tolist()
    places = sorted(
        {*firsts, *[i for i in range(len(order)) if i not in firsts][: max(0, MOST_ROWS - len(firsts))]}
    )
    ranked, rows = analysis.rank(last) if independent(last).sizes["replicate"] > 1 else None, []
    for place in places:
        positions = np.unravel_index(order[place], errors.shape)
        cell = {dim: last[dim].values.tolist()[i] for dim, i in zip(free, positions, strict=True)}
        row = [describe(case.ds, cell), shown(case.at(cell), "expected_error"), ""]
        if ranked is not None and place and not case.at(cell)["n_failed"]:
            own = ranked.sel(cell)
            row[-1] = with_error(own["difference"].item(), own["difference_se"].item()) + ", tied" * (
                cell in case.standing.rivals
            )
        if case.split_size:
            row += [shown(case.at(cell, case.split_size), name) for name in ("variance", bias_name(case.ds))]
        sizes = (case.sizes[-1], case.split_size)
        words = {flag.word: None for size in sizes for flag in flags(case.at(cell, size))}
        rows.append([*row, ", ".join(words)])
    header = ["", f"error at {case.sizes[-1]:,}", "above the lowest"]
    if case.split_size:
        parts = part_names(case.ds)
        header += [f"{parts[name]} at {case.split_size:,}" for name in ("variance", bias_name(case.ds))]
    return Rows([*header, ""], rows)
