"""Tasks on a Dask client, with a watchdog, since Dask itself waits without end."""

import queue
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from biasvar.errors import BiasvarError, StoppedError
from biasvar.runtime import provenance
from biasvar.runtime.tasks import Outcome, Task
from biasvar.study.experiment import Experiment

SCHEDULER_PATIENCE = 30.0
"""Seconds for which a scheduler that was there may stay silent, at most."""
WORKER_PATIENCE = 10.0
"""Seconds for which workers that are there may stay silent, at least."""
ATTEMPTS = 3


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


class Watchdog:
    """Raises when the scheduler is gone, or when no worker has shown a sign of life for `wait` seconds."""

    def __init__(self, client: Client, wait: float) -> None:
        self._client, self._wait, self._address = (
            client,
            wait or float("inf"),
            client.scheduler and client.scheduler.address,
        )
        self._heartbeat, self._polled, self.threads = 0.0, 0.0, 0
        self._answered = self._alive = time.monotonic()
        self.check()

    def check(self) -> None:
        now = time.monotonic()
        if now - self._polled < 1:
            return
        # Time in which this process did not run, as in a laptop's sleep, is nobody's silence.
        if now - self._polled > 2 * SCHEDULER_PATIENCE:
            self._answered = self._alive = now
        self._polled = now
        self._poll()
        patience = min(max(self._wait, WORKER_PATIENCE), SCHEDULER_PATIENCE)
        if self._client.status in ("closing", "closed") or now - self._answered > patience:
            raise StoppedError(
                f"The Dask scheduler at {self._address} has stopped answering. Start it again."
            )
        if self._answered >= now and now - self._alive > (
            max(self._wait, WORKER_PATIENCE) if self.threads else self._wait
        ):
            state = "Its workers have been silent" if self.threads else "It has had no workers"
            raise StoppedError(
                f"The Dask scheduler at {self._address} cannot run tasks. "
                f"{state} for {now - self._alive:.0f} s. "
                "Start workers, or allow a batch queue more time with --wait."
            )

    def _poll(self) -> None:
        if self._client.status != "running" or self._client.scheduler is None:
            return
        # No answer is what this poll is there to find out; `check` acts on it.
        with suppress(OSError, TimeoutError):
            state = self._client.sync(self._client.scheduler.identity, n_workers=16, callback_timeout=3)
            self._answered, self.threads = time.monotonic(), state["total_threads"]
            heartbeat = max((worker["last_seen"] for worker in state["workers"].values()), default=0)
            if heartbeat > self._heartbeat:
                self._heartbeat, self._alive = heartbeat, self._answered

    def saw_result(self) -> None:
        self._answered = self._alive = time.monotonic()


class OnDask:
    def __init__(self, client: Client, wait: float) -> None:
        self._client, self._watchdog, self._function = client, Watchdog(client, wait), _entry_point()
        self._done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._flying: dict[Any, tuple[Task, Future[Any]]] = {}
        self._losses: Counter[str] = Counter()
        self._packed: tuple[Experiment, Any] | None = None

    @property
    def threads(self) -> int:
        return max(1, self._watchdog.threads)

    @property
    def window(self) -> int:
        return 2 * self.threads

    def submit(self, task: Task) -> None:
        if self._client.status != "running":
            raise StoppedError("The connection to the Dask scheduler was lost. Start it again.")
        arguments = (self._pack(task.unit.experiment), task.unit.sample_size, task.replicates, task.label)
        # A key that was used before would return the result of whoever used it.
        key = f"biasvar-{task.unit.fingerprint}-{uuid.uuid4().hex}"
        environment = provenance.environment() | task.unit.experiment.libraries
        future = self._client.submit(self._function, environment, *arguments, key=key)
        self._flying[future.key] = task, future
        future.add_done_callback(self._done.put)

    def collect(self) -> tuple[Task, Outcome, float]:
        idle = 0.0
        while True:
            self._watchdog.check()
            start = time.perf_counter()
            try:
                future = self._done.get(timeout=0.5)
            except queue.Empty:
                continue
            finally:
                idle += time.perf_counter() - start
            task, _ = self._flying.pop(future.key)
            if outcome := self._fetch(task, future):
                self._watchdog.saw_result()
                return task, outcome, idle

    def close(self) -> None:
        """Leave no task running on a cluster that outlives this run."""
        for _, future in self._flying.values():
            future.release()

    def _fetch(self, task: Task, future: Future[Any]) -> Outcome | None:
        try:
            result = future.result(timeout=SCHEDULER_PATIENCE)
        except (BiasvarError, MemoryError):
            raise
        except (KilledWorker, FutureCancelledError, OSError, TimeoutError) as error:
            # A task that only waited on a dying worker is blamed too.
            self._losses[task.label] += 1
            if self._losses[task.label] >= ATTEMPTS:
                raise StoppedError(
                    f"A task at sample size {task.unit.sample_size} was lost {ATTEMPTS} times "
                    f"({type(error).__name__}). "
                    "Check the workers' logs and memory; --dry-run says how much a task needs."
                ) from error
            self.submit(task)
            return None
        except ImportError as error:
            result = str(error)
        finally:
            future.release()
        if isinstance(result, str):
            raise StoppedError(
                f"A worker cannot run this study: {result}. Install the same packages as here."
            )
        return Outcome(*result)

    def _pack(self, experiment: Experiment) -> Any:
        if self._packed is None or self._packed[0] is not experiment:
            packed = cloudpickle.dumps(experiment.fresh())
            # A large table travels once, and again only if the workers that hold it are lost.
            self._packed = (
                experiment,
                packed if len(packed) < 2**17 else self._client.submit(bytes, packed, pure=False),
            )
        return self._packed[1]
