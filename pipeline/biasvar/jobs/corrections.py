"""Faults of earlier releases that may have left wrong numbers in a store."""

from collections.abc import Iterable

from biasvar.formats import FORMAT_VERSION
from biasvar.store import manifest as manifests
from biasvar.store.folder import Folder
from biasvar.study.experiment import Experiment

RELEASE = "an earlier release of biasvar"


def since(folder: Folder, experiments: Iterable[Experiment]) -> list[str]:
    """Those that could have touched these experiments, given the format in which the store was published."""
    version = manifests.published_attributes(folder).get("format_version", FORMAT_VERSION)
    if version == FORMAT_VERSION:
        return []
    corrections = (each for own in experiments for each in own.model.corrections(own.axes))
    return sorted({fault for last_format, fault in corrections if version <= last_format})
