"""From a model and a table to a finished study, with every choice made."""

import warnings
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from biasvar.data import own_splits
from biasvar.data.table import Table
from biasvar.data.table_settings import FRAME
from biasvar.data.tables.arrays import from_arrays
from biasvar.data.tables.doubts import with_advice_on_loss
from biasvar.data.tables.reading import Missing
from biasvar.data.tables.values import is_raw
from biasvar.errors import BiasvarWarning, InputError
from biasvar.jobs.keeping import noise_column, noise_setting, with_usual_keep
from biasvar.jobs.run import TooSmallError, run_plan, warn_of_gaps
from biasvar.models.contender import Contender
from biasvar.models.model import Model
from biasvar.runtime.placement import Placement
from biasvar.runtime.progress import Reporter
from biasvar.settings.axes import Axis
from biasvar.settings.document import Document, assign, plain
from biasvar.settings.section import Section, naming, validate
from biasvar.stats.losses.loss import Loss
from biasvar.store.folder import Location
from biasvar.study.plan import Plan
from biasvar.study.schema import AnyLoss, read_models
from biasvar.study.shares import pools_of, with_counts
from biasvar.study.study import model_tables
from biasvar.terminal import as_typed

T = TypeVar("T")

ORIGIN = "decompose"
HALVINGS = 4
FEWEST_ROWS = 10
LARGE_ROWS = (2000, 5000, 10_000, 20_000)
"""At each of these a fold loses a pair of training sets. From the first on, a study economizes."""


def decompose(
    model: Any,
    x: Any,
    y: Any,
    *,
    axes: Mapping[str, Any] | None = None,
    loss: str | Mapping[str, Any] | None = None,
    sample_size: Any = None,
    replicates: int | Mapping[str, Any] | None = None,
    folds: int = 5,
    cv: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    noise: Any = None,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    order: Any = None,
    resample: str = "disjoint",
    categorical: Sequence[str | int] = (),
    missing: Missing = "refuse",
    keep: Mapping[str, Any] | None = None,
    seed: int = 0,
    store: Location | None = None,
    client: Any = None,
    workers: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    stages: str | None = None,
) -> xr.Dataset:
    """Split the error of your models on your table into variance, and bias² plus noise.

    Parameters
    ----------
    model : estimator, factory, str or dict
        One model, or a dict that names several. Each of those is an estimator or a [model] table.
    x : array, list or data frame
        The inputs, with a row per observation. A frame may hold categories, text, booleans and dates.
        A sparse matrix, an array of any shape, a precomputed kernel or a list of texts or other objects
        reaches an estimator as it is.
    y : array, list, series or data frame
        The number, or the class, to predict for each row. Several columns are several numbers.
    axes : dict, optional
        For a single model, the values to try for any of its parameters.
    loss : str
        "squared", "poisson" for counts, "gamma" for positive amounts, or for classes "brier", "log" or
        "zero_one". For a classifier or text labels the default is "brier", or "zero_one" if a model gives no
        probabilities.
    sample_size : axis, optional
        The numbers of training rows, or of groups. By default all that a fold leaves, and up to four
        halvings. Where a fit fails at one of those, that size is left out for its model. If any value is
        below 1, all are shares of each fold's own training rows, and "all" is the whole of them.
    replicates : int or stopping rule, optional
        Training sets for each fold; 10 by default, or 50 with `test`, and four times that under
        "log" and "zero_one". From 2,000 rows on the default falls, to a fifth of that at 20,000.
    folds : int
        Every row is tested in one of these.
    cv : splitter, int or list of (train, test), optional
        In place of `folds`, as in scikit-learn. No row may be tested twice.
    scoring : str, scorer, list or dict, optional
        Scores as in scikit-learn, which come from the same fits. The first decides which model is best.
    sample_weight : array or column name, optional
        It goes to `fit`, or to a pipeline's last step, and weighs every loss and score.
    params : dict, optional
        Further arguments of `fit`. One with a value for each row is cut to the training rows.
    noise : "bound", estimator, "repeats", number, array, column name or False
        How bias is told from noise. By default the error of a strong reference model, or of your estimator,
        bounds the noise. The known noise variance, or "repeats" of the inputs, give the full split.
    test : (x, y), optional
        Your own test rows, in place of the folds.
    groups : array or column name, optional
        Rows of one group stay together in every split. A search whose splitter needs them gets them.
    order : array or column name, optional
        Each row's time. Test rows then come after all their training rows.
    resample : "disjoint", "subsample" or "bootstrap"
        How training sets are drawn. Only disjoint pairs give an unbiased variance.
    categorical : list of names or positions
        Columns whose numbers are codes.
    missing : "refuse", "drop" or "keep"
        What to do with rows that lack a value. "keep" is for estimators that take NaN.
    keep : dict, optional
        A study's [keep] table.
    seed : int
        For the folds, the draws and the models.
    store : path or URL, optional
        A folder that keeps the result. If it holds earlier work, that is resumed or extended.
    client : distributed.Client, optional
        Where tasks run. By default that is the active Dask client, or else this process.
    workers : int, optional
        In place of a client, start a local Dask cluster of so many processes. A script that does this needs
        an ``if __name__ == "__main__":`` guard.
    name : str, optional
        What the summary and the page call the result. By default it is the name of y.
    overwrite : bool
        Discard what the store holds.
    stages : str, optional
        For a single model, the axis that counts calls of its `partial_fit`. One run serves all its values.

    Returns
    -------
    xarray.Dataset
        `expected_error`, `variance` and `bias2_plus_noise`, each with a standard error `NAME_se`.
        `biasvar.summary` puts it into words.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> result = biasvar.decompose(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> result["sample_size"].values.tolist()
    [22, 44, 88, 176, 353]
    """
    if cv is not None and folds != 5:
        raise InputError("cv and folds both choose the test rows. Pass one of them.")
    models = _with_params(model_tables(model, axes, stages), params)
    noise = noise_setting(noise, keep)
    roles: Document = {
        "noise": noise_column(noise),
        "weights": sample_weight,
        "groups": groups,
        "order": order,
        "test": test,
        "categorical": categorical,
        "missing": missing,
    }
    roles |= {"will_split": True, "for_studies": True, "raw": not np.size(categorical) and _is_raw(x, models)}
    table, loss = with_loss(lambda labels: from_arrays(x, y, labels=labels, **roles), models, loss)
    data: Document = {
        "table": FRAME,
        "y": list(table.outputs) or table.response.name,
        "x": table.names,
        "resample": resample,
        "missing": missing,
    }
    data["categorical"] = [column.name for column in table.columns if column.kind == "category"]
    newer_defaults: list[tuple[str, ...]] = []
    if str(getattr(x, "dtype", "")).endswith("float32") and not table.raw:
        data["float32"] = True
        newer_defaults.append(("data.float32",))
    for key, given in (("groups", groups), ("order", order), ("sample_weight", sample_weight)):
        data[key] = given if isinstance(given, str | None) else key
    tested: Document = {"folds": folds} if test is None else {"table": FRAME}
    if cv is not None:
        table, tested = with_cv(table, cv, seed, loss, x), {"cv": own_splits.record(cv)}
    name = table.response.name if name is None else name
    study = {
        "name": name,
        "seed": seed,
        "data": data,
        "test": tested,
        "keep": {key: value for key, value in (keep or {}).items() if key != "noise"},
    }
    study |= {} if scoring is None else {"scoring": scoring}
    study, newer = completed(plain(study) | models, table, loss, sample_size, replicates)
    study, newer_keep = with_usual_keep(study, table, noise, ORIGIN)
    newer_defaults += newer + newer_keep
    placement, listener = Placement.for_python(client, workers=workers), Reporter(quiet_seconds=2)
    ds = with_workable_sizes(
        lambda plan: run_plan(plan, store, placement, listener, overwrite=overwrite, guided=True),
        study,
        table,
        newer_defaults,
    )
    warn_of_gaps(ds)
    return ds


def _with_params(study: Document, params: Mapping[str, Any] | None) -> Document:
    """Every estimator's fit gets them, beside any of its own."""

    def given(model: Any) -> Any:
        model = model if isinstance(model, dict) else {"estimator": model}
        return (
            model | {"fit_params": dict(params or {}) | model.get("fit_params", {})}
            if "estimator" in model
            else model
        )

    if not params:
        return study
    if not isinstance(params, Mapping):
        raise InputError(f"params is of type {type(params).__name__}. Give a dict of the arguments of fit.")
    models = {name: given(model) for name, model in study.get("models", study).items()}
    if not any("fit_params" in model for model in models.values()):
        raise InputError("params is for an estimator's fit, and these models are all built in. Leave it out.")
    return {"models": models} if "models" in study else models


def with_cv(table: Table, cv: Any, seed: Any, loss: Any, x: Any = None) -> Table:
    seed = (
        seed if isinstance(seed, int | np.integer) and seed >= 0 else 0
    )  # The study's checks refuse others.
    return own_splits.with_splits(table, cv, int(seed), of_classes=loss_kind(loss).of_classes, x=x)


def _asked(study: Document, question: Callable[[Model, tuple[Axis, ...]], T]) -> list[T]:
    """Each model's answer."""
    with naming(ORIGIN):
        models, answers = read_models(study, table=True), []
        for name, model in models.get("models", {"model": models.get("model")}).items():
            contender = Contender.of(name, model, None, None)
            with contender.naming():
                answers.append(question(model, contender.axes))
    return answers


def _is_raw(x: Any, study: Document) -> bool:
    wanted = set().union(*_asked(study, lambda model, axes: model.raw_inputs(axes)))
    if "kernel" in wanted and (len(shape := np.shape(x)) != 2 or shape[0] != shape[1]):
        raise InputError(
            f"A model takes a precomputed kernel, but x has shape {shape}. Give a row and a column for each "
            "observation."
        )
    return "kernel" in wanted or is_raw(x, takes_text="text" in wanted)


def with_loss(read: Callable[[bool], Table], study: Document, loss: Any) -> tuple[Table, Any]:
    """The table, and the loss that suits it and the models. `read` is told whether y may be a category."""
    if loss is not None:
        return read(loss_kind(loss).of_classes), loss
    table = read(True)
    answers = _asked(study, lambda model, axes: model.answers(axes))
    is_category = table.response.kind == "category"
    has_text = any(isinstance(level, str) for level in table.response.levels)
    regressors = [own for own in answers if own == {"number", "class"}]
    if all("number" in own for own in answers) and not has_text and (regressors or not is_category):
        if is_category:
            with warnings.catch_warnings(action="ignore"):  # The first reading has given them.
                table = read(False)
        return with_advice_on_loss(table, as_typed('loss="brier"', "--loss brier")), "squared"
    return table, "brier" if all("probabilities" in own for own in answers) else "zero_one"


def loss_kind(loss: Any, origin: str = ORIGIN) -> Loss:
    with naming(origin):
        return validate(_LossOnly, plain({"loss": loss})).loss


class _LossOnly(Section):
    noun = "a study"
    loss: AnyLoss


def completed(
    study: Document, table: Table, loss: Any, sample_size: Any, replicates: Any
) -> tuple[Document, list[tuple[str, ...]]]:
    """The study with its grid, and with the usual values for what the user left open.

    Beside it come the plan's `newer_defaults`.
    """
    grid, newer = {"sample_size": sample_size, "replicates": replicates}, list[tuple[str, ...]]()
    is_large = len(table.y) >= LARGE_ROWS[0]
    if replicates is None:
        grid["replicates"] = _usual_replicates(study, table, loss_kind(loss))
        newer += [("grid.replicates",)] * is_large
    if is_large:
        grid["economize"] = True
        newer.append(("grid.economize",))
    with naming(ORIGIN):
        if sample_size is None:
            grid |= {"sample_size": _usual_sizes(study, table), "on_failure": "skip"}
        study = with_counts(study | dict(plain({"loss": loss, "grid": grid})), table)
    if sample_size is None and table.splits is None and "pool_shares" in study["grid"]:
        newer.append(("grid.pool_shares", "grid.sample_size"))
    return study, newer


def _usual_replicates(study: Document, table: Table, loss: Loss) -> int:
    """The more test rows there are, the more a single pair of fits shows. Whole groups count as rows do."""
    rows = len(table.y) if table.groups is None else int(table.groups.max()) + 1
    if table.is_test is not None:
        rows = min(rows, 5 * int(table.is_test.sum()))
    pairs = 5 - bisect_right(LARGE_ROWS, rows)
    if table.is_test is not None:
        pairs *= 5
    elif pairs == 1:
        with naming(ORIGIN):
            is_usual = len(pools_of(study, table)) >= 5 and study["data"].get("resample") == "disjoint"
        pairs = 1 if is_usual and not study.get("keep", {}).get("variance_sources") else 2
    # A vote, or a mean of logarithms, needs more fits than a variance does.
    return 2 * pairs * (1 if loss.quadratic else 4)


def _usual_sizes(study: Document, table: Table) -> list[Any]:
    """The whole pool and its halvings. Where folds differ by design, each takes shares of its own."""
    pool = min(pools_of(study, table))
    rows_each = 1 if table.groups is None else len(table.y) / (table.groups.max() + 1)
    counts = [count for count in range(HALVINGS, 0, -1) if (pool >> count) * rows_each >= FEWEST_ROWS]
    if table.order is None and table.splits is None:
        return [*(pool >> count for count in counts), pool]
    return [*(0.5**count for count in counts), "all"]


def with_workable_sizes(
    work: Callable[[Plan], T], study: Document, table: Table, newer_defaults: Sequence[tuple[str, ...]] = ()
) -> T:
    """Unless the user has chosen the sample sizes, those that are too small for every model are left out."""

    def planned(study: Document) -> Plan:
        return replace(Plan.of(study, ORIGIN, table), newer_defaults=tuple(newer_defaults))

    try:
        return work(planned(study))
    except TooSmallError as refusal:
        sizes = [size for size in study["grid"]["sample_size"] if size >= refusal.smallest]
        reason = str(refusal).removeprefix(f"{ORIGIN}: ")
    warnings.warn(f"Sample sizes below {sizes[0]} are left out, since {reason}", BiasvarWarning, 3)
    return work(planned(assign(study, "grid.sample_size", sizes)))
