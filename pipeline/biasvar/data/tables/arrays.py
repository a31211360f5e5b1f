"""A `Table` from the arrays, lists and data frames that Python's callers give."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Array
from biasvar.data.raw import Raw, length
from biasvar.data.table import POSITION, Column, Table, input_names
from biasvar.data.tables import columns, doubts, rows, values
from biasvar.data.tables.cells import Cells, Sheet
from biasvar.data.tables.columns import Coded, Kind
from biasvar.data.tables.frames import is_frame, open_frame, to_pandas
from biasvar.data.tables.reading import Missing, Reading, naming, noting, warn
from biasvar.data.tables.rows import Part
from biasvar.errors import InputError
from biasvar.settings.section import suggest


def from_arrays(
    x: Any,
    y: Any,
    *,
    weights: Any = None,
    noise: Any = None,
    groups: Any = None,
    order: Any = None,
    test: tuple[Any, Any] | None = None,
    categorical: Sequence[str | int] = (),
    missing: Missing = "refuse",
    labels: bool = False,
    will_split: bool = False,
    for_studies: bool = False,
    drops_rows: bool = True,
    raw: bool = False,
) -> Table:
    """Every column of x is an input, but for one that `groups` or `weights` names. Rows are paired by
    position. `for_studies` allows several outputs and weights of zero. A `raw` x is kept as it is."""
    several = values.output_names(y) if for_studies else []
    reading = Reading(
        "y",
        more_y=several[1:],
        missing=missing,
        labels=labels and not several,
        will_split=will_split,
        keeps_weightless=for_studies,
        drops_rows=drops_rows,
    )
    given = values.outputs(y, several) | {
        "weights": weights,
        "noise": noise,
        "groups": groups,
        "order": order,
    }
    with noting() as said:
        if raw:
            table = _raw_table(x, given, test, reading)
        else:
            table = _table(x, given, test, categorical, reading)
            doubts.check(table, "x", reading, said)
    return replace(table, notices=tuple(re.sub("^x: ", "In the table, ", text) for text in said))


def _raw_table(x: Any, given: dict[str, Any], test: Any, reading: Reading) -> Table:
    """The rows' positions stand in for the inputs, and are split and drawn like any column."""

    def positions(inputs: Any, first: int) -> Any:
        numbers = first + np.arange(float(length(inputs)))
        if getattr(inputs, "ndim", 1) == 1 and reading.missing != "keep":
            numbers[np.array([pd.api.types.is_scalar(item) and pd.isna(item) for item in inputs], bool)] = (
                np.nan
            )
        return pd.Series(numbers, inputs.index) if isinstance(inputs, pd.Series) else numbers

    for role in (role for role, value in given.items() if isinstance(value, str)):
        raise InputError(f"{role} names a column, but x is no table. Give a value for each row instead.")
    pair = None if test is None else _pair(test)
    table = _table(positions(x, 0), given, pair and (positions(pair[0], length(x)), pair[1]), (), reading)
    return replace(table, columns=(POSITION,), named=False, raw=Raw.of(x, *pair[:1] if pair else ()))


def _pair(test: Any) -> tuple[Any, Any]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise InputError("test must be a pair of inputs and labels. Write test=(x, y).")
    return test[0], test[1]


def _table(
    x: Any, given: dict[str, Any], test: Any, categorical: Sequence[str | int], reading: Reading
) -> Table:
    from_frame, x = is_frame(x), to_pandas(x)
    if getattr(x, "ndim", 0) == 2:
        rows.check_width(x.shape[1] - isinstance(given["groups"], str))
    given = {role: to_pandas(value) for role, value in given.items() if value is not None or role == "y"}
    values.check_pairing({"x": x, **given})
    names = values.names_of(x)
    by_name = {
        role: name
        for role in ("weights", "noise", "groups", "order")
        if isinstance(name := given.get(role), str)
    }
    declared = (
        [categorical] if isinstance(categorical, str) else list(() if categorical is None else categorical)
    )
    if from_frame or declared or by_name or (isinstance(x, pd.Series) and not values.is_numbers(x)):
        x = values.as_pandas(x, names)
        given |= {role: x.iloc[:, _position(name, x)] for role, name in by_name.items()}
        unused = {_position(name, x) for role, name in by_name.items() if role != "order"}
        part = _frame_inputs(x, {_position(column, x) for column in declared}, unused, reading)
    else:
        matrix = values.as_matrix(x, "x")
        part = Part(tuple(map(Column, names or input_names(matrix.shape[1]))), matrix)
    if not part.x.size:
        raise InputError("x is empty. Give at least one row and one column.")
    roles = {role: values.per_row(value, role, len(part.x), reading) for role, value in given.items()}
    part = _complete(replace(part, roles=roles, names=rows.index_of(x)), "x", reading)
    if test is not None:
        tested = _test_part(test, part, names is not None, by_name, reading)
        if reading.keeps_weightless and "weights" in part.roles.keys() - tested.roles.keys():
            warn(
                "x: the test rows have no weights, so each counts once. To weigh them, name a column of both."
            )
        part = rows.join(part, tested)
    return rows.finish(part, reading, named=names is not None, from_frame=from_frame)


def inputs_alone(x: Any) -> Table:
    """A table for its columns' sake. Its labels are 0 and 1 in turn."""
    return _table(
        x, {"y": np.arange(length(x)) % 2.0, "groups": None}, None, (), Reading("y", missing="keep")
    )


def inputs_like(
    x: Any,
    columns: tuple[Column, ...],
    named: bool,
    *,
    missing: Missing = "refuse",
    refuses_unseen: bool = False,
) -> Array:
    """New rows, coded as a fitted model's columns. -> (row, column)"""
    reading = Reading("y", missing=missing)
    part = _inputs_like(to_pandas(x), columns, named, "x", reading)
    for column, known in zip(part.columns, columns, strict=True):
        if refuses_unseen and (unseen := column.levels[len(known.levels) :]):
            raise InputError(f"{column.name} has the further category {unseen[0]!r}. Raise test.size.")
    return rows.for_prediction(_complete(part, "x", reading), columns)


def _position(column: str | int, frame: Any) -> int:
    names = [str(name) for name in frame.columns]
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < len(names):
        return int(column)
    raise InputError(f"x has no column {column!r}. {suggest(column, names)}")


def _frame_inputs(frame: Any, declared: set[int], unused: set[int], reading: Reading) -> Part:
    sheet = open_frame(frame)
    inputs = [i for i in range(len(sheet.header)) if i not in unused]
    wanted: list[tuple[Cells, Kind | Column]] = []
    for i in inputs:
        if i in declared:
            wanted.append((sheet.cells(i), "category"))
            continue
        wanted.append(values.typed(sheet.cells(i), frame.iloc[:, i], reading))
        if wanted[-1][1] == "number" and sheet.cells(i).column.dtype == "category":
            warn(
                f"x: the categories of {sheet.header[i]} are numbers, and are taken as numbers. For a term "
                f"for each, say {reading.spell('categorical', sheet.header[i])}."
            )
    with naming("x"):
        coded = columns.convert(wanted, sheet, reading)
        for i, column in zip(inputs, coded, strict=True):
            columns.check_categories(column, i in declared, "x", reading)
    return _part(coded, sheet)


def _part(coded: list[Coded], sheet: Sheet) -> Part:
    # Column by column in memory, as pandas gives a frame's numbers: sums then round as they do for those.
    x = np.array([values for _, values in coded]).reshape(len(coded), len(sheet.lines)).T
    return Part(tuple(column for column, _ in coded), x)


def _inputs_like(x: Any, known: tuple[Column, ...], named: bool, name: str, reading: Reading) -> Part:
    names = [column.name for column in known]
    if isinstance(x, pd.Series) and len(known) > 1:
        x = x.to_frame().T.infer_objects()
    if isinstance(x, pd.DataFrame):
        x = _by_name(x, names, named, name)
    elif all(column.kind == "number" for column in known):
        matrix = values.as_matrix(x, name)
        matrix = matrix.T if np.ndim(x) == 1 and len(known) > 1 else matrix
        _check_width(matrix.shape[1], names, name)
        return Part(known, matrix)
    else:
        flat = len(known) > 1 and np.asarray(x, object).ndim == 1
        x = values.as_pandas([list(x)] if flat else x, None)
    _check_width(x.shape[1], names, name)
    sheet = open_frame(x.set_axis(names, axis="columns"))
    wanted: list[tuple[Cells, Kind | Column]] = []
    for i, column in enumerate(known):
        cells = sheet.cells(i)
        wanted.append(
            (values.typed(cells, x.iloc[:, i], reading)[0] if column.kind == "number" else cells, column)
        )
    with naming(name):
        return _part(columns.convert(wanted, sheet, reading), sheet)


def _by_name(frame: Any, names: list[str], named: bool, name: str) -> Any:
    own = [str(column) for column in frame.columns]
    absent = [column for column in names if column not in own]
    if own == names:
        return frame
    if not absent:
        for column in (column for column in names if own.count(column) > 1 or names.count(column) > 1):
            raise InputError(f"Several columns are called {column!r}. Rename all but one.")
        return frame.iloc[:, [own.index(column) for column in names]]
    # x1, x2 and so on may stand for positions, unless the frame has one of these names elsewhere.
    misplaced = any(column in names and names.index(column) != i for i, column in enumerate(own))
    if names != input_names(len(names)) or misplaced or (named and len(absent) < len(names)):
        raise InputError(f"{name} has no column {absent[0]!r}. The model takes {', '.join(names)}.")
    if named and len(own) == len(names) and not isinstance(frame.columns, pd.RangeIndex):
        warn(
            f"{name} has the columns {', '.join(own)}, which are taken by position for {', '.join(names)}. "
            "Rename them, or pass an array."
        )
    return frame


def _check_width(width: int, names: list[str], name: str) -> None:
    if width != len(names):
        raise InputError(f"{name} has {width} columns, but the model takes {len(names)}: {', '.join(names)}.")


def _test_part(test: Any, train: Part, named: bool, by_name: dict[str, str], reading: Reading) -> Part:
    x, y = map(to_pandas, _pair(test))
    values.check_pairing({"test x": x, "test y": y})
    part = _inputs_like(x, train.columns, named, "test x", reading)
    if not len(part.x):
        raise InputError("test x is empty. Give at least one row.")
    own = values.names_of(x) or []
    given = {role: x.iloc[:, own.index(c)] for role, c in by_name.items() if is_frame(x) and c in own}
    outputs = [train.roles[role][0].name for role in reading.outputs] if reading.more_y else []
    roles = {
        role: values.per_row(value, role, len(part.x), reading, like=train.roles[role][0])
        for role, value in (values.outputs(y, outputs) | given).items()
    }
    return _complete(replace(part, roles=roles, names=rows.index_of(x)), "test x", reading)


def _complete(part: Part, name: str, reading: Reading) -> Part:
    if reading.missing == "refuse":
        arrays = {name: part.x} | {name[:-1] + role: own[:, None] for role, (_, own) in part.roles.items()}
        for which, array in arrays.items():
            for row, column in np.argwhere(np.isnan(array))[:1]:
                called = f" ({part.columns[column].name})" if which == name else ""
                raise InputError(
                    f"{which} is nan in row {row}, column {column}{called}. Drop or fill such rows, "
                    f"or leave them out with {reading.spell('missing', 'drop')}."
                    + rows.other_remedies(part, reading)
                )
    with naming(name):
        return rows.complete(part, np.arange(len(part.x)), name, reading)
