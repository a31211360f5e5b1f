"""A study as plain nested tables: reading it, and changing it by dotted key."""

import itertools
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from biasvar.errors import InputError
from biasvar.settings.axes import is_range
from biasvar.settings.section import SettingError
from biasvar.settings.text import read_text

Document = dict[str, Any]


def read(path: Path) -> Document:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return {"name": path.stem} | _opening_comment(text) | tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1].strip() if found else ""
        odd = re.search("[“”‘’−–\u00a0\u200b]", line)
        remedy = "Text needs straight quotes, numbers a decimal point, and brackets must close."
        if odd:
            remedy = f"Replace the typographic character {odd[0]!r} by its plain form."
        shown = f" The line is: {line[:100]}" if line else ""
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}{shown}") from None


def _opening_comment(text: str) -> Document:
    """It describes a study that has no `description`."""
    lines = itertools.takewhile(lambda line: line.startswith("#"), text.lstrip().split("\n"))
    words = " ".join(word for line in lines for word in line.lstrip("#").split())
    return {"description": words} if words else {}


def plain(value: Any, key: str = "") -> Any:
    """A deep copy in TOML's types, from whatever sequences and numbers Python users pass.

    `key` is the dotted key of the value. The values of a model's axes, the arguments of its fit or of
    a generator, and a user's folds stay the objects that they are.
    """
    if re.search(r"(^|\.)axes\.", key):
        return _axis_values(value)
    if (
        ".fit_params." in key
        or key.startswith((".data.params.", ".test.params."))
        or key.endswith(".test.cv")
    ):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        if ".params." in key and not all(isinstance(name, str) for name in value):
            return value
        return {str(name): plain(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist()) if value.dtype == object else value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _axis_values(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _axis_values(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value.item() if isinstance(value, np.generic) else value


def parse_assignment(text: str) -> tuple[str, Any]:
    """`dotted.key=VALUE`, where the value is TOML or else a string."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(
            f"--set {text!r} is not of the form key=value. Write, say, --set grid.replicates=5000."
        )
    return key, parse_value(value)


def parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def assign(document: Document, key: str, value: Any) -> Document:
    """A copy with one key's whole value replaced. A bare kind on the way becomes a table first."""
    key = key.replace('"', "").replace("'", "")
    if key.startswith("vary."):
        return document | {"vary": varied(document) | {key.removeprefix("vary."): value}}
    model, is_axis, setting = key.partition(".axes.")
    *path, last = [*model.split("."), "axes", setting] if is_axis else key.split(".")
    copy = table = dict(document)
    for part in path:
        inner = table.get(part, _DEFAULT_KINDS.get(part, {}))
        if part == "estimator" and not isinstance(inner, dict):
            inner = {"name": inner}
        if not isinstance(inner, str | dict):
            raise SettingError(key, f"cannot be set: {part} is not a table. Set {part} as a whole.")
        inner = {"kind": inner} if isinstance(inner, str) else dict(inner)
        table[part] = inner
        table = inner
    table[last] = value
    return copy


_DEFAULT_KINDS = {"basis": "polynomial", "penalty": "ridge", "solver": "direct"}


def varied(document: Document) -> dict[str, Any]:
    """The `[vary]` table by dotted key, whether or not the keys were quoted."""
    table = document.get("vary", {})
    if not isinstance(table, dict):
        raise SettingError("vary", 'must be a table, as in [vary] "data.noise.sd" = [0.1, 0.5].')
    return dict(by_dotted_key(table))


def by_dotted_key(axes: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `solver.epochs = [1, 2]` without quotes as a table within a table."""
    for key, value in axes.items():
        if (
            isinstance(value, dict)
            and value
            and not is_range(value)
            and not isinstance(value.get("kind"), str)
        ):
            yield from by_dotted_key(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def flatten(document: Document, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in document.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def file_stem(name: str) -> str:
    """A study's name reduced to a plain file name."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "study"


def to_toml(document: Document) -> str:
    def value(item: Any) -> str:
        if isinstance(item, dict):
            return "{ " + ", ".join(pairs(item)) + " }"
        if isinstance(item, list):
            return f"[{', '.join(map(value, item))}]"
        if item is None:
            return '"None"'
        # JSON's numbers, booleans and strings are also TOML's, but for one control character.
        return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")

    def pairs(table: Document) -> list[str]:
        keys = {key: key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else value(key) for key in table}
        return [
            f"{keys[key]} = {value(item)}"
            for key, item in table.items()
            if item is not None and (item != {} or key == "axes")
        ]

    top = pairs({key: item for key, item in document.items() if not isinstance(item, dict)})
    tables = []
    for key, item in document.items():
        if key == "models":
            tables += [[f"[models.{value(name)}]", *pairs(model)] for name, model in item.items()]
        elif isinstance(item, dict) and item:
            tables.append([f"[{key}]", *pairs(item)])
    return "\n\n".join("\n".join(lines) for lines in (top, *tables)) + "\n"
