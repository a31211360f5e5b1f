"""One writer per store. The system's lock dies with its holder; where there is none, a lease runs out."""

import errno
import json
import os
import socket
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from biasvar.errors import BiasvarWarning, StoppedError
from biasvar.store.folder import Folder, LocalFolder, RemoteFolder, reaching

LOCK = "writer.lock"
LEASES = "writer.leases"
LEASE_SECONDS = 60.0
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
"""What flock answers on Lustre without its flock option, NFS without its lock daemon, and the like."""


def _busy(folder: Folder, detail: str = "") -> StoppedError:
    return StoppedError(
        f"{folder} is being written by another run{detail}. Wait for it, or choose another store."
    )


@contextmanager
def writing(folder: LocalFolder | RemoteFolder) -> Iterator[Folder]:
    """The folder, for as long as this process is its only writer."""
    with ExitStack() as stack:
        locked = isinstance(folder, LocalFolder) and stack.enter_context(_system_lock(folder))
        # Leases on a disk show that some machine reaches it without flock, and cannot see this lock.
        yield folder if locked and not folder.names(LEASES) else stack.enter_context(_Lease(folder))


@contextmanager
def _system_lock(folder: LocalFolder) -> Iterator[bool]:
    """Gives False where the file system has no locks."""
    from filelock import FileLock, Timeout

    # filelock's own substitute is a marker file, which outlives a writer that was killed on another machine.
    lock = FileLock(folder.path / LOCK, timeout=0, fallback_to_soft=False)
    with reaching(folder, "write to"):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise _busy(folder) from None
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
    try:
        yield lock.is_locked
    finally:
        lock.release()


class _Lease:
    """Leases are numbered, and each number can be created once, so two runs cannot both take over."""

    def __init__(self, folder: LocalFolder | RemoteFolder) -> None:
        self.folder, self.read, self.names = folder, folder.read, folder.names
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_alive, daemon=True)

    def __str__(self) -> str:
        return str(self.folder)

    def __enter__(self) -> "_Lease":
        last = self._latest()
        holder = self._holder(last)
        if holder and holder["host"] != socket.gethostname():
            holder = self._outwait(last, holder)
        if holder and _alive(holder):
            wait = holder["expires"] - time.time()
            raise _busy(
                self.folder,
                f" (process {holder['pid']} on {holder['host']}; if it died, its lease ends in {wait:.0f} s)",
            )
        self._number, self._expires = last + 1, time.time() + LEASE_SECONDS
        if (
            not self.folder.create(f"{LEASES}/{self._number}", _record(self._expires))
            or self._latest() != self._number
        ):
            raise _busy(self.folder)
        self.folder.delete(f"{LEASES}/{last}")
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join(LEASE_SECONDS)
        # If the store is out of reach the lease ends by itself, and the run's own error matters more.
        with suppress(StoppedError):
            self._renew(0)

    def write(self, key: str, data: bytes) -> None:
        self._confirm()
        self.folder.write(key, data)

    def delete(self, key: str) -> None:
        self._confirm()
        self.folder.delete(key)

    def move(self, key: str, target: str) -> None:
        self._confirm()
        self.folder.move(key, target)

    def _holder(self, number: int) -> dict[str, Any] | None:
        """A lease that cannot be read holds nothing, unless it is only just being written."""
        for pause in (0, 1):
            time.sleep(pause)
            if (data := self.folder.read(f"{LEASES}/{number}")) is None:
                break
            with suppress(ValueError):
                return dict(json.loads(data))
        return None

    def _outwait(self, number: int, holder: dict[str, Any]) -> dict[str, Any] | None:
        """Only time tells whether a writer on another machine lives: it renews its lease, or that ends."""
        left = holder["expires"] - time.time()
        if 0 < left < 2 * LEASE_SECONDS:
            text = f"{self.folder} is held by a run on {holder['host']}."
            warnings.warn(f"{text} Waiting up to {left:.0f} s to see whether it died.", BiasvarWarning, 2)
            while _alive(holder) and self._holder(number) == holder:
                time.sleep(LEASE_SECONDS / 60)
        return self._holder(number)

    def _latest(self) -> int:
        return max((int(name) for name in self.folder.names(LEASES) if name.isdigit()), default=0)

    def _renew(self, expires: float) -> None:
        if self._latest() != self._number:
            raise _busy(self.folder, ", which took over while this one was paused")
        self.folder.write(f"{LEASES}/{self._number}", _record(expires))
        self._expires = expires

    def _confirm(self) -> None:
        """After a laptop's sleep the lease may have passed to another run."""
        if time.time() > self._expires - LEASE_SECONDS / 2:
            self._renew(time.time() + LEASE_SECONDS)

    def _keep_alive(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            # A lasting failure reaches the run through the next write.
            with suppress(StoppedError):
                self._renew(time.time() + LEASE_SECONDS)


def _record(expires: float) -> bytes:
    return json.dumps({"host": socket.gethostname(), "pid": os.getpid(), "expires": expires}).encode()


def _alive(holder: dict[str, Any]) -> bool:
    import psutil

    gone = holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])
    return bool(holder["expires"] > time.time()) and not gone
