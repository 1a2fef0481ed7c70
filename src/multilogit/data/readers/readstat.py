"""SPSS and SAS files, through pyreadstat."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.stored import Labelled

_XPORT_RECORD = 80
_XPORT_ROWS = b"HEADER RECORD*******OBS"  # the last record before the rows

Parts = Iterator[tuple[pd.DataFrame, Any]]  # batches, each with its metadata


def contents(path: Path, options: Options) -> Contents:
    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % _XPORT_RECORD:
        raise EOFError("it ends inside a record")
    readers: dict[str, Any] = {".xpt": pyreadstat.read_xport, ".sas7bdat": pyreadstat.read_sas7bdat}
    load = partial(readers.get(suffix, pyreadstat.read_sav), encoding=options.encoding, dates_as_pandas_datetime=True)
    _, meta = load(path, metadataonly=True, **({} if suffix in readers else {"user_missing": True}))
    values = {
        name: {code: text for code, text in labels.items() if not _is_missing(code, meta.missing_ranges.get(name, []))}
        for name, labels in meta.variable_value_labels.items()
    }
    width = sum(meta.variable_storage_width.values())
    parts = partial(_xport_parts, load, path, width) if suffix == ".xpt" else partial(_parts, load, path)
    frames = Labelled(partial(_raw, parts), values, meta.column_names_to_labels, options.labels, untyped=True)
    return Contents(list(meta.column_names), frames)


def _is_missing(code: Any, ranges: list[dict[str, Any]]) -> bool:
    return code != code or any(span["lo"] <= code <= span["hi"] for span in ranges)


def _raw(parts: Callable[..., Parts], columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
    for number, (frame, meta) in enumerate(parts(columns, rows)):
        for name in columns:
            if meta.readstat_variable_types[name] != "string" and frame[name].dtype.kind == "O":
                frame[name] = _seconds(frame[name])
        if len(frame) or not number:
            yield frame
        if len(frame) != rows:
            return


def _parts(load: Callable[..., Any], path: Path, columns: list[str], rows: int | None, first: int = 0) -> Parts:
    return (load(path, usecols=columns, row_offset=start, row_limit=rows or 0) for start in count(first, rows or 0))


def _xport_parts(load: Callable[..., Any], path: Path, width: int, columns: list[str], rows: int | None) -> Parts:
    """Each batch as a file of its own. pyreadstat would parse every earlier row again, which takes quadratic time."""
    done = 0
    with path.open("rb") as file:
        header, size = bytearray(), path.stat().st_size
        while not header[-_XPORT_RECORD:].startswith(_XPORT_ROWS) and (record := file.read(_XPORT_RECORD)):
            header += record
        # The last rows are left to pyreadstat, which tells them from padding.
        while rows and file.tell() + rows * width + _XPORT_RECORD < size:
            closing = b"\0" * width  # without it, blank rows at the end of a batch would count as padding
            yield load(BytesIO(header + file.read(rows * width) + closing), usecols=columns, row_limit=rows)
            done += rows
    yield from _parts(load, path, columns, rows, done)


def _seconds(times: pd.Series) -> pd.Series:
    """Times of day as the seconds that the file stores."""
    return pd.to_timedelta(times.map(str, na_action="ignore")).dt.total_seconds()
