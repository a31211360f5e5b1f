"""A task is a subtree of replicates of one unit. It is a pure function, and writes nothing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from biasvar.errors import StoppedError
from biasvar.linalg.kernel import library
from biasvar.recorders import encoding
from biasvar.runtime import provenance
from biasvar.store import checkpoints
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Unit


@dataclass(frozen=True)
class Task:
    unit: Unit
    replicates: range

    @property
    def label(self) -> str:
        return checkpoints.key(self.unit.fingerprint, self.replicates)

    @property
    def seconds(self) -> float:
        """The plan's rough cost."""
        return self.unit.seconds * self.unit.workload.effort(self.replicates)


class Outcome(NamedTuple):
    summary: bytes
    seconds: float
    environment: dict[str, str]


class _OneThread:
    """The thread count changes last bits. It is a setting of the process, which may run several tasks."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limits: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._limits = self._limits if self._users else threadpool_limits(1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limits.restore_original_limits()


one_thread = _OneThread()


@cache
def _keep_freed_memory() -> None:
    """After freeing one large block, glibc reuses smaller ones and stops mapping fresh pages for each."""
    np.empty(31 * 2**20, np.uint8)


def compute(experiment: Experiment, sample_size: int, replicates: range, label: str) -> Outcome:
    _keep_freed_memory()
    with one_thread():
        sweep, tree = experiment.sweep(sample_size), experiment.workload(sample_size).tree
        start = time.perf_counter()
        summary = tree.reduce(tree.leaves(replicates), sweep.summarise)
    environment = provenance.environment() | experiment.libraries
    return Outcome(
        checkpoints.seal(encoding.encode(summary), label), time.perf_counter() - start, environment
    )


@lru_cache(maxsize=2)
def _unpack(packed: bytes) -> Experiment:
    import cloudpickle

    experiment: Experiment = cloudpickle.loads(packed)
    return experiment


def compute_for(
    driver: dict[str, str], packed: bytes, sample_size: int, replicates: range, label: str
) -> tuple[Any, ...]:
    """What a worker runs, for a driver with the given environment."""
    own = provenance.environment()
    if own["code"] != driver["code"]:
        found, wanted = (f"{side['biasvar']} (code {side['code']})" for side in (own, driver))
        raise StoppedError(
            f"A worker runs biasvar {found}, but this process runs {wanted}. Install the same on both."
        )
    if own["streams"] != driver["streams"]:
        raise StoppedError(
            f"A worker's NumPy {own['numpy']} draws other random numbers. "
            f"Install NumPy {driver['numpy']} there."
        )
    experiment = _unpack(packed)
    for package, version in experiment.libraries.items():
        if driver.get(package, version) != version:
            raise StoppedError(
                f"A worker has {package} {version}, but this process has {driver[package]}, and their fits "
                "could differ. Install the same on both."
            )
    kernel = experiment.workload(sample_size).kernel
    if kernel and replicates.stop > kernel.first and library.installed() != experiment.backend:
        raise StoppedError(
            f"This process has the backend {experiment.backend}, but a worker has {library.installed()}. "
            "Install the extra fast alike on both, or pass --backend numpy."
        )
    return tuple(compute(experiment, sample_size, replicates, label))
