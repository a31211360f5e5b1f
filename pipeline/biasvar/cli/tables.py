"""`fit` and `select`."""

import csv
import math
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from biasvar import terminal
from biasvar.arrays import Array
from biasvar.cli import outputs, reading
from biasvar.data.encoding import as_frame
from biasvar.data.table import Column, Table, label
from biasvar.data.tables.cells import folded
from biasvar.data.tables.read import read_inputs
from biasvar.errors import InputError
from biasvar.jobs.fit import FittedModel, fit_table
from biasvar.models import kinds
from biasvar.report.names import with_error
from biasvar.settings.axes import is_number
from biasvar.settings.document import parse_value

if TYPE_CHECKING:
    from biasvar.jobs.select import Selection

MOST_ROWS = 40


def _read(arguments: Namespace, inputs: list[str] | None) -> tuple[Table, dict[str, Any]]:
    """The table, and the model as a study's [model] would have it."""
    if arguments.plot:
        outputs.check_figure(arguments.plot, [arguments.file, arguments.test, arguments.predict])
    model = {name: parse_value(getattr(arguments, name)) for name in ("basis", "penalty", "solver")}
    model |= {name: getattr(arguments, name) for name in ("intercept", "lam_scale", "standardize")}
    return reading.table(arguments, x=inputs, weights=arguments.weights), model


def fit(arguments: Namespace) -> int:
    table, model = _read(arguments, arguments.x)
    fitted = fit_table(table, model, degree=arguments.degree, lam=arguments.lam, seed=arguments.seed)
    _deliver(arguments, fitted, table, fitted.to_dict(), _model_text(fitted, table.response.name))
    return 0


def select(arguments: Namespace) -> int:
    from biasvar.jobs.select import select_on_table

    sets = dict(map(_input_set, arguments.inputs or []))
    if len(sets) < len(arguments.inputs or []):
        raise InputError("Two sets of --inputs have the same name. Rename one.")
    if sets and arguments.x:
        raise InputError("--inputs names the columns already. Leave out --x.")
    named = {folded(column): column for columns in sets.values() for column in columns}
    table, model = _read(arguments, list(named.values()) or arguments.x)
    positions = {
        name: [list(named).index(folded(column)) for column in columns] for name, columns in sets.items()
    }
    how = {
        name: getattr(arguments, name)
        for name in ("method", "folds", "holdout", "repeats", "h", "test_fraction")
    }
    found = select_on_table(
        table,
        model,
        how,
        positions or None,
        one_se=arguments.one_se,
        degree=None if arguments.degree is None else axis("--degree", arguments.degree, log=False),
        lam=axis("--lam", arguments.lam, log=True),
        seed=arguments.seed,
    )
    text = f"{_selection_text(found, arguments)}\n\n{_model_text(found.model, table.response.name)}"
    _deliver(arguments, found.model, table, found.to_dict() | {"n_dropped": table.dropped}, text)
    return 0


def _input_set(text: str) -> tuple[str, list[str]]:
    name, equals, columns = text.partition("=")
    return name, [column for column in next(csv.reader([columns if equals else name]), []) if column.strip()]


def axis(option: str, text: str, *, log: bool) -> Any:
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
    arguments: Namespace, model: FittedModel, table: Table, content: dict[str, Any], text: str
) -> None:
    used = table.inputs([table.names.index(name) for name in model.inputs])
    if arguments.plot:
        from biasvar.report.figures import drawing, regression

        drawing.save(regression.figure(used, model._predict), arguments.plot)
        terminal.say(f"Wrote {arguments.plot}")
    if arguments.predict:
        rows = read_inputs(arguments.predict, used.columns, reading.options(arguments))
        content["predictions"] = model._predict(rows).tolist()
    if arguments.json:
        terminal.show_json(content)
    elif arguments.predict:
        terminal.say(text)
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(terminal.as_cell, [*model.inputs, f"predicted {table.response.name}"]))
        columns = [_as_written(column, values) for column, values in zip(used.columns, rows.T, strict=True)]
        writer.writerows(zip(*columns, content["predictions"], strict=True))
    else:
        terminal.show(text)


def _as_written(column: Column, values: Array) -> list[Any]:
    if column.kind == "category":
        texts = [
            label(level) if is_number(level) else terminal.as_cell(label(level)) for level in column.levels
        ]
        return [texts[int(code)] if code >= 0 else "(new category)" for code in values]
    if column.kind == "date":
        return list(as_frame([column], values[:, None])[column.name].astype(str))
    return list(values.tolist())


def _figure(value: float, digits: int = 6) -> str:
    return "n/a" if math.isnan(value) else f"{value:.{digits}g}"


def _model_text(model: FittedModel, response: str) -> str:
    rows = [
        [term, f"{coef: .10g}", _figure(se, 4)]
        for term, coef, se in zip(model.terms, model.coef, model.coef_se, strict=True)
    ]
    left_out = f" ({model.n_dropped:,} more dropped)" if model.n_dropped else ""
    lines = [
        f"{response} from {model.n_rows:,} rows{left_out}: degree {model.degree}, λ {model.lam:g}",
        terminal.wrapped(kinds.read(model.settings, table=True).describe(), "  ", "  "),
        "",
        terminal.table(["term", " coefficient", "standard error"], rows),
        "",
        f"  R² {_figure(model.r_squared)}{' (uncentred)' * (model.settings['intercept'] == 'none')}"
        f"   residual sd {_figure(model.residual_sd)}   train error {_figure(model.train_error)}",
        f"  rank {model.rank} of {len(model.terms)}   condition number {_figure(model.condition_number, 3)}",
    ]
    if model.test_error is not None and model.test_error_sem is not None:
        lines.append(
            f"  test error {with_error(model.test_error, model.test_error_sem)} on {model.n_test_rows:,} rows"
        )
    if model.input_mean is not None:
        lines.append("  Coefficients are per standard deviation of each input, from its mean.")
    if np.isnan(model.coef_se).any():
        lines.append(
            "  Standard errors need a direct fit with a quadratic penalty, and more rows than it spends."
        )
    elif model.lam:
        lines.append("  Standard errors cover the noise, not the bias that λ brings.")
    return "\n".join(lines)


def _selection_text(found: "Selection", arguments: Namespace) -> str:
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
    rows_used = "training rows" if arguments.test or arguments.test_where else "rows"
    refit = f"The {'one-standard-error' if arguments.one_se else 'best'} choice, refitted on all {rows_used}:"
    return "\n".join([title, terminal.table(header, rows), "", terminal.wrapped(caveat), "", refit])
