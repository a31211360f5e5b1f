"""Text split into cells, by Arrow at a delimiter or by pandas at aligned columns."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from biasvar.arrays import Index, Mask
from biasvar.data.tables.header import Rows
from biasvar.data.tables.reading import TableError

SPACES = " "
ALIGNED = "  "
"""Two or more spaces, so that a cell may hold single ones."""
DELIMITERS = ("\t", ";", ",", "|", SPACES, ALIGNED)
_QUOTED = rb'"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class Grid:
    table: Any
    """An Arrow table of text, with nulls past the end of a short row."""
    lines: Index
    widths: Index

    def where(self, keep: Mask) -> "Grid":
        return self if keep.all() else Grid(self.table.filter(keep), self.lines[keep], self.widths[keep])

    def rows(self, which: Index) -> Rows:
        cells = zip(*(column.to_pylist() for column in self.table.take(which).columns), strict=True)
        return [
            (int(self.lines[i]), list(row[: self.widths[i]])) for i, row in zip(which, cells, strict=True)
        ]


def split(content: bytes, delimiter: str, width: int, after: int = 0) -> Grid:
    """The rows below row `after`. It is fastest where most of them have `width` cells."""
    content, delimiter = _regular(content, delimiter)
    others: dict[int, list[tuple[int, str]]] = defaultdict(list)
    table = _read(content, delimiter, width, others)
    is_regular = np.ones(len(table) + sum(map(len, others.values())), bool)
    is_regular[[line - 1 for rows in others.values() for line, _ in rows]] = False
    own = np.flatnonzero(is_regular) + 1
    start = int(np.searchsorted(own, after, "right"))
    grids = [Grid(table.slice(start), own[start:], np.full(len(own) - start, width))]
    # Arrow takes one width at a time, so the rows of each other width are read by themselves.
    for count, rows in others.items():
        if below := [row for row in rows if row[0] > after]:
            table = _read("\n".join(text for _, text in below).encode() + b"\n", delimiter, count, others={})
            grids.append(Grid(table, np.array([line for line, _ in below]), np.full(len(below), count)))
    if len(grids) == 1:
        return grids[0]
    lines = np.concatenate([grid.lines for grid in grids])
    order = np.argsort(lines, kind="stable")
    table = pa.concat_tables([grid.table for grid in grids], promote_options="default").take(order)
    return Grid(table, lines[order], np.concatenate([grid.widths for grid in grids])[order])


def split_aligned(content: bytes, lines: list[int]) -> Grid:
    """These lines, cut wherever all of them have a space."""
    every = content.splitlines()
    text = b"\n".join(every[line - 1] for line in lines).decode().expandtabs()
    frame = pd.read_fwf(io.StringIO(text), header=None, dtype=str, na_filter=False, infer_nrows=len(lines))
    table = pa.table({str(name): pa.array(frame[name].tolist(), pa.string()) for name in frame})
    return Grid(table, np.array(lines), np.full(len(lines), table.num_columns))


def _regular(content: bytes, delimiter: str) -> tuple[bytes, str]:
    """Arrow knows neither runs of spaces, nor spaces before a quote. What stands in quotes stays as it is."""
    if delimiter in (SPACES, ALIGNED):
        mark = b" " if delimiter == SPACES else b"\t"
        if delimiter == SPACES and b'"' not in content:
            return b"\n".join(b" ".join(line.split()) for line in content.splitlines()) + b"\n", " "
        gaps = rb"\s+" if delimiter == SPACES else rb"\s{2,}|\t"
        gap = re.compile(rb"((?<!\S)%b)|%b" % (_QUOTED, gaps))
        lines = (gap.sub(lambda found: found[1] or mark, line.strip()) for line in content.splitlines())
        return b"\n".join(lines) + b"\n", mark.decode()
    if b'"' in content and b' "' in content:
        content = re.sub(rb"(^|[\r\n%b]) *+(%b)" % (delimiter.encode(), _QUOTED), rb"\1\2", content)
    return content, delimiter


def _read(content: bytes, delimiter: str, width: int, others: dict[int, list[tuple[int, str]]]) -> Any:
    def set_aside(row: Any) -> str:
        others[row.actual_columns].append((row.number, row.text))
        return "skip"

    names = [str(i) for i in range(width)]
    try:
        return csv.read_csv(
            pa.BufferReader(content),
            # Only a single thread knows the rows' numbers.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise TableError(f"it cannot be split into cells ({error}). Check its quotes.") from None
