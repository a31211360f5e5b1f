"""Check a store against its checksums, and against a fresh computation. Nothing is ever written to it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from biasvar.errors import DamagedStoreError, InputError
from biasvar.jobs import agreement, older_stores, spot_check
from biasvar.jobs.run import assemble, run_plan
from biasvar.recorders.noise import BOUND
from biasvar.recorders.theory import Theory
from biasvar.report.names import name_cells
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.driver import Listener, Silent, missing
from biasvar.runtime.placement import Placement
from biasvar.settings.document import Document, assign
from biasvar.store import manifest as manifests
from biasvar.store import publishing
from biasvar.store.checkpoints import key
from biasvar.store.folder import Location, open_folder
from biasvar.store.manifest import Manifest
from biasvar.study import stored
from biasvar.study.layout import Layout
from biasvar.study.plan import Plan
from biasvar.study.study import StudyLike, objects_of
from biasvar.terminal import as_typed


@dataclass(frozen=True)
class Verification:
    """What `verify` found. `to_dict()` gives all of it as plain values.

    Attributes
    ----------
    ok : bool
        True if the store is whole, and what was computed again agrees with it to rounding.
    status : str
        "identical", "equal to rounding", "different" or "damaged".
    problems : list of str
        What is damaged or different, in words.
    fits_recomputed : int
        How many fits were made again.
    not_compared : list of str
        The cells whose fits are inaccurate, or in whose training rounding grows until it decides the result.
    """

    store: str
    status: str
    problems: list[str] = field(default_factory=list)
    digest: str | None = None
    fits_recomputed: int = 0
    largest_relative_gap: float = 0.0
    not_compared: list[str] = field(default_factory=list)
    version_differences: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "bit_for_bit": self.status == "identical"} | asdict(self)


def verify(
    store: Location,
    *,
    full: bool = False,
    study: StudyLike | None = None,
    x: Any = None,
    client: Any = None,
    backend: str = "auto",
) -> Verification:
    """Check a store's checksums, and compute some or all of it again. Nothing is written.

    Parameters
    ----------
    store : path or URL
        The folder that a run wrote.
    full : bool
        Recompute every replicate, and not just a sample of the kept ones.
    study : optional
        For a result that was made with Python objects: the study that holds them, or the `model` that
        `decompose` was given.
    x : optional
        For inputs that are no table, of which the store keeps a hash: the same inputs. With test rows of
        your own it is the pair (x, test_x).
    client : distributed.Client, optional
        Where a full check runs.
    backend : {"auto", "numpy"}
        What computes it again, as in `run`. It need not be the one that wrote the store.

    Returns
    -------
    Verification
        With `ok`, `status`, `problems` and `not_compared`.

    Examples
    --------
    >>> biasvar.verify("sine.zarr").status
    'identical'
    """
    return verify_store(
        store, objects_of(study), Placement.for_python(client) if full else None, Silent(), backend, x=x
    )


def verify_store(
    store: Location,
    objects: Document | None,
    full: Placement | None,
    listener: Listener,
    backend: str,
    *,
    x: Any = None,
) -> Verification:
    """With a placement, all the work is done again there."""
    folder = open_folder(store)
    try:
        ds, manifest = publishing.load(folder), manifests.read(folder)
    except DamagedStoreError as damage:
        return Verification(str(folder), "damaged", [str(damage)])
    checkpoints, result = Checkpoints(folder), Verification(str(folder), "damaged", digest=ds.attrs["digest"])
    damage_found = [f"{key(unit, piece)} fails its checksum" for unit, piece in checkpoints.damaged()]
    damage_found += [
        f"a checkpoint of unit {u} is missing"
        for u in manifest.units
        if checkpoints.finished(u) != manifest.replicates
    ]
    if damage_found:
        return replace(
            result,
            problems=[f"{folder} is damaged: {d}. Run the study again to repair it." for d in damage_found],
        )
    spot_check.require_same_streams(folder, manifest)
    study = assign(stored.study_of(ds), "grid.replicates", manifest.replicates)
    table = stored.table_of(ds)
    if table and table.raw:
        table = replace(table, raw=table.raw.with_values(x))
    plan = Plan.of(stored.with_objects_of(study, objects), str(folder), table)
    if plan.document.get("keep") != study.get("keep") and study["keep"].get("noise") == BOUND:
        raise InputError(f"The reference model in {folder} needs scikit-learn. Install it.")
    plan = plan.on_backend(backend).on_working_backend()
    if missing(plan, checkpoints, manifest.replicates):
        return replace(
            result,
            problems=[f"The checkpoints in {folder} do not belong to the study and table that it holds."],
        )
    derived = assemble(plan, checkpoints, manifest.replicates, [])
    if ds.attrs["format_version"] < derived.attrs["format_version"] and "theory_variance" in derived:
        # There are more closed forms now, and one that is infinite marks a heavy tail.
        forms = {name: ds[name].fillna(derived[name].variable) for name in Theory.variables if name in ds}
        ds = ds.assign(forms | {"heavy_tail": ds["heavy_tail"] | np.isinf(derived["theory_variance"].values)})
    # Inaccurate fits differ between machines, but not from their own checkpoints.
    whole = [side.drop_vars(["theory_bias2", "theory_variance"], errors="ignore") for side in (ds, derived)]
    if ds.attrs["format_version"] == derived.attrs["format_version"]:
        lost = [name for name in whole[1] if name not in ds]
        result = replace(
            result, problems=[f"The store lacks {name}, which its checkpoints give." for name in lost]
        )
    found = _held_against(result, agreement.compare(*whole, skip_inaccurate=False), "its checkpoints")
    found = _held_against(found, agreement.compare(*(_theory(side) for side in (ds, derived))), "theory")
    if full:
        found = _with_fresh_run(
            found,
            ds,
            plan,
            checkpoints,
            manifest,
            partial(run_plan, store=None, placement=full, listener=listener),
        )
    else:
        found = _with_spots(found, ds, plan, list(spot_check.spots(plan, checkpoints, manifest)))
    if found.problems and (faults := older_stores.corrections(folder, plan.experiments)):
        again = as_typed("pass overwrite=True", f"biasvar run STUDY -o {folder} --overwrite")
        advice = (
            f"This store is from {older_stores.RELEASE}, whose numbers have been corrected since: "
            f"{'; '.join(faults)}. To recompute them, run its study again: {again}"
        )
        found = replace(found, problems=[advice, *found.problems])
    status = (
        "different" if found.problems else "equal to rounding" if found.largest_relative_gap else "identical"
    )
    own = provenance.environment() | plan.libraries
    versions = {
        d
        for other in json.loads(ds.attrs["provenance"])["computed_with"]
        for d in provenance.differences(other, own)
    }
    return replace(found, status=status, version_differences=sorted(versions))


def _theory(ds: xr.Dataset) -> xr.Dataset:
    return ds[[name for name in ds if str(name).startswith("theory_")] + ["expected_error", "n_inaccurate"]]


def _held_against(so_far: Verification, found: agreement.Agreement, source: str) -> Verification:
    return replace(
        so_far,
        problems=so_far.problems + [f"Against {source}: {difference}" for difference in found.differences],
        largest_relative_gap=max(so_far.largest_relative_gap, found.largest_relative_gap),
        not_compared=found.not_compared,
    )


def _with_fresh_run(
    so_far: Verification,
    ds: xr.Dataset,
    plan: Plan,
    checkpoints: Checkpoints,
    manifest: Manifest,
    run: Callable[[Plan], xr.Dataset],
) -> Verification:
    fresh = run(plan)
    found = agreement.compare(ds, fresh)
    if found.differences and spot_check.rounds_differently(manifest, plan):
        drift = agreement.largest_gaps(fresh, run(plan.nudged()))
        found = agreement.compare(
            ds, fresh, skip=spot_check.AMPLIFICATION_MARGIN * drift > agreement.TOLERANCE
        )
        # The means of such a cell say nothing, but those of its replicates that are stable must agree.
        so_far = _with_spots(so_far, ds, plan, list(spot_check.spots(plan, checkpoints, manifest)))
    return replace(
        _held_against(so_far, found, "a fresh run"), fits_recomputed=plan.fits(manifest.replicates)
    )


def _with_spots(
    so_far: Verification, ds: xr.Dataset, plan: Plan, spots: list[spot_check.Spot]
) -> Verification:
    problems, left_out = [], ds["n_inaccurate"] > 0
    for spot in spots:
        if spot.gap > agreement.TOLERANCE:
            model = f" of {spot.unit.experiment.name}" if spot.unit.experiment.name else ""
            problems.append(
                f"Replicates {spot.replicates.start}–{spot.replicates.stop - 1}{model} at sample size "
                f"{spot.unit.sample_size}, computed again, "
                f"differ by up to {spot.gap:.2g} of the expected error."
            )
        if spot.not_compared.any():
            layout = Layout(plan.settings)
            layout.put(spot.unit, "mask", (), spot.not_compared)
            left_out = left_out | layout.dataset()["mask"].values
    return replace(
        so_far,
        problems=so_far.problems + problems,
        largest_relative_gap=max([so_far.largest_relative_gap, *(spot.gap for spot in spots)]),
        fits_recomputed=sum(spot.fits for spot in spots),
        not_compared=name_cells(ds, left_out),
    )
