"""Python objects in a study. A store records what they were, never the objects themselves."""

import re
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

    def call(self, key: str, x: Array, *arguments: int, columns: bool = False) -> Array:
        """Call with one row per point: shape (point,) for a single input, else (point, input)."""
        function, points = self.get(key), x.reshape(-1, x.shape[-1]).copy()
        try:
            returned = np.asarray(function(points[:, 0] if x.shape[-1] == 1 else points, *arguments))
            values = returned.astype(float, casting="same_kind")
            if values.shape[:1] != (len(points),) or (not columns and values.size != len(points)):
                raise ValueError(f"it returned shape {values.shape} for {len(points)} points")
        except Exception as error:
            form = "f(x, degree) and return a row" if columns else "f(x) and return a number"
            raise SettingError(
                key, f"failed: {error}. It must take an array as {form} for each point."
            ) from error
        return (
            values.reshape(*x.shape[:-1], values.size // len(points))
            if columns
            else values.reshape(x.shape[:-1])
        )


def describe(value: Any) -> str:
    """A name that is the same in every process: no addresses, and no module, which may be `__main__`."""
    if hasattr(value, "__name__"):
        return str(value.__name__)
    if hasattr(value, "get_params"):
        text = (
            value.__repr__(N_CHAR_MAX=10_000) if type(value).__module__.startswith("sklearn") else repr(value)
        )
    else:
        text = repr(value) if is_dataclass(value) else type(value).__name__
    return re.sub(
        r"<(?:\w+\.)*(\w+) object|( at 0x[0-9a-fA-F]+)",
        lambda m: f"<{m[1]}" if m[1] else "",
        " ".join(text.split()),
    )
