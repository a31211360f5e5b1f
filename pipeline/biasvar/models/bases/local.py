"""Bumps and steps: at evenly spaced centres, or on the training points."""

from collections.abc import Callable

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Interval, Sample
from biasvar.linalg.family import Family, nested


def bump(z: Array) -> Array:
    return np.exp(-0.5 * z * z)


def sigmoid(z: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-z)))


def half_tanh(z: Array) -> Array:
    return np.tanh(z / 2)


def evenly_centred(
    degree: int, interval: Interval, constant: bool, *, shape: Callable[[Array], Array], width: float
) -> Family:
    """The centres move with the degree, so each degree is a family of its own."""
    centres = interval.centre if degree == 1 else np.linspace(interval.low[0], interval.high[0], degree)
    return nested(lambda x, _: shape((x - centres) / width), (degree,), constant)


def kernel(sample_size: int, constant: bool, *, width: float) -> Family:
    def features(x: Array, sample: Sample) -> Array:
        exponent: Array = np.zeros(())
        # Differences, not the expanded square: a narrow bump must still be exactly 1 at its centre.
        for i in range(x.shape[-1]):
            z = x[:, :, None, i] - sample.x[:, None, :, i]
            z /= width
            z *= z
            exponent = z if i == 0 else exponent + z
        exponent *= -0.5
        return np.exp(exponent, out=exponent)

    return nested(features, (sample_size,), constant, shared=False)
