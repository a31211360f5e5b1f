"""A result as text: one screen, or everything."""

import shlex
import sys
from pathlib import PurePath

import xarray as xr

from biasvar import terminal
from biasvar.analysis import peaks
from biasvar.analysis.verdict import verdicts
from biasvar.report import descent, tables, wording
from biasvar.report.advice import advice
from biasvar.report.cautions import Caution, cautions
from biasvar.report.frame import to_frame
from biasvar.report.setting import coverage, setting
from biasvar.settings.document import file_stem
from biasvar.settings.wording import shortened
from biasvar.study.stored import study_of

SCREEN = 24
"""Lines, of which `run` adds the last."""
MOST_ROWS, FEWEST_ROWS = 5, 2


def show(ds: xr.Dataset, store: str) -> None:
    verdict, lines, found = verdicts(ds)[-1], setting(ds), cautions(ds)
    page = shlex.quote(f"{file_stem(PurePath(store).stem)}.html")
    opening = [
        terminal.wrapped(f"{shortened(study_of(ds)['name'])}: {lines['Grid']}", rest="  "),
        *([_indented(lines["Data"])] if "table_y" in ds else []),
        _digest(ds),
    ]
    answer = [
        _indented(coverage(ds)),
        "",
        terminal.wrapped(wording.headline(verdict)),
        *(
            []
            if verdict.standing.failed
            else [terminal.wrapped(" ".join(each.answer for each in advice(verdict)))]
        ),
        *_descent(ds),
    ]
    commands = [
        f"\nNext: biasvar report {shlex.quote(store)} -o {page}",
        f"      biasvar show {shlex.quote(store)} --all",
    ]
    room = SCREEN - 1 - _height([*opening, *answer, *commands])
    # The table has three lines beside its rows, and gives way to the shortest form of the warnings.
    rows = min(MOST_ROWS, max(FEWEST_ROWS, room - 3 - _height(_warnings(found, 0))))
    table = _table(tables.lowest(ds, rows, simplest=False, known=verdict.standing), "--all")
    terminal.show(
        "\n".join([*opening, table, *answer, *_warnings(found, room - _height([table])), *commands])
    )


def show_all(ds: xr.Dataset) -> None:
    lines = [study_of(ds)["name"]]
    for topic, text in setting(ds).items():
        lines.append(terminal.wrapped(text, f"  {topic:6} " if len(topic) <= 6 else f"  {topic}: ", " " * 9))
    first, *others = (_table(table, "--csv") for table in tables.tables(ds))
    lines += [_digest(ds), first, _indented(coverage(ds)), *others]
    for verdict in verdicts(ds):
        lines += ["", terminal.wrapped(wording.headline(verdict))]
        lines += [] if verdict.standing.failed else [_bullet(str(each)) for each in advice(verdict)]
    curves, total = peaks.curves(ds)
    if curves:
        lines += [
            "\nDouble descent",
            *(terminal.wrapped(descent.figures(curve), "  ", "    ") for curve in curves),
        ]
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
    return (
        []
        if curve is None
        else [terminal.wrapped(f"Double descent at {descent.name(curve)}: {descent.where(curve)}")]
    )


def _warnings(found: list[Caution], room: int) -> list[str]:
    """Every warning is named. They are given in full, in their order, as far as the room allows."""
    if not found:
        return []
    lines = ["\nWarnings (--all says where)" if any(own.cells for own in found) else "\nWarnings"]
    lines += [_bullet(caution.gist) for caution in found]
    for place, caution in enumerate(found, start=1):
        fuller = [*lines[:place], _bullet(caution.text), *lines[place + 1 :]]
        # The first warning is the gravest, and says why fits failed.
        if place == 1 or _height(fuller) <= room:
            lines = fuller
    return lines
