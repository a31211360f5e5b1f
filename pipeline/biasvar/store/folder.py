"""Named byte strings on a disk, at an fsspec URL, or in memory. A write is whole or absent."""

import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.request import url2pathname

from biasvar.errors import InputError, StoppedError

PARTIAL = ".biasvar-partial-"
"""Begins the name of a file that is still being written."""
READER_PAUSES = (0.01, 0.1, 0.5, 1, 2, 4, 8) if sys.platform == "win32" else ()


class Folder(Protocol):
    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, data: bytes) -> None: ...

    def delete(self, key: str) -> None:
        """Remove a file, or a folder with all in it, if it is there."""

    def move(self, key: str, target: str) -> None:
        """Give a file, or a folder with all in it, another name."""

    def names(self, key: str = "") -> list[str]:
        """What is directly inside a folder. Nothing, if there is no such folder."""


@contextmanager
def reaching(folder: object, action: str, errors: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise StoppedError(
            f"Cannot {action} {folder}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _despite_readers(change: Callable[[Path], object], path: Path) -> None:
    """Windows neither replaces nor removes a file while `show`, or a virus scanner, has it open."""
    for pause in READER_PAUSES:
        with suppress(PermissionError):
            change(path)
            return
        time.sleep(pause)
    change(path)


class LocalFolder:
    def __init__(self, path: Path) -> None:
        if any(part.exists() and not part.is_dir() for part in (path, *path.parents)):
            raise InputError(
                f"{path} is a file, or lies inside one, so it is not a biasvar store. Give a folder."
            )
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, key: str) -> bytes | None:
        with reaching(self, "read"), suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return (self.path / key).read_bytes()
        return None

    def write(self, key: str, data: bytes) -> None:
        target, partial = self.path / key, self.path / f"{PARTIAL}{uuid.uuid4().hex}"
        with reaching(self, "write to"):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                _despite_readers(partial.replace, target)
            finally:
                partial.unlink(missing_ok=True)

    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is new, and say whether it was. For a moment the file is empty."""
        with reaching(self, "write to"):
            (self.path / key).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self.path / key).open("xb") as file:
                return file.write(data) == len(data)
        return False

    def move(self, key: str, target: str) -> None:
        with reaching(self, "write to"):
            _despite_readers((self.path / key).replace, self.path / target)

    def delete(self, key: str) -> None:
        path = self.path / key
        with reaching(self, "write to"):
            if path.is_dir() and not path.is_symlink():
                _despite_readers(shutil.rmtree, path)
            else:
                _despite_readers(lambda file: file.unlink(missing_ok=True), path)

    def names(self, key: str = "") -> list[str]:
        with reaching(self, "read"), suppress(FileNotFoundError):
            return sorted(os.listdir(self.path / key))
        return []


class RemoteFolder:
    """Each backend has exceptions of its own, so all of them count as failures of the environment."""

    def __init__(self, url: str) -> None:
        import fsspec

        self.url = url.rstrip("/")
        try:
            self.fs, self.root = fsspec.core.url_to_fs(
                self.url, use_listings_cache=False, skip_instance_cache=True
            )
        except (ImportError, ValueError) as error:
            raise InputError(
                f"{url} cannot be opened: {error}. For s3://, install biasvar's s3 extra."
            ) from error

    def __str__(self) -> str:
        return self.url

    def read(self, key: str) -> bytes | None:
        with reaching(self, "read", Exception), suppress(FileNotFoundError):
            return bytes(self.fs.cat_file(f"{self.root}/{key}"))
        return None

    def write(self, key: str, data: bytes) -> None:
        with reaching(self, "write to", Exception):
            self.fs.pipe_file(self._prepared(key), data)

    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is new, and say whether it was."""
        with reaching(self, "write to", Exception), suppress(FileExistsError):
            self.fs.pipe_file(self._prepared(key), data, mode="create")
            return True
        return False

    def move(self, key: str, target: str) -> None:
        """Object stores cannot rename. One file at a time needs little room."""
        with reaching(self, "write to", Exception):
            for path in self.fs.find(f"{self.root}/{key}"):
                self.write(target + path.rpartition(key)[2], self.fs.cat_file(path))
                self.fs.rm_file(path)

    def delete(self, key: str) -> None:
        with reaching(self, "write to", Exception), suppress(FileNotFoundError):
            for path in self.fs.find(f"{self.root}/{key}"):
                self.fs.rm_file(path)

    def names(self, key: str = "") -> list[str]:
        folder = f"{self.root}/{key}".rstrip("/")
        with reaching(self, "read", Exception), suppress(FileNotFoundError):
            paths = (path.rstrip("/") for path in self.fs.ls(folder, detail=False))
            return sorted(path.rsplit("/", 1)[-1] for path in paths if path != folder or self.fs.isfile(path))
        return []

    def _prepared(self, key: str) -> str:
        path = f"{self.root}/{key}"
        # Object stores have no folders to make, and would try to create the bucket.
        if not self.fs.async_impl:
            self.fs.makedirs(path.rsplit("/", 1)[0], exist_ok=True)
        return path


class MemoryFolder:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def read(self, key: str) -> bytes | None:
        return self.files.get(key)

    def write(self, key: str, data: bytes) -> None:
        self.files[key] = data

    def delete(self, key: str) -> None:
        self.files.pop(key, None)

    def move(self, key: str, target: str) -> None:
        for name in [name for name in self.files if f"{name}/".startswith(f"{key}/")]:
            self.files[target + name.removeprefix(key)] = self.files.pop(name)

    def names(self, key: str = "") -> list[str]:
        return sorted(name.removeprefix(f"{key}/") for name in self.files if name.startswith(key))


Location = str | os.PathLike[str]


def open_folder(location: Location) -> LocalFolder | RemoteFolder:
    text = os.fspath(location)
    if url := re.fullmatch(r"file://(?:localhost(?=/))?(.*)", text):
        return LocalFolder(Path(url2pathname(url[1])).expanduser())
    return RemoteFolder(text) if "://" in text else LocalFolder(Path(text).expanduser())
