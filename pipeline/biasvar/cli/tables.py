"""`fit` and `select`."""

import csv
import math
import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.analysis.cells import with_error
from biasvar.analysis.findings import conventions
from biasvar.cli import terminal
from biasvar.data.encoding import indicators
from biasvar.data.table import Table
from biasvar.data.tables import Reading, folded, read_inputs, read_table
from biasvar.errors import InputError
from biasvar.jobs.fit import FittedModel
from biasvar.jobs.fit import fit as fit_model
from biasvar.jobs.select import Selection
from biasvar.jobs.select import select as select_model
from biasvar.settings.document import parse_value

MOST_ROWS = 40


def _reading(arguments: Namespace, inputs: list[str] | None) -> Reading:
    given = ("weights", "header", "na", "missing", "categorical", "sheet", "decimal")
    return Reading(
        arguments.y, inputs, spelling="option", **{name: getattr(arguments, name) for name in given}
    )


def _read(
    arguments: Namespace, inputs: list[str] | None
) -> tuple[pd.DataFrame, pd.Series, dict[str, Any], Table]:
    """Inputs, labels, the keyword arguments that `fit` and `select` share, and the table of them all."""
    table = read_table(arguments.file, _reading(arguments, inputs))
    shared = {name: parse_value(getattr(arguments, name)) for name in ("basis", "penalty", "solver")}
    shared |= {name: getattr(arguments, name) for name in ("intercept", "lam_scale", "standardize", "seed")}
    shared["weights"] = table.weights
    encoding = indicators(table.columns)
    x = pd.DataFrame(encoding.apply(table.x), columns=encoding.names, copy=False)
    return x, pd.Series(table.y, name=table.response.name), shared, table


def fit(arguments: Namespace) -> int:
    x, y, shared, table = _read(arguments, arguments.x)
    model = fit_model(x, y, degree=arguments.degree, lam=arguments.lam, **shared)
    _deliver(
        arguments,
        model,
        table,
        x,
        y,
        model.to_dict() | {"n_dropped": table.dropped},
        _model_text(model, str(y.name), table.dropped),
    )
    return 0


def select(arguments: Namespace) -> int:
    sets = dict(map(_input_set, arguments.inputs or []))
    if len(sets) < len(arguments.inputs or []):
        raise InputError("Two sets of --inputs have the same name. Rename one.")
    if sets and arguments.x:
        raise InputError("--inputs names the columns already. Leave out --x.")
    named = {folded(column): column for columns in sets.values() for column in columns}
    x, y, shared, table = _read(arguments, list(named.values()) or arguments.x)
    sources = [list(named)[i] for i in indicators(table.columns).sources] if named else []
    positions = {
        name: [i for column in columns for i, source in enumerate(sources) if source == folded(column)]
        for name, columns in sets.items()
    }
    shared |= {
        name: getattr(arguments, name)
        for name in ("method", "folds", "holdout", "repeats", "h", "one_se", "test_fraction")
    }
    degree = None if arguments.degree is None else _axis("--degree", arguments.degree, log=False)
    found = select_model(
        x, y, degree=degree, lam=_axis("--lam", arguments.lam, log=True), inputs=positions or None, **shared
    )
    text = f"{_selection_text(found, arguments)}\n\n{_model_text(found.model, str(y.name), table.dropped)}"
    _deliver(arguments, found.model, table, x, y, found.to_dict() | {"n_dropped": table.dropped}, text)
    return 0


def _input_set(text: str) -> tuple[str, list[str]]:
    name, equals, columns = text.partition("=")
    return name, [column for column in next(csv.reader([columns if equals else name]), []) if column.strip()]


def _axis(option: str, text: str, *, log: bool) -> Any:
    """`0..9`, `0,1e-6..1`, or an axis as a study file writes it."""
    if text.lstrip().startswith(("[", "{")):
        return parse_value(text)
    axis: list[Any] = []
    try:
        for item in text.split(","):
            start, *stop = map(float, item.split("..", 1))
            steps = {"count": round(math.log10(stop[0] / start)) + 1, "scale": "log"} if stop and log else {}
            axis.append({"from": start, "to": stop[0]} | steps if stop else start)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(
            f"{option} {text!r} is not an axis. Write, say, {'0,1e-6..1' if log else '0..9'} or 1,2,3."
        ) from None
    return axis


def _deliver(
    arguments: Namespace,
    model: FittedModel,
    table: Table,
    x: pd.DataFrame,
    y: pd.Series,
    content: dict[str, Any],
    text: str,
) -> None:
    if arguments.plot:
        from biasvar.report import figures, regression

        drawn = regression.figure(
            x[model.inputs].to_numpy(), y.to_numpy(), model.predict, model.inputs, str(y.name)
        )
        figures.save(drawn, arguments.plot)
        terminal.say(f"Wrote {arguments.plot}")
    if arguments.predict:
        used = tuple(c for c in table.columns if set(indicators([c]).names) & set(model.inputs))
        encoding = indicators(used)
        rows = encoding.apply(read_inputs(arguments.predict, used, _reading(arguments, None)))
        rows = rows[:, [encoding.names.index(name) for name in model.inputs]]
        content["predictions"] = model.predict(rows).tolist()
    if arguments.json:
        terminal.show_json(content)
    elif arguments.predict:
        terminal.say(text)
        writer = csv.writer(sys.stdout, lineterminator="\n")
        # A spreadsheet would run a name that starts like a formula.
        writer.writerow(
            [f"'{name}" if name[:1] in "=+-@" else name for name in (*model.inputs, f"predicted {y.name}")]
        )
        writer.writerows(np.column_stack([rows, content["predictions"]]).tolist())
    else:
        terminal.show(text)


def _figure(value: float, digits: int = 6) -> str:
    return "n/a" if math.isnan(value) else f"{value:.{digits}g}"


def _model_text(model: FittedModel, response: str, dropped: int) -> str:
    rows = [
        [term, f"{coef: .10g}", _figure(se, 4)]
        for term, coef, se in zip(model.terms, model.coef, model.coef_se, strict=True)
    ]
    left_out = f" ({dropped:,} dropped for missing values)" if dropped else ""
    lines = [
        f"{response} from {model.n_rows:,} rows{left_out}: degree {model.degree}, λ {model.lam:g}",
        terminal.wrapped(conventions(model.settings, []), "  ", "  "),
        "",
        terminal.table(["term", " coefficient", "standard error"], rows),
        "",
        f"  R² {_figure(model.r_squared)}{' (uncentred)' * (model.settings['intercept'] == 'none')}"
        f"   residual sd {_figure(model.residual_sd)}   train error {_figure(model.train_error)}",
        f"  rank {model.rank} of {len(model.terms)}   condition number {_figure(model.condition_number, 3)}",
    ]
    if model.input_mean is not None:
        lines.append("  Coefficients are per standard deviation of each input, from its mean.")
    if np.isnan(model.coef_se).any():
        lines.append(
            "  Standard errors need a direct fit with a quadratic penalty, and more rows than it spends."
        )
    elif model.lam:
        lines.append("  Standard errors cover the noise, not the bias that λ brings.")
    return "\n".join(lines)


def _selection_text(found: Selection, arguments: Namespace) -> str:
    frame = found.scores.drop_dims("row", errors="ignore").to_dataframe(["inputs", "degree", "lam"])
    marks = {tuple(found.one_se.values()): "simplest within 1 SE"}
    marks[tuple(found.best.values())] = "best" + ", and the simplest within 1 SE" * (
        found.best == found.one_se
    )
    title = f"Mean squared errors (± one standard error) by {found.method}"
    if len(frame) > MOST_ROWS:
        winners = frame["criterion"].fillna(np.inf).groupby(level=["inputs", "degree"], sort=False).idxmin()
        frame = frame[frame.index.isin([*winners, *marks])]
        title += ", at the best λ of each degree (--json has all)"
    errors = {"train_error": "train", "held_out_error": "held out"} | (
        {"criterion": "criterion"} if arguments.h else {}
    )
    rows = [
        [cell[0], str(cell[1]), f"{cell[2]:g}"]
        + [with_error(row[name], row[f"{name}_sem"]) for name in errors]
        + [_figure(row["held_out_error_sd"], 3)] * (arguments.repeats > 1)
        + [marks.get(cell, "")]
        for cell, row in frame.to_dict("index").items()
    ]
    header = ["inputs", "degree", "λ", *errors.values(), *["sd over splits"] * (arguments.repeats > 1), ""]
    honest = "For an honest one, keep some rows out of the choice: --test-fraction 0.2."
    if found.test_error is not None and found.test_error_sem is not None:
        honest = (
            f"On {found.n_test_rows:,} untouched rows the error is "
            f"{with_error(found.test_error, found.test_error_sem)}."
        )
    caveat = f"The winner's held-out error is optimistic, since it was chosen for being low. {honest}"
    refit = f"The {'one-standard-error' if arguments.one_se else 'best'} choice, refitted on all rows:"
    return "\n".join([title, terminal.table(header, rows), "", terminal.wrapped(caveat), "", refit])
