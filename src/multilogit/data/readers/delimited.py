"""Delimited text."""

from pathlib import Path

import pandas as pd

from multilogit.data.readers.contents import Contents, Options


def contents(path: Path, options: Options) -> Contents:
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], float_precision="round_trip")
    return Contents(list(frame.columns), lambda columns, rows: iter([frame[columns]]))
