"""What a kind of basis provides. Most need only `features`."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Interval, Sample
from biasvar.linalg.family import Family, with_constant
from biasvar.linalg.polynomial import Categories
from biasvar.settings.section import Kind, SettingError


@dataclass(frozen=True)
class Domain:
    """What a basis is built for."""

    degrees: tuple[int, ...]
    interval: Interval
    categories: Categories
    constant: bool
    sample_size: int
    seed: int
    distinct_rows: bool
    """Whether the inputs are such that polynomials on them always have full rank."""

    @property
    def dimension(self) -> int:
        return len(self.interval.low)

    @property
    def some_points(self) -> Array:
        return np.linspace(self.interval.low, self.interval.high, 5)[1:-1]

    def refuse_degree(self, reason: str) -> SettingError:
        return SettingError("grid.degree", f"reaches {self.degrees[-1]}, but {reason}")


class Basis(Kind):
    noun = "basis"
    degree_label: ClassVar[str] = "degree"
    has_degree: ClassVar[bool] = True
    one_input: ClassVar[bool] = False
    nests: ClassVar[bool] = False
    """Whether each degree's features begin with those of the degree below, so that one fit serves all."""
    uses_interval: ClassVar[bool] = False
    """Whether the features depend on the input interval, and so on a table's training rows."""
    spans_lines: ClassVar[bool] = False
    """Whether degree 1 on one input is that input itself, and rescaling the inputs keeps the span."""

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        """The features beside the constant. (..., input) -> (..., feature)"""
        raise NotImplementedError

    @property
    def shared(self) -> bool:
        """Whether the features are the same functions in every replicate."""
        return True

    @property
    def random(self) -> bool:
        """Whether the features differ between replicates that have the same inputs."""
        return False

    def held_fixed(self) -> "Basis":
        """The same basis, drawn once if it is random."""
        return self

    def usual_degree(self, dimension: int) -> int | None:
        """The degree of a model whose axes name none, if there is a natural one."""
        return None

    def count(self, degree: int, domain: Domain) -> int:
        """The number of features. A basis overrides this only to spare the trial."""
        return int(self._trial(degree, domain).shape[-1])

    def check(self, domain: Domain) -> None:
        """Refuse inputs or degrees that do not suit."""
        if self.one_input and domain.dimension > 1:
            reason = f"{self.kind} takes one input, but the data have {domain.dimension}"
            raise SettingError("model.basis", f"{reason}. Use kernel, relu, cosine or polynomial.")

    def check_values(self, domain: Domain, x: Array) -> None:
        """Refuse points at which a user's features are not finite."""

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        """Of the features of the largest model."""
        count = max(self.count(degree, domain) for degree in domain.degrees)
        return [f"{self.kind} {j + 1}" for j in range(count)]

    def families(self, domain: Domain) -> tuple[Family, ...]:
        def columns(x: Array, _: Sample, degree: int) -> Array:
            return with_constant(self.features(x, degree, domain), domain.constant)

        sizes = self.sizes(domain)
        if not self.nests:
            pairs = zip(domain.degrees, sizes, strict=True)
            return tuple(Family((size,), partial(columns, degree=degree)) for degree, size in pairs)
        lowest, highest = (self._trial(degree, domain) for degree in (domain.degrees[0], domain.degrees[-1]))
        prefix = highest[..., : lowest.shape[-1]]
        assert np.allclose(lowest, prefix, equal_nan=True), f"The {self.kind} basis does not nest."
        return (Family(sizes, partial(columns, degree=domain.degrees[-1])),)

    def sizes(self, domain: Domain) -> tuple[int, ...]:
        """The number of parameters at each degree."""
        return tuple(self.count(degree, domain) + domain.constant for degree in domain.degrees)

    def _trial(self, degree: int, domain: Domain) -> Array:
        return self.features(domain.some_points, degree, domain)
