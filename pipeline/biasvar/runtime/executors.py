"""What the driver needs of a place where tasks run, and the simplest such place."""

import time
from typing import Protocol

from biasvar.runtime.tasks import Outcome, Task, summarise
from biasvar.study.experiment import Copies


class Executor(Protocol):
    @property
    def threads(self) -> int: ...

    @property
    def window(self) -> int:
        """How many tasks should be in flight."""

    def submit(self, task: Task) -> None: ...

    def collect(self) -> tuple[Task, Outcome, float]:
        """Wait for any task. Also returns the seconds that were spent idle."""


class InProcess:
    threads = window = 1

    def __init__(self, copies: Copies) -> None:
        self._tasks: list[Task] = []
        self._copies = copies

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def collect(self) -> tuple[Task, Outcome, float]:
        task, start = self._tasks.pop(), time.perf_counter()
        experiment = self._copies.of(task.unit.experiment)
        outcome = summarise(experiment, task.unit.sample_size, task.replicates)
        return task, outcome, time.perf_counter() - start
