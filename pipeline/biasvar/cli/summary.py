"""A result as text: one screen, or everything."""

import shlex
import sys
from pathlib import PurePath

import xarray as xr

from biasvar import terminal
from biasvar.analysis import findings, peaks
from biasvar.analysis.cautions import Caution, cautions
from biasvar.analysis.verdicts import verdicts
from biasvar.report import tables
from biasvar.report.frame import to_frame
from biasvar.settings.document import file_stem
from biasvar.settings.wording import shortened
from biasvar.study.stored import study_of

SCREEN = 24
"""Lines, of which `run` adds the last."""
MOST_ROWS = 5


def show(ds: xr.Dataset, store: str) -> None:
    name, found = study_of(ds)["name"], verdicts(ds, MOST_ROWS)
    told = [verdict for verdict in found if verdict.shares][-1:] or found[-1:]
    answer = [
        terminal.wrapped(f"{shortened(name)}: {findings.setting(ds)['Grid']}", rest="  "),
        *([_indented(findings.setting(ds)["Data"])] if "table_y" in ds else []),
        _digest(ds),
        _table(tables.lowest(found, simplest=False), "--all"),
        _indented(findings.coverage(ds)),
        "",
        terminal.wrapped(f"What would help, with {told[0].condition}: {told[0].advice()}"),
        *_descent(ds),
    ]
    page = shlex.quote(f"{file_stem(PurePath(store).stem)}.html")
    commands = [
        f"\nNext: biasvar report {shlex.quote(store)} -o {page}",
        f"      biasvar show {shlex.quote(store)} --all",
    ]
    room = SCREEN - 1 - _height([*answer, *commands])
    terminal.show("\n".join([*answer, *_warnings(cautions(ds), room), *commands]))


def show_all(ds: xr.Dataset) -> None:
    lines = [study_of(ds)["name"]]
    for topic, text in findings.setting(ds).items():
        lines.append(terminal.wrapped(text, f"  {topic:6} " if len(topic) <= 6 else f"  {topic}: ", " " * 9))
    first, *others = (_table(table, "--csv") for table in tables.tables(ds))
    lines += [_digest(ds), first, _indented(findings.coverage(ds)), *others]
    curves, total = peaks.curves(ds)
    if curves:
        lines += ["\nDouble descent", *(terminal.wrapped(curve.figures(), "  ", "    ") for curve in curves)]
    if total > len(curves):
        lines.append(f"  ({len(curves)} of {total:,} curves; biasvar.analysis.double_descent gives them all)")
    if found := cautions(ds):
        lines.append("\nWarnings")
    for caution in found:
        lines += [_bullet(caution.text), *(f"    {line}" for line in caution.cells)]
    terminal.show("\n".join(lines))


def show_csv(ds: xr.Dataset) -> None:
    frame = to_frame(ds)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = frame[name].map(terminal.as_cell)
    frame.to_csv(sys.stdout, index=False, lineterminator="\n", na_rep="nan")


def _digest(ds: xr.Dataset) -> str:
    return f"  Digest {ds.attrs['digest']}"


def _indented(text: str) -> str:
    return terminal.wrapped(text, "  ", "  ")


def _bullet(text: str) -> str:
    return terminal.wrapped(text, "- ", "  ")


def _height(lines: list[str]) -> int:
    return sum(line.count("\n") + 1 for line in lines)


def _table(table: tables.Table, option: str) -> str:
    part = f" ({len(table.rows)} of {table.total:,} rows; {option} gives more)"
    title = table.title + (part if table.total > len(table.rows) else "")
    return f"\n{title}\n{terminal.table(table.header, table.rows)}"


def _descent(ds: xr.Dataset) -> list[str]:
    curve = next((curve for curve in peaks.curves(ds)[0] if curve.has_peak), None)
    return [] if curve is None else [terminal.wrapped(f"Double descent at {curve.name}: {curve.where()}")]


def _warnings(found: list[Caution], room: int) -> list[str]:
    """Every warning is named. They are given in full, in their order, as far as the room allows."""
    if not found:
        return []
    lines = ["\nWarnings (--all names the cells)" if any(own.cells for own in found) else "\nWarnings"]
    lines += [_bullet(caution.gist) for caution in found]
    for place, caution in enumerate(found, start=1):
        fuller = [*lines[:place], _bullet(caution.text), *lines[place + 1 :]]
        # The first warning is the gravest, and says why fits failed.
        if place == 1 or _height(fuller) <= room:
            lines = fuller
    return lines
