"""The loop of gradient descent, full or in mini-batches, for all replicates at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Array, Index, Mask, chunks
from biasvar.data.samples import Sample
from biasvar.data.streams import Stream, block_length, generator

DIVERGENCE = 1e6
"""Descent has diverged when it ends with a training loss this many times the one it began with."""

Gradient = Callable[..., Array]
"""(parameters, *one batch of each data array) -> the mean per-sample gradient over the batch."""


@dataclass(frozen=True)
class Schedule:
    step: float
    epochs: int
    batch_size: int | None
    seed: int

    def is_full(self, points: int) -> bool:
        """Whether each step takes all the points."""
        return self.batch_size is None or self.batch_size >= points


def descend(start: Array, gradient: Gradient, data: list[Array], sample: Sample, schedule: Schedule) -> Array:
    """The last iterate. Each data array is (replicate | 1, point, ...)."""
    parameters = start.copy(order="K")
    for batch in _batches(data, sample, schedule):
        move = gradient(parameters, *batch)
        move *= schedule.step
        parameters -= move
    return parameters


def diverged(first_residual: Array, last_residual: Array) -> Mask:
    """(..., point) -> (...)"""
    first, last = (np.vecdot(r, r) for r in (first_residual, last_residual))
    return np.asarray(~(last <= DIVERGENCE * first))


def _batches(data: list[Array], sample: Sample, schedule: Schedule) -> Iterator[list[Array]]:
    if schedule.batch_size and not schedule.is_full(sample.size):
        return shuffled(data, sample, schedule, schedule.batch_size)
    return (data for _ in range(schedule.epochs))


def shuffled(data: list[Array], sample: Sample, schedule: Schedule, length: int) -> Iterator[list[Array]]:
    """The points of all epochs in their order, `length` at a time, or fewer at an epoch's end."""
    rows = [np.ascontiguousarray(array).reshape(-1, *array.shape[2:]) for array in data]
    offsets = [sample.size * np.arange(len(array)) for array in data]
    for order in _orders(sample, schedule):
        places = [np.add(order.T, offset, order="C") for offset in offsets]
        for batch in chunks(sample.size, length):
            yield [r.take(own[batch].T, axis=0) for r, own in zip(rows, places, strict=True)]


def _orders(sample: Sample, schedule: Schedule) -> Iterator[Index]:
    """A fresh order of the points for each epoch. (replicate, point)"""
    length = block_length(sample.size)
    blocks, position = np.unique(sample.replicates // length, return_inverse=True)
    generators = [generator(schedule.seed, Stream.SHUFFLE, sample.size, int(block)) for block in blocks]
    unshuffled = np.tile(np.arange(sample.size), (length, 1))
    for _ in range(schedule.epochs):
        orders = np.stack([rng.permuted(unshuffled, axis=1) for rng in generators])
        yield orders[position, sample.replicates % length]
