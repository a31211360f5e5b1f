"""A whole study file, with every default filled in."""

from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny, TypeAdapter, model_validator

from biasvar.data.laws import SimulatedData, SimulatedTest, TableData, TableTest
from biasvar.models.estimator import EstimatorModel
from biasvar.models.model import Model
from biasvar.settings import axes
from biasvar.settings.section import NotNegative, Positive, Section, SettingError, Whole

_WHOLE_AXIS = BeforeValidator(partial(axes.expand, whole=True))
_REAL_AXIS = BeforeValidator(partial(axes.expand, whole=False))

Degrees = Annotated[list[Annotated[int, Field(ge=0, le=10**6)]], _WHOLE_AXIS]
Lams = Annotated[list[Annotated[NotNegative, Field(le=1e100)]], _REAL_AXIS]
Seed = Annotated[Whole, Field(ge=0, le=2**63 - 1)]
Count = Annotated[Whole, Field(ge=2, le=10**10)]


class Precision(Section):
    noun = "a stopping rule"
    rel_sem: Annotated[float, Field(gt=0, lt=1)]
    max: Count


_COUNT: TypeAdapter[int] = TypeAdapter(Count, config={"strict": True})


def _replicates(given: Any) -> int | Precision:
    return Precision.model_validate(given) if isinstance(given, dict) else _COUNT.validate_python(given)


class Grid(Section):
    noun = "the grid"
    degree: Degrees
    lam: Lams = Field(default_factory=lambda: [0.0])
    sample_size: Annotated[list[Annotated[int, Field(ge=1, le=10**7)]], _WHOLE_AXIS]
    replicates: SerializeAsAny[Annotated[int | Precision, PlainValidator(_replicates)]]

    @property
    def most_replicates(self) -> int:
        return self.replicates if isinstance(self.replicates, int) else self.replicates.max


class Keep(Section):
    noun = "what is kept"
    replicates: Annotated[Whole, Field(ge=1, le=10**10)] = 1000
    coefficients: bool = False
    variance_sources: bool = False
    integration_orders: Annotated[
        list[Annotated[Positive, Field(le=100)]],
        BeforeValidator(lambda given: [] if given == [] else axes.expand(given, whole=False)),
    ] = Field(default_factory=list)


def _by_key(key: str, present: type[Section], absent: type[Section]) -> PlainValidator:
    def pick(given: Any) -> Section:
        return (present if isinstance(given, dict) and key in given else absent).model_validate(given)

    return PlainValidator(pick)


class Settings(Section):
    """A study, or the experiment at one point of its `[vary]` grid."""

    noun = "a study"
    name: Annotated[str, Field(min_length=1)]
    seed: Seed = 0
    data: SerializeAsAny[Annotated[SimulatedData | TableData, _by_key("file", TableData, SimulatedData)]]
    test: SerializeAsAny[Annotated[SimulatedTest | TableTest, _by_key("fraction", TableTest, SimulatedTest)]]
    model: SerializeAsAny[Annotated[Model | EstimatorModel, _by_key("estimator", EstimatorModel, Model)]]
    grid: Grid
    keep: Keep = Keep()
    vary: dict[str, list[Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Defaults that depend on another table."""
        data, test, model, grid = (given.get(key, {}) for key in ("data", "test", "model", "grid"))
        if not all(isinstance(section, dict) for section in (data, test, model, grid)):
            key = next(k for k in ("data", "test", "model", "grid") if not isinstance(given.get(k, {}), dict))
            raise SettingError(key, f"must be a table, written [{key}].")
        table = "file" in data
        if "fraction" in test and not table:
            raise SettingError("test.fraction", "applies only to data from a file. Use test.size.")
        test = ({"fraction": 0.2} if table else {"inputs": _test_inputs(data.get("inputs"))}) | test
        model = model if "estimator" in model else Model.defaults(table=table) | model
        return given | {
            "test": test,
            "model": model,
            "grid": ({} if _has_degree(model) else {"degree": 0}) | grid,
        }


def _test_inputs(inputs: Any) -> Any:
    if not isinstance(inputs, dict):
        return inputs
    law = {key: value for key, value in inputs.items() if key != "fixed"}
    return law | {"kind": "uniform"} if law.get("kind") == "grid" else law


def _has_degree(model: dict[str, Any]) -> bool:
    if "estimator" in model:
        return isinstance(model["estimator"], dict) and model["estimator"].get("degree") is not None
    basis = model["basis"]
    return bool((basis.get("kind") if isinstance(basis, dict) else basis) != "kernel")
