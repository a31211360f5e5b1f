"""What is known of a scheduler's workers, and when to stop waiting, since Dask itself waits without end."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client

from biasvar.errors import StoppedError
from biasvar.terminal import as_typed

SCHEDULER_PATIENCE = 30.0
"""Seconds for which a scheduler that was there may stay silent, at most."""
WORKER_PATIENCE = 10.0
"""Seconds without a sign of life after which a worker gets no more tasks."""
CALL_PATIENCE = 300.0
"""The same for a worker that is alive but sends no heartbeat, since it may hang."""


@dataclass
class Worker:
    report: dict[str, Any]
    """The scheduler's latest word on it."""
    heard: float
    """When it last gave a sign of life."""
    beat: float
    """When it last sent a heartbeat."""
    doubted: float = -math.inf
    """When its nanny last failed to vouch for it."""
    silent: bool = False

    @property
    def ready(self) -> bool:
        """Whether it starts tasks. Dask pauses a worker that is short of memory."""
        return self.report["status"] == "running" and not self.silent

    def count(self, *states: str) -> int:
        """Its tasks in these states, whoever sent them."""
        return sum(self.report["metrics"].get("task_counts", {}).get(state, 0) for state in states)


def _question() -> Callable[[Any], bool]:
    # A nested function is pickled by value, so a nanny does not have to import biasvar.
    def is_running(dask_worker: Any) -> bool:
        import psutil

        return psutil.Process(dask_worker.pid).status() not in ("stopped", "tracing-stop", "zombie")

    return is_running


class Watchdog:
    """Raises when the scheduler is gone, or when no worker has been able to work for `wait` seconds."""

    def __init__(self, client: Client, wait: float) -> None:
        self._client, self._wait = client, wait or math.inf
        self._address = client.scheduler and client.scheduler.address
        self.workers: dict[str, Worker] = {}
        self._polled = -math.inf
        self._answered = self._alive = time.monotonic()

    @property
    def _interval(self) -> float:
        """A report on every worker costs the scheduler time, so large clusters are asked less often."""
        return max(1, len(self.workers) / 100)

    def check(self) -> bool:
        """Whether `workers` has been brought up to date."""
        now = time.monotonic()
        if now - self._polled < self._interval:
            return False
        # Time in which this process did not run, as in a laptop's sleep, is nobody's silence.
        if now - self._polled > 2 * SCHEDULER_PATIENCE + self._interval:
            self._answered = self._alive = now
        self._polled = now
        answered = self._poll()
        patience = min(max(self._wait, WORKER_PATIENCE), SCHEDULER_PATIENCE) + self._interval
        if self._client.status in ("closing", "closed") or now - self._answered > patience:
            raise StoppedError(
                f"The Dask scheduler at {self._address} has stopped answering. Start it again."
            )
        waited = now - self._alive
        if answered and not self.workers and waited > self._wait:
            raise StoppedError(
                f"The Dask scheduler at {self._address} cannot run tasks. It has had no workers for "
                f"{waited:.0f} s. Start workers, or allow a batch queue more time with "
                f"{as_typed('wait=', '--wait')}."
            )
        if answered and waited > max(self._wait, WORKER_PATIENCE):
            raise StoppedError(
                f"The Dask scheduler at {self._address} cannot run tasks. Its workers have been silent or "
                f"paused for {waited:.0f} s. Check their logs and memory, or allow more time with "
                f"{as_typed('wait=', '--wait')}."
            )
        return answered

    def saw_result(self) -> None:
        self._answered = self._alive = time.monotonic()

    def left_in_order(self, address: str) -> bool:
        """Whether a worker that is gone retired or was shut down, and did not die."""
        events = self._ask("events", topic=address) or ()
        return any(event.get("expected") or event.get("action") == "closing-worker" for _, event in events)

    def _ask(self, operation: str, **arguments: Any) -> Any:
        """None if there is no answer, which `check` acts on in time."""
        with suppress(OSError, TimeoutError):
            if self._client.status == "running" and self._client.scheduler is not None:
                call = getattr(self._client.scheduler, operation)
                return self._client.sync(call, **arguments, callback_timeout=3 * self._interval)
        return None

    def _poll(self) -> bool:
        if (state := self._ask("identity", n_workers=-1)) is None:
            return False
        now = self._answered = time.monotonic()
        known, self.workers = self.workers, {}
        for address, report in state["workers"].items():
            worker = self.workers[address] = known.get(address) or Worker(report, now, now)
            if report["last_seen"] != worker.report["last_seen"]:
                worker.heard = worker.beat = now
            worker.report = report
        self._ask_nannies(now)
        for worker in self.workers.values():
            worker.silent = now - worker.heard > WORKER_PATIENCE or now - worker.beat > CALL_PATIENCE
            if worker.report["status"] == "running" or worker.count("executing"):
                self._alive = max(self._alive, worker.heard)
        return True

    def _ask_nannies(self, now: float) -> None:
        """A call that holds the GIL stops heartbeats too. Only the worker's nanny can tell the difference."""
        quiet = {
            address: worker
            for address, worker in self.workers.items()
            if worker.report["nanny"]
            and now - worker.heard > WORKER_PATIENCE / 2
            and now - worker.doubted > 3 * WORKER_PATIENCE
        }

        async def ask(address: str, worker: Worker) -> None:
            # Whatever goes wrong, at the nanny or on the way, it has not vouched for its worker.
            with suppress(Exception):
                call = self._client.run(_question(), workers=[address], nanny=True, asynchronous=True)
                if (await asyncio.wait_for(call, 3))[address]:
                    worker.heard = now
                    return
            worker.doubted = now

        async def ask_all() -> None:
            await asyncio.gather(*(ask(*item) for item in quiet.items()))

        if quiet:
            self._client.sync(ask_all)
