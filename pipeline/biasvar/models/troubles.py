"""What went wrong in a task's fits without ending it. The result tells its readers."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Troubles = dict[str, str]
"""The first message of each kind."""

FAILED = "failed"

_CURRENT: ContextVar[Troubles | None] = ContextVar("troubles", default=None)


@contextmanager
def collecting() -> Iterator[Troubles]:
    troubles: Troubles = {}
    token = _CURRENT.set(troubles)
    try:
        yield troubles
    finally:
        _CURRENT.reset(token)


def note(kind: str, message: str) -> None:
    if (troubles := _CURRENT.get()) is not None:
        troubles.setdefault(kind, message)
