"""Whether a column holds numbers, categories or dates, and its values as such."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from biasvar.arrays import Array
from biasvar.data.table import Column
from biasvar.data.tables import categories, dates, numbers
from biasvar.data.tables.cells import Cells, Sheet, of_objects
from biasvar.data.tables.reading import Reading, TableError, warn

Kind = Literal["number", "category", "date"]
Coded = tuple[Column, Array]

_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]*\s*([^\d\s.,][^\d\s]{0,5})")


def looks(cells: Cells, reading: Reading) -> Kind | Literal["empty", "unusable"]:
    """What most of these cells are."""
    if cells.unusable:
        return "unusable"
    if cells.column.kind != "number":
        return cells.column.kind
    if not reading.na and (plain := numbers.plain(cells)) is not None and not np.isnan(plain).all():
        return "number"
    words = _words(cells, reading)
    typed = int(np.count_nonzero(~np.isnan(cells.values)))
    if not words:
        return "number" if typed else "empty"
    if 2 * (typed + sum(map(numbers.is_numeric, words))) >= typed + len(words):
        return "number"
    return "date" if 2 * sum(map(dates.is_date, words)) > len(words) else "category"


def kind_of(cells: Cells, reading: Reading) -> Kind:
    """The kind of a column that is to be used."""
    found = looks(cells.head(), reading)
    if found == "empty":
        cells = _first_filled(cells, reading)
        found = looks(cells, reading)
    if found == "category" and cells.text is not None and _has_spoilt_numbers(cells.head(), reading):
        return "number"
    return found if found == "category" or found == "date" else "number"


def is_boolean(cells: Cells, reading: Reading) -> bool:
    if cells.column.kind == "category":
        return bool(cells.column.levels) and all(isinstance(level, bool) for level in cells.column.levels)
    words = _words(cells.head(), reading) if numbers.plain(cells.head(1)) is None else []
    return bool(words) and all(word.lower() in categories.BOOLEANS for word in words)


def convert(wanted: list[tuple[Cells, Kind | Column]], sheet: Sheet, reading: Reading) -> list[Coded]:
    """Code each column as a kind, or like a known column. The numbers share one decimal mark."""
    for cells, _ in wanted:
        if cells.unusable:
            raise TableError(
                f"column {cells.name} has the type {cells.unusable}, but must hold real numbers, "
                "categories or dates. Convert it, or leave it out."
            )
    kinds = [how.kind if isinstance(how, Column) else how for _, how in wanted]
    numeric = [_untyped(cells) for (cells, _), kind in zip(wanted, kinds, strict=True) if kind == "number"]
    parsed = iter(numbers.convert(numeric, sheet, reading))
    coded: list[Coded] = []
    for (cells, how), kind in zip(wanted, kinds, strict=True):
        if kind == "number":
            coded.append(
                (how if isinstance(how, Column) else _as_number(cells), _finite(next(parsed), cells, sheet))
            )
        elif kind == "date":
            typed = cells.column.kind == "date"
            column = cells.column if typed else Column(cells.name, "date")
            values = cells.values if typed else dates.convert(_untyped(cells), sheet, reading)
            coded.append((how if isinstance(how, Column) else column, values))
        elif isinstance(how, Column):
            coded.append(categories.convert_like(how, _dates_as_text(cells), reading.na))
        else:
            coded.append(categories.convert(_dates_as_text(cells), reading.na))
    return coded


def check_categories(coded: Coded, declared: bool, source: object, reading: Reading) -> None:
    column, codes = coded
    if column.kind != "category":
        return
    if alike := categories.spelt_alike(column.levels):
        warn(
            f"{source}: column {column.name} has both {alike[0]!r} and {alike[1]!r}, which count as two "
            "categories. If they are one, spell them alike."
        )
    if not categories.is_nearly_unique(codes):
        return
    cause = (
        f"column {column.name} has a different value in nearly every row ({len(column.levels):,} in "
        f"{len(codes):,}), and as a category it takes a term for each."
    )
    if not declared:
        raise TableError(
            f"{cause} Leave it out of the inputs, or insist with {reading.spell('categorical', column.name)}."
        )
    warn(f"{source}: {cause} Leave it out of the inputs unless the model can use it.")


def as_order(cells: Cells, reading: Reading) -> tuple[Cells, Kind]:
    """A column that says which rows come first."""
    column = cells.column
    if column.kind == "category" and column.ordered:
        ranks = [column.categories.index(level) for level in column.levels]
        codes = np.nan_to_num(cells.values, nan=-1).astype(int)
        return Cells(Column(cells.name), np.array([*ranks, np.nan])[codes]), "number"
    cells = _untyped(cells) if column.kind == "category" else cells
    kind = kind_of(cells, reading)
    if kind == "category":
        raise TableError(
            f"column {cells.name} holds text such as {_words(cells, reading)[0][:40]!r}, which gives no "
            "order. Use numbers, or dates such as 2024-02 or 2024-02-01."
        )
    return cells, kind


def _words(cells: Cells, reading: Reading) -> list[str]:
    return [] if cells.text is None else list(pc.drop_null(cells.filled_text(reading.na)).to_pylist())


def _first_filled(cells: Cells, reading: Reading) -> Cells:
    if cells.text is None:
        return cells
    text = pc.drop_null(cells.filled_text(reading.na))[:1000]
    return replace(cells, values=np.full(len(text), np.nan), text=text)


def _has_spoilt_numbers(cells: Cells, reading: Reading) -> bool:
    """Numbers with a unit, or among many marks for a gap, must not pass for categories."""
    words = set(_words(cells, reading))
    units = {match[1] if (match := _WITH_UNIT.fullmatch(word)) else None for word in words}
    if len(words) > 1 and len(units) == 1 and None not in units:
        return True
    numeric = sum(map(numbers.is_numeric, words))
    return numeric + len(np.unique(cells.values[~np.isnan(cells.values)])) > len(words) - numeric


def _as_number(cells: Cells) -> Column:
    """Text that holds numbers is not given back as text."""
    column = cells.column
    if column.dtype in ("bool", "boolean") or (column.kind == "number" and cells.text is None):
        return Column(column.name, dtype=column.dtype)
    if column.dtype == "category" and not any(isinstance(level, str) for level in column.levels):
        return replace(column, kind="number", levels=())
    return Column(column.name)


def _finite(values: Array, cells: Cells, sheet: Sheet) -> Array:
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise TableError(
            f"row {sheet.lines[row]}, column {cells.name} holds {values[row]}, which is not a finite number. "
            "Drop or fill such rows."
        )
    return values


def _untyped(cells: Cells) -> Cells:
    """The values themselves in place of their codes, with booleans as 0 and 1."""
    if cells.column.kind == "date":
        return _dates_as_text(cells)
    if cells.column.kind == "category":
        levels = [int(level) if isinstance(level, bool) else level for level in cells.column.levels]
        own = of_objects(cells.name, [*levels, None])
        codes = np.nan_to_num(cells.values, nan=len(levels)).astype(int)
        return replace(own, values=own.values[codes], text=None if own.text is None else own.text.take(codes))
    if cells.text is not None and is_boolean(cells, Reading("")):
        text = cells.text
        for word, value in categories.BOOLEANS.items():
            text = pc.replace_substring_regex(text, rf"(?i)^\s*{word}\s*$", str(int(value)))
        return replace(cells, text=text)
    return cells


def _dates_as_text(cells: Cells) -> Cells:
    if cells.column.kind != "date":
        return cells
    moments = np.round(cells.values * 86_400e6).astype("datetime64[us]")
    written = np.datetime_as_string(moments, unit="auto").tolist()
    own = of_objects(cells.name, [None if cell == "NaT" else cell for cell in written])
    return replace(own, column=Column(cells.name, dtype=cells.column.dtype))
