"""Predictions that were made elsewhere, checked against a table's labels and coded like them."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Array, Mask
from biasvar.data.classes import MAX_CLASSES, classes_of
from biasvar.data.table import Column, Predictions, Table
from biasvar.data.tables.reading import listed
from biasvar.errors import InputError
from biasvar.stats.losses.loss import Loss

SUM_TOLERANCE = 1e-3
"""For each class. Probabilities are often saved with three or four digits."""


@dataclass(frozen=True)
class Runs:
    """One model's predictions, as the user gave them."""

    title: str
    values: NDArray[Any]  # (cell, run, row), or (cell, run, row, class or output)
    cells: list[str]
    places: list[str]
    """Each cell in words."""
    names: list[str] | None = None
    """Of the runs."""

    @property
    def is_labels(self) -> bool:
        return self.values.dtype.kind not in "fiu"

    @property
    def width(self) -> int:
        return self.values.shape[3] if self.values.ndim == 4 else 1

    def refuse(self, cell: int, run: int, row: str, fault: str) -> NoReturn:
        place = f" at {self.places[cell]}" if self.places[cell] else ""
        raise InputError(
            f"{self.title}{place}: run {self.names[run] if self.names else run}, row {row} {fault}"
        )


def usual_loss(models: list[Runs], several_outputs: bool) -> str:
    if any(own.is_labels for own in models):
        return "zero_one"
    return "brier" if not several_outputs and any(own.width > 1 for own in models) else "squared"


def with_predictions(table: Table, models: dict[str, Runs], loss: Loss, truth: Any = None) -> Table:
    for own in models.values():
        _check_shape(own, table, loss)
    counts = {own.values.shape[1] for own in models.values()}
    if len(counts) > 1:
        found = listed([f"{name} has {own.values.shape[1]}" for name, own in models.items()])
        raise InputError(f"The models differ in their numbers of runs: {found}. Give {min(counts)} of each.")
    for own in models.values():
        _refuse_first(own, table, _gaps, "has no finite prediction. Give every run a value for every row.")
    if loss.of_classes:
        table = _with_classes(table, list(models.values()), loss)
    coded = {name: Predictions(_coded(own, table, loss), own.cells) for name, own in models.items()}
    return replace(table, predictions=coded, truth=None if truth is None else _truth(truth, table, loss))


def _check_shape(own: Runs, table: Table, loss: Loss) -> None:
    shape, rows = own.values.shape[1:], len(table.y)
    if len(shape) not in (2, 3) or shape[1] != rows:
        remedy = "Give a row for each run, and in it a value for each row of y."
        if len(shape) > 1 and shape[0] == rows:
            remedy = "Runs come first, so swap the first two axes."
        raise InputError(f"{own.title} have shape {shape}, but y has {rows:,} rows. {remedy}")
    if shape[0] < 2:
        raise InputError(
            f"{own.title} hold {shape[0]} run. A variance needs at least 2, and 5 or more are better."
        )
    if not loss.of_classes and own.width != (len(table.outputs) or 1):
        raise InputError(
            f"{own.title} have {own.width} values for each row, but y has {len(table.outputs) or 1}. Give "
            "one for each output, or for probabilities a loss for classes."
        )
    if own.is_labels and (loss.answer != "class" or own.width > 1):
        raise InputError(
            f"{own.title} are no numbers, so only the error rate can score them, with one label for each run "
            'and row. Use the loss "zero_one", or give numbers.'
        )


def _gaps(run: NDArray[Any]) -> Mask:
    return np.asarray(~np.isfinite(run) if run.dtype.kind in "fiu" else pd.isna(run))


def _refuse_first(own: Runs, table: Table, is_bad: Any, fault: str) -> None:
    """Run by run, to make no copy of them all. `fault` may show the row's {values} and their {sum}."""
    for cell, run in np.ndindex(own.values.shape[:2]):
        values = own.values[cell, run].reshape(len(table.y), -1)
        for row in np.flatnonzero(is_bad(values).reshape(len(values), -1).any(axis=1))[:1]:
            total = "" if own.is_labels else f"{values[row].sum():.6g}"
            text = fault.replace("{sum}", total).replace(
                "{values}", listed([*map(repr, values[row].tolist())])
            )
            own.refuse(cell, run, table.row_name(row), text)


def _is_chances(own: Runs, loss: Loss) -> bool:
    """Whether its values are probabilities, and not labels."""
    if own.width > 1 or loss.answer != "class":
        return True
    return own.values.dtype.kind == "f" and any((run % 1).any() for cell in own.values for run in cell)


def _with_classes(table: Table, models: list[Runs], loss: Loss) -> Table:
    """The classes are those of y, and those that only the predictions know."""
    labels, codes = classes_of(table)
    classes = set(labels)
    for own in models:
        if not _is_chances(own, loss):
            found = {
                label for cell in own.values for run in cell for label in pd.unique(run.ravel()).tolist()
            }
            is_text = isinstance(labels[0], str)
            if found.isdisjoint(labels) or any(isinstance(label, str) != is_text for label in found):
                raise InputError(
                    f"{own.title} hold the labels {listed(sorted(map(repr, found)))}, but y holds "
                    f"{listed([*map(repr, labels)])}. Write the classes alike in both."
                )
            classes |= found
        elif own.width > len(labels) and classes <= set(range(own.width)):
            classes |= set(range(own.width))
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f'There are {len(classes):,} classes. The limit is {MAX_CLASSES:,}. For amounts, use "squared".'
        )
    levels = sorted(classes)
    y = np.array([levels.index(label) for label in labels], float)[codes.astype(int)]
    return replace(table, response=Column(table.response.name, "category", tuple(levels)), y=y)


def _coded(own: Runs, table: Table, loss: Loss) -> NDArray[Any]:
    values, classes = own.values.reshape(*own.values.shape[:3], -1), table.response.levels
    if not loss.of_classes:
        if loss.log_link:
            fault = f"is {{values}}, but the {loss.words.error} needs predictions above zero."
            _refuse_first(own, table, lambda run: run <= 0, f"{fault} Use a model with a log link.")
        return values
    if not _is_chances(own, loss):
        coded = np.empty(values.shape, np.int16)
        for place in np.ndindex(values.shape[:2]):
            codes, found = pd.factorize(values[place][:, 0])
            coded[place][:, 0] = np.array([classes.index(label) for label in found.tolist()])[codes]
        return coded
    if max(own.width, 2) != len(classes) or (own.width == 1 and set(classes) != {0, 1}):
        raise InputError(
            f"{own.title} have {own.width} probabilities for each row, but y has the {len(classes)} classes "
            f"{listed([*map(repr, classes)])}. Give a column for each class, in that order. A single "
            "probability is that of 1, where y holds 0 and 1."
        )
    remedy = "Give probabilities, not scores or logits."
    fault = f"holds {{values}}, but a probability lies between 0 and 1. {remedy}"
    _refuse_first(own, table, lambda run: (run < 0) | (run > 1 + 1e-6), fault)
    if own.width > 1:
        limit, fault = (
            min(SUM_TOLERANCE * own.width, 0.02),
            f"has probabilities that add up to {{sum}}. {remedy}",
        )
        _refuse_first(own, table, lambda run: np.abs(run.sum(axis=1) - 1) > limit, fault)
    return values if values.dtype.kind == "f" else values.astype(float)


def _truth(given: Any, table: Table, loss: Loss) -> Array:
    """-> (row, output)"""
    values = np.asarray(given)
    width = len(table.response.levels or table.outputs) or 1
    if values.dtype.kind not in "fiu" or values.shape[:1] != table.y.shape[:1] or values.ndim > 2:
        raise InputError(
            f"truth has shape {values.shape} and type {values.dtype}, but y has {len(table.y):,} rows. Give "
            "numbers for each row: the noiseless value, or the true probabilities."
        )
    truth = values.astype(float).reshape(len(values), -1)
    if loss.of_classes and width == 2 and truth.shape[1] == 1:
        truth = np.c_[1 - truth, truth]
    if truth.shape[1] != width:
        raise InputError(f"truth has {truth.shape[1]} values for each row. Give {width}.")
    bad, need = ~np.isfinite(truth).all(axis=1), "finite numbers"
    if loss.of_classes:
        bad |= (truth < 0).any(axis=1) | (np.abs(truth.sum(axis=1) - 1) > SUM_TOLERANCE * width)
        need = "probabilities that add up to 1"
    elif loss.log_link:
        bad, need = bad | (truth <= 0).any(axis=1), "means above zero"
    for row in np.flatnonzero(bad)[:1]:
        raise InputError(f"truth is {values[row]} in row {table.row_name(row)}. Give {need}.")
    return np.asarray(truth / truth.sum(axis=1, keepdims=True) if loss.of_classes else truth)
