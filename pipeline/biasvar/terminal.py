"""Plain text for people, and strict JSON for programs."""

import json
import math
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

WIDTH = 100

_FLAGS = ContextVar("flags", default=False)


def inert(text: str) -> str:
    """A name from a file must not be able to send commands to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def show(text: str = "") -> None:
    print(inert(text))


def say(text: str) -> None:
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + inert(text), file=sys.stderr, flush=True)


def show_json(content: Any) -> None:
    print(json.dumps(_finite(content), indent=2, allow_nan=False))


def _finite(content: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_finite(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def as_cell(text: str) -> str:
    """For CSV. A spreadsheet would run a text that starts like a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text


def wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        for row in (header, *rows)
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def duration(seconds: float) -> str:
    for limit, length, unit in ((120, 1, "s"), (7200, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / length:.{int(seconds < 10)}f} {unit}"
    return f"{seconds / 86_400:,.0f} days"


def size(count: float) -> str:
    return (
        f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.{int(count < 2**20 * 10)}f} MiB"
    )


@contextmanager
def on_the_command_line() -> Iterator[None]:
    """Messages then name flags in place of keywords."""
    token = _FLAGS.set(True)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def as_typed(in_python: str, on_command_line: str) -> str:
    """Whichever of the two this user would write."""
    return on_command_line if _FLAGS.get() else in_python


def overwriting() -> str:
    return as_typed("overwrite=True", "--overwrite")
