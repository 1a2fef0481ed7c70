"""Value and variable labels, which travel in a frame's `attrs`.

`attrs["codes"]` is {column: {label: code}} and `attrs["labels"]` is {column: variable label}. Both hold plain JSON
values, so they survive Parquet. pandas can drop `attrs` or leave them stale, so a map is validated when it is used.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from multilogit.errors import DataError, OptionError, listing, unknown

Codes = dict[str, int | float]


def value_labels(frame: pd.DataFrame, column: str) -> Codes:
    """The stored {label: code} of a column, in code order and not validated; empty if there is none."""
    return dict(frame.attrs.get("codes", {}).get(column, {}))


def codes_of(frame: pd.DataFrame, column: str) -> Codes | None:
    """The {label: code} of a categorical or text column; None if the map is lost or misses a value in use."""
    codes = value_labels(frame, column)
    return codes if codes and all(value in codes for value in observed(frame[column])) else None


def variable_labels(frame: pd.DataFrame) -> dict[str, str]:
    """The descriptions of the columns that have one."""
    return {name: text for name, text in frame.attrs.get("labels", {}).items() if name in frame.columns}


def label(
    data: pd.DataFrame,
    values: Mapping[str, Mapping[Any, str]] | None = None,
    variables: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Return a copy of `data` with value labels and variable labels (Stata's `label`).

    Parameters
    ----------
    values : {column: {code: label}}
        Adds to the column's labels; an empty dict removes them. A column whose observed values are all labelled
        becomes a categorical in code order. A partly labelled one stays numeric.
    variables : {column: description}

    Examples
    --------
    >>> data = label(pd.DataFrame({"sex": [2, 1]}), values={"sex": {1: "male", 2: "female"}})
    >>> list(data["sex"])
    ['female', 'male']
    """
    if not isinstance(data, pd.DataFrame):
        raise DataError(f"Labels need a pandas DataFrame, not {type(data).__name__}. Convert it with to_pandas().")
    values, variables = values or {}, variables or {}
    for name in [*values, *variables]:
        if name not in data.columns:
            raise DataError(unknown("variable", name, data.columns))
    result = data.copy(deep=False)
    maps = {name: value_labels(data, name) for name in data.columns}
    for name, given in values.items():
        if not isinstance(given, Mapping) or not all(isinstance(code, Real) and code == code for code in given):
            raise OptionError(f"The labels of '{name}' must map numbers to text, as in {{1: 'yes'}}; got {given!r}.")
        numbers, known = _numbers(data, name, invert(given))
        seen = set(observed(numbers))
        # After a recode, a code that is no longer used gives up its label.
        kept = {code: text for text, code in known.items() if code in seen or text not in given.values()}
        maps[name] = invert(kept | dict(given)) if given else {}
        result[name] = categorize(numbers, maps[name], seen)
    return attach(result, maps, variable_labels(data) | dict(variables))


def _numbers(data: pd.DataFrame, name: str, given: Codes) -> tuple[pd.Series, Codes]:
    """A column as its codes, with the labels that it has so far."""
    column = data[name]
    seen = observed(column)
    if all(isinstance(value, Real) for value in seen):
        plain = pd.api.types.is_any_real_numeric_dtype(column)
        return column if plain else decode(column, {value: value + 0 for value in seen}), value_labels(data, name)
    if codes := codes_of(data, name):
        return decode(column, codes), codes
    if strange := [value for value in seen if value not in given]:
        raise DataError(
            f"'{name}' holds values with no known code: {listing(strange)}. "
            "Give each of them a code, as in {1: 'its present text'}."
        )
    return decode(column, given), {}


def observed(column: Any) -> list[Any]:
    """The distinct values of a series or array that are not missing."""
    return [value for value in pd.unique(column).tolist() if not pd.isna(value)]


def invert(labels: Mapping[Any, Any]) -> dict[str, Any]:
    """Turn {code: label} into {label: code} in code order. Codes that share a label stay apart as 'label (code)'."""
    texts = {_plain(code): str(text).strip() for code, text in labels.items() if str(text).strip()}
    while shared := {text for text, count in Counter(texts.values()).items() if count > 1}:
        texts = {code: f"{text} ({code})" if text in shared else text for code, text in texts.items()}
    return {texts[code]: code for code in sorted(texts)}


def _plain(code: Any) -> int | float | str:
    if isinstance(code, str):
        return code
    return int(code) if float(code).is_integer() else float(code)


def categorize(column: Any, codes: Mapping[str, Any], seen: Collection[Any]) -> Any:
    """The column as a categorical in code order if every value in `seen` has a label, and else as it is."""
    present = set(seen)
    used = {text: code for text, code in codes.items() if code in present}
    if not used or len(used) < len(present):
        return column
    positions, distinct = pd.factorize(column)
    place = {code: position for position, code in enumerate(used.values())}
    lookup = np.array([*(place[value] for value in distinct.tolist()), -1], dtype=np.min_scalar_type(-len(place)))
    return pd.Categorical.from_codes(lookup[positions], list(used), validate=False)


def decode(column: pd.Series, codes: Mapping[Any, int | float]) -> pd.Series:
    """The codes behind a column of labels: integers if they are whole and none is missing."""
    return pd.to_numeric(column.astype(object).map(codes))


def attach(frame: pd.DataFrame, codes: Mapping[str, Mapping[str, Any]], labels: Mapping[str, Any]) -> pd.DataFrame:
    """Store the maps and descriptions of the frame's columns in its `attrs`. Only numeric codes are kept."""
    numeric = {name: dict(found) for name, found in codes.items() if found and not _is_text(found.values())}
    described = {name: str(text) for name, text in labels.items() if text}
    for key, entries in (("codes", numeric), ("labels", described)):
        frame.attrs[key] = {name: entry for name, entry in entries.items() if name in frame.columns}
    return frame


def _is_text(codes: Collection[Any]) -> bool:
    return any(isinstance(code, str) for code in codes)
