"""How busy one driver keeps many workers.

    python workflows/benchmarks/many_workers.py [--workers 256] [--seconds 300]

The narrow sweep runs into a store, over TLS, with the scheduler in the driver's process as on a batch
cluster. The workers are Dask's own, but share a few processes. A task sleeps for as long as the plan says
that it takes, and returns the summary of a real leaf, merged with itself up to the task's length.
"""

import argparse
import asyncio
import json
import logging
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Worker

from biasvar import Study
from biasvar.jobs.run import run_plan
from biasvar.runtime import config, encryption, tasks
from biasvar.runtime.driver import Progress
from biasvar.runtime.placement import Placement
from biasvar.runtime.progress import Reporter
from biasvar.stats import encoding
from biasvar.stats.moments import Summary, merge
from biasvar.store.checkpoints import seal
from biasvar.study.study import plan_of

NARROW = Path(__file__).with_name("narrow.toml")
PROCESSES = 4


def host_workers(address: str, count: int, settings: dict[str, Any], naps: Any) -> None:
    logging.disable(logging.CRITICAL)
    unit = plan_of(NARROW).on_backend("numpy").units[0]
    leaf = unit.workload.leaf
    real = tasks.compute(unit.experiment.fresh(), unit.sample_size, range(2**20, 2**20 + leaf), "")
    first = tasks.compute(unit.experiment.fresh(), unit.sample_size, range(leaf), "")
    turn = threading.Lock()

    @cache
    def summary(length: int, at_start: bool) -> Summary:
        if length == leaf:
            return encoding.decode((first if at_start else real).summary, 32)
        return merge(summary(length // 2, at_start), summary(length // 2, False))

    def sleep(_: Any, __: int, replicates: range, label: str) -> tasks.Outcome:
        seconds = unit.seconds * len(replicates)
        time.sleep(seconds)
        naps.put((label, seconds))
        with turn:
            content = encoding.encode(summary(len(replicates), replicates.start == 0))
        return tasks.Outcome(seal(content, label), seconds, real.environment, {})

    async def serve() -> None:
        local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        workers = []
        for _ in range(count):
            workers.append(worker := await Worker(address, nthreads=1, memory_limit=0, **local))
            # Its housekeeping would run on another machine. Heartbeats load the scheduler too, and stay.
            for name in worker.periodic_callbacks.keys() - {"heartbeat"}:
                worker.periodic_callbacks[name].stop()
        await asyncio.gather(*(worker.finished() for worker in workers))

    tasks.compute = sleep
    with dask.config.set(settings):
        asyncio.run(serve())


class Clock(Reporter):
    seconds = 0.0

    def progress(self, progress: Progress) -> None:
        super().progress(progress)
        self.seconds = progress.seconds


def measure(workers: int, seconds: float) -> dict[str, float]:
    unit = plan_of(NARROW).on_backend("numpy").units[0]
    replicates = round(workers * seconds / unit.seconds / unit.workload.leaf) * unit.workload.leaf
    plan = plan_of(Study(NARROW, overrides={"grid.replicates": replicates})).on_backend("numpy")
    settings, spawn = config.load().dask | encryption.temporary_keys(), multiprocessing.get_context("spawn")
    naps, clock = spawn.Queue(), Clock()
    with (
        dask.config.set(settings),
        tempfile.TemporaryDirectory() as store,
        LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0", silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        shares = [len(range(first, workers, PROCESSES)) for first in range(PROCESSES)]
        hosts = [
            spawn.Process(
                target=host_workers, args=(cluster.scheduler_address, n, settings, naps), daemon=True
            )
            for n in shares
        ]
        for host in hosts:
            host.start()
        client.wait_for_workers(workers, timeout=600)
        before = time.process_time()
        ds = run_plan(plan, store, Placement(client=client), clock)
        processor = time.process_time() - before
        assert (ds["n_replicates"] == replicates).all()
        # A task that ran twice counts once.
        slept: dict[str, float] = {}
        while sum(slept.values()) < unit.seconds * (replicates - 0.5):
            slept.update([naps.get(timeout=10)])
        for host in hosts:
            host.kill()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "workers": workers,
        "seconds": round(clock.seconds, 1),
        "busy": round(sum(slept.values()) / (workers * clock.seconds), 3),
        "tasks": len(slept),
        "longest_task_seconds": round(max(slept.values()), 1),
        "driver_processor_seconds": round(processor, 1),
        "driver_peak_mebibytes": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--workers", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=300, help="of work for each worker")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))
