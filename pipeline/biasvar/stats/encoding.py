"""A summary as bytes: a line of JSON, and little-endian arrays. Never pickle."""

import json
import math
from dataclasses import fields

import numpy as np

from biasvar.stats.comoments import CoMoments, GroupMeans
from biasvar.stats.moments import Kept, Mean, Peak, Spread, Summary, Tally

_STATISTICS = {
    "spread": Spread,
    "mean": Mean,
    "peak": Peak,
    "tally": Tally,
    "kept": Kept,
    "cloud": CoMoments,
    "grouped": GroupMeans,
}
_NAMES = {statistic: name for name, statistic in _STATISTICS.items()}
_DTYPES = {"f": "<f8", "i": "<i8"}


def encode(summary: Summary) -> bytes:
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
    return b"".join([header + b" " * (-(len(header) + 1) % 8) + b"\n", *arrays])


def decode(data: bytes, start: int = 0) -> Summary:
    """The summary that begins at `start`. Its arrays are views of the data."""
    offset = data.index(b"\n", start) + 1
    summary = {}
    for name, (statistic, layout) in json.loads(data[start:offset]).items():
        parts = {}
        for key, (kind, shape) in layout.items():
            part = np.frombuffer(data, _DTYPES[kind], math.prod(shape), offset).reshape(shape)
            parts[key], offset = part if shape else part.item(), offset + part.nbytes
        summary[name] = _STATISTICS[statistic](**parts)
    return summary
