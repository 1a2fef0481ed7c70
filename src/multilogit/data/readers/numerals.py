"""Numbers as people write them: with either decimal mark, thousands separators, a currency or a percent sign."""

import re
from collections.abc import Sequence
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc

_SPACES = " \u00a0\u202f"
_CURRENCY = "[$€£¥]"


def _pattern(decimal: str, thousands: str) -> str:
    # The optional pairs are lakhs and crores, as in 12,34,567.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}'’{_SPACES}][0-9]{{3}})+" + (
        r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})" if thousands == "," else ")"
    )
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    sign = rf"(?:[-+−]?{_CURRENCY}?|{_CURRENCY}[{_SPACES}]?-?)"
    return rf"(?i)^(?:{sign}{digits}(?:e[-+]?[0-9]+|[{_SPACES}]?[€%])?|[-+]?(?:inf|infinity|nan))$"


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
"""For each decimal mark, a regular expression that both Python and Arrow understand. 1,234 matches both."""


def evident_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, if some cells can only be read with it and none only with the other."""
    text = "\n".join(cells)

    def needed(mark: str, other: str) -> bool:
        # Without the mark itself it takes two separators, as in 1.234.567. Looking for these is much the quicker.
        if mark not in text and not re.search(rf"\{other}[0-9]{{2,3}}[{other}'’{_SPACES}]", text):
            return False
        fits, fits_other = re.compile(NUMBER[mark]).match, re.compile(NUMBER[other]).match
        marked = (cell.strip() for cell in cells if "." in cell or "," in cell)
        return any(fits(cell) and not fits_other(cell) for cell in marked)

    marks = [mark for mark, other in permutations(".,") if needed(mark, other)]
    return marks[0] if len(marks) == 1 else None


def to_numbers(cells: pa.Array, mark: str, kind: pa.DataType) -> pa.Array:
    """Parse cells that match NUMBER[mark], each to the nearest double or to an exact integer."""
    noise = rf"^\+|{_CURRENCY}|[{',' if mark == '.' else '.'}'’{_SPACES}]"
    cells = pc.replace_substring_regex(cells, noise, "")
    for written, plain in (("−", "-"), (",", "."), ("%", "e-2")):
        cells = pc.replace_substring(cells, written, plain)
    return cells.cast(kind)
