"""Where a job runs: in this process, on a given client or scheduler, or on a cluster started for it."""

import os
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from biasvar.errors import InputError
from biasvar.runtime import config as configs
from biasvar.runtime import forking, memory
from biasvar.runtime.driver import Driver, Listener
from biasvar.runtime.executors import Executor, InProcess
from biasvar.runtime.memory import PROCESS_BYTES
from biasvar.study.experiment import Copies
from biasvar.study.plan import Plan

CLUSTER_START_SECONDS = 2.5


@dataclass(frozen=True)
class Placement:
    config: configs.Config = field(default_factory=configs.load)
    client: Any = None
    scheduler: str | None = None
    workers: int | None = None
    wait: float | None = None

    @classmethod
    def for_python(cls, client: Any, wait: float | None = None, workers: int | None = None) -> "Placement":
        """The given client or workers, else the active client, else this process."""
        if workers is not None:
            if client is not None:
                raise InputError("client and workers both say where to run. Pass one of them.")
            if not isinstance(workers, Integral) or isinstance(workers, bool) or not 0 <= workers <= 100_000:
                raise InputError(f"workers must be a whole number from 0 to 100,000, not {workers!r}.")
            if workers and _is_starting_worker():
                # The script has no main guard. The process that started this one says so, once.
                os._exit(1)
            return cls(workers=int(workers), wait=wait)
        if client is None and "distributed" in sys.modules:
            with suppress(ValueError):
                client = sys.modules["distributed"].default_client()
        return cls(client=client, workers=0 if client is None else None, wait=wait)

    @property
    def elsewhere(self) -> bool:
        return self.client is not None or self.scheduler is not None

    def worker_count(self, plan: Plan, seconds: float) -> int:
        """How many workers to start for a job of about so many seconds. Zero means this process."""
        cluster = self.config.own.cluster
        asked = cluster.workers if self.workers is None else self.workers
        if asked is not None:
            return asked
        if not cluster.local:
            raise InputError(
                f"How many workers should {cluster.name} start? Pass --workers, "
                "or set biasvar.cluster.workers."
            )
        cores = min(_usable_cores(), (memory.limit() - PROCESS_BYTES) // (plan.task_bytes + PROCESS_BYTES))
        return cores if cores > 1 and seconds * (1 - 1 / cores) > CLUSTER_START_SECONDS else 0

    def check(self, plan: Plan) -> None:
        """Refuse tasks that cannot fit, or an unknown cluster class. A scheduler's workers are seen later."""
        if self.elsewhere:
            return
        workers = self.worker_count(plan, 0)
        if workers == 0 or self.config.own.cluster.local:
            free = memory.limit() - (workers + 1) * PROCESS_BYTES
            what = "this process's free memory" if workers == 0 else f"each of {workers} workers' share"
            plan.refuse_tasks_over(free / max(workers, 1), "a worker's free memory" if workers == 1 else what)
        if (workers or self.workers is None) and (limit := self.config.worker_memory()):
            plan.refuse_tasks_over(limit - PROCESS_BYTES, "a worker's free memory")


class Drivers(ExitStack):
    """Starts or joins a cluster when there first is work worth one, and leaves it on exit."""

    def __init__(self, placement: Placement, plan: Plan, listener: Listener) -> None:
        super().__init__()
        self._placement, self._plan, self._listener = placement, plan, listener
        self.copies = Copies()
        """What tasks in this process have prepared, such as the test set, serves the result too."""
        self._executor: Executor = InProcess(self.copies)

    def for_work(self, seconds: float) -> Driver:
        placement = self._placement
        if isinstance(self._executor, InProcess):
            workers = 0 if placement.elsewhere else placement.worker_count(self._plan, seconds)
            if placement.elsewhere or workers:
                self._executor = self._on_dask(workers)
        return Driver(self._executor, placement.config.own.task_seconds, self._listener)

    def _on_dask(self, workers: int) -> Executor:
        if workers and self._placement.config.own.cluster.local:
            forking.start()
        from biasvar.runtime import clusters, on_dask

        config, client = self._placement.config, self._placement.client
        wait = config.own.wait if self._placement.wait is None else self._placement.wait
        check = None
        if client is None:
            client, check = self.enter_context(
                clusters.connected(config, self._placement.scheduler, workers, wait, self._listener)
            )
        return self.enter_context(closing(on_dask.OnDask(client, wait, self._plan, check)))


def _usable_cores() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def _is_starting_worker() -> bool:
    """Whether this is a new process that is still importing its parent's script."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and getattr(multiprocessing.current_process(), "_inheriting", False))
