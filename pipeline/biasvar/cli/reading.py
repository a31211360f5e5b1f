"""The table that a command's options describe."""

from argparse import Namespace
from typing import Any

from biasvar.data.table import Table
from biasvar.data.tables import Reading, read_table
from biasvar.errors import InputError

_OPTIONS = ("y", "x", "groups", "order", "header", "na", "missing", "categorical", "sheet", "decimal")


def options(arguments: Namespace, **changes: Any) -> Reading:
    given = {name: getattr(arguments, name) for name in _OPTIONS} | changes
    return Reading(
        **given,
        test_where=_marks(arguments.test_where),
        will_split=arguments.command != "fit",
        spelling="option",
    )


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
