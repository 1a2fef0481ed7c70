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


def legible(value: float, error: float = 0.0, decimals: int = 3) -> str:
    """These decimals, or more if a small `error` needs them or the value would round to zero."""
    if not math.isfinite(value):
        return _special(value)
    size = abs(value) if abs(value) > 1e-7 * error else 0.0  # any less is the solver's rounding
    if 0 < error < 10.0**-decimals:
        decimals = min(1 - math.floor(math.log10(error)), 12)
    if size and not round(size, decimals):
        decimals = 1 - math.floor(math.log10(size))
    if size >= 1e7 or (decimals > 7 and 0 < size < 1e-4):
        return f"{value:.2e}"
    return fixed(value, decimals)


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(value, 3)


def count(value: float) -> str:
    """A count with thousands separators; weighted counts may have a fraction."""
    if not math.isfinite(value):
        return _special(value)
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-6 or value > 1e6 else f"{value:,.2f}"


def _special(value: float) -> str:
    return "." if math.isnan(value) else "+inf" if value > 0 else "-inf"
