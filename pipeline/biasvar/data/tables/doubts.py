"""Warnings about a table that can be read, but whose test errors would mean little."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from biasvar.arrays import Array
from biasvar.data.table import Table
from biasvar.data.tables.reading import Reading, warn

MANY_COPIES = 0.05
"""A share of the rows."""
FEWEST_ROWS = 20
"""Among fewer, whole numbers that all differ are no surprise."""

_RECORD_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|index|idx|no|nr|row|record|serial)[\W_]*$)|[a-z]I[dD]$")


def check(table: Table, source: object, reading: Reading, said: list[str]) -> None:
    """`said` holds the warnings so far."""
    if not reading.will_split:
        return
    if copies := _copies(table):
        remedy = "each set of copies a number, and name those" if table.groups is None else "copies one group"
        warn(
            f"{source}: {copies:,} of {len(table.y):,} rows repeat an earlier one in every input and in "
            f"{table.response.name}. A model is then tested on rows that it has seen, so its error comes out "
            f"too low. If they are duplicates, drop them, or give {remedy} with "
            f"{reading.spell('groups', 'NAME')}."
        )
    for position, name in enumerate(table.names if reading.x is None else ()):
        opening = f"{source}: {name} is used as an input, but looks like"
        if _is_record_number(table, position) and not any(text.startswith(opening) for text in said):
            warn(
                f"{opening} a record number. That tells a model nothing about new rows, and can drown the "
                "other inputs. Leave it out."
            )


def with_advice_on_loss(table: Table, option: str) -> Table:
    """For a table that gets squared error without its user having asked for that."""
    if table.outputs or table.response.kind != "number" or len(pd.unique(table.y)) != 2:
        return table
    text = (
        f"{table.response.name} has only two values, and is scored as an amount, by squared error. "
        f"To score it as two classes, and see how often a model is wrong, say {option}."
    )
    warn(text)
    return replace(table, notices=(*table.notices, text))


def row_hashes(values: Array) -> Array:
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(values, copy=False), index=False))


def _copies(table: Table) -> int:
    """Of rows in another group, or 0 if they are few or could be chance.

    Where inputs have few values, rows agree by chance. Then many also agree in their inputs alone.
    """
    if any(
        len(pd.unique(own)) > (1 - MANY_COPIES) * len(own)
        for own in (table.x[:, 0], table.y.reshape(len(table.y), -1)[:, 0])
    ):
        return 0
    inputs, y = row_hashes(table.x), row_hashes(table.y)
    rows = pd.DataFrame({"inputs": inputs, "y": y})
    distinct = len(rows) - int(rows.duplicated().sum())
    other_label = distinct - len(pd.unique(inputs))
    apart = len(rows) if table.groups is None else len(rows.assign(group=table.groups).drop_duplicates())
    copies = apart - distinct
    is_chance = other_label > min(copies / 4, distinct / 10)
    return copies if copies >= max(2, MANY_COPIES * len(rows)) and not is_chance else 0


def _is_record_number(table: Table, position: int) -> bool:
    """Whole numbers that all differ, and that either are called so or count the rows beside other inputs."""
    column, values = table.columns[position], table.x[:, position]
    if column.kind != "number" or len(values) < FEWEST_ROWS or (values[:100] % 1 > 0).any():
        return False
    if table.order is not None and np.array_equal(values, table.order):
        return False
    if table.named and _RECORD_NAME.search(column.name):
        return len(pd.unique(values)) >= 0.95 * len(values)
    return len(table.columns) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
