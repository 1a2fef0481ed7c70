"""Estimates as tables: long for printing, and wide with the outcomes across."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multilogit.data.columns import text
from multilogit.display import numbers
from multilogit.display.table import Cell, Row, Table
from multilogit.errors import OptionError, choose

if TYPE_CHECKING:
    from multilogit.results.estimates import Estimates

STATISTICS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


def label_column(values: list[Any]) -> Any:
    """Labels as an array that keeps their types: 2 stays 2 beside a None."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return pd.array(values, dtype=_text_type())
    return np.array(values) if kinds and (kinds <= {int, float} or kinds == {bool}) else pd.array(values, dtype=object)


@cache
def _text_type() -> Any:
    return pd.api.types.pandas_dtype("str")


def index_of(labels: Mapping[str, list[Any]]) -> pd.Index:
    arrays = [pd.Index(label_column(values), name=name) for name, values in labels.items()]
    return arrays[0] if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays)


def positions(keys: Iterable[Any]) -> dict[Any, list[int]]:
    found: dict[Any, list[int]] = {}
    for row, key in enumerate(keys):
        found.setdefault(key, []).append(row)
    return found


def shown(value: Any) -> str:
    """A label as text; computed settings such as means are cut to Stata's precision."""
    if value is None:
        return ""
    return f"{value:.7g}" if isinstance(value, float) and not value.is_integer() else text(value)


def wide(
    tidy: pd.DataFrame, labels: list[str], statistics: str | Sequence[str], names: Any, below: Any
) -> pd.DataFrame:
    wanted = [statistics] if isinstance(statistics, str) else list(statistics)
    for statistic in wanted:
        choose("statistic", statistic, tidy.columns[len(labels) :])
    down = [name for name in labels if name != "outcome"]
    outcomes = tidy["outcome"].tolist() if "outcome" in labels else ["estimate"] * len(tidy)
    keys = list(zip(*(tidy[name].tolist() for name in down))) or [()] * len(tidy)
    # The same setting may be asked for twice, so rows are told apart by how often their labels have come up.
    repeat = {row: n for rows in positions(zip(outcomes, keys)).values() for n, row in enumerate(rows)}
    rows, columns = positions((key, repeat[row]) for row, key in enumerate(keys)), positions(outcomes)
    place = {outcome: j for j, outcome in enumerate(columns)}
    cells, figures = np.full((len(rows), len(wanted), len(columns)), np.nan), tidy[wanted].to_numpy(float)
    for i, members in enumerate(rows.values()):
        cells[i, :, [place[outcomes[row]] for row in members]] = figures[members]
    stub = {name: [key[k] for key, _ in rows] for k, name in enumerate(down)} or {"": ["all"]}
    if names is not None:
        stub = {"": _row_names(names, len(rows))}
    if len(wanted) > 1:
        stub = {name: [value for value in values for _ in wanted] for name, values in stub.items()}
        stub["statistic"] = wanted * len(rows)
    table = pd.DataFrame(cells.reshape(-1, len(columns)), index_of(stub), index_of({"outcome": list(columns)}))
    table.index.names = [name or None for name in table.index.names]
    return table if below is None else _stacked(below, table)


def _row_names(names: str | Sequence[str], count: int) -> list[str]:
    if isinstance(names, str):
        return [names] if count == 1 else [f"{names} {i + 1}" for i in range(count)]
    if len(names) != count:
        raise OptionError(f"The table has {count} rows, but names= gives {len(names)}.")
    return list(names)


def _stacked(above: Any, table: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(above, pd.DataFrame) or list(above.columns) != list(table.columns):
        raise OptionError("below= takes an earlier table() with the same outcomes.")
    parts = [above, table]
    if above.index.names != table.index.names:
        parts = [part.set_axis([_flat(part.index.names, key) for key in part.index]) for part in parts]
    return pd.concat(parts)


def _flat(names: Sequence[Any], key: Any) -> str:
    values = key if len(names) > 1 else [key]
    return ", ".join(f"{name}={shown(value)}" if name else shown(value) for name, value in zip(names, values))


def heading(quantity: str, df: Any, level: float) -> list[Cell]:
    letter = "z" if df is None else "t"
    names = [quantity, "Std. err.", letter, f"P>|{letter}|"]
    return [*map(Cell, names), Cell(f"[{100 * level:g}% conf. interval]", span=2)]


def figures(row: Sequence[float], tested: bool = True) -> list[Cell]:
    """The six statistics of an estimate, to Stata's precision."""
    estimate, error, z, p, low, high = row
    if np.isnan(error) and not np.isfinite(estimate):
        note = "(not estimable)" if np.isnan(estimate) else "(no finite estimate)"
        return [Cell(numbers.general(estimate), estimate), Cell(note, span=5, align="left")]
    test = [Cell(numbers.fixed(z, 2), z), Cell(numbers.fixed(p, 3), p)] if tested else [Cell(), Cell()]
    general = [Cell(numbers.general(value), value) for value in (estimate, error, low, high)]
    return general[:2] + test + general[2:]


def long(estimates: "Estimates") -> Table:
    tidy, labels = estimates.tidy(), estimates.labels
    header = [
        *(Cell(name) for name in labels),
        *heading(estimates.heading or estimates.quantity, estimates.df, estimates.level),
    ]
    body, previous = [], ()
    for key, row in zip(zip(*labels.values()), tidy[list(STATISTICS)].to_numpy()):
        same = next((k for k, (a, b) in enumerate(zip(key[:-1], previous)) if a != b), len(previous[:-1]))
        stub = [Cell("" if k < same else shown(value)) for k, value in enumerate(key)]
        grouped = len(labels) > 1 and len(set(next(iter(labels.values())))) < len(tidy) if not same and body else False
        body.append(Row(stub + figures(row), rule=grouped))
        previous = key
    notes = [
        *estimates.notes,
        *(["Intervals are formed on the logit scale."] * (estimates.scale == "logit" and estimates.root is not None)),
    ]
    return Table([Row(header)], body, estimates.title, estimates.facts, notes, len(labels))
