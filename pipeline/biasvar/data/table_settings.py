"""The [data] and [test] tables of a study on a user's table."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from biasvar.arrays import Array
from biasvar.data.classes import classes_of
from biasvar.data.laws import weight_function
from biasvar.data.own_splits import with_splits
from biasvar.data.resampling import Resampling
from biasvar.data.source import Data, Source
from biasvar.data.splits import Split, Units, own_splits, smallest_pool
from biasvar.data.streams import Stream, generator
from biasvar.data.table import POSITION, Table
from biasvar.settings.section import NotNegative, Section, SettingError, Whole, optional, validate
from biasvar.settings.wording import counted, in_words, shortened
from biasvar.stats.losses.loss import Loss

FRAME = "a data frame"
"""What a study's record says in place of a frame. The store keeps the frame's numbers."""


MOST_NAMES = 8
RESAMPLING = {
    "subsample": "training sets are subsamples",
    "bootstrap": "training sets are bootstrap samples",
    "disjoint": "training sets come in disjoint pairs",
}


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | None) else [given]


def _one_or_several(given: Any) -> Any:
    if not isinstance(given, str) and not (given and isinstance(given, list)):
        raise SettingError("", f"must be a column's name, or a list of names, not {given!r}.")
    return given[0] if isinstance(given, list) and len(given) == 1 else given


class TableData(Data):
    noun = "data from a table"
    is_table = True
    file: str | None = optional()
    table: Literal["a data frame"] | None = optional()
    y: Annotated[str | list[str], BeforeValidator(_one_or_several)]
    x: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    resample: Literal["subsample", "bootstrap", "disjoint"] = "subsample"
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Literal["refuse", "drop", "keep"] = "refuse"
    header: bool = optional(True)
    na: Annotated[list[float | str], BeforeValidator(_listed)] = optional([])
    categorical: Annotated[list[str], BeforeValidator(_listed)] = optional([])
    sample_weight: str | None = optional()
    groups: str | None = optional()
    order: str | None = optional()
    row_order: Literal["table", "drawn"] = optional("table")
    float32: bool = optional(False)
    label_noise: Annotated[NotNegative, Field(le=1e70)] = optional(0.0)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and self.table is not None:
            raise SettingError("table", "stands beside data.file. Keep one of them.")
        return self

    @property
    def origin(self) -> str:
        return self.file or FRAME

    @property
    def paired(self) -> bool:
        return self.resample == "disjoint"

    @property
    def marks(self) -> dict[str, Any]:
        # Rows in the order of their draw leave no mark, since the earliest stores have them so.
        is_sorted = (self.groups or self.order) and self.row_order == "table"
        marks = {"resample": self.resample, "row_order": is_sorted and "table", "float32": self.float32}
        return {key: value for key, value in (marks | {"label_noise": self.label_noise}).items() if value}

    @classmethod
    def read_test(cls, test: dict[str, Any], data: dict[str, Any]) -> "TableTest":
        return validate(TableTest, test)

    def read_table(
        self,
        test: "TableTest",
        loss: Loss,
        folder: Path,
        frames: dict[str, Any],
        *,
        seed: int = 0,
        noise: str | None = None,
        as_released: bool = False,
    ) -> Table:
        from biasvar.data.tables.read import read_table
        from biasvar.data.tables.reading import Reading

        def given(section: str, settings: TableData | TableTest) -> Any:
            if settings.table and section not in frames:
                raise SettingError(
                    f"{section}.table", "stands for a data frame. From Python, put that frame there."
                )
            return frames.get(section) if settings.file is None else folder / settings.file

        outputs = _listed(self.y)
        reading = Reading(
            outputs[0],
            more_y=outputs[1:],
            **self.model_dump(
                exclude={
                    "file",
                    "table",
                    "y",
                    "resample",
                    "row_order",
                    "float32",
                    "sample_weight",
                    "label_noise",
                }
            ),
            weights=self.sample_weight,
            keeps_weightless=True,
            noise=noise,
            test_where=test.where,
            counter_is_input=as_released,
            spelling="key",
            will_split=True,
            labels=loss.of_classes,
        )
        table = read_table(given("data", self), reading, given("test", test))
        if test.cv is None:
            return table
        return with_splits(table, frames.get("cv", test.cv), seed, of_classes=loss.of_classes)

    def sources(
        self,
        test: "TableTest",
        seed: int,
        loss: Loss,
        table: Table | None,
        weights: str | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> Sequence[Source]:
        assert table is not None
        if table.raw and weights:
            raise SettingError(
                "model.weights", "is a formula of a table's columns, but x is no table. Remove it."
            )
        if self.label_noise > 1 and loss.of_classes:
            raise SettingError(
                "data.label_noise",
                f"is the chance of another class, not {self.label_noise:g}. Give at most 1.",
            )
        if self.label_noise and loss.log_link:
            reason = f"could make labels negative, which the {loss.words.error} does not allow"
            raise SettingError("data.label_noise", f'{reason}. Remove it, or use loss = "squared".')
        weigh, splits = weight_function(weights, len(table.columns), None), test.splits(table, seed)
        labels, y = classes_of(table) if loss.of_classes else ((), table.y)
        of_fold = partial(
            Resampling,
            seed,
            table,
            encode(table.x),
            y,
            labels,
            _product(weigh and weigh(table.x), table.weights),
            method=self.resample,
            folds=len(splits),
            smallest_pool=smallest_pool(table, splits),
            arrange=np.asarray if self.row_order == "drawn" else table.in_order,
            label_noise=self.label_noise,
        )
        return [of_fold(split, fold=fold) for fold, split in enumerate(splits)]

    def training_rows(self, test: "TableTest", seed: int, table: Table | None) -> Table | None:
        assert table is not None
        train = test.splits(table, seed)[0].train
        return table.rows(train[:: max(1, len(train) // 50_000)])

    def numeric_inputs(self, table: Table | None) -> int:
        columns = table.columns if table and not (table.outputs or table.raw) else ()
        return len(columns) if all(column.kind in ("number", "date") for column in columns) else 0

    def describe(self, test: "TableTest", table: Table | None, varied: Collection[str]) -> tuple[str, str]:
        assert table is not None
        data = f"{table.response.name if table.outputs else self.y} in {self.file or 'your table'}"
        data += f" ({facts_of(table)}), {RESAMPLING[self.resample]}"
        if self.label_noise or "data.label_noise" in varied:
            data += f" with label noise {in_words(self.label_noise, varied, 'data.label_noise')}"
        return data, test.describe(table)


def _product(first: Any, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first * second


def facts_of(table: Table) -> str:
    inputs = f"inputs: {table.raw.description}" if table.raw else counted(len(table.columns), "input")
    if table.named:
        names = [shortened(name, 30) for name in table.names[:MOST_NAMES]]
        inputs += f": {', '.join(names)}{', …' if len(table.columns) > MOST_NAMES else ''}"
    facts = [
        f"{len(table.y):,} {'rows' if table.weights is None else 'weighted rows'}",
        inputs if table.raw or table.columns != (POSITION,) else "",
        f"{len(table.outputs):,} outputs" if table.outputs else "",
        "" if table.groups is None else f"{len(np.unique(table.groups)):,} groups",
        f"{table.dropped:,} more rows dropped" if table.dropped else "",
    ]
    return "; ".join(filter(None, facts))


class TableTest(Section):
    noun = "a test set from a table"
    fraction: Annotated[float, Field(gt=0, lt=1)] | None = Field(0.2, exclude_if=lambda value: value is None)
    folds: Annotated[Whole, Field(ge=2, le=1000)] | None = optional()
    cv: Whole | str | None = optional()
    file: str | None = optional()
    table: Literal["a data frame"] | None = optional()
    where: Annotated[dict[str, bool | int | float | str], Field(min_length=1)] | None = optional()

    @model_validator(mode="before")
    @classmethod
    def _one_way(cls, given: Any) -> Any:
        ways = [key for key in cls.model_fields if isinstance(given, dict) and given.get(key) is not None]
        if len(ways) > 1:
            raise SettingError(ways[1], f"and test.{ways[0]} both choose the test rows. Keep one of them.")
        return {"fraction": None} | given if ways else given

    def splits(self, table: Table, seed: int) -> list[Split]:
        return table.remembered((self.fraction, self.folds, seed), partial(self._splits, table, seed))

    def _splits(self, table: Table, seed: int) -> list[Split]:
        rng = generator(seed, Stream.HOLDOUT)
        if own := own_splits(table):
            # A file may be sorted, and blocks of neighbours would then differ by more than chance.
            return [Split(train, Units(table, test, rng).rows()) for train, test in own]
        units = Units(table, np.arange(len(table.y)), rng)
        if self.folds is not None:
            if self.folds > units.most_folds:
                raise SettingError("test.folds", f"is {self.folds}, but {units.describe()}. Use fewer folds.")
            return units.folds(self.folds)
        assert self.fraction is not None
        split = units.holdout(self.fraction)
        if not len(split.train) or not len(split.test):
            reason = f"holds out {len(split.test)} of {len(table.y)} rows, and {units.describe()}"
            raise SettingError("test.fraction", f"{reason}. Leave some on each side.")
        return [split]

    def describe(self, table: Table) -> str:
        if table.is_test is not None:
            return f"{int(table.is_test.sum()):,} test rows of your own"
        if table.splits is not None:
            return f"{counted(table.splits.shape[1], 'fold')} from cv = {shortened(str(self.cv), 70)}"
        if self.folds:
            return f"{self.folds} folds" + (" in order of time" if table.order is not None else "")
        if table.order is not None:
            return f"the last {self.fraction:.0%} of the rows held out"
        return f"{self.fraction:.0%} of the {'rows' if table.groups is None else 'groups'} held out"
