"""Numbers as text, to Stata's precision."""

import math


def general(value: float, width: int = 9) -> str:
    """Stata's %9.0g: as many digits as fit in `width` less a sign, and no leading zero."""
    if not math.isfinite(value):
        return _special(value)
    size, room = abs(value), width - 1
    if size == 0:
        return "0"
    whole = len(str(int(size))) if size >= 1 else 0
    text = f"{size:.{max(room - 1 - whole, 0)}f}"
    text = (text.rstrip("0").rstrip(".") if "." in text else text).lstrip("0")
    if size < max(10.0 ** (3 - room), 1e-5) or len(text.split(".")[0]) >= room:
        text = f"{size:.{max(room - 6, 0)}e}"
    return "-" + text if value < 0 else text


def fixed(value: float, decimals: int) -> str:
    """A fixed number of decimals."""
    return f"{value:z.{decimals}f}" if math.isfinite(value) else _special(value)


def count(value: float) -> str:
    """A count with thousands separators; weighted counts may have a fraction."""
    if not math.isfinite(value):
        return _special(value)
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-6 or value > 1e6 else f"{value:,.2f}"


def _special(value: float) -> str:
    return "." if math.isnan(value) else "+inf" if value > 0 else "-inf"
