"""Faults of earlier releases that may have left wrong numbers in a store."""

from collections.abc import Iterable

from biasvar.store import manifest as manifests
from biasvar.store.folder import Folder
from biasvar.study.experiment import Experiment

RELEASE = "biasvar 0.1.0"
_ITS_LAST_FORMAT = 2


def since(folder: Folder, experiments: Iterable[Experiment]) -> list[str]:
    """Those that could have touched these experiments, if that release published the store."""
    if manifests.published_attributes(folder).get("format_version", _ITS_LAST_FORMAT + 1) > _ITS_LAST_FORMAT:
        return []
    return sorted({fault for experiment in experiments for fault in experiment.model.corrections()})
