"""From coded columns to a `Table`: missing values, weights of zero, and test rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Array, Index, Mask
from biasvar.data.table import Column, Table
from biasvar.data.tables import categories
from biasvar.data.tables.columns import Coded
from biasvar.data.tables.reading import Reading, TableError, listed, output_roles, warn
from biasvar.errors import InputError

MAX_INPUTS = 100_000
COSTLY_GAPS = 0.1
"""Where gaps cost this share of the rows, there are better remedies than dropping those."""


@dataclass(frozen=True)
class Part:
    """The rows of one source."""

    columns: tuple[Column, ...]
    x: Array  # (row, column)
    roles: dict[str, Coded] = field(default_factory=dict)
    """Whichever of y, weights, groups, order and is_test the source has."""
    dropped: int = 0
    places: Index | None = None
    names: NDArray[Any] | None = None
    """These two are a `Table`'s `places` and `row_names`."""
    given: int = 0
    """How many rows there were, once some are dropped."""

    @property
    def all_places(self) -> Index:
        return np.arange(len(self.x)) if self.places is None else self.places

    def where(self, keep: Mask) -> "Part":
        if keep.all():
            return self
        roles = {role: (column, values[keep]) for role, (column, values) in self.roles.items()}
        names, given = None if self.names is None else self.names[keep], self.given or len(keep)
        return replace(
            self, x=self.x[keep], roles=roles, places=self.all_places[keep], names=names, given=given
        )

    def incomplete(self, reading: Reading) -> Mask:
        gaps = np.zeros(len(self.x), bool) if reading.missing == "keep" else np.isnan(self.x).any(axis=1)
        for _, values in self.roles.values():
            gaps |= np.isnan(values)
        return np.asarray(gaps)


def index_of(source: Any, places: Index | None = None) -> NDArray[Any] | None:
    """The labels of a pandas object's rows, unless they are just its positions."""
    index = getattr(source, "index", None)
    if not isinstance(index, pd.Index) or index.equals(pd.RangeIndex(len(index))):
        return None
    index = index if places is None else index[places]
    return np.asarray(
        index
        if index.dtype == np.int64
        else index.to_flat_index().astype(str).to_numpy(object, na_value="nan")
    )


def check_width(inputs: int) -> None:
    if inputs > MAX_INPUTS:
        raise InputError(f"There are {inputs:,} inputs, past the limit of {MAX_INPUTS:,}. Use fewer columns.")


def other_remedies(part: Part, reading: Reading) -> str:
    """Further sentences for a message about gaps, if those in the inputs cost many rows."""
    gaps, total = np.isnan(part.x), len(part.x)
    labelled = ~part.incomplete(replace(reading, missing="keep"))
    counts = gaps.sum(axis=1)
    if reading.missing == "keep" or (labelled & (counts > 0)).sum() < COSTLY_GAPS * total:
        return ""
    text, saved = "", gaps[labelled & (counts == 1)].sum(axis=0)
    if len(part.columns) > 1 and saved.any():
        kept = int((labelled & (counts == 0)).sum() + saved.max())
        share = f"all {total:,}" if kept == total else f"{kept:,} of the {total:,}"
        text = f" Leaving out {part.columns[saved.argmax()].name} keeps {share} rows."
    if reading.will_split:
        text += f" For an estimator that takes gaps, say {reading.spell('missing', 'keep')}."
    return text


def part_of(inputs: list[Coded], roles: dict[str, Coded], rows: int) -> Part:
    x = np.column_stack([values for _, values in inputs]) if inputs else np.empty((rows, 0))
    return Part(tuple(column for column, _ in inputs), x, roles)


def complete(part: Part, lines: Index, source: object, reading: Reading) -> Part:
    """Refuse the rows that lack a value, or drop and count them."""
    gaps = part.incomplete(reading)
    count = int(gaps.sum())
    if not count:
        return part
    needed = list(part.roles.values())
    needed += [] if reading.missing == "keep" else zip(part.columns, part.x.T, strict=True)
    lacking = {column.name: values for column, values in needed if np.isnan(values).any()}
    if reading.missing == "refuse" or count == len(gaps) or not reading.drops_rows:
        row = int(gaps.argmax())
        name = next(name for name, values in lacking.items() if np.isnan(values[row]))
        remedy = f"Fill them in, or leave such rows out with {reading.spell('missing', 'drop')}."
        if not reading.drops_rows:
            remedy = "Fill them in, or leave such rows out of everything."
        elif count == len(gaps):
            remedy = f"Fill them in, or do without the columns that have gaps: {listed(list(lacking))}."
        raise TableError(
            f"row {lines[row]}, column {name} has no value ({count} of {len(gaps)} rows lack one). {remedy}"
            + other_remedies(part, reading)
        )
    warn(
        f"{source}: dropped {count} of {len(gaps)} rows with missing values, in {listed(list(lacking))}."
        + other_remedies(part, reading)
    )
    return replace(part.where(~gaps), dropped=part.dropped + count)


def join(train: Part, test: Part) -> Part:
    """The test part was coded like the other, so its categories start with the same levels."""
    rows = len(test.x)
    roles = {"is_test": (Column("test"), np.repeat([0.0, 1.0], [len(train.x), rows]))}
    for role, (column, values) in train.roles.items():
        column, own = test.roles.get(role) or (column, _stand_in(role, values, rows))
        roles[role] = (column, np.concatenate([values, own]))
    places = np.append(train.all_places, (train.given or len(train.x)) + test.all_places)
    called = [part.all_places if part.names is None else part.names for part in (train, test)]
    names = np.array([*map(str, called[0]), *(f"{name} of the test rows" for name in called[1])], object)
    x = np.concatenate([train.x, test.x])
    return Part(
        test.columns, x, roles, train.dropped + test.dropped, places, names, train.given or len(train.x)
    )


def _stand_in(role: str, known: Array, rows: int) -> Array:
    """Test rows that do not say otherwise weigh 1, are each a group, and come last."""
    if role == "weights":
        return np.ones(rows)
    if role == "noise":
        raise InputError(
            "The noise is not given for the test rows. Name a column that they have, or give a number."
        )
    return np.asarray(known.max() + 1 + (np.arange(rows) if role == "groups" else np.zeros(rows)))


def finish(part: Part, reading: Reading, *, named: bool, from_frame: bool) -> Table:
    check_width(len(part.columns))
    if "weights" in part.roles:
        weights = part.roles["weights"][1]
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"The weights go down to {weights.min():g}. They must not be negative, nor all zero."
            )
        # A row of weight zero is no observation: it must neither be scored nor count as a degree of freedom.
        part = part if reading.keeps_weightless else part.where(weights != 0)
    if "noise" in part.roles and (least := part.roles["noise"][1].min()) < 0:
        raise InputError(f"The noise goes down to {least:g}. It is a variance, and cannot be negative.")
    columns, x = list(part.columns), part.x
    for i, column in enumerate(columns):
        if column.kind == "category":
            columns[i], x[:, i] = categories.settle(column, x[:, i])
    response, y = part.roles["y"]
    if response.kind == "category":
        response, y = categories.settle(response, y)
    outputs = [part.roles[role] for role in output_roles(len(part.roles)) if role in part.roles]
    names = tuple(column.name for column, _ in outputs) if len(outputs) > 1 else ()
    if names:
        response, y = Column(listed(list(names), 4)), np.column_stack([values for _, values in outputs])
    if (np.abs(x) > 1e70).any() or (np.abs(y) > 1e70).any():
        raise InputError("The data hold values above 1e70, whose products overflow. Rescale them.")
    given = {role: values for role, (_, values) in part.roles.items()}
    is_test = given["is_test"] == 1 if "is_test" in given else None
    if is_test is not None and (is_test.all() or not is_test.any()):
        raise InputError(
            f"No {'training' if is_test.any() else 'test'} rows are left. "
            "Check which rows are marked for the test, and their missing values and weights."
        )
    return Table(
        columns=tuple(columns),
        x=x,
        response=response,
        y=y,
        weights=given.get("weights"),
        groups=pd.factorize(given["groups"])[0] if "groups" in given else None,
        order=given.get("order"),
        is_test=is_test,
        named=named,
        from_frame=from_frame,
        dropped=part.dropped,
        outputs=names,
        noise=given.get("noise"),
        places=part.places,
        given=part.given,
        sorted_groups=categories.settle(*part.roles["groups"])[1]
        if "groups" in given and is_test is None
        else None,
        row_names=part.names,
    )


def for_prediction(part: Part, known: tuple[Column, ...]) -> Array:
    """Give the code -1 to the categories that the model has not seen."""
    for i, (column, before) in enumerate(zip(part.columns, known, strict=True)):
        if before.kind == "category" and (unknown := part.x[:, i] >= len(before.levels)).any():
            warn(
                f"Column {column.name} has categories that the model has not seen, in {unknown.sum()} of "
                f"{len(unknown)} rows: {listed(list(column.levels[len(before.levels) :]))}. Built-in models "
                f"treat them as {listed(list(before.levels[:1]))}. "
                "Check their spelling, or fit with such rows."
            )
            part.x[unknown, i] = -1
    return part.x
