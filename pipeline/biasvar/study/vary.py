"""The [vary] table: settings that become further dimensions."""

import itertools
import math
from typing import Any

from biasvar.settings import axes
from biasvar.settings.document import Document, assign, flatten, varied
from biasvar.settings.section import SettingError, validate, within
from biasvar.study.schema import Settings

MAX_COMBINATIONS = 10_000

_FIXED = {"seed", "name", "description", "loss", "grid", "keep", "test", "vary"}
_OF_GENERATOR = ("data.params.", "test.params.")


def points(values: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination, with the last key changing fastest."""
    return [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]


def first(document: Document) -> Settings:
    """The study at the first value of each varied setting."""
    given = varied(document)
    for key in given:
        _check_key(key, several_models="models" in document)
    point = {key: _expand(key, axis, whole=False)[0] for key, axis in given.items()}
    return _experiment(document | {"vary": {}}, point)


def resolve(document: Document) -> tuple[Settings, list[Settings]]:
    """The study, with each varied setting at its first value, and the study at every combination."""
    given, known = dict(sorted(varied(document).items())), flatten(first(document).model_dump())
    document, values = document | {"vary": {}}, {}
    for key, axis in given.items():
        if isinstance(known.get(key), str) and not key.startswith(_OF_GENERATOR):
            raise SettingError(
                f"vary.{key}",
                "is not a numeric setting. Make it one of model.axes, or run a study for each of its values.",
            )
        # Another library's parameters have no schema here, so they stay as they are written.
        values[key] = _expand(key, axis, whole=None if ".params." in key else isinstance(known.get(key), int))
    count = math.prod(map(len, values.values()))
    if count > MAX_COMBINATIONS:
        raise SettingError(
            "vary", f"has {count:,} combinations, past the limit of {MAX_COMBINATIONS:,}. Use fewer."
        )
    experiments = [_experiment(document, point) for point in points(values)]
    return experiments[0].updated(vary=values), experiments


def _check_key(key: str, *, several_models: bool) -> None:
    if key.split(".")[0] in _FIXED and not key.startswith(("test.inputs.", "test.params.")):
        reason = "the seed, the loss, grid, keep and the size of the test set are common to all cells"
        raise SettingError(f"vary.{key}", f"cannot vary: {reason}. Run a study for each value.")
    if ".axes." in key or (several_models and not key.startswith(("data.", "test."))):
        raise SettingError(f"vary.{key}", "cannot vary here. Make it one of that model's axes.")


def _expand(key: str, axis: Any, *, whole: bool | None) -> list[Any]:
    with within(f"vary.{key}"):
        if key.startswith(_OF_GENERATOR):
            return axes.as_written(axis)
        numbers = axes.expand(axis, whole=bool(whole))
        return axes.as_written(axis) if whole is None else numbers


def _experiment(document: Document, point: dict[str, Any]) -> Settings:
    for key, value in point.items():
        document = assign(document, key, value)
    try:
        return validate(Settings, document)
    except SettingError as error:
        raise SettingError(f"vary.{error.key}" if error.key in point else error.key, error.text) from None
