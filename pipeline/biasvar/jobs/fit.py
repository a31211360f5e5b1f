"""Fit one model to a user's data."""

import pickle
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.splits import own_test_rows
from biasvar.data.table import Column, Table
from biasvar.data.tables.arrays import from_arrays, inputs_like
from biasvar.data.tables.reading import Missing
from biasvar.errors import BiasvarWarning, InputError
from biasvar.jobs.training import Arguments, Trainer, Training, as_arguments, contender_of
from biasvar.recorders.health import DRIFT_LIMIT
from biasvar.settings.document import plain
from biasvar.settings.section import validate
from biasvar.stats.uncertainty import mean_and_error


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model that `fit` or `select` has fitted to a table. What is not defined for it is NaN.

    Attributes
    ----------
    terms, coef, coef_se
        The names, values and standard errors of the coefficients, in the named basis and intercept first.
    residual_sd, r_squared, train_error : float
        How well it fits its training rows.
    rank, condition_number
        These describe the matrix of features.
    test_error, test_error_sem : float or None
        The mean squared error on your test rows and its standard error, if you gave any.
    """

    terms: list[str]
    coef: Array
    coef_se: Array
    residual_sd: float
    r_squared: float
    train_error: float
    rank: int
    condition_number: float
    n_rows: int
    inputs: list[str]
    degree: int
    lam: float
    settings: dict[str, Any]
    """The basis, intercept, penalty, `lam_scale` and solver in force, as in a study's [model]."""
    input_mean: Array | None
    input_sd: Array | None
    """What was subtracted from each input and what it was divided by, if they were standardised."""
    _predict: Callable[[Array], Array] = field(repr=False)
    """From rows that are coded as the columns."""
    _columns: tuple[Column, ...] = field(repr=False)
    _named: bool = field(repr=False)
    _missing: Missing = field(repr=False)
    n_dropped: int = 0
    """Rows that were left out for their missing values."""
    test_error: float | None = None
    test_error_sem: float | None = None
    n_test_rows: int = 0
    estimator: Any = field(default=None, repr=False)
    """The fitted object, where `select` was given an estimator."""

    def predict(self, x: Any) -> Array:
        """One prediction per row. A data frame's columns are matched by their names."""
        with np.errstate(all="ignore"):
            return self._predict(inputs_like(x, self._columns, self._named, missing=self._missing))

    def __reduce__(self) -> tuple[Any, ...]:
        """Its features are closures, which plain pickle cannot take."""
        import cloudpickle

        return _restore, (cloudpickle.dumps(vars(self)),)

    def to_dict(self) -> dict[str, Any]:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()
        }


def _restore(state: bytes) -> FittedModel:
    return FittedModel(**pickle.loads(state))


def fit(
    x: Any,
    y: Any,
    *,
    degree: int | None = None,
    lam: float = 0.0,
    basis: Any = "polynomial",
    intercept: str = "free",
    penalty: Any = "ridge",
    lam_scale: str = "sum",
    solver: Any = "direct",
    weights: Any = None,
    standardize: bool = False,
    seed: int = 0,
    test: tuple[Any, Any] | None = None,
    categorical: Sequence[str | int] = (),
    missing: Missing = "refuse",
) -> FittedModel:
    """Fit one of biasvar's own models to your data.

    Parameters
    ----------
    x : array, list or data frame
        The inputs, with a row per observation. A frame may hold categories, text, booleans and dates.
    y : array, list or series
        The number to predict for each row.
    degree : int
        The size of the basis; 1 unless given.
    lam : float
        The strength λ of the penalty.
    basis, penalty, solver : str or dict
        A kind, or a kind with its settings, as in a study's [model].
    intercept : "free", "penalized" or "none"
        Whether there is a constant, and whether the penalty touches it.
    lam_scale : "sum" or "mean"
        Whether λ weighs against the summed or the mean squared error.
    weights : array, optional
        A weight for each row. A row of weight zero counts as absent.
    standardize : bool
        Give each numeric input mean 0 and standard deviation 1 over the training rows.
    seed : int
        For splits and random features.
    test : (x, y), optional
        Your own test rows. They are never trained on.
    categorical : list of names or positions
        Columns whose numbers are codes.
    missing : "refuse", "drop" or "keep"
        What to do with rows that lack a value. "keep" is for estimators that take NaN.

    Returns
    -------
    FittedModel
        With `terms`, `coef`, `coef_se`, `r_squared` and `predict`, and `test_error` if there are test rows.

    Examples
    --------
    >>> line = biasvar.fit([0, 1, 2, 3], [1, 3, 5, 7])
    >>> line.terms, line.coef.round(9).tolist()
    (['intercept', 'x'], [1.0, 2.0])
    """
    table = from_arrays(x, y, weights=weights, test=test, categorical=categorical, missing=missing)
    model = {
        "basis": basis,
        "intercept": intercept,
        "penalty": penalty,
        "lam_scale": lam_scale,
        "solver": solver,
    }
    return fit_table(table, model | {"standardize": standardize}, degree=degree, lam=lam, seed=seed)


def fit_table(table: Table, model: dict[str, Any], **given: Any) -> FittedModel:
    """`given` holds `degree`, `lam` and `seed`."""
    with as_arguments():
        arguments = validate(Arguments, plain(given))
        contender = contender_of(model, arguments, [1])
        if contender.cells > 1:
            raise InputError("fit takes one degree and one lam. To compare several, use select.")
        trainer = Trainer(contender.model, contender.axes, table, arguments.seed)
        if table.is_test is None:
            return fit_rows(trainer, np.arange(len(table.y)))
        train, test = own_test_rows(table)
        fitted = fit_rows(trainer, train)
        squared = (fitted._predict(table.x[test]) - table.y[test]) ** 2
        error, sem = mean_and_error(squared, None if table.groups is None else table.groups[test])
        return replace(fitted, test_error=float(error), test_error_sem=float(sem), n_test_rows=len(test))


def fit_rows(trainer: Trainer, rows: Index) -> FittedModel:
    """The trainer's one cell, on these rows of its table."""
    training, table = trainer.on(rows[None], wants_coef=True), trainer.table
    model, setup, sample, fits = training.model, training.setup, training.sample, training.fits
    if fits.failed.any() or not all(np.isfinite(own).all() for own in (fits.train_error, *fits.coef)):
        raise InputError(
            "The fit failed: it diverged or is not finite. Lower the degree or the step, or raise lam."
        )
    _warn_if_inaccurate(training)
    found = model.diagnose(setup, sample, fits)
    if found.warning:
        warnings.warn(found.warning, BiasvarWarning, 4)
    weights, y = sample.weights_or_ones[0], sample.y[0]
    rss, freedom = float(weights @ found.residuals**2), sample.size - found.spent_freedom
    residual_sd = (rss / freedom) ** 0.5 if freedom > 1e-6 else np.nan
    centred = model.constant or not model.has_coefficients
    total = float(weights @ (y - centred * np.average(y, weights=weights)) ** 2)
    values = setup.combinations()[0] if model.has_coefficients else {}
    scaling = training.scaling
    return FittedModel(
        terms=["intercept"] * model.constant + model.term_names(setup),
        coef=found.coef,
        coef_se=residual_sd * found.coef_spread,
        residual_sd=residual_sd,
        r_squared=1 - rss / total if np.ptp(y) or (total and not centred) else np.nan,
        train_error=float(np.mean(found.residuals**2)),
        rank=found.rank,
        condition_number=found.condition,
        n_rows=sample.size,
        inputs=table.names,
        degree=values.get("degree", 0),
        lam=values.get("lam", 0.0),
        settings=model.model_dump(mode="json", exclude={"weights", "distance", "standardize", "axes"}),
        input_mean=scaling.centre[0, 0] if scaling else None,
        input_sd=scaling.scale[0, 0] if scaling else None,
        _predict=lambda x: fits.predict(training.transform(x[None]))[0][0, :, 0],
        _columns=table.columns,
        _named=table.named,
        _missing="keep" if model.takes_missing and np.isnan(table.x).any() else "refuse",
        n_dropped=table.dropped,
        estimator=next(iter(fits.estimators), None),
    )


def _warn_if_inaccurate(training: Training) -> None:
    fits, interval = training.fits, training.setup.interval
    inaccurate = fits.digits_lost.any()
    if fits.perturbed and fits.suspect.any():
        between = np.random.default_rng(0).uniform(interval.low, interval.high, (1, 256, len(interval.low)))
        own, twin = (f.predict(between)[0] for f in (fits, fits.perturbed(np.arange(1), 1)))
        inaccurate |= not np.linalg.norm(own - twin) <= DRIFT_LIMIT * np.linalg.norm(own)
    if inaccurate:
        text = "This fit keeps fewer than 6 digits. Lower the degree, standardize the inputs, or raise lam."
        warnings.warn(text, BiasvarWarning, 5)
