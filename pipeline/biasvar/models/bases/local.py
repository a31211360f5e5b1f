"""Bumps and steps: at evenly spaced centres, or on the training points."""

from collections.abc import Callable

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.linalg.family import Family, nested
from biasvar.models.bases.basis import Basis, Domain
from biasvar.settings.section import Positive


def bump(z: Array) -> Array:
    return np.exp(-0.5 * z * z)


def sigmoid(z: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-z)))


def half_tanh(z: Array) -> Array:
    return np.tanh(z / 2)


_SHAPES: dict[str, Callable[[Array], Array]] = {"gaussian": bump, "sigmoid": sigmoid, "tanh": half_tanh}


class Centred(Basis):
    """The centres move with the degree, so the degrees do not nest."""

    one_input = True
    uses_interval = True
    width: Positive

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        interval = domain.interval
        centres = interval.centre if degree == 1 else np.linspace(interval.low[0], interval.high[0], degree)
        return _SHAPES[self.kind]((x - centres) / self.width)

    def count(self, degree: int, domain: Domain) -> int:
        return degree


class Kernel(Basis):
    has_degree = False
    nests = True
    width: Positive

    @property
    def shared(self) -> bool:
        return False

    def usual_degree(self, dimension: int) -> int:
        return 0

    def count(self, degree: int, domain: Domain) -> int:
        return domain.sample_size

    def families(self, domain: Domain) -> tuple[Family, ...]:
        return (nested(self._bumps, (domain.sample_size,), domain.constant, shared=False),)

    def _bumps(self, x: Array, sample: Sample) -> Array:
        exponent: Array = np.zeros(())
        # Differences, not the expanded square: a narrow bump must still be exactly 1 at its centre.
        for i in range(x.shape[-1]):
            z = x[:, :, None, i] - sample.x[:, None, :, i]
            z /= self.width
            z *= z
            exponent = z if i == 0 else exponent + z
        exponent *= -0.5
        return np.exp(exponent, out=exponent)
