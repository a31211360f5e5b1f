"""Numeric columns from tables as people save them."""

import itertools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biasvar.arrays import Array
from biasvar.data.tables import layout, numbers
from biasvar.data.tables.options import Options
from biasvar.errors import BiasvarWarning, InputError
from biasvar.settings.section import suggest

__all__ = ["Columns", "Options", "read_table"]

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Columns:
    names: list[str]
    values: Array  # (row, column)
    dropped: int
    """Rows left out for their missing values."""


def read_table(path: Path, first: list[str], inputs: list[str] | None, options: Options) -> Columns:
    """The columns named in `first`, then the inputs: those named, or else every other numeric column."""
    try:
        return _read(path, first, inputs, options)
    except layout.TableError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path, first: list[str], inputs: list[str] | None, options: Options) -> Columns:
    named = first + (inputs or [])
    sheet = layout.open_sheet(path, named, options)
    head = list(itertools.islice(sheet.rows, 1000))
    if not head:
        raise layout.TableError("there are no rows below the header. Check the file.")
    chosen = [_position(name, sheet.header) for name in named]
    # The weights may be an input as well; the labels may not.
    labels, others = chosen[: min(1, len(first))], chosen[len(first) :]
    if len({*labels, *others}) < len(labels) + len(others):
        raise layout.TableError(f"a column is named twice among {', '.join(named)}. Use each once.")
    if inputs is None:
        chosen += _other_numeric_columns(path, sheet.header, chosen, [cells for _, cells in head])
    names = [sheet.header[i] for i in chosen]
    lines, cells = _gather(itertools.chain(head, sheet.rows), chosen)
    values = numbers.convert(cells, names, lines, sheet.semicolons, options)
    missing = np.isnan(values)
    incomplete = int(missing.any(axis=1).sum())
    if incomplete and (options.missing != "drop" or incomplete == len(values)):
        row, column = np.argwhere(missing)[0]
        raise layout.TableError(
            f"row {lines[row]}, "
            f"column {names[column]} has no value ({incomplete} of {len(values)} rows lack one). "
            f"Fill them in, or leave such rows out with {options.spell('missing', 'drop')}."
        )
    if incomplete:
        warnings.warn(
            f"{path}: dropped {incomplete} of {len(values)} rows with missing values.", BiasvarWarning, 2
        )
        values = values[~missing.any(axis=1)]
    return Columns(names, values, incomplete)


def _position(name: str, header: list[str]) -> int:
    found = [i for i, cell in enumerate(header) if cell == name.strip()]
    found = found or [i for i, cell in enumerate(header) if layout.folded(cell) == layout.folded(name)]
    if not found:
        raise layout.TableError(f"there is no column {name!r}. {suggest(name, filter(None, header))}")
    if len(found) > 1:
        raise layout.TableError(f"{len(found)} columns are called {name!r}. Rename all but one.")
    return found[0]


def _other_numeric_columns(
    path: Path, header: list[str], taken: list[int], rows: list[list[str]]
) -> list[int]:
    others = {
        i: [row[i] for row in rows if not numbers.is_missing(row[i])]
        for i in range(len(header))
        if i not in taken
    }
    numeric = [
        i
        for i, cells in others.items()
        if header[i] and 2 * sum(map(numbers.is_numeric, cells)) >= len(cells) > 0
    ]
    skipped = [
        header[i] or f"column {i + 1}"
        for i, cells in others.items()
        if i not in numeric and (cells or header[i])
    ]
    if not numeric:
        found = f" (not numeric: {', '.join(skipped)})" if skipped else ""
        raise layout.TableError(
            f"no other column holds plain numbers{found}. A fit needs at least one input."
        )
    if skipped:
        warnings.warn(
            f"{path}: not used as inputs, being text, dates, empty or unnamed: {', '.join(skipped)}.",
            BiasvarWarning,
            2,
        )
    return [_position(header[i], header) for i in numeric]


def _gather(rows: layout.Rows, chosen: list[int]) -> tuple[list[int], list[numbers.Text]]:
    """Line numbers and the chosen columns, packed in chunks so that memory stays near the file's size."""
    lines: list[int] = []
    packed: list[list[numbers.Text]] = [[] for _ in chosen]
    while chunk := list(itertools.islice(rows, 512)):
        own_lines, cells = zip(*chunk, strict=True)
        lines += own_lines
        columns = list(zip(*cells, strict=True))
        for pieces, i in zip(packed, chosen, strict=True):
            pieces.append(np.array(columns[i], np.dtypes.StringDType()))
        labels = columns[0]
    # A row of totals has numbers in every used column, and would pass for a measurement.
    if layout.folded(labels[-1]).rstrip(":") in _TOTALS and labels.count(labels[-1]) == 1:
        raise layout.TableError(
            f"row {lines[-1]} is labelled {labels[-1]!r}, so it is not a measurement. Delete it."
        )
    return lines, [np.concatenate(packed.pop(0)) for _ in chosen]
