"""One thread for each task, since the number of threads changes the last bits of sums."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(1)
def _libraries(_modules: int) -> ThreadpoolController:
    """Finding them costs as much as many small fits, and only an import brings new ones."""
    return ThreadpoolController()


def _limited() -> AbstractContextManager[object]:
    limits: AbstractContextManager[object] = _libraries(len(sys.modules)).limit(limits=1)
    return limits


class _SharedLimit:
    """The limit of those libraries that have one for the whole process, for as long as any thread needs it.

    threadpoolctl lets only the thread that set such a limit lift it, so it has a thread of its own.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._release = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                held, released = threading.Event(), threading.Event()
                holder = threading.Thread(target=self._hold, args=(held, released), daemon=True)
                holder.start()
                held.wait()
                self._release.callback(holder.join)
                self._release.callback(released.set)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._release.close()

    @staticmethod
    def _hold(held: threading.Event, released: threading.Event) -> None:
        try:
            with _limited():
                held.set()
                released.wait()
        finally:
            held.set()


_SHARED = _SharedLimit()


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP keeps a limit for each thread, and torch sets that anew when a thread first calls it."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with _SHARED, _limited():
            yield
