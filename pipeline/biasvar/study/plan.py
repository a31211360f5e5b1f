"""A checked study as data: its experiments, its units of work, and its limits."""

from __future__ import annotations

import hashlib
import json
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar import terminal
from biasvar.data.table import Table
from biasvar.engine.workload import Workload
from biasvar.errors import BiasvarWarning, InputError
from biasvar.linalg.kernel import library
from biasvar.recorders.kinds import RECORDERS
from biasvar.settings.document import Document
from biasvar.settings.objects import has_objects, with_objects
from biasvar.settings.section import SettingError, naming
from biasvar.stats.uncertainty import FEWEST_FOLDS
from biasvar.study import checks, vary
from biasvar.study.experiment import Copies, Experiment
from biasvar.study.reference import NAME, WHOLE, Reference
from biasvar.study.resolving import resolved
from biasvar.study.schema import Precision, Settings

GIB = 2**30
MAX_CELLS = 1_000_000
MAX_UNITS = 100_000
MAX_FITS = 10**14
MAX_RESULT_BYTES = 4 * GIB
MAX_TASK_BYTES = 64 * GIB
FIRST_STAGE = 128
FIRST_LOOK = 0.25
"""The share of the work that a first answer should take."""


@dataclass(frozen=True)
class Unit:
    """One experiment at one sample size: all its cells are computed together."""

    experiment: Experiment
    sample_size: int
    workload: Workload
    fingerprint: str
    measured_seconds: float | None = None

    @property
    def seconds(self) -> float:
        """For one replicate."""
        return self.measured_seconds or self.workload.seconds


def unit_fingerprint(experiment_fingerprint: str, size_key: str) -> str:
    return hashlib.sha256(f"{experiment_fingerprint} {size_key}".encode()).hexdigest()[:24]


def experiments_of(document: Document, table: Table | None = None) -> tuple[Settings, list[Experiment]]:
    """A study's settings and its experiments, model by model. No data are looked at."""
    settings, points = vary.resolve(document)
    _check_counts(settings, len(points))
    places = np.ndindex(*(len(axis.values) for axis in settings.vary_axes))
    experiments = []
    for point, place in zip(points, places, strict=True):
        at_point = {axis.dim: i for axis, i in zip(settings.vary_axes, place, strict=True)}
        for contender in point.contenders:
            for model, axes, own in contender.variants(table=settings.data.is_table):
                alone = point.updated(model=model, models=None)
                experiments.append(Experiment(alone, axes, table, contender.name, own | at_point))
    names = [contender.name for contender in settings.contenders]
    return settings, sorted(experiments, key=lambda experiment: names.index(experiment.name))


@dataclass(frozen=True)
class Plan:
    origin: str
    """The file that messages name."""
    settings: Settings
    table: Table | None
    units: list[Unit]
    """Each experiment at each sample size, with the sample size changing fastest."""
    read_as_released: Callable[[], Table | None] | None = None
    """Reads the table as biasvar 0.1.0 did, which took a row counter for an input."""
    newer_defaults: tuple[tuple[str, ...], ...] = ()
    """Settings that biasvar chose, and once chose otherwise. A store keeps its own value of a single key, and
    its values of a whole set if it lacks the first."""

    @classmethod
    def of(cls, document: Document, origin: str, table: Table | None = None) -> Plan:
        """Check a study. One on a table comes with it."""
        with naming(origin), np.errstate(all="ignore"):
            settings, experiments = experiments_of(resolved(document, table), table)
            plan = cls(origin, settings, table, [])
            plan._check_keep(experiments)
            for experiment in experiments:
                with plan.naming(experiment):
                    checks.check_settings(experiment)
                    own = experiment.fingerprint(plan.table_digest)
                    plan.units.extend(
                        Unit(
                            experiment,
                            size,
                            experiment.workload(size),
                            unit_fingerprint(own, settings.grid.size_key(size)),
                        )
                        for size in settings.grid.sample_size
                    )
            plan._check_memory()
            for experiment in plan.distinct_in("data", "test"):
                with plan.naming(experiment):
                    checks.check_values(experiment.fresh())
            checks.check_noise(settings, table)
            checks.check_outputs(experiments)
            if plan.reference:
                with plan.naming(plan.reference.experiment):
                    checks.check_settings(plan.reference.experiment)
        return plan

    def naming(self, experiment: Experiment) -> AbstractContextManager[None]:
        """Name a faulty setting of an experiment's model by the key that the user gave it."""
        if isinstance(experiment, Reference):
            return experiment.naming()
        return next(own for own in self.settings.contenders if own.name == experiment.name).naming()

    @cached_property
    def reference(self) -> Unit | None:
        """The model whose error bounds the noise. It has no cell in the result."""
        own = (
            Reference.beside(self.units[0].experiment)
            if getattr(self.settings.keep, "noise", False)
            else None
        )
        if own is None:
            return None
        return Unit(
            own, WHOLE, own.workload(WHOLE), unit_fingerprint(own.fingerprint(self.table_digest), NAME)
        )

    def _check_keep(self, experiments: list[Experiment]) -> None:
        for kind in RECORDERS:
            if kind.key and getattr(self.settings.keep, kind.key):
                reasons = [kind.unfit_for(experiment.model) for experiment in experiments]
                if all(reasons):
                    raise SettingError(f"keep.{kind.key}", str(reasons[0]))

    def distinct_in(self, *sections: str) -> list[Experiment]:
        """The experiments at the first value of each setting under [vary] that belongs to another section."""
        others = [axis.dim for axis in self.settings.vary_axes if axis.key.split(".")[0] not in sections]
        return [own for own in self.experiments if not any(own.place[dim] for dim in others)]

    @property
    def experiments(self) -> list[Experiment]:
        return [unit.experiment for unit in self.units[:: len(self.settings.grid.sample_size)]]

    @cached_property
    def distinct_units(self) -> list[Unit]:
        """Two models with the same settings share their work. The reference, a long task, comes first."""
        first: dict[str, Unit] = {}
        for unit in self.units:
            first.setdefault(unit.fingerprint, unit)
        return [*filter(None, [self.reference]), *first.values()]

    @property
    def libraries(self) -> dict[str, str]:
        first = {
            unit.experiment.name: unit.experiment for unit in (*self.units, *filter(None, [self.reference]))
        }
        return {name: version for own in first.values() for name, version in own.libraries.items()}

    @property
    def live_document(self) -> Document:
        """The complete study with its Python objects."""
        return dict(with_objects(self.document, self.settings.model_dump()))

    def first_look(self) -> Plan | None:
        """A part of the work that gives an answer: few replicates, the smaller sizes and no reference."""
        settings, grid = self.settings, self.settings.grid
        fewest = 2 if settings.data.paired and settings.allows_one_pair and self.folds >= FEWEST_FOLDS else 4
        count = min(fewest * (1 if settings.loss.quadratic else 2), self.stages()[0])
        by_size = [
            sum(unit.seconds for unit in self.units if unit.sample_size == m) for m in grid.sample_size
        ]
        affordable = count * np.cumsum(by_size) <= FIRST_LOOK * self.seconds(self.stages()[0])
        sizes = grid.sample_size[: max(1, int(affordable.sum()))]
        if count * sum(by_size[: len(sizes)]) > 2 * FIRST_LOOK * self.seconds(self.stages()[0]):
            return None
        has_rows = grid.rows_at in sizes
        shares = {size: share for size, share in grid.pool_shares.items() if int(size) in sizes}
        changes = {
            "sample_size": sizes,
            "replicates": count,
            "pool_shares": shares,
            "rows_at": grid.rows_at if has_rows else None,
        }
        keep = settings.keep.model_copy(update={"noise": False, "rows": has_rows})
        units = [unit for unit in self.units if unit.sample_size in sizes]
        return replace(
            self, settings=settings.updated(grid=grid.model_copy(update=changes), keep=keep), units=units
        )

    def nudged(self) -> Plan:
        """The same work on labels that are moved by a few rounding errors."""
        twins = {id(experiment): replace(experiment, nudged=True) for experiment in self.experiments}
        return replace(
            self, units=[replace(unit, experiment=twins[id(unit.experiment)]) for unit in self.units]
        )

    def on_backend(self, backend: str) -> Plan:
        """The same work with "numpy" alone, or with "auto": the compiled kernel too, if it is installed."""
        if backend not in ("auto", library.NUMPY):
            raise InputError(f'backend must be "auto" or "numpy", not {backend!r}.')
        name = library.installed() if backend == "auto" else backend
        if name == self.backend:
            return self
        twins = {id(experiment): replace(experiment, backend=name) for experiment in self.experiments}
        pairs = ((unit, twins[id(unit.experiment)]) for unit in self.units)
        units = [
            replace(unit, experiment=own, workload=own.workload(unit.sample_size)) for unit, own in pairs
        ]
        return replace(self, units=units)

    def on_working_backend(self) -> Plan:
        """On NumPy, with a warning, if the work would need a kernel that cannot be had."""
        kernels = (unit.workload.kernel for unit in self.units)
        needed = any(kernel and kernel.first < self.settings.grid.most_replicates for kernel in kernels)
        if not (needed and (fault := library.fault())):
            return self
        text = f"NumPy does the work of the compiled kernel, more slowly: {fault}. Reinstall the extra fast."
        warnings.warn(text, BiasvarWarning, 2)
        return self.on_backend(library.NUMPY)

    def like(self, other: Plan) -> Plan:
        """This plan, set to compute on the same backend as `other`."""
        return self.on_backend(library.NUMPY if other.backend == library.NUMPY else "auto")

    @property
    def backend(self) -> str:
        return self.units[0].experiment.backend

    def walk(self, copies: Copies | None = None) -> Iterator[tuple[Experiment, Unit]]:
        """Each unit with a copy of its experiment, whose caches are freed when the next experiment begins."""
        copies = copies or Copies()
        return ((copies.of(unit.experiment), unit) for unit in self.units)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The complete study, as JSON values."""
        complete = self.settings.model_dump(mode="json")
        # By default the test inputs follow those of the data. If these vary, no one value can be written.
        if any(experiment.settings.test != self.settings.test for experiment in self.experiments):
            complete["test"] |= (written := getattr(self.settings.test, "as_written", {}))
            if written == {"inputs": {}}:
                del complete["test"]["inputs"]
        return complete

    @property
    def json(self) -> str:
        return json.dumps(self.document, ensure_ascii=False)

    @property
    def table_digest(self) -> str | None:
        return self.table.digest if self.table else None

    @property
    def has_objects(self) -> bool:
        return has_objects(self.document)

    @property
    def cells(self) -> int:
        return sum(unit.workload.cells for unit in self.units)

    @property
    def folds(self) -> int:
        return len(self.units[0].workload.subject.folds)

    def fits(self, replicates: int) -> int:
        return self.cells * self.folds * replicates

    def stages(self, at_least: int = 0) -> list[int]:
        """The numbers of replicates at which the run may stop."""
        rule = self.settings.grid.replicates
        if not isinstance(rule, Precision):
            return [rule]
        doublings = (FIRST_STAGE << n for n in range(rule.max.bit_length()))
        return [*(count for count in doublings if at_least <= count < rule.max), rule.max]

    def seconds(self, replicates: int) -> float:
        """A rough cost on one core, known without running anything."""
        units = [*self.units, *filter(None, [self.reference])]
        return sum(unit.seconds * unit.workload.effort(range(replicates)) for unit in units)

    def result_bytes(self, replicates: int) -> int:
        return sum(unit.workload.result_bytes(replicates) for unit in self.units)

    @property
    def task_bytes(self) -> int:
        return max(unit.workload.task_bytes for unit in self.units)

    def refuse_tasks_over(self, limit: float, what: str) -> None:
        if self.task_bytes > limit:
            need, room = terminal.size(self.task_bytes), terminal.size(max(0, limit))
            classes = len(self.units[0].workload.subject.setup.classes)
            remedy = "Lower the largest degree or sample_size, the number of cells, or test.size."
            if classes and self.table:
                rows = self.units[0].workload.subject.test_size
                remedy = (
                    f"Each fit gives {classes:,} classes a probability on each of {rows:,} test rows. "
                    "Use fewer rows, classes or cells."
                )
            if limit < MAX_TASK_BYTES:
                remedy += " Or allow each worker more memory."
            raise SettingError(
                "grid", f"needs about {need} for one task, more than {what} of {room}. {remedy}"
            )

    def _check_memory(self) -> None:
        self.refuse_tasks_over(MAX_TASK_BYTES, "the limit")
        size = self.result_bytes(self.settings.grid.most_replicates)
        if size > MAX_RESULT_BYTES:
            reason = (
                f"would give {size / GIB:,.1f} GiB of results, "
                f"past the limit of {MAX_RESULT_BYTES // GIB} GiB"
            )
            raise SettingError(
                "grid", f"{reason}. Lower keep.replicates, drop keep.coefficients, or use fewer cells."
            )


def _check_counts(settings: Settings, points: int) -> None:
    grid, contenders = settings.grid, settings.contenders
    variants = sum(math.prod(len(axis.values) for axis in own.setting_axes) for own in contenders)
    units = points * len(grid.sample_size) * variants
    cells = points * len(grid.sample_size) * sum(own.cells for own in contenders)
    for count, limit, what in (
        (cells, MAX_CELLS, "cells"),
        (units, MAX_UNITS, "combinations of sample size, settings and [vary] values"),
        (cells * grid.most_replicates, MAX_FITS, "fits"),
    ):
        if count > limit:
            raise SettingError(
                "grid", f"has {count:,} {what}, past the limit of {limit:,}. Split it into several studies."
            )
