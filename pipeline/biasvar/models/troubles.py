"""What went wrong in a task's fits without ending it. The result tells its readers."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from biasvar.shared import Shared

Troubles = dict[str, str]
"""The first message of each kind."""

FAILED, UNCONVERGED = "failed", "unconverged"

_CURRENT: ContextVar[Troubles | None] = ContextVar("troubles", default=None)


@contextmanager
def _listening() -> Iterator[None]:
    """Python's warnings have one handler for the whole process."""
    with warnings.catch_warnings():
        warnings.showwarning = partial(_hear, warnings.showwarning)
        if exceptions := sys.modules.get("sklearn.exceptions"):
            warnings.simplefilter("always", exceptions.ConvergenceWarning)
        yield


def _hear(show: Callable[..., None], message: Warning | str, category: type[Warning], *place: Any) -> None:
    if category.__name__ == "ConvergenceWarning" and _CURRENT.get() is not None:
        note(UNCONVERGED, " ".join(str(message).strip().split("\n\n")[0].split()))
    else:
        show(message, category, *place)


_LISTENING = Shared(_listening)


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
