"""A table's columns as its source holds them, before anything is decided about their text."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.arrays import Array, Index
from biasvar.data.table import Column
from biasvar.data.tables.reading import TableError
from biasvar.settings.section import suggest

Text = Any
"""An Arrow array of strings."""

_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "-", "–", "—", "?", ".", *_ERRORS})
LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Cells:
    """One column. Each cell is in `values` if it has a type, in `text` if not, and in neither if missing."""

    column: Column
    values: Array
    text: Text | None = None
    verbatim: bool = False
    """A program wrote the text, so padding and words such as NA are part of a category's name."""
    unusable: str | None = None
    """A type that is no number, category or date. It is refused only if the column is used."""

    @property
    def name(self) -> str:
        return self.column.name

    def head(self, rows: int = 1000) -> "Cells":
        return replace(self, values=self.values[:rows], text=None if self.text is None else self.text[:rows])

    def filled_text(self, na: Sequence[Any]) -> Text:
        """The text without padding, and null wherever it spells a missing value."""
        if self.text is None:
            return pa.nulls(len(self.values), pa.string())
        text = pc.utf8_trim_whitespace(self.text)
        spellings = pa.array([*MISSING, *(str(code).strip().lower() for code in na)], text.type)
        return pc.if_else(pc.is_in(pc.utf8_lower(text), spellings), None, text)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    cells: Callable[[int], Cells]
    """Columns are made on demand, so that an unused one costs nothing and stops nothing."""
    lines: Index
    """Each row's number, as an editor or spreadsheet shows it, or its position in a frame."""
    semicolons: bool = False
    left_out: tuple[int, ...] = ()
    """The numbers of rows that look like data, but are comments or stand above the header."""
    notes: tuple[str, ...] = ()
    """Warnings about how the table was found."""

    def matches(self, name: str) -> list[int]:
        for form in (str, str.strip, folded, bare):
            if found := [i for i, cell in enumerate(self.header) if form(cell) == form(name)]:
                return found
        return []

    def position(self, name: str) -> int:
        found = self.matches(name)
        if not found:
            raise TableError(f"there is no column {name!r}. {suggest(name, filter(None, self.header))}")
        if len(found) > 1:
            raise TableError(f"{len(found)} columns are called {name!r}. Rename all but one.")
        return found[0]


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").split()).casefold()


def bare(name: str) -> str:
    """A name without the mark that makes its header a comment, and without single quotes."""
    return folded(name).lstrip("# ").strip("'") or folded(name)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def of_text(name: str, text: Text) -> Cells:
    return Cells(Column(name), np.broadcast_to(np.nan, len(text)), text)


def of_objects(name: str, objects: Sequence[Any]) -> Cells:
    """Numbers stay as they are. Booleans and dates become text, which loses nothing of them."""
    values = np.full(len(objects), np.nan)
    text: list[str | None] = [None] * len(objects)
    for row, cell in enumerate(objects):
        if _is_exact_number(cell):
            values[row] = cell
        elif cell is not None:
            text[row] = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return Cells(Column(name), values, pa.array(text, pa.string()) if any(text) else None)


def _is_exact_number(cell: Any) -> bool:
    if isinstance(cell, Integral):
        return not isinstance(cell, bool) and abs(int(cell)) <= LARGEST_EXACT_INTEGER
    if isinstance(cell, Decimal) and cell.is_finite() and cell == cell.to_integral_value():
        return abs(cell) <= LARGEST_EXACT_INTEGER
    return isinstance(cell, Real | Decimal)
