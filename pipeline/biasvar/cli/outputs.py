"""Files that a command may write. None replaces an input, or a file of another kind than it writes."""

from collections.abc import Iterable
from pathlib import Path

from biasvar.errors import InputError

_MARKS = {".png": b"\x89PNG", ".svg": b"<svg", ".pdf": b"%PDF", ".html": b"<!doctype html"}
"""What a file of each kind has near its start."""


def check_figure(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf.")
    check(path, path.suffix.lower(), inputs)


def check(path: Path, kind: str, inputs: Iterable[Path | None] = ()) -> None:
    """`kind` is the usual suffix of what will be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as result{kind}.")
    if blocking := [own for own in path.parents if own.is_file()]:
        raise InputError(f"{blocking[0]} is a file, so it cannot hold {path.name}. Name a folder.")
    # A pipe or a terminal, as in /dev/stdout, has nothing to lose.
    if not path.is_file():
        return
    if any(own is not None and own.exists() and path.samefile(own) for own in inputs):
        raise InputError(
            f"{path} is an input of this command, so it is left alone. Name another file to write."
        )
    with path.open("rb") as file:
        start = file.read(512)
    if start and _MARKS[kind].lower() not in start.lower():
        name = kind[1:].upper()
        raise InputError(
            f"{path} exists and is not {name}, so it is left alone. Name another file, or delete it first."
        )
