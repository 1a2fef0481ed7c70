"""A text file, compressed or not, as bytes and as rows."""

import codecs
import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from multilogit.data.readers.contents import COMPRESSED, TEXT, spelt
from multilogit.data.readers.grid import Irregular, Row, filled
from multilogit.errors import DataError, listing

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BLOCK = 2**16
_CHUNK = 2**22
_SAMPLE = 2**24  # bytes that the encoding is judged from
_NOT_TEXT = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x1f\x8b|PAR1\x15|ARROW1\0|<stata_dta>|\$FL[23]@|%PDF-")
_LAST_LINE = "\ue001"


def open_bytes(path: Path) -> Any:
    """The file's bytes after decompression."""
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower()
    if suffix in COMPRESSED and inner in (".dta", ".sav", ".xpt", ".sas7bdat", ".xlsx", ".parquet", ".tar"):
        raise DataError(f"Only text is read from a compressed file. Unpack {path.name} first.")
    if suffix == ".xz":
        import lzma

        return lzma.open(path)
    if suffix == ".zip":
        import zipfile

        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
            texts = [name for name in names if name.lower().endswith(TEXT)]
            if len(texts) != 1:
                raise DataError(f"{path.name} must hold one text file, but holds: {listing(names)}. Unpack it first.")
            return archive.open(texts[0])
    return pa.input_stream(str(path), compression=_CODECS.get(suffix))


def decoding(content: bytes) -> Any:
    """As UTF-8, UTF-16 or Windows-1252: a match that has an `encoding` and prints as the text, or else None."""
    from charset_normalizer import from_bytes

    # One byte is scored, since on more a short text in UTF-8 can score better as cp1252.
    return from_bytes(content, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()


def encoding_of(path: Path) -> str:
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE)
        while len(sample) >= _SAMPLE and not sample[-2:].isascii() and (more := stream.read(2)):
            sample += more  # end on a whole character
    if _NOT_TEXT.match(sample):
        raise DataError(f"{path.name} is not a text file. Give it the extension of its real format.")
    match = decoding(sample)
    if match is None or (match.encoding != "utf_16" and b"\0" in sample[:200].partition(b"\n")[0]):
        raise UnicodeError("it is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
    return match.encoding


def lines(path: Path, encoding: str) -> Generator[str, None, None]:
    """The lines with their ends, and without a byte-order mark."""
    with io.TextIOWrapper(open_bytes(path), encoding=encoding, newline="") as stream:
        yield stream.readline().lstrip("\ufeff")
        yield from stream


def chunks(path: Path, encoding: str) -> Iterator[tuple[bytes, int]]:
    """The text as UTF-8, a few megabytes at a time, with where its whole rows end. The rest starts the next chunk.

    Raises Irregular if quotes do not pair up.
    """
    with open_bytes(path) as stream:
        blocks: Iterator[bytes] = iter(lambda: stream.read(_CHUNK), b"")
        if codecs.lookup(encoding).name != "utf-8":
            blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
        held = b""
        for block in chain(blocks, [b"\n"]):
            text = held + block
            end = _last_row_end(text)
            held = text[end:]
            if len(held) > _CHUNK:
                break
            if end and text != b"\n":
                yield text, end
    if held:
        raise Irregular


def _last_row_end(text: bytes) -> int:
    """The position after the last line break that is outside quotes."""
    mark = b"\n" if b"\n" in text else b"\r"
    end = text.rfind(mark) + 1
    inside = b'"' in text and text.count(b'"', 0, end) % 2
    while inside:
        start = text.rfind(mark, 0, text.rfind(b'"', 0, end)) + 1
        inside, end = not text.count(b'"', start, end) % 2, start
    return end


def delimiter_of(sample: str, path: Path) -> str:
    """The separator of the fields in these lines."""
    sample = sample[: sample.find("\n", _BLOCK) + 1 or None]  # A few long lines are enough.
    present = [mark for mark in ",;\t|" if mark in sample]
    if ".csv" not in path.name.lower() and not set(present) - {","} and " " in sample:
        present.append(" ")
    if len(present) < 2:
        return present[0] if present else ","
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=present)
    if dialect is None:
        raise DataError(f"The separator in {path.name} is unclear. Name it, as in {spelt('delimiter', present[0])}.")
    return dialect.delimiter or ","  # A single column has none.


def split(text: Iterable[str], delimiter: str, file: str, whole: bool = True) -> Iterator[Row]:
    """The rows that are not empty, each with the line on which it ends. A sample (not `whole`) may stop mid-row."""
    return filled(_split(text, delimiter, file, whole))


def _split(text: Iterable[str], delimiter: str, file: str, whole: bool) -> Iterator[Row]:
    # A quote that is never closed swallows the extra line.
    reader = csv.reader(chain(text, [_LAST_LINE]), delimiter=delimiter, skipinitialspace=True)
    line = 0
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_LAST_LINE):
                if cells == [_LAST_LINE] or not whole:
                    return
                break
            line = reader.line_num
            yield line, cells
    except csv.Error:
        pass
    raise DataError(
        f"Line {line + 1} of {file} opens a quote that is not closed within {csv.field_size_limit():,} characters. "
        "The file may be truncated; if not, close or remove the quote."
    )
