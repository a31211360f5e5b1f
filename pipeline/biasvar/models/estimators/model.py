"""The [model] table for a scikit-learn estimator by name, or for a user's own estimator."""

import difflib
import importlib
import inspect
import pkgutil
import threading
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SerializeAsAny

from biasvar.arrays import Array
from biasvar.data.raw import held_by_content
from biasvar.data.samples import Interval, Sample
from biasvar.data.table import Column, Table
from biasvar.models.estimators import networks, parts, routing, sharing, simplicity, trial
from biasvar.models.estimators.builders import builder_of
from biasvar.models.estimators.learner import EstimatorError, EstimatorLearner
from biasvar.models.estimators.maker import GLOBAL_GENERATORS, Maker, Makers
from biasvar.models.model import Correction, Model, idle_axis
from biasvar.models.setup import Cost, Inputs, Setup
from biasvar.settings.axes import Axis, as_text, dimension_name
from biasvar.settings.objects import PythonObject, hold, unhold
from biasvar.settings.section import Section, SettingError, optional, suggest
from biasvar.settings.wording import shortened
from biasvar.stats.losses.loss import Answer

KEY = "model.estimator"

_DISCOVERY = threading.Lock()
"""Importing all of scikit-learn fails when a worker's threads do so at once."""


@cache
def _by_name() -> dict[str, type]:
    """scikit-learn's own `all_estimators` would also import torch, wherever that is installed."""
    with _DISCOVERY:
        try:
            import sklearn
            from sklearn.base import ClassifierMixin, RegressorMixin
        except ImportError as error:
            raise SettingError(KEY, "needs scikit-learn. Install it, or biasvar's sklearn extra.") from error
        names = {own.name for own in pkgutil.iter_modules(sklearn.__path__)} & set(sklearn.__all__)
        modules = [importlib.import_module(f"sklearn.{name}") for name in sorted(names - {"externals"})]
    return {
        name: own
        for module in modules
        for name, own in sorted(vars(module).items())
        if isinstance(own, type)
        and issubclass(own, RegressorMixin | ClassifierMixin)
        and hasattr(own, "fit")
        and not (name.startswith("_") or inspect.isabstract(own))
    }


def _name(given: Any) -> str | PythonObject:
    if isinstance(given, str):
        return given
    if not isinstance(given, dict):
        if not (hasattr(given, "predict") if parts.is_estimator(given) else callable(given)):
            kinds = (
                "an estimator's name, an object with fit and predict, or a class or function that makes one"
            )
            raise SettingError("", f"must be {kinds}, not {given!r}.")
        given = PythonObject.table(given)
    return PythonObject.model_validate(given)


def _held(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, float) else hold(value) for name, value in params.items()}


class Estimator(Section):
    noun = "an estimator"
    name: SerializeAsAny[Annotated[str | PythonObject, PlainValidator(_name)]]
    degree: str | None = None
    lam: str | None = None
    params: Annotated[dict[str, Any], AfterValidator(_held)] = Field(default_factory=dict)

    def source(self) -> Any:
        """An instance, or a factory."""
        if isinstance(self.name, PythonObject):
            return self.name.get(KEY)
        if self.name not in _by_name():
            reason = f"{self.name!r} is not a scikit-learn regressor or classifier"
            raise SettingError(f"{KEY}.name", f"{reason}. {suggest(self.name, _by_name())}")
        try:
            return _by_name()[self.name]()
        except TypeError as error:
            raise SettingError(
                f"{KEY}.name", f"{self.name} wraps other estimators. Build it in Python."
            ) from error

    def fixed(self) -> dict[str, Any]:
        return {name: unhold(value, f"{KEY}.params.{name}") for name, value in self.params.items()}


class EstimatorModel(Model):
    noun = "a model with an estimator, which takes the place of basis, intercept, penalty and solver"
    takes_missing = True
    estimator: Annotated[
        Estimator, BeforeValidator(lambda given: given if isinstance(given, dict) else {"name": given})
    ]

    fit_params: Annotated[dict[str, Any], AfterValidator(held_by_content)] = optional({})
    stages: str | None = optional()

    @classmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        return "estimator" in given

    @classmethod
    def fits_together(cls, key: str) -> bool:
        return True

    def axis(self, key: str, values: list[Any]) -> Axis:
        for mapped in ("degree", "lam"):
            if self.axes is not None and getattr(self.estimator, mapped):
                raise SettingError(
                    f"{KEY}.{mapped}", f"needs grid.{mapped}. Name the parameter under axes instead."
                )
        name = key.removeprefix("estimator.params.")
        complexity = simplicity.complexity(as_text(self.estimator.name), name, values)
        if key == self.stages:
            if not all(type(value) is int and value > 0 for value in values):
                raise SettingError(
                    f"model.axes.{key}", "counts steps of training. Give whole numbers from 1."
                )
            complexity = tuple(values)
        return Axis(key, tuple(values), dimension_name(key), key, complexity)

    def grid_axes(self, degree: list[int] | None, lam: list[float]) -> tuple[Axis, ...]:
        if degree is None and self.estimator.degree is not None:
            raise SettingError("grid.degree", "is missing. Add it.")
        return self._mapped_axis("degree", degree or [0]), self._mapped_axis("lam", lam)

    def _mapped_axis(self, key: str, values: list[Any]) -> Axis:
        if parameter := getattr(self.estimator, key):
            return replace(self.axis(parameter, values), key=key, dim=key, mapped=True)
        if values != [0]:
            raise SettingError(f"grid.{key}", f"has no effect. Name the parameter it sets in {KEY}.{key}.")
        return idle_axis(key)

    def _swept(self, setup: Setup) -> dict[str, str]:
        """The parameter that each axis sets, by the axis's key."""
        return {axis.key: axis.label for axis in setup.axes if not axis.idle}

    def learner(self, setup: Setup, *, standardize: bool = False) -> EstimatorLearner:
        swept = self._swept(setup)
        cells = [{swept[key]: own[key] for key in swept} for own in setup.combinations()]
        params = {name: unhold(value, f"model.fit_params.{name}") for name, value in self.fit_params.items()}
        # The entry holds on to the two objects, so that no other can take their ids.
        key = id(self), id(setup.axes), setup.one_thread
        makers, *_ = setup.prepared.setdefault(key, (Makers(), self, setup.axes))
        return EstimatorLearner(
            self.estimator.source(),
            self.estimator.fixed(),
            cells,
            setup,
            standardize=standardize,
            fit_params=params,
            stages=self.stages,
            makers=makers,
        )

    def whole_learner(self, setup: Setup) -> EstimatorLearner:
        return self.learner(setup, standardize=self.standardize)

    def whole_cost(self, setup: Setup) -> Cost:
        return self.cost(setup)

    def answers(self, axes: tuple[Axis, ...]) -> set[Answer]:
        example = self._example(axes)
        # skorch's regressors have the method too.
        if hasattr(example, "predict_proba") and parts.declared_type(example) != "regressor":
            return {"class", "probabilities", "log probabilities"}
        return {"class"} if parts.is_classifier(example) else {"number", "class"}

    def raw_inputs(self, axes: tuple[Axis, ...]) -> set[str]:
        example, values = self._example(axes), [value for axis in axes for value in axis.values]
        is_kernel = parts.is_pairwise(example) or "precomputed" in [*values, *self.estimator.params.values()]
        return {name for name, asks in (("text", parts.takes_text(example)), ("kernel", is_kernel)) if asks}

    def cost(self, setup: Setup) -> Cost:
        return Cost(
            fit_seconds=setup.cells * (1e-3 + 20 * setup.sample_size * setup.dimension * 2e-8),
            predict_seconds=setup.cells * setup.outputs * 2e-8,
            scratch=2 * setup.cells * setup.sample_size * setup.outputs,
            largest_batch=32 / setup.cells,
            opaque=True,
        )

    def check(self, setup: Setup) -> None:
        source = self.estimator.source()
        builder, title = builder_of(source), getattr(source, "__name__", type(source).__name__)
        used = [
            (f"{KEY}.{axis.key}" if axis.mapped else f"model.axes.{axis.key}", axis.label)
            for axis in setup.axes
            if not axis.idle and axis.label != self.stages
        ]
        used += [(f"{KEY}.params.{name}", name) for name in self.estimator.params]
        for i, (key, name) in enumerate(used):
            # An axis may put another step into a pipeline, whose parameters only a fit can check.
            in_swept_step = any(name.startswith(f"{other}__") for _, other in used)
            # One that takes any name would ignore a misspelt one.
            taken = builder.takes_any_name and not difflib.get_close_matches(
                name, builder.parameters, cutoff=0.9
            )
            if name not in builder.parameters and not taken and not in_swept_step:
                reason = f"names {name!r}, which is not a parameter of {title}"
                raise SettingError(key, f"{reason}. {suggest(name, builder.parameters)}")
            if name in [other for _, other in used[:i]]:
                raise SettingError(key, f"sets {name}, which is already mapped to an axis. Keep one.")
            if name.endswith("random_state"):
                raise SettingError(key, "is set for each replicate from the seed. Remove it.")
        self._check_stages(setup, title)
        self._check_arguments(setup, title)

    def _check_stages(self, setup: Setup, title: str) -> None:
        example, names = self._example(setup.axes), list(self._swept(setup).values())
        if self.stages is None:
            if example is not None and not hasattr(example, "fit") and hasattr(example, "partial_fit"):
                example_text = 'axes = { epochs = [1, 10] } and stages = "epochs"'
                raise SettingError("model", f"has no fit. To train it by partial_fit, give {example_text}.")
        elif self.stages not in names:
            raise SettingError(
                "model.stages", f"names {self.stages!r}, which is no axis. {suggest(self.stages, names)}"
            )
        elif example is not None and not hasattr(example, "partial_fit"):
            remedy = "Sweep its own number of iterations as an ordinary axis."
            raise SettingError("model.stages", f"needs partial_fit, which this {title} lacks. {remedy}")

    def _check_arguments(self, setup: Setup, title: str) -> None:
        example, table = self._example(setup.axes), setup.inputs.table
        if self.weights or (table is not None and table.weights is not None):
            key, verb = ("model.weights", "used") if self.weights else ("model", "weighted")
            if (name := routing.weights_name(example)) is None:
                remedy = "Use a model that does, or leave the weights out."
                raise SettingError(key, f"cannot be {verb}: {title} takes no sample_weight. {remedy}")
            if name in self.fit_params:
                raise SettingError(f"model.fit_params.{name}", "gives the weights a second time. Keep one.")
        if routing.groups_names(example) and (table is None or table.groups is None) and not self.fit_params:
            raise SettingError("model", "holds a search whose splitter needs groups. Give groups too.")

    def methods(self, setup: Setup) -> set[str]:
        example = self._example(setup.axes)
        own = {
            name
            for name in ("predict_proba", "decision_function")
            if example is None or hasattr(example, name)
        }
        return {"predict"} | (own if setup.classes else set())

    def try_out(self, setup: Setup, sample: Sample, labels: Array) -> None:
        # Two steps show as much as thousands would.
        axes = (replace(axis, values=(1, 2)) if axis.label == self.stages else axis for axis in setup.axes)
        setup = replace(setup, axes=tuple(axes))
        trial.try_out(self.whole_learner(setup), setup, sample, labels)

    def needs_plain_fits(self, setup: Setup, draw: Callable[[], Sample]) -> bool:
        return self.whole_learner(setup).shortcuts_differ(draw())

    def inputs(self, table: Table, axes: tuple[Axis, ...]) -> Inputs:
        if table.raw:
            if self.standardize:
                raise SettingError(
                    "model.standardize", "needs a table. Put a scaler into a pipeline instead."
                )
            return Inputs(table.names, (None,), raw=table.raw)
        encoded = super().inputs(table, axes)
        all_numbers = all(column.kind == "number" for column in table.columns)
        if isinstance(self.estimator.name, str) or (all_numbers and not table.from_frame):
            return encoded
        categories = tuple(i if column.kind == "category" else None for i, column in enumerate(table.columns))
        columns = tuple(map(_as_scaled, table.columns)) if self.standardize else table.columns
        framed = Inputs(table.names, categories, frame=columns)
        if all_numbers or self._takes(framed, table, axes) or not self._takes(encoded, table, axes):
            return framed
        names = ", ".join(column.name for column in table.columns if column.kind != "number")
        forms = {
            "category": "a 0/1 column for each category but the first",
            "date": "dates as days since 1970",
        }
        gets = ", and ".join(text for kind, text in forms.items() if kind in {c.kind for c in table.columns})
        title = shortened(as_text(self.estimator.name))
        notice = f"{title} takes only numbers, so it gets {gets}. That concerns {names}."
        return replace(encoded, notice=notice)

    def _takes(self, inputs: Inputs, table: Table, axes: tuple[Axis, ...]) -> bool:
        """Whether the first cell can be fitted to some rows in this form."""
        if inputs.frame and not parts.is_composite(self._example(axes)):
            # A bare estimator might take codes for amounts. Text shows whether it knows categories.
            inputs = replace(inputs, frame=tuple(map(_as_text, inputs.frame)))
        pool = np.arange(len(table.y)) if table.is_test is None else np.flatnonzero(~table.is_test)
        rows = pool[:: max(1, len(pool) // 100)]
        x = inputs.encode(table.x[rows])[None]
        setup, y = Setup(axes, inputs, Interval.around(x), len(rows), seed=0), table.y[rows]
        setup = replace(setup, targets=table.outputs, inputs=replace(inputs, table=table))
        if "number" not in self.answers(axes) and not table.outputs:
            # Only the inputs are on trial, and these few rows might hold a single class.
            y = np.arange(len(rows)) % 2.0
        try:
            with warnings.catch_warnings(action="ignore"):
                self.learner(setup).fit_one(0, Sample(np.zeros(1, int), x, y[None], rows=rows[None]))
        except EstimatorError:
            return False
        return True

    def _example(self, axes: tuple[Axis, ...]) -> Any:
        """An unfitted estimator of the first cell, or None if that cannot be built."""
        source = self.estimator.source()
        if parts.is_estimator(source):
            return source
        maker = self._first_maker(axes)
        return maker and maker.example

    def _first_maker(self, axes: tuple[Axis, ...]) -> Maker | None:
        values = {axis.label: axis.given(0) for axis in axes if not axis.idle and axis.label != self.stages}
        try:
            with GLOBAL_GENERATORS.seeded(0):
                return Maker(builder_of(self.estimator.source()), self.estimator.fixed() | values)
        except Exception:  # The trial before the sweep reports it, with the cell's values.
            return None

    def _objects(self, axes: tuple[Axis, ...]) -> list[Any]:
        """All that the user gave, or that is made of it."""
        values = [axis.given(i) for axis in axes for i in range(len(axis.values))]
        return [self._example(axes), self.estimator.fixed(), values]

    def notices(self, setup: Setup) -> list[str]:
        notices = super().notices(setup)
        maker = self._first_maker(setup.axes) if networks.loaded() else None
        if maker is None or not maker.shares_initial_weights():
            return notices
        remedy = "To start afresh, pass the network's class, or a function that builds a new one."
        if networks.are_trained(self._objects(setup.axes)):
            text = (
                "holds a network that is already trained, and every fit starts from its weights. If it has "
                "seen rows of this data, then the error and the variance here are far too low."
            )
        else:
            text = (
                "starts every fit from the same initial weights, so its variance leaves out their part. "
                "If those weights were trained on rows of this data, then the error here is too low."
            )
        return [f"{setup.title} {text} {remedy}", *notices]

    def libraries(self, axes: tuple[Axis, ...]) -> dict[str, str]:
        return parts.versions(self._objects(axes))

    def describe(self, varied: Collection[str] = ()) -> str:
        spec = self.estimator
        details = [f"{key} sets {name}" for key, name in (("degree", spec.degree), ("λ", spec.lam)) if name]
        details += [f"one run serves all {self.stages}"] * bool(self.stages)
        for name, value in spec.params.items():
            details.append(
                f"{name} {'varied' if f'estimator.params.{name}' in varied else shortened(as_text(value))}"
            )
        return f"estimator {shortened(as_text(spec.name), 200)}" + (
            f" ({', '.join(details)})" if details else ""
        )

    @property
    def failure_advice(self) -> str:
        return "The estimator's predictions were not finite."

    def corrections(self, axes: tuple[Axis, ...]) -> list[Correction]:
        example, is_object = self._example(axes), not isinstance(self.estimator.name, str)
        faults = {
            Correction(
                2,
                "an estimator that was already fitted kept its state, one that builds its model in __init__ "
                "ignored the swept parameter, and randomness beside random_state was not seeded",
            ): is_object,
            Correction(
                3,
                "shared work could differ from separate fits, as LightGBM's did when a round found no "
                "split, and a tree's or forest's with categorical_features",
            ): sharing.had_shortcut(example),
            Correction(3, "torch and Keras were not seeded for each fit"): is_object and networks.loaded(),
            Correction(3, "CatBoost had one seed for all fits"): parts.comes_from(example, "catboost"),
        }
        return [correction for correction, applies in faults.items() if applies]


def _as_scaled(column: Column) -> Column:
    return column if column.kind == "category" else Column(column.name)


def _as_text(column: Column) -> Column:
    if column.kind != "category" or all(isinstance(level, str | bool) for level in column.levels):
        return column
    return Column(column.name, "category", tuple(f"code {level}" for level in column.levels), "category")
