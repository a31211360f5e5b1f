"""From validated settings to the core's objects, with the checks that need more than one table."""

from __future__ import annotations

import hashlib
import json
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array, Function
from biasvar.data.laws import GridInputs, SimulatedData, SimulatedTest, TableData, TableTest
from biasvar.data.samples import Noise, Resampling, Simulation
from biasvar.linalg.family import Family
from biasvar.models.bases.kinds import Domain
from biasvar.models.estimator import EstimatorModel, Trainer
from biasvar.models.estimator_fits import Estimators
from biasvar.models.fits import Learner
from biasvar.models.model import Model
from biasvar.recorders.scoring import Scoring
from biasvar.recorders.sweep import Recording, Sweep
from biasvar.settings import formula
from biasvar.settings.section import SettingError
from biasvar.study import sizing
from biasvar.study.schema import Settings


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    x: Array  # (row, input)
    y: Array

    @cached_property
    def digest(self) -> str:
        numbers = np.column_stack([self.x, self.y]).astype("<f8")
        return hashlib.sha256(repr(numbers.shape).encode() + numbers.tobytes()).hexdigest()


def identity(settings: dict[str, Any], table_digest: str | None) -> dict[str, Any]:
    """The settings, as JSON, that decide a cell's values. A table counts by its numbers, not its file."""
    data = settings["data"]
    if table_digest:
        data = {
            "file": f"numbers with SHA-256 {table_digest[:16]}",
            "resample": data.get("resample", "subsample"),
        }
    return {
        "seed": settings.get("seed", 0),
        "data": data,
        "test": settings.get("test", {}),
        "model": settings["model"],
    }


@dataclass(frozen=True)
class Experiment:
    """One point of the `[vary]` grid, at every sample size. It caches what the sample sizes share."""

    settings: Settings
    table: Table | None

    def fresh(self) -> Experiment:
        """The same without its caches, which are large and cannot all be pickled."""
        return Experiment(self.settings, self.table)

    @cached_property
    def fingerprint(self) -> str:
        # Defaults are left out, so that a setting added by a later release changes no fingerprint.
        dump = self.settings.model_dump(mode="json", exclude_defaults=True)
        decisive = identity(dump, self.table.digest if self.table else None)
        decisive |= {
            "degree": self.settings.grid.degree,
            "lam": self.settings.grid.lam,
            "keep": dump.get("keep", {}),
        }
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    @cached_property
    def source(self) -> Simulation | Resampling:
        data, test, seed = self.settings.data, self.settings.test, self.settings.seed
        if isinstance(data, TableData):
            assert self.table is not None
            assert isinstance(test, TableTest)
            x, y = self.table.x, self.table.y
            weights = self._weights(x.shape[1], None)
            return Resampling(
                seed, x, y, round(test.fraction * len(y)), data.resample == "bootstrap", weights
            )
        assert isinstance(test, SimulatedTest)
        inputs = data.inputs.build()
        dimension = len(inputs.interval.low)
        target, noise = formula.guarded(data.truth(dimension), "data.target"), data.noise.build(dimension)
        return Simulation(
            seed, target, inputs, noise, test.inputs.build(), test.size, self._weights(dimension, noise)
        )

    def _weights(self, dimension: int, noise: Noise | None) -> Function | None:
        text, key = self.settings.model.weights, "model.weights"
        if text is None:
            return None
        if text != "inverse_variance":
            return formula.guarded(formula.parse(text, dimension, key), key, signed=False)
        if noise is None:
            raise SettingError(
                key, "inverse_variance needs the noise, which a table does not state. Use a formula."
            )
        return formula.guarded(lambda x: 1 / noise.variance(x), f"{key} (1 / noise variance)", signed=False)

    def domain(self, sample_size: int) -> Domain:
        model, data = self.settings.model, self.settings.data
        constant = isinstance(model, Model) and model.constant
        # A grid can hold a point at which every feature but the constant vanishes.
        distinct = isinstance(data, SimulatedData) and (constant or not isinstance(data.inputs, GridInputs))
        return Domain(
            tuple(self.settings.grid.degree),
            self.source.interval,
            constant,
            sample_size,
            self.settings.seed,
            distinct,
        )

    def shape(self, sample_size: int) -> sizing.Shape:
        fixed = isinstance(self.source, Simulation) and self.source.inputs.fixed
        return sizing.Shape(self.settings, self.domain(sample_size), self.source.test_size, fixed)

    @cached_property
    def curve(self) -> Array | None:
        """Where the pointwise decomposition is given: across the training and test intervals. (point, 1)"""
        intervals = [self.source.interval]
        if len(intervals[0].low) > 1:
            return None
        if isinstance(self.source, Simulation):
            intervals.append(self.source.test_inputs.interval)
        low, high = min(i.low[0] for i in intervals), max(i.high[0] for i in intervals)
        return np.linspace(low, high, sizing.CURVE_POINTS)[:, None]

    def families(self, sample_size: int) -> tuple[Family, ...]:
        model = self.settings.model
        if not isinstance(model, Model):
            return ()
        return self._shared_families if model.basis.shared else model.basis.families(self.domain(sample_size))

    @cached_property
    def _shared_families(self) -> tuple[Family, ...]:
        assert isinstance(self.settings.model, Model)
        return self.settings.model.basis.families(self.domain(0))

    @cached_property
    def scoring(self) -> Scoring:
        if self.shape(0).projected:
            with np.errstate(all="ignore"):
                return Scoring.by_projection(self.source.holdout, self._shared_families)
        return Scoring.by_prediction(self.source.holdout, len(self.settings.grid.degree))

    def learner(self, sample_size: int) -> Learner:
        model, grid = self.settings.model, self.settings.grid
        if isinstance(model, EstimatorModel):
            ahead = tuple(x for x in (self.source.holdout.x, self.curve) if x is not None)
            return Estimators(
                Trainer(model.estimator), tuple(grid.degree), np.array(grid.lam), self.settings.seed, ahead
            )
        families, wanted = self.families(sample_size), self.settings.keep.coefficients
        return model.learner(self.domain(sample_size), families, np.array(grid.lam), wants_coef=wanted)

    def libraries(self) -> dict[str, str]:
        """Versions that matter to this experiment alone."""
        used = isinstance(self.settings.model, EstimatorModel) and "sklearn" in sys.modules
        return {"scikit-learn": sys.modules["sklearn"].__version__} if used else {}

    def sweep(self, sample_size: int) -> Sweep:
        keep, shape = self.settings.keep, self.shape(sample_size)
        first = int(not shape.domain.constant)
        recording = Recording(
            keep.replicates,
            range(first, first + max(shape.sizes)) if keep.coefficients else None,
            keep.variance_sources,
            tuple(keep.integration_orders),
            self.curve if shape.groups else None,
            shape.groups,
        )
        return Sweep(
            self.source, self.learner(sample_size), self.scoring, sample_size, recording, shape.batch
        )
