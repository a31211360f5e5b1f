"""One thread for each task, since the number of threads changes the last bits of sums."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from biasvar.shared import Shared


@lru_cache(1)
def _libraries(_modules: int) -> ThreadpoolController:
    """Finding them costs as much as many small fits, and only an import brings new ones."""
    return ThreadpoolController()


def _limited() -> AbstractContextManager[object]:
    limits: AbstractContextManager[object] = _libraries(len(sys.modules)).limit(limits=1)
    return limits


@contextmanager
def _process_limit() -> Iterator[None]:
    """The limit of those libraries that have one for the whole process.

    threadpoolctl lets only the thread that set such a limit lift it, so it has a thread of its own.
    """
    held, released = threading.Event(), threading.Event()

    def hold() -> None:
        try:
            with _limited():
                held.set()
                released.wait()
        finally:
            held.set()

    holder = threading.Thread(target=hold, daemon=True)
    holder.start()
    held.wait()
    try:
        yield
    finally:
        released.set()
        holder.join()


_SHARED = Shared(_process_limit)


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP keeps a limit for each thread, and torch sets that anew when a thread first calls it."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with _SHARED, _limited():
            yield
