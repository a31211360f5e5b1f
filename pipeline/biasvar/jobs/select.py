"""Choose a model's settings and inputs for a user's data, then refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.choice import choose
from biasvar.arrays import Array, Index
from biasvar.data.splits import Split, Units, own_test_rows
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.data.tables.arrays import from_arrays
from biasvar.data.tables.reading import Missing
from biasvar.errors import InputError
from biasvar.jobs import validation
from biasvar.jobs.fit import FittedModel, fit_rows
from biasvar.jobs.training import Arguments, Trainer, as_arguments, contender_of
from biasvar.jobs.validation import Method
from biasvar.models.contender import Contender, Variant
from biasvar.settings.document import plain
from biasvar.settings.section import suggest, validate
from biasvar.study.names import with_free_dimensions

MAX_ERRORS = 2**29
"""Cells times rows."""

_MEANINGS = {
    "train_error": "mean squared error on the training rows",
    "train_error_sem": "standard error of the training error",
    "held_out_error": "mean squared error on the held-out rows",
    "held_out_error_sem": "standard error of the held-out error",
    "held_out_error_sd": "standard deviation of the held-out error between splits",
    "criterion": "h * train_error + (1 - h) * held_out_error",
    "criterion_sem": "upper bound on the standard error of the criterion",
    "squared_error": "squared error of the row when it is left out",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """What `select` chose, and the scores that it chose from.

    The winner's held-out error is optimistic, for it was chosen for being low. `test_error` is not: it
    comes from rows that took no part in the choice.

    Attributes
    ----------
    scores : xarray.Dataset
        The errors of every candidate.
    best, one_se : dict
        The winner, and the simplest candidate within one standard error of it. Each holds `inputs` and the
        axes, such as `degree` and `lam`, so `scores.sel(best)` is the winner's row.
    model : FittedModel
        The choice, fitted again on all rows.
    test_error, test_error_sem : float or None
        Its error on the test rows and the standard error of that, if there are any.
    """

    scores: xr.Dataset
    best: dict[str, Any]
    one_se: dict[str, Any]
    model: FittedModel
    method: str
    test_error: float | None = None
    test_error_sem: float | None = None
    n_test_rows: int = 0

    def to_dict(self) -> dict[str, Any]:
        rows = self.scores.drop_dims("row", errors="ignore").to_dataframe().reset_index().to_dict("records")
        return vars(self) | {"scores": rows, "model": self.model.to_dict()}


def select(
    x: Any,
    y: Any,
    *,
    degree: Any = None,
    lam: Any = 0.0,
    inputs: Mapping[str, Sequence[str | int]] | None = None,
    method: str = "kfold",
    folds: int | None = None,
    holdout: float | None = None,
    repeats: int = 1,
    h: float = 0.0,
    one_se: bool = False,
    test_fraction: float = 0.0,
    basis: Any = "polynomial",
    intercept: str = "free",
    penalty: Any = "ridge",
    lam_scale: str = "sum",
    solver: Any = "direct",
    weights: Any = None,
    standardize: bool = False,
    seed: int = 0,
    estimator: Any = None,
    axes: Mapping[str, Any] | None = None,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    order: Any = None,
    categorical: Sequence[str | int] = (),
    missing: Missing = "refuse",
) -> Selection:
    """Choose a model's settings and inputs by their held-out error, and refit the choice.

    Parameters
    ----------
    x : array, list or data frame
        The inputs, with a row per observation. A frame may hold categories, text, booleans and dates.
    y : array, list or series
        The number to predict for each row.
    degree, lam : axis
        The values to try: a number, a list or a range, as in a study.
    inputs : dict, optional
        Named sets of columns to try.
    method : "kfold", "holdout" or "loo"
        How rows are held out.
    folds, holdout, repeats
        The number of folds (10), the share held out (0.25), and how often to shuffle and split again.
    h : float
        The choice minimises h·train + (1 − h)·held-out error.
    one_se : bool
        Refit the simplest model within one standard error of the best.
    test_fraction : float
        A share of the rows that takes no part in the choice, and so gives an honest error for it.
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
    estimator : optional
        In place of the basis: an estimator, a factory of one, or a scikit-learn regressor's name.
    axes : dict, optional
        In place of `degree` and `lam`: the values to try for any parameters or settings.
    groups : array or column name, optional
        Rows of one group stay together in every split.
    order : array or column name, optional
        Each row's time. Test rows then come after all their training rows.
    categorical : list of names or positions
        Columns whose numbers are codes.
    missing : "refuse", "drop" or "keep"
        What to do with rows that lack a value. "keep" is for estimators that take NaN.

    Returns
    -------
    Selection
        With the `scores` of every cell, the `best`, and the refitted `model`.

    Examples
    --------
    >>> x = [0, 1, 2, 3, 4, 5, 6, 7]
    >>> biasvar.select(x, [0.1, 0.9, 4.1, 9, 15.9, 25.1, 36, 48.9], degree=[1, 2]).best
    {'inputs': 'all', 'degree': 2, 'lam': 0.0}
    """
    table = from_arrays(
        x,
        y,
        weights=weights,
        groups=groups,
        order=order,
        test=test,
        categorical=categorical,
        missing=missing,
        will_split=True,
    )
    model = {
        "basis": basis,
        "intercept": intercept,
        "penalty": penalty,
        "lam_scale": lam_scale,
        "solver": solver,
    }
    if estimator is not None:
        usual = select.__kwdefaults__ or {}
        if given := [name for name, value in model.items() if value != usual[name]]:
            raise InputError(
                f"{given[0]} belongs to biasvar's own models, not to an estimator. Leave it out."
            )
        model, axes = {"estimator": estimator}, axes or {}
    if axes is not None and (degree is not None or not np.array_equal(lam, 0)):
        raise InputError(
            'degree and lam cannot stand beside axes or an estimator. Write, say, axes={"degree": [1, 2]}.'
        )
    how = {
        "method": method,
        "folds": folds,
        "holdout": holdout,
        "repeats": repeats,
        "h": h,
        "test_fraction": test_fraction,
    }
    model |= {"standardize": standardize, "axes": axes}
    return select_on_table(table, model, how, inputs, one_se=one_se, degree=degree, lam=lam, seed=seed)


def select_on_table(
    table: Table,
    model: dict[str, Any],
    how: dict[str, Any],
    inputs: Mapping[str, Any] | None,
    *,
    one_se: bool,
    **given: Any,
) -> Selection:
    """`how` holds the settings of a `Method`, and `given` holds `degree`, `lam` and `seed`."""
    with as_arguments():
        arguments, method = validate(Arguments, plain(given)), validate(Method, plain(how))
        method.check(table)
        usual = range(
            min(10, len(table.y)) if [column.kind != "category" for column in table.columns] == [True] else 3
        )
        contender = with_free_dimensions(contender_of(model, arguments, list(usual)), ())
        sets = {
            str(name): _positions(own, table)
            for name, own in (inputs or {"all": range(len(table.columns))}).items()
        }
        pool, test = _outer_split(table, method, arguments.seed)
        if contender.cells * len(pool) > MAX_ERRORS:
            raise InputError(
                f"The grid's cells × rows are past the limit of {MAX_ERRORS:,}. Use a coarser grid."
            )
        choice = _Choice(contender, table, sets, arguments.seed)
        scores = choice.scores(method, pool)
        best, simplest = choice.winners(scores)
        trainer = choice.trainer_at(simplest if one_se else best)
        honest: dict[str, Any] = {}
        if len(test):
            errors = validation.by_splits(trainer, [Split(table.in_order(pool), test)])
            honest = {
                "test_error": errors.held_out.item(),
                "test_error_sem": errors.held_out_sem.item(),
                "n_test_rows": len(test),
            }
        # The user's own test rows stay test rows. Those that were only set aside here go back.
        final = fit_rows(trainer, table.in_order(np.arange(len(table.y)) if table.is_test is None else pool))
        cells = [{dim: scores[dim].values.tolist()[i] for dim, i in own.items()} for own in (best, simplest)]
        return Selection(scores, cells[0], cells[1], final, method.describe(table.rows(pool)), **honest)


def _positions(wanted: Any, table: Table) -> list[int]:
    """Of inputs that are given by name or position."""
    columns, names = [wanted] if isinstance(wanted, str) else list(wanted), table.names
    for column in columns:
        if column not in names and column not in range(len(names)):
            raise InputError(f"There is no input {column!r}. {suggest(column, names)}")
    return [names.index(column) if isinstance(column, str) else int(column) for column in columns]


def _outer_split(table: Table, method: Method, seed: int) -> Split:
    """The rows to choose with, and those that take no part in the choice."""
    if table.is_test is not None and method.test_fraction:
        raise InputError("test_fraction stands beside your own test rows. Leave out one of them.")
    if table.is_test is not None:
        pool, test = own_test_rows(table)
    else:
        units = Units(table, np.arange(len(table.y)), generator(seed, Stream.HOLDOUT))
        pool, test = map(np.sort, units.holdout(method.test_fraction))
    if len(pool) < 2 or (method.test_fraction and len(test) < 2):
        raise InputError(
            f"There are {len(pool)} rows to choose with and {len(test)} to test on. "
            "Each part that is used needs at least 2."
        )
    return Split(pool, test)


@dataclass(frozen=True)
class _Choice:
    """Among a model's cells, on each named set of inputs."""

    contender: Contender
    table: Table
    sets: dict[str, list[int]]
    seed: int

    @property
    def _dims(self) -> list[str]:
        return ["inputs", *(axis.dim for axis in self.contender.axes)]

    def _trainer(self, columns: list[int], variant: Variant) -> Trainer:
        if columns:
            return Trainer(variant.model, variant.joint, self.table.inputs(columns), self.seed)
        model, axes = variant.model.without_inputs(variant.joint)
        return Trainer(model, axes, self.table, self.seed)

    def trainer_at(self, positions: dict[str, int]) -> Trainer:
        variant = next(
            own for own in self.contender.variants(table=True) if own.place.items() <= positions.items()
        )
        axes = tuple(replace(axis, values=(axis.values[positions[axis.dim]],)) for axis in variant.joint)
        return self._trainer(list(self.sets.values())[positions["inputs"]], variant._replace(joint=axes))

    def scores(self, method: Method, pool: Index) -> xr.Dataset:
        axes = self.contender.axes
        arrays: dict[str, Array] = {}
        for i, columns in enumerate(self.sets.values()):
            for variant in self.contender.variants(table=True):
                trainer = self._trainer(columns, variant)
                trainer = replace(trainer, table=trainer.table.rows(pool))
                with self.contender.naming():
                    found, cells = (
                        _score(trainer, method),
                        self.contender.cells_of(variant.place, trainer.joint_axes),
                    )
                for name, values in found.items():
                    arrays.setdefault(
                        name, np.empty((len(self.sets), self.contender.cells, *values.shape[2:]))
                    )
                    arrays[name][i, cells] = values
        if np.isnan(arrays["criterion"]).all():
            raise InputError("Every fit failed. Lower the degree or the step, or raise lam.")
        shape = (len(self.sets), *(len(axis.values) for axis in axes))
        variables = {
            name: (
                [*self._dims, *["row"] * (values.ndim - 2)],
                values.reshape(shape + values.shape[2:]),
                {"long_name": _MEANINGS[name]},
            )
            for name, values in arrays.items()
        }
        coordinates = {"inputs": np.array(list(self.sets), object)} | {
            axis.dim: axis.coordinate for axis in axes
        }
        return xr.Dataset(variables, coordinates | ({"row": pool} if "squared_error" in arrays else {}))

    def winners(self, scores: xr.Dataset) -> list[dict[str, int]]:
        """The positions of the best cell, and of the simplest within one standard error of it."""
        criterion = scores["criterion"]
        found = choose(criterion.values.ravel(), scores["criterion_sem"].values.ravel(), self._complexity())
        return [
            dict(zip(self._dims, map(int, np.unravel_index(i, criterion.shape)), strict=True)) for i in found
        ]

    def _complexity(self) -> Index | None:
        """Simplest means fewest inputs times degree, then lowest degree, fewest inputs, and the other
        axes."""
        axes = self.contender.axes
        if any(axis.complexity is None and len(axis.values) > 1 for axis in axes):
            return None
        widths = [len(columns) for columns in self.sets.values()]
        grids = np.meshgrid(widths, *(axis.complexity or [0] for axis in axes), indexing="ij")
        keys = {
            key: grid.ravel()
            for key, grid in zip(["inputs", *(axis.key for axis in axes)], grids, strict=True)
        }
        width, degree = keys.pop("inputs"), keys.pop("degree", 1)
        return np.lexsort((*reversed(keys.values()), width, degree + 0 * width, width * degree)).argsort()


def _score(trainer: Trainer, method: Method) -> dict[str, Array]:
    table = trainer.table
    if method.method == "loo" and table.groups is None:
        trainer = trainer.tried_out(np.arange(1, len(table.y)))
        errors = validation.leave_one_out(trainer)
    else:
        trainer = trainer.tried_out(next(method.splits(table, trainer.seed)).train)
        errors = validation.by_splits(trainer, method.splits(table, trainer.seed))
    found = {
        "train_error": errors.train,
        "train_error_sem": errors.train_sem,
        "held_out_error": errors.held_out,
        "held_out_error_sem": errors.held_out_sem,
        "held_out_error_sd": errors.held_out_sd,
        "criterion": method.h * errors.train + (1 - method.h) * errors.held_out,
        "criterion_sem": method.h * errors.train_sem + (1 - method.h) * errors.held_out_sem,
    }
    return found if errors.by_row is None else found | {"squared_error": errors.by_row}
