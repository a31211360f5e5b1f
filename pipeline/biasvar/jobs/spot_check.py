"""Recompute a few replicates and hold them against the values that a store kept."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.engine.sweep import Sweep
from biasvar.errors import StoppedError
from biasvar.jobs.agreement import FLOOR, TOLERANCE, relative_gaps
from biasvar.linalg.kernel.library import NUMPY
from biasvar.recorders.errors import PER_FIT
from biasvar.recorders.recorder import WITNESSES, Measurements
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.threads import one_thread
from biasvar.stats.moments import Summary
from biasvar.store.folder import Folder
from biasvar.store.manifest import Manifest
from biasvar.study.plan import Plan, Unit

BUDGET_SECONDS = 5.0

AMPLIFICATION_MARGIN = 1e4
"""Another machine's rounding may move a result this many times as far as rounding the labels does."""


class Spot(NamedTuple):
    unit: Unit
    replicates: range
    fits: int
    gap: float
    """The largest difference, in units of the cell's expected error."""
    not_compared: Mask
    """Cells, as (row, column), with fits that are inaccurate or that rounding decides."""


def require_same_streams(folder: Folder, manifest: Manifest) -> None:
    own = provenance.environment()
    if manifest.streams != own["streams"]:
        used = manifest.environments[0]["numpy"] if manifest.environments else "of the first run"
        raise StoppedError(
            f"NumPy {own['numpy']} draws other random numbers than NumPy {used}, which made {folder}. "
            "Install that version."
        )


def rounds_differently(manifest: Manifest, plan: Plan) -> bool:
    """Only then is amplified rounding an excuse. In the store's own environment the bits must come back."""
    if any(provenance.rounds_differently(own, provenance.environment()) for own in manifest.environments):
        return True
    # A store that names no backend was computed in NumPy.
    backends = {own["backend"] for own in manifest.environments if "backend" in own} or {NUMPY}
    kernels = (replace(unit.workload, compiled=True).kernel for unit in plan.units)
    return backends != {plan.backend} and any(own and own.first < manifest.replicates for own in kernels)


def spots(plan: Plan, checkpoints: Checkpoints, manifest: Manifest) -> Iterator[Spot]:
    """The first and the last batch of kept replicates, in as many units of each model as fit the budget.

    A model's first and last unit are always among them. An edit may show only at a large sample size.
    """
    kept = max(plan.settings.keep.replicates, WITNESSES)
    started = [unit for unit in plan.distinct_units if checkpoints.holding(unit.fingerprint, kept)]
    if started and started[0] is plan.reference:
        yield _of_reference(started.pop(0), checkpoints)
    cost = sum(2 * unit.workload.seconds * unit.workload.batch for unit in started)
    stride, chosen = max(1, round(cost / BUDGET_SECONDS)), set[int]()
    for _, of_model in groupby(started, lambda unit: unit.experiment.name):
        units = list(of_model)
        chosen.update(map(id, [*units[::stride], units[-1]]))
    for experiment, unit in plan.walk():
        if id(unit) in chosen:
            pieces, batch = checkpoints.holding(unit.fingerprint, kept), unit.workload.batch
            last = (min(kept, pieces[-1].stop) - 1 - pieces[-1].start) // batch * batch
            for piece, start in dict.fromkeys([(pieces[0], 0), (pieces[-1], last)]):
                # Whole batches, as in the run, since the shape of a matrix product changes its last bits.
                summary, replicates = checkpoints.read(unit.fingerprint, piece), piece[start : start + batch]
                with one_thread():
                    sweep = experiment.sweep(unit.sample_size)
                    spot = _spot(
                        sweep, unit, summary, replicates, start, lenient=rounds_differently(manifest, plan)
                    )
                yield spot


def _of_reference(unit: Unit, checkpoints: Checkpoints) -> Spot:
    """On the first fold."""
    stored = checkpoints.read(unit.fingerprint, checkpoints.holding(unit.fingerprint, 1)[0])["losses"].value
    sweep: Any = unit.experiment.fresh().sweep(unit.sample_size)
    with one_thread():
        again = sweep.losses(sweep.subject.folds[0])
    own = stored[: len(again), 0]
    scale = np.fmax(own, own.mean() + FLOOR * sweep.subject.holdout.label_mean_square)
    return Spot(unit, range(1), 1, float(relative_gaps(own, again, scale).max()), np.zeros((1, 1), bool))


def _spot(
    sweep: Sweep, unit: Unit, summary: Summary, replicates: range, offset: int, *, lenient: bool
) -> Spot:
    stored = np.array(
        [summary[f"replicate_{name}"].value[..., offset : offset + len(replicates)] for name in PER_FIT]
    )
    found, holdout = sweep.measure(replicates), sweep.subject.holdout
    scale = np.nan_to_num(summary["risk"].mean)[..., None] + holdout.noise + FLOOR * holdout.label_mean_square

    def per_fit(measured: Measurements) -> Array:
        return np.array([measured[name][..., : stored.shape[-1]] for name in PER_FIT])

    def gaps_to(other: Array) -> Array:
        """(row, column, replicate)"""
        return np.asarray(relative_gaps(other, per_fit(found), np.fmax(scale, other)).max(axis=0))

    gaps = gaps_to(stored)
    # An edited scorer or statistic changes no error.
    for name in found.keys() & {"score", "statistic"}:
        values = summary[f"replicate_{name}"].value[..., offset : offset + len(replicates)]
        again = (found[name].mean(axis=3) if name == "statistic" else found[name])[..., : values.shape[-1]]
        gaps = np.maximum(gaps, relative_gaps(values, again, np.fmax(np.abs(values), 1e-6)).max(axis=2))
    inaccurate = (summary["n_inaccurate"].value > 0) | found["n_inaccurate"].any(axis=-1)
    left_out = np.broadcast_to(inaccurate[..., None], gaps.shape)
    if lenient and (gaps[~left_out] > TOLERANCE).any():
        drift = gaps_to(per_fit(replace(sweep, nudged=True).measure(replicates)))
        left_out = left_out | ((gaps > TOLERANCE) & (gaps <= AMPLIFICATION_MARGIN * drift))
    gap = float(gaps[~left_out].max(initial=0))
    return Spot(
        unit,
        replicates[: stored.shape[-1]],
        int((~left_out).sum()) * len(sweep.subject.folds),
        gap,
        np.asarray(left_out.any(axis=-1)),
    )
