"""Keeping signals away from a cluster that is half started or half shut down."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def deferred() -> Iterator[None]:
    """A signal to end takes effect after the block. A second one does not wait."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = ExitStack()

    def note(number: int, _: object) -> None:
        caught.append(number)
        handlers.close()

    try:
        with handlers:
            for number in ENDINGS:
                if callable(signal.getsignal(number)):
                    handlers.callback(signal.signal, number, signal.signal(number, note))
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
