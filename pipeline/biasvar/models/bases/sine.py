"""Sines of rising frequency."""

import numpy as np

from biasvar.arrays import Array
from biasvar.models.bases.basis import Basis, Domain
from biasvar.settings.section import Positive


class Sine(Basis):
    one_input = True
    nests = True
    frequency: Positive

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        return np.sin(x * (self.frequency * np.arange(1, degree + 1)))

    def count(self, degree: int, domain: Domain) -> int:
        return degree
