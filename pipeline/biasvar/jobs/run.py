"""Run, resume or extend a study."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from biasvar import signals
from biasvar.errors import BiasvarWarning, DamagedStoreError, InputError, StoppedError
from biasvar.formats import FORMAT_VERSION
from biasvar.jobs import older_stores, pace
from biasvar.jobs.admission import admit, new_manifest, resumes_overwrite, units_of
from biasvar.jobs.older_stores import with_stored_defaults
from biasvar.models.troubles import FAILED, collecting
from biasvar.report import wording
from biasvar.report.cautions import undefined_values
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints, Unsaved
from biasvar.runtime.driver import Listener, Silent, missing
from biasvar.runtime.placement import Drivers, Placement
from biasvar.runtime.tasks import Outcome, Task
from biasvar.runtime.threads import one_thread
from biasvar.settings.document import assign
from biasvar.settings.section import SettingError, naming
from biasvar.store import lock, publishing
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import key
from biasvar.store.digest import digest
from biasvar.store.folder import Folder, Location, MemoryFolder, open_folder
from biasvar.store.manifest import Manifest
from biasvar.study import checks, notices, result
from biasvar.study.experiment import Copies, Experiment
from biasvar.study.plan import Plan
from biasvar.study.reference import WHOLE
from biasvar.study.schema import Precision
from biasvar.study.study import StudyLike, plan_of
from biasvar.terminal import duration, wrapped

LONG_SECONDS = 20.0


class TooSmallError(InputError):
    """No model can be fitted at the smallest sample sizes, which the study allows to be left out."""

    def __init__(self, message: str, smallest: int) -> None:
        super().__init__(message)
        self.smallest = smallest
        """The smallest size at which one can."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.smallest)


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
    # Those of the table and of the models were given before the work.
    for notice in notices.notices_of(ds):
        if notice.topic not in ("table", "model"):
            warnings.warn(notice.text, BiasvarWarning, 3)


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
    guided: bool = False,
) -> xr.Dataset:
    """`guided` is for a plan that biasvar has chosen. It may raise TooSmallError, and foretells long work."""
    folder = None if store is None else open_folder(store)
    if folder and not overwrite:
        plan = with_stored_defaults(plan, folder)
    with naming(plan.origin):
        placement.check(plan)
    plan = plan.on_working_backend()
    with (
        signals.heeded(),
        naming(plan.origin),
        _within_memory(),
        Drivers(placement, plan, listener) as drivers,
    ):
        if folder is None:
            try_out(plan, guided=guided)
            plan = _timed(plan, None, listener) if guided else plan
            return _Run(plan, drivers.enter_context(_scratch(plan)), new_manifest(plan)).compute(
                drivers, guided=guided
            )
        # Refusals come before the lock, which would leave a file behind, and again under it.
        stored = admit(plan, folder, overwrite=overwrite)
        if not overwrite and (ds := _finished(plan, folder, stored)) is not None:
            listener.note(f"{folder} is complete, and its checksums hold.")
            return ds
        reused = None if overwrite else folder
        try_out(plan, reused, guided=guided)
        plan = _timed(plan, reused, listener) if guided else plan
        with lock.writing(folder) as locked:
            try:
                return _write(plan, locked, drivers, overwrite=overwrite, admitted=stored, guided=guided)
            except StoppedError as error:
                raise StoppedError(
                    f"{error}\nFinished work is kept. Run the same command again to resume."
                ) from error


@contextmanager
def _within_memory() -> Iterator[None]:
    """A plan is refused if biasvar's own arrays cannot fit, but nothing foretells an estimator's."""
    try:
        yield
    except MemoryError as error:
        remedy = "Use fewer rows, classes or cells, or a machine with more."
        raise StoppedError(f"Out of memory. {f'{error}. ' if str(error) else ''}{remedy}") from error


def try_out(plan: Plan, folder: Folder | None = None, *, guided: bool = False) -> None:
    """Fit each model whose smallest sample size is still to do, so that a refusal comes before the sweep."""
    checkpoints, sizes = Checkpoints(folder or MemoryFolder()), plan.settings.grid.sample_size
    begun = {
        id(unit.experiment) for unit in plan.units[:: len(sizes)] if checkpoints.finished(unit.fingerprint)
    }
    for notice in notices.of_models(plan):
        warnings.warn(notice.text, BiasvarWarning, 4)
    trials = [
        (sizes[0], None) if id(experiment) in begun else _smallest_workable(plan, experiment)
        for experiment in plan.distinct_in("model")
    ]
    if (own := plan.reference) and not checkpoints.finished(own.fingerprint):
        with plan.naming(own.experiment), one_thread(), collecting():
            checks.try_out_reference(own.experiment.fresh(), WHOLE)
    smallest, refusal = min(trials, key=lambda trial: trial[0])
    if refusal and guided:
        raise TooSmallError(f"{plan.origin}: {refusal}", smallest)


def _smallest_workable(plan: Plan, experiment: Experiment) -> tuple[int, SettingError | None]:
    """With the reason why the size below it is not. Unless failures may be skipped, the first must work."""
    grid, experiment, refusal = plan.settings.grid, experiment.fresh(), None
    for size in grid.sample_size if grid.on_failure == "skip" else grid.sample_size[:1]:
        try:
            with plan.naming(experiment), one_thread(), collecting():
                checks.try_out(experiment, size)
        except SettingError as error:
            refusal = error
        else:
            return size, refusal
    raise InputError(f"{plan.origin}: {refusal}")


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
def _scratch(plan: Plan) -> Iterator[Checkpoints]:
    """The checkpoints of a run without a store: in memory, unless they are large."""
    total = plan.settings.grid.most_replicates
    if (
        sum(unit.workload.summary_bytes * unit.workload.tree.most_waiting(total) for unit in plan.units)
        < 2**28
    ):
        yield Unsaved()
    else:
        with tempfile.TemporaryDirectory(prefix="biasvar-") as path:
            yield Checkpoints(open_folder(path))


def _write(
    plan: Plan, folder: Folder, drivers: Drivers, *, overwrite: bool, admitted: Manifest | None, guided: bool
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
            troubles=stored.troubles,
        )
    job = _Run(plan, Checkpoints(folder), manifest, is_store=True)
    ds = job.compute(drivers, guided=guided)
    for unit in plan.distinct_units:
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
    if stored is None or stored.files is None or older_stores.needs_new_errors(folder, plan.experiments[0]):
        return None
    # Once the work is done, it no longer matters what a failure would have led to.
    if assign(stored.study, "grid.on_failure", None) != assign(plan.document, "grid.on_failure", None):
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
    def __init__(
        self, plan: Plan, checkpoints: Checkpoints, manifest: Manifest, *, is_store: bool = False
    ) -> None:
        self.plan, self.folder, self.manifest, self.is_store = plan, checkpoints.folder, manifest, is_store
        self.checkpoints = checkpoints

    def _answer_early(self, drivers: Drivers) -> None:
        """On a long run that has just begun. Its fits count towards the whole."""
        seconds = self.plan.seconds(self.plan.stages()[0])
        is_fresh = not self.checkpoints.reach(self.manifest.units) and not self.manifest.arrays
        if not is_fresh or seconds <= LONG_SECONDS or (look := self.plan.first_look()) is None:
            return
        driver, total = drivers.for_work(seconds), look.stages()[0]
        self._record()
        replace(driver, listener=Silent()).complete(look, self.checkpoints, total, self._saw)
        ds = assemble(look, self.checkpoints, total, self.manifest.environments)
        ds = notices.with_notices(ds, look, self.manifest.troubles)
        if self.is_store:
            self.manifest = publishing.preview(self.folder, self.manifest, ds)
        driver.listener.note(wrapped(wording.first_answer(ds)))

    def compute(self, drivers: Drivers, *, guided: bool = False) -> xr.Dataset:
        plan, checkpoints = self.plan, self.checkpoints
        stages = plan.stages(
            at_least=max(self.manifest.published_replicates, checkpoints.reach(self.manifest.units))
        )
        for unit, piece in (damaged := checkpoints.damaged()):
            warnings.warn(
                f"{key(unit, piece)} in {self.folder} is damaged. It is computed again.", BiasvarWarning, 2
            )
        checkpoints.remove(damaged)
        if guided:
            self._answer_early(drivers)
        for total in stages:
            gaps = missing(plan, checkpoints, total)
            driver = drivers.for_work(sum(gap.seconds for gap in gaps)) if gaps else None
            self._record(replicates=total)
            if driver:
                driver.complete(plan, checkpoints, total, self._saw)
            if total == stages[-1] or self._precise(total):
                break
        ds = assemble(plan, checkpoints, total, self.manifest.environments, drivers.copies)
        ds = notices.with_notices(ds, plan, self.manifest.troubles)
        failures = [notice.text for notice in notices.notices_of(ds) if notice.topic == FAILED]
        if failures and ds["n_failed"].all():
            raise StoppedError(" ".join(failures))
        return ds

    def _precise(self, total: int) -> bool:
        rule = self.plan.settings.grid.replicates
        assert isinstance(rule, Precision)
        for experiment, unit in self.plan.walk():
            summary = self.checkpoints.total(unit.fingerprint, unit.workload.tree, total)
            with np.errstate(all="ignore"):
                if experiment.recorders(unit.sample_size).errors.imprecise(summary, rule.rel_sem).any():
                    return False
        return True

    def _record(self, **changes: Any) -> None:
        self.manifest = replace(self.manifest, **changes)
        self.manifest.write(self.folder)

    def _saw(self, task: Task, outcome: Outcome) -> None:
        troubles, unit = self.manifest.troubles, task.unit.fingerprint
        if outcome.troubles.keys() - troubles.get(unit, {}).keys():
            self._record(troubles=troubles | {unit: outcome.troubles | troubles.get(unit, {})})
        known, environment = self.manifest.environments, outcome.environment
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
    plan: Plan,
    checkpoints: Checkpoints,
    total: int,
    environments: list[dict[str, str]],
    copies: Copies | None = None,
) -> xr.Dataset:
    with one_thread():
        ds = result.assemble(
            plan, lambda unit: checkpoints.total(unit.fingerprint, unit.workload.tree, total), copies
        )
    return ds.assign_attrs(
        format_version=FORMAT_VERSION, digest=digest(ds), provenance=provenance.record(environments)
    )
