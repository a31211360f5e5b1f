"""The table that a command's options describe."""

from argparse import Namespace
from typing import Any

from biasvar.data.table import Table
from biasvar.data.tables.read import read_table
from biasvar.data.tables.reading import Reading
from biasvar.errors import InputError
from biasvar.recorders.noise import column_of
from biasvar.settings.document import parse_value

_OPTIONS = ("x", "groups", "order", "header", "na", "missing", "categorical", "sheet", "decimal")


def options(arguments: Namespace, **changes: Any) -> Reading:
    y, *more_y = arguments.y if arguments.command == "decompose" else arguments.y[-1:]
    given = {name: getattr(arguments, name) for name in _OPTIONS}
    if arguments.command == "decompose":
        given |= {
            "weights": arguments.weights,
            "keeps_weightless": True,
            "noise": column_of(noise(arguments)),
        }
    given |= {"will_split": arguments.command != "fit"} | changes
    return Reading(
        y,
        more_y=more_y,
        **given,
        test_where=_marks(arguments.test_where),
        spelling="option",
    )


def noise(arguments: Namespace) -> Any:
    value = arguments.noise and parse_value(arguments.noise)
    return value if isinstance(value, int | float | None) else arguments.noise


def table(arguments: Namespace, **changes: Any) -> Table:
    return read_table(arguments.file, options(arguments, **changes), arguments.test)


def _marks(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    column, equals, value = text.partition("=")
    if not equals or not column:
        raise InputError(
            f"--test-where {text!r} is not of the form COL=VALUE. Write, say, --test-where train=F."
        )
    return {column: value}
