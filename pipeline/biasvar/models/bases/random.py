"""Random features. The first n of them do not depend on how many are drawn."""

from dataclasses import dataclass, field

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.data.streams import Stream, generator
from biasvar.linalg.family import Family, nested
from biasvar.models.bases.basis import Basis, Domain
from biasvar.settings.section import Positive


def generators(seed: int, stream: Stream, sample: Sample) -> list[np.random.Generator]:
    """One for each replicate. The fits to a replicate's classes all have its number, and share one."""
    numbers = sample.replicates if np.ptp(sample.replicates) else sample.replicates[:1]
    return [generator(seed, stream, sample.size, int(k)) for k in numbers]


@dataclass(frozen=True)
class RandomFeatures:
    seed: int
    count: int
    dimension: int
    scale: float
    redraw: bool
    _latest: dict[Stream, tuple[object, Array]] = field(default_factory=dict, compare=False, repr=False)

    def relu(self, x: Array, sample: Sample) -> Array:
        z = x @ self._drawn(Stream.DIRECTIONS, sample)
        # NumPy takes its vector instructions for a long row of zeros, but not for a single one.
        return np.maximum(z, np.zeros(self.count if self.count >= 64 else 1), out=z)

    def cosine(self, x: Array, sample: Sample) -> Array:
        z = x @ self._drawn(Stream.DIRECTIONS, sample)
        z += self._drawn(Stream.PHASES, sample)
        return np.cos(z, out=z)

    def _drawn(self, stream: Stream, sample: Sample) -> Array:
        """Directions or phases. (replicate | 1, input | 1, feature)

        The latest draw is kept, since the same replicates are fitted and then evaluated in blocks.
        """
        address = (sample.size, sample.replicates.tobytes()) if self.redraw else None
        latest = self._latest.get(stream)
        if latest is None or latest[0] != address:
            own = generators(self.seed, stream, sample) if self.redraw else [generator(self.seed, stream)]
            latest = self._latest[stream] = address, self._draw(stream, own)
        return latest[1]

    def _draw(self, stream: Stream, generators: list[np.random.Generator]) -> Array:
        if stream == Stream.PHASES:
            return np.array([[rng.uniform(0, 2 * np.pi, self.count)] for rng in generators])
        normal = np.stack([rng.standard_normal((self.count, self.dimension)) for rng in generators])
        directions: Array = normal.mT * (self.scale / np.sqrt(self.dimension))
        return directions


class Random(Basis):
    degree_label = "random features"
    nests = True
    scale: Positive = 1.0
    redraw: bool = True

    @property
    def shared(self) -> bool:
        return not self.redraw

    @property
    def random(self) -> bool:
        return self.redraw

    def held_fixed(self) -> Basis:
        return self.model_copy(update={"redraw": False})

    def count(self, degree: int, domain: Domain) -> int:
        return degree

    def families(self, domain: Domain) -> tuple[Family, ...]:
        drawn = RandomFeatures(domain.seed, domain.degrees[-1], domain.dimension, self.scale, self.redraw)
        features = drawn.relu if self.kind == "relu" else drawn.cosine
        return (nested(features, domain.degrees, domain.constant, shared=self.shared),)
