"""A command as subcommands, each a list of words, and the ways of reading those words."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from lark import Lark, UnexpectedInput

from multilogit.errors import ScriptError
from multilogit.scripts.messages import unsupported
from multilogit.scripts.spss.statements import Statement

# SPSS reads commas as blanks, and the equals sign after a keyword is optional.
_GRAMMAR = r"""
command: words ("/" words)*
words: word*
word: (NAME | NUMBER | STRING | SIGN) ["(" words ")"]
NAME: /(?:[^\W\d]|[@#$])(?:[\w.@#$]|[^\x00-\x7f\s])*/
NUMBER: /[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?/
STRING: /'(?:[^'\n]|'')*'|"(?:[^"\n]|"")*"/
SIGN: /[*|:;+]/
%ignore /[\s,=]+/
"""
_LONGEST, _DEEPEST = 100_000, 20


class Fault(ScriptError):
    """A mistake on a known line."""

    def __init__(self, line: int, message: object) -> None:
        super().__init__(str(message))
        self.line = line


@dataclass(frozen=True)
class Word:
    """A name, number, string or sign, with what follows it in parentheses."""

    kind: str
    text: str
    line: int
    inside: tuple["Word", ...] | None = None

    def fault(self, message: str) -> Fault:
        return Fault(self.line, message)

    def bare(self) -> "Word":
        if self.inside is not None:
            raise self.fault(f"Parentheses were not expected after '{self.text[:60]}'.")
        return self

    def matches(self, *keywords: str) -> bool:
        return self.kind != "STRING" and self.text.upper() in keywords

    def keyword(self, keywords: Collection[str], kind: str = "keyword", where: str = "") -> str:
        """The keyword that this is, or that it shortens to three letters or more, or is the plural of."""
        typed = self.text.upper()
        longer = [name for name in keywords if len(typed) >= 3 and f"{name}S".startswith(typed)]
        if self.kind != "NAME" or (typed not in keywords and len(longer) != 1):
            raise Fault(self.line, unsupported(kind, self.text, keywords, where))
        return typed if typed in keywords else longer[0]


class Words:
    """Words that are taken from the left. `head` is the command, subcommand or keyword that they follow."""

    def __init__(self, head: Word, words: Collection[Word] | None) -> None:
        self.head, self._left = head, list(words or ())[::-1]

    def __bool__(self) -> bool:
        return bool(self._left)

    def __iter__(self) -> Iterator[Word]:
        while self:
            yield self._left.pop()

    def at(self, *keywords: str) -> bool:
        return bool(self) and self._left[-1].matches(*keywords)

    def at_kind(self, kind: str) -> bool:
        return bool(self) and self._left[-1].kind == kind

    def skip(self, *keywords: str) -> bool:
        """Take the next word if it is one of `keywords`."""
        return self.at(*keywords) and bool(self.take())

    def take(self, what: str = "a keyword", *kinds: str, parentheses: bool = False) -> Word:
        if not self:
            raise self.head.fault(f"{self.head.text} needs {what}.")
        word = self._left.pop()
        if kinds and word.kind not in kinds:
            raise word.fault(f"{self.head.text} needs {what}, not '{word.text[:60]}'.")
        return word if parentheses else word.bare()

    def keyword(self, *keywords: str) -> str:
        return self.take(" or ".join(keywords)).keyword(keywords, where=f"after {self.head.text}")

    def options(self, keywords: Collection[str]) -> Iterator[tuple[str, "Words"]]:
        """Keywords such as CIN(95), each with the words in its parentheses, all of which must be used."""
        for word in self:
            inside = Words(word, word.inside)
            yield word.keyword(keywords, where=f"on /{self.head.text}"), inside
            inside.end()

    def number(self) -> float:
        word = self.take("a number", "NUMBER")
        if not math.isfinite(number := float(word.text)):
            raise word.fault(f"The number {word.text[:60]} is too large.")
        return number

    def count(self) -> int:
        if (number := self.number()) < 1 or not number.is_integer():
            raise self.head.fault(f"{self.head.text} needs a whole number from 1 up, not {number:g}.")
        return int(min(number, 1e15))

    def end(self) -> None:
        for word in self:
            raise word.fault(
                f"'{word.text[:60]}' was not expected after {self.head.text}. Is a slash or a final period missing?"
            )


@dataclass(frozen=True)
class Command:
    words: Words  # those before the first slash
    rest: list[Words]

    def subcommands(self, *names: str) -> Iterator[tuple[str, Words]]:
        """Each subcommand's full name and its words, all of which must be used."""
        for words in self.rest:
            yield words.head.bare().keyword(names, "subcommand", f"by {self.words.head.text}"), words
            words.end()


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="command", parser="lalr", lexer="basic")


def parse(statement: Statement) -> Command:
    text = statement.text
    if len(text) > _LONGEST:
        raise Fault(statement.line, f"A command may have at most {_LONGEST:,} characters.")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        found = (
            "A parenthesis is not closed" if ended else f"Cannot read '{text[error.pos_in_stream :].split()[0][:60]}'"
        )
        raise Fault(statement.line + error.line - 1, f"{found}. Check the quotes and parentheses.") from None
    first, *rest = (_words(part, statement.line - 1, 0) for part in tree.children)
    return Command(Words(first[0].bare(), first[1:]), [Words(words[0], words[1:]) for words in rest if words])


def _words(tree: Any, offset: int, depth: int) -> tuple[Word, ...]:
    found = []
    for token, inside in (word.children for word in tree.children):
        text = token[1:-1].replace(token[0] * 2, token[0]) if token.type == "STRING" else str(token)
        word = Word(token.type, text, token.line + offset)
        if depth > _DEEPEST:
            raise word.fault(f"Parentheses may be nested at most {_DEEPEST} deep.")
        found.append(word if inside is None else replace(word, inside=_words(inside, offset, depth + 1)))
    return tuple(found)
