"""The cells of a delimited table, in blocks that threads can parse side by side.

A native scan finds where records end, which gives each its line. Arrow's parser then takes a
block whole. It refuses ragged rows and loose quotes, and such a block goes to Python's `csv`.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.io.formats.base import checked_lines
from lrcore.io.source import LINE_LIMIT, Block, Source

__all__ = ["Dialect", "Records", "read_cells", "record_blocks", "split_cells"]

_STRAY_QUOTE = (
    "a cell on this line opens with a quote that does not close it; close the quote, "
    'and write a quote inside a cell as ""'
)


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True
    """False where a quote is a character like any other, as in much tab-separated text."""


class Records(NamedTuple):
    """Consecutive records in the data of `block`."""

    block: Block
    spans: Spans
    lines: Offsets
    quoting: NDArray[np.uint8]

    def after(self, line: int) -> "Records":
        rest = slice(np.searchsorted(self.lines, line, "right"), None)
        return Records(self.block, self.spans.take(rest), self.lines[rest], self.quoting[rest])


def record_blocks(blocks: Iterable[Block], dialect: Dialect) -> Iterator[Records]:
    """Regroup blocks of lines so that no quoted line break divides a record."""
    waiting: list[Block] = []
    for block in blocks:
        if block.too_long or not dialect.quoted:
            yield from _split(waiting, dialect, final=True)
            quoting = np.zeros(block.n_lines, np.uint8)
            yield Records(block, block.lines(), block.line_numbers(), quoting)
            continue
        waiting.append(block)
        past_limit = sum(len(each.data) for each in waiting) > LINE_LIMIT
        if len(waiting) == 1 or b'"' in block.data or past_limit:
            yield from _split(waiting, dialect, final=past_limit)
    yield from _split(waiting, dialect, final=True)


def _split(waiting: list[Block], dialect: Dialect, final: bool) -> Iterator[Records]:
    """Yield the records of the waiting blocks, and leave in the list a record that is open."""
    while waiting:
        data = waiting[0].data if len(waiting) == 1 else b"".join(b.data for b in waiting)
        block = Block(data, waiting[0].first_line, sum(each.n_lines for each in waiting))
        bounds, quoting, used, lines_used = _lines.split_records(
            data, block.n_lines, ord(dialect.delimiter), final
        )
        rest = Block(data[used:], block.first_line + lines_used, block.n_lines - lines_used)
        waiting[:] = [rest] if rest.data else []
        if used:
            yield Records(block, Spans(data, *bounds[:2]), bounds[2] + block.first_line, quoting)
        if not final:
            return


def split_cells(record: str, dialect: Dialect, quoting: int) -> list[str]:
    """Return the cells of one record. Quotes that do not enclose a whole cell stay in it."""
    if not dialect.quoted or quoting == Quoting.STRAY or '"' not in record:
        return record.split(dialect.delimiter)
    if len(record) > csv.field_size_limit():
        csv.field_size_limit(2 * LINE_LIMIT)
    # The module would end the record at a carriage return outside quotes.
    reader = csv.reader(
        [record.replace("\r", "\ud800").replace("\0", "\ud801")],
        delimiter=dialect.delimiter,
        skipinitialspace=quoting == Quoting.PADDED,
    )
    return [cell.replace("\ud800", "\r").replace("\ud801", "\0") for cell in next(reader)]


def read_cells(
    source: Source,
    records: Records,
    dialect: Dialect,
    width: int,
    wanted: Sequence[int],
    least: int,
) -> tuple[dict[int, Spans], dict[int, str]]:
    """Return the wanted columns by index, and the faults by row.

    A row may stop after `least` cells, and may have blank ones beyond `width`.
    """
    spans = records.spans
    _, faults = checked_lines(source, records.block, spans)
    if not faults and not records.quoting.any():
        columns = _regular_cells(spans, dialect, width, wanted)
        if columns is not None:
            return columns, faults
    rows = []
    for row, (record, quoting) in enumerate(zip(spans.to_texts(), records.quoting, strict=True)):
        cells = split_cells(record, dialect, int(quoting))
        if fault := _fault(cells, dialect, int(quoting), width, least):
            faults.setdefault(row, fault)
        rows.append(cells + [""] * (width - len(cells)))
    return {index: Spans.of(cells[index] for cells in rows) for index in wanted}, faults


def _fault(cells: list[str], dialect: Dialect, quoting: int, width: int, least: int) -> str | None:
    if not any(cell.strip(" \t\x1a") for cell in cells):
        return None
    if quoting == Quoting.STRAY and dialect.delimiter != "\t":
        unpaired = any(cell.count('"') % 2 or "\n" in cell for cell in cells)
        if unpaired or len(cells) != width:
            return _STRAY_QUOTE
    if len(cells) < least:
        return f"this row has {len(cells)} of the table's {width} cells; complete it or remove it"
    if any(cell.strip() for cell in cells[width:]):
        return (
            f"this row has {len(cells)} cells, but the table has {width} columns; "
            f"put quotes around a text that holds {dialect.delimiter!r}"
        )
    return None


def _regular_cells(
    records: Spans, dialect: Dialect, width: int, wanted: Sequence[int]
) -> dict[int, Spans] | None:
    """Parse records that all have `width` cells, with no Python object for each."""
    import pyarrow as pa
    import pyarrow.csv

    data = pa.py_buffer(records.data)
    start = int(records.starts[0])
    data = data.slice(start, min(len(data), int(records.ends[-1]) + 1) - start)
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_binary()),
                include_columns=[names[index] for index in wanted],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != records.n_rows:  # Arrow also ends a row at a lone carriage return
        return None
    columns = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
    return dict(zip(wanted, map(Spans.of_arrow, columns), strict=True))
