"""A table's labels as classes."""

from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.data.table import Table
from biasvar.settings.section import SettingError

MAX_CLASSES = 1000


class Classes(NamedTuple):
    labels: tuple[Any, ...]
    """As the user has them, sorted."""
    codes: Array
    """Each row's position among those."""


def classes_of(table: Table) -> Classes:
    if table.outputs:
        raise SettingError(
            "loss",
            f'scores one column of classes, but y has {len(table.outputs)}. Use loss = "squared" with a '
            "regressor, which scores 0/1 columns as amounts, or give a single column.",
        )
    present, codes = np.unique(table.y, return_inverse=True)
    name, labels = table.response.name, present.tolist()
    if table.response.kind == "category":
        labels = [table.response.levels[int(code)] for code in present]
    elif (present != np.round(present)).any():
        raise SettingError(
            "loss", f'scores classes, but {name} holds fractions. For amounts, use loss = "squared".'
        )
    if len(labels) < 2:
        raise SettingError(
            "loss", f"scores classes, but {name} has only the one value {labels[0]!r}. Give two or more."
        )
    if len(labels) > min(MAX_CLASSES, max(10, len(codes) // 2)):
        reason = f"{name} has {len(labels):,} values in {len(codes):,} rows"
        limit = f"The limit is {MAX_CLASSES:,} classes, and half as many as rows."
        raise SettingError(
            "loss", f'scores classes, but {reason}. {limit} For amounts, use loss = "squared".'
        )
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = [int(label) for label in labels]
    return Classes(tuple(labels), codes.astype(float))
