"""Check a store against its checksums, and against a fresh computation. Nothing is ever written to it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import xarray as xr

from biasvar.analysis import agreement
from biasvar.errors import DamagedStoreError
from biasvar.jobs import spot_check
from biasvar.jobs.run import assemble, run_plan
from biasvar.runtime import provenance
from biasvar.runtime.driver import Listener, Silent, missing
from biasvar.runtime.placement import Placement
from biasvar.settings.document import assign
from biasvar.store import manifest as manifests
from biasvar.store import publishing, rebuild
from biasvar.store.checkpoints import Checkpoints, key
from biasvar.store.folder import Location, open_folder
from biasvar.study.plan import Plan, has_objects
from biasvar.study.study import StudyLike, plan_of


@dataclass(frozen=True)
class Verification:
    """`status` is "identical", "equal to rounding", "different" or "damaged"."""

    store: str
    status: str
    problems: list[str] = field(default_factory=list)
    digest: str | None = None
    fits_recomputed: int = 0
    largest_relative_gap: float = 0.0
    not_compared: list[str] = field(default_factory=list)
    """Cells with inaccurate fits."""
    version_differences: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "bit_for_bit": self.status == "identical"} | asdict(self)


def verify(
    store: Location, *, full: bool = False, study: StudyLike | None = None, client: Any = None
) -> Verification:
    """Check a store's integrity, and recompute a sample of its kept replicates, or with `full` everything.

    A store that was made with Python objects needs the `study` that contains them.
    """
    objects = None if study is None else plan_of(study)
    return verify_store(store, objects, Placement.for_python(client) if full else None, Silent())


def verify_store(
    store: Location, objects: Plan | None, full: Placement | None, listener: Listener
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
    study = assign(rebuild.study_of(ds), "grid.replicates", manifest.replicates)
    if objects and has_objects(study):
        study = rebuild.with_objects(study, objects)
    plan = Plan.of(study, str(folder), Path(), rebuild.table_of(ds))
    if missing(plan, checkpoints, manifest.replicates):
        return replace(
            result,
            problems=[f"The checkpoints in {folder} do not belong to the study and table that it holds."],
        )
    derived = assemble(plan, checkpoints, manifest.replicates, [])
    # Inaccurate fits differ between machines, but not from their own checkpoints.
    whole = [side.drop_vars(["theory_bias2", "theory_variance"], errors="ignore") for side in (ds, derived)]
    found = _held_against(result, agreement.compare(*whole, skip_inaccurate=False), "its checkpoints")
    found = _held_against(found, agreement.compare(*(_theory(side) for side in (ds, derived))), "theory")
    if full:
        found = _held_against(
            found, agreement.compare(ds, run_plan(plan, None, full, listener)), "a fresh run"
        )
        found = replace(found, fits_recomputed=plan.cells * manifest.replicates)
    else:
        found = _with_spots(found, list(spot_check.spots(plan, checkpoints)))
    status = (
        "different" if found.problems else "equal to rounding" if found.largest_relative_gap else "identical"
    )
    own = provenance.environment() | plan.experiments[0].libraries()
    versions = {
        d
        for stored in json.loads(ds.attrs["provenance"])["computed_with"]
        for d in provenance.differences(stored, own)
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


def _with_spots(so_far: Verification, spots: list[spot_check.Spot]) -> Verification:
    problems = [
        f"Replicates {s.replicates.start}–{s.replicates.stop - 1} at sample size {s.sample_size}, "
        "computed again, "
        f"differ by up to {s.gap:.2g} of the expected error."
        for s in spots
        if s.gap > agreement.TOLERANCE
    ]
    gap = max([so_far.largest_relative_gap, *(spot.gap for spot in spots)])
    return replace(
        so_far,
        problems=so_far.problems + problems,
        largest_relative_gap=gap,
        fits_recomputed=sum(s.fits for s in spots),
    )
