"""WEIGHT, FORMATS and LIST."""

import pandas as pd
from pandas.api import types

from multilogit.data.columns import text
from multilogit.display.formats.text import pad
from multilogit.display.labels import visible, width
from multilogit.errors import LimitError
from multilogit.scripts.spss.dataset import Dataset
from multilogit.scripts.spss.numbers import FORMAT, formatted
from multilogit.scripts.spss.session import Session
from multilogit.scripts.spss.syntax import Command, Words

_MOST_LISTED = 1_000_000


def weight(session: Session, command: Command) -> None:
    data, words = session.data, command.words
    if words.skip("OFF"):
        data.weight = None
        return
    words.skip("BY")
    word = words.take("BY and a variable, or OFF", "NAME")
    if not data.is_numeric(name := data.find(word)):
        raise word.fault(f"'{name}' is a string, so it cannot be a weight.")
    data.weight = name


def formats(session: Session, command: Command) -> None:
    data, head = session.data, command.words.head
    words = Words(head, [*command.words, *(word for part in command.rest for word in (part.head, *part))])
    names: list[str] = []
    while True:
        more, last = data.span(words, parentheses=True)
        names += more
        if last.inside is not None:
            form = " ".join(word.text for word in last.inside)
            found = FORMAT.fullmatch(form)
            if not found or int(found[3] or 0) > min(16, int(found[2]) - 1):
                raise last.fault(
                    f"The format '{form[:60]}' is not supported. Use F, COMMA, DOLLAR, PCT or E, as in F8.4."
                )
            for name in (name for name in names if not data.is_numeric(name)):
                raise last.fault(f"'{name}' is a string, so it cannot take the format {form}.")
            data.formats |= dict.fromkeys(names, form)
            names = []
        if not words:
            break
    if names:
        raise last.fault(f"'{last.text}' needs a format in parentheses, such as (F8.4).")


def list_cases(session: Session, command: Command) -> None:
    data, words = session.data, command.words
    names, limits, numbered = data.frame.columns.tolist(), {"FROM": 1, "TO": len(data.frame), "BY": 1}, False
    if words.at("CASES", "VARIABLES", "VARIABLE", "VAR", "VARS", "FORMAT"):  # the first slash is optional
        word = words.take()
        if data.spellings(word.text):
            words = Words(words.head, [word, *words])
        else:
            command.rest.insert(0, Words(word, list(words)))
    if words:
        names = data.variables(words)
    for subcommand, words in command.subcommands("VARIABLES", "VAR", "VARS", "CASES", "FORMAT"):
        if subcommand.startswith("VAR"):
            names = data.variables(words)
        while words and subcommand == "CASES":
            key = "TO" if words.at_kind("NUMBER") else words.keyword(*limits)
            limits[key] = words.count()
        while words:
            if (layout := words.keyword("NUMBERED", "UNNUMBERED", "WRAP", "SINGLE")).endswith("NUMBERED"):
                numbered = layout == "NUMBERED"
    read = min(limits["TO"], len(data.frame))
    session.say(_listing(data, names, range(limits["FROM"] - 1, read, limits["BY"]), numbered, read))


def _listing(data: Dataset, names: list[str], rows: range, numbered: bool, read: int) -> str:
    if len(rows) * len(names) > _MOST_LISTED:
        raise LimitError(
            f"LIST prints at most {_MOST_LISTED:,} values, and this has {len(rows) * len(names):,}. Add /CASES=TO 100."
        )
    columns = [_column(data, name, rows) for name in names]
    if numbered:
        columns.insert(0, _padded(["", *(str(row + 1) for row in rows)], 0, "right"))
    header, *lines = (" ".join(cells).rstrip() for cells in zip(*columns or [[""]]))
    footer = f"Number of cases read:  {read}    Number of cases listed:  {len(rows)}"
    return "\n".join(["List", "", header, "", *lines, "", footer])


def _column(data: Dataset, name: str, rows: range) -> list[str]:
    values = data.values(name)
    shown, found = values.iloc[rows].tolist(), FORMAT.fullmatch(data.formats.get(name, ""))
    if not types.is_float_dtype(values):
        return _padded([visible(cell) for cell in [name, *("" if pd.isna(v) else text(v) for v in shown)]], 0, "left")
    if not found and types.is_datetime64_any_dtype(data.frame[name]):
        return _padded([name, *("." if pd.isna(value) else data.shown(name, value) for value in shown)], 0, "right")
    whole = values.dropna().round().equals(values.dropna())
    kind, room, decimals = found.groups("0") if found else ("F", "8", "0" if whole else "2")
    return _padded([name, *(formatted(value, kind.upper(), int(decimals)) for value in shown)], int(room), "right")


def _padded(cells: list[str], least: int, align: str) -> list[str]:
    room = max(least, *map(width, cells))
    return [pad(cell, room, align) for cell in cells]
