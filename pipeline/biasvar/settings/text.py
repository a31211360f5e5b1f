"""Text files that people saved."""

from contextlib import suppress
from pathlib import Path

from biasvar.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def decode(content: bytes) -> str:
    """A byte-order mark decides; otherwise UTF-8, or else what Windows saves."""
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    from bs4.dammit import UnicodeDammit  # Its import would be a noticeable share of a short run.

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
