"""A result as answers: how large the error is, what it is made of, and what would help."""

from collections.abc import Iterator

import xarray as xr

from biasvar.analysis import rank
from biasvar.analysis.cells import (
    bias_name,
    can_be_paired,
    loss_of,
    prepared,
    statistics_of,
    with_sample_size,
)
from biasvar.analysis.metrics import metrics_of
from biasvar.analysis.verdict import Verdict, verdicts
from biasvar.report import places, scores, tables, wording
from biasvar.report.advice import THRESHOLD, advice
from biasvar.report.bars import ranking
from biasvar.report.blocks import Block, Heading, Paragraph, Rows, Text
from biasvar.report.cautions import cautions
from biasvar.report.flags import flags
from biasvar.report.names import model_name, part_names, shown, with_error
from biasvar.report.setting import coverage, setting
from biasvar.study.stored import settings_of

MOST_ROWS = 12
MOST_SCORES = 3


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
    ds = with_sample_size(prepared(ds))
    blocks: list[Block] = [Heading(f"Study: {settings_of(ds).name}")]
    blocks += [Paragraph(f"{topic}: {text}") for topic, text in setting(ds).items()]
    for verdict in verdicts(ds):
        blocks += _answers(verdict)
    if statistics_of(ds):
        table = tables.statistics(ds, 2 * MOST_ROWS)
        part = f" ({len(table.rows)} of {table.total:,} cells)" * (table.total > len(table.rows))
        blocks += [Heading(table.title + part), Rows(table.header, table.rows)]
    blocks += [Heading("How far can this be trusted?"), Paragraph(f"{coverage(ds)} {THRESHOLD}")]
    blocks += [Paragraph(caution.text, caution.cells[:MOST_ROWS]) for caution in cautions(ds)]
    return Text.of(blocks)


def _answers(verdict: Verdict) -> Iterator[Block]:
    if verdict.setting:
        yield Heading(wording.title(verdict))
    yield from (Heading("How large is the error?"), Paragraph(wording.headline(verdict)))
    if verdict.standing.failed:
        return
    if precision := wording.precision(verdict):
        yield Paragraph(precision)
    yield from (Heading("How much of it is variance?"), Paragraph(wording.split(verdict)))
    if findings := places.where(verdict):
        yield Heading("Where is it?")
        yield from map(Paragraph, findings)
    if verdict.standing.lowest:
        yield Heading(f"Which {'models' if 'candidate' in verdict.ds.dims else 'settings'} really differ?")
        yield from (Paragraph(wording.comparison(verdict)), _table(verdict))
    yield Heading("What would help?")
    yield from (Paragraph(str(each)) for each in advice(verdict))


def _table(verdict: Verdict) -> Rows:
    ds, size, split_size = verdict.ds, verdict.standing.size, verdict.split.size if verdict.split else None
    last, metrics = ds.sel(sample_size=size), metrics_of(ds)[:MOST_SCORES]
    ranked, rows = rank(last) if can_be_paired(last) else None, []
    for place, choice in enumerate(ranking(verdict, MOST_ROWS)):
        cell, above = last.sel(choice), ""
        if ranked is not None and place and not cell["n_failed"]:
            gap = ranked.sel(choice)
            above = with_error(gap["difference"].item(), gap["difference_se"].item())
            above += ", tied" if gap["tied"] else ""
        row, cells = [model_name(ds, choice), shown(cell, "expected_error"), above], [cell]
        if metrics:
            row = [
                row[0],
                scores.shown(cell, metrics[0]),
                above,
                *(scores.shown(cell, m) for m in metrics[1:]),
                row[1],
            ]
        elif split_size is not None:
            cells.append(ds.sel(choice | {"sample_size": split_size}))
            row += [shown(cells[1], name) for name in ("variance", bias_name(ds))]
        rows.append([*row, ", ".join({flag.word: None for each in cells for flag in flags(each)})])
    header = ["", f"error{_at(size)}", "above the lowest"]
    if metrics:
        first, *rest = (scores.name(ds, metric) for metric in metrics)
        header = ["", first + _at(size), "behind the best", *rest, loss_of(ds).words.error]
    elif split_size is not None:
        header += [part_names(ds)[name] + _at(split_size) for name in ("variance", bias_name(ds))]
    return Rows([*header, ""], rows)


def _at(size: int) -> str:
    return f" at {size:,}" if size else ""
