"""The records and cells of a delimited table, in blocks that threads can parse side by side.

The reading thread finds where records end, which gives each its line. Any thread cuts the cells.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.io.source import LINE_LIMIT, Block

__all__ = ["Cut", "Dialect", "Records", "cut_cells", "record_blocks", "row_faults"]

_STRAY_QUOTE = (
    "a cell on this line opens with a quote that does not close it; close the quote and "
    'write a quote inside a cell as "", or turn quoting off with --format unquoted'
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

    def take(self, rows: slice | Offsets | Mask) -> "Records":
        return Records(self.block, self.spans.take(rows), self.lines[rows], self.quoting[rows])

    @classmethod
    def of_lines(cls, block: Block) -> "Records":
        """Take each line for a record, in which a quote is a character like any other."""
        quoting = np.full(block.n_lines, Quoting.IGNORED, np.uint8)
        return cls(block, block.lines(), block.line_numbers(), quoting)


def record_blocks(blocks: Iterable[Block], dialect: Dialect) -> Iterator[Records]:
    """Regroup blocks of lines so that no quoted line break divides a record."""
    waiting: list[Block] = []
    for block in blocks:
        if block.too_long or not dialect.quoted:
            yield from _split(waiting, dialect, final=True)
            yield Records.of_lines(block)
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


class Cut(NamedTuple):
    columns: list[Spans]
    """The wanted cells. A record that is too short has empty ones."""
    n_cells: Offsets
    n_used: Offsets
    """The number of cells up to the last that is not blank."""


def cut_cells(records: Records, delimiter: str, wanted: Sequence[int]) -> Cut:
    """Cut out some columns, given in rising order. Quotes that enclose no whole cell stay in it."""
    data, bounds, *counts = _lines.split_cells(
        records.spans, records.quoting, ord(delimiter), np.array(wanted, np.int64)
    )
    return Cut([Spans(data, starts, ends) for starts, ends in zip(*bounds, strict=True)], *counts)


def row_faults(
    records: Records, cut: Cut, delimiter: str, width: int, least: int
) -> dict[int, str]:
    """A row may stop after `least` cells, and may have blank ones beyond `width`."""
    faults = {}
    for row in np.flatnonzero((cut.n_cells < least) & (cut.n_used > 0)).tolist():
        faults[row] = (
            f"this row has {cut.n_cells[row]} of the table's {width} cells; "
            "complete it or remove it"
        )
    for row in np.flatnonzero(cut.n_used > width).tolist():
        faults[row] = (
            f"this row has {cut.n_cells[row]} cells, but the table has {width} columns; "
            f"put quotes around a text that holds {delimiter!r}"
        )
    if delimiter != "\t":
        for row in np.flatnonzero(records.quoting == Quoting.STRAY).tolist():
            cells = records.spans.row(row).split(delimiter.encode())
            if len(cells) != width or any(cell.count(b'"') % 2 or b"\n" in cell for cell in cells):
                faults[row] = _STRAY_QUOTE
    return faults
