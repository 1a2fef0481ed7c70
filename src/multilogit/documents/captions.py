"""Terms and settings in a reader's words: variable labels, value labels and the rows that a factor makes."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from multilogit.data.columns import text
from multilogit.data.variables import Variable
from multilogit.results.layouts import shown

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_WORD = re.compile(rf"{_QUOTED}|[^\W\d][\w.]*(?![\w.(]|\s*=[^=])")  # a name, but not a function's or an option's
_ATOM = re.compile(rf"((?:{_QUOTED}|[^:\[])+)(?:\[([^\]]*)\])?(?::|$)")
_POWER = re.compile(r"(`[^`]*`|[\w.]+)\s*(?:\*\*|\^)\s*([23])")


class Line(NamedTuple):
    """A row of a table. Models share the rows whose `group` and `key` are equal."""

    group: Hashable
    key: Hashable
    heading: str  # over the group, unless that is a single row
    caption: str
    rank: int = 0  # constants and cuts go last


class Part(NamedTuple):
    """One factor of a column's name, such as educ[college]."""

    atom: str
    level: str | None = None


def level_caption(variable: Variable | None, value: Any) -> str:
    """A value by its label, which a partly labelled column holds only among its codes."""
    if variable is not None and variable.kind == "number":
        value = {code: label for label, code in variable.codes.items()}.get(value, value)
    return shown(value)


def outcome_caption(variable: Variable, outcome: Any, alone: bool, quoted: str = "{}") -> str:
    """A bare number says nothing when it stands `alone`, so it gets its variable's name."""
    caption = level_caption(variable, outcome)
    bare = not isinstance(outcome, str) and caption == shown(outcome)
    return f"{variable.name} = {caption}" if bare and alone else quoted.format(caption)


class Captions:
    """`labels` is True for the data's labels, False for plain names, or labels by name that outrank the data's."""

    def __init__(self, variables: Mapping[str, Variable], labels: bool | Mapping[str, str] = True) -> None:
        self.variables, self.labelled = variables, labels is not False
        self.given = labels if isinstance(labels, Mapping) else {}
        self._holders = Counter(label for _, label in {(v.name, v.label) for v in variables.values()})
        self._levels = {name: {text(x): x for x in v.levels or ()} for name, v in variables.items()}
        self._known = {
            spelling + (f"[{level}]" if level is not None else ""): Part(name, level)
            for name, levels in self._levels.items()
            for spelling in (name, f"`{name}`")
            for level in (None, *levels)
        }

    def name(self, variable: Variable) -> str:
        if variable.name in self.given:
            return str(self.given[variable.name])
        if not self.labelled or not variable.label:
            return variable.name
        return f"{variable.label} ({variable.name})" if self._holders[variable.label] > 1 else variable.label

    def title(self, atom: str) -> str:
        """A variable's label, or an expression with labels in place of names."""
        if atom in self.given:
            return str(self.given[atom])
        if atom in self.variables and self.variables[atom].label:
            return self.name(self.variables[atom])
        if not self.labelled or atom in self.variables:
            return atom
        inner = atom[2:-1] if atom.startswith("I(") and atom.endswith(")") else atom
        if power := _POWER.fullmatch(inner):
            return f"{self.title(power[1].strip('`'))} {'squared' if power[2] == '2' else 'cubed'}"
        return _WORD.sub(lambda w: self.title(name) if (name := w[0].strip("`")) in self.variables else w[0], inner)

    def setting(self, name: str, value: Any) -> str:
        """A label column's value, after the name of the variable that it sets."""
        variable = self.variables.get(name)
        if variable is None:
            return {"alternative": "for ", "versus": "vs "}.get(name, "") + shown(value)
        return f"{self.name(variable)} = {level_caption(variable, value)}"

    def parts(self, term: str) -> Iterator[Part]:
        """Names and levels may hold colons and brackets themselves, so the known ones are tried first."""
        while term:
            ends = [len(term), *(found.start() for found in reversed(list(re.finditer(":", term))))]
            if end := next((end for end in ends if term[:end] in self._known), 0):
                yield self._known[term[:end]]
                term = term[end + 1 :]
            elif found := _ATOM.match(term):
                yield Part(found[1], found[2])
                term = term[found.end() :]
            else:
                yield Part(term)
                return

    def line(self, *parts: Part) -> Line:
        """The row of a column. The levels of a factor, or of an interaction with one, come under one heading."""
        title = " × ".join(self.title(part.atom) for part in parts)
        levels = [
            level_caption(self.variables.get(atom), self._levels.get(atom, {}).get(level, level))
            for atom, level in parts
            if level is not None
        ]
        group = frozenset((part.atom, part.level is None) for part in parts)
        return Line(group, frozenset(parts), title if levels else "", " × ".join(levels) if levels else title)

    def siblings(self, part: Part) -> list[Line]:
        """The row of every level of a factor."""
        levels = self._levels.get(part.atom, ()) if part.level is not None else ()
        return [self.line(Part(part.atom, level)) for level in levels]
