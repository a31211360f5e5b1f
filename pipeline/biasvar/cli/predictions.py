"""`decompose --predictions`: the runs of models that were fitted elsewhere, as columns of a file."""

import warnings
from argparse import Namespace
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from biasvar.cli import reading
from biasvar.data.table import POSITION, Predictions, Table
from biasvar.data.tables.predictions import Runs, usual_loss
from biasvar.data.tables.read import header_of
from biasvar.data.tables.reading import listed
from biasvar.errors import InputError
from biasvar.jobs.decompose import ORIGIN, loss_kind
from biasvar.jobs.from_predictions import Given, plan_for
from biasvar.settings.document import parse_value
from biasvar.study.plan import Plan

_FOR_FITS = ("model", "folds", "cv", "replicates", "sample_size", "order", "test", "test_where", "set")


def plan(arguments: Namespace) -> Plan:
    for option in (option for option in _FOR_FITS if getattr(arguments, option)):
        raise InputError(
            f"--{option.replace('_', '-')} is for fits, and --predictions makes none. Leave it out."
        )
    if len(arguments.y) > 1:
        raise InputError("--predictions takes one --y. For several outputs, use biasvar.from_predictions.")
    header, columns = header_of(arguments.file, reading.options(arguments)), {}
    free = [
        name
        for name in header
        if name not in (*arguments.y, arguments.groups, arguments.weights, arguments.noise)
    ]
    for pattern in arguments.predictions:
        found = [name for name in free if fnmatchcase(name, pattern)]
        if not found:
            raise InputError(
                f"No column is left for --predictions {pattern!r} among {listed(free)}. Put the pattern in "
                "quotes, as in 'forest_*', and let no two patterns match one column."
            )
        name = pattern.strip("*?_-. ")
        columns[name if name and name not in columns else pattern] = found
        free = [name for name in free if name not in found]
    loss = arguments.loss and parse_value(arguments.loss)
    runs = [name for own in columns.values() for name in own]
    scored = reading.table(arguments, x=runs, labels=not loss or loss_kind(loss).of_classes, will_split=False)
    given = {name: Given(_runs(scored, name, own), {}, [0]) for name, own in columns.items()}
    loss = loss or usual_loss([own.runs for own in given.values()], False)
    if scored.response.kind == "category" and not loss_kind(loss).of_classes:
        raise InputError(
            f"{arguments.y[0]} holds classes, but the predictions are numbers. If those are the "
            "probabilities of 1, or of true, add --loss brier."
        )
    table = _with_inputs(scored, arguments, free)
    study = {"name": arguments.file.stem, "seed": arguments.seed, "loss": loss}
    study |= {"scoring": arguments.scoring} if arguments.scoring else {}
    return plan_for(
        given,
        table,
        study,
        arguments.runs or "resampled",
        several=True,
        noise=reading.noise(arguments),
        origin=ORIGIN,
    )


def _runs(table: Table, model: str, names: list[str]) -> Runs:
    values = []
    for position in map(table.names.index, names):
        column, codes = table.columns[position], table.x[:, position]
        labels = np.array([*column.levels, None], object)
        values.append(labels[np.nan_to_num(codes, nan=-1).astype(int)] if column.levels else codes)
    return Runs(f"The predictions of {model}", np.array([values]), [Predictions.key(0, {})], [""], names)


def _with_inputs(scored: Table, arguments: Namespace, others: list[str]) -> Table:
    """The file's other columns serve segments alone, so gaps in them cost no row."""
    wanted, places = arguments.x or others, np.arange(len(scored.y))
    if wanted:
        with warnings.catch_warnings(action="ignore"):
            whole = reading.table(
                arguments, default_categories=True, labels=True, missing="keep", will_split=False
            )
        if usable := [i for i, name in enumerate(whole.names) if arguments.x or name in wanted]:
            rows = np.isin(whole.row_names, scored.row_names)  # type: ignore[arg-type]
            return replace(scored, columns=whole.inputs(usable).columns, x=whole.x[rows][:, usable])
    return replace(scored, columns=(POSITION,), x=places[:, None].astype(float), named=False)
