"""The rows of a SAS transport file. NumPy decodes plain numbers; pyreadstat, which is slower, reads the rest.

pandas' own reader will not do: it turns 0 into 5e-79, and knows neither dates nor version 8.
"""

import re
from collections.abc import Callable, Iterator
from io import SEEK_END, BytesIO
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from multilogit.data.readers.stored import Batch

RECORD = 80
_ROWS = b"HEADER RECORD*******OBS"  # The last record before the rows.
_PLAIN = re.compile(r"(?:BEST|COMMA|DOLLAR|PERCENT|F|Z)?[0-9.]*")  # Formats that are not of dates or times.
_FRACTION = 2**56 - 1
# An IBM float's first byte holds its sign and a power of 16.
_SCALES = np.outer([1, -1], np.ldexp(1.0, 4 * (np.arange(128) - 64) - 56)).ravel()


def batches(part: Callable[..., Any], path: Path, meta: Any, columns: list[str], rows: int | None) -> Iterator[Batch]:
    """The columns in batches. `part(file, columns, start, rows)` is pyreadstat's reading, and `meta` its metadata."""
    widths = meta.variable_storage_width
    width, offsets = sum(widths.values()), dict(zip(widths, accumulate(widths.values(), initial=0)))
    others = [name for name in columns if not _is_plain(name, meta)]
    with path.open("rb") as file:
        header = bytearray()
        while not header[-RECORD:].startswith(_ROWS) and (record := file.read(RECORD)):
            header += record
        length = _length(file, header, width)
        file.seek(len(header))
        if not length:
            yield part(path, columns, 0, None)
        for start in range(0, length, rows or length or 1):
            count = min(rows or length, length - start)
            # Without a closing row, blank rows at the end of a batch would count as padding.
            block = np.zeros((count + 1) * width + 8, np.uint8)
            file.readinto(block[: count * width].data)
            # Each batch is a file of its own, or pyreadstat would parse every earlier row again.
            found = part(BytesIO(b"".join([header, block.data])), others, 0, count) if others else {}
            fields = {name: np.ndarray(count, ">u8", block, offsets[name], width) for name in columns}
            yield {name: found[name] if name in found else _numbers(fields[name], widths[name]) for name in columns}


def _is_plain(name: str, meta: Any) -> bool:
    form = meta.original_variable_types[name] or ""
    return meta.readstat_variable_types[name] != "string" and bool(_PLAIN.fullmatch(form))


def _length(file: BinaryIO, header: bytearray, width: int) -> int:
    """The number of rows. Blank ones at the end are padding, unless the header counts them, as in version 8."""
    start, counted = len(header), re.search(rb"OBSV8 .*! *([0-9]{1,15})", header[-RECORD:])
    for length in range((file.seek(0, SEEK_END) - start) // width, 0, -1):
        file.seek(start + (length - 1) * width)
        if file.read(width).strip(b" ") or (counted and length <= int(counted[1])):
            return length
    return 0


def _numbers(fields: np.ndarray, width: int) -> np.ndarray:
    """The IBM floats in the first `width` bytes of each field. A letter or a dot with no fraction is missing."""
    bits = fields.astype(np.uint64)
    first = (bits >> 56).view(np.int64)
    bits &= _FRACTION >> 8 * (8 - width) << 8 * (8 - width)
    numbers = bits.view(np.int64) * _SCALES[first]
    numbers[(bits == 0) & (first != 0)] = np.nan
    numbers[np.abs(numbers) >= 16.0**63] *= np.inf  # The largest number stands for infinity.
    return numbers
