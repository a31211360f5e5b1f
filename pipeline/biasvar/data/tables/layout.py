"""Where the table is in a file: its sheet, delimiter and header row."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from biasvar.data.tables.numbers import TableError, is_numeric
from biasvar.data.tables.options import Options
from biasvar.settings.section import suggest
from biasvar.settings.text import read_bytes, read_text

__all__ = ["Rows", "Sheet", "TableError", "folded", "open_sheet"]

Rows = Iterator[tuple[int, list[str]]]
"""Cells, each row with the number that an editor or spreadsheet shows for it."""

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_HEADER_WITHIN = 200


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: Rows
    semicolons: bool


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").split()).casefold()


def open_sheet(path: Path, names: list[str], options: Options) -> Sheet:
    """Try each sheet or delimiter, and take the one whose header fits the wanted names best."""
    workbook = path.suffix.lower() in _WORKBOOKS
    if options.sheet is not None and not workbook:
        raise TableError("it is a text file, which has no sheets. Remove the sheet option.")
    readings = _sheets(path, options) if workbook else _delimiters(path)
    scored = {key: _best_header(rows(), names) for key, rows in readings.items()}
    key = max(scored, key=lambda key: scored[key][0], default=None)
    if key is None or scored[key][1] is None:
        raise TableError("no table was found. It needs a row of column names with rows of numbers below it.")
    rivals = [other for other, (score, _) in scored.items() if score[0] == len(names)]
    if workbook and len(rivals) > 1:
        raise TableError(
            f"the sheets {', '.join(rivals)} all have these columns. "
            f"Choose with {options.spell('sheet', key)}."
        )
    rows = itertools.islice(readings[key](), scored[key][1], None)
    header = _names(next(rows)[1], spaced=key == " " and not workbook)
    return Sheet(
        header, _checked(rows, header, spaced=key == " " and not workbook), key == ";" and not workbook
    )


def _names(cells: list[str], *, spaced: bool = True) -> list[str]:
    """A header may be written as a comment, as NumPy does."""
    names = [" ".join(cell.split()) for cell in cells]
    if spaced and names[0] == "#":
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def _best_header(rows: Rows, names: list[str]) -> tuple[tuple[int, ...], int | None]:
    """A header has the wanted names and numbers under it, and as many cells as the next row."""
    best: tuple[tuple[int, ...], int | None] = ((0,), None)
    wanted = {folded(name) for name in names}
    try:
        head = [cells for _, cells in itertools.islice(rows, _HEADER_WITHIN)]
    except TableError:
        return best
    for position, (cells, below) in enumerate(itertools.pairwise([*head, []])):
        header = _names(cells)
        found = len(wanted & {folded(cell) for cell in header})
        if found == len(wanted) or (
            sum(map(bool, header)) > 1 and (found or not any(map(is_numeric, header)))
        ):
            score = (found, any(map(is_numeric, below)), len(below) == len(header), len(header))
            if score > best[0] and (found or score[1]):
                best = (score, position)
    return best


def _checked(rows: Rows, header: list[str], *, spaced: bool) -> Rows:
    width = len(header)
    for line, cells in rows:
        if cells[0][:2] == "# " or (spaced and cells[0] == "#"):
            continue
        if len(cells) != width:
            if spaced or "".join(cells[width:]).strip():
                raise TableError(
                    f"row {line} has {len(cells)} cells, but the header has {width}. Put quotes around "
                    "cells that contain the separator, such as numbers with a comma, and fill empty ones."
                )
            cells = (cells + [""] * width)[:width]
        yield line, cells


def _filled(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    return (row for row in rows if row[1] and (row[1][0].strip() or "".join(row[1]).strip()))


def _delimiters(path: Path) -> dict[str, Callable[[], Rows]]:
    text = read_text(path).rstrip("\x1a")

    def reader(delimiter: str) -> Rows:
        lines: Iterable[str] = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))
        if delimiter == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        cells = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            yield from _filled((cells.line_num, row) for row in cells)
        except csv.Error as error:
            raise TableError(
                f"row {cells.line_num} cannot be split into cells ({error}). Check its quotes."
            ) from None

    return {delimiter: partial(reader, delimiter) for delimiter in "\t;,| "}


def _sheets(path: Path, options: Options) -> dict[str, Callable[[], Rows]]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        names = [
            name
            for name in book.sheet_names
            if options.sheet is None or folded(name) == folded(options.sheet)
        ]
        grids = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise TableError(
            f"it cannot be opened as a workbook ({error}). Save it again as .xlsx or .csv."
        ) from None
    if not grids:
        raise TableError(f"there is no sheet {options.sheet!r}. {suggest(options.sheet, book.sheet_names)}")

    def reader(name: str) -> Rows:
        return _filled(
            (line, [str(cell).removesuffix(".0" if isinstance(cell, float) else "") for cell in row])
            for line, row in enumerate(grids[name], 1)
        )

    return {name: partial(reader, name) for name in grids}
