"""The folds that a user gives as `cv`: a scikit-learn splitter, a number, or lists of rows."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from biasvar.arrays import Index
from biasvar.data.splits import Split, checked
from biasvar.data.table import Table
from biasvar.errors import InputError
from biasvar.settings.objects import describe
from biasvar.settings.section import suggest

MOST_FOLDS = 1000
LISTS = "lists of rows"


def record(cv: Any) -> int | str:
    """What a study's record says of it. The store keeps the rows."""
    if isinstance(cv, int | np.integer | str):
        return cv if isinstance(cv, str) else int(cv)
    return describe(cv)[:200] if hasattr(cv, "split") else LISTS


def with_splits(table: Table, cv: Any, seed: int, *, of_classes: bool, x: Any = None) -> Table:
    """A splitter gets the user's own `x`, if it is given and has lost no row."""
    if table.is_test is not None:
        raise InputError("cv stands beside test rows of your own. Keep one of the two.")
    count = len(table.y)
    if isinstance(cv, int | np.integer | str) or hasattr(cv, "split"):
        pairs = _of_splitter(
            _splitter(cv, seed, of_classes), table, table.x if x is None or table.dropped else x
        )
        places = np.arange(count)
    elif hasattr(cv, "__iter__"):
        pairs, places = list(islice(cv, MOST_FOLDS + 1)), np.full(table.given or count, -1)
        places[np.arange(count) if table.places is None else table.places] = np.arange(count)
    else:
        raise InputError(
            f"cv is {cv!r}. Give a number of folds, a splitter, or a list of (train, test) rows."
        )
    if not 0 < len(pairs) <= MOST_FOLDS:
        found = f"more than {MOST_FOLDS:,}" if pairs else "no"
        raise InputError(f"cv gives {found} folds. Give from 1 to {MOST_FOLDS:,}.")
    marks, in_time = np.zeros((count, len(pairs)), np.int32), table.order is None and table.groups is None
    for fold, (train, test) in enumerate(_checked(pairs, places, table)):
        marks[train, fold], marks[test, fold] = np.arange(1, len(train) + 1), -1
        in_time &= bool(train.max() < test.min())
    if again := int(((marks < 0).sum(axis=1) > 1).sum()):
        raise InputError(
            f"cv tests {again:,} rows more than once, and the standard errors count each row once. Use a "
            "splitter whose test sets do not overlap, such as KFold. Replicates do the work of repeats."
        )
    # Folds that only look back are those of a series, whose neighbouring rows must stay together in blocks.
    order = np.arange(float(count)) if in_time and len(pairs) > 1 else table.order
    return replace(table, splits=marks, order=order)


def _splitter(cv: Any, seed: int, of_classes: bool) -> Any:
    if isinstance(cv, int | np.integer | str):
        name = "StratifiedKFold" if of_classes else "KFold"
        cv = _by_name(cv if isinstance(cv, str) else f"{name}({cv})")
    if getattr(cv, "shuffle", True) and not isinstance(getattr(cv, "random_state", 0), int | np.integer):
        cv = copy.deepcopy(cv)
        cv.random_state = seed % 2**32 if cv.random_state is None else cv.random_state
    return cv


def _by_name(text: str) -> Any:
    """From a name, or from a call with plain values."""
    try:
        from sklearn import model_selection
    except ImportError as error:
        raise InputError("cv needs scikit-learn. Install it, or use folds.") from error
    splitters = {
        name: own
        for name, own in vars(model_selection).items()
        if isinstance(own, type) and hasattr(own, "split")
    }
    name, _, rest = text.partition("(")
    if name not in splitters:
        remedy = "From Python, pass them again." if text == LISTS else suggest(name, splitters)
        raise InputError(f"cv is {text!r}, which is no splitter of scikit-learn. {remedy}")
    try:
        call: Any = ast.parse(f"f({rest or ')'}", mode="eval").body
        options = {own.arg: ast.literal_eval(own.value) for own in call.keywords}
        return splitters[name](*map(ast.literal_eval, call.args), **options)
    except (SyntaxError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"cv cannot be {text}: {error} Write it like KFold(5, shuffle=True).") from None


def _of_splitter(splitter: Any, table: Table, x: Any) -> list[Any]:
    try:
        return list(islice(splitter.split(x, table.y, table.group_ranks), MOST_FOLDS + 1))
    except (ValueError, TypeError) as error:
        remedy = "Give groups too." if table.groups is None and "groups" in str(error) else "Choose another."
        raise InputError(f"cv cannot split these rows: {str(error).rstrip('.')}. {remedy}") from None


def _checked(pairs: list[Any], places: Index, table: Table) -> Iterator[Split]:
    """`places` leads from the user's row numbers to the table's, and is -1 for a row that was dropped."""
    for fold, pair in enumerate(pairs):
        sides = [np.asarray(side) for side in pair] if hasattr(pair, "__len__") and len(pair) == 2 else []
        sides = [
            np.flatnonzero(own) if own.dtype == bool and len(own) == len(places) else own for own in sides
        ]
        if not sides or not all(_are_rows(own, len(places)) for own in sides):
            raise InputError(
                f"Fold {fold} of cv is not a pair of training and test rows. Give some of each, as distinct "
                f"row numbers from 0 to {len(places) - 1}."
            )
        train, test = (rows[rows >= 0] for rows in (places[own] for own in sides))
        if leaked := len(np.intersect1d(train, test)):
            raise InputError(
                f"Fold {fold} of cv trains on {leaked:,} of its own test rows, so its error would be too "
                "low. Keep the two apart."
            )
        try:
            yield checked(table, Split(train, test))
        except InputError as error:
            remedy = " GroupKFold keeps groups whole." * ("groups" in str(error))
            raise InputError(f"In fold {fold} of cv: {error}{remedy}") from None


def _are_rows(rows: Any, count: int) -> bool:
    is_numbers = rows.ndim == 1 and rows.dtype.kind in "iu" and len(rows)
    return bool(is_numbers and 0 <= rows.min() <= rows.max() < count and len(np.unique(rows)) == len(rows))
