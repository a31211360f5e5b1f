"""Cells to numbers, under one decimal mark for the whole table."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.arrays import Array
from biasvar.data.tables.cells import Cells, Sheet, Text
from biasvar.data.tables.reading import AmbiguityError, Reading, TableError, listed

_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other} '’\u00a0\u202f\u2009])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class _BadCellError(Exception):
    """Its arguments are the row and column."""


def is_numeric(cell: str) -> bool:
    """Whether a cell looks meant as a number. $5 counts, so that its column is refused and not skipped."""
    return any_number(cell.strip().strip("$€£¥%() \u00a0")) is not None


def number(cell: str, mark: str) -> float | None:
    match = _PATTERNS[mark].fullmatch(cell.strip().replace("−", "-"))
    if not match:
        return None
    value = float((match[0].replace(match[1], "") if match[1] else match[0]).replace(",", "."))
    return value if math.isfinite(value) else None


def any_number(cell: str) -> float | None:
    value = number(cell, ".")
    return number(cell, ",") if value is None else value


def missing_codes(na: Sequence[Any]) -> list[float]:
    return [value for code in na if (value := any_number(str(code))) is not None]


def convert(columns: list[Cells], sheet: Sheet, reading: Reading) -> list[Array]:
    """Each column's numbers, with NaN for missing values."""
    readings: dict[str, list[Array]] = {}
    faults = []
    ready = [plain(cells) for cells in columns]
    for mark in reading.decimal or ".,":
        try:
            readings[mark] = [
                _without_codes(
                    known if known is not None and mark == "." else _parse(cells, mark, j, reading.na),
                    cells,
                    reading.na,
                )
                for j, (cells, known) in enumerate(zip(columns, ready, strict=True))
            ]
        except _BadCellError as fault:
            faults.append(fault.args)
        # 1.234 has a decimal point, unless semicolons hint at a spreadsheet that groups thousands with it.
        unusual = (cells.text for cells, known in zip(columns, ready, strict=True) if known is None)
        if "." in readings and not sheet.semicolons and not any(map(_has_comma, unusual)):
            break

    def content(row: int, column: int) -> str:
        text: Text = columns[column].text
        return str(text[row].as_py()).strip()

    def place(row: int, column: int) -> str:
        return f"row {sheet.lines[row]}, column {columns[column].name} holds {content(row, column)[:40]!r}"

    if not readings:
        row, column = max(faults, key=lambda fault: (not is_numeric(content(*fault)), fault[::-1]))
        cause = _fault(content(row, column), columns[column], reading)
        if row == 0 and not reading.header:
            cause = "which is not a number. If that row is a title or holds names, start it with '# '."
        raise TableError(f"{place(row, column)}, {cause}{_wordy_ends(columns, sheet, reading)}")
    if len(readings) > 1:
        for column, (first, second) in enumerate(zip(*readings.values(), strict=True)):
            for row in np.flatnonzero((first != second) & ~(np.isnan(first) & np.isnan(second)))[:1]:
                choices = [
                    f"{values[column][row]:.12g} with {reading.spell('decimal', mark)}"
                    for mark, values in readings.items()
                ]
                raise AmbiguityError(
                    f"{place(row, column)}, which is ambiguous. It is {', or '.join(choices)}."
                )
    return next(iter(readings.values()))


def _wordy_ends(columns: list[Cells], sheet: Sheet, reading: Reading) -> str:
    """Statistical offices put a second header row above the numbers, and a legend below them."""
    if len(columns) < 2:
        return ""
    has_number = np.zeros(len(sheet.lines), bool)
    for cells in columns:
        digits = pc.match_substring_regex(cells.filled_text(reading.na), r"^\W*\d")
        has_number |= ~np.isnan(cells.values) | pc.fill_null(digits, False).to_numpy(zero_copy_only=False)
    first, last = np.flatnonzero(has_number)[[0, -1]] if has_number.any() else (0, len(has_number))
    ends = {"a second header row": sheet.lines[:first], "a legend or notes": sheet.lines[last + 1 :]}
    found = [f"row {listed(lines.tolist())} ({what}?)" for what, lines in ends.items() if len(lines)]
    return f" There is no number at all in {', nor in '.join(found)}. If so, delete those." if found else ""


def _fault(cell: str, cells: Cells, reading: Reading) -> str:
    if any_number(cell) is not None:
        return "whose decimal mark is not that of the rest. Use one throughout."
    remedy = f"Correct it, without any unit. If it marks a gap, say {reading.spell('na', cell[:40])}"
    if cells.name not in (*reading.outputs.values(), reading.weights, reading.noise, reading.order):
        remedy += f"; if the column holds categories, {reading.spell('categorical', cells.name)}"
    return f"which is not a plain finite number. {remedy}."


def _has_comma(text: Text) -> bool:
    return bool(pc.any(pc.match_substring(text, ",")).as_py())


def _floats(text: Text) -> Array:
    """Arrow rounds exactly, as Python's float does. The default parser of pandas does not."""
    return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))


def plain(cells: Cells) -> Array | None:
    """A column of nothing but plain numbers, which is the usual one, needs no pattern."""
    if cells.text is None:
        return cells.values
    with suppress(pa.ArrowInvalid):
        # A failing cast is slow, so the first rows are tried alone.
        _floats(cells.text[:100])
        values = _floats(cells.text)
        if np.isfinite(values).all():
            return values
    return None


def _parse(cells: Cells, mark: str, column: int, na: Sequence[Any]) -> Array:
    if cells.text is None:
        return cells.values
    text = filled = cells.filled_text(na)
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")
    values = _floats(pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)).copy()
    written = pc.is_valid(text).to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(written & ~np.isfinite(values)).tolist():
        cell = filled[row].as_py()
        if (value := number(cell, mark)) is not None:
            values[row] = value
        elif cell.lower() not in ("-nan", "+nan"):
            raise _BadCellError(row, column)
    return np.where(written, values, cells.values)


def _without_codes(values: Array, cells: Cells, na: Sequence[Any]) -> Array:
    codes = np.array(missing_codes(na))
    if (cells.column.dtype or "").lower() == "float32":
        codes = codes.astype(np.float32)
    return np.where(np.isin(values, codes), np.nan, values) if len(codes) else values
