"""Weka's ARFF, which SciPy parses."""

import csv
import html
import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.tables.cells import Sheet
from biasvar.data.tables.frames import open_frame
from biasvar.data.tables.reading import TableError

_START = re.compile(r"(?:\s|%[^\r\n]*[\r\n])*+@relation\s", re.I)


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def open_arff(text: str) -> Sheet:
    from scipy.io import arff

    # SciPy holds categories as ASCII, and takes an indented keyword or comment for data.
    escaped = text.replace("&", "&amp;").encode("ascii", "xmlcharrefreplace").decode()
    lines = [line.strip() for line in escaped.splitlines()]
    try:
        records, meta = arff.loadarff(io.StringIO("\n".join(lines) + "\n"))
    except NotImplementedError:
        raise TableError(
            "it has string attributes, which the ARFF reader does not take. Remove them, declare them as "
            "nominal, or save the table as CSV."
        ) from None
    except (arff.ArffError, csv.Error, ValueError, IndexError, StopIteration) as error:
        if any(line.startswith("{") for line in lines):
            raise TableError("it is sparse ARFF, which is not read. Save it as dense ARFF or CSV.") from None
        cause = "a row has too few values" if isinstance(error, IndexError) else str(error) or "no @data line"
        raise TableError(f"it cannot be read as ARFF ({cause}). Correct it, or save it as CSV.") from None
    columns = {_name(name): _column(records[name], *meta[name]) for name in meta.names()}
    start = next(i for i, line in enumerate(lines) if line.lower().startswith("@data")) + 1
    numbers = [i + 1 for i in range(start, len(lines)) if lines[i] and not lines[i].startswith("%")]
    for number in numbers:
        _check_width(lines[number - 1], number, len(columns))
    return replace(open_frame(pd.DataFrame(columns)), lines=np.array(numbers))


def _check_width(line: str, number: int, width: int) -> None:
    """SciPy ignores surplus values, so a decimal comma would shift the columns without a word."""
    if line.count(",") >= width:
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "x", line).partition("%")[0].rstrip(", ")
        if (count := unquoted.count(",") + 1) > width:
            raise TableError(
                f"row {number} has {count} values, but there are {width} attributes. "
                "Write numbers with a decimal point, and give row weights a column of their own."
            )


def _name(written: str) -> str:
    return html.unescape(written).strip("'\"")


def _column(values: Any, kind: str, levels: Any) -> Any:
    if kind == "nominal":
        codes = pd.Index(list(dict.fromkeys(levels))).get_indexer(values.astype(str))
        return pd.Categorical.from_codes(codes, [html.unescape(level) for level in dict.fromkeys(levels)])
    return values.astype("datetime64[us]") if kind == "date" else values
