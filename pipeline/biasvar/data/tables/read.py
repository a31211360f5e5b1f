"""A file or a data frame as a `Table`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.table import Column, Table, label
from biasvar.data.tables import categories, columns, doubts, rows
from biasvar.data.tables.cells import Cells, Sheet
from biasvar.data.tables.columns import Coded, Kind
from biasvar.data.tables.defaults import default_inputs, without_unreadable
from biasvar.data.tables.frames import is_frame, open_frame
from biasvar.data.tables.header import without_header
from biasvar.data.tables.reading import Reading, TableError, listed, naming, noting, warn
from biasvar.data.tables.rows import Part
from biasvar.data.tables.sources import open_file
from biasvar.errors import InputError


def read_table(source: Any, reading: Reading, test: Any = None) -> Table:
    """`source` and `test` are each a path or a data frame. The rows of `test` come last."""
    if test is not None and reading.test_where:
        raise InputError("The test rows are given twice, by a table and by a column. Give one of the two.")
    name = _name(source, "the table")
    with noting() as said:
        with naming(name):
            wanted = [*_roles(reading).values(), *(reading.x or []), *(reading.test_where or {})]
            part = _first_part(_open(source, wanted, name, reading), name, reading)
        if test is not None:
            known = {role: column for role, (column, _) in part.roles.items()}
            test_name = _name(test, "the test table")
            part = rows.join(part, _part_like(test, part.columns, known, test_name, reading))
        if test is None and is_frame(source):
            part = replace(part, names=rows.index_of(source, part.places))
        table = rows.finish(part, reading, named=True, from_frame=is_frame(source))
        doubts.check(table, name, reading, said)
    return replace(table, notices=tuple(text.replace(f"{name}: ", "In the table, ", 1) for text in said))


def header_of(path: Path, reading: Reading) -> list[str]:
    with naming(path):
        return list(open_file(path, [reading.y], reading).header)


def read_inputs(path: Path, columns: tuple[Column, ...], reading: Reading) -> Array:
    """A file's rows, coded as a fitted model's columns. -> (row, column)"""
    return rows.for_prediction(_part_like(path, columns, {}, _name(path, "x"), reading), columns)


def _name(source: Any, otherwise: str) -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    if not is_frame(source):
        raise InputError(
            f"{otherwise.capitalize()} is of type {type(source).__name__}. "
            "Give a path, or a DataFrame of pandas or polars."
        )
    return otherwise


def _roles(reading: Reading) -> dict[str, str]:
    names = reading.outputs | {"weights": reading.weights, "groups": reading.groups, "order": reading.order}
    names["noise"] = reading.noise
    return {role: name for role, name in names.items() if name is not None}


def _open(source: Any, wanted: list[str], name: str, reading: Reading) -> Sheet:
    sheet = open_frame(source) if is_frame(source) else open_file(Path(source), wanted, reading)
    if not len(sheet.lines):
        raise TableError("there are no rows below the header. Check the table.")
    for column in wanted:
        if reading.header and column.isdigit() and not sheet.matches(column) and not is_frame(source):
            raise TableError(
                f"there is no column {column!r} among {listed(sheet.header)}. "
                f"If the file has no column names, {without_header(reading)}"
            )
        sheet.position(column)
    for note in sheet.notes:
        warn(f"{name}: {note}")
    if sheet.left_out:
        warn(
            f"{name}: dropped {len(sheet.left_out)} rows that look like data, but start with # or stand "
            f"above the header (row {listed(list(sheet.left_out))}). "
            "To use them, remove the # or move them down."
        )
    return sheet


def _first_part(sheet: Sheet, name: str, reading: Reading) -> Part:
    roles = {role: sheet.position(column) for role, column in _roles(reading).items()}
    marks = {sheet.position(column): value for column, value in (reading.test_where or {}).items()}
    declared = {sheet.position(column) for column in reading.categorical}
    if reading.x is None:
        taken = {i for role, i in roles.items() if role != "order"} | set(marks)
        if "order" in roles and columns.looks(sheet.cells(roles["order"]).head(), reading) != "number":
            taken.add(roles["order"])
        inputs = default_inputs(sheet, taken, name, reading)
    else:
        inputs = [sheet.position(column) for column in reading.x]
    if len({*map(roles.get, reading.outputs), *inputs}) < len(inputs) + len(reading.outputs):
        named = ", ".join([*reading.outputs.values(), *(reading.x or [])])
        raise TableError(f"a column is named twice among {named}. Use each once.")

    rows.check_width(len(inputs))
    wanted = [_role(role, sheet.cells(i), i in declared, reading) for role, i in roles.items()]
    cells = {i: sheet.cells(i) for i in inputs}
    kinds: dict[int, tuple[Cells, Kind]] = {
        i: (cells[i], "category" if i in declared else columns.kind_of(cells[i], reading)) for i in inputs
    }
    try:
        coded = columns.convert([*wanted, *kinds.values()], sheet, reading)
    except TableError:
        if reading.x is not None:
            raise
        kinds = without_unreadable(kinds, sheet, name, reading)
        coded = columns.convert([*wanted, *kinds.values()], sheet, reading)
    for i, column in zip(kinds, coded[len(roles) :], strict=True):
        columns.check_categories(column, i in declared, name, reading)
    given = dict(zip(roles, coded, strict=False))
    if marks:
        given["is_test"] = _marked(sheet, marks, reading)
    return _complete(rows.part_of(coded[len(roles) :], given, len(sheet.lines)), sheet, name, reading)


def _role(role: str, cells: Cells, declared: bool, reading: Reading) -> tuple[Cells, Kind]:
    if role == "order":
        return columns.as_order(cells, reading)
    if role == "groups":
        return cells, "category"
    if (
        role == "y"
        and reading.labels
        and not reading.more_y
        and (declared or columns.kind_of(cells, reading) == "category")
    ):
        return cells, "category"
    if role == "y" and declared:
        raise TableError(f"{cells.name} is y, which must hold numbers here. Do not declare it categorical.")
    return cells, "number"


def _marked(sheet: Sheet, marks: dict[int, Any], reading: Reading) -> Coded:
    is_test = np.ones(len(sheet.lines), bool)
    for i, value in marks.items():
        ((column, codes),) = columns.convert([(sheet.cells(i), "category")], sheet, reading)
        written = [label(level) for level in column.levels]
        wanted = label(categories.as_level(value, column.levels))
        if wanted not in written:
            raise TableError(
                f"no row has {value!r} in column {column.name}, so there are no test rows. "
                f"Choose from: {listed(written)}."
            )
        # A row without a mark is on neither side, and so counts as one with a missing value.
        is_test = np.where(np.isnan(codes), np.nan, is_test * (codes == written.index(wanted)))
    return Column(", ".join(sheet.header[i] for i in marks)), is_test.astype(float)


def _part_like(
    source: Any, inputs: tuple[Column, ...], roles: dict[str, Column], name: str, reading: Reading
) -> Part:
    """Further rows, which need the inputs, and y if it is among the roles."""
    needed = [column.name for column in (*inputs, *(roles[role] for role in reading.outputs if roles))]
    with naming(name):
        # The sheet option belongs to the first file.
        sheet = _open(source, needed, name, replace(reading, sheet=None))
        roles = {role: column for role, column in roles.items() if sheet.matches(column.name)}
        wanted: list[tuple[Cells, Kind | Column]] = []
        for role, column in [*roles.items(), *(("x", column) for column in inputs)]:
            cells = sheet.cells(sheet.position(column.name))
            wanted.append((columns.as_order(cells, reading)[0] if role == "order" else cells, column))
        coded = columns.convert(wanted, sheet, reading)
        part = rows.part_of(coded[len(roles) :], dict(zip(roles, coded, strict=False)), len(sheet.lines))
        return _complete(part, sheet, name, reading)


def _complete(part: Part, sheet: Sheet, name: str, reading: Reading) -> Part:
    part = replace(part, dropped=len(sheet.left_out), names=np.asarray(sheet.lines))
    return rows.complete(part, sheet.lines, name, reading)
