"""A file's bytes, taken out of gzip, bzip2, xz or zip."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from biasvar.data.tables.reading import TableError, listed

MAX_UNPACKED_BYTES = 2**30

_STREAMS: dict[bytes | tuple[bytes, ...], Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


def unpack(name: PurePath, content: bytes) -> tuple[PurePath, bytes]:
    """The name and content of the file inside, or else of the file itself."""
    with _explained():
        for start, opener in _STREAMS.items():
            if content.startswith(start):
                return PurePath(name.stem), _limited(opener(io.BytesIO(content)))
        if not content.startswith(_ZIP):
            return name, content
        archive = zipfile.ZipFile(io.BytesIO(content))
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return name, content
        files = [entry for entry in archive.infolist() if not entry.is_dir() and not _is_hidden(entry)]
        if len(files) != 1:
            raise TableError(
                f"the archive holds {len(files)} files ({listed([entry.filename for entry in files])}). "
                "Unpack it, and name the one with the table."
            )
        check_size(files[0].file_size)
        return PurePath(files[0].filename), _limited(archive.open(files[0]))


def is_zip(content: bytes) -> bool:
    return content.startswith(_ZIP)


def parts(content: bytes) -> Iterator[bytes]:
    """The files of which a zipped workbook is made."""
    with _explained():
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_size(sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            yield _limited(archive.open(entry))


def check_size(size: int, remedy: str = "Unpack it yourself, or save it as plain CSV") -> None:
    if size > MAX_UNPACKED_BYTES:
        raise TableError(
            f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            f"{remedy}, if it really is that large."
        )


def _limited(stream: Any) -> bytes:
    """Measured before it is kept, so that a file past the limit never fills the memory."""
    with stream:
        size = 0
        while piece := stream.read(2**18):
            check_size(size := size + len(piece))
        stream.seek(0)
        return bytes(stream.read(size))


def _is_hidden(entry: zipfile.ZipInfo) -> bool:
    """macOS adds files of its own to an archive."""
    return entry.filename.startswith("__MACOSX/") or PurePath(entry.filename).name.startswith(".")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise TableError(f"it cannot be unpacked ({error}). Copy or save it again.") from None
