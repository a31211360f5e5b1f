"""Python objects in a study. A store records what they were, never the objects themselves."""

import math
import re
import sys
from copy import deepcopy
from dataclasses import is_dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer

from biasvar.arrays import Array
from biasvar.settings.section import Kind, SettingError


class Held:
    """Keeps pydantic from looking inside an object, and a file from passing one."""

    def __init__(self, value: Any) -> None:
        self.value = value


class PythonObject(Kind):
    noun = "object"
    name: str
    held: Annotated[Any, PlainSerializer(lambda _: None, when_used="json")] = None

    @staticmethod
    def table(value: Any) -> dict[str, Any]:
        return {"kind": "python", "name": describe(value), "held": Held(value)}

    def get(self, key: str) -> Any:
        if not isinstance(self.held, Held):
            raise SettingError(
                key,
                f"is the Python object {self.name}, which a file or store cannot hold. "
                "From Python, pass the study that contains it: run(study, ...), verify(store, study=study).",
            )
        return self.held.value

    def call(self, key: str, x: Array, *arguments: Any, columns: bool = False) -> Array:
        """Call with one row per point: shape (point,) for a single input, else (point, input).

        It gets copies, so that a random generator among the arguments keeps its state.
        """
        function, points = self.get(key), x.reshape(-1, x.shape[-1]).copy()
        try:
            returned = np.asarray(
                function(points[:, 0] if x.shape[-1] == 1 else points, *deepcopy(arguments))
            )
            values = returned.astype(float, casting="same_kind")
            if values.shape[:1] != (len(points),) or (not columns and values.size != len(points)):
                raise ValueError(f"it returned shape {values.shape} for {len(points)} points")
        except Exception as error:
            form = (
                f"f({', '.join(('x', 'degree', 'rng')[: 1 + len(arguments)])}) and return a row"
                if columns
                else "f(x) and return a number"
            )
            raise SettingError(
                key, f"failed: {error}. It must take an array as {form} for each point."
            ) from error
        return (
            values.reshape(*x.shape[:-1], values.size // len(points))
            if columns
            else values.reshape(x.shape[:-1])
        )

    def require_no_randomness(self, key: str, x: Array, *arguments: Any, columns: bool = False) -> None:
        """A point must get the same value in every call, wherever it stands among the others."""
        first, again, reordered = (
            self.call(key, points, *arguments, columns=columns) for points in (x, x, x[::-1])
        )
        size = np.abs(first[np.isfinite(first)]).max(initial=0)
        # In another order, single precision may round otherwise.
        for other, share in ((again, 1e-12), (reordered[::-1], 1e-5)):
            if other.shape != first.shape or not np.allclose(first, other, 0, share * size, equal_nan=True):
                remedy = (
                    "Write it as basis(x, degree, rng), and draw its features from rng alone."
                    if arguments
                    else "Return the noiseless value, and give the noise as data.noise."
                )
                raise SettingError(
                    key,
                    "gives other values for the same points when it is called again, as if it drew random "
                    f"numbers. {remedy}",
                )


def hold(value: Any) -> Any:
    """The value itself if JSON gives it back unchanged, and else a `PythonObject` that holds it."""
    if isinstance(value, PythonObject) or (_is_plain(value) and not _is_record(value)):
        return value
    return PythonObject.model_validate(value if _is_record(value) else PythonObject.table(value))


def function_setting(given: Any) -> PythonObject:
    """A validator for a setting that only a function can fill."""
    if not (callable(given) or isinstance(given, PythonObject) or _is_record(given)):
        raise SettingError("", f"must be a function, from Python, not {given!r}.")
    held: PythonObject = hold(given)
    return held


def unhold(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, PythonObject) else value


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") == "python"


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    return value is None or type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


def object_names(record: Any) -> list[str]:
    """Of the Python objects that a study's record, or a part of it, holds."""
    if _is_record(record):
        return [record["name"]]
    items = record.values() if isinstance(record, dict) else record if isinstance(record, list) else ()
    return [name for item in items for name in object_names(item)]


def has_objects(record: Any) -> bool:
    return bool(object_names(record))


def with_objects(record: Any, source: Any) -> Any:
    """A stored record, with the objects that it names taken from the same places of a study's dump."""
    if _is_record(record):
        return record | {"held": source["held"]} if _is_record(source) else record
    if isinstance(record, dict) and isinstance(source, dict):
        return {key: with_objects(item, source.get(key)) for key, item in record.items()}
    if isinstance(record, list) and isinstance(source, list):
        by_name = {item["name"]: item for item in source if _is_record(item)}
        return [
            with_objects(item, by_name.get(item["name"])) if _is_record(item) else item for item in record
        ]
    return record


def describe(value: Any) -> str:
    """A name that is the same in every process: no addresses, and no module, which may be `__main__`."""
    if hasattr(value, "__name__"):
        return str(value.__name__)
    is_estimator = isinstance(value, getattr(sys.modules.get("sklearn.base"), "BaseEstimator", ()))
    if is_estimator and type(value).__module__.startswith("sklearn"):
        text = value.__repr__(N_CHAR_MAX=10_000)
    elif hasattr(value, "get_params") or is_dataclass(value) or _is_value(value):
        text = repr(value)
    else:
        text = type(value).__name__
    text = re.sub(r"<(?:\w+\.)*(\w+) object", r"<\1", " ".join(text.split()))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _is_value(value: Any) -> bool:
    """Whether its `repr` says what it is. The records of stores name other objects by their class alone."""
    if callable(value) or hasattr(value, "fit") or isinstance(value, set | frozenset):
        return False
    return any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])
