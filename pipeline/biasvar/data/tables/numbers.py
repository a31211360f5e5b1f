"""Cells to numbers, under one decimal mark for the whole table."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.tables.options import Options

Text = np.ndarray[Any, Any]
"""One column's cells, as NumPy strings."""

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "."}
_OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other} '’\u00a0\u202f\u2009])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}


class TableError(Exception):
    """What is wrong, as a sentence that follows the file's name."""


class _BadCellError(Exception):
    """Its arguments are the row and column."""


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_numeric(cell: str) -> bool:
    """Whether a cell looks meant as a number. $5 counts, so that its column is refused and not skipped."""
    bare = cell.strip().strip("$€£¥%() \u00a0")
    return any(_number(bare, mark) is not None for mark in _PATTERNS)


def _number(cell: str, mark: str) -> float | None:
    match = _PATTERNS[mark].fullmatch(cell.strip().replace("−", "-"))
    if not match:
        return None
    value = float((match[0].replace(match[1], "") if match[1] else match[0]).replace(",", "."))
    return value if math.isfinite(value) else None


def _column(cells: Text, mark: str, column: int) -> Array:
    with suppress(ValueError):
        # Plain numbers, which is nearly always all of them, need no pattern.
        if (np.strings.find(cells, "_") < 0).all() and (
            mark == "." or (np.strings.find(cells, ".") < 0).all()
        ):
            values = (cells if mark == "." else np.strings.replace(cells, ",", ".")).astype(float)
            if not np.isinf(values).any():
                return values
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if (value := _number(cell, mark)) is not None:
            values[row] = value
        elif not is_missing(cell):
            raise _BadCellError(row, column)
    return values


def convert(
    cells: list[Text], names: list[str], lines: list[int], semicolons: bool, options: Options
) -> Array:
    """(row, column), with NaN for missing values."""
    readings, faults = {}, []
    for mark in options.decimal or ".,":
        try:
            readings[mark] = np.column_stack([_column(column, mark, j) for j, column in enumerate(cells)])
        except _BadCellError as fault:
            faults.append(fault.args)
        # 1.234 has a decimal point, unless semicolons hint at a spreadsheet that groups thousands with it.
        if (
            "." in readings
            and not semicolons
            and all((np.strings.find(column, ",") < 0).all() for column in cells)
        ):
            break

    def cell(row: int, column: int) -> str:
        return f"row {lines[row]}, column {names[column]} holds {cells[column][row].strip()[:40]!r}"

    if not readings:
        row, column = max(faults, key=lambda fault: (not is_numeric(cells[fault[1]][fault[0]]), fault[::-1]))
        if any(_number(cells[column][row], mark) is not None for mark in _PATTERNS):
            raise TableError(
                f"{cell(row, column)}, whose decimal mark is not that of the rest. Use one throughout."
            )
        raise TableError(
            f"{cell(row, column)}, which is not a plain finite number. Correct it, without any unit."
        )
    first, *others = readings.values()
    if others and len(differing := np.argwhere((first != others[0]) & ~np.isnan(first))):
        row, column = differing[0]
        choices = [
            f"{readings[mark][row, column]:.12g} with {options.spell('decimal', mark)}" for mark in readings
        ]
        raise TableError(f"{cell(row, column)}, which is ambiguous. It is {', or '.join(choices)}.")
    return first
