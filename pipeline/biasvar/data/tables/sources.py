"""Which reader a file needs."""

import io
import json
import re
import struct
from pathlib import Path

import pandas as pd
import pyarrow as pa

from biasvar.data.tables import unpack, workbook
from biasvar.data.tables.arff import is_arff, open_arff
from biasvar.data.tables.cells import Sheet
from biasvar.data.tables.delimited import open_text
from biasvar.data.tables.frames import open_frame, with_exact_integers
from biasvar.data.tables.reading import Reading, TableError
from biasvar.settings.text import decode, read_bytes

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_LIBSVM_ROW = re.compile(rb"\s*[-+\d.,eE]+(\s+qid:\d+)?\s+\d+:[-+\d.eE]+(\s+\d+:|\s*(#|$))")


def open_file(path: Path, wanted: list[str], reading: Reading) -> Sheet:
    name, content = unpack.unpack(path, read_bytes(path))
    if name.suffix.lower() in workbook.SUFFIXES or unpack.is_zip(content) or content[:4] == _OLD_WORKBOOK:
        return workbook.open_workbook(content, wanted, reading)
    suffix = name.suffix.lower()
    if suffix in (".sav", ".zsav", ".por") or content[:4] in (b"$FL2", b"$FL3"):
        raise TableError("it is an SPSS file, which is not read. Export it as CSV, xlsx or Stata.")
    if suffix in (".libsvm", ".svm", ".svmlight") or _is_libsvm(content):
        raise TableError(
            "it is in the sparse format of libsvm, which is not read. Load it with scikit-learn's "
            "load_svmlight_file, and pass the arrays or save them as CSV."
        )
    is_parquet = suffix == ".parquet" or content[:4] == content[-4:] == b"PAR1"
    is_stata = suffix == ".dta" or content.startswith(b"<stata_dta>")
    if reading.sheet is not None:
        kind = "Parquet" if is_parquet else "Stata" if is_stata else "text"
        raise TableError(f"it is a {kind} file, which has no sheets. Remove the sheet option.")
    if is_parquet:
        return _open_parquet(content)
    if is_stata:
        return _open_stata(content)
    text = decode(content)
    del content
    if suffix == ".arff" or is_arff(text):
        return open_arff(text)
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return _open_json(text)
    return open_text(text, wanted, reading)


def _is_libsvm(content: bytes) -> bool:
    """A number beside a time of day, as in `3 12:30`, looks much the same."""
    lines = [line for line in content[:10_000].splitlines()[:5] if line.strip() and not line.startswith(b"#")]
    times = all(re.fullmatch(rb"\S+(\s+\d\d?:\d\d)+\s*", line) for line in lines)
    return not times and all(_LIBSVM_ROW.match(line) for line in lines)


def _open_stata(content: bytes) -> Sheet:
    try:
        frame = pd.read_stata(io.BytesIO(content))
    except (ValueError, LookupError, OSError, struct.error) as error:
        cause = " ".join(str(error).split())[:200]
        raise TableError(f"it cannot be read as a Stata file ({cause}). Export it as CSV.") from None
    return open_frame(frame, first_row=1)


def _open_json(text: str) -> Sheet:
    """pandas' own parser would round numbers, and long integers beside a null."""
    try:
        if re.match(r"\s*\{.*\}\s*[\r\n]\s*\{", text):
            content = [json.loads(line) for line in io.StringIO(text, newline=None) if line.strip()]
        else:
            content = json.loads(text)
        names = None
        if isinstance(content, dict) and content.keys() & {"columns", "schema"} and "data" in content:
            content, names = content["data"], content.get("columns")
        frame = pd.DataFrame(content, columns=names, dtype=object)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise TableError(
            f"it cannot be read as a table in JSON ({error}). Give a list of rows, as in "
            '[{"x": 1, "y": 3}], or one such row on each line.'
        ) from None
    return open_frame(frame, first_row=1)


def _open_parquet(content: bytes) -> Sheet:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise TableError(
            "this installation of pyarrow does not read Parquet. "
            "Install pyarrow with pip, which brings one that does."
        ) from None
    try:
        file = ParquetFile(io.BytesIO(content))
        meta = file.metadata
        stored = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        # A run of equal values is stored as one, so the cells are counted too.
        unpack.check_size(max(stored, 8 * meta.num_rows * meta.num_columns), "Pass it as a data frame")
        table = file.read()
        frame = with_exact_integers(table.to_pandas(), table.column, table.column_names)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise TableError(f"it cannot be read as Parquet ({error}). Copy or save it again.") from None
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    # An index such as a date can then be named as the order.
    for name in named:
        frame[name] = frame.index.get_level_values(name)
    return open_frame(frame, first_row=1)
