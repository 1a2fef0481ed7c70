"""Delimited text. Arrow parses a regular file; one with ragged or empty rows goes row by row, to the same result."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from multilogit.data.readers.cells import QUOTED_NA, TOO_LONG
from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.grid import BLANK, TOTAL, Grid, Irregular, Row, Typed
from multilogit.data.readers.kinds import Context
from multilogit.data.readers.numerals import evident_mark
from multilogit.data.readers.textfile import chunks, delimiter_of, encoding_of, lines, split

_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 60
_QUOTED_NA = re.compile(r'(?<!")"NA"(?!")')


def contents(path: Path, options: Options) -> Contents:
    file = _File(path, options)
    quick = [partial(file.parse, numbers=True), partial(file.parse, numbers=False)] if file.suits_arrow else []
    return Contents([name for name, _ in file.grid.columns()], Typed([*quick, file.grid.tables], file.context))


class _File:
    """What the first lines say of a file, and its parsing by Arrow."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.encoding = options.encoding or encoding_of(path)
        head, whole = self._head()
        self.delimiter = options.delimiter or delimiter_of("".join(head[:_HEAD_LINES]), path)
        self.grid = grid = Grid(path.name, "line", self._rows, split(head, self.delimiter, path.name, whole))
        self.body = "".join(head[grid.header_line :])
        if self._has_row_names():
            grid.header.insert(0, "")
        self.positions = dict(grid.columns())
        mark = options.decimal or evident_mark(list(chain.from_iterable(grid.sample)))
        self.context = Context(options, grid.where, mark, self.delimiter, self._quoted())
        padded = self.delimiter == " " or f'{self.delimiter} "' in self.body
        regular = not padded and bool(grid.sample) and len(grid.sample[0]) == len(grid.header)
        self.suits_arrow = regular and len(head) > _HEAD_LINES

    def _head(self) -> tuple[list[str], bool]:
        """The first lines, and whether they are all."""
        head, size = [], 0
        with closing(lines(self.path, self.encoding)) as text:
            for line in text:
                head.append(line)
                size += len(line)
                if size > _HEAD_CHARACTERS and len(head) > _HEAD_LINES:
                    return head, False
        return head, True

    def _rows(self) -> Iterator[Row]:
        return split(map(self._marked, lines(self.path, self.encoding)), self.delimiter, self.path.name)

    def _marked(self, text: str) -> str:
        """Keep "NA" apart from NA, which parsers do not."""
        return _QUOTED_NA.sub(f'"{QUOTED_NA}"', text) if '"NA"' in text and self.options.missing is None else text

    def _has_row_names(self) -> bool:
        """R's write.table starts each row with a quoted name, for which the header has no field."""
        rows, width = self.grid.sample, len(self.grid.header)
        longer = all(len(cells) == width + 1 for cells in rows) and any(cells[-1].strip() for cells in rows)
        return longer and self.body.startswith('"') and len({cells[0] for cells in rows}) == len(rows)

    def _quoted(self) -> frozenset[str]:
        """The columns whose values are in quotes, NA aside. One that starts with no value follows the others."""
        quoted = {found.replace('""', '"') for found in re.findall(r'"([^"]*(?:""[^"]*)*)"', self.body)}
        if not quoted:
            return frozenset()
        values = {name: set(self.grid.sampled[position]) - {"", "NA"} for name, position in self.positions.items()}
        return frozenset(name for name in values if values[name] <= quoted)

    @cached_property
    def _fullest(self) -> int:
        """The position of the column with the fewest gaps in the first rows."""
        gaps, sampled = set(self.context.markers.words), self.grid.sampled
        full = next((position for position in self.positions.values() if gaps.isdisjoint(sampled[position])), None)
        if full is not None:
            return full
        return min(self.positions.values(), key=lambda position: sum(map(gaps.__contains__, sampled[position])))

    def _type(self, name: str) -> pa.DataType:
        """The type that a column's first cells suggest. Arrow refuses the file if a later one disagrees."""
        mark = self.context.usual_mark
        cells = set(map(str.strip, self.grid.sampled[self.positions[name]])).difference(self.context.markers.words)
        if cells and self.context.may_parse(name):
            text = "\n".join(cells) + "\n"
            if re.fullmatch(r"(?:-?[0-9]++\n)++", text):
                return pa.large_string() if re.search(TOO_LONG, text) else pa.int64()
            if mark and re.fullmatch(rf"(?:-?(?:[0-9]*+[{mark}]?[0-9]*+(?:[eE][-+]?[0-9]+)?|[iI]nf)\n)++", text):
                return pa.float64()
        return pa.large_string()

    def parse(self, columns: list[str], numbers: bool) -> Iterator[pa.Table]:
        """These columns in blocks: all as cells, or with plain numbers parsed. Raises Irregular."""
        from pyarrow import csv

        fields = [str(position) for position in range(len(self.grid.header))]
        chosen = [fields[self.positions[name]] for name in columns]
        # Whichever columns are wanted, the first reveals totals and the fullest empty rows.
        types = dict.fromkeys((fields[0], fields[self._fullest]), pa.large_string())
        types |= {field: self._type(name) if numbers else pa.large_string() for field, name in zip(chosen, columns)}
        converting = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=list(self.context.markers.words),
            decimal_point=self.context.usual_mark or ".",
        )
        for number, (chunk, end) in enumerate(chunks(self.path, self.encoding)):
            quotes = b'"' in chunk
            text = (
                self._marked(chunk[:end].decode()).encode() if quotes and b'"NA"' in chunk else memoryview(chunk)[:end]
            )
            reading = csv.ReadOptions(skip_rows=0 if number else self.grid.header_line, column_names=fields)
            parsing = csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quotes)
            try:
                table = csv.read_csv(_native(text), reading, parsing, converting)
            except pa.ArrowInvalid as error:
                raise Irregular from error
            if _is_irregular(table):
                raise Irregular
            yield table.select(chosen).rename_columns(columns)


def _native(text: bytes | memoryview) -> pa.BufferReader:
    """A copy that Arrow owns. Its threads can hang or abort the interpreter at exit if they hold a Python object."""
    buffer = pa.allocate_buffer(len(text))
    memoryview(buffer).cast("B")[:] = text
    return pa.BufferReader(buffer)


def _is_irregular(table: pa.Table) -> bool:
    """Whether a block, which starts with the file's first column, may hold totals or an empty row."""
    if not table.num_rows:
        return False
    if TOTAL.fullmatch(str(table.column(0)[-1].as_py())):
        return True
    for position in range(table.num_columns):
        column = table.column(position)
        textual = pa.types.is_large_string(column.type)
        blank = pc.equal(pc.utf8_trim(column, BLANK), "") if textual else column.is_null()
        if not pc.any(blank).as_py():
            return False
        table = table.filter(blank)
    return True
