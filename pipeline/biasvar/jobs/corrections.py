"""Faults of earlier releases that may have left wrong numbers in a store."""

from collections.abc import Iterable

from biasvar.formats import FORMAT_VERSION
from biasvar.models.model import Correction
from biasvar.stats.uncertainty import has_large_group
from biasvar.store import manifest as manifests
from biasvar.store.folder import Folder
from biasvar.study.experiment import Experiment

RELEASE = "an earlier release of biasvar"
_LARGE_GROUP = Correction(3, "standard errors were too small where one group holds a large share of the rows")


def since(folder: Folder, experiments: Iterable[Experiment]) -> list[str]:
    """Those that could have touched these experiments, given the format in which the store was published."""
    version = _version(folder)
    if version == FORMAT_VERSION:
        return []
    experiments = list(experiments)
    corrections = [each for own in experiments for each in own.model.corrections(own.axes)]
    corrections += [_LARGE_GROUP] if needs_new_errors(folder, experiments[0]) else []
    return sorted({fault for last_format, fault in corrections if version <= last_format})


def needs_new_errors(folder: Folder, experiment: Experiment) -> bool:
    """Whether the standard errors have been corrected since. The checkpoints give the right ones."""
    if (
        _version(folder) > _LARGE_GROUP.last_format
        or experiment.table is None
        or experiment.table.groups is None
    ):
        return False
    subject = experiment.recorders(experiment.settings.grid.sample_size[0]).loss.subject
    return has_large_group(subject.holdout.block_sizes)


def _version(folder: Folder) -> int:
    return int(manifests.published_attributes(folder).get("format_version", FORMAT_VERSION))
