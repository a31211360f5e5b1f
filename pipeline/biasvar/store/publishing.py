"""The Dataset as Zarr files in a store, written so that a reader gets all of it or an error."""

import hashlib
import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import xarray as xr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer import Buffer, cpu
from zarr.storage import MemoryStore

from biasvar.errors import DamagedStoreError, StoppedError, UnfinishedStoreError
from biasvar.store import manifest as manifests
from biasvar.store.checkpoints import CHECKPOINTS
from biasvar.store.digest import digest
from biasvar.store.folder import PARTIAL, Folder
from biasvar.store.manifest import MANIFEST, ROOT, Manifest

CHUNK_VALUES = 2**21
STAGE = f"{PARTIAL}dataset"


def publish(folder: Folder, manifest: Manifest, ds: xr.Dataset) -> Manifest:
    """The root `zarr.json` goes first and comes back last; without it, nothing opens the arrays."""
    files, arrays = _encode(ds), _free_names(folder, manifest, ds)
    _remove_leftovers(folder)
    unfinished = replace(manifest, files=None, arrays=sorted({*manifest.arrays, *arrays}))
    unfinished.write(folder)
    finished = replace(manifest, arrays=arrays, published_replicates=manifest.replicates)
    if folder.read(ROOT) is None:
        withdraw(folder, unfinished)
        return _write(folder, "", files, finished)
    # The earlier result stays until the new one is whole beside it, so a full disk cannot take both.
    try:
        finished = _write(folder, f"{STAGE}/", files, finished)
    except BaseException:
        with suppress(StoppedError):
            folder.delete(STAGE)
        raise
    withdraw(folder, unfinished)
    for name in (*arrays, ROOT, MANIFEST):
        folder.move(f"{STAGE}/{name}", name)
    folder.delete(STAGE)
    return finished


def preview(folder: Folder, manifest: Manifest, ds: xr.Dataset) -> Manifest:
    """A first answer, in a store that has no Dataset yet. The store stays unfinished."""
    manifest = replace(manifest, files=None, arrays=_free_names(folder, manifest, ds))
    manifest.write(folder)
    for key, data in sorted(_encode(ds).items(), key=lambda file: file[0] == ROOT):
        folder.write(key, data.to_bytes())
    return manifest


def earlier_result(folder: Folder) -> xr.Dataset | None:
    """What an unfinished store shows meanwhile, if that is whole: a first answer, or its last result."""
    with suppress(OSError, ValueError, KeyError, RuntimeError):
        ds: xr.Dataset = xr.open_zarr(str(folder), chunks=None).load() if folder.read(ROOT) else xr.Dataset()
        if digest(ds) == ds.attrs.get("digest"):
            return _with_plain_texts(ds)
    return None


def _with_plain_texts(ds: xr.Dataset) -> xr.Dataset:
    """Text comes back as NumPy's StringDType, on which xarray's idxmin and where fail."""
    return ds.assign_coords(
        {name: own.variable.astype(object) for name, own in ds.coords.items() if own.dtype.kind == "T"}
    )


def _free_names(folder: Folder, manifest: Manifest, ds: xr.Dataset) -> list[str]:
    arrays = sorted(map(str, ds.variables))
    if taken := set(folder.names()) & set(arrays) - set(manifest.arrays):
        raise StoppedError(
            f"{folder} holds {min(taken)}, which biasvar did not make, but needs that name. Move it away."
        )
    return arrays


def _write(folder: Folder, prefix: str, files: dict[str, Buffer], manifest: Manifest) -> Manifest:
    def write(key: str) -> tuple[str, str]:
        data = files.pop(key).to_bytes()
        folder.write(prefix + key, data)
        return key, hashlib.sha256(data).hexdigest()

    # Most files are small, and wait for the disk or the network.
    with ThreadPoolExecutor(8) as writers:
        checksums = dict(writers.map(write, sorted(files.keys() - {ROOT})))
    checksums.update([write(ROOT)])
    manifest = replace(manifest, files=checksums)
    manifest.write(folder, prefix + MANIFEST)
    return manifest


def _remove_leftovers(folder: Folder) -> None:
    """Of writes that were killed."""
    for name in folder.names():
        if name.startswith(PARTIAL):
            folder.delete(name)


def withdraw(folder: Folder, manifest: Manifest) -> None:
    """Remove the Dataset, but no file that biasvar did not make."""
    folder.delete(ROOT)
    for name in folder.names():
        if name != CHECKPOINTS and name in manifest.arrays:
            folder.delete(name)


def load(folder: Folder) -> xr.Dataset:
    """Read eagerly, since a lazy handle held across a publish could mix two results."""
    manifest = manifests.read(folder)
    if manifest.files is None:
        earlier = " xarray.open_zarr still gives its earlier result." if folder.read(ROOT) else ""
        raise UnfinishedStoreError(f"{folder} is unfinished. Run its study again to complete it.{earlier}")
    files: dict[str, Buffer] = {}
    faults = []
    for key, checksum in manifest.files.items():
        data = folder.read(key)
        if data is None or hashlib.sha256(data).hexdigest() != checksum:
            faults.append(f"{key} {'is missing' if data is None else 'fails its checksum'}")
        else:
            files[key] = cpu.Buffer.from_bytes(data)
    if faults and manifests.read(folder) != manifest:
        raise UnfinishedStoreError(f"{folder} is being rewritten by a run. Try again when that has finished.")
    if not faults:
        ds: xr.Dataset = xr.open_zarr(MemoryStore(files, read_only=True), chunks=None).load().drop_encoding()
        if digest(ds) == ds.attrs.get("digest"):
            return _with_plain_texts(ds)
        faults.append("its values do not match its digest")
    more = f" (and {len(faults) - 5} more)" if len(faults) > 5 else ""
    raise DamagedStoreError(
        f"{folder} is damaged: {'; '.join(faults[:5])}{more}. Run the study again to repair it."
    )


def _encode(ds: xr.Dataset) -> dict[str, Buffer]:
    files: dict[str, Buffer] = {}
    codecs = (ZstdCodec(level=1), Crc32cCodec())
    encoding = {name: {"compressors": codecs, "chunks": _chunks(v.shape)} for name, v in ds.variables.items()}
    with warnings.catch_warnings():
        # Zarr warns on writing consolidated metadata, and xarray on reading without it. Readers matter more.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        ds.to_zarr(
            MemoryStore(files), zarr_format=3, consolidated=True, encoding=encoding, write_empty_chunks=True
        )
    return files


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(
        max(1, min(length, CHUNK_VALUES // math.prod(shape[i + 1 :]))) for i, length in enumerate(shape)
    )
