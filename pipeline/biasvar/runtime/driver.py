"""The loop that cuts missing work into tasks, keeps a few in flight, and checkpoints what comes back."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from biasvar import signals
from biasvar.runtime import memory
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.executors import Executor
from biasvar.runtime.tasks import Outcome, Task
from biasvar.study.plan import Plan

MOST_UNSAVED_BYTES, MOST_HELD_BYTES = 2**25, 2**27


@dataclass(frozen=True)
class Progress:
    fits: int
    total_fits: int
    new_fits: int
    """Those of this run; the others were found in the store."""
    seconds: float
    seconds_left: float


class Listener(Protocol):
    def note(self, text: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


class Silent:
    def note(self, text: str) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass


def missing(plan: Plan, checkpoints: Checkpoints, total: int) -> list[Task]:
    """Runs of replicates that are still to do, each of any length."""
    return [
        Task(unit, gap)
        for unit in plan.distinct_units
        for gap in checkpoints.gaps(unit.fingerprint, unit.workload.tree, total)
    ]


class Cutter:
    """Cuts tasks on demand, to a length that it learns from the tasks before. Bits do not depend on it."""

    def __init__(self, gaps: list[Task], task_seconds: float) -> None:
        self._gaps, self._task_seconds = deque(gaps), task_seconds
        self._whole = self._left = sum(gap.seconds for gap in gaps)
        self._slowness: dict[str | None, float] = {}
        """The real time over the planned one, for each model."""
        self._overheads: deque[float] = deque(maxlen=32)

    def learn(self, task: Task, seconds: float, overhead: float) -> None:
        """From the time a task took on its worker, and the time it cost the driver."""
        self._slowness[task.unit.experiment.name] = seconds / task.seconds
        self._overheads.append(overhead)

    def cut(self, threads: int) -> Task | None:
        if not self._gaps:
            return None
        gap = self._gaps.popleft()
        longest = 0.0
        if slowness := self._slowness.get(gap.unit.experiment.name):
            overhead = statistics.median(self._overheads)
            # Long enough to leave most of the driver's process to the scheduler, which may share it.
            wanted = max(self._task_seconds, max(4 * threads, 20) * overhead)
            # Short towards the end, so that the workers finish together.
            share = self._left / (2 * threads) if threads > 1 else self._left
            # But tasks that come back faster than the driver can take them would only delay the end.
            share = max(share, min(2 * threads * overhead / slowness, self._whole / (8 * threads)))
            longest = min(2**0.5 * wanted / slowness, share) / Task(gap.unit, gap.replicates[:1]).seconds
        if threads == 1:
            # A task holds one more summary for each doubling of its length, and here no driver needs relief.
            workload = gap.unit.workload
            doublings = min(max(1, MOST_HELD_BYTES // max(1, workload.summary_bytes)), 62)
            longest = min(longest, workload.tree.leaf_at(gap.replicates.start) << doublings)
        task = Task(gap.unit, gap.unit.workload.tree.first_node(gap.replicates, longest))
        if rest := gap.replicates[len(task.replicates) :]:
            self._gaps.appendleft(Task(gap.unit, rest))
        self._left -= task.seconds
        return task


@dataclass(frozen=True)
class Driver:
    executor: Executor
    task_seconds: float
    listener: Listener

    def complete(
        self, plan: Plan, checkpoints: Checkpoints, total: int, saw: Callable[[Task, Outcome], None]
    ) -> None:
        """Bring every unit to `total` replicates. `saw` hears of each task before it is stored."""
        memory.keep_freed()
        for unit in plan.distinct_units:
            checkpoints.settle(unit.fingerprint, unit.workload.tree)
        try:
            self._complete(plan, checkpoints, total, saw)
        finally:
            checkpoints.save()

    def _complete(
        self, plan: Plan, checkpoints: Checkpoints, total: int, saw: Callable[[Task, Outcome], None]
    ) -> None:
        gaps = missing(plan, checkpoints, total)
        cutter, start, in_flight = Cutter(gaps, self.task_seconds), time.monotonic(), 0
        all_fits, cost = plan.fits(total), sum(gap.seconds for gap in gaps)
        found = all_fits - sum(gap.unit.workload.fits * len(gap.replicates) for gap in gaps)
        fits, spent, saved, unsaved = 0, 0.0, start, 0
        while True:
            began, before = time.perf_counter(), in_flight
            # Until a task has been timed, all are single leaves, and more of those would only cost time.
            window = self.executor.window if fits else self.executor.threads
            while in_flight < window and (task := cutter.cut(self.executor.threads)):
                self.executor.submit(task)
                in_flight += 1
            if not in_flight:
                return
            sending, began = (time.perf_counter() - began) / max(1, in_flight - before), time.perf_counter()
            task, outcome, idle = self.executor.collect()
            signals.check()
            in_flight -= 1
            saw(task, outcome)
            checkpoints.add(task.unit.fingerprint, task.unit.workload.tree, task.replicates, outcome.summary)
            # A unit's first tasks are short, and each would have all its kept replicates written again.
            unsaved += task.unit.workload.summary_bytes
            if time.monotonic() - saved > 2 * self.task_seconds or unsaved > MOST_UNSAVED_BYTES:
                checkpoints.save()
                saved, unsaved = time.monotonic(), 0
            cutter.learn(task, outcome.seconds, sending + time.perf_counter() - began - idle)
            del outcome  # Its summary would stay in memory through the next task.
            fits, spent = fits + task.unit.workload.fits * len(task.replicates), spent + task.seconds
            elapsed = time.monotonic() - start
            self.listener.progress(
                Progress(found + fits, all_fits, fits, elapsed, max(0, elapsed * (cost / spent - 1)))
            )
