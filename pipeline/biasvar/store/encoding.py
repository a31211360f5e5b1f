"""A summary as bytes: a SHA-256, a line of JSON, and little-endian arrays. Never pickle."""

import hashlib
import json
import math
from dataclasses import fields

import numpy as np

from biasvar.recorders.clouds import Cloud, GroupedCloud
from biasvar.recorders.moments import Kept, Peak, Spread, Summary, Tally

_STATISTICS = {
    "spread": Spread,
    "peak": Peak,
    "tally": Tally,
    "kept": Kept,
    "cloud": Cloud,
    "grouped": GroupedCloud,
}
_NAMES = {statistic: name for name, statistic in _STATISTICS.items()}
_DTYPES = {"f": "<f8", "i": "<i8"}


def encode(summary: Summary, label: str) -> bytes:
    """The label goes into the checksum, so that a file cannot stand in for another."""
    layout, arrays = {}, []
    for name, statistic in sorted(summary.items()):
        parts = {field.name: np.asarray(getattr(statistic, field.name)) for field in fields(statistic)}
        layout[name] = [
            _NAMES[type(statistic)],
            {key: [part.dtype.kind, part.shape] for key, part in parts.items()},
        ]
        arrays += [
            np.ascontiguousarray(part, _DTYPES[part.dtype.kind]).reshape(-1).data for part in parts.values()
        ]
    header = json.dumps(layout, separators=(",", ":")).encode()
    # Padding keeps the arrays aligned, so that they can be used where they lie.
    pieces: list[bytes | memoryview] = [header + b" " * (-(len(header) + 1) % 8) + b"\n", *arrays]
    checksum = hashlib.sha256(label.encode())
    for piece in pieces:
        checksum.update(piece)
    return b"".join([checksum.digest(), *pieces])


def intact(data: bytes, label: str) -> bool:
    checksum = hashlib.sha256(label.encode())
    checksum.update(memoryview(data)[32:])
    return checksum.digest() == data[:32]


def decode(data: bytes) -> Summary:
    offset = data.index(b"\n", 32) + 1
    summary = {}
    for name, (statistic, layout) in json.loads(data[32:offset]).items():
        parts = {}
        for key, (kind, shape) in layout.items():
            part = np.frombuffer(data, _DTYPES[kind], math.prod(shape), offset).reshape(shape)
            parts[key], offset = part if shape else part.item(), offset + part.nbytes
        summary[name] = _STATISTICS[statistic](**parts)
    return summary
