"""One writer per store. On a disk the system's lock dies with its holder; elsewhere a lease runs out."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from biasvar.errors import StoppedError
from biasvar.store.folder import Folder, LocalFolder, RemoteFolder, reaching

LOCK = "writer.lock"
LEASES = "writer.leases"
LEASE_SECONDS = 60.0


def _busy(folder: Folder, detail: str = "") -> StoppedError:
    return StoppedError(
        f"{folder} is being written by another run{detail}. Wait for it, or choose another store."
    )


@contextmanager
def writing(folder: LocalFolder | RemoteFolder) -> Iterator[Folder]:
    """The folder, for as long as this process is its only writer."""
    if isinstance(folder, RemoteFolder):
        with _Lease(folder) as leased:
            yield leased
        return
    from filelock import FileLock, Timeout

    lock = FileLock(folder.path / LOCK, timeout=0)
    with reaching(folder, "write to"):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise _busy(folder) from None
    try:
        yield folder
    finally:
        lock.release()


class _Lease:
    """Leases are numbered, and each number can be created once, so two runs cannot both take over."""

    def __init__(self, folder: RemoteFolder) -> None:
        self.folder, self.read, self.names = folder, folder.read, folder.names
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_alive, daemon=True)

    def __str__(self) -> str:
        return str(self.folder)

    def __enter__(self) -> "_Lease":
        last = self._latest()
        holder = None
        # A lease that cannot be read holds nothing; a live writer would have renewed it.
        with suppress(ValueError):
            holder = json.loads(self.folder.read(f"{LEASES}/{last}") or "null")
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
