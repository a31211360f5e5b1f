"""The file that marks a folder as a store and says what is in it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from biasvar.errors import DamagedStoreError, InputError
from biasvar.formats import FORMAT_VERSION, current_study
from biasvar.store.checkpoints import CHECKPOINTS
from biasvar.store.folder import PARTIAL, Folder
from biasvar.store.lock import LEASES, LOCK

MANIFEST = "biasvar-manifest.json"
ROOT = "zarr.json"
LITTER = (
    *(".DS_Store", "._*", ".localized", ".Spotlight-V100", ".fseventsd", ".Trashes"),
    *("Thumbs.db", "[Dd]esktop.ini"),
    *(".directory", "lost+found", ".nfs*", ".gitkeep", ".keep"),
)
"""What macOS, Windows, Linux and Git leave in a folder that its owner takes for empty."""


@dataclass(frozen=True)
class Manifest:
    study: dict[str, Any]
    table_digest: str | None
    streams: str
    """`streams.signature()` of the NumPy that drew the data."""
    units: list[str]
    """The fingerprints that name this study's checkpoints."""
    replicates: int
    """How many the run is working towards, or reached."""
    published_replicates: int = 0
    environments: list[dict[str, str]] = field(default_factory=list)
    arrays: list[str] = field(default_factory=list)
    """Every array folder that biasvar has made here. It deletes no others."""
    files: dict[str, str] | None = None
    """The SHA-256 of each file of the Dataset. None until the run has finished."""
    troubles: dict[str, dict[str, str]] = field(default_factory=dict)
    """By unit, what its tasks reported of their fits."""

    def write(self, folder: Folder, key: str = MANIFEST) -> None:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        folder.write(key, json.dumps({**content, "sha256": _checksum(content)}, indent=1).encode() + b"\n")


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _json(data: bytes | None) -> dict[str, Any]:
    """An object, or an empty one where the file is missing or damaged."""
    try:
        content = json.loads(data or b"")
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def published_attributes(folder: Folder) -> dict[str, Any]:
    attributes = _json(folder.read(ROOT)).get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def published_study(folder: Folder) -> dict[str, Any] | None:
    attributes = published_attributes(folder)
    study = _json(str(attributes.get("study")).encode())
    return current_study(study, attributes.get("format_version")) or None


def _contents(folder: Folder) -> list[str]:
    ignored = (LOCK, LEASES, MANIFEST, f"{PARTIAL}*", *LITTER)
    return [name for name in folder.names() if not any(fnmatchcase(name, pattern) for pattern in ignored)]


def find(folder: Folder) -> Manifest | None:
    """The manifest, or None where a store may be started. Any other folder is refused."""
    data = folder.read(MANIFEST)
    names = _contents(folder) if data is None else []
    if data is None and not (CHECKPOINTS in names and published_study(folder)):
        if names:
            raise InputError(
                f"{folder} is not a biasvar store (it has no {MANIFEST}), so it is left alone. "
                "Give a store, or a new or empty folder."
            )
        return None
    content = _json(data)
    checksum, version = content.pop("sha256", None), content.pop("format_version", None)
    # A manifest that is right but for its version has had a bit flipped there.
    signed = [
        v for v in range(1, FORMAT_VERSION + 1) if checksum == _checksum({"format_version": v, **content})
    ]
    for claimed in (None if signed else version, published_attributes(folder).get("format_version")):
        if isinstance(claimed, int) and claimed > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {claimed}, newer than the format {FORMAT_VERSION} that this "
                "biasvar knows. Upgrade biasvar."
            )
    if version not in signed:
        fault = "is missing" if data is None else "fails its checksum"
        raise DamagedStoreError(f"{folder} is damaged: {MANIFEST} {fault}. Run the study again to repair it.")
    content["study"] = current_study(content["study"], version)
    return Manifest(**content)


def read(folder: Folder) -> Manifest:
    if (manifest := find(folder)) is None:
        raise InputError(f"There is no store at {folder}. Check the path, or make one with `biasvar run`.")
    return manifest
