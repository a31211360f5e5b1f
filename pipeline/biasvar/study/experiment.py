"""One variant of one model, at one point of `[vary]`: the settings joined with the data."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from biasvar.arrays import Array
from biasvar.data.samples import Interval
from biasvar.data.source import Source
from biasvar.data.table import Table
from biasvar.engine.sweep import Recorders, Sweep
from biasvar.engine.workload import Workload
from biasvar.linalg.kernel import library
from biasvar.models.model import Model
from biasvar.models.setup import Inputs, Setup
from biasvar.recorders.curves import CURVE_POINTS
from biasvar.recorders.kinds import RECORDERS, Keep
from biasvar.recorders.scorers import Scorer
from biasvar.recorders.subject import Fold, Subject
from biasvar.settings.axes import Axis
from biasvar.settings.objects import has_objects
from biasvar.study.schema import Settings


@dataclass(frozen=True)
class Experiment:
    """It serves every sample size, and caches what they share."""

    settings: Settings
    """With this one model, which has no axes of its own any more."""
    axes: tuple[Axis, ...]
    """Those that the user named, and whose values are fitted together."""
    table: Table | None
    name: str | None
    """Of the model, in a study of several."""
    place: dict[str, int]
    """Its position along the other dimensions of that model's result, but for the sample size."""
    nudged: bool = False
    backend: str = field(default_factory=library.installed)
    """As `library.installed` names it."""

    def fresh(self) -> Experiment:
        """The same without its caches, which are large and cannot all be pickled."""
        return replace(self)

    @property
    def model(self) -> Model:
        assert self.settings.model is not None
        return self.settings.model

    @cached_property
    def keep(self) -> dict[str, Any]:
        """The [keep] table, less what this model cannot give."""
        unfit = {kind.key for kind in RECORDERS if kind.unfit_for(self.model)}
        return {
            key: getattr(Keep() if key in unfit else self.settings.keep, key) for key in Keep.model_fields
        }

    def identity(self, table_digest: str | None, *, defaults: bool) -> dict[str, Any]:
        """The settings, as JSON, that decide a cell's values. A table counts by its numbers, not its file."""
        dump = self.settings.model_dump(mode="json", exclude_defaults=not defaults)
        found: dict[str, Any] = {"seed": self.settings.seed} | {
            key: dump[key] for key in ("loss", "data", "test", "model") if key in dump
        }
        if self.settings.scoring:
            found["scoring"] = [[name, own] for name, own in dump["scoring"].items()]
        if table_digest:
            found["data"] = {"file": f"numbers with SHA-256 {table_digest[:16]}"} | self.settings.data.marks
            found["test"] = {
                key: value for key, value in dump["test"].items() if key in ("fraction", "folds")
            }
        if self.name is not None and has_objects([found["model"], self.values]):
            # Two objects may look alike and differ. Then only their models' names tell them apart.
            found["name"] = self.name
        return found

    @cached_property
    def values(self) -> dict[str, list[Any]]:
        """Of the axes, as JSON."""
        return {
            axis.key: to_jsonable_python([*map(float, axis.values)] if axis.real else axis.values)
            for axis in self.axes
        }

    def fingerprint(self, table_digest: str | None) -> str:
        # Defaults are left out, so that a setting added by a later release changes no fingerprint.
        decisive = self.identity(table_digest, defaults=False)
        decisive |= (
            self.values if list(self.values) == ["degree", "lam"] else {"axes": list(self.values.items())}
        )
        apart = {str(kind.key) for kind in RECORDERS if not kind.in_fingerprint}
        decisive["keep"] = Keep(**self.keep).model_dump(mode="json", exclude_defaults=True, exclude=apart)
        if self.keep["statistics"]:
            decisive["order of statistics"] = list(self.keep["statistics"])
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    @cached_property
    def inputs(self) -> Inputs:
        rows = self.settings.data.training_rows(self.settings.test, self.settings.seed, self.table)
        if rows is None:
            return Inputs.numeric(len(self.source.interval.low))
        inputs = self.model.inputs(rows, self.axes)
        drawn_single = not rows.from_frame and rows.columns[0].dtype == "float32"
        return replace(
            inputs, float32=drawn_single or "float32" in self.settings.data.marks, table=self.table
        )

    @cached_property
    def sources(self) -> Sequence[Source]:
        """One for each fold."""
        settings = self.settings
        sources = settings.data.sources(
            settings.test, settings.seed, settings.loss, self.table, self.model.weights, self._encode
        )
        return [
            source.with_shares(settings.grid.shares, rounds_up=settings.grid.economize) for source in sources
        ]

    def _encode(self, x: Array) -> Array:
        return self.inputs.encode(x)

    @property
    def source(self) -> Source:
        return self.sources[0]

    @cached_property
    def _plain(self) -> bool:
        """Whether it is one number's squared error on one test set, with independent replicates."""
        source, is_weighted = self.source, self.table is not None and self.table.weights is not None
        is_special = source.paired or source.targets or is_weighted or not source.trains
        return self.settings.loss.squared_error and len(self.sources) == 1 and not is_special

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        first, *others = map(self._setup, self.sources)
        setups = [first, *(replace(own, axes=first.axes, prepared=first.prepared) for own in others)]
        return tuple(
            Fold(source, self.model, setup, self._plain)
            for source, setup in zip(self.sources, setups, strict=True)
        )

    def _setup(self, source: Source) -> Setup:
        law, statistics = source.law, self.keep["statistics"]
        return Setup(
            axes=self.model.joint_axes(self.axes, len(self.inputs.names)),
            inputs=self.inputs,
            interval=source.interval,
            sample_size=0,
            seed=self.settings.seed,
            name=self.name,
            distinct_points=law is not None,
            random_points=law is not None and law.random_inputs,
            fixed_inputs=law is not None and law.fixed_inputs,
            ragged=source.ragged,
            classes=source.classes,
            targets=source.targets,
            answer=self.settings.loss.answer,
            asked=tuple(dict.fromkeys(scorer.methods for scorer in self.scorers)),
            wants_coef=self.keep["coefficients"] or (bool(statistics) and self.model.has_coefficients),
            statistics=statistics,
            tolerant=self.settings.grid.on_failure == "skip",
            one_thread=True,
            economizes=self.settings.grid.economize,
        )

    @cached_property
    def curve(self) -> Array | None:
        """Where the pointwise decomposition is given: across the training and test intervals. (point, 1)"""
        intervals: list[Interval] = [self.source.interval]
        if (
            self.inputs.categories != (None,)
            or not self._plain
            or self.inputs.raw
            or (self.table and len(self.table.columns) > 1)
        ):
            return None
        if self.source.law:
            intervals.append(self.source.law.test_interval)
        low, high = min(i.low[0] for i in intervals), max(i.high[0] for i in intervals)
        return np.linspace(low, high, CURVE_POINTS)[:, None]

    @cached_property
    def scorers(self) -> tuple[Scorer, ...]:
        return tuple(Scorer.of(name, given) for name, given in self.settings.scoring.items())

    def recorders(self, sample_size: int) -> Recorders:
        keeps_rows = sample_size == self.settings.grid.rows_at
        return Recorders.of(
            Subject(
                self.folds, sample_size, self.keep, self.settings.loss, self.curve, self.scorers, keeps_rows
            )
        )

    def workload(self, sample_size: int) -> Workload:
        return Workload.of(self.recorders(sample_size), compiled=self.backend != library.NUMPY)

    def sweep(self, sample_size: int) -> Sweep:
        workload = self.workload(sample_size)
        return Sweep(self.recorders(sample_size), workload.batch, self.nudged, workload.kernel)

    @cached_property
    def libraries(self) -> dict[str, str]:
        """Versions that matter to this experiment alone, and the backend if its model has a choice."""
        setups = (self.recorders(size).subject.setup for size in self.settings.grid.sample_size)
        backend = {"backend": self.backend} if any(map(self.model.suits_kernel, setups)) else {}
        return self.model.libraries(self.axes) | backend


class Copies:
    """A fresh copy of one experiment at a time, so that its caches serve again until the next one begins."""

    def __init__(self) -> None:
        self._latest: tuple[Experiment, Experiment] | None = None

    def of(self, experiment: Experiment) -> Experiment:
        if self._latest is None or self._latest[0] is not experiment:
            self._latest = experiment, experiment.fresh()
        return self._latest[1]
