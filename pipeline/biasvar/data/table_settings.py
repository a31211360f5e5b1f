"""The [data] and [test] tables of a study on a user's table."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from biasvar.settings.section import Section, SettingError, Whole, optional

FRAME = "a data frame"
"""What a study's record says in place of a frame. The store keeps the frame's numbers."""


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | None) else [given]


class TableData(Section):
    noun = "data from a table"
    file: str | None = optional()
    table: Literal["a data frame"] | None = optional()
    y: str
    x: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    resample: Literal["subsample", "bootstrap", "disjoint"] = "subsample"
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Literal["refuse", "drop", "keep"] = "refuse"
    header: bool = optional(True)
    na: Annotated[list[float | str], BeforeValidator(_listed)] = optional([])
    categorical: Annotated[list[str], BeforeValidator(_listed)] = optional([])
    groups: str | None = optional()
    order: str | None = optional()
    row_order: Literal["table", "drawn"] = optional("table")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and self.table is not None:
            raise SettingError("table", "stands beside data.file. Keep one of them.")
        return self

    @property
    def origin(self) -> str:
        return self.file or FRAME


class TableTest(Section):
    noun = "a test set from a table"
    fraction: Annotated[float, Field(gt=0, lt=1)] | None = Field(0.2, exclude_if=lambda value: value is None)
    folds: Annotated[Whole, Field(ge=2, le=1000)] | None = optional()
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
