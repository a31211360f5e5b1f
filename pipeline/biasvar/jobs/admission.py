"""Whether a plan may be written to a store, given what the store holds."""

import json
from dataclasses import replace

import xarray as xr

from biasvar.errors import DamagedStoreError, InputError
from biasvar.jobs import older_stores, spot_check
from biasvar.jobs.agreement import TOLERANCE
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.driver import missing
from biasvar.settings.document import Document
from biasvar.settings.section import naming
from biasvar.store import manifest as manifests
from biasvar.store.folder import Folder
from biasvar.store.manifest import Manifest
from biasvar.study import extension
from biasvar.study import stored as stored_study
from biasvar.study.plan import Plan, experiments_of, unit_fingerprint
from biasvar.terminal import overwriting


def new_manifest(plan: Plan) -> Manifest:
    return Manifest(
        study=plan.document,
        table_digest=plan.table_digest,
        streams=provenance.environment()["streams"],
        units=[unit.fingerprint for unit in plan.distinct_units],
        replicates=plan.stages()[0],
    )


def units_of(study: Document, table_digest: str | None) -> dict[str | None, set[str]]:
    """The fingerprints of a stored study's units, by model."""
    settings, experiments = experiments_of(study)
    units: dict[str | None, set[str]] = {}
    for experiment in experiments:
        own = experiment.fingerprint(table_digest)
        units.setdefault(experiment.name, set()).update(
            unit_fingerprint(own, settings.grid.size_key(m)) for m in settings.grid.sample_size
        )
    return units


def admit(
    plan: Plan, folder: Folder, *, overwrite: bool, admitted: Manifest | None = None
) -> Manifest | None:
    """What the folder holds, provided that the plan may be written there. `admitted` needs no new check."""
    try:
        stored = manifests.find(folder)
    except DamagedStoreError:
        stored = _salvage(plan, folder, overwrite=overwrite)
    if stored is None or overwrite:
        return stored
    checkpoints, published = Checkpoints(folder), manifests.published_study(folder)
    finished = max(stored.published_replicates, checkpoints.reach(stored.units))
    if not finished:
        return stored
    worth_keeping = _without_abandoned_models(stored, published, checkpoints, plan)
    conflict = _conflict(worth_keeping, stored.table_digest, finished, plan)
    if conflict and stored.files is None and published:
        # An extension that was begun and given up must not bar the way back. Its checkpoints stay.
        finished = max(
            stored.published_replicates, checkpoints.reach(unit.fingerprint for unit in plan.units)
        )
        if not _conflict(published, stored.table_digest, finished, plan):
            stored, worth_keeping, conflict = replace(stored, study=published), published, None
    if not conflict and stored != admitted:
        spot_check.require_same_streams(folder, stored)
        conflict = _other_numbers(
            plan, checkpoints, stored, [own for own in (worth_keeping, published) if own]
        )
    if conflict:
        raise InputError(
            f"{folder} was computed with {conflict}. Give the same settings as then, choose another store, "
            f"or pass {overwriting()}."
        )
    return stored


def _conflict(study: Document | None, table_digest: str | None, finished: int, plan: Plan) -> str | None:
    if study is None:
        return None
    with naming("the stored study"):
        return extension.conflict(*experiments_of(study), table_digest, finished, plan)


def _without_abandoned_models(
    stored: Manifest, published: Document | None, checkpoints: Checkpoints, plan: Plan
) -> Document | None:
    """A model that never finished, perhaps because it failed, may be changed or dropped."""
    if "models" not in stored.study or stored.files is not None:
        return stored.study
    wanted, units = {unit.fingerprint for unit in plan.units}, units_of(stored.study, stored.table_digest)
    models = {
        name: model
        for name, model in stored.study["models"].items()
        if name in (published or {}).get("models", {})
        or units[name] <= wanted
        or all(checkpoints.finished(unit) >= stored.replicates for unit in units[name])
    }
    return stored.study | {"models": models} if models else None


def _other_numbers(
    plan: Plan, checkpoints: Checkpoints, stored: Manifest, studies: list[Document]
) -> str | None:
    """Neither an object's name nor a version number says whether the fits are the same. Their numbers do."""
    own = provenance.environment() | plan.libraries
    versions = sorted({text for other in stored.environments for text in provenance.differences(other, own)})
    corrected = older_stores.corrections(checkpoints.folder, plan.experiments)
    would_mix = versions and (
        stored.files is None or missing(plan, checkpoints, plan.settings.grid.most_replicates)
    )
    if not (plan.has_objects or would_mix or corrected):
        return None
    for unit, piece in checkpoints.damaged():
        checkpoints.pieces[unit].discard(piece)
    plans = [plan]
    if plan.has_objects:
        plans = [
            Plan.of(stored_study.with_objects_of(study, plan.settings.model_dump()), plan.origin, plan.table)
            for study in studies
        ]
    for earlier in (own.like(plan) for own in plans):
        spots = list(spot_check.spots(earlier, checkpoints, stored))
        if wrong := [spot.unit.experiment for spot in spots if spot.gap > TOLERANCE]:
            if faults := older_stores.corrections(checkpoints.folder, wrong):
                objects = "other Python objects, or with " * plan.has_objects
                return (
                    f"{objects}{older_stores.RELEASE}, whose numbers have been corrected since: "
                    f"{'; '.join(faults)}"
                )
            causes = ["Python objects that give other numbers than the ones in this study"] * plan.has_objects
            causes += [f"software that gives other numbers ({'; '.join(versions)})"] * bool(versions)
            return ", or with ".join(causes)
        if any(spot.unit is not earlier.reference for spot in spots):
            return None
    if plan.has_objects and studies:
        return "Python objects, and lacks the kept replicates that would show whether these are the same"
    return None


def resumes_overwrite(plan: Plan, stored: Manifest) -> bool:
    """Whether the store holds just the start of this very run. A requeued job repeats its `--overwrite`."""
    fresh = new_manifest(plan)
    same = (stored.study, stored.table_digest, stored.streams) == (
        fresh.study,
        fresh.table_digest,
        fresh.streams,
    )
    return same and not (stored.published_replicates or stored.arrays or plan.has_objects)


def _salvage(plan: Plan, folder: Folder, *, overwrite: bool) -> Manifest:
    """A stand-in for a damaged manifest. Checkpoints name their own settings, and the Dataset its study."""
    attributes, salvaged = manifests.published_attributes(folder), new_manifest(plan)
    if "study" not in attributes:
        if not Checkpoints(folder).others(salvaged.units):
            return salvaged
        if overwrite:
            return replace(salvaged, study={})
        raise InputError(
            f"{folder} has a damaged manifest, and holds work on another study. Run that one, "
            f"or pass {overwriting()}."
        )
    ds = xr.open_zarr(str(folder), chunks=None)
    table = stored_study.table_of(ds)
    return replace(
        salvaged,
        study=stored_study.study_of(ds),
        table_digest=table.digest if table else None,
        environments=json.loads(attributes["provenance"])["computed_with"],
        arrays=sorted(map(str, ds.variables)),
        published_replicates=int(ds["n_replicates"].max()),
    )
