"""Linear hypotheses and constraints, such as "[good]age = 2*[fair]age", as rows of a matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from multilogit import limits
from multilogit.arrays import Array
from multilogit.data.columns import text
from multilogit.data.variables import Variable
from multilogit.errors import FormulaError, LimitError, OptionError, unknown
from multilogit.formula.grammar import parse
from multilogit.formula.syntax import Call, Constant, Name, Node

_BETWEEN = re.compile(r"\s+|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+*/()=,;]")


@dataclass(frozen=True)
class Names:
    """What a hypothesis can refer to."""

    coefficients: Sequence[tuple[int | None, str]]  # (outcome, name)
    terms: dict[str, list[str]]  # a term with several columns, and their names
    outcome: Variable
    base: int | None

    def read(self, hypotheses: str | Sequence[str]) -> tuple[Array, Array, list[tuple[int | None, str]]]:
        """R and r of R b = r, and each row's outcome and text. A name without an outcome applies to every equation."""
        rows, labels = [], []
        for written in [hypotheses] if isinstance(hypotheses, str) else hypotheses:
            if not isinstance(written, str):
                raise FormulaError(f'A hypothesis is text, such as "[good]age = 0", not {written!r}.')
            if len(written) > limits.FORMULA_LENGTH:
                raise LimitError(f"The hypothesis is past the limit of {limits.FORMULA_LENGTH:,} characters.")
            skeleton, references = self._scan(written)
            for clause in re.split("[,;]", skeleton):
                for outcome, row in self._clause(clause, references, written):
                    rows.append(row)
                    labels.append((outcome, written))
        if not rows:
            raise FormulaError('Give at least one hypothesis, such as "[good]age = 0".')
        return np.array(rows)[:, :-1], -np.array(rows)[:, -1], labels

    def _scan(self, written: str) -> tuple[str, list[tuple[int | None, str]]]:
        """Replace each coefficient by a plain name. Real names hold any sign, so they are matched, not parsed."""
        known = sorted({name for _, name in self.coefficients} | set(self.terms), key=len, reverse=True)
        labels = sorted((re.escape(text(level)) for level in self.outcome.levels or ()), key=len, reverse=True)
        prefix = re.compile(rf"\[\s*({'|'.join([*labels, '[^]]*?'])})\s*\]\s*")
        pieces, references, at = [], [], 0
        while at < len(written):
            outcome = None
            if found := prefix.match(written, at):
                outcome, at = self._equation(found[1]), found.end()
            name, end = next(((name, end) for name in known if (end := _match(name, written, at))), ("", 0))
            if name:
                pieces.append(f" b{len(references)} ")
                references.append((outcome, name))
            elif not found and (between := _BETWEEN.match(written, at)):
                pieces.append(between[0])
                end = between.end()
            else:
                word = re.split(r"[\s=+*/,;-]", written[at:], maxsplit=1)[0]
                raise FormulaError(unknown("coefficient", word, dict.fromkeys(name for _, name in self.coefficients)))
            at = end
        return "".join(pieces).replace("==", "="), references

    def _equation(self, word: str) -> int:
        labels = [text(level) for level in self.outcome.levels or ()]
        try:
            return labels.index(word) if word in labels and not word.isdigit() else self.outcome.find(word, "outcome")
        except OptionError as error:
            raise FormulaError(str(error)) from None

    def _clause(
        self, clause: str, references: list[tuple[int | None, str]], written: str
    ) -> list[tuple[int | None, Array]]:
        used = {word: references[int(word[1:])] for word in re.findall(r"b\d+", clause)}
        if not used:
            raise FormulaError(f"'{written}' names no coefficient. Write it as in \"[good]age = 0\".")
        if re.fullmatch(r"\s*b\d+\s*(=\s*0\s*)?", clause) and (whole := next(iter(used.values())))[1] in self.terms:
            return [row for name in self.terms[whole[1]] for row in self._rows([Name("b")], {"b": (whole[0], name)})]
        try:
            formulas = [parse(f"~ I({side})") for side in clause.split("=")]
            if any(len(formula.terms) != 1 or len(formula.terms[0]) != 1 for formula in formulas):
                raise FormulaError
        except FormulaError:
            raise FormulaError(f"'{written}' cannot be read. Write it as in \"[good]age = 2*[fair]age\".") from None
        return self._rows([formula.terms[0][0].node for formula in formulas], used)

    def _rows(self, sides: list[Node], used: dict[str, tuple[int | None, str]]) -> list[tuple[int | None, Array]]:
        place = {coefficient: i for i, coefficient in enumerate(self.coefficients)}
        open_ = any(outcome is None and (None, name) not in place for outcome, name in used.values())
        equations = (
            dict.fromkeys(j for j, _ in self.coefficients if j is not None and j != self.base) if open_ else [None]
        )
        rows = []
        for equation in equations:
            vectors = {}
            for word, (outcome, name) in used.items():
                key = (
                    (None, name)
                    if outcome is None and (None, name) in place
                    else (equation if outcome is None else outcome, name)
                )
                if key not in place:
                    advice = (
                        f"Name one of {', '.join(self.terms[name])}."
                        if name in self.terms
                        else "Leave out the [outcome]."
                    )
                    raise FormulaError(f"'{name}' is not one coefficient of that equation. {advice}")
                vectors[word] = np.eye(1, len(place) + 1, place[key])[0]
            forms = [_linear(side, vectors, len(place)) for side in sides]
            rows += [(equation, a - b) for a, b in pairwise(forms)] or [(equation, forms[0])]
        return rows


def _match(name: str, written: str, at: int) -> int:
    """Where `name` ends if it stands at `at`, whatever the spacing and however powers are written; else 0."""
    if written[at : at + 1] not in (name[:1], "`"):
        return 0
    pattern = r"\s*".join(r"(?:\*\*|\^)" if c == "**" else re.escape(c) for c in re.findall(r"\*\*|\w+|\S", name))
    found = re.compile(rf"`{pattern}`|{pattern}(?![\w.\[:(])").match(written, at)
    return found.end() if found else 0


def _linear(node: Node, vectors: dict[str, Array], size: int) -> Array:
    """The weight of each coefficient, and then the constant."""
    if isinstance(node, Name) and node.name in vectors:
        return vectors[node.name]
    if isinstance(node, Constant) and np.isfinite(node.value):
        return node.value * np.eye(1, size + 1, size)[0]
    if isinstance(node, Call):
        a, b = (
            (_linear(node.arguments[i], vectors, size) for i in (0, -1))
            if len(node.arguments) > 1
            else [_linear(node.arguments[0], vectors, size)] * 2
        )
        if node.function in ("I", "unary-", "+", "-"):
            return {"I": a, "unary-": -a, "+": a + b, "-": a - b}[node.function]
        if node.function == "*" and not (a[:-1].any() and b[:-1].any()):
            return b * a[-1] if b[:-1].any() else a * b[-1]
        if node.function == "/" and not b[:-1].any() and b[-1]:
            return a / b[-1]
    raise FormulaError("A hypothesis must be linear: add coefficients, and multiply or divide them only by numbers.")
