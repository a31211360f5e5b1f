"""Which reader a file needs."""

import io
from pathlib import Path

import pyarrow as pa

from biasvar.data.tables import unpack, workbook
from biasvar.data.tables.arff import is_arff, open_arff
from biasvar.data.tables.cells import Sheet
from biasvar.data.tables.delimited import open_text
from biasvar.data.tables.frames import open_frame
from biasvar.data.tables.reading import Reading, TableError
from biasvar.settings.text import decode, read_bytes

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def open_file(path: Path, wanted: list[str], reading: Reading) -> Sheet:
    name, content = unpack.unpack(path, read_bytes(path))
    if name.suffix.lower() in workbook.SUFFIXES or unpack.is_zip(content) or content[:4] == _OLD_WORKBOOK:
        return workbook.open_workbook(content, wanted, reading)
    is_parquet = name.suffix.lower() == ".parquet" or content[:4] == content[-4:] == b"PAR1"
    if reading.sheet is not None:
        kind = "Parquet" if is_parquet else "text"
        raise TableError(f"it is a {kind} file, which has no sheets. Remove the sheet option.")
    if is_parquet:
        return _open_parquet(content)
    text = decode(content)
    del content
    if name.suffix.lower() == ".arff" or is_arff(text):
        return open_arff(text)
    return open_text(text, wanted, reading)


def _open_parquet(content: bytes) -> Sheet:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise TableError(
            "this installation of pyarrow does not read Parquet. "
            "Install biasvar[parquet], which brings one that does."
        ) from None
    try:
        file = ParquetFile(io.BytesIO(content))
        meta = file.metadata
        stored = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        # A run of equal values is stored as one, so the cells are counted too.
        unpack.check_size(max(stored, 8 * meta.num_rows * meta.num_columns), "Pass it as a data frame")
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise TableError(f"it cannot be read as Parquet ({error}). Copy or save it again.") from None
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    # An index such as a date can then be named as the order.
    for name in named:
        frame[name] = frame.index.get_level_values(name)
    return open_frame(frame, first_row=1)
