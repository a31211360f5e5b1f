"""From a study's table and its [test] settings to the folds' training pools and test sets."""

import numpy as np

from biasvar.arrays import Array
from biasvar.data.classes import classes_of
from biasvar.data.laws import weight_function
from biasvar.data.resampling import Resampling
from biasvar.data.splits import Split, Units, own_test_rows
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.data.table_settings import TableData, TableTest
from biasvar.settings.section import SettingError
from biasvar.study.schema import Settings


def of(table: Table, settings: Settings, x: Array, weights: str | None) -> list[Resampling]:
    """`x` holds the table's inputs as the model takes them."""
    data, test = settings.data, settings.test
    assert isinstance(data, TableData)
    assert isinstance(test, TableTest)
    weigh = weight_function(weights, len(table.columns), None)
    theta, parts = weigh(table.x) if weigh else None, splits(table, test, settings.seed)
    smallest = smallest_pool(table, parts)
    labels, y = ((), table.y) if settings.answer == "number" else classes_of(table)
    return [
        Resampling(
            seed=settings.seed,
            x=x,
            y=y,
            weights=theta,
            groups=table.groups,
            split=split,
            method=data.resample,
            fold=fold,
            folds=len(parts),
            smallest_pool=smallest,
            classes=len(labels),
            arrange=np.asarray if data.row_order == "drawn" else table.in_order,
        )
        for fold, split in enumerate(parts)
    ]


def smallest_pool(table: Table, parts: list[Split]) -> int:
    """In rows, or in groups if there are any."""
    return min(len(train if table.groups is None else np.unique(table.groups[train])) for train, _ in parts)


def splits(table: Table, test: TableTest, seed: int) -> list[Split]:
    rng = generator(seed, Stream.HOLDOUT)
    if table.is_test is not None:
        own = own_test_rows(table)
        # A file may be sorted, and blocks of neighbours would then differ by more than chance.
        return [Split(own.train, Units(table, own.test, rng).rows())]
    units = Units(table, np.arange(len(table.y)), rng)
    if test.folds is not None:
        if test.folds > units.most_folds:
            raise SettingError("test.folds", f"is {test.folds}, but {units.describe()}. Use fewer folds.")
        return units.folds(test.folds)
    assert test.fraction is not None
    split = units.holdout(test.fraction)
    if not len(split.train) or not len(split.test):
        reason = f"holds out {len(split.test)} of {len(table.y)} rows, and {units.describe()}"
        raise SettingError("test.fraction", f"{reason}. Leave some on each side.")
    return [split]
