"""The [vary] table: numeric settings that become further dimensions."""

import itertools
import math
from typing import Any

from biasvar.settings import axes
from biasvar.settings.document import Document, assign, flatten, varied
from biasvar.settings.section import SettingError, validate
from biasvar.study.schema import Settings

MAX_COMBINATIONS = 10_000

_FIXED = {"seed", "name", "grid", "keep", "test", "vary"} | {
    f"data.inputs.{key}" for key in ("dimension", "low", "high", "sd")
}


def dimension_name(key: str) -> str:
    return key.replace(".", "_")


def points(values: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination, with the last key changing fastest."""
    return [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]


def resolve(document: Document) -> tuple[Settings, list[Settings]]:
    """The study, with each varied setting at its first value, and the experiment at every combination."""
    given = dict(sorted(varied(document).items()))
    document = document | {"vary": {}}
    values = {key: _expand(key, axis, whole=False) for key, axis in given.items()}
    first = flatten(_experiment(document, {key: axis[0] for key, axis in values.items()}).model_dump())
    for key, axis in given.items():
        whole = (
            _written_whole(axis) if key.startswith("model.estimator.params.") else isinstance(first[key], int)
        )
        if isinstance(first[key], str):
            raise SettingError(f"vary.{key}", "is not a numeric setting. Run a study for each of its values.")
        values[key] = _expand(key, axis, whole=whole)
    count = math.prod(map(len, values.values()))
    if count > MAX_COMBINATIONS:
        raise SettingError(
            "vary", f"has {count:,} combinations, past the limit of {MAX_COMBINATIONS:,}. Use fewer."
        )
    experiments = [_experiment(document, point) for point in points(values)]
    return experiments[0].model_copy(update={"vary": values}), experiments


def _expand(key: str, axis: Any, *, whole: bool) -> list[Any]:
    if key in _FIXED or key.split(".")[0] in _FIXED:
        reason = (
            "cannot vary: the seed, grid, keep, "
            "test and the inputs' dimension and interval are common to all cells"
        )
        raise SettingError(f"vary.{key}", f"{reason}. Run a study for each value.")
    try:
        return axes.expand(axis, whole=whole)
    except SettingError as error:
        raise SettingError(".".join(filter(None, ["vary", key, error.key])), error.text) from None


def _written_whole(axis: Any) -> bool:
    """An estimator's parameters have no schema here, so the way they are written decides."""
    if isinstance(axis, dict):
        return all(isinstance(axis.get(key, 1), int) for key in ("from", "to", "step"))
    return all(map(_written_whole, axis)) if isinstance(axis, list) else isinstance(axis, int)


def _experiment(document: Document, point: dict[str, Any]) -> Settings:
    for key, value in point.items():
        document = assign(document, key, value)
    try:
        return validate(Settings, document)
    except SettingError as error:
        raise SettingError(f"vary.{error.key}" if error.key in point else error.key, error.text) from None
