"""Which rows of a table are tested, and which may be trained on for them.

A split keeps every group whole, and puts every test row after all its training rows in time.
"""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Index
from biasvar.data.table import Table
from biasvar.errors import InputError


class Split(NamedTuple):
    train: Index
    test: Index


class Units:
    """The runs of rows that no split may cut, in shuffled order, or else in order of time.

    A unit is a row, a group, or with an order all the rows and groups that overlap in time.
    """

    def __init__(self, table: Table, rows: Index, rng: np.random.Generator) -> None:
        self.in_time = table.order is not None
        self._grouped = table.groups is not None
        if not (self.in_time or self._grouped):
            self._rows, self._starts = rows[rng.permutation(len(rows))], np.arange(len(rows) + 1)
            return
        groups = np.arange(len(rows)) if table.groups is None else _numbered(table.groups[rows])
        if table.order is None:
            place: Index = np.argsort(rng.permutation(groups.max() + 1))[groups]
        else:
            place = _periods(groups, _numbered(table.order[rows]))[groups]
        self._rows = rows[np.lexsort((groups, place))]
        self._starts = np.append(0, np.cumsum(np.bincount(place)))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def describe(self) -> str:
        if self.in_time and self._grouped:
            return (
                f"the rows form only {len(self)} stretch(es) of time that no group reaches across "
                "(where groups overlap in time, use the groups or the order, not both)"
            )
        return (
            f"there are only {len(self)} {'times' if self.in_time else 'groups' if self._grouped else 'rows'}"
        )

    def rows(self, start: int = 0, stop: int | None = None) -> Index:
        return self._rows[self._starts[start] : self._starts[len(self) if stop is None else stop]]

    def holdout(self, fraction: float) -> Split:
        """Either side may come out empty, which the caller explains in its own words."""
        if not self.in_time:
            count = round(fraction * len(self))
            return Split(self.rows(count), self.rows(0, count))
        first_test_row = len(self._rows) - round(fraction * len(self._rows))
        cut = int(np.abs(self._starts - first_test_row).argmin())
        return Split(self.rows(0, cut), self.rows(cut))

    @property
    def most_folds(self) -> int:
        return len(self) - self.in_time

    def folds(self, count: int) -> list[Split]:
        """In order of time there is one block more than folds, and each fold trains on the earlier blocks."""
        blocks = np.array_split(np.arange(len(self)), count + self.in_time)
        edges = [(int(block[0]), int(block[-1]) + 1) for block in blocks]
        if self.in_time:
            return [Split(self.rows(0, start), self.rows(start, stop)) for start, stop in edges[1:]]
        return [
            Split(np.concatenate([self.rows(0, start), self.rows(stop)]), self.rows(start, stop))
            for start, stop in edges
        ]


def own_splits(table: Table) -> list[Split]:
    """The user's own test rows or folds, if there are any."""
    if table.is_test is not None:
        return [own_test_rows(table)]
    folds = () if table.splits is None else table.splits.T
    return [Split(np.flatnonzero(marks > 0), np.flatnonzero(marks < 0)) for marks in folds]


def own_test_rows(table: Table) -> Split:
    assert table.is_test is not None
    return checked(table, Split(np.flatnonzero(~table.is_test), np.flatnonzero(table.is_test)))


def checked(table: Table, split: Split) -> Split:
    """A user's own split must keep the promises that the groups and the order make."""
    train, test = split
    if not len(train) or not len(test):
        raise InputError(
            f"There are {len(train)} training rows and {len(test)} test rows. Give some of each."
        )
    if table.groups is not None and len(both := np.intersect1d(table.groups[train], table.groups[test])):
        raise InputError(
            f"{len(both)} of the groups have both training and test rows, so the test would not be on new "
            "groups. Put each group on one side, or leave the groups out."
        )
    if table.order is not None and (early := int((table.order[test] < table.order[train].max()).sum())):
        raise InputError(
            f"{early} of the test rows come before a training row, so the model would see their future. "
            "Test on the last rows, or leave the order out."
        )
    return Split(train, test)


def _numbered(values: np.ndarray[tuple[int, ...], np.dtype[np.generic]]) -> Index:
    return np.unique(values, return_inverse=True)[1]


def _periods(groups: Index, times: Index) -> Index:
    """For each group, the number of the stretch of time that it shares with no group outside the stretch."""
    first, last = np.full(groups.max() + 1, times.max()), np.zeros(groups.max() + 1, int)
    np.minimum.at(first, groups, times)
    np.maximum.at(last, groups, times)
    by_start = np.argsort(first, kind="stable")
    begins_period = first[by_start][1:] > np.maximum.accumulate(last[by_start])[:-1]
    periods = np.empty_like(first)
    periods[by_start] = np.append(0, np.cumsum(begins_period))
    return periods


def pools(table: Table, parts: list[Split]) -> list[int]:
    """In rows, or in groups if there are any."""
    return [len(train if table.groups is None else np.unique(table.groups[train])) for train, _ in parts]


def smallest_pool(table: Table, parts: list[Split]) -> int:
    return min(pools(table, parts))


def count_of(share: float, pool: int) -> int:
    """Rounded down, so that two halves fit into a pool."""
    return max(1, int(share * pool + 1e-9))
