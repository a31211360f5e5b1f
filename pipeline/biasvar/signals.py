"""Signals that end the work: none is lost, and none cuts into a cluster's bookkeeping."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Thread(threading.local):
    raised: list[BaseException] | None = None
    """What handlers have raised, within `heeded`."""


_THREAD = _Thread()


def _intercept(handlers: ExitStack, function: Callable[..., None]) -> None:
    """Until `handlers` is closed, it is called in place of each handler, with that and its arguments."""
    if threading.current_thread() is threading.main_thread():
        for number in ENDINGS:
            if callable(handler := signal.getsignal(number)):
                handlers.callback(signal.signal, number, handler)
                signal.signal(number, partial(function, handler))


@contextmanager
def heeded() -> Iterator[None]:
    """What a signal to end raises in the block also leaves it, at the next `check` or at its end.

    It can get lost on the way. The networks of scikit-learn and skorch catch it, and return half trained.
    The pickler can replace it by another error, and Python drops it in finalizers and the collector.
    """
    is_first = _THREAD.raised is None and threading.current_thread() is threading.main_thread()
    with _remembering() if is_first else nullcontext():
        try:
            yield
        finally:
            check()


@contextmanager
def _remembering() -> Iterator[None]:
    raised: list[BaseException] = []
    undisturbed = True

    def remember(handler: Callable[..., object], *arguments: object) -> None:
        nonlocal undisturbed
        try:
            handler(*arguments)
        except BaseException as ending:
            raised[:], undisturbed = [ending], False
            raise

    def complain(hook: Callable[[Any], object], dropped: Any) -> None:
        if undisturbed:  # Otherwise it is the signal's own error, or one of what the signal left half done.
            hook(dropped)

    with ExitStack() as handlers:
        handlers.callback(setattr, _THREAD, "raised", None)
        handlers.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        _THREAD.raised, sys.unraisablehook = raised, partial(complain, sys.unraisablehook)
        _intercept(handlers, remember)
        yield


def check() -> None:
    """For long loops, and before anything is stored that an interrupted call has made."""
    if _THREAD.raised:
        raise _THREAD.raised.pop()


@contextmanager
def deferred() -> Iterator[None]:
    """A signal to end takes effect after the block. A second one does not wait."""
    caught: list[int] = []
    handlers = ExitStack()

    def note(_handler: object, number: int, _frame: object) -> None:
        caught.append(number)
        handlers.close()

    try:
        with handlers:
            _intercept(handlers, note)
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)


@contextmanager
def deaf_children() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal. Those started from here never hear it."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Its start would lift the block again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
