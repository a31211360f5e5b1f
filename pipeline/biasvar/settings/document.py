"""A study as plain nested tables: reading it, and changing it by dotted key."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from biasvar.errors import InputError
from biasvar.settings.axes import RANGE_KEYS
from biasvar.settings.section import SettingError
from biasvar.settings.text import read_text

Document = dict[str, Any]


def read(path: Path) -> Document:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return {"name": path.stem} | tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1].strip() if found else ""
        odd = re.search("[“”‘’−–\u00a0\u200b]", line)
        remedy = "Text needs straight quotes, numbers a decimal point, and brackets must close."
        if odd:
            remedy = f"Replace the typographic character {odd[0]!r} by its plain form."
        shown = f" The line is: {line[:100]}" if line else ""
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}{shown}") from None


def plain(value: Any) -> Any:
    """A deep copy in TOML's types, from whatever sequences and numbers Python users pass."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist()) if value.dtype == object else value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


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
    *path, last = key.split(".")
    copy = table = dict(document)
    for depth, part in enumerate(path):
        inner = table.get(part, _DEFAULT_KINDS.get(".".join(path[: depth + 1]), {}))
        if part == "estimator" and not isinstance(inner, dict):
            inner = {"name": inner}
        if not isinstance(inner, str | dict):
            raise SettingError(key, f"cannot be set: {part} is not a table. Set {part} as a whole.")
        table[part] = table = {"kind": inner} if isinstance(inner, str) else dict(inner)
    table[last] = value
    return copy


_DEFAULT_KINDS = {"model.basis": "polynomial", "model.penalty": "ridge", "model.solver": "direct"}


def varied(document: Document) -> dict[str, Any]:
    """The `[vary]` table by dotted key, whether or not the keys were quoted."""
    table = document.get("vary", {})
    if not isinstance(table, dict):
        raise SettingError("vary", 'must be a table, as in [vary] "data.noise.sd" = [0.1, 0.5].')
    return dict(_axes(table, ""))


def _axes(table: Document, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value and not value.keys() & RANGE_KEYS[:2]:
            yield from _axes(value, f"{prefix}{key}.")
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
        # JSON's numbers, booleans and strings are also TOML's, but for one control character.
        return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")

    def pairs(table: Document) -> list[str]:
        keys = {key: key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else value(key) for key in table}
        return [f"{keys[key]} = {value(item)}" for key, item in table.items() if item not in (None, {})]

    top = pairs({key: item for key, item in document.items() if not isinstance(item, dict)})
    tables = [[f"[{key}]", *pairs(item)] for key, item in document.items() if isinstance(item, dict) and item]
    return "\n\n".join("\n".join(lines) for lines in (top, *tables)) + "\n"
