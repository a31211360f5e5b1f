"""Powers of the inputs, orthogonal polynomials, and the inputs themselves."""

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.linalg import polynomial
from biasvar.linalg.conversion import Term
from biasvar.linalg.family import Family, Products
from biasvar.models.bases.basis import Basis, Domain

MAX_DEGREE = 1000
MAX_TERMS = 5000


class _Polynomials(Basis):
    nests = True

    @property
    def crossed(self) -> bool:
        return False

    def usual_degree(self, dimension: int) -> int:
        return 1

    def count(self, degree: int, domain: Domain) -> int:
        return polynomial.count_terms(degree, domain.categories, self.crossed)

    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > MAX_DEGREE:
            raise domain.refuse_degree(f"the limit for polynomials is {MAX_DEGREE:,}. Lower it.")
        if self.count(domain.degrees[-1], domain) > MAX_TERMS:
            raise domain.refuse_degree(f"that is past the limit of {MAX_TERMS:,} polynomial terms. Lower it.")

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        def factor(i: int, power: int) -> str:
            return self._factor(inputs[i], power) if domain.categories[i] is None else inputs[i]

        return ["*".join(factor(*pair) for pair in term) for term in self._terms(domain) if term]

    def _factor(self, name: str, power: int) -> str:
        return name if power == 1 else f"{name}^{power}"

    def _terms(self, domain: Domain) -> tuple[Term, ...]:
        return polynomial.list_terms(domain.degrees[-1], domain.categories, self.crossed, domain.constant)


class Polynomial(_Polynomials):
    spans_lines = True
    interactions: bool = False

    @property
    def crossed(self) -> bool:
        return self.interactions

    def check(self, domain: Domain) -> None:
        super().check(domain)
        if domain.degrees[-1] * np.abs(np.log10(domain.interval.reach)).max() > 140:
            reason = "such powers of the inputs leave the range of floats"
            raise domain.refuse_degree(f'{reason}. Use basis = "legendre".')

    def families(self, domain: Domain) -> tuple[Family, ...]:
        terms, sizes = self._terms(domain), self.sizes(domain)
        return (polynomial.powers(terms, sizes, domain.interval, full_rank=domain.distinct_rows),)


class Orthogonal(_Polynomials):
    uses_interval = True

    def _factor(self, name: str, power: int) -> str:
        return f"{'P' if self.kind == 'legendre' else 'T'}{power}({name})"

    def families(self, domain: Domain) -> tuple[Family, ...]:
        recurrence = polynomial.legendre if self.kind == "legendre" else polynomial.chebyshev
        terms, numeric = self._terms(domain), np.array([category is None for category in domain.categories])
        centre, radius = (
            np.where(numeric, domain.interval.centre, 0),
            np.where(numeric, domain.interval.radius, 1),
        )

        def columns(x: Array, _: Sample) -> Array:
            return polynomial.orthogonal_columns((x - centre) / radius, terms, domain.degrees[-1], recurrence)

        products = Products(terms, centre, radius, recurrence) if domain.constant else None
        return (Family(self.sizes(domain), columns, full_rank=domain.distinct_rows, products=products),)


class FirstInputs(Basis):
    degree_label = "inputs used"
    nests = True
    spans_lines = True

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        return x[..., :degree]

    def usual_degree(self, dimension: int) -> int:
        return dimension

    def count(self, degree: int, domain: Domain) -> int:
        return degree

    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > domain.dimension:
            raise domain.refuse_degree(
                f"the linear basis has only the {domain.dimension} input(s). Lower it."
            )

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        return inputs[: domain.degrees[-1]]

    def families(self, domain: Domain) -> tuple[Family, ...]:
        radius, offset = domain.interval.radius, np.abs(domain.interval.centre)
        # Years or timestamps would look like multiples of the constant, and tiny units like zeros.
        awkward = (offset > 100 * radius).any() or np.ptp(np.log10([1, *radius])) > 4
        if not awkward or domain.dimension > MAX_TERMS:
            return super().families(domain)
        sizes = self.sizes(domain)
        terms = polynomial.list_terms(1, domain.categories, False, domain.constant)[: sizes[-1]]
        return (polynomial.powers(terms, sizes, domain.interval, full_rank=False),)
