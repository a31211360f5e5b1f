"""Run, resume or extend a study."""

import json
import warnings
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from biasvar.core import estimates
from biasvar.errors import BiasvarWarning, DamagedStoreError, InputError, StoppedError
from biasvar.jobs import spot_check
from biasvar.runtime.driver import Driver, Listener, Silent, missing
from biasvar.runtime.executors import InProcess
from biasvar.runtime.placement import Placement
from biasvar.runtime.tasks import one_thread
from biasvar.store import dataset, extension, lock, provenance, publishing, rebuild
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import Checkpoints, key
from biasvar.store.folder import Folder, LocalFolder, Location, MemoryFolder, RemoteFolder, open_folder
from biasvar.store.manifest import Manifest
from biasvar.study.plan import Plan
from biasvar.study.schema import Precision
from biasvar.study.section import naming
from biasvar.study.study import StudyLike, plan_of


def run(
    study: StudyLike,
    *,
    store: Location | None = None,
    client: Any = None,
    overwrite: bool = False,
    wait: float | None = None,
) -> xr.Dataset:
    """Run a study and return its results. A `store` keeps them, and is resumed or extended.

    Tasks go to `client`, else to the active Dask client, else they run in this process. `wait` is how many
    seconds a client may be without workers. `overwrite` discards what the store holds.
    """
    return run_plan(plan_of(study), store, Placement.for_python(client, wait), Silent(), overwrite=overwrite)


def load(store: Location) -> xr.Dataset:
    """The results in a store, read whole and checked. An unfinished or damaged store is an error."""
    return publishing.load(open_folder(store))


def run_plan(
    plan: Plan, store: Location | None, placement: Placement, listener: Listener, *, overwrite: bool = False
) -> xr.Dataset:
    with naming(plan.origin):
        placement.check(plan)
        if store is None:
            return _Run(plan, MemoryFolder(), new_manifest(plan), listener).compute(placement)
        folder = open_folder(store)
        # Refusals come before the lock, which would leave a file behind, and again under it.
        stored = admit(plan, folder, overwrite=overwrite)
        if not overwrite and (ds := _finished(plan, folder, stored)) is not None:
            listener.note(f"{folder} is complete, and its checksums hold.")
            return ds
        try:
            return _write(plan, folder, placement, listener, overwrite=overwrite)
        except StoppedError as error:
            raise StoppedError(
                f"{error}\nFinished work is kept. Run the same command again to resume."
            ) from error


def _write(
    plan: Plan,
    target: LocalFolder | RemoteFolder,
    placement: Placement,
    listener: Listener,
    *,
    overwrite: bool,
) -> xr.Dataset:
    with lock.writing(target) as folder:
        stored, manifest = admit(plan, folder, overwrite=overwrite), new_manifest(plan)
        if stored and overwrite:
            # In this order a kill leaves the old study, unfinished, and never old work under the new one.
            replace(stored, files=None, published_replicates=0).write(folder)
            publishing.withdraw(folder, stored)
            Checkpoints(folder).keep_only({}, 0)
        elif stored:
            kept = {
                name: getattr(stored, name) for name in ("published_replicates", "environments", "arrays")
            }
            manifest = replace(manifest, **kept)
        job = _Run(plan, folder, manifest, listener)
        ds = job.compute(placement)
        job.checkpoints.keep_only(
            {unit.fingerprint: unit.shape.leaf for unit in plan.units}, job.manifest.replicates
        )
        publishing.publish(folder, job.manifest, ds)
        return ds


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


def _finished(plan: Plan, folder: Folder, stored: Manifest | None) -> xr.Dataset | None:
    if stored is None or stored.files is None or stored.study != plan.document:
        return None
    checkpoints = Checkpoints(folder)
    if missing(plan, checkpoints, stored.replicates) or checkpoints.damaged():
        return None
    try:
        return publishing.load(folder)
    except DamagedStoreError:
        warnings.warn(
            f"The Dataset in {folder} is damaged. It is rebuilt from the checkpoints.", BiasvarWarning, 2
        )
    return None


class _Run:
    def __init__(self, plan: Plan, folder: Folder, manifest: Manifest, listener: Listener) -> None:
        self.plan, self.folder, self.manifest, self.listener = plan, folder, manifest, listener
        self.checkpoints = Checkpoints(folder)

    def compute(self, placement: Placement) -> xr.Dataset:
        plan, checkpoints = self.plan, self.checkpoints
        stages = plan.stages(at_least=max(self.manifest.published_replicates, checkpoints.reach()))
        self._record(replicates=stages[0])
        for unit, piece in (damaged := checkpoints.damaged()):
            warnings.warn(
                f"{key(unit, piece)} in {self.folder} is damaged. It is computed again.", BiasvarWarning, 2
            )
        checkpoints.remove(damaged)
        with ExitStack() as stack:
            driver: Driver | None = None
            for total in stages:
                if total != stages[0]:
                    self._record(replicates=total)
                if gaps := missing(plan, checkpoints, total):
                    # Stages grow, so one that is too long for this process may still start a cluster.
                    if driver is None or isinstance(driver.executor, InProcess):
                        driver = stack.enter_context(
                            placement.driver(plan, sum(g.seconds for g in gaps), self.listener)
                        )
                    driver.complete(plan, checkpoints, total, self._saw)
                if total == stages[-1] or self._precise(total):
                    break
        with one_thread():
            return dataset.assemble(
                plan,
                lambda u: checkpoints.total(u.fingerprint, u.shape.leaf, total),
                self.manifest.environments,
            )

    def _precise(self, total: int) -> bool:
        rule = self.plan.settings.grid.replicates
        assert isinstance(rule, Precision)
        for experiment, unit in self.plan.walk():
            summary = self.checkpoints.total(unit.fingerprint, unit.shape.leaf, total)
            with np.errstate(all="ignore"):
                if estimates.imprecise(summary, experiment.source.holdout, rule.rel_sem).any():
                    return False
        return True

    def _record(self, **changes: Any) -> None:
        self.manifest = replace(self.manifest, **changes)
        self.manifest.write(self.folder)

    def _saw(self, environment: dict[str, str]) -> None:
        known = self.manifest.environments
        if environment in known:
            return
        reference = known[0] if known else provenance.environment()
        if differing := provenance.differences(environment, reference):
            text = "; ".join(differing)
            warnings.warn(
                f"Tasks ran in another environment ({text}). Results agree to rounding, not bit for bit.",
                BiasvarWarning,
                2,
            )
        self._record(environments=[*known, environment])
