"""Categories as positions in a list of levels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Array, Index
from biasvar.data.table import Column, Level, label
from biasvar.data.tables.cells import LARGEST_EXACT_INTEGER, MISSING, Cells, folded
from biasvar.data.tables.numbers import missing_codes, number

BOOLEANS = {"false": False, "true": True}
# Among words, "none" is an answer, as in none, some and many.
_GAPS = MISSING - {"none"}
_ONLY_AS_TEXT = re.compile(r"0\d+|-?\d{16,}")


def distinct(cells: Cells, na: Sequence[Any]) -> tuple[Index, list[Level | None]]:
    """Each row's position in a list of the values as they are written, where None is a missing value."""
    found: list[Any]
    if cells.column.kind == "category":
        found = list(cells.column.levels)
        codes = np.nan_to_num(cells.values, nan=-1).astype(int)
    else:
        codes, numbers = pd.factorize(cells.values)
        found = [_whole(value) for value in numbers.tolist()]
    if cells.text is not None:
        text_codes, words = pd.factorize(cells.text.to_pandas())
        codes = np.where(text_codes < 0, codes, text_codes + len(found))
        found += words.tolist() if cells.verbatim else map(_tidy, words.tolist())
    gaps = {str(code).strip().lower() for code in na} | (set() if cells.verbatim else _GAPS)
    gap_codes = missing_codes(na)

    def is_gap(value: Level) -> bool:
        return str(value).lower() in gaps or (bool(gap_codes) and number(str(value), ".") in gap_codes)

    return np.where(codes < 0, len(found), codes), [*(None if is_gap(v) else v for v in found), None]


def convert(cells: Cells, na: Sequence[Any]) -> tuple[Column, Array]:
    """The levels come in order of appearance, until `settle` sorts those that remain."""
    codes, found = distinct(cells, na)
    typed = _of_one_type([value for value in found if value is not None], cells.verbatim)
    levels = {level: code for code, level in enumerate(dict.fromkeys(typed.values()))}
    recoded = np.array([np.nan if value is None else levels[typed[value]] for value in found])
    return replace(cells.column, kind="category", levels=tuple(levels)), recoded[codes]


def convert_like(column: Column, cells: Cells, na: Sequence[Any]) -> tuple[Column, Array]:
    """Code new rows by known levels. Levels that were not known are added at the end."""
    codes, found = distinct(cells, na)
    levels = list(column.levels)
    known = {label(level): code for code, level in enumerate(levels)}
    recoded = np.full(len(found), np.nan)
    for which in np.unique(codes):
        if (value := found[which]) is not None:
            level = as_level(value, column.levels)
            if label(level) not in known:
                known[label(level)] = len(levels)
                levels.append(level)
            recoded[which] = known[label(level)]
    return replace(column, levels=tuple(levels)), recoded[codes]


def as_level(value: Any, levels: Sequence[Level]) -> Level:
    """A value in the type of these levels: a file's "7" is a frame's 7, and its "TRUE" is True."""
    written = label(value)
    if not levels or isinstance(levels[0], str):
        return written
    if isinstance(levels[0], bool):
        return (BOOLEANS | {"0": False, "1": True}).get(written.lower(), written)
    return written if (parsed := number(written, ".")) is None else _whole(parsed)


def settle(column: Column, codes: Array) -> tuple[Column, Array]:
    """Keep the levels that occur, and sort them."""
    filled = np.nan_to_num(codes, nan=len(column.levels)).astype(int)
    used = np.flatnonzero(np.bincount(filled, minlength=len(column.levels) + 1)[:-1]).tolist()
    used.sort(key=lambda code: (isinstance(column.levels[code], str), column.levels[code]))
    recoded = np.full(len(column.levels) + 1, np.nan)
    recoded[used] = np.arange(len(used))
    return replace(column, levels=tuple(column.levels[code] for code in used)), recoded[filled]


def is_nearly_unique(codes: Array) -> bool:
    """Whether the values are names or remarks, from which nothing carries over to another row."""
    filled = codes[~np.isnan(codes)]
    count = len(pd.unique(filled))
    return count > 5 and count >= 0.9 * len(filled)


def spelt_alike(levels: Sequence[Level]) -> tuple[str, str] | None:
    """Two levels that differ only in case, spacing or a full stop."""
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str) and (first := seen.setdefault(folded(level).rstrip("."), level)) != level:
            return first, level
    return None


def _tidy(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip())


def _whole(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER else value


def _of_one_type(values: list[Level], verbatim: bool) -> dict[Level, Level]:
    words = [value for value in values if isinstance(value, str)]
    if not words:
        return {value: value for value in values}
    if not verbatim and all(str(value).lower() in BOOLEANS for value in values):
        return {value: BOOLEANS[str(value).lower()] for value in values}
    if not verbatim and all(number(w, ".") is not None and not _ONLY_AS_TEXT.fullmatch(w) for w in words):
        as_numbers = {value: as_level(value, [0]) for value in values}
        # Versions 1.1 and 1.10 are two categories, although they are one number.
        fractions = [level for level in as_numbers.values() if isinstance(level, float)]
        if len(set(fractions)) == len(fractions):
            return as_numbers
    return {value: label(value) for value in values}
