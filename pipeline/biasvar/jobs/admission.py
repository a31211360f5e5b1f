"""Whether a plan may be written to a store, given what the store holds."""

import json
from dataclasses import replace

import xarray as xr

from biasvar.errors import DamagedStoreError, InputError
from biasvar.jobs import spot_check
from biasvar.store import extension, provenance, rebuild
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
        stored = _salvage(plan, folder)
    if stored is None or overwrite:
        return stored
    checkpoints = Checkpoints(folder)
    finished = max(stored.published_replicates, checkpoints.reach())
    if not finished:
        return stored
    conflict = extension.conflict(stored.study, stored.table_digest, finished, plan)
    if not conflict:
        spot_check.require_same_streams(folder, stored)
        if plan.has_objects and not spot_check.objects_agree(plan, checkpoints, stored):
            conflict = "Python objects that give other numbers than the ones in this study"
    if conflict:
        raise InputError(f"{folder} was computed with {conflict}. Choose another store, or pass --overwrite.")
    return stored


def _salvage(plan: Plan, folder: Folder) -> Manifest:
    """A stand-in for a damaged manifest. Checkpoints name their own settings, and the Dataset its study."""
    attributes, salvaged = manifests.published_attributes(folder), new_manifest(plan)
    if "study" not in attributes:
        return salvaged
    ds = xr.open_zarr(str(folder), chunks=None)
    table = rebuild.table_of(ds)
    return replace(
        salvaged,
        study=rebuild.study_of(ds),
        table_digest=table.digest if table else None,
        environments=json.loads(attributes["provenance"])["computed_with"],
        arrays=sorted(map(str, ds.variables)),
    )
