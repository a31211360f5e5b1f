"""What went wrong in a task's fits without ending it. The result tells its readers."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

Troubles = dict[str, str]
"""The first message of each kind."""

FAILED, UNCONVERGED = "failed", "unconverged"

_CURRENT: ContextVar[Troubles | None] = ContextVar("troubles", default=None)


class _Listening:
    """Python's warnings have one handler for the process, which stays for as long as any thread needs it."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.showwarning = partial(_hear, warnings.showwarning)
                if exceptions := sys.modules.get("sklearn.exceptions"):
                    warnings.simplefilter("always", exceptions.ConvergenceWarning)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


def _hear(show: Callable[..., None], message: Warning | str, category: type[Warning], *place: Any) -> None:
    if category.__name__ == "ConvergenceWarning" and _CURRENT.get() is not None:
        note(UNCONVERGED, " ".join(str(message).strip().split("\n\n")[0].split()))
    else:
        show(message, category, *place)


_LISTENING = _Listening()


@contextmanager
def collecting() -> Iterator[Troubles]:
    """A warning that a fit did not converge is noted, in place of being shown for every fit."""
    troubles: Troubles = {}
    token = _CURRENT.set(troubles)
    try:
        with _LISTENING:
            yield troubles
    finally:
        _CURRENT.reset(token)


def note(kind: str, message: str) -> None:
    if (troubles := _CURRENT.get()) is not None:
        troubles.setdefault(kind, message)
