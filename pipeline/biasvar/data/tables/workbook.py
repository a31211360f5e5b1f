"""Tables in spreadsheets, whose cells keep their types."""

import io
import re
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from biasvar.data.tables import header as headers
from biasvar.data.tables import unpack
from biasvar.data.tables.cells import Sheet, folded, of_objects
from biasvar.data.tables.header import Header
from biasvar.data.tables.reading import Reading, TableError
from biasvar.settings.section import suggest

TypedRows = list[tuple[int, Sequence[Any]]]

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

# Calamine gives an error cell as an empty one, and holds every cell up to the farthest.
_ERROR_CELL = re.compile(rb""" t=["']e["']""")
_FAR_CELL = re.compile(rb'<dimension ref="\w+:[A-Z]{3}\d{5,}"')


def open_workbook(content: bytes, wanted: list[str], reading: Reading) -> Sheet:
    sheets, errors_seen = _sheets(content, reading.sheet)
    found = {}
    for name, rows in sheets.items():
        head = rows[: headers.HEADER_WITHIN]
        width = max((len(cells) for _, cells in head), default=0)
        written = [(line, _written(cells) + [""] * (width - len(cells))) for line, cells in head]
        if header := headers.find(written, wanted, reading):
            found[name] = header
    if not found:
        raise headers.not_found(reading)
    best = max(found, key=lambda name: found[name].score)
    if len(rivals := [name for name in found if found[name].score[0] == len(set(map(folded, wanted)))]) > 1:
        raise TableError(
            f"the sheets {', '.join(rivals)} all have these columns. "
            f"Choose with {reading.spell('sheet', best)}, or save one as a file of its own."
        )
    return _sheet(sheets[best], found[best], errors_seen, reading)


def _sheet(rows: TypedRows, header: Header, errors_seen: bool, reading: Reading) -> Sheet:
    notes = headers.check(header, reading)
    below = [row for row in rows if row[0] > header.line]
    marked = [(line, _written(cells)) for line, cells in below if "#" in str(cells[0])]
    comments = dict(row for row in marked if headers.is_comment(row[1], len(header.names), spaced=False))
    data = [row for row in below if row[0] not in comments]
    if not data:
        raise TableError("there are no rows below the header. Check the file.")
    if not errors_seen and (blank := below[-1][0] - below[0][0] + 1 - len(below)):
        notes += (
            f"skipped {blank} rows that are empty or hold only errors, which this format does not tell "
            "apart. Save it as .xlsx to have errors counted as missing values.",
        )
    labels = [str(cells[0]) for _, cells in data]
    if headers.is_total(labels[-1]) and labels.count(labels[-1]) == 1:
        raise headers.total_found(data[-1][0], labels[-1])
    return Sheet(
        header.names,
        cache(lambda i: of_objects(header.names[i], [_cell(cells, i) for _, cells in data])),
        np.array([line for line, _ in data]),
        left_out=headers.left_out(header, list(comments.items()), spaced=False),
        notes=notes,
    )


def _cell(cells: Sequence[Any], i: int) -> Any:
    return cells[i] if i < len(cells) and cells[i] != "" else None


def _written(cells: Sequence[Any]) -> list[str]:
    """Only for finding the header: no number is read from this text."""
    return ["" if c is None else str(c).removesuffix(".0" if isinstance(c, float) else "") for c in cells]


def _filled(rows: Any) -> TypedRows:
    return [
        (line, cells)
        for line, cells in enumerate(rows, 1)
        if any(cell is not None and str(cell).strip() for cell in cells)
    ]


def _sheets(content: bytes, sheet: str | None) -> tuple[dict[str, TypedRows], bool]:
    """Each sheet's filled rows, and whether error cells can be told from empty ones."""
    is_xlsx = needs_openpyxl = False
    for part in unpack.parts(content) if unpack.is_zip(content) else ():
        if b"sheetData" in part:
            is_xlsx = True
            needs_openpyxl |= bool(_ERROR_CELL.search(part) or _FAR_CELL.search(part))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [name for name in book.sheet_names if sheet is None or folded(name) == folded(sheet)]
        if not names:
            raise TableError(f"there is no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        if needs_openpyxl:
            return _with_openpyxl(content, names), True
        grids = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except (CalamineError, OverflowError) as error:
        # A duration too long for Python stops calamine, whether or not its column is used.
        if is_xlsx and isinstance(error, OverflowError):
            return _with_openpyxl(content, names), True
        raise _unreadable(error) from None
    return {name: _filled(grid) for name, grid in grids.items()}, is_xlsx


def _with_openpyxl(content: bytes, names: list[str]) -> dict[str, TypedRows]:
    """Ten times slower than calamine, so only for the workbooks that need it."""
    import openpyxl

    sheets = {}
    with warnings.catch_warnings():
        # It warns of styles and extensions, which play no part here.
        warnings.simplefilter("ignore", UserWarning)
        try:
            for sheet in openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=True
            ).worksheets:
                if sheet.title in names:
                    sheet.reset_dimensions()
                    sheets[sheet.title] = _filled(sheet.iter_rows(values_only=True))
        except (ValueError, TypeError, LookupError, SyntaxError, OSError) as error:
            raise _unreadable(error) from None
    return sheets


def _unreadable(error: Exception) -> TableError:
    return TableError(f"it cannot be opened as a workbook ({error}). Save it again as .xlsx or .csv.")
