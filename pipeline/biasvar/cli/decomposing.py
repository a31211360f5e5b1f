"""`decompose`."""

import importlib.util
from argparse import Namespace
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from biasvar import terminal
from biasvar.cli import predictions, reading, studies
from biasvar.cli.tables import axis
from biasvar.data.table import Table
from biasvar.data.table_settings import TableData
from biasvar.errors import InputError
from biasvar.jobs import forecast
from biasvar.jobs.decompose import ORIGIN, completed, loss_kind, with_cv, with_loss, with_workable_sizes
from biasvar.jobs.keeping import with_usual_keep
from biasvar.jobs.run import run_plan
from biasvar.report.summary import summary
from biasvar.settings.document import Document, assign, parse_assignment, parse_value
from biasvar.settings.section import naming
from biasvar.stats.losses.loss import Loss
from biasvar.study.plan import Plan
from biasvar.study.shares import ALL

BINNED_ROWS = 2000
"""From this many rows on, boosting on binned inputs is much quicker than the plain kind."""


def decompose(arguments: Namespace) -> int:
    if arguments.predictions:
        _work(arguments, predictions.plan(arguments))
        return 0
    if arguments.runs:
        raise InputError("--runs says how the runs of --predictions differ. Add that, or leave it out.")
    changes = dict(map(parse_assignment, arguments.set))
    named = {name: {"estimator": name} for name in arguments.model or ()}
    table, loss = with_loss(
        lambda labels: reading.table(arguments, default_categories=True, labels=labels),
        # The usual models follow the loss, so only y decides it then.
        {"models": named or {"any": {}}},
        arguments.loss and parse_value(arguments.loss),
    )
    study = _study(arguments, table) | {"models": named or _usual_models(table, loss_kind(loss))}
    sizes = arguments.sample_size and [size for text in arguments.sample_size for size in _sizes(text)]
    if arguments.cv:
        table = with_cv(table, study["test"]["cv"], arguments.seed, loss)
    for key in changes:
        if key.split(".")[0] in ("data", "test"):
            raise InputError(f"--set cannot change {key} here. Use the command's own options for the table.")
    if "keep.variance_sources" in changes:
        study = assign(study, "keep.variance_sources", changes["keep.variance_sources"])
    study, newer = completed(study, table, loss, changes.get("grid.sample_size", sizes), arguments.replicates)
    with naming(ORIGIN):
        for key, value in changes.items():
            study = assign(study, key, value)
    newer = [keys for keys in newer if keys[0] not in changes]
    study, newer_keep = with_usual_keep(study, table, reading.noise(arguments), ORIGIN)
    with_workable_sizes(partial(_work, arguments), study, table, newer + newer_keep)
    return 0


def _sizes(text: str) -> list[Any]:
    others = ",".join(part for part in text.split(",") if part.strip() != ALL)
    sizes = np.ravel(axis("--sample-size", others, log=False)).tolist() if others or not text else []
    return [*sizes, *[ALL] * (others != text)]


def _work(arguments: Namespace, plan: Plan) -> None:
    placement, store, plan = studies.placement(arguments), arguments.store, plan.on_backend(arguments.backend)
    how = {"overwrite": arguments.overwrite, "guided": True}
    if arguments.dry_run:
        studies.dry_run(plan, forecast.forecast(plan, store, placement, **how), store)
        return
    terminal.show(summary(run_plan(plan, store, placement, studies.listener(arguments), **how)))
    if store:
        terminal.show(f"\nStore: {store}\nFor figures: biasvar report {store} -o report.html")


def _study(arguments: Namespace, table: Table) -> Document:
    """As a study file would have it, so that the stored one can be run again."""
    options = reading.options(arguments, x=table.names)
    data = {key: value for key, value in asdict(options).items() if key in TableData.model_fields}
    test: dict[str, Any] = {"file": arguments.test and str(arguments.test), "where": options.test_where}
    if arguments.cv and arguments.folds is not None:
        raise InputError("--cv and --folds both choose the test rows. Keep one of them.")
    if arguments.cv:
        test = {"cv": int(arguments.cv) if arguments.cv.isdecimal() else arguments.cv}
    elif table.is_test is None:
        test = {"folds": 5 if arguments.folds is None else arguments.folds}
    elif arguments.folds is not None:
        raise InputError("--folds stands beside your own test rows, which replace the folds. Leave it out.")
    return {
        "name": arguments.file.stem,
        "seed": arguments.seed,
        "data": data
        | {
            "y": arguments.y,
            "sample_weight": arguments.weights,
            "file": str(arguments.file),
            "resample": arguments.resample,
        },
        "test": test,
    } | ({"scoring": arguments.scoring} if arguments.scoring else {})


def _usual_models(table: Table, loss: Loss) -> Document:
    gaps = bool(np.isnan(table.x).any())
    models: Document = {}
    if gaps:
        terminal.say("The constant and ridge are left out, since they cannot take missing values.")
    elif loss.log_link:
        name = f"{loss.log_link.title()}Regressor"
        # The Poisson deviance has the units of y, so on small rates the usual tolerance stops at once.
        scale = 10.0 ** round(np.log10(np.abs(table.y).mean() or 1)) if loss.log_link == "poisson" else 1
        params = {"alpha": scale / 1000, "tol": scale / 10_000, "solver": "newton-cholesky"}
        linear: Document = {"estimator": {"name": name, "params": params}, "standardize": True}
        models = {"constant": {"axes": {"degree": 0}}, "log-linear": linear}
    elif loss.answer == "log probabilities":
        linear = {"estimator": "LogisticRegression", "standardize": True}
        models = {"constant": {"estimator": "DummyClassifier"}, "logistic": linear}
    else:
        models = {"constant": {"axes": {"degree": 0}}, "ridge": {"standardize": True, "axes": {"lam": 1}}}
    if table.outputs and importlib.util.find_spec("sklearn"):
        if loss.log_link:
            raise InputError(
                "The usual models for this loss take one output. Give one --y, or name a --model."
            )
        return models | {"forest": {"estimator": "RandomForestRegressor"}}  # Boosting takes one output.
    if loss.log_link:
        trees = {"name": "HistGradientBoostingRegressor", "params": {"loss": loss.log_link}}
        return models | {"boosting": {"estimator": trees}}
    if gaps or importlib.util.find_spec("sklearn"):
        binned = gaps or len(table.y) >= BINNED_ROWS
        kind = "Classifier" if loss.of_classes else "Regressor"
        return models | {
            "boosting": {"estimator": ("HistGradientBoosting" if binned else "GradientBoosting") + kind}
        }
    terminal.say("Gradient boosting is left out, since scikit-learn is not installed.")
    return models
