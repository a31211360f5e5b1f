"""Whether a plan may be written to a store, given what the store holds."""

import json
from dataclasses import replace

import xarray as xr

from biasvar.errors import DamagedStoreError, InputError
from biasvar.jobs import spot_check
from biasvar.runtime import provenance
from biasvar.store import extension, rebuild
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import Checkpoints
from biasvar.store.folder import Folder
from biasvar.store.manifest import Manifest
from biasvar.study.plan import Plan


def new_manifest(plan: Plan) -> Manifest:
    units = [unit.fingerprint for unit in plan.units]
    return Manifest(
        plan.document,
        plan.table_digest,
        provenance.environment()["streams"],
        units,
        plan.stages()[0],
    )


def admit(plan: Plan, folder: Folder, *, overwrite: bool) -> Manifest | None:
    """What the folder holds, provided that the plan may be written there."""
    try:
        stored = manifests.find(folder)
    except DamagedStoreError:
        stored = _salvage(plan, folder, overwrite=overwrite)
    if stored is None or overwrite:
        return stored
    checkpoints = Checkpoints(folder)
    finished = max(stored.published_replicates, checkpoints.reach(stored.units))
    if not finished:
        return stored
    conflict = extension.conflict(stored.study, stored.table_digest, finished, plan)
    if conflict and stored.files is None and (published := manifests.published_study(folder)):
        # An extension that was begun and given up must not bar the way back. Its checkpoints stay.
        finished = max(
            stored.published_replicates, checkpoints.reach(unit.fingerprint for unit in plan.units)
        )
        if not extension.conflict(published, stored.table_digest, finished, plan):
            stored, conflict = replace(stored, study=published), None
    if not conflict:
        spot_check.require_same_streams(folder, stored)
        conflict = spot_check.object_conflict(plan, checkpoints, stored) if plan.has_objects else None
    if conflict:
        raise InputError(f"{folder} was computed with {conflict}. Choose another store, or pass --overwrite.")
    return stored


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
            "or pass --overwrite."
        )
    ds = xr.open_zarr(str(folder), chunks=None)
    table = rebuild.table_of(ds)
    return replace(
        salvaged,
        study=rebuild.study_of(ds),
        table_digest=table.digest if table else None,
        environments=json.loads(attributes["provenance"])["computed_with"],
        arrays=sorted(map(str, ds.variables)),
        published_replicates=int(ds["n_replicates"].max()),
    )
