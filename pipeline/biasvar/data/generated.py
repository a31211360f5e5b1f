"""Calling a user's generator, and bringing what it returns into the form of a sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.data.classes import MAX_CLASSES
from biasvar.data.raw import Raw, length
from biasvar.data.streams import Stream, generator
from biasvar.data.table import POSITION, Column, Table, input_names
from biasvar.errors import InputError
from biasvar.settings.section import SettingError

KEY = "data.draw"
PILOT_POINTS = 100
"""A draw of this size shows the data's form and range. It belongs to the store format."""

_FORM = "It is called as draw(rng, size, **params), and returns x and y, or x, y and truth."
_SAME_SHAPES = "Return the same columns in every call, for training and for testing."


class Points(NamedTuple):
    x: Any
    y: np.ndarray[Any, Any]
    truth: Array | None

    @property
    def digest(self) -> str:
        return Raw.of([self.x, self.y]).digest


def _is_matrix(x: Any) -> bool:
    return type(x) is np.ndarray and x.ndim <= 2 and x.dtype.kind in "biuf"


@dataclass(frozen=True)
class Generated:
    """A generator with its parameters."""

    function: Callable[..., Any]
    params: Mapping[str, Any]
    test_params: Mapping[str, Any]
    seed: int
    test_size: int

    def training(self, size: int, replicate: int) -> Points:
        return self._call(generator(self.seed, Stream.GENERATOR, size, replicate), size, self.params)

    @cached_property
    def test(self) -> Points:
        return self._call(generator(self.seed, Stream.TEST_INPUTS), self.test_size, self.test_params)

    @cached_property
    def pilot(self) -> Points:
        return self._trial(0, self.params)

    def _trial(self, number: int, params: Mapping[str, Any]) -> Points:
        return self._call(generator(self.seed, Stream.PILOT, 0, number), PILOT_POINTS, params)

    def _call(self, rng: np.random.Generator, size: int, params: Mapping[str, Any]) -> Points:
        try:
            returned = self.function(rng, size, **params)
            if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
                raise TypeError(f"it returned {type(returned).__name__}, which is no pair or triple")
            x, y, truth = (*returned, None)[:3]
            lengths = {
                name: length(own)
                for name, own in zip(Points._fields, returned, strict=False)
                if own is not None
            }
            # A generator may fill the same arrays again in its next call.
            y, truth = np.array(y), None if truth is None else np.array(truth, float)
        except MemoryError:
            raise
        except Exception as error:
            raise SettingError(KEY, f"failed with {type(error).__name__}: {error}. {_FORM}") from error
        for name, count in lengths.items():
            if count != size:
                raise SettingError(
                    KEY, f"gave {name} with {count:,} rows for size {size:,}. Return `size` rows."
                )
        return Points(np.array(x) if _is_matrix(x) else x, y[:, 0] if y.shape[1:] == (1,) else y, truth)

    def require_randomness_from_rng(self) -> None:
        for params in [self.params, self.test_params][: 1 + (self.test_params is not self.params)]:
            first, other, again = (self._trial(number, params).digest for number in (0, 1, 0))
            remedy = "Take every random number from its argument rng, or from a seed that you draw from that."
            if first != again:
                raise SettingError(
                    KEY, f"gives other data when it is called again with the same rng. {remedy}"
                )
            if first == other:
                raise SettingError(KEY, f"gives the same data whatever its rng is. {remedy}")

    @cached_property
    def table(self) -> Table:
        """It tells a model what the inputs are. Its labels mean nothing."""
        x = self.pilot.x
        if _is_matrix(x):
            matrix = np.array(x, float).reshape(len(x), -1)
            dtype = "float32" if x.dtype == np.float32 else None
            columns = tuple(Column(name, dtype=dtype) for name in input_names(matrix.shape[1]))
            return Table(columns, matrix, Column("y"), np.arange(len(x)) % 2.0, named=False)
        from biasvar.data.tables.arrays import inputs_alone
        from biasvar.data.tables.values import is_raw

        is_text = len(getattr(x, "shape", (0,))) == 1 and isinstance(next(iter(x)), str)
        if not is_raw(x, takes_text=is_text):
            # Only the larger test set is likely to hold every category.
            return inputs_alone(self.test.x)
        places = np.arange(float(self.test_size))
        return Table(
            (POSITION,), places[:, None], Column("y"), places % 2, raw=Raw.of(self.test.x), named=False
        )

    def inputs(self, x: Any) -> Array:
        """As the table holds them. (point, column)"""
        table, first = self.table, self.pilot.x
        shapes = [tuple(getattr(own, "shape", ()))[1:] for own in (first, x)]
        if shapes[0] != shapes[1]:
            raise SettingError(
                KEY, f"gave rows of x with shape {shapes[0]}, and then {shapes[1]}. {_SAME_SHAPES}"
            )
        if table.raw:
            return np.arange(float(length(x)))[:, None]
        if _is_matrix(first) and _is_matrix(x):
            return np.asarray(x, float).reshape(len(x), -1)
        from biasvar.data.tables.arrays import inputs_like

        try:
            return inputs_like(x, table.columns, table.named, missing="keep", refuses_unseen=True)
        except InputError as error:
            raise SettingError(KEY, f"gave inputs unlike those of its test set: {error}") from error

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        """A truth with a column for each class shows those that are too rare to have been drawn."""
        if self.pilot.y.ndim > 1:
            remedy = 'Return one class for each row, or use loss = "squared" for 0/1 columns.'
            raise SettingError("loss", f"scores classes, but y has {self.pilot.y.shape[1]} columns. {remedy}")
        labels, truth = np.unique(np.concatenate([self.test.y, self.pilot.y])).tolist(), self.test.truth
        if len(labels) > MAX_CLASSES or any(
            isinstance(own, float) and not own.is_integer() for own in labels
        ):
            raise SettingError(
                "loss", 'scores classes, but y holds amounts. For those, use loss = "squared".'
            )
        labels = [int(own) if isinstance(own, float) else own for own in labels]
        numbered = range(0 if truth is None else max(truth[0].size, 2))
        if len(labels) < len(numbered) and set(labels) <= set(numbered):
            return tuple(numbered)
        if len(labels) < 2:
            raise SettingError(
                KEY, f"gave only the class {labels[0]!r}. Draw two or more, or raise test.size."
            )
        return tuple(labels)

    def class_numbers(self, y: np.ndarray[Any, Any]) -> Array:
        present, places = np.unique(y, return_inverse=True)
        numbers = {label: float(number) for number, label in enumerate(self.classes)}
        if y.ndim > 1:
            raise SettingError(KEY, f"gave y with one column, and then with {y.shape[1]}. {_SAME_SHAPES}")
        if unknown := [label for label in present.tolist() if label not in numbers]:
            raise SettingError(
                KEY, f"gave the class {unknown[0]!r}, which its test set lacks. Raise test.size."
            )
        return np.array([numbers[label] for label in present.tolist()])[places]

    def probabilities(self, truth: Array) -> Array:
        """(point, class)"""
        truth = truth.reshape(len(truth), -1)
        truth = np.hstack([1 - truth, truth]) if truth.shape[1] == 1 else truth
        if truth.shape[1] != len(self.classes) or not (
            (truth >= 0).all() and np.allclose(truth.sum(axis=1), 1)
        ):
            raise SettingError(
                KEY,
                f"gave a truth that is no row of probabilities for its {len(self.classes)} classes. Give "
                "those in the classes' sorted order, or for two classes that of the second.",
            )
        return np.asarray(truth / truth.sum(axis=1, keepdims=True))

    def amounts(self, values: np.ndarray[Any, Any], name: str) -> Array:
        """Of y or the truth, shaped like the pilot's y."""
        shape = self.pilot.y.shape[1:]
        if values.dtype.kind not in "biuf":
            raise SettingError(KEY, f'gave a {name} that holds no numbers. For classes, set loss = "brier".')
        if len(shape) > 1 or values[0].size != self.pilot.y[0].size:
            shapes = f"{name} with shape {values.shape[1:]}, where y had {shape}"
            raise SettingError(
                KEY, f"gave rows of {shapes}. Return the same number, or row of numbers, for each."
            )
        if not np.isfinite(values).all():
            raise SettingError(KEY, f"gave a {name} that is not finite. Return finite numbers.")
        return values.astype(float).reshape(len(values), *shape)
