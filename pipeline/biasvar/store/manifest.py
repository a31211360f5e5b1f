"""The file that marks a folder as a store and says what is in it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from biasvar.errors import DamagedStoreError, InputError
from biasvar.store.folder import PARTIAL, Folder
from biasvar.store.lock import LOCK

FORMAT_VERSION = 1
MANIFEST = "biasvar-manifest.json"
ROOT = "zarr.json"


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

    def write(self, folder: Folder) -> None:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        folder.write(
            MANIFEST, json.dumps({**content, "sha256": _checksum(content)}, indent=1).encode() + b"\n"
        )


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


def find(folder: Folder) -> Manifest | None:
    """The manifest, or None where a store may be started. Any other folder is refused."""
    data = folder.read(MANIFEST)
    if data is None:
        if any(name not in (LOCK, MANIFEST) and not name.startswith(PARTIAL) for name in folder.names()):
            raise InputError(
                f"{folder} is not a biasvar store (it has no {MANIFEST}), so it is left alone. "
                "Give a store, or a new or empty folder."
            )
        return None
    content = _json(data)
    for version in (content.get("format_version"), published_attributes(folder).get("format_version")):
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {version}, "
                f"newer than the format {FORMAT_VERSION} that this biasvar knows. Upgrade biasvar."
            )
    if (
        content.pop("sha256", None) != _checksum(content)
        or content.pop("format_version", None) != FORMAT_VERSION
    ):
        raise DamagedStoreError(
            f"{folder} is damaged: {MANIFEST} fails its checksum. Run the study again to repair it."
        )
    return Manifest(**content)


def read(folder: Folder) -> Manifest:
    if (manifest := find(folder)) is None:
        raise InputError(f"There is no store at {folder}. Check the path, or make one with `biasvar run`.")
    return manifest
