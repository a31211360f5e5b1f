"""How two results differ: in their numbers, their settings and the software that made them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import xarray as xr

from biasvar.analysis.cells import prepared
from biasvar.jobs import agreement
from biasvar.jobs.run import load
from biasvar.runtime import provenance
from biasvar.settings.document import flatten
from biasvar.store.folder import Location
from biasvar.study.stored import study_of


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. `to_dict()` gives all of it as plain values.

    Attributes
    ----------
    ok : bool
        True unless the results differ by more than rounding.
    status : str
        "identical", "equal to rounding" or "different".
    differences : list of str
        What differs, in words.
    not_compared : list of str
        The cells that were left out because their fits are inaccurate.
    setting_differences, version_differences
        The settings and the packages' versions that are not the same in both.
    """

    status: str
    differences: list[str]
    largest_relative_gap: float
    largest_gap_in_sems: float | None
    largest_gap_at: str | None
    not_compared: list[str]
    setting_differences: dict[str, list[Any]]
    version_differences: list[str]

    @property
    def ok(self) -> bool:
        return self.status != "different"

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)


def compare(a: Location | xr.Dataset, b: Location | xr.Dataset) -> Comparison:
    """Say whether two results hold the same numbers, in the variables that both have.

    Parameters
    ----------
    a, b : path, URL or xarray.Dataset
        Stores or results.

    Returns
    -------
    Comparison
        With `ok`, `status`, the `differences`, and the settings and versions that differ.

    Examples
    --------
    >>> biasvar.compare("sine.zarr", ds).status
    'identical'
    """
    first, second = (prepared(side) if isinstance(side, xr.Dataset) else load(side) for side in (a, b))
    ours, theirs = flatten(study_of(first)), flatten(study_of(second))
    found = agreement.compare(first, second)
    shared = [name for name in first.variables if name in second.variables]
    identical = first.reset_coords()[shared].equals(second.reset_coords()[shared])
    status = "different" if found.differences else "identical" if identical else "equal to rounding"
    sems, where = agreement.largest_gap_in_sems(first, second) if found.differences else (None, None)
    settings = {
        key: [ours.get(key), theirs.get(key)] for key in ours | theirs if ours.get(key) != theirs.get(key)
    }
    versions = {
        d for x in _environments(first) for y in _environments(second) for d in provenance.differences(x, y)
    }
    return Comparison(
        status=status,
        differences=found.differences,
        largest_relative_gap=found.largest_relative_gap,
        largest_gap_in_sems=sems,
        largest_gap_at=where,
        not_compared=found.not_compared,
        setting_differences=settings,
        version_differences=sorted(versions),
    )


def _environments(ds: xr.Dataset) -> list[dict[str, str]]:
    record = json.loads(ds.attrs["provenance"])
    return [record["written_with"] | environment for environment in record["computed_with"]]
