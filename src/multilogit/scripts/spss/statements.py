"""Split syntax into commands by SPSS's interactive rules: a period at the end of a line, or a blank line, ends one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_COMMENT = re.compile(r"\s*(\*|comm(e|en|ent)?\b)", re.IGNORECASE)
# A /* comment ends with its line at the latest.
_STRING_OR_REMARK = re.compile(r"""('[^']*'|"[^"]*")|/\*.*?(?:\*/|$)""")


@dataclass(frozen=True)
class Statement:
    line: int
    source: str  # as it was typed
    text: str  # on the same lines, without /* comments */ and the final period

    @property
    def comment(self) -> bool:
        return not self.text.strip() or bool(_COMMENT.match(self.text))


def read_statements(text: str) -> Iterator[Statement]:
    typed: list[str] = []
    bare: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        code = _STRING_OR_REMARK.sub(lambda match: match[1] or " ", line).rstrip()
        if line.strip():
            typed.append(line.rstrip())
            bare.append(code.removesuffix("."))
        if typed and (not line.strip() or code.endswith(".") or (len(typed) == 1 and not code)):
            yield Statement(number - len(typed) + bool(line.strip()), "\n".join(typed), "\n".join(bare))
            typed, bare = [], []
