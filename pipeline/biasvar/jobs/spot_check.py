"""Recompute a few replicates and hold them against the values that a store kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from biasvar.analysis.agreement import FLOOR, TOLERANCE, relative_gaps
from biasvar.errors import StoppedError
from biasvar.recorders.moments import Summary
from biasvar.recorders.sweep import WITNESSES
from biasvar.runtime import provenance
from biasvar.runtime.tasks import one_thread
from biasvar.store.checkpoints import Checkpoints
from biasvar.store.folder import Folder
from biasvar.store.manifest import Manifest, published_study
from biasvar.store.rebuild import replan
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Plan, Unit

BUDGET_SECONDS = 5.0


class Spot(NamedTuple):
    sample_size: int
    replicates: range
    fits: int
    gap: float
    """The largest difference, in units of the cell's expected error."""


def require_same_streams(folder: Folder, manifest: Manifest) -> None:
    own = provenance.environment()
    if manifest.streams != own["streams"]:
        used = manifest.environments[0]["numpy"] if manifest.environments else "of the first run"
        raise StoppedError(
            f"NumPy {own['numpy']} draws other random numbers than NumPy {used}, which made {folder}. "
            "Install that version."
        )


def spots(plan: Plan, checkpoints: Checkpoints) -> Iterator[Spot]:
    """The first and the last batch of kept replicates, in as many units as fit the budget."""
    kept = max(plan.settings.keep.replicates, WITNESSES)
    started = {unit.fingerprint: unit for unit in plan.units if checkpoints.holding(unit.fingerprint, kept)}
    cost = sum(2 * unit.shape.seconds * unit.shape.batch for unit in started.values())
    chosen = list(started)[:: max(1, round(cost / BUDGET_SECONDS))]
    for experiment, unit in plan.walk():
        if unit.fingerprint in chosen:
            pieces, batch = checkpoints.holding(unit.fingerprint, kept), unit.shape.batch
            last = (min(kept, pieces[-1].stop) - 1 - pieces[-1].start) // batch * batch
            for piece, start in dict.fromkeys([(pieces[0], 0), (pieces[-1], last)]):
                # Whole batches, as in the run, since the shape of a matrix product changes its last bits.
                summary = checkpoints.read(unit.fingerprint, piece)
                yield _spot(experiment, unit, summary, piece[start : start + batch], start)


def _spot(experiment: Experiment, unit: Unit, summary: Summary, replicates: range, offset: int) -> Spot:
    with one_thread():
        found = experiment.sweep(unit.sample_size).measure(replicates)
    holdout = experiment.source.holdout
    scale = (
        np.nan_to_num(summary["risk"].mean)[..., None] + holdout.noise + FLOOR * np.mean(holdout.labels**2)
    )
    sound = (summary["n_inaccurate"].value == 0) & ~found["n_inaccurate"].any(axis=-1)
    gap = 0.0
    for name in ("risk", "train_error", "test_error"):
        stored = summary[f"replicate_{name}"].value[..., offset : offset + len(replicates)]
        gaps = relative_gaps(stored, found[name][..., : stored.shape[-1]], np.fmax(scale, stored))
        gap = max(gap, float(gaps[sound].max(initial=0)))
    return Spot(unit.sample_size, replicates[: stored.shape[-1]], stored[sound].size, gap)


def object_conflict(plan: Plan, checkpoints: Checkpoints, stored: Manifest) -> str | None:
    """A name cannot tell two Python objects apart, but the numbers that they give can."""
    for unit, piece in checkpoints.damaged():
        checkpoints.pieces[unit].discard(piece)
    studies = [stored.study, *filter(None, [published_study(checkpoints.folder)])]
    for study in studies:
        if gaps := [spot.gap for spot in spots(replan(study, plan), checkpoints)]:
            return (
                None
                if max(gaps) <= TOLERANCE
                else "Python objects that give other numbers than the ones in this study"
            )
    return "Python objects, and lacks the kept replicates that would show whether these are the same"
