"""A task is a subtree of replicates of one unit. It is a pure function, and writes nothing."""

import pickle
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from biasvar.errors import StoppedError
from biasvar.linalg.kernel import library
from biasvar.models import troubles
from biasvar.runtime import memory, provenance
from biasvar.runtime.threads import one_thread
from biasvar.stats import encoding
from biasvar.stats.moments import Summary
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
    summary: Summary | bytes
    """Sealed as a checkpoint, if it has come from a worker."""
    seconds: float
    environment: dict[str, str]
    troubles: dict[str, str]


def summarise(experiment: Experiment, sample_size: int, replicates: range) -> Outcome:
    memory.keep_freed()
    with one_thread(), troubles.collecting() as noted:
        sweep, tree = experiment.sweep(sample_size), experiment.workload(sample_size).tree
        start = time.perf_counter()
        summary = tree.reduce(tree.leaves(replicates), sweep.summarise)
    environment = provenance.environment() | experiment.libraries
    return Outcome(summary, time.perf_counter() - start, environment, noted)


def compute(experiment: Experiment, sample_size: int, replicates: range, label: str) -> Outcome:
    outcome = summarise(experiment, sample_size, replicates)
    assert not isinstance(outcome.summary, bytes)
    return outcome._replace(summary=checkpoints.seal(encoding.encode(outcome.summary), label))


@lru_cache(maxsize=1)
def _unpack_table(packed: bytes) -> Any:
    return pickle.loads(packed)


@lru_cache(maxsize=2)
def _unpack(packed: bytes, table: bytes) -> Experiment:
    experiment: Experiment = pickle.loads(packed)
    return replace(experiment, table=_unpack_table(table))


def describe_driver(experiment: Experiment) -> dict[str, Any]:
    """The versions that a worker must share, and the settings that the caller has given scikit-learn."""
    driver: dict[str, Any] = provenance.environment() | experiment.libraries
    if "scikit-learn" in driver:
        driver["scikit-learn settings"] = sys.modules["sklearn"].get_config()
    return driver


def _with_settings_of(driver: dict[str, Any]) -> AbstractContextManager[Any]:
    """scikit-learn keeps them for each thread."""
    if "scikit-learn settings" not in driver:
        return nullcontext()
    try:
        import sklearn
    except ImportError:
        return nullcontext()
    known = sklearn.get_config()
    settings = {name: value for name, value in driver["scikit-learn settings"].items() if name in known}
    context: AbstractContextManager[Any] = sklearn.config_context(**settings)
    return context


def compute_for(
    driver: dict[str, Any], packed: bytes, table: bytes, sample_size: int, replicates: range, label: str
) -> tuple[Any, ...]:
    """What a worker runs, for a driver that `describe_driver` has described."""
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
    with _with_settings_of(driver):
        experiment = _unpack(packed, table)
        _require_same_packages(driver, experiment, sample_size, replicates)
        return tuple(compute(experiment, sample_size, replicates, label))


def _require_same_packages(
    driver: dict[str, Any], experiment: Experiment, sample_size: int, replicates: range
) -> None:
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
            "Install the extra fast alike on both, or choose the backend numpy."
        )
