"""Axes of the grid: how they are written, and the dimensions that they become."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from biasvar.settings.objects import PythonObject, hold, unhold
from biasvar.settings.section import NotNegative, SettingError, suggest

MAX_VALUES = 10_000
RANGE_KEYS = ("from", "to", "step", "count", "scale")

Degree = Annotated[int, Field(ge=0, le=10**6)]
Lam = Annotated[NotNegative, Field(le=1e100)]


@dataclass(frozen=True)
class Axis:
    key: str
    """The setting or parameter, as the user names it."""
    values: tuple[Any, ...]
    dim: str
    """The result's dimension. It is empty for a value that the user did not name."""
    label: str
    complexity: tuple[float, ...] | None = None
    """For each value, a number that is lower where the model is simpler. None if that is not known."""
    idle: bool = False
    """Whether this is the placeholder 0 of a model that has no degree, or no λ."""
    mapped: bool = False
    """Whether the dimension is `degree` or `lam` although the parameter, in the label, is another."""
    real: bool = False
    """Whether the coordinate holds floats even if every value was written as a whole number."""

    @cached_property
    def texts(self) -> list[str]:
        return _numbered(map(as_text, self.values))

    @cached_property
    def coordinate(self) -> NDArray[Any]:
        if _distinct_numbers(self.values):
            return np.array(self.values, float if self.real else None)
        return np.array(self.texts, object)

    def given(self, position: int) -> Any:
        """A value as the model gets it."""
        return unhold(self.values[position], self.key)


def dimension_name(key: str) -> str:
    return key.replace(".", "_")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"from", "to"})


def as_text(value: Any) -> str:
    if isinstance(value, PythonObject):
        return value.name
    if isinstance(value, dict) and "kind" in value:
        details = ", ".join(f"{key}={as_text(item)}" for key, item in value.items() if key != "kind")
        return f"{value['kind']}({details})" if details else str(value["kind"])
    return str(value)


def as_written(given: Any, *, whole: bool | None = None) -> list[Any]:
    """Values of any type, where 1 stays 1 and 1.0 stays 1.0. Distinct numbers are sorted.

    `whole` says whether the setting takes integers, if that is known. Otherwise a range gives integers
    where it is written with them.
    """
    values: list[Any] = []
    for item in given if isinstance(given, list) else [given]:
        if is_range(item):
            values += expand(item, whole=_written_whole(item) if whole is None else whole)
        elif is_number(item) and (whole or (isinstance(item, float) and math.isfinite(item))):
            values += expand(item, whole=bool(whole))
        else:
            values.append(None if isinstance(item, str) and item == "None" else hold(item))
        _check_length(len(values))
    if not values:
        raise SettingError("", "is empty. Give at least one value.")
    values = _without_repeats(values, by_type=whole is None)
    return sorted(values) if _distinct_numbers(values) else values


def _written_whole(given: dict[str, Any]) -> bool:
    """`{ from = 0, to = 1, count = 5 }` asks for more values than there are integers, so it means floats."""
    if not all(isinstance(given.get(key, 1), int) for key in ("from", "to", "step")):
        return False
    count = given.get("count")
    return not is_number(count) or bool(count <= given.get("to", 0) - given.get("from", 0) + 1)


def _without_repeats(values: list[Any], *, by_type: bool) -> list[Any]:
    """Two objects may have one name and still differ, so they all stay, and their names are numbered."""
    objects = [value for value in values if isinstance(value, PythonObject)]
    names = iter(_numbered(value.name for value in objects))
    distinct: dict[Any, Any] = {}
    for value in values:
        if isinstance(value, PythonObject):
            distinct[object()] = value.model_copy(update={"name": next(names)})
        else:
            distinct.setdefault(value if is_number(value) and not by_type else repr(value), value)
    return list(distinct.values())


def _numbered(texts: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for text in texts:
        seen[text] += 1
        numbered.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
    return numbered


def _distinct_numbers(values: Iterable[Any]) -> bool:
    values = list(values)
    return all(map(is_number, values)) and len(set(values)) == len(values)


def expand(given: Any, *, whole: bool) -> list[Any]:
    """Sorted distinct values: integers, or floats rounded to 12 digits so that 0.1*3 is 0.3."""
    values: list[float] = []
    for item in given if isinstance(given, list) else [given]:
        if isinstance(item, dict):
            values += [round(value) if whole else value for value in _range(item)]
        elif whole and not _number(item).is_integer():
            raise SettingError("", f"takes whole numbers, not {item!r}. Round it.")
        else:
            values.append(_number(item))
        _check_length(len(values))
    if not values:
        raise SettingError("", "is empty. Give at least one value.")
    return sorted({int(value) if whole else float(f"{value:.12g}") + 0.0 for value in values})


def _number(given: Any, key: str = "") -> float:
    if isinstance(given, bool) or not isinstance(given, int | float) or not abs(given) <= 1e300:
        hint = "finite numbers without quotes" + ("" if key else ", or ranges such as { from = 0, to = 9 }")
        raise SettingError(key, f"takes {hint}, not {given!r}.")
    return float(given)


def _check_length(count: float) -> None:
    if count > MAX_VALUES:
        raise SettingError(
            "", f"has {count:,.0f} values, past the limit of {MAX_VALUES:,}. Use a coarser axis."
        )


def _range(given: dict[str, Any]) -> list[float]:
    if unknown := sorted(given.keys() - set(RANGE_KEYS)):
        raise SettingError(unknown[0], f"is not a setting of a range. {suggest(unknown[0], RANGE_KEYS)}")
    if missing := sorted({"from", "to"} - given.keys()):
        raise SettingError(missing[0], "is missing. A range looks like { from = 0, to = 9 }.")
    start, stop = _number(given["from"], "from"), _number(given["to"], "to")
    if start > stop:
        raise SettingError("", f"is empty: from = {start:g} is above to = {stop:g}. Swap them.")
    if "count" in given:
        if "step" in given:
            raise SettingError("", "has both step and count. Keep one.")
        return _spaced(start, stop, _number(given["count"], "count"), given.get("scale", "linear"))
    if "scale" in given:
        raise SettingError("scale", 'needs a count, as in { from = 1e-6, to = 1, count = 7, scale = "log" }.')
    step = _number(given.get("step", 1), "step")
    if step <= 0:
        raise SettingError("step", f"must be greater than 0, not {step:g}.")
    _check_length((stop - start) / step)
    return _stepped(start, step, math.floor((stop - start) / step + 1e-9) + 1)


def _stepped(start: float, step: float, count: int) -> list[float]:
    values = (start + i * step for i in range(count))
    # Rounding to digits would keep the 5.6e-17 that is left of -0.3 + 3 * 0.1.
    return [0.0 if i and abs(value) < 1e-12 * step else value for i, value in enumerate(values)]


def _spaced(start: float, stop: float, count: float, scale: Any) -> list[float]:
    if not count.is_integer() or count < (1 if start == stop else 2):
        raise SettingError(
            "count", f"must be a whole number of at least 2, to reach both ends, not {count:g}."
        )
    _check_length(count)
    if scale == "linear":
        return _stepped(start, (stop - start) / max(count - 1, 1), int(count))
    if scale != "log":
        raise SettingError("scale", f'must be "linear" or "log", not {scale!r}.')
    if start <= 0:
        raise SettingError(
            "from", "must be above 0 on a log scale. To include 0, write [0, { from = 1e-6, ... }]."
        )
    low, high = math.log10(start), math.log10(stop)
    return [10**power for power in _stepped(low, (high - low) / max(count - 1, 1), int(count))]
