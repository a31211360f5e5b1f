"""Running sums over the fits of one family, which the kernel adds to without ever handing out a fit."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.linalg.kernel import COEFFICIENTS, LANES, NORM, RISK, TRAIN
from biasvar.linalg.kernel.factors import Layout, Route, padded
from biasvar.linalg.kernel.library import call, vectors

CACHED_BYTES = 2**15 * LANES
"""For the triangles and records of the groups that are fitted at one λ before the next."""


class Moments(NamedTuple):
    """Of each fit's coordinates, as `CoMoments` has them. The first axis is λ."""

    mean: Array
    scatter: Array
    skew: Array
    lengths: Array


class Values(NamedTuple):
    mean: Array
    scatter: Array
    peak: Array


class Totals:
    def __init__(
        self, layout: Layout, routes: list[Route], projection: Array, frame: Array, *, coefficients: bool
    ) -> None:
        """`frame` holds the truth, the labels' shift, and by size the floors of risk and test error."""
        self.layout, self.count = layout, 0
        self._routes, self._frame, self._matrices = routes, frame, []
        for route in routes:
            own = projection if route.to_working is None else projection @ route.to_working
            self._matrices.append(layout.embedded(own, route.to_user)[: 1 + coefficients])
        lams, stride = routes[-1].columns.stop, layout.terms + 1
        values = COEFFICIENTS * stride + layout.record if coefficients else NORM * stride
        self._origins = np.zeros((lams, layout.record))
        self._grams = np.zeros((lams, layout.record, padded(layout.terms + 2)))
        self._sums = np.zeros((lams, values, 4))
        groups = max(8, CACHED_BYTES // (8 * LANES * (stride**2 // 2 + layout.record + values)))
        # Odd lengths keep the groups from competing for the same sets of the cache.
        self._scratch = (*layout.scratch(), vectors(groups, layout.record | 1)[:, : layout.record])
        self._values = vectors(groups, values | 1)

    def add(self, triangles: Array, unweighted: Array, live: Mask) -> None:
        """The live replicates among those of some triangles. `unweighted` ones give the training error."""
        if not live.any():
            return
        first_group, anchor = divmod(int(live.argmax()), LANES)
        lanes = vectors(len(triangles))
        lanes.reshape(-1)[: len(live)] = live
        for route, matrices in zip(self._routes, self._matrices, strict=True):
            own = self.layout.along(route, triangles[first_group:])
            plain = own if unweighted is triangles else self.layout.along(route, unweighted[first_group:])
            call(
                "sums.accumulate",
                *(own, plain, lanes[first_group:], -1 if self.count else anchor),
                *(route.penalty, route.strengths, matrices, self._frame, self.layout.starts),
                *(*self._scratch, self._values),
                *(total[route.columns] for total in (self._origins, self._grams, self._sums)),
            )
        self.count += int(live.sum())

    @property
    def finite(self) -> bool:
        """Whether no fit has overflowed."""
        return not self.count or all(np.isfinite(self.values(kind)).all() for kind in (TRAIN, RISK))

    def moments(self, size: int) -> Moments:
        """Move the sums of d, ‖d‖² and their products from the anchor to the mean."""
        own = self._grams[:, self.layout.stretch(size, 2), : size + 1]
        sums, gram = own[:, -1], np.where(np.tri(size + 1, dtype=bool), own[:, :-1], own[:, :-1].mT)
        gram -= sums[:, :, None] * sums[:, None] / self.count
        shift, scatter, with_length = sums[:, :-1] / self.count, gram[:, :-1, :-1], gram[:, -1, :-1]
        # The squared distance from the mean is ‖d‖² − 2 shift·d, and a constant.
        skew = with_length - 2 * np.matvec(scatter, shift)
        lengths = gram[:, -1, -1] - 2 * np.vecdot(shift, with_length + skew)
        mean = self._origins[:, self.layout.stretch(size)] - self._frame[0, :size] + shift
        return Moments(mean, scatter, skew, np.maximum(lengths, 0))

    def values(self, kind: int) -> Values:
        """Each is (size, lam), or for the coefficients (place in a record, lam)."""
        first = kind * (self.layout.terms + 1)
        places = range(self.layout.record) if kind == COEFFICIENTS else self.layout.sizes
        origin, total, squares, peak = self._sums[:, first + np.array(places)].T
        shift = total / self.count
        return Values(origin + shift, np.maximum(squares - total * shift, 0), origin + peak)
