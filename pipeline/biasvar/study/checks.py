"""Refuse, before any work, settings that are each valid but make no sense together or with the data."""

from dataclasses import replace

import numpy as np

from biasvar.data.table import Table
from biasvar.recorders.noise import REPEATS
from biasvar.settings.section import SettingError
from biasvar.stats.uncertainty import FEWEST_FOLDS
from biasvar.study.experiment import Experiment
from biasvar.study.noise import by_row
from biasvar.study.schema import Settings


def check_settings(experiment: Experiment) -> None:
    sizes = experiment.settings.grid.sample_size
    largest = max(set(sizes) - experiment.settings.grid.shares.keys(), default=0)
    is_one_pair = experiment.source.paired and experiment.settings.grid.most_replicates < 4
    if is_one_pair and len(experiment.sources) < FEWEST_FOLDS:
        raise SettingError(
            "grid.replicates", f"must be at least 4, unless there are {FEWEST_FOLDS} or more folds."
        )
    for source in experiment.sources:
        source.check(largest, takes_missing=experiment.model.takes_missing)
    for size in sorted({sizes[0], sizes[-1]}):
        recorders = experiment.recorders(size)
        experiment.model.check(recorders.subject.setup)
        for recorder in recorders:
            recorder.check()


def check_noise(settings: Settings, table: Table | None) -> None:
    if table and getattr(settings.keep, "noise", None) == REPEATS:
        by_row(REPEATS, table)


def check_outputs(experiments: list[Experiment]) -> None:
    if len({len(experiment.source.targets) for experiment in experiments}) > 1:
        raise SettingError("vary", "changes the number of outputs. Run a study for each number.")


def check_values(experiment: Experiment) -> None:
    """Evaluate the formulas where they will be used. Each raises if it is not finite there."""
    source = experiment.source
    samples = source.examples(experiment.settings.grid.sample_size)
    if not all(sample.weights_or_ones.any(axis=-1).all() for sample in samples):
        raise SettingError("model.weights", "is zero at every training point. Give some point a weight.")
    for x in (source.holdout.x[None], *(sample.x for sample in samples)):
        experiment.model.check_values(experiment.folds[0].setup, x[:, :100_000])


def try_out(experiment: Experiment, size: int) -> None:
    """A few real fits, on the first replicate of a sample size."""
    subject = experiment.recorders(size).subject
    sample, holdout = subject.source.sample(subject.sample_size, range(1)), subject.source.holdout
    labels = subject.source.known_labels(sample)
    with np.errstate(all="ignore"):
        experiment.model.try_out(replace(subject.setup, prefetched=(holdout.x,)), sample, labels)
        if subject.loss.log_link:
            predictions = np.array(subject.folds[0].learner().fit(sample).predict(holdout.x[None]))
            if objection := subject.loss.objection(predictions):
                raise SettingError("model", objection)


def try_out_reference(experiment: Experiment, size: int) -> None:
    """On a few hundred of its rows."""
    subject = experiment.recorders(size).subject
    sample = subject.source.sample(size, range(1)).thinned(300)
    with np.errstate(all="ignore"):
        experiment.model.try_out(subject.setup, sample, subject.source.known_labels(sample))
