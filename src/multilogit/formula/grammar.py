"""Formula text to terms. The text is parsed, never evaluated."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput

from multilogit import limits
from multilogit.errors import FormulaError, LimitError, unknown
from multilogit.formula.expressions import FUNCTIONS
from multilogit.formula.syntax import Atom, Call, Constant, Formula, Name, Node, Term, term_name

# One grammar serves terms and the arithmetic inside them; the tree is read as one or the other afterwards.
_GRAMMAR = r"""
formula: [either] "~" both ["|" both]
?either: both | either OR both -> binary
?both: compared | both AND compared -> binary
?compared: sum | sum COMPARE sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: crossed | product (STAR | DIVIDE) crossed -> binary
?crossed: signed | crossed COLON signed -> binary
?signed: power | (MINUS | PLUS | NOT) signed -> unary
?power: atom | atom POWER signed -> binary
?atom: NAME -> name | QUOTED -> name | NUMBER -> number | STRING -> string
     | OPEN either CLOSE -> group
     | LEFT signed ("," signed)* RIGHT -> items
     | NAME OPEN argument ("," argument)* CLOSE -> call
?argument: either | NAME "=" either -> keyword
OR: "|"
AND: "&"
NOT: "!"
PLUS: "+"
MINUS: "-"
STAR: "*"
COLON: ":"
OPEN: "("
CLOSE: ")"
LEFT: "["
RIGHT: "]"
DIVIDE: "//" | "/" | "%"
POWER.2: "**" | "^"
COMPARE.2: /[<>=!]=|[<>]/
NAME: /[^\W\d][\w.]*/
QUOTED: /`[^`]+`/
NUMBER: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
STRING: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""
_WORDS = {"True": True, "TRUE": True, "False": False, "FALSE": False, "None": None}
_WHOLE_TERMS = ("C", "poly", "bs", "cr")
_OPTIONS = {
    **dict.fromkeys((*FUNCTIONS, "I", "center", "scale"), ()),
    "C": ("base", "levels"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "lower_bound", "upper_bound"),
    "cr": ("df", "knots", "lower_bound", "upper_bound"),
}


@dataclass(slots=True)
class _Tree:
    """A parsed piece and its place in the text."""

    kind: str
    start: int
    end: int
    value: Any = None
    parts: tuple["_Tree", ...] = ()


def _span(first: Any, last: Any) -> tuple[int, int]:
    return first.start_pos, last.end_pos


class _Builder(Transformer[Token, Any]):
    def formula(self, parts: list[Any]) -> list[Any]:
        return parts

    def name(self, parts: list[Token]) -> _Tree:
        if parts[0] in _WORDS:
            return _Tree("constant", *_span(parts[0], parts[0]), _WORDS[parts[0]])
        return _Tree("name", *_span(parts[0], parts[0]), parts[0].strip("`"))

    def number(self, parts: list[Token]) -> _Tree:
        return _Tree("constant", *_span(parts[0], parts[0]), float(parts[0]))

    def string(self, parts: list[Token]) -> _Tree:
        return _Tree("constant", *_span(parts[0], parts[0]), parts[0][1:-1])

    def binary(self, parts: list[Any]) -> _Tree:
        return _Tree(
            "**" if parts[1] == "^" else str(parts[1]), parts[0].start, parts[2].end, None, (parts[0], parts[2])
        )

    def unary(self, parts: list[Any]) -> _Tree:
        return _Tree(f"unary{parts[0]}", parts[0].start_pos, parts[1].end, None, (parts[1],))

    def group(self, parts: list[Any]) -> _Tree:
        return _Tree("group", *_span(parts[0], parts[2]), None, (parts[1],))

    def items(self, parts: list[Any]) -> _Tree:
        return _Tree("items", *_span(parts[0], parts[-1]), None, tuple(parts[1:-1]))

    def call(self, parts: list[Any]) -> _Tree:
        return _Tree("call", *_span(parts[0], parts[-1]), parts[0].removeprefix("np."), tuple(parts[2:-1]))

    def keyword(self, parts: list[Any]) -> _Tree:
        return _Tree("keyword", parts[0].start_pos, parts[1].end, str(parts[0]), (parts[1],))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="formula", parser="lalr", lexer="basic", transformer=_Builder())


def parse(text: str) -> Formula:
    if not isinstance(text, str):
        raise FormulaError(f'The formula comes first and is text, such as "y ~ x", not a {type(text).__name__}.')
    if len(text) > limits.FORMULA_LENGTH:
        raise LimitError(f"The formula has {len(text):,} characters; the limit is {limits.FORMULA_LENGTH:,}.")
    reader = _Reader(text)
    if text.count("(") > limits.FORMULA_NESTING:
        reader.check_depth(max(accumulate((c == "(") - (c == ")") for c in text)))
    try:
        sides: Any = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = len(text) if ended else error.pos_in_stream or 0
        advice = "Put a name with spaces or signs in `backticks`." if "~" in text else 'Write it as "outcome ~ a + b".'
        advice = "A dot does not stand for the other columns: name them." if text[at : at + 1] == "." else advice
        fault = "ends too soon" if ended else "cannot be read here"
        raise reader.fault(at, at + 1, f"The formula {fault}. {advice}") from None
    response, terms, choosers = sides
    main, intercept = reader.side(terms)
    extra, intercept = reader.side(choosers) if choosers else (None, intercept)
    return Formula(text, reader.atom(response) if response else None, main, intercept, extra)


@dataclass(frozen=True)
class _Reader:
    text: str

    def fault(self, start: int, end: int, message: str) -> FormulaError:
        left = max(start - 60, 0)
        shown = re.sub(r"\s", " ", self.text[left : end + 40])
        return FormulaError(f"{message}\n  {shown}\n  {' ' * (start - left)}{'^' * min(end - start, 60)}")

    def refuse(self, tree: _Tree, message: str) -> FormulaError:
        return self.fault(tree.start, tree.end, message)

    def source(self, tree: _Tree) -> str:
        text = self.text[tree.start : tree.end]
        return re.sub(r"""("[^"]*"|'[^']*')|`([^`]*)`|\s*(\*\*|\^)\s*|\bnp\.(?=\w+\()""", _tidied, text)

    def check_depth(self, depth: int) -> None:
        if depth > limits.FORMULA_NESTING:
            raise LimitError(f"The formula's nesting is past the limit of {limits.FORMULA_NESTING} levels.")

    def side(self, tree: _Tree) -> tuple[tuple[Term, ...], bool]:
        """The terms, main effects first, and whether there is an intercept (the empty term)."""
        terms = self.added(tree, 0, {frozenset(): ()})
        return tuple(sorted(filter(None, terms.values()), key=len)), frozenset() in terms

    def added(self, tree: _Tree, depth: int, terms: dict[frozenset[Atom], Term]) -> dict[frozenset[Atom], Term]:
        chain = []
        while tree.kind in ("+", "-"):  # a loop, since a long sum is a deep tree
            chain.append((tree.kind == "+", tree.parts[1]))
            tree = tree.parts[0]
        for adds, piece in [(True, tree), *reversed(chain)]:
            while piece.kind in ("unary-", "unary+"):
                adds, piece = adds == (piece.kind == "unary+"), piece.parts[0]
            if piece.kind == "constant" and piece.value == 0:
                adds, piece = not adds, _Tree("constant", piece.start, piece.end, 1)
            for term in self.terms(piece, depth + 1):
                terms.setdefault(frozenset(term), term) if adds else terms.pop(frozenset(term), None)
            self.check_size(len(terms))
        return terms

    def check_size(self, terms: int) -> None:
        if terms > limits.TERMS:
            raise LimitError(f"The formula expands to over {limits.TERMS:,} terms, the limit. Use fewer interactions.")

    def terms(self, tree: _Tree, depth: int) -> list[Term]:
        self.check_depth(depth)
        if tree.kind == "group":
            return list(self.added(tree.parts[0], depth, {}).values())
        if tree.kind in ("*", ":"):
            left, right = (self.terms(part, depth + 1) for part in tree.parts)
            self.check_size(len(left) * len(right))
            products = [tuple(dict.fromkeys(a + b)) for a in left for b in right]
            if squared := [a for a in left if a and a in right and len(left) == len(right) == 1]:
                name = term_name(squared[0])
                raise self.refuse(tree, f"This would only be {name} again. For its square write I({name}**2).")
            return list(dict.fromkeys(left + right + products if tree.kind == "*" else products))
        if tree.kind == "constant" and tree.value == 1:
            return [()]
        if tree.kind == "**" and tree.parts[0].kind == "group":
            inside = self.source(tree.parts[0])
            raise self.refuse(
                tree,
                f"{self.source(tree)} is ambiguous. For the power of the sum write I({self.source(tree)}); "
                f"for interactions write {inside}*{inside} or {re.sub(r' *[+] *', '*', inside.strip('()'))}.",
            )
        if tree.kind not in ("name", "call", "**"):
            raise self.refuse(tree, f"This is not a term. Arithmetic goes inside I(), as in I({self.source(tree)}).")
        return [(self.atom(tree),)]

    def atom(self, tree: _Tree) -> Atom:
        if tree.kind == "name":
            return Atom(Name(tree.value), tree.value)
        node = self.node(tree, 0)
        if not isinstance(node, Call):
            raise self.refuse(tree, "A variable is needed here.")
        if tree.kind != "call":
            return Atom(Call("I", (node,)), f"I({self.source(tree)})")
        return Atom(node, self.source(tree.parts[0] if tree.value == "C" else tree))

    def node(self, tree: _Tree, depth: int) -> Node:
        self.check_depth(depth)
        if tree.kind == "name":
            return Name(tree.value)
        if tree.kind == "constant" and tree.value is not None:
            return Constant(tree.value)
        if tree.kind in ("group", "unary+"):
            return self.node(tree.parts[0], depth + 1)
        if tree.kind == "call":
            return self.call(tree, depth)
        if tree.kind in (":", "items", "keyword", "constant"):
            raise self.refuse(tree, "This has no meaning in arithmetic.")
        return Call(tree.kind, tuple(self.node(part, depth + 1) for part in tree.parts))

    def call(self, tree: _Tree, depth: int) -> Call:
        function = tree.value
        if function not in _OPTIONS:
            raise self.refuse(tree, unknown("function", function, _OPTIONS, "in formulas"))
        if depth and function in _WHOLE_TERMS:
            raise self.refuse(tree, f"{function}() makes several columns, so it cannot stand inside a function.")
        options = {}
        for position, part in enumerate(tree.parts[1:]):
            valid = _OPTIONS[function]
            name = (
                part.value
                if part.kind == "keyword"
                else valid[position]
                if position < len(valid)
                else self.source(part)
            )
            if name not in valid:
                raise self.refuse(part, unknown("option", name, valid, f"of {function}()"))
            options[name] = self.literal(part.parts[0] if part.kind == "keyword" else part)
        return Call(function, (self.node(tree.parts[0], depth + 1),), tuple(sorted(options.items())))

    def literal(self, tree: _Tree, listed: bool = False) -> Any:
        if not listed and (tree.kind == "items" or (tree.kind == "call" and tree.value == "c")):
            return tuple(self.literal(part, True) for part in tree.parts)
        if tree.kind == "unary-" and isinstance(tree.parts[0].value, float):
            return -tree.parts[0].value
        if tree.kind == "constant":
            return tree.value
        raise self.refuse(tree, 'An option takes a number, "text" in quotes or a [list] of those.')


def _tidied(match: re.Match[str]) -> str:
    return match[1] or match[2] or ("**" if match[3] else "")
