"""The pieces that a formula is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Constant:
    value: Any  # a number, text, a boolean or a tuple of these


@dataclass(frozen=True)
class Call:
    """A function or an operator."""

    function: str
    arguments: tuple["Node", ...]
    options: tuple[tuple[str, Any], ...] = ()

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)


Node = Name | Constant | Call


@dataclass(frozen=True)
class Atom:
    """One factor of a term, with the text that names its columns."""

    node: Node
    text: str = field(compare=False)


Term = tuple[Atom, ...]


@dataclass(frozen=True)
class Formula:
    text: str
    response: Atom | None
    terms: tuple[Term, ...]
    intercept: bool
    chooser_terms: tuple[Term, ...] | None = None  # after a |

    @cached_property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for term in (*self.terms, *(self.chooser_terms or ())) for atom in term))

    @property
    def traits(self) -> list[str]:
        """The variables that describe the chooser."""
        return names(*(atom.node for term in self.chooser_terms or () for atom in term))


def walk(node: Node) -> Iterator[Node]:
    """Every node of an expression, the innermost first."""
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)
    yield node


def names(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.name for node in nodes for part in walk(node) if isinstance(part, Name)))


def term_name(term: Term) -> str:
    return ":".join(atom.text for atom in term) or "Intercept"
