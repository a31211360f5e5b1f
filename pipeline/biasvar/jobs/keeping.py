"""What `decompose` and `from_predictions` keep, unless their user says otherwise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biasvar.data.table import Table
from biasvar.errors import InputError
from biasvar.recorders import classes, rows
from biasvar.recorders.noise import BOUND, column_of
from biasvar.settings.document import Document
from biasvar.settings.section import naming
from biasvar.study import vary

USUAL_NOISE: Any = BOUND


def noise_column(noise: Any) -> Any:
    """The values of the known noise, or the name of their column, if it is given row by row."""
    is_values = not isinstance(noise, str) and not hasattr(noise, "fit") and np.ndim(noise) > 0
    return noise if is_values else column_of(noise)


def noise_setting(noise: Any, keep: Mapping[str, Any] | None) -> Any:
    if noise is not None and "noise" in (keep or {}):
        raise InputError("noise stands beside keep['noise']. Pass one of them.")
    return (keep or {}).get("noise") if noise is None else noise


def with_usual_keep(
    study: Document, table: Table, noise: Any, origin: str
) -> tuple[Document, list[tuple[str, ...]]]:
    """Beside the study come the plan's `newer_defaults`."""
    keep, newer = dict(study.get("keep") or {}), list[tuple[str, ...]]()
    with naming(origin):
        settings = vary.first(study | {"keep": {key: value for key, value in keep.items() if key != "noise"}})
    if noise is not None:
        keep["noise"] = noise if isinstance(noise, str) or noise_column(noise) is None else "noise"
    elif settings.data.trains and "noise" not in keep:
        keep["noise"] = USUAL_NOISE
        newer.append(("keep.noise",))
    outputs = len(np.unique(table.y) if settings.loss.of_classes else table.outputs) or 1
    numbers = sum(own.cells for own in settings.contenders) * len(table.y) * (outputs + 2)
    if "rows" not in keep and numbers <= rows.MOST_NUMBERS:
        keep["rows"] = True
        newer.append(("keep.rows",))
    is_labelled = settings.loss.of_classes and table.truth is None
    if "classes" not in keep and is_labelled and outputs <= classes.MOST_CLASSES:
        keep["classes"] = True
        newer.append(("keep.classes",))
    return study | {
        "keep": {key: own.item() if isinstance(own, np.generic) else own for key, own in keep.items()}
    }, newer
