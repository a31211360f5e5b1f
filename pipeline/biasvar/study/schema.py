"""A whole study file, with every default filled in."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    model_validator,
)

from biasvar.data import kinds as data_kinds
from biasvar.data.source import Data
from biasvar.models import kinds
from biasvar.models.contender import Contender
from biasvar.models.model import Model
from biasvar.recorders.kinds import Keep, KeptReplicates
from biasvar.recorders.scorers import Scorers
from biasvar.settings import axes
from biasvar.settings.axes import Axis, Degree, Lam, dimension_name
from biasvar.settings.section import Section, SettingError, Whole, one_of, optional, validate, within
from biasvar.stats.losses import LOSSES, SQUARED
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import FEWEST_FOLDS
from biasvar.study.names import with_free_dimensions

_WHOLE_AXIS = BeforeValidator(partial(axes.expand, whole=True))

Degrees = Annotated[list[Degree], _WHOLE_AXIS]
Lams = Annotated[list[Lam], BeforeValidator(partial(axes.expand, whole=False))]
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
    degree: Degrees | None = optional()
    lam: Lams | None = optional()
    sample_size: Annotated[list[Annotated[int, Field(ge=1, le=10**7)]], _WHOLE_AXIS]
    replicates: SerializeAsAny[Annotated[int | Precision, PlainValidator(_replicates)]]
    on_failure: Literal["stop", "skip"] = optional("stop")
    pool_shares: dict[Annotated[str, Field(pattern=r"^\d+$")], Annotated[float, Field(gt=0, le=1)]] = (
        optional({})
    )

    economize: bool = optional(False)
    rows_at: int | None = optional()
    """The sample size at which rows are kept."""

    @property
    def shares(self) -> dict[int, float]:
        """The sample sizes that stand for a share of each fold's own pool."""
        return {int(size): share for size, share in self.pool_shares.items()}

    def size_key(self, size: int) -> str:
        share = f" for a share of {self.shares[size]}" if size in self.shares else ""
        return f"{size}{share}{' with rows' * (size == self.rows_at)}{' economized' * self.economize}"

    @property
    def most_replicates(self) -> int:
        return self.replicates if isinstance(self.replicates, int) else self.replicates.max


class GivenGrid(Grid):
    """The sample size of predictions that were made elsewhere is 0 where it is unknown."""

    sample_size: Annotated[list[Annotated[int, Field(ge=0, le=10**15)]], _WHOLE_AXIS]


def _loss(given: Any) -> Loss:
    return given if isinstance(given, Loss) else one_of(LOSSES)(given)


AnyLoss = SerializeAsAny[Annotated[Loss, BeforeValidator(_loss)]]


class Settings(Section):
    """A study, or the experiment of one model at one point of its `[vary]` grid."""

    noun = "a study"
    name: Annotated[str, Field(min_length=1)]
    description: str = optional("")
    seed: Seed = 0
    loss: AnyLoss = optional(SQUARED)
    scoring: Scorers = optional({})
    data: SerializeAsAny[Data]
    test: SerializeAsAny[Section]
    model: SerializeAsAny[Model] | None = optional()
    models: dict[str, SerializeAsAny[Model]] | None = optional()
    grid: Grid
    keep: SerializeAsAny[Annotated[KeptReplicates, PlainValidator(Keep.model_validate)]] = Keep()
    vary: dict[str, list[Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _read_tables(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The tables whose kind or defaults depend on another."""
        for key in ("data", "test", "models", "grid"):
            if not isinstance(given.get(key, {}), dict):
                raise SettingError(key, f"must be a table, written [{key}].")
        if "data" not in given or given.keys() - cls.model_fields.keys():
            return given  # The usual checks name the fault.
        data, test = data_kinds.read(given["data"], given.get("test", {}))
        found: dict[str, Any] = given | {"data": data, "test": test} | read_models(given, table=data.is_table)
        return found | {
            "grid": _grid(given.get("grid", {}), found.get("model"), Grid if data.trains else GivenGrid)
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = self.grid.most_replicates
        if self.data.paired and (count % 2 or (count < 4 and not self.allows_one_pair)):
            reason = (
                "Disjoint training sets come in pairs, and a standard error needs two of those. One pair "
                "will do with 3 or more folds, under squared error or the Brier score, without "
                "keep.variance_sources"
            )
            raise SettingError("grid.replicates", f"must be even and at least 4. {reason}.")
        return self

    @property
    def allows_one_pair(self) -> bool:
        """Whether the SEM can come from the folds. The number of the user's own is checked with the table."""
        has_folds = (getattr(self.test, "folds", 0) or 0) >= FEWEST_FOLDS or getattr(self.test, "cv", None)
        return bool(has_folds) and self.loss.quadratic and not getattr(self.keep, "variance_sources", False)

    @cached_property
    def contenders(self) -> list[Contender]:
        models = {None: self.model} if self.model else self.models or {}
        found = [Contender.of(name, model, self.grid.degree, self.grid.lam) for name, model in models.items()]
        used = ["output"] * isinstance(getattr(self.data, "y", None), list)
        used += ["metric", "score"] * bool(self.scoring)
        used += ["statistic"] * bool(getattr(self.keep, "statistics", None))
        return [with_free_dimensions(contender, self.vary, used) for contender in found]

    @cached_property
    def vary_axes(self) -> list[Axis]:
        return [self._vary_axis(key, values) for key, values in self.vary.items()]

    def _vary_axis(self, key: str, values: list[Any]) -> Axis:
        if self.model and key.startswith("model."):
            own = self.model.axis(key.removeprefix("model."), values)
            return replace(own, key=key, dim=dimension_name(key), label=key)
        return Axis(key, tuple(values), dimension_name(key), key)

    def updated(self, **changes: Any) -> "Settings":
        """A copy without the cached properties."""
        return Settings.model_construct(
            **{name: getattr(self, name) for name in Settings.model_fields} | changes
        )


def read_models(given: dict[str, Any], *, table: bool) -> dict[str, Any]:
    if "models" not in given:
        with within("model"):
            return {"model": kinds.read(given.get("model", {}), table=table)}
    if "model" in given:
        raise SettingError("models", "stands beside [model]. Give that one a name too, as in [models.NAME].")
    if not given["models"]:
        raise SettingError("models", "is empty. Give at least one model.")
    models = {}
    for name, model in given["models"].items():
        if not name.strip() or not name.isprintable():
            raise SettingError("models", f"has the name {name!r}, which cannot be shown. Rename it.")
        with within(f"models.{name}"):
            models[name] = kinds.read(model, table=table)
    return {"models": models}


def _grid(given: dict[str, Any], model: Model | None, kind: type[Grid]) -> Grid:
    """A lone model without axes has the dimensions `degree` and `lam`, even where it has no use for them."""
    on_grid = model is not None and model.axes is None
    if not on_grid and (misplaced := sorted(given.keys() & {"degree", "lam"})):
        own = "model.axes" if model else "[models]"
        remedy = f"Move it into the model's axes, as in axes = {{ {misplaced[0]} = [1, 2] }}."
        raise SettingError(f"grid.{misplaced[0]}", f"cannot stand beside {own}. {remedy}")
    with within("grid"):
        grid = validate(kind, given)
    if model is None or not on_grid:
        return grid
    degree, lam = model.grid_axes(grid.degree, grid.lam or [0.0])
    return grid.model_copy(update={"degree": list(degree.values), "lam": list(lam.values)})
