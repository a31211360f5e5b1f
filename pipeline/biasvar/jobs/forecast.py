"""What a run would take, and how far a stopped one got."""

import math
import time
import timeit
import tracemalloc
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import psutil

from biasvar.engine.tree import power_of_two
from biasvar.jobs.admission import admit
from biasvar.jobs.older_stores import with_stored_defaults
from biasvar.jobs.run import try_out
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.driver import missing
from biasvar.runtime.memory import PROCESS_BYTES
from biasvar.runtime.placement import CLUSTER_START_SECONDS, Placement
from biasvar.runtime.tasks import Task, compute
from biasvar.runtime.threads import one_thread
from biasvar.settings.section import naming
from biasvar.store import manifest as manifests
from biasvar.store.folder import Location, MemoryFolder, open_folder
from biasvar.study.plan import Plan, experiments_of, unit_fingerprint

PROBE_SECONDS = 2.0
"""Work that the plan puts above this is estimated, not tried."""


@dataclass(frozen=True)
class Forecast:
    replicates: int
    fits: int
    fits_left: int
    tasks: int
    workers: int | None
    """None on a scheduler, whose workers are not known; the time is then for one."""
    seconds: float
    memory_bytes: int
    """The peak of the largest process."""
    store_bytes: int


def forecast(
    plan: Plan, store: Location | None, placement: Placement, *, overwrite: bool, guided: bool = False
) -> Forecast:
    """Time one leaf of a few units, and scale the plan's costs by what they took. Nothing is written."""
    folder, total = (
        MemoryFolder() if store is None else open_folder(store),
        plan.settings.grid.most_replicates,
    )
    plan = plan if overwrite else with_stored_defaults(plan, folder)
    plan = plan.on_working_backend()
    with naming(plan.origin):
        placement.check(plan)
        resumed = admit(plan, folder, overwrite=overwrite) and not overwrite
        try_out(plan, folder if resumed else None, guided=guided)
        gaps = missing(plan, Checkpoints(folder if resumed else MemoryFolder()), total)
        everything = (Task(unit, range(total)) for unit in plan.units)
        started = time.time()
        by_kind = {kind: _probes(own) for kind, own in _by_kind(everything).items()}
    slowness = {
        kind: sum(p.measured for p in own) / sum(p.planned for p in own) for kind, own in by_kind.items()
    }
    probes = [probe for own in by_kind.values() for probe in own]
    planned = sum(gap.seconds for gap in gaps)
    work = sum(task.seconds * slowness.get(kind, 1) for kind, own in _by_kind(gaps).items() for task in own)
    workers = None if placement.elsewhere else placement.worker_count(plan, planned)
    results, process = plan.result_bytes(total), psutil.Process()
    # This process has already paid for the imports that a run pays for.
    fixed = 0.7 + started - process.create_time() + results / 1e8
    fixed += 2 * len(plan.experiments) * probes[-1].setup + (CLUSTER_START_SECONDS if workers else 0)
    leaves = sum(math.ceil(gap.unit.workload.effort(gap.replicates) / gap.unit.workload.leaf) for gap in gaps)
    pieces = [unit.workload.tree.resting(total) for unit in plan.units]
    checkpoints = sum(
        n * u.workload.summary_bytes + u.workload.kept_bytes(total)
        for n, u in zip(pieces, plan.units, strict=True)
    )
    tasks = 2 * len(gaps) + round(work / placement.config.own.task_seconds) + max(pieces) * bool(gaps)
    return Forecast(
        replicates=total,
        fits=plan.fits(total),
        fits_left=sum(gap.unit.workload.fits * len(gap.replicates) for gap in gaps),
        tasks=min(leaves, tasks),
        workers=workers,
        seconds=fixed + work / (workers or 1),
        memory_bytes=PROCESS_BYTES + max(max(probe.memory for probe in probes), 3 * results),
        store_bytes=results + checkpoints,
    )


@dataclass(frozen=True)
class _Probe:
    planned: float
    measured: float
    setup: float
    memory: int


def _by_kind(tasks: Iterable[Task]) -> dict[tuple[str | None, int], list[Task]]:
    """Each model has a speed of its own, and another in the compiled kernel."""
    found = defaultdict(list)
    for task in tasks:
        for speed, replicates in enumerate(task.unit.workload.by_speed(task.replicates)):
            if replicates:
                found[task.unit.experiment.name, speed].append(Task(task.unit, replicates))
    return found


def _probes(tasks: list[Task]) -> list[_Probe]:
    """Of the middling unit and the largest."""
    by_cost = sorted(tasks, key=lambda task: task.unit.workload.seconds)
    return [_probe(by_cost[i]) for i in sorted({len(by_cost) // 2, len(by_cost) - 1})]


def _probe(whole: Task) -> _Probe:
    unit, first = whole.unit, whole.replicates.start
    if first:
        # The kernel's leaves grow, and the first are too short to show its speed.
        first = max(first, power_of_two(whole.replicates.stop / 2))
    task = Task(unit, range(first, whole.replicates.stop)[: unit.workload.tree.leaf_at(first)])
    if first:
        # Loading the kernel, or compiling it, is no part of its speed.
        compute(unit.experiment.fresh(), unit.sample_size, task.replicates[:2], task.label)
    if task.seconds > PROBE_SECONDS * 4:
        here = replace(unit.workload, flop=_flop_seconds()).seconds * unit.workload.effort(task.replicates)
        return _Probe(task.seconds, here, 0, unit.workload.task_bytes)
    arguments, start = (
        (unit.experiment.fresh(), unit.sample_size, task.replicates, task.label),
        time.perf_counter(),
    )
    outcome = compute(*arguments)
    setup = time.perf_counter() - start - outcome.seconds
    measured, memory = outcome.seconds, unit.workload.task_bytes
    if outcome.seconds < PROBE_SECONDS * 2:
        measured = min(measured, compute(*arguments).seconds)  # The first pass ran on cold caches.
    if outcome.seconds < PROBE_SECONDS:
        # Tracing slows the work, so memory has a pass of its own.
        tracemalloc.start()
        compute(unit.experiment.fresh(), *arguments[1:])
        memory = tracemalloc.get_traced_memory()[1] + 3 * unit.workload.summary_bytes
        tracemalloc.stop()
    return _Probe(task.seconds, measured, setup, memory)


def _flop_seconds() -> float:
    """Work too long to try is mostly matrix products, whose rate differs severalfold between machines."""
    matrix = np.ones((600, 600))
    with one_thread():
        return min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=3)) / (2 * len(matrix) ** 3)


def progress_of(store: Location) -> tuple[str, int, int]:
    """An unfinished store's name, the fits that it holds, and the fits that it is working towards."""
    folder = open_folder(store)
    manifest, checkpoints = manifests.read(folder), Checkpoints(folder)
    settings, experiments = experiments_of(manifest.study)
    done = total = 0
    for experiment in experiments:
        own, cells = (
            experiment.fingerprint(manifest.table_digest),
            math.prod(len(axis.values) for axis in experiment.axes),
        )
        for size in settings.grid.sample_size:
            done += cells * min(
                checkpoints.finished(unit_fingerprint(own, settings.grid.size_key(size))), manifest.replicates
            )
            total += cells * manifest.replicates
    folds = getattr(settings.test, "folds", None) or 1
    return settings.name, folds * done, folds * total
