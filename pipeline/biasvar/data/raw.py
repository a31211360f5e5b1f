"""Inputs that are no table of numbers. An estimator gets their rows in the type in which they came."""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Index
from biasvar.errors import InputError
from biasvar.settings.objects import PythonObject, hold


def is_sparse(values: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(values))


def length(values: Any) -> int:
    """A sparse matrix has no `len`."""
    return int(values.shape[0]) if hasattr(values, "shape") else len(values)


@dataclass(frozen=True, eq=False)
class Raw:
    digest: str
    description: str
    values: Any = field(default=None, repr=False)
    """A store does not keep them."""

    @classmethod
    def of(cls, *parts: Any) -> Raw:
        """The rows of all parts, one after the other."""
        values = parts[0] if len(parts) == 1 else _joined(*parts)
        checksum = hashlib.sha256()
        for piece in _pieces(values):
            checksum.update(piece)
        return cls(checksum.hexdigest(), _described(values), values)

    def with_values(self, x: Any) -> Raw:
        """Those of a stored result, from its user. With test rows of their own, `x` may be a pair."""
        is_pair = isinstance(x, tuple) and len(x) == 2
        if x is None or (found := Raw.of(*x if is_pair else [x])).digest != self.digest:
            cause = "The store keeps only their hash" if x is None else "Those that were given differ"
            raise InputError(
                f"The inputs of this result are {self.description}. {cause}. From Python, pass the same ones "
                "to biasvar.verify as x=, or with test rows of your own as x=(x, test_x)."
            )
        return found

    def followed_by(self, values: Any) -> Raw:
        return Raw("", self.description, _joined(self.values, values))

    @cached_property
    def _by_row(self) -> Any:
        return self.values.tocsr() if is_sparse(self.values) else self.values

    def take(self, rows: Index, columns: Index | None = None) -> Any:
        """A copy of some rows. A kernel keeps the `columns` of the training rows."""
        values = self._by_row
        if isinstance(values, list | tuple):
            return [values[row] for row in rows.tolist()]
        if is_sparse(values):
            return (values[rows] if columns is None else values[rows][:, columns]).asformat(
                self.values.format
            )
        indexed = getattr(values, "iloc", values)
        return indexed[rows] if columns is None else np.asarray(values)[np.ix_(rows, columns)]


def held_by_content(params: dict[str, Any]) -> dict[str, Any]:
    """Arrays are named by their hash, so that a record stays short and tells them apart."""

    def held(value: Any) -> Any:
        if not (len(getattr(value, "shape", ())) or (isinstance(value, list | tuple) and len(value) > 12)):
            return hold(value)
        name = f"{length(value):,} values with SHA-256 {Raw.of(value).digest[:16]}"
        return hold(PythonObject.table(value) | {"name": name})

    return {name: held(value) for name, value in params.items()}


def _joined(train: Any, test: Any) -> Any:
    if isinstance(train, list | tuple):
        return [*train, *test]
    if is_sparse(train) != is_sparse(test) or train.shape[1:] != np.shape(test)[1:]:
        raise InputError(f"x is {_described(train)}, but test x is {_described(test)}. Give them alike.")
    if is_sparse(train):
        return sys.modules["scipy.sparse"].vstack([train, test], format=train.format)
    if hasattr(train, "iloc"):
        return sys.modules["pandas"].concat([train, type(train)(test, name=train.name)])
    if type(train).__module__ == "torch":
        return sys.modules["torch"].cat([train, test])
    return np.concatenate([train, test])


def _described(values: Any) -> str:
    if len(shape := getattr(values, "shape", ())) > 1:
        kind = "a sparse matrix" if is_sparse(values) else "an array"
        return f"{kind} of {' × '.join(f'{size:,}' for size in shape)}"
    first = next(iter(values), None)
    return "texts" if isinstance(first, str) else f"objects of type {type(first).__name__}"


def _pieces(value: Any) -> Iterator[Any]:
    """Bytes that equal values share in any process, which their pickles need not."""
    if isinstance(value, str | bytes | int | float | None):
        yield ascii(value.item() if isinstance(value, np.generic) else value).encode() + b","
    elif is_sparse(value):
        rows = value.tocsr()
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        yield from _pieces([rows.shape, rows.data, rows.indices.astype("<i8"), rows.indptr.astype("<i8")])
    elif isinstance(value, dict | set | frozenset):
        yield from _pieces(sorted(value.items() if isinstance(value, dict) else value, key=repr))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _pieces(item)
    elif not hasattr(value, "__array__"):
        yield pickle.dumps(value, 5)
    elif (array := np.asarray(value)).dtype.kind in "OUST":
        yield from _pieces(array.tolist())
    else:
        yield f"{array.dtype.str}{array.shape}".encode()
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
