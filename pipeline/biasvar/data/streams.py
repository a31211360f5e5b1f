"""Addresses of random streams.

Everything here belongs to the store format: a change gives other data for the same study.
"""

import hashlib
import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Stream(IntEnum):
    INPUTS = 1
    NOISE = 2
    FIXED_INPUTS = 3
    TEST_INPUTS = 4
    TEST_NOISE = 5
    DIRECTIONS = 6
    PHASES = 7
    SHUFFLE = 8
    NETWORK = 9
    ESTIMATOR = 10
    ROWS = 11
    HOLDOUT = 12
    SPLITS = 13
    PAIRS = 14
    SINGLE_ROWS = 15
    GENERATOR = 16
    PILOT = 17
    LABEL_NOISE = 18
    STATISTICS = 19


def generator(seed: int, stream: Stream, sample_size: int = 0, index: int = 0) -> np.random.Generator:
    """The generator at one address. `index` numbers a replicate or a block of them."""
    key = (int(stream), sample_size, *divmod(index, 2**32))
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)))


def block_length(values_per_replicate: int) -> int:
    """How many replicates share a generator, which costs as much to make as a few thousand draws."""
    return 1 << min(8, max(0, (2**15 // values_per_replicate).bit_length() - 1))


def draw(
    seed: int,
    stream: Stream,
    shape: tuple[int, ...],
    replicates: range,
    law: Callable[[np.random.Generator, tuple[int, ...]], NDArray[Any]],
) -> NDArray[Any]:
    """One array of `shape` per replicate. The shape starts with the sample size."""
    length = block_length(math.prod(shape))
    first, offset = divmod(replicates.start, length)
    blocks = [
        law(generator(seed, stream, shape[0], block), (length, *shape))
        for block in range(first, (replicates.stop - 1) // length + 1)
    ]
    return (np.concatenate(blocks) if len(blocks) > 1 else blocks[0])[offset : offset + len(replicates)]


def signature() -> str:
    """A hash of the first draws of every law in use, since NumPy may change them between versions."""
    rng = generator(0, Stream.INPUTS)
    draws = [
        rng.random(64),
        rng.standard_normal(64),
        rng.standard_t(3.5, 64),
        rng.integers(1000, size=64),
        rng.permuted(np.arange(64)),
        rng.permutation(64),
        rng.choice(1000, 64, replace=False),
    ]
    # Single precision hides the last-bit differences between the platforms' logarithms.
    return hashlib.sha256(np.concatenate(draws).astype("<f4").tobytes()).hexdigest()[:16]
