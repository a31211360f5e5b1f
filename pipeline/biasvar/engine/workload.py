"""How large the work at one sample size is, and how it is cut up.

Nothing here looks at the machine or the number of replicates: the cuts decide the last bits of results.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from biasvar.engine.sweep import KernelUse, Recorders
from biasvar.engine.tree import Tree, power_of_two
from biasvar.linalg.kernel import MOST_LANES
from biasvar.models.setup import PASS, Cost
from biasvar.recorders.recorder import WITNESSES, Load
from biasvar.recorders.subject import Subject

HEAD_START_SECONDS = 0.5
"""Work that the kernel could speed up is not worth its loading below this. At 0, it takes over at once.

The fused kernel gains more, and takes over after a quarter of it. Its leaves grow only after the whole.
"""

FUSED_GAIN = 6
"""About how many times as fast the fused kernel is. Only a forecast measures it."""


@dataclass(frozen=True)
class Workload:
    subject: Subject
    load: Load
    """Of all recorders together."""
    compiled: bool = False
    """Whether the compiled kernel may be used."""
    fusable: bool = False
    """Whether that can take all the statistics."""
    flop: float | None = None
    """The machine's own seconds for an operation in a matrix product, in a forecast."""

    @classmethod
    def of(cls, recorders: Recorders, *, compiled: bool = False) -> "Workload":
        loads = [recorder.load() for recorder in recorders]
        subject = recorders.subject
        plain = subject.replicate_groups is None and not subject.setup.ragged
        fusable = plain and all(recorder.fusable for recorder in recorders)
        return cls(subject, Load(*map(sum, zip(*loads, strict=True))), compiled, fusable)

    @property
    def cells(self) -> int:
        return self.subject.cells

    @property
    def fits(self) -> int:
        """For one replicate, not counting those that recorders ask for."""
        return self.cells * len(self.subject.folds)

    @cached_property
    def _cost(self) -> Cost:
        setup = self.subject.setup
        return self.subject.model.whole_cost(replace(setup, flop=self.flop or setup.flop))

    @cached_property
    def leaf(self) -> int:
        """Replicates that are summarised in one piece."""
        # Small enough to stay in cache, unless merging its summary would then cost more than making it.
        held, groups = self.load.held, self.subject.replicate_groups or 16
        room = max(2**21 / held, min(4 * groups, 2**24 / held))
        brief = 0.02 if self._cost.opaque else 0.5
        time = min(max(brief, 1000 * self.load.summary * PASS), 2) / self.seconds
        vectorised = 1024 if self._cost.loops_in_python else 1
        leaf = power_of_two(min(4096, room, max(time, min(vectorised, 5 / self.seconds))))
        return max(leaf, 2 if self.subject.paired else 1)

    @cached_property
    def kernel(self) -> KernelUse | None:
        """It is chosen by a replicate's number, so that no extension changes the bits of earlier ones."""
        subject, setup = self.subject, self.subject.setup
        largest = max(subject.n_params or [0])
        if not self.compiled or setup.ragged:
            return None
        if not subject.model.suits_kernel(setup, singly=not self.fusable and self.batch == 1):
            return None
        kept = max(subject.keep["replicates"], WITNESSES)
        return KernelUse(
            first=self._reached_in(HEAD_START_SECONDS / (4 if self.fusable else 1)),
            fused_from=math.ceil(kept / self.batch) * self.batch if self.fusable else math.inf,
            fused_batch=max(MOST_LANES, power_of_two(min(4096, 2**24 / (self._fused_room + largest**2)))),
            piece=self.leaf,
        )

    @property
    def _fused_room(self) -> int:
        """Numbers for one replicate's draws and triangles."""
        setup = self.subject.setup
        return 16 * setup.sample_size * setup.dimension + sum(
            (size + 4) ** 2 for size in self.subject.n_params or ()
        )

    def _reached_in(self, seconds: float) -> int:
        """A replicate that begins a leaf, after about so much work that the kernel could have sped up."""
        fitting = len(self.subject.folds) * self._cost.fit_seconds * (1 + self.load.refits)
        count = seconds / (self.seconds if self.fusable else fitting)
        return max(self.leaf, power_of_two(count)) if seconds else 0

    def by_speed(self, replicates: range) -> tuple[range, range]:
        """Those that take about NumPy's time, and the later ones, which the kernel speeds up."""
        if self.kernel is None:
            return replicates, replicates[:0]
        edge = max(self.kernel.first, int(self.kernel.fused_from) if self.fusable else 0)
        count = max(0, edge - replicates.start)
        return replicates[:count], replicates[count:]

    def effort(self, replicates: range) -> float:
        """How many replicates NumPy would fit in the time that these take."""
        slow, fast = self.by_speed(replicates)
        # With more terms than points, most replicates need care.
        fused = self.fusable and max(self.subject.n_params or [0]) <= self.subject.sample_size
        return len(slow) + len(fast) / (FUSED_GAIN if fused else 1)

    @cached_property
    def tree(self) -> Tree:
        """Blocks are for summaries that weigh on the store. Each costs a rewrite of the kept replicates."""
        kept = self.kept_bytes(self.subject.keep["replicates"] + WITNESSES)
        growth = None
        if self.kernel and self.fusable:
            # The kernel would be done with a usual leaf sooner than NumPy could merge its summary.
            longest = power_of_two(max(8, min(1024, 2**22 / self._fused_room), 1 / self.seconds))
            growth = self._reached_in(HEAD_START_SECONDS), longest
        if self.summary_bytes <= max(2**20, kept / 4):
            return Tree(self.leaf, None, growth)
        seconds = max(1, 400 * (self.summary_bytes + kept) * PASS)
        return Tree(self.leaf, max(self.leaf, power_of_two(seconds / self.seconds)), growth)

    @cached_property
    def batch(self) -> int:
        """Replicates that are fitted at once."""
        room = 2**24 if self._cost.loops_in_python else 5 * 2**20
        if self.subject.folds[0].projected and max(self.subject.n_params or [0]) > 1000:
            room = max(room, 2**23)  # Each batch reads the factor of the test set, which is about as large.
        largest = 1 if self.subject.setup.ragged else self._cost.largest_batch
        if not self.subject.loss.squared_error:
            # A loss works on several copies of a batch's probabilities.
            largest = min(largest, 2**21 / self.subject.coordinates)
        return power_of_two(min(self.leaf, room / max(self._scratch, 1), largest))

    @cached_property
    def _scratch(self) -> int:
        """Numbers per replicate while it is fitted."""
        setup = self.subject.setup
        inputs = 0 if setup.fixed_inputs else 3 * setup.dimension
        return (setup.sample_size * (inputs + 4) + self._cost.scratch) * (1 + self.load.refits // 2)

    def kept_bytes(self, replicates: int) -> int:
        return 8 * self.load.kept * min(replicates, max(self.subject.keep["replicates"], WITNESSES))

    def result_bytes(self, replicates: int) -> int:
        return self.kept_bytes(replicates) + 8 * self.load.result

    @property
    def summary_bytes(self) -> int:
        return 8 * self.load.summary

    @cached_property
    def task_bytes(self) -> int:
        subject, terms = self.subject, max(self.subject.n_params or [0])
        test = subject.test_size * (subject.setup.dimension + 6 * subject.setup.outputs)
        if subject.folds[0].projected:
            test += 4 * terms * min(subject.test_size, 3 * terms)
        working = 2 * self.leaf * self.load.held + self.batch * self._scratch + self._cost.overhead
        if not subject.loss.squared_error:
            # Scoring takes about ten copies of a batch's probabilities, on its training and test points.
            points = subject.setup.sample_size + subject.source.test_size
            working += 10 * self.batch * self.cells * points * subject.setup.outputs
        return 8 * (working + 4 * self.load.summary + test)

    @cached_property
    def seconds(self) -> float:
        """For one replicate, on all folds."""
        subject, setup = self.subject, self.subject.setup
        scoring = subject.test_size * self._cost.predict_seconds
        if subject.folds[0].projected:
            scoring = (
                2 * setup.shape[1] * sum(p * p for p in subject.n_params or ()) * (self.flop or setup.flop)
            )
        scoring += 4 * self.load.held * PASS + self.load.seconds
        folds, drawing = len(subject.folds), setup.sample_size * (setup.dimension + 3) * 10 * PASS
        return folds * drawing + (scoring + folds * self._cost.fit_seconds) * (1 + self.load.refits)
