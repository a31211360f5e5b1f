"""The kinds of model, and reading a [model] table. A new kind is a file here and a row in `KINDS`."""

import re
from functools import reduce
from typing import Any

from biasvar.models.estimators.model import EstimatorModel
from biasvar.models.given import GivenModel
from biasvar.models.linear import LinearModel
from biasvar.models.model import Model
from biasvar.models.network import NetworkModel
from biasvar.models.reference import ReferenceModel
from biasvar.settings.axes import as_written, is_number
from biasvar.settings.document import assign, by_dotted_key
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import SettingError, validate, within

KINDS: list[type[Model]] = [
    EstimatorModel,
    GivenModel,
    NetworkModel,
    LinearModel,
]
"""The first that matches a table reads it. The last matches any."""


def read(given: Any, *, table: bool) -> Model:
    """A model with every setting that is an axis at its first value. Keys in errors are the table's own."""
    if isinstance(given, Model):
        return given
    if not isinstance(given, dict):
        given = {"estimator": given}
    if given.get("axes") is None:
        return _validated(given, table=table)
    if not isinstance(given["axes"], dict):
        raise SettingError("axes", "must be a table, as in { max_depth = [2, 4] }.")
    written, settings = dict(by_dotted_key(given["axes"])), given | {"axes": None}
    kind = _kind(dict.fromkeys(written) | given)
    axes = {}
    for key, values in written.items():
        with within(f"axes.{key}"):
            if not re.fullmatch(r"\w+(\.\w+)*", key) or key.startswith("__") or key == "axes":
                raise SettingError("", "is not the name of a setting. Use letters, digits and underscores.")
            axes[key] = as_written(
                values, whole=kind.takes_integers(key) if kind.fits_together(key) else None
            )
    first = {key: values[0] for key, values in axes.items() if not kind.fits_together(key)}
    model = with_settings(settings, first, table=table)
    for key in first:
        # Now that the setting's type is known, it decides whether a range gives integers.
        setting = reduce(getattr, key.split("."), model) if all(map(is_number, axes[key])) else None
        if is_number(setting):
            with within(f"axes.{key}"):
                axes[key] = as_written(written[key], whole=isinstance(setting, int))
    return model.model_copy(update={"axes": axes})


def reference(estimator: PythonObject | None, *, positive: bool) -> Model:
    """The model whose error bounds the noise: the user's estimator, or else the built-in one."""
    if estimator is None:
        return ReferenceModel(positive=positive)
    return read({"estimator": {"name": estimator.model_dump()}, "axes": {}}, table=True)


def with_settings(given: dict[str, Any], values: dict[str, Any], *, table: bool) -> Model:
    """The model of a table, with some settings replaced by dotted key. Whole kinds go first."""
    for key in sorted(values):
        given = assign(given, key, _as_setting(values[key]))
    try:
        return _validated(given, table=table)
    except SettingError as error:
        on_axis = any(f"{error.key}.".startswith(f"{key}.") for key in values)
        raise SettingError(f"axes.{error.key}" if on_axis else error.key, error.text) from None


def _as_setting(value: Any) -> Any:
    return value.model_dump() if isinstance(value, PythonObject) else value


def _kind(given: dict[str, Any]) -> type[Model]:
    return next(kind for kind in KINDS if kind.matches(given))


def _validated(given: dict[str, Any], *, table: bool) -> Model:
    kind = _kind(given)
    return validate(kind, kind.defaults(table=table) | given)
