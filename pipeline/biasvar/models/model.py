"""What a kind of model provides. A new one needs `learner`, `cost` and `describe`; the rest has defaults."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.data import encoding
from biasvar.data.samples import Sample
from biasvar.data.table import Table
from biasvar.linalg.family import Family
from biasvar.models.each_output import EachOutput
from biasvar.models.fits import Fits, Learner
from biasvar.models.linear_fits import LinearLearner
from biasvar.models.scaling import Standardized
from biasvar.models.setup import Cost, Inputs, Setup
from biasvar.models.statistics import WithStatistics
from biasvar.settings import formula
from biasvar.settings.axes import Axis, dimension_name
from biasvar.settings.section import Section, SettingError, optional
from biasvar.stats.losses.loss import Answer


class Diagnosis(NamedTuple):
    """One fit to a user's table. What is not defined for the model is NaN."""

    coef: Array
    residuals: Array
    coef_spread: Array
    """The standard deviation of each coefficient, for noise of variance 1."""
    spent_freedom: float
    rank: int
    condition: float = np.nan
    warning: str | None = None


class Correction(NamedTuple):
    last_format: int
    """The newest store format that may hold the wrong numbers."""
    fault: str


class Model(Section):
    """The settings of a [model] table, with all that follows from its kind."""

    noun = "the model"
    takes_missing: ClassVar[bool] = False
    has_coefficients: ClassVar[bool] = False

    weights: formula.Weights = None
    standardize: bool = optional(False)
    axes: dict[str, list[Any]] | None = optional()

    # Reading the table

    @classmethod
    @abstractmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        """Whether a [model] table is meant for this kind."""

    @classmethod
    def defaults(cls, *, table: bool) -> dict[str, Any]:
        """Settings that the study's record always spells out."""
        return {}

    # Axes

    @classmethod
    def fits_together(cls, key: str) -> bool:
        """Whether one call of the learner serves all values of an axis. Other axes are settings, and each
        of their values gives a model of its own."""
        return False

    @classmethod
    def takes_integers(cls, key: str) -> bool | None:
        """For an axis that is fitted together. None leaves it to the way the values are written."""
        return None

    def axis(self, key: str, values: list[Any]) -> Axis:
        """With its label, and with which way is simpler if that is known."""
        return Axis(key, tuple(values), dimension_name(key), key)

    def grid_axes(self, degree: list[int] | None, lam: list[float]) -> tuple[Axis, ...]:
        """The dimensions `degree` and `lam`, for a model that has no `axes`."""
        for key, values in (("degree", degree or [0]), ("lam", lam)):
            if values != [0]:
                raise SettingError(f"grid.{key}", "has no effect on this model. Use model.axes.")
        return idle_axis("degree"), idle_axis("lam")

    def joint_axes(self, named: tuple[Axis, ...], dimension: int) -> tuple[Axis, ...]:
        """The axes of a `Setup`, from those that the user named and that are fitted together."""
        return named

    # Fitting

    @abstractmethod
    def learner(self, setup: Setup) -> Learner: ...

    def whole_learner(self, setup: Setup) -> Learner:
        """The learner with what a study may put around it: scaled inputs, several outputs, statistics."""
        learner = Standardized(self.learner, setup) if self.standardize else self.learner(setup)
        learner = EachOutput(learner, setup.outputs, setup.answer) if setup.outputs > 1 else learner
        return WithStatistics(learner, setup, self.constant) if setup.statistics else learner

    def whole_cost(self, setup: Setup) -> Cost:
        cost, fits = self.cost(setup), setup.outputs
        # A large design is best factored once for all outputs, which needs its replicate to come alone.
        alone = fits > 1 and setup.sample_size * fits > 1000
        return cost._replace(
            fit_seconds=cost.fit_seconds * (1 if alone else fits),
            predict_seconds=cost.predict_seconds * fits,
            scratch=cost.scratch * fits,
            largest_batch=1 if alone else cost.largest_batch,
        )

    def answers(self, axes: tuple[Axis, ...]) -> set[Answer]:
        """What it seems able to give.

        Least squares has no probabilities that a logarithm could be taken of.
        """
        return {"number", "class", "probabilities"}

    def methods(self, setup: Setup) -> set[str]:
        """Those of scikit-learn's methods whose answers its fits can give to a score."""
        return {"predict", "predict_proba"} if "probabilities" in setup.answer else {"predict"}

    def raw_inputs(self, axes: tuple[Axis, ...]) -> set[str]:
        """Whether it asks for "text" or a "kernel", which could otherwise be taken for a table."""
        return set()

    @abstractmethod
    def cost(self, setup: Setup) -> Cost: ...

    def inputs(self, table: Table, axes: tuple[Axis, ...]) -> Inputs:
        """How the model gets a table's columns. It may try some forms out on these rows."""
        if table.raw:
            raise SettingError(
                "model",
                f"is built in and needs a table of numbers, but the inputs are {table.raw.description}. Use "
                "an estimator that takes those, or give a data frame.",
            )
        indicators = encoding.indicators(table.columns)
        return Inputs(list(indicators.names), indicators.category_of, indicators.apply)

    def check(self, setup: Setup) -> None:
        """Refuse settings that are each valid but make no sense together, or with these data."""
        if setup.answer == "log probabilities":
            raise SettingError(
                "model",
                "fits 0/1 indicators by least squares, "
                "which gives many probabilities of exactly 0, so its log "
                'loss would measure the floor. Use loss = "brier", or the estimator LogisticRegression.',
            )

    def check_values(self, setup: Setup, x: Array) -> None:
        """Refuse inputs at which a formula of the model is not finite."""

    def try_out(self, setup: Setup, sample: Sample, labels: Array) -> None:
        """Refuse what only a real fit can reveal. `labels` are all that are known before the sweep."""

    def needs_plain_fits(self, setup: Setup, draw: Callable[[], Sample]) -> bool:
        """Whether sharing work among cells changes their predictions, on the sample that can be drawn."""
        return False

    def held_fixed(self) -> "Model":
        """The same model with one draw of any random features, since one table has no replicates."""
        return self

    def without_inputs(self, axes: tuple[Axis, ...]) -> tuple["Model", tuple[Axis, ...]]:
        """What is left of the model on an empty set of inputs, with its axes."""
        raise SettingError(
            "inputs", "has an empty set, which this model cannot be fitted to. Remove that set."
        )

    @property
    def has_degree(self) -> bool:
        """Whether it needs `grid.degree` where it has no axes."""
        return False

    @property
    def uses_interval(self) -> bool:
        """Whether fits depend on `Setup.interval`, so that training sets cannot share one."""
        return False

    # What the model says about itself

    @abstractmethod
    def describe(self, varied: Collection[str] = ()) -> str:
        """One line. `varied` holds the dotted keys of the settings that have several values."""

    @property
    def failure_advice(self) -> str:
        """Why a fit may have failed, and what to do."""
        return "The predictions were not finite."

    def libraries(self, axes: tuple[Axis, ...]) -> dict[str, str]:
        """The versions of the packages that decide this model's numbers."""
        return {}

    def notices(self, setup: Setup) -> list[str]:
        """What a reader of the result should know of how this model was fitted."""
        return [setup.inputs.notice] if setup.inputs.notice else []

    def corrections(self, axes: tuple[Axis, ...]) -> list[Correction]:
        """Faults of earlier releases that could have given this model wrong numbers."""
        return []

    def n_params(self, setup: Setup) -> tuple[int, ...] | None:
        """For each row of cells, if the model has parameters to count."""
        return None

    @property
    def settles(self) -> bool:
        """Whether it solves exactly for a fixed set of parameters, so that its variance falls like 1/m."""
        return False

    @property
    def grows_along(self) -> str:
        """The dimension along which `n_params` runs, even where that has one value."""
        return "degree"

    @property
    def constant(self) -> bool:
        """Whether the first coefficient is a constant."""
        return False

    def term_names(self, setup: Setup) -> list[str]:
        """Of the coefficients beside the constant, in the largest model."""
        return []

    def diagnose(self, setup: Setup, sample: Sample, fits: Fits) -> Diagnosis:
        """For one cell and one replicate."""
        coef = fits.coef[0][0, :, 0] if fits.coef else np.zeros(0)
        residuals = sample.y[0] - fits.predict(sample.x)[0][0, :, 0]
        spent = np.count_nonzero(coef) if self.n_params(setup) else np.nan
        return Diagnosis(
            coef, residuals, np.full(len(coef), np.nan), float(spent), min(len(coef), sample.size)
        )

    # Shortcuts that a model may offer

    @property
    def has_shared_features(self) -> bool:
        """Whether every fit is a combination of the same functions, so that scoring needs no predictions."""
        return False

    def shared_features(self, setup: Setup) -> tuple[Family, ...]:
        return ()

    def suits_kernel(self, setup: Setup, *, singly: bool = False) -> bool:
        """Whether the compiled kernel would speed up its fits, also if the replicates come `singly`."""
        return False

    def linear_smoother(self, setup: Setup) -> LinearLearner | None:
        """The learner, if its fits are a linear function of the labels that the inputs alone decide."""
        return None

    def leave_one_out_smoother(self, setup: Setup) -> LinearLearner | None:
        """A learner whose leverages give the fits that leave one row out, if there is one."""
        return None

    def ridge_on_inputs(self, setup: Setup) -> Array | None:
        """The values of λ, if this is plain ridge on the first inputs, and any constant is free."""
        return None


def idle_axis(key: str) -> Axis:
    return Axis(key, (0.0,) if key == "lam" else (0,), key, key, idle=True)
