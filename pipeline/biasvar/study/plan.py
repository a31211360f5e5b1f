"""A checked study as data: its experiments, its units of work, and its limits."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from biasvar.data.laws import TableData
from biasvar.settings.document import Document, flatten
from biasvar.settings.section import SettingError, naming
from biasvar.study import checks, vary
from biasvar.study.experiment import Experiment, Table
from biasvar.study.schema import Precision, Settings
from biasvar.study.sizing import Shape

GIB = 2**30
MAX_CELLS = 1_000_000
MAX_UNITS = 100_000
MAX_FITS = 10**14
MAX_RESULT_BYTES = 4 * GIB
MAX_TASK_BYTES = 64 * GIB
FIRST_STAGE = 128


@dataclass(frozen=True)
class Unit:
    """One experiment at one sample size: all its degrees and λ are computed together."""

    experiment: Experiment
    sample_size: int
    shape: Shape

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.experiment.fingerprint} {self.sample_size}".encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Plan:
    origin: str
    """The file that messages name."""
    settings: Settings
    table: Table | None
    units: list[Unit]
    """In row-major order of the `[vary]` axes, then of sample size."""

    @classmethod
    def of(cls, document: Document, origin: str, folder: Path, table: Table | None = None) -> Plan:
        """Check a study. Its table is read from `folder` unless it is given."""
        with naming(origin), np.errstate(all="ignore"):
            settings, points = vary.resolve(document)
            _check_counts(settings, len(points))
            if isinstance(settings.data, TableData) and table is None:
                table = _read(settings.data, folder)
            units = []
            for point in points:
                experiment = Experiment(point, table)
                checks.check_settings(experiment)
                units += [
                    Unit(experiment, size, experiment.shape(size)) for size in settings.grid.sample_size
                ]
            plan = cls(origin, settings, table, units)
            plan._check_memory()
            distinct = {
                repr((e.settings.data, e.settings.model.weights)): e for e in reversed(plan.experiments)
            }
            for experiment in distinct.values():
                checks.check_values(experiment.fresh())
        return plan

    @property
    def experiments(self) -> list[Experiment]:
        return [unit.experiment for unit in self.units[:: len(self.settings.grid.sample_size)]]

    def walk(self) -> Iterator[tuple[Experiment, Unit]]:
        """Each unit with a copy of its experiment, whose caches are freed when the next experiment begins."""
        for _, units in itertools.groupby(self.units, key=lambda unit: id(unit.experiment)):
            own = list(units)
            experiment = own[0].experiment.fresh()
            yield from ((experiment, unit) for unit in own)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The complete study, as JSON values."""
        complete = self.settings.model_dump(mode="json")
        # By default the test inputs follow those of the data. If these vary, no one value can be written.
        if any(experiment.settings.test != self.settings.test for experiment in self.experiments):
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
        return len(self.units) * self.units[0].shape.cells

    def stages(self, at_least: int = 0) -> list[int]:
        """The numbers of replicates at which the run may stop."""
        rule = self.settings.grid.replicates
        if not isinstance(rule, Precision):
            return [rule]
        doublings = (FIRST_STAGE << n for n in range(rule.max.bit_length()))
        return [*(count for count in doublings if at_least <= count < rule.max), rule.max]

    def seconds(self, replicates: int) -> float:
        """A rough cost on one core, known without running anything."""
        return sum(unit.shape.seconds for unit in self.units) * replicates

    def result_bytes(self, replicates: int) -> int:
        return sum(unit.shape.result_bytes(replicates) for unit in self.units)

    @property
    def task_bytes(self) -> int:
        return max(unit.shape.task_bytes for unit in self.units)

    def refuse_tasks_over(self, limit: float, what: str) -> None:
        if self.task_bytes > limit:
            need = (
                f"needs about {self.task_bytes / GIB:,.1f} GiB for one task, "
                f"more than {what} of {limit / GIB:,.1f} GiB"
            )
            raise SettingError(
                "grid", f"{need}. Lower the largest degree or sample_size, the number of cells, or test.size."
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


def has_objects(document: Document) -> bool:
    return any(key.endswith(".kind") and value == "python" for key, value in flatten(document).items())


def _check_counts(settings: Settings, points: int) -> None:
    grid = settings.grid
    units = points * len(grid.sample_size)
    cells = math.prod([units, len(grid.degree), len(grid.lam)])
    for count, limit, what in (
        (cells, MAX_CELLS, "cells"),
        (units, MAX_UNITS, "combinations of sample size and [vary] values"),
        (cells * grid.most_replicates, MAX_FITS, "fits"),
    ):
        if count > limit:
            raise SettingError(
                "grid", f"has {count:,} {what}, past the limit of {limit:,}. Split it into several studies."
            )


def _read(data: TableData, folder: Path) -> Table:
    from biasvar.data.encoding import indicators
    from biasvar.data.tables import Reading, read_table

    reading = Reading(
        data.y, data.x, missing=data.missing, sheet=data.sheet, decimal=data.decimal, spelling="key"
    )
    table = read_table(folder / data.file, reading)
    encoding = indicators(table.columns)
    return Table(encoding.names, encoding.apply(table.x), table.y)
