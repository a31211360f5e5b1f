"""The choices that settle how a table is read, and how messages spell them."""

import json
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from biasvar.errors import BiasvarWarning, InputError

Missing = Literal["refuse", "drop", "keep"]


@dataclass(frozen=True)
class Reading:
    y: str
    x: list[str] | None = None
    """The inputs. By default they are the other numeric columns."""
    more_y: list[str] = field(default_factory=list)
    """Further outputs."""
    weights: str | None = None
    keeps_weightless: bool = False
    """Whether rows of weight zero stay, as they do in scikit-learn's splits."""
    noise: str | None = None
    groups: str | None = None
    order: str | None = None
    test_where: dict[str, Any] | None = None
    """The test rows are those that have all of these values in these columns."""
    header: bool = True
    na: list[Any] = field(default_factory=list)
    missing: Missing = "refuse"
    drops_rows: bool = True
    """Whether "keep" drops a row that lacks another value than an input. Otherwise that is refused."""
    categorical: list[str] = field(default_factory=list)
    sheet: str | None = None
    decimal: str | None = None
    default_categories: bool = False
    """Whether categories and booleans are default inputs too."""
    counter_is_input: bool = False
    """Whether a row counter is a default input, as it was in the stores of biasvar 0.1.0."""
    will_split: bool = False
    """Whether some rows will be tested on fits to the others."""
    labels: bool = False
    """Whether y may be a category."""
    spelling: Literal["option", "key", "argument"] = "argument"
    """Whether the user writes command-line options, the keys of a study file, or Python."""

    def __post_init__(self) -> None:
        if self.missing not in ("refuse", "drop", "keep"):
            raise InputError(f"missing is {self.missing!r}. Choose from: refuse, drop, keep.")

    @property
    def outputs(self) -> dict[str, str]:
        """The columns to predict, by their roles."""
        return dict(zip(output_roles(1 + len(self.more_y)), [self.y, *self.more_y], strict=True))

    def spell(self, name: str, value: str | bool) -> str:
        """A setting as this user would write it."""
        if self.spelling == "option":
            if isinstance(value, bool):
                return f"--{name}" if value else f"--no-{name}"
            # After a space, a value that starts with a dash would be taken for an option.
            return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"
        written = json.dumps([value] if name in ("na", "categorical", "x") else value, ensure_ascii=False)
        if self.spelling == "key":
            return f"data.{name} = {written}"
        return f"{name}={value if isinstance(value, bool) else written}"


def output_roles(count: int) -> list[str]:
    return ["y", *(f"y's output {number}" for number in range(2, count + 1))]


class TableError(Exception):
    """What is wrong, as a sentence that follows the table's name."""


class AmbiguityError(TableError):
    """Cells that can be read in two ways, between which the user must choose."""


_SAID: ContextVar[list[str] | None] = ContextVar("said", default=None)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Lists the warnings, so that a table can keep them."""
    said: list[str] = []
    token = _SAID.set(said)
    try:
        yield said
    finally:
        _SAID.reset(token)


@contextmanager
def naming(source: object) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise InputError(f"{source}: {error}") from None


def warn(message: str) -> None:
    if (said := _SAID.get()) is not None:
        said.append(message)
    warnings.warn(message, BiasvarWarning, 3)


def listed(values: list[Any], most: int = 8) -> str:
    return ", ".join(map(str, values[:most])) + ", …" * (len(values) > most)
