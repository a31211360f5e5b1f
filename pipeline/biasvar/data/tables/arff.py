"""Weka's ARFF. SciPy parses the declarations, and pandas the rows.

SciPy's own reading of rows takes no strings, and ignores surplus values without a word.
"""

import csv
import io
import re
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from biasvar.data.table import Column
from biasvar.data.tables import dates
from biasvar.data.tables.cells import Cells, Sheet, of_text
from biasvar.data.tables.frames import of_series
from biasvar.data.tables.reading import TableError

_START = re.compile(r"(?:\s|%[^\r\n]*[\r\n])*+@relation\s", re.I)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|(?:{_QUOTED}|[^%])*)", re.I)
_IN_QUOTES = re.compile(r"""^(['"])(.*)\1$""")
_QUOTE = re.compile(r"""(?:^|[,\s])(['"])""")


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def open_arff(text: str) -> Sheet:
    stripped = (line.strip() for line in io.StringIO(text, newline=None))
    lines = {number: line for number, line in enumerate(stripped, 1) if line and not line.startswith("%")}
    start = next((number for number, line in lines.items() if line.lower().startswith("@data")), None)
    if start is None:
        raise _unreadable("it has no @data line")
    names, meta = _declarations([line for number, line in lines.items() if number < start])
    rows = {number: line for number, line in lines.items() if number > start}
    if any(line.startswith("{") for line in rows.values()):
        raise TableError("it is sparse ARFF, which is not read. Save it as dense ARFF or CSV.")
    frame = _split(rows, len(names))

    def cells(i: int) -> Cells:
        written = frame[i].str.strip().str.replace(_IN_QUOTES, r"\2", regex=True)
        return _typed(names[i], written.mask(written.isin(["?", ""])), *meta[meta.names()[i]])

    return Sheet(names, cache(cells), np.array(list(rows)))


def _declarations(lines: list[str]) -> tuple[list[str], Any]:
    """The names, and SciPy's account of the types. It takes no names in double quotes, and no comments."""
    from scipy.io import arff

    declared = [found for line in lines if (found := _ATTRIBUTE.match(line))]
    header = "@relation table\n"
    for i, found in enumerate(declared):
        kind = found[2].strip()
        # The rows say which categories there are, so every kind of text is declared alike.
        kind = "{a,b}" if kind.lower() == "string" or kind.startswith("{") else kind
        # SciPy asks for the form of a date, which ARFF lets a file leave out.
        header += f"@attribute a{i} {'date yyyy-MM-dd' if kind.lower() == 'date' else kind}\n"
    header += "@data\n"
    try:
        meta = arff.loadarff(io.StringIO(header))[1]
    except (arff.ArffError, csv.Error, ValueError, NotImplementedError, StopIteration) as error:
        raise _unreadable(error) from None
    if not meta.names() or "relational" in meta.types():
        raise _unreadable("it needs attributes that are numeric, nominal, strings or dates")
    return [re.sub(r"\\(.)", r"\1", _IN_QUOTES.sub(r"\2", found[1])) for found in declared], meta


def _split(rows: dict[int, str], width: int) -> Any:
    """One column more than declared, for a comma at the end of a row."""
    body = "\n".join(rows.values())
    quote = _QUOTE.search(body)
    separator = "," if "," in body or width == 1 else " "
    try:
        frame = pd.read_csv(
            io.StringIO(f"{separator.join('?' * (width + 1))}\n{body}"),
            sep="," if separator == "," else r"\s+",
            header=None,
            dtype=str,
            na_filter=False,
            quotechar=quote[1] if quote else "'",
            escapechar="\\",
            skipinitialspace=True,
            comment="%",
        )[1:]
    except pd.errors.ParserError:
        raise _unreadable(f"a quote is left open, or a row has more than {width} values") from None
    if len(frame) != len(rows):
        raise _unreadable("a quote is left open")
    for row in np.flatnonzero(frame[width].str.strip() != "")[:1]:
        raise TableError(
            f"row {list(rows)[row]} has {width + 1} values, but there are {width} attributes. "
            "Write numbers with a decimal point, and give row weights a column of their own."
        )
    return frame


def _typed(name: str, written: Any, kind: str, date_format: Any) -> Cells:
    if kind == "nominal":
        cells = of_series(name, written.astype("category"))
        return replace(cells, column=Column(name, "category", cells.column.levels))
    if kind == "date":
        moments = pd.to_datetime(written, format=date_format, errors="coerce", utc=True)
        # Dates in another form than the declared one stay text, and are judged only if they are used.
        if moments.isna().equals(written.isna()):
            return Cells(Column(name, "date"), dates.days(moments))
    return of_text(name, pa.array(written, pa.large_string(), from_pandas=True))


def _unreadable(cause: object) -> TableError:
    return TableError(f"it cannot be read as ARFF ({cause}). Correct it, or save it as CSV.")
