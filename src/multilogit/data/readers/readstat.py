"""SPSS and SAS files, through pyreadstat."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from multilogit.data.readers import xport
from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.stored import Batch, Labelled


def contents(path: Path, options: Options) -> Contents:
    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % xport.RECORD:
        raise EOFError("it ends inside a record")
    readers: dict[str, Any] = {".xpt": pyreadstat.read_xport, ".sas7bdat": pyreadstat.read_sas7bdat}
    load = partial(readers.get(suffix, pyreadstat.read_sav), encoding=options.encoding, dates_as_pandas_datetime=True)
    _, meta = load(path, metadataonly=True, **({} if suffix in readers else {"user_missing": True}))
    values = {
        name: {code: text for code, text in labels.items() if not _is_missing(code, meta.missing_ranges.get(name, []))}
        for name, labels in meta.variable_value_labels.items()
    }
    part = partial(_part, load)
    raw = partial(xport.batches, part, path, meta) if suffix == ".xpt" else partial(_batches, part, path)
    frames = Labelled(raw, values, meta.column_names_to_labels, options.labels, untyped=True)
    return Contents(list(meta.column_names), frames)


def _is_missing(code: Any, ranges: list[dict[str, Any]]) -> bool:
    return code != code or any(span["lo"] <= code <= span["hi"] for span in ranges)


def _part(load: Callable[..., Any], file: Any, columns: list[str], start: int, rows: int | None) -> pd.DataFrame:
    frame, meta = load(file, usecols=columns, row_offset=start, row_limit=rows or 0)
    for name in columns:
        if meta.readstat_variable_types[name] != "string" and frame[name].dtype.kind == "O":
            frame[name] = _seconds(frame[name])
    return frame


def _batches(part: Callable[..., pd.DataFrame], path: Path, columns: list[str], rows: int | None) -> Iterator[Batch]:
    for start in count(0, rows or 0):
        frame = part(path, columns, start, rows)
        if len(frame) or not start:
            yield frame
        if len(frame) != rows:
            return


def _seconds(times: pd.Series) -> pd.Series:
    """Times of day as the seconds that the file stores."""
    return pd.to_timedelta(times.map(str, na_action="ignore")).dt.total_seconds()
