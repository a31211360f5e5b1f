"""Run, resume or extend a study."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cautions import undefined_values
from biasvar.errors import BiasvarWarning, DamagedStoreError, InputError, StoppedError
from biasvar.jobs import pace
from biasvar.jobs.admission import admit, new_manifest, resumes_overwrite, units_of, with_stored_inputs
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.driver import Listener, Silent, missing
from biasvar.runtime.placement import Drivers, Placement
from biasvar.runtime.tasks import one_thread
from biasvar.settings.section import SettingError, naming
from biasvar.store import lock, publishing
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import key
from biasvar.store.digest import digest
from biasvar.store.folder import Folder, Location, MemoryFolder, open_folder
from biasvar.store.manifest import FORMAT_VERSION, Manifest
from biasvar.study import checks, result
from biasvar.study.plan import Plan
from biasvar.study.schema import Precision
from biasvar.study.study import StudyLike, plan_of
from biasvar.terminal import duration

LONG_SECONDS = 20.0


class RefusedError(InputError):
    """A model could not be fitted at the smallest sample size."""


def run(
    study: StudyLike,
    *,
    store: Location | None = None,
    client: Any = None,
    overwrite: bool = False,
    wait: float | None = None,
    workers: int | None = None,
    backend: str = "auto",
) -> xr.Dataset:
    """Run a study.

    Parameters
    ----------
    study : path, dict or Study
        What to compute.
    store : path or URL, optional
        A folder that keeps the result. If it holds earlier work, that is resumed or extended.
    client : distributed.Client, optional
        Where tasks run. By default that is the active Dask client, or else this process.
    workers : int, optional
        In place of a client, start a local Dask cluster of so many processes. A script that does this needs
        an ``if __name__ == "__main__":`` guard.
    overwrite : bool
        Discard what the store holds.
    wait : float, optional
        How many seconds a cluster may be without workers.
    backend : {"auto", "numpy"}
        "auto" uses the compiled kernel where it pays, if the extra `fast` is installed.

    Returns
    -------
    xarray.Dataset
        Bias², variance, noise and their standard errors, for each cell of the grid.

    Examples
    --------
    >>> study = {
    ...     "data": {
    ...         "target": "sin(2*pi*x)",
    ...         "inputs": {"kind": "grid", "low": 0, "high": 1},
    ...         "noise": {"kind": "gaussian", "sd": 0.3},
    ...     },
    ...     "grid": {"degree": [1, 3, 9], "sample_size": 20, "replicates": 100},
    ... }
    >>> int(biasvar.run(study)["expected_error"].idxmin("degree").item())
    3
    """
    placement = Placement.for_python(client, wait, workers)
    ds = run_plan(plan_of(study).on_backend(backend), store, placement, Silent(), overwrite=overwrite)
    warn_of_gaps(ds)
    return ds


def warn_of_gaps(ds: xr.Dataset) -> None:
    for caution in undefined_values(ds):
        warnings.warn(caution.text, BiasvarWarning, 3)


def load(store: Location) -> xr.Dataset:
    """Read a store whole, and check it. An unfinished or damaged store is an error.

    Parameters
    ----------
    store : path or URL
        The folder that a run wrote.

    Returns
    -------
    xarray.Dataset
        The result, in memory.

    Examples
    --------
    >>> biasvar.load("sine.zarr")["variance"].dims
    ('degree', 'lam', 'sample_size')
    """
    return publishing.load(open_folder(store))


def run_plan(
    plan: Plan,
    store: Location | None,
    placement: Placement,
    listener: Listener,
    *,
    overwrite: bool = False,
    timed: bool = False,
) -> xr.Dataset:
    """`timed` measures the fits first, and tells the listener if the work will take long."""
    folder = None if store is None else open_folder(store)
    if folder and not overwrite:
        plan = with_stored_inputs(plan, folder)
    with naming(plan.origin), Drivers(placement, plan, listener) as drivers:
        placement.check(plan)
        if folder is None:
            try_out(plan)
            plan = _timed(plan, None, listener) if timed else plan
            return _Run(plan, drivers.enter_context(_scratch(plan)), new_manifest(plan)).compute(drivers)
        # Refusals come before the lock, which would leave a file behind, and again under it.
        stored = admit(plan, folder, overwrite=overwrite)
        if not overwrite and (ds := _finished(plan, folder, stored)) is not None:
            listener.note(f"{folder} is complete, and its checksums hold.")
            return ds
        reused = None if overwrite else folder
        try_out(plan, reused)
        plan = _timed(plan, reused, listener) if timed else plan
        with lock.writing(folder) as locked:
            try:
                return _write(plan, locked, drivers, overwrite=overwrite, admitted=stored)
            except StoppedError as error:
                raise StoppedError(
                    f"{error}\nFinished work is kept. Run the same command again to resume."
                ) from error


def try_out(plan: Plan, folder: Folder | None = None) -> None:
    """Fit each model that the store has no work of, so that a refusal comes before the sweep."""
    checkpoints = Checkpoints(folder or MemoryFolder())
    begun = {id(unit.experiment) for unit in plan.units if checkpoints.finished(unit.fingerprint)}
    for notice in {
        experiment.inputs.notice: None for experiment in plan.experiments if experiment.inputs.notice
    }:
        warnings.warn(notice, BiasvarWarning, 4)
    for experiment in plan.distinct_in("model"):
        if id(experiment) not in begun:
            try:
                with plan.naming(experiment), one_thread():
                    checks.try_out(experiment.fresh())
            except SettingError as error:
                raise RefusedError(f"{plan.origin}: {error}") from None


def _timed(plan: Plan, folder: Folder | None, listener: Listener) -> Plan:
    checkpoints = Checkpoints(folder or MemoryFolder())
    plan = pace.measured(plan, checkpoints)
    seconds = sum(gap.seconds for gap in missing(plan, checkpoints, plan.stages()[0]))
    if seconds > LONG_SECONDS:
        listener.note(
            f"This is about {duration(seconds)} of work for one core. "
            "More workers shorten it, and so do fewer replicates or smaller sample sizes."
        )
    return plan


@contextmanager
def _scratch(plan: Plan) -> Iterator[Folder]:
    """A place for the checkpoints of a run without a store: memory, unless they are large."""
    total = plan.settings.grid.most_replicates
    if (
        sum(unit.workload.summary_bytes * unit.workload.tree.most_waiting(total) for unit in plan.units)
        < 2**30
    ):
        yield MemoryFolder()
    else:
        with tempfile.TemporaryDirectory(prefix="biasvar-") as path:
            yield open_folder(path)


def _write(
    plan: Plan, folder: Folder, drivers: Drivers, *, overwrite: bool, admitted: Manifest | None
) -> xr.Dataset:
    stored, manifest = admit(plan, folder, overwrite=overwrite, admitted=admitted), new_manifest(plan)
    if stored and overwrite and not resumes_overwrite(plan, stored):
        # Nothing is discarded for a cluster that turns out not to start.
        drivers.for_work(plan.seconds(manifest.replicates))
        # In this order a kill leaves the old study, unfinished, and never old work under the new one.
        replace(stored, files=None, published_replicates=0).write(folder)
        publishing.withdraw(folder, stored)
        discarded = Checkpoints(folder)
        discarded.remove(discarded.others([]))
    elif stored:
        manifest = replace(
            manifest,
            published_replicates=stored.published_replicates,
            environments=stored.environments,
            arrays=stored.arrays,
        )
    job = _Run(plan, folder, manifest)
    ds = job.compute(drivers)
    for unit in plan.units:
        job.checkpoints.trim(unit.fingerprint, unit.workload.tree, job.manifest.replicates)
    # A larger grid supersedes the old units. Otherwise they are an extension that may yet be resumed.
    published = manifests.published_study(folder)
    if not published or not set().union(*units_of(published, plan.table_digest).values()) <= set(
        manifest.units
    ):
        job.checkpoints.remove(job.checkpoints.others(manifest.units))
    publishing.publish(folder, job.manifest, ds)
    return ds


def _finished(plan: Plan, folder: Folder, stored: Manifest | None) -> xr.Dataset | None:
    if stored is None or stored.files is None or stored.study != plan.document:
        return None
    checkpoints = Checkpoints(folder)
    if missing(plan, checkpoints, stored.replicates) or checkpoints.damaged():
        return None
    try:
        ds = publishing.load(folder)
    except DamagedStoreError:
        warnings.warn(
            f"The Dataset in {folder} is damaged. It is rebuilt from the checkpoints.", BiasvarWarning, 2
        )
        return None
    return ds if plan.table is None or plan.table.names == ds["input"].values.tolist() else None


class _Run:
    def __init__(self, plan: Plan, folder: Folder, manifest: Manifest) -> None:
        self.plan, self.folder, self.manifest = plan, folder, manifest
        self.checkpoints = Checkpoints(folder)

    def compute(self, drivers: Drivers) -> xr.Dataset:
        plan, checkpoints = self.plan, self.checkpoints
        stages = plan.stages(
            at_least=max(self.manifest.published_replicates, checkpoints.reach(self.manifest.units))
        )
        for unit, piece in (damaged := checkpoints.damaged()):
            warnings.warn(
                f"{key(unit, piece)} in {self.folder} is damaged. It is computed again.", BiasvarWarning, 2
            )
        checkpoints.remove(damaged)
        for total in stages:
            gaps = missing(plan, checkpoints, total)
            driver = drivers.for_work(sum(gap.seconds for gap in gaps)) if gaps else None
            self._record(replicates=total)
            if driver:
                driver.complete(plan, checkpoints, total, self._saw)
            if total == stages[-1] or self._precise(total):
                break
        return assemble(plan, checkpoints, total, self.manifest.environments)

    def _precise(self, total: int) -> bool:
        rule = self.plan.settings.grid.replicates
        assert isinstance(rule, Precision)
        for experiment, unit in self.plan.walk():
            summary = self.checkpoints.total(unit.fingerprint, unit.workload.tree, total)
            with np.errstate(all="ignore"):
                if experiment.recorders(unit.sample_size).loss.imprecise(summary, rule.rel_sem).any():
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


def assemble(
    plan: Plan, checkpoints: Checkpoints, total: int, environments: list[dict[str, str]]
) -> xr.Dataset:
    with one_thread():
        ds = result.assemble(
            plan, lambda unit: checkpoints.total(unit.fingerprint, unit.workload.tree, total)
        )
    return ds.assign_attrs(
        format_version=FORMAT_VERSION, digest=digest(ds), provenance=provenance.record(environments)
    )
