"""What a run would take, and how far a stopped one got."""

import time
import timeit
import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
import psutil

from biasvar.jobs.admission import admit
from biasvar.runtime.driver import missing
from biasvar.runtime.placement import CLUSTER_START_SECONDS, PROCESS_BYTES, Placement
from biasvar.runtime.tasks import Task, compute, one_thread
from biasvar.settings.section import naming
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import Checkpoints
from biasvar.store.folder import Location, MemoryFolder, open_folder
from biasvar.study.plan import Plan, Unit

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


def forecast(plan: Plan, store: Location, placement: Placement, *, overwrite: bool) -> Forecast:
    """Time one leaf of a few units, and scale the plan's costs by what they took. Nothing is written."""
    folder, total = open_folder(store), plan.settings.grid.most_replicates
    with naming(plan.origin):
        placement.check(plan)
        resumed = admit(plan, folder, overwrite=overwrite) and not overwrite
        gaps = missing(plan, Checkpoints(folder if resumed else MemoryFolder()), total)
        by_cost = sorted(plan.units, key=lambda unit: unit.shape.seconds)
        probes = [_probe(by_cost[i], total) for i in sorted({len(by_cost) // 2, len(by_cost) - 1})]
    planned = sum(gap.seconds for gap in gaps)
    work = planned * sum(probe.measured for probe in probes) / sum(probe.planned for probe in probes)
    workers = None if placement.elsewhere else placement.worker_count(plan, planned)
    results, process = plan.result_bytes(total), psutil.Process()
    # This process has already paid for the imports that a run pays for.
    fixed = 0.7 + time.time() - process.create_time() - sum(probe.spent for probe in probes) + results / 1e8
    fixed += 2 * len(plan.experiments) * probes[-1].setup + (CLUSTER_START_SECONDS if workers else 0)
    leaves = sum(-(-len(gap.replicates) // gap.unit.shape.leaf) for gap in gaps)
    pieces = [unit.shape.tree.resting(total) for unit in plan.units]
    checkpoints = sum(
        n * u.shape.summary_bytes + u.shape.kept_bytes(total) for n, u in zip(pieces, plan.units, strict=True)
    )
    return Forecast(
        total,
        plan.cells * total,
        sum(gap.unit.shape.cells * len(gap.replicates) for gap in gaps),
        min(
            leaves, 2 * len(gaps) + round(work / placement.config.own.task_seconds) + max(pieces) * bool(gaps)
        ),
        workers,
        fixed + work / (workers or 1),
        PROCESS_BYTES + max(max(probe.memory for probe in probes), 3 * results),
        results + checkpoints,
    )


@dataclass(frozen=True)
class _Probe:
    planned: float
    measured: float
    setup: float
    spent: float
    memory: int


def _probe(unit: Unit, total: int) -> _Probe:
    task = Task(unit, range(min(unit.shape.leaf, total)))
    if task.seconds > PROBE_SECONDS * 4:
        here = replace(unit.shape, flop=_flop_seconds()).seconds * len(task.replicates)
        return _Probe(task.seconds, here, 0, 0, unit.shape.task_bytes)
    arguments, start = (
        (unit.experiment.fresh(), unit.sample_size, task.replicates, task.label),
        time.perf_counter(),
    )
    outcome = compute(*arguments)
    setup = time.perf_counter() - start - outcome.seconds
    # The first pass ran on cold caches. Tracing slows the work, so memory has a pass of its own.
    measured = compute(*arguments).seconds if outcome.seconds < PROBE_SECONDS / 4 else outcome.seconds
    memory = unit.shape.task_bytes
    if outcome.seconds < PROBE_SECONDS:
        tracemalloc.start()
        compute(unit.experiment.fresh(), *arguments[1:])
        memory = tracemalloc.get_traced_memory()[1] + 3 * unit.shape.summary_bytes
        tracemalloc.stop()
    return _Probe(task.seconds, measured, setup, time.perf_counter() - start, memory)


def _flop_seconds() -> float:
    """Work too long to try is mostly matrix products, whose rate differs severalfold between machines."""
    matrix = np.ones((600, 600))
    with one_thread():
        return min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=3)) / (2 * len(matrix) ** 3)


def progress_of(store: Location) -> tuple[str, int, int]:
    """An unfinished store's name, the fits that it holds, and the fits that it is working towards."""
    folder = open_folder(store)
    manifest, checkpoints = manifests.read(folder), Checkpoints(folder)
    cells = len(manifest.study["grid"]["degree"]) * len(manifest.study["grid"]["lam"])
    finished = sum(min(checkpoints.finished(unit), manifest.replicates) for unit in manifest.units)
    return manifest.study["name"], cells * finished, cells * len(manifest.units) * manifest.replicates
