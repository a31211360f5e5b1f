"""Tasks on a Dask client.

Each is sent to a worker by name. Left to itself, Dask keeps a task on a worker that is paused or stopped,
retries on top of our retries, and runs as many at once as there are threads, whatever their memory.

Ctrl-C waits for the end of each step, since half a step would leave futures that `close` cannot recall.
"""

import asyncio
import concurrent.futures
import queue
import time
import uuid
import warnings
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from biasvar import signals, terminal
from biasvar.errors import StoppedError
from biasvar.runtime.memory import PROCESS_BYTES
from biasvar.runtime.tasks import Outcome, Task, describe_driver
from biasvar.runtime.watchdog import WORKER_PATIENCE, Watchdog, Worker
from biasvar.study.plan import Plan

RESTS = (1, 3, 9)
"""Seconds before a lost task is sent again, for each time that it is. Workers often die in groups."""
FETCHES = 8
"""Results that are fetched at once, not counting those that are held up."""
MOST_DEPARTURES = 20
"""A task may be left behind by so many workers that retire."""


def _entry_point() -> Callable[..., Any]:
    # A nested function is pickled by value, so the scheduler needs no biasvar, and a worker without
    # it can say so.
    def biasvar_task(*arguments: Any) -> Any:
        try:
            from biasvar.runtime.tasks import compute_for
        except ImportError as error:
            return str(error)
        return compute_for(*arguments)

    return biasvar_task


@dataclass(eq=False)
class _Order:
    """A task that the driver waits for. If it is on several workers, the first result counts."""

    task: Task
    flights: list["_Flight"] = field(default_factory=list)
    losses: int = 0
    departures: int = 0


@dataclass(eq=False)
class _Flight:
    order: _Order
    address: str
    future: Future[Any]
    parcels: list["_Parcel"]
    sent: float = field(default_factory=time.monotonic)
    fetch: concurrent.futures.Future[Any] | None = None


@dataclass(eq=False)
class _Parcel:
    """A large table or experiment, which travels from the driver once, and then from worker to worker."""

    future: Future[Any]
    avoided: set[str]
    """The workers that were stalled when it was sent, and so cannot be asked for it."""


class OnDask:
    def __init__(self, client: Client, wait: float, plan: Plan, check: Callable[[], None] | None) -> None:
        """`check` is called while waiting, and may raise."""
        self._client, self._plan, self._check = client, plan, check
        self._watchdog, self._function = Watchdog(client, wait), _entry_point()
        self._task_bytes = plan.task_bytes
        self._news: queue.SimpleQueue[_Flight] = queue.SimpleQueue()
        self._unfetched: deque[_Flight] = deque()
        self._fetching: dict[_Flight, float] = {}
        self._waiting: deque[_Order] = deque()
        self._resting: dict[_Order, float] = {}
        self._flights: defaultdict[str, list[_Flight]] = defaultdict(list)
        self._room: dict[str, int] = {}
        """How many tasks each ready worker may hold."""
        self._packed: dict[str, tuple[object, bytes | _Parcel]] = {}
        """The latest experiment and the latest table."""
        self._demand: Future[Any] | None = None
        self.threads = self.window = 1
        self._review()

    def submit(self, task: Task) -> None:
        self._waiting.append(_Order(task))
        with signals.deferred():
            self._send_waiting()

    def collect(self) -> tuple[Task, Outcome, float]:
        idle = 0.0
        while True:
            signals.check()
            with signals.deferred():
                start = time.perf_counter()
                self._review()
                self._send_waiting()
                fetching, flight = self._fetch_some(), None
                with suppress(queue.Empty):
                    flight = self._news.get(timeout=0.25)
                idle += 0 if fetching else time.perf_counter() - start
                if flight and flight in flight.order.flights and (outcome := self._outcome(flight)):
                    for copy in list(flight.order.flights):
                        self._recall(copy)
                    self._watchdog.saw_result()
                    return flight.order.task, outcome, idle

    def close(self) -> None:
        """Leave no task running on a cluster that outlives this run."""
        for flight in [flight for own in self._flights.values() for flight in own]:
            self._recall(flight)
        self._packed, self._demand = {}, None

    def _review(self) -> None:
        if self._check:
            self._check()
        if not self._watchdog.check():
            return
        workers, now = self._watchdog.workers, time.monotonic()
        for address in self._flights.keys() - workers.keys():
            died = bool(self._flights[address]) and not self._watchdog.left_in_order(address)
            for flight in list(self._flights[address]):
                self._lose(flight, "its worker died" if died else None)
            del self._flights[address]
        for order in [order for order, until in self._resting.items() if until <= now]:
            del self._resting[order]
            self._waiting.appendleft(order)
        self._measure(workers)
        self._renew_tables({address for address, worker in workers.items() if not worker.ready})
        self._send_waiting()
        self._employ_idle_workers()
        # An adaptive cluster starts its first worker only when it has a task.
        self._demand = None if workers else self._demand or self._client.submit(int, pure=False)

    def _at_once(self, worker: Worker) -> int:
        """How many tasks its threads and its memory can run."""
        threads, limit = worker.report["nthreads"], worker.report["memory_limit"]
        return int(max(0, min(threads, (limit - PROCESS_BYTES) // self._task_bytes)) if limit else threads)

    def _measure(self, workers: dict[str, Worker]) -> None:
        at_once = {address: self._at_once(worker) for address, worker in workers.items()}
        if workers and not any(at_once.values()):
            largest = max(worker.report["memory_limit"] for worker in workers.values())
            self._plan.refuse_tasks_over(largest - PROCESS_BYTES, "a worker's free memory")
        # A second task waits behind each thread, unless a free thread would start it beyond the memory.
        self._room = {
            address: count * (2 if count == workers[address].report["nthreads"] else 1)
            for address, count in at_once.items()
            if count and workers[address].ready
        }
        held_up = sum(len(own) for address, own in self._flights.items() if address not in self._room)
        self.threads = max(1, sum(at_once[address] for address in self._room))
        self.window = max(1, sum(self._room.values()) + held_up)

    def _send_waiting(self) -> None:
        while self._waiting and self._room:
            address = min(self._room, key=lambda address: len(self._flights[address]) / self._room[address])
            if len(self._flights[address]) >= self._room[address]:
                return
            self._send(self._waiting.popleft(), address)

    def _employ_idle_workers(self) -> None:
        """They take over what is held up elsewhere, and then what waits behind another task."""
        if not (idle := [address for address in self._room if not self._flights[address]]):
            return
        flights = [flight for own in self._flights.values() for flight in own]
        for order in dict.fromkeys(flight.order for flight in flights):
            if idle and all(map(self._held_up, order.flights)):
                self._send(order, idle.pop())
        for address in self._room:
            unfinished = [flight for flight in self._flights[address] if not flight.future.done()]
            for flight in unfinished[self._watchdog.workers[address].report["nthreads"] :][: len(idle)]:
                self._send(flight.order, idle.pop())
                self._recall(flight)

    def _held_up(self, flight: _Flight) -> bool:
        """By a stalled worker, or by one that has other people's tasks."""
        worker = self._watchdog.workers[flight.address]
        crowded = worker.count("executing", "ready", "cancelled") > len(self._flights[flight.address])
        return not worker.ready or (crowded and time.monotonic() - flight.sent > WORKER_PATIENCE)

    def _renew_tables(self, stalled: set[str]) -> None:
        """A worker that asks a stalled one for a table waits without end."""
        for address in self._room:
            if not self._watchdog.workers[address].count("flight", "fetch", "missing"):
                continue
            for flight in list(self._flights[address]):
                held_up = [parcel for parcel in flight.parcels if stalled - parcel.avoided]
                if held_up and not flight.future.done():
                    self._packed = {kind: own for kind, own in self._packed.items() if own[1] not in held_up}
                    self._recall(flight)
                    self._send(flight.order, address)

    def _send(self, order: _Order, address: str) -> None:
        if self._client.status != "running":
            raise StoppedError("The connection to the Dask scheduler was lost. Start it again.")
        task, unit = order.task, order.task.unit
        experiment = unit.experiment
        packed = [
            self._pack("experiment", experiment, lambda: replace(experiment, table=None), address),
            self._pack("table", experiment.table, lambda: experiment.table, address),
        ]
        future = self._client.submit(
            self._function,
            describe_driver(unit.experiment),
            *(own.future if isinstance(own, _Parcel) else own for own in packed),
            *(unit.sample_size, task.replicates, task.label),
            # A key that was used before would return the result of whoever used it.
            key=f"biasvar-{unit.fingerprint}-{uuid.uuid4().hex}",
            workers=[address],
            fifo_timeout=0,
        )
        flight = _Flight(order, address, future, [own for own in packed if isinstance(own, _Parcel)])
        order.flights.append(flight)
        self._flights[address].append(flight)
        future.add_done_callback(partial(self._report, flight))

    def _pack(self, kind: str, owner: object, content: Callable[[], object], address: str) -> bytes | _Parcel:
        if kind not in self._packed or self._packed[kind][0] is not owner:
            packed = cloudpickle.dumps(content())
            self._packed[kind] = owner, packed
            if len(packed) >= 2**17:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    future = self._client.submit(
                        bytes, packed, pure=False, workers=[address], allow_other_workers=True
                    )
                self._packed[kind] = owner, _Parcel(future, self._watchdog.workers.keys() - self._room.keys())
        return self._packed[kind][1]

    def _recall(self, flight: _Flight) -> None:
        flight.order.flights.remove(flight)
        self._flights[flight.address].remove(flight)
        flight.future.release()
        if flight.fetch:
            flight.fetch.cancel()
            flight.fetch = None  # It holds the summary, and its callback holds the flight.

    def _lose(self, flight: _Flight, cause: str | None) -> None:
        """Without a cause, the worker left in good order. Tasks that only waited there are counted too."""
        order, size = flight.order, flight.order.task.unit.sample_size
        self._recall(flight)
        order.losses += cause is not None
        order.departures += cause is None
        if order.losses > len(RESTS):
            raise StoppedError(
                f"A task at sample size {size} was lost {order.losses} times; the last time {cause}. "
                f"Check the workers' logs and memory; a task needs about {terminal.size(self._task_bytes)}."
            )
        if order.departures >= MOST_DEPARTURES:
            raise StoppedError(
                f"{order.departures} workers left before they had finished a task at sample size {size}. "
                "Give them a longer time limit."
            )
        if not order.flights:
            self._resting[order] = time.monotonic() + (RESTS[order.losses - 1] if cause else 0)

    def _outcome(self, flight: _Flight) -> Outcome | None:
        """There is news of a flight when its task has ended, and again when its result has been fetched."""
        if flight.fetch:
            result = flight.fetch.result()
        elif flight.future.status in ("error", "cancelled"):
            result = self._failure(flight)
        else:
            self._unfetched.append(flight)
            return None
        if isinstance(result, str):
            raise StoppedError(
                f"A worker cannot run this study: {result}. Install the same packages as here."
            )
        if result is None and flight.fetch:
            self._lose(flight, "its result could not be fetched from its worker")
        return result and Outcome(*result)

    def _failure(self, flight: _Flight) -> str | None:
        """Raises the task's own error."""
        try:
            flight.future.result()
        except (KilledWorker, FutureCancelledError) as error:
            self._packed = {}  # It may have been the table that Dask gave up on.
            self._lose(flight, "its worker died" if isinstance(error, KilledWorker) else "it was cancelled")
        except ImportError as error:
            return str(error)
        return None

    def _fetch_some(self) -> bool:
        """Whether any result is on its way. Few are at once, since summaries can be large."""
        now = time.monotonic()
        self._fetching = {
            flight: since
            for flight, since in self._fetching.items()
            if flight in flight.order.flights and (now - since < 2 or (flight.fetch and flight.fetch.done()))
        }
        client: Any = self._client
        while self._unfetched and len(self._fetching) < FETCHES:
            if (flight := self._unfetched.popleft()) in flight.order.flights:
                self._fetching[flight] = now
                coroutine = _gather(client, flight.future.key)
                flight.fetch = asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)
                flight.fetch.add_done_callback(partial(self._report, flight))
        return bool(self._fetching)

    def _report(self, flight: _Flight, _: object) -> None:
        self._news.put(flight)


async def _gather(client: Any, key: Any) -> Any:
    """`Future.result` would make all results wait for one stalled worker."""
    for rest in (0, *RESTS):
        # If the worker has gone, the watchdog learns of it meanwhile.
        await asyncio.sleep(rest)
        with suppress(OSError):
            if client.scheduler and (answer := await client.scheduler.gather(keys=[key]))["status"] == "OK":
                return answer["data"][key]
    return None
