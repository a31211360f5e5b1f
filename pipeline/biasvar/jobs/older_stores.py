"""What earlier releases did otherwise: defaults that have changed, and faults that left wrong numbers."""

import warnings
from collections.abc import Iterable
from typing import Any

from biasvar.errors import BiasvarWarning, DamagedStoreError
from biasvar.formats import FORMAT_VERSION
from biasvar.models.model import Correction
from biasvar.settings.document import Document, assign
from biasvar.stats.uncertainty import has_large_group
from biasvar.store import manifest as manifests
from biasvar.store.folder import Folder
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Plan
from biasvar.terminal import overwriting

RELEASE = "an earlier release of biasvar"
_LARGE_GROUP = Correction(3, "standard errors were too small where one group holds a large share of the rows")


def with_stored_defaults(plan: Plan, folder: Folder) -> Plan:
    """A stored study keeps what it was computed with, where a default has changed since."""
    try:
        stored = manifests.find(folder)
    except DamagedStoreError:
        return plan
    if stored is None or plan.table is None:
        return plan
    study, table, kept = plan.live_document, plan.table, []
    if plan.read_as_released and stored.table_digest != table.digest:
        with warnings.catch_warnings(action="ignore"):
            released = plan.read_as_released()
        if released and released.digest == stored.table_digest:
            table = released
            kept.append(f"the row counter {table.names[0]} as an input, so it stays one there")
    if "row_order" in stored.study.get("data", {}) and "row_order" not in study["data"]:
        study = assign(study, "data.row_order", stored.study["data"]["row_order"])
        kept.append("training rows in the order of their draw, not the table's, so they stay so there")
    for text in kept:
        remedy = f"To change that, choose another store, or pass {overwriting()}."
        warnings.warn(f"{folder} was computed with {text}. {remedy}", BiasvarWarning, 2)
    older = [
        keys
        for keys in plan.newer_defaults
        if (own := _at(stored.study, keys[0])) is None or (len(keys) == 1 and own != _at(study, keys[0]))
    ]
    for key in (key for keys in older for key in keys):
        section, name = key.split(".")
        study = study | {section: {own: value for own, value in study[section].items() if own != name}}
        if (value := _at(stored.study, key)) is not None:
            study = assign(study, key, value)
    return Plan.of(study, plan.origin, table).like(plan) if kept or older else plan


def _at(study: Document, key: str) -> Any:
    section, name = key.split(".")
    return study.get(section, {}).get(name)


def corrections(folder: Folder, experiments: Iterable[Experiment]) -> list[str]:
    """The faults that could have touched these experiments, given the store's published format."""
    version = _version(folder)
    if version == FORMAT_VERSION:
        return []
    experiments = list(experiments)
    faults = [each for own in experiments for each in own.model.corrections(own.axes)]
    faults += [_LARGE_GROUP] if needs_new_errors(folder, experiments[0]) else []
    return sorted({fault for last_format, fault in faults if version <= last_format})


def needs_new_errors(folder: Folder, experiment: Experiment) -> bool:
    """Whether the standard errors have been corrected since. The checkpoints give the right ones."""
    if (
        _version(folder) > _LARGE_GROUP.last_format
        or experiment.table is None
        or experiment.table.groups is None
    ):
        return False
    subject = experiment.recorders(experiment.settings.grid.sample_size[0]).subject
    return has_large_group(subject.holdout.blocks.weights)


def _version(folder: Folder) -> int:
    return int(manifests.published_attributes(folder).get("format_version", FORMAT_VERSION))
