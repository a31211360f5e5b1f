"""Axes of the grid: numbers, ranges, or lists that mix them."""

import math
from typing import Any

from biasvar.settings.section import SettingError, suggest

MAX_VALUES = 10_000
RANGE_KEYS = ("from", "to", "step", "count", "scale")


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
    for key in given.keys() - set(RANGE_KEYS):
        raise SettingError(key, f"is not a setting of a range. {suggest(key, RANGE_KEYS)}")
    for key in {"from", "to"} - given.keys():
        raise SettingError(key, "is missing. A range looks like { from = 0, to = 9 }.")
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
