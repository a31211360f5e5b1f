"""How large the work at one sample size is, and how it is cut up.

Nothing here looks at the machine or the number of replicates: the cuts decide the last bits of results.
Costs are for one core of a laptop, and good to a small factor.
"""

from dataclasses import dataclass
from functools import cached_property

from biasvar.models.bases.kinds import Domain, Network
from biasvar.models.model import Descent, Model, Stochastic
from biasvar.recorders.sweep import WITNESSES
from biasvar.study.schema import Settings
from biasvar.study.tree import Tree, power_of_two

CURVE_POINTS = 201

_PASS, _CALL = 1e-9, 2e-6
"""Seconds for an element of an array operation, and for a call."""


@dataclass(frozen=True)
class Shape:
    settings: Settings
    domain: Domain
    test_size: int
    fixed_inputs: bool
    flop: float = 5e-11
    """Seconds for an operation in a matrix product. Only a forecast puts in the machine's own."""

    @cached_property
    def _model(self) -> Model | None:
        return self.settings.model if isinstance(self.settings.model, Model) else None

    @cached_property
    def sizes(self) -> list[int]:
        """Parameters at each degree."""
        return self._model.sizes(self.domain) if self._model else [0] * len(self.domain.degrees)

    @property
    def cells(self) -> int:
        return len(self.sizes) * len(self.settings.grid.lam)

    # The next two decide what a checkpoint holds, so they belong to the store format.

    @cached_property
    def projected(self) -> bool:
        """Whether fits are scored through a factor of the test design, without predicting."""
        return (
            self._model is not None
            and self._model.basis.shared
            and max(self.sizes) <= min(self.test_size, 2100)
        )

    @cached_property
    def groups(self) -> int | None:
        """How many groups of replicates stand in for co-moments, where those would be too large."""
        if self.projected and max(self.sizes) <= min(48, self.test_size // 4):
            return None
        return 32 if self._coordinates <= 2**16 else 16

    @cached_property
    def leaf(self) -> int:
        """Replicates that are summarised in one piece."""
        # Small enough to stay in cache, unless merging its summary would then cost more than making it.
        room = max(2**21 / self._held, min(4 * (self.groups or 16), 2**24 / self._held))
        time = min(max(0.5, 1000 * self._summary * _PASS), 2) / self.seconds
        vectorised = 1024 if isinstance(self._model and self._model.solver, Descent) else 1
        return power_of_two(min(4096, room, max(time, min(vectorised, 5 / self.seconds))))

    @cached_property
    def tree(self) -> Tree:
        """Blocks are for summaries that weigh on the store. Each costs a rewrite of the kept replicates."""
        kept = self.kept_bytes(self.settings.keep.replicates + WITNESSES)
        if self.summary_bytes <= max(2**20, kept / 4):
            return Tree(self.leaf)
        seconds = max(1, 100 * (self.summary_bytes + kept) * _PASS)
        return Tree(self.leaf, max(self.leaf, power_of_two(seconds / self.seconds)))

    @cached_property
    def batch(self) -> int:
        """Replicates that are fitted at once."""
        return power_of_two(
            min(self.leaf, self._batch_room / self._scratch if self._model else 32 / self.cells)
        )

    @property
    def _batch_room(self) -> int:
        """Descent loops in Python over steps, and needs long batches more than it needs the cache."""
        return 2**24 if self._model and isinstance(self._model.solver, Descent) else 5 * 2**20

    @cached_property
    def _coordinates(self) -> int:
        return (sum(self.sizes) if self.projected else self.test_size * len(self.sizes)) * len(
            self.settings.grid.lam
        )

    @cached_property
    def _curve(self) -> int:
        return CURVE_POINTS if self.domain.dimension == 1 else 0

    @cached_property
    def _terms(self) -> int:
        return (max(self.sizes) + 1) * self.settings.keep.coefficients

    @cached_property
    def _held(self) -> int:
        """Numbers per replicate that wait for the leaf's summary."""
        keep = self.settings.keep
        per_cell = 4 + self._terms + len(keep.integration_orders) + (self._curve if self.groups else 0)
        return self._coordinates * (1 + keep.variance_sources) + self.cells * per_cell

    @cached_property
    def _scratch(self) -> int:
        """Numbers per replicate while it is fitted."""
        m, terms, lams, model = (
            self.domain.sample_size,
            max(self.sizes),
            len(self.settings.grid.lam),
            self._model,
        )
        data = m * (3 * self.domain.dimension * (not self.fixed_inputs) + 4)
        if model is None:
            return data + 2 * self.cells * m
        if isinstance(model.basis, Network):
            return (
                data + 2 * (self.cells * m + lams * sum(self.sizes)) + 4 * lams * m * self.domain.degrees[-1]
            )
        plain = model.linear_in_labels and model.weights is None and model.penalty.kind == "ridge"
        iterative = model.solver.kind == "direct" and not model.linear_in_labels
        own_design = (
            not (self.fixed_inputs and model.basis.shared)
            or iterative
            or isinstance(model.solver, Stochastic)
        )
        design = m * terms * own_design * (4 if terms <= m or not plain else 1 + 2 * model.constant)
        square = terms**2 * (12 if iterative else 4 if model.penalty.kind == "tikhonov" else 0)
        return data + design + square + 2 * lams * sum(self.sizes) + (0 if plain else 2 * self.cells * m)

    @cached_property
    def _summary(self) -> int:
        lams = len(self.settings.grid.lam)
        clouds = (
            self._coordinates * self.groups if self.groups else lams * sum(p * (p + 2) for p in self.sizes)
        )
        return clouds + 2 * (self._held - self._coordinates) + 8 * self.cells

    def kept_bytes(self, replicates: int) -> int:
        return (
            8
            * self.cells
            * (3 + self._terms)
            * min(replicates, max(self.settings.keep.replicates, WITNESSES))
        )

    def result_bytes(self, replicates: int) -> int:
        return self.kept_bytes(replicates) + 8 * self.cells * (24 + 2 * self._curve + 2 * self._terms)

    @property
    def summary_bytes(self) -> int:
        return 8 * self._summary

    @cached_property
    def task_bytes(self) -> int:
        m, terms, lams = self.domain.sample_size, max(self.sizes), len(self.settings.grid.lam)
        test = self.test_size * (self.domain.dimension + 6) + self.projected * 4 * terms * min(
            self.test_size, 3 * terms
        )
        factors = min(m, terms) ** 2 * (4 + min(lams, 12)) + self.fixed_inputs * 3 * m * terms
        return 8 * (
            2 * self.leaf * self._held + self.batch * self._scratch + 4 * self._summary + test + factors
        )

    @cached_property
    def seconds(self) -> float:
        """For one replicate."""
        m, terms, lams = self.domain.sample_size, max(self.sizes), len(self.settings.grid.lam)
        if self._model is None:
            return self.cells * (1e-3 + (20 * m * self.domain.dimension + self.test_size) * 2e-8)
        if self.projected:
            scoring = 2 * lams * sum(p * p for p in self.sizes) * self.flop
        else:
            own = (
                0
                if self._model.basis.shared
                else (terms if self._model.basis.nests else lams * sum(self.sizes))
            )
            scoring = self.test_size * (2 * lams * sum(self.sizes) * self.flop + 3 * own * _PASS)
        scoring += (
            4 * self._held + 10 * self.cells * self.test_size * len(self.settings.keep.integration_orders)
        ) * _PASS
        drawing = m * (self.domain.dimension + 3) * 10 * _PASS
        return drawing + (scoring + self._fitting(self._model)) * (1 + self.settings.keep.variance_sources)

    def _fitting(self, model: Model) -> float:
        m, lams = self.domain.sample_size, len(self.settings.grid.lam)
        if isinstance(model.solver, Descent):
            steps = -(-m // model.solver.batch_size) if isinstance(model.solver, Stochastic) else 1
            per_epoch = lams * sum(self.sizes) * (m + steps) * _PASS + len(self.sizes) * steps * _CALL / 20
            return model.solver.epochs * per_epoch * (3 if isinstance(model.basis, Network) else 1)
        if not model.linear_in_labels:
            return lams * sum(5 * (4 * _CALL + 20 * p * min(m, p) ** 2 * self.flop) for p in self.sizes)
        if self.fixed_inputs and model.basis.shared:
            return (4 * m * max(self.sizes) + 6 * lams * sum(p * min(m, p) for p in self.sizes)) * self.flop
        total = 0.0
        for sizes in [self.sizes] if model.basis.nests else [[p] for p in self.sizes]:
            narrow = max([p for p in sizes if p <= max(m, 28)], default=0)
            total += m * sizes[-1] * (3 * _PASS + 2 * min(m, sizes[-1]) * self.flop) + _CALL
            total += lams * narrow**2 * (min(narrow, 40) * _PASS / 2 + narrow * self.flop)
            total += sum(p > narrow for p in sizes) * (lams + 1) * (4 * _CALL + m**3 * self.flop / 2)
        return total
