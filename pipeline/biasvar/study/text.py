"""Text files that people saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from biasvar.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    match = from_bytes(read_bytes(path), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)
