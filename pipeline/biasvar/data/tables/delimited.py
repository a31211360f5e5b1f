"""Tables in text: the delimiter, comments, and rows that do not match the header."""

import itertools
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.arrays import Mask
from biasvar.data.tables import header as headers
from biasvar.data.tables.cells import Sheet, Text, bare, of_text
from biasvar.data.tables.grid import ALIGNED, DELIMITERS, SPACES, Grid, split, split_aligned
from biasvar.data.tables.header import Header, Rows
from biasvar.data.tables.numbers import is_numeric
from biasvar.data.tables.reading import Reading, TableError


def open_text(text: str, wanted: list[str], reading: Reading) -> Sheet:
    if text.count("\0", 0, 1000) > 2:
        raise TableError("it is neither text nor a known kind of table. Save it as CSV, in UTF-8.")
    content = text.rstrip("\x1a").encode(errors="replace")
    content += b"" if content.endswith((b"\n", b"\r")) else b"\n"
    delimiter, header = _find_header(content, wanted, reading)
    notes = headers.check(header, reading)
    spaced = delimiter in (SPACES, ALIGNED)
    usual = Counter(len(cells) for _, cells in header.below).most_common(1)
    grid = split(content, delimiter, usual[0][0] if usual else len(header.names), after=header.line)
    if b'"' in content:
        _check_quotes(grid, delimiter, header)
    grid, comments = _without_comments(grid, len(header.names), spaced)
    names = header.names
    if not len(grid.lines):
        raise TableError("there are no rows below the header. Check the file.")
    uneven = bool((grid.widths != len(names)).any())
    if (delimiter == ALIGNED or (spaced and uneven)) and (aligned := _aligned(content, grid, header)):
        names, grid = aligned
    elif header.line and (grid.widths == len(names) + 1).all():
        names, note = _one_name_short(content, grid, header, delimiter, wanted)
        notes += note
    _check_widths(grid, len(names), spaced, reading)
    first = grid.table.column(0)
    if headers.is_total(last := first[-1].as_py()) and pc.sum(pc.equal(first, last)).as_py() == 1:
        raise headers.total_found(grid.lines[-1], last)

    def text_of(i: int) -> Text:
        return grid.table.column(i) if i < grid.table.num_columns else pc.if_else(True, None, first)

    return Sheet(
        names,
        lambda i: of_text(names[i], text_of(i)),
        grid.lines,
        semicolons=delimiter == ";",
        left_out=headers.left_out(header, comments, spaced),
        notes=notes,
    )


def _find_header(content: bytes, wanted: list[str], reading: Reading) -> tuple[str, Header]:
    """Try each delimiter on the first lines, and take the one whose header fits the wanted names best."""
    ends = (line.end() for line in re.finditer(rb"[^\r\n]*[\r\n][\s,;|]*(?<=[\r\n])", content))
    head, found = content[: max(itertools.islice(ends, 2 * headers.HEADER_WITHIN))], {}
    for delimiter in DELIMITERS:
        # Delimiters that do not occur all give the same single column.
        if delimiter in ("\t", SPACES) or delimiter.encode() in head:
            grid = split(head, delimiter, 1)
            rows = grid.rows(np.arange(len(grid.lines)))
            if header := headers.find(rows, wanted, reading, spaced=delimiter in (SPACES, ALIGNED)):
                found[delimiter] = header
    if not found:
        raise headers.not_found(reading)
    if _has_empty_column(found.get("\t"), found.get(SPACES), wanted):
        return "\t", found["\t"]
    # Single spaces explain more files, so wider gaps win only where those do not fit.
    return max(found.items(), key=lambda item: (item[1].score[:3], item[0] != ALIGNED, item[1].score))


def _has_empty_column(tabs: Header | None, spaces: Header | None, wanted: list[str]) -> bool:
    """Taken as spaces, the tabs of an empty column vanish, and row names would pass for the first column."""
    if tabs is None or spaces is None or tabs.names != spaces.names:
        return False
    rows = [cells for _, cells in tabs.below]
    if not rows or any(len(cells) != len(tabs.names) + 1 or not cells[0].strip() for cells in rows):
        return False
    # Two tabs may only align the columns. They do if the column that they would leave empty is wanted.
    empty = {bare(name) for i, name in enumerate(tabs.names, 1) if not any(row[i].strip() for row in rows)}
    labels = [cells[0].strip() for cells in rows]
    return not empty & set(map(bare, wanted)) and _may_be_row_names(pa.array(labels))


def _may_be_row_names(first: Text) -> bool:
    whole = pc.all(pc.utf8_is_digit(first)).as_py()
    words = not any(map(is_numeric, first[:100].to_pylist()))
    return bool(pc.count_distinct(first).as_py() == len(first) and (whole or words))


def _without_comments(grid: Grid, width: int, spaced: bool) -> tuple[Grid, Rows]:
    first = pc.utf8_ltrim_whitespace(grid.table.column(0))
    blank = pc.equal(first, "")
    for column in grid.table.columns[1:]:
        if pc.any(blank).as_py():
            blank = pc.and_(blank, pc.equal(pc.utf8_ltrim_whitespace(pc.fill_null(column, "")), ""))
    keep = ~blank.to_numpy()
    marked = np.flatnonzero(pc.starts_with(first, "#").to_numpy())
    rows = grid.rows(marked) if len(marked) else []
    comments = [row for row in rows if headers.is_comment(row[1], width, spaced)]
    keep[np.searchsorted(grid.lines, [line for line, _ in comments])] = False
    return grid.where(keep), comments


def _check_quotes(grid: Grid, delimiter: str, header: Header) -> None:
    """A quote that is never closed makes one cell of the rows after it."""
    numeric = header.numeric
    for column in grid.table.columns:
        broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        for row in np.flatnonzero(pc.fill_null(broken, False).to_numpy()).tolist():
            for line in column[row].as_py().splitlines()[1:]:
                cells = line.split(delimiter)
                if len(cells) >= len(header.names) and headers.resembles_data(cells, numeric):
                    raise TableError(
                        f"row {grid.lines[row]} opens a quote that takes in the rows after it. "
                        "Close the quote, or remove it."
                    )


def _aligned(content: bytes, grid: Grid, header: Header) -> tuple[list[str], Grid] | None:
    """Aligned columns may have empty cells, and cells with spaces. Each must stand under its own name."""
    if b"  " not in content or b'"' in content:
        return None
    if header.line and (grid.widths == len(header.names) + 1).all():
        # An indented header leaves room for row names, which may reach under its first name.
        indented = content.splitlines()[header.line - 1][:1].isspace()
        if indented and _may_be_row_names(grid.table.column(0)):
            return None
    if not header.line:
        cut = split_aligned(content, grid.lines.tolist())
        return (header.names, cut) if cut.table.num_columns == len(header.names) else None
    cut = split_aligned(content, [header.line, *grid.lines.tolist()])
    names = [" ".join(column[0].as_py().split()) for column in cut.table.columns]
    line = split(content.splitlines()[header.line - 1], ALIGNED, 1).rows(np.arange(1))[0][1]
    apart = headers.uncommented(line, spaced=True)
    # A printed data frame has no name above its first column.
    if (names if names[0] else names[1:]) in (header.names, apart):
        return names, cut.where(cut.lines != header.line)
    wide = split(content, ALIGNED, len(apart), after=header.line)
    wide = wide.where(np.isin(wide.lines, grid.lines))
    return (apart, wide) if len(apart) > 1 and (wide.widths == len(apart)).all() else None


def _one_name_short(
    content: bytes, grid: Grid, header: Header, delimiter: str, wanted: list[str]
) -> tuple[list[str], tuple[str, ...]]:
    """R starts each row with its name, and other programs end each with a delimiter."""
    names = header.names
    first = pc.utf8_trim_whitespace(grid.table.column(0))
    if not _may_be_row_names(first):
        return names, ()
    words = not is_numeric(first[0].as_py())
    start = re.escape(first[0].as_py().encode())
    quoted = bool(re.search(rb'[\r\n]"%b"' % start, content[: 2**20]))
    cause = f"the header has {len(names)} names, but every row has {len(names) + 1} cells"
    remedy = "Add a name for the first column if it holds row names, or else one for the last."
    if _filled(grid.table.column(len(names))).any():
        # Between commas, a bare number and an extra cell are as likely a decimal comma.
        if quoted or words or (delimiter != "," and first[0].as_py() in ("0", "1")):
            return ["", *names], (f"{cause}. The first was taken as the row's name, as R writes it.",)
        raise TableError(
            f"row {grid.lines[0]} has {len(names) + 1} cells, as every row does, but the header has "
            f"{len(names)}. {remedy} Put quotes around numbers with a comma."
        )
    if bare(names[-1]) in map(bare, wanted):
        # With row names this column would be empty, and so could not be wanted.
        return names, ()
    if quoted or not words:
        raise TableError(
            f"{cause}, the last of them empty. That is ambiguous: {names[0]} is the first column, or else "
            f"the second, after row names as R writes them. {remedy}"
        )
    return names, (f"{cause}, the last of them empty, so {names[0]} was taken as the first. {remedy}",)


def _filled(column: Text) -> Mask:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(pc.fill_null(column, "")), "").to_numpy())


def _check_widths(grid: Grid, width: int, spaced: bool, reading: Reading) -> None:
    wrong = grid.widths != width if spaced else np.zeros(len(grid.lines), bool)
    for column in grid.table.columns[width:]:
        wrong |= _filled(column)
    for row in np.flatnonzero(wrong)[:1]:
        message = (
            f"row {grid.lines[row]} has {grid.widths[row]} cells, but "
            f"{'the header has' if reading.header else 'most rows have'} {width}. Put quotes around "
            "cells that contain the separator, such as numbers with a comma, and fill empty ones."
        )
        if reading.header and wrong.all():
            message += f" If no row names every column, {headers.without_header(reading)}"
        raise TableError(message)
