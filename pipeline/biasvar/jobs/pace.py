"""How long a study's fits really take, from one fit at each of a few sample sizes."""

import time
from dataclasses import replace

import numpy as np

from biasvar.models.troubles import collecting
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.threads import one_thread
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Plan

LONGEST_TRIAL = 0.5
"""Seconds. Larger sample sizes are then estimated, so that the answer comes early."""


def measured(plan: Plan, checkpoints: Checkpoints) -> Plan:
    """The plan with the measured time of each unit, but for models whose work is all stored."""
    sizes, units = plan.settings.grid.sample_size, []
    for start in range(0, len(plan.units), len(sizes)):
        own = plan.units[start : start + len(sizes)]
        if any(checkpoints.finished(unit.fingerprint) < plan.stages()[0] for unit in own):
            with one_thread(), collecting(), np.errstate(all="ignore"):
                seconds = _seconds(own[0].experiment.fresh(), sizes)
            own = [replace(unit, measured_seconds=taken) for unit, taken in zip(own, seconds, strict=True)]
        units += own
    return replace(plan, units=units)


def _seconds(experiment: Experiment, sizes: list[int]) -> list[float]:
    """For one replicate on all folds."""
    fold, found = experiment.folds[0], []
    learner = fold.learner()

    def timed(size: int) -> float:
        start = time.perf_counter()
        learner.fit(fold.source.sample(size, range(1))).predict(fold.source.holdout.x[None])
        return time.perf_counter() - start

    for size in sizes:
        found.append(timed(size))
        if len(found) == 1 and found[0] < LONGEST_TRIAL:
            found[0] = timed(size)  # The first call also paid for imports and set-up.
        if found[-1] > LONGEST_TRIAL:
            break
    last = len(found) - 1
    # Time grows with a power of the sample size, which is rarely below 1 where fits are slow.
    growth = np.log(found[-1] / found[-2]) / np.log(sizes[last] / sizes[last - 1]) if last else 1
    found += [found[-1] * (size / sizes[last]) ** float(np.clip(growth, 1, 3)) for size in sizes[last + 1 :]]
    return [len(experiment.folds) * seconds for seconds in found]
