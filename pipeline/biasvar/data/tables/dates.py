"""Dates as days since 1970."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Array
from biasvar.data.tables.cells import Cells, Sheet
from biasvar.data.tables.reading import Reading, TableError

_TIME = r"(?:[T ]\s*\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = re.compile(rf"\d{{4}}(?:[-/]\d\d?|([-/.])\d\d?\1\d\d?{_TIME})")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}})({_TIME})")
_IN_WORDS = re.compile(
    rf"(?:(?:\d\d?\.?[- ])?{_MONTH}|{_MONTH} \d\d?,?)[- ]\d{{4}}{_TIME}|\d\d?/\d{{4}}", re.I
)
_QUARTER = re.compile(r"\d{4}-?Q[1-4]", re.I)
_SHORT_YEAR = re.compile(rf"\d\d?([-/. ])(?:\d\d?|{_MONTH})\1\d\d{_TIME}", re.I)
_REMEDY = "Write dates as year-month-day, such as 2024-02-01."


def is_date(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS, _QUARTER, _SHORT_YEAR))


def days(moments: Any) -> Array:
    """Times with a zone count in UTC."""
    naive = pd.DatetimeIndex(moments)
    stamps = (naive if naive.tz is None else naive.tz_convert(None)).as_unit("us").to_numpy()
    return np.asarray((stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def convert(cells: Cells, sheet: Sheet, reading: Reading) -> Array:
    for row in np.flatnonzero(~np.isnan(cells.values))[:1]:
        raise TableError(
            f"row {sheet.lines[row]}, column {cells.name} holds the number {cells.values[row]:g}, "
            f"where a date is needed. {_REMEDY}"
        )
    codes, distinct = pd.factorize(cells.filled_text(reading.na).to_pandas())
    written = list(distinct)

    def place(which: int) -> str:
        return f"row {sheet.lines[np.argmax(codes == which)]}, column {cells.name} holds {written[which]!r}"

    # The whole column settles whether the day or the month comes first.
    day_first = month_first = _parse(written, r"\4-\3-\1\5")
    if any(map(_YEAR_LAST.fullmatch, written)):
        month_first = _parse(written, r"\4-\1-\3\5")
    unread = [np.isnan(values).sum() for values in (day_first, month_first)]
    values = day_first if unread[0] <= unread[1] else month_first
    for which in np.flatnonzero(np.isnan(values))[:1]:
        if _SHORT_YEAR.fullmatch(written[which]):
            raise TableError(f"{place(which)}, which is ambiguous, since its year has two digits. {_REMEDY}")
        raise TableError(
            f"{place(which)}, which is not a date like the rest. {_REMEDY} If it marks a gap, say "
            f"{reading.spell('na', written[which])}; if the column holds categories, "
            f"{reading.spell('categorical', cells.name)}."
        )
    if unread == [0, 0]:
        for which in np.flatnonzero(day_first != month_first)[:1]:
            raise TableError(
                f"{place(which)}, which is ambiguous: the day or the month may come first. {_REMEDY}"
            )
    return np.asarray(np.append(values, np.nan)[codes])


def _parse(written: list[str], reordered: str) -> Array:
    """NaN for what is no date."""
    standard = [match.expand(reordered) if (match := _YEAR_LAST.fullmatch(c)) else c for c in written]
    dated = [cell if _YEAR_FIRST.fullmatch(cell) else None for cell in standard]
    values = days(pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")).copy()
    for which in np.flatnonzero(np.isnan(values)):
        cell = standard[which]
        with suppress(ValueError):
            if _QUARTER.fullmatch(cell):
                values[which] = days([pd.Period(cell, "Q").start_time])[0]
            elif _IN_WORDS.fullmatch(cell):
                values[which] = days([pd.Timestamp(cell)])[0]
            elif dated[which] and " " in cell:
                # The date is read strictly, or pandas would swap a month past 12 with the day.
                date, time = cell.split(maxsplit=1)
                day = pd.to_datetime(date, format="ISO8601").date()
                values[which] = days([pd.Timestamp(f"{day} {time}")])[0]
    return values
