"""The records and cells of a delimited table, in blocks that threads can parse side by side.

The reading thread finds where records end, which gives each its line. Any thread cuts the cells.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets
from lrcore.formats.source import LINE_LIMIT, Block, Records

__all__ = [
    "SINGLE_QUOTES",
    "Dialect",
    "cut_cells",
    "has_single_quotes",
    "record_blocks",
    "row_faults",
]

SINGLE_QUOTES = "a cell on this line is in single quotes; save the table with double quotes"
_STRAY_QUOTE = (
    "a cell on this line opens with a quote that does not close it; close the quote and "
    'write a quote inside a cell as "", or turn quoting off with --format unquoted'
)
_ENDLESS_QUOTE = (
    "a quote on this line is still open after 256 MiB, which is the limit for a row; close it, "
    "or turn quoting off with --format unquoted"
)


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool = True
    """False where a quote is a character like any other, as in much tab-separated text."""


def record_blocks(blocks: Iterable[Block], dialect: Dialect) -> Iterator[Records]:
    """Regroup blocks of lines so that no quoted line break divides a record."""
    unread, again = iter(blocks), deque[Block]()
    upcoming = iter(lambda: again.popleft() if again else next(unread, None), None)
    for block in upcoming:
        if block.too_long or not dialect.quoted:
            yield Records.of_lines(block)
            continue
        records, rest = _split(block, dialect)
        if len(records.lines):
            yield records
        if not rest.n_lines:
            continue
        held, size, closes = [rest], len(rest.data), False
        while not closes and size <= LINE_LIMIT and (following := next(upcoming, None)):
            held.append(following)
            size += LINE_LIMIT if following.too_long else len(following.data)
            closes = _lines.has_closing_quote(following.data)
        if closes and (len(held) == 2 or _ends_its_cell(rest, held[-1], dialect)):
            again.appendleft(_joined(held))
            held.clear()
        else:
            records, held[0] = _split(rest, dialect, give_up=True)
            records.quoting[0] = Quoting.ENDLESS if size > LINE_LIMIT else Quoting.STRAY
            again.extendleft(each for each in reversed(held) if each.n_lines)
            yield records


def _split(block: Block, dialect: Dialect, give_up: bool = False) -> tuple[Records, Block]:
    """Return the whole records, and the lines from the start of one whose quote is still open."""
    bounds, quoting, used, n_lines = _lines.split_records(
        block.data, block.n_lines, ord(dialect.delimiter), give_up
    )
    records = Records(block, Spans(block.data, *bounds[:2]), bounds[2] + block.first_line, quoting)
    return records, Block(block.data[used:], block.first_line + n_lines, block.n_lines - n_lines)


def _ends_its_cell(opening: Block, closing: Block, dialect: Dialect) -> bool:
    """The blocks between these two need not be joined to learn that the quote is a stray one."""
    ends = _split(_joined([opening, closing]), dialect)[0].spans.ends
    return not len(ends) or bool(ends[0] > len(opening.data))


def _joined(blocks: list[Block]) -> Block:
    data = b"".join(block.data for block in blocks)
    return Block(data, blocks[0].first_line, sum(block.n_lines for block in blocks))


class CutCells(NamedTuple):
    columns: list[Spans]
    """The wanted cells. A record that is too short has empty ones."""
    n_cells: Offsets
    n_used: Offsets
    """The number of cells up to the last that is not blank."""


def cut_cells(records: Records, delimiter: str, wanted: Sequence[int]) -> CutCells:
    """Cut out some columns, given in rising order. Quotes that enclose no whole cell stay in it."""
    data, bounds, *counts = _lines.split_cells(
        records.spans, records.quoting, ord(delimiter), np.array(wanted, np.int64)
    )
    return CutCells(
        [Spans(data, starts, ends) for starts, ends in zip(*bounds, strict=True)], *counts
    )


def row_faults(
    records: Records, cut: CutCells, delimiter: str, width: int, least: int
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
    for row in faults:
        if has_single_quotes(records.spans.row(row), delimiter):
            faults[row] = SINGLE_QUOTES
    if delimiter != "\t":
        for row in np.flatnonzero(records.quoting == Quoting.STRAY).tolist():
            cells = records.spans.row(row).split(delimiter.encode())
            if len(cells) != width or any(cell.count(b'"') % 2 or b"\n" in cell for cell in cells):
                faults[row] = _STRAY_QUOTE
        for row in np.flatnonzero(records.quoting == Quoting.ENDLESS).tolist():
            faults[row] = _ENDLESS_QUOTE
    return faults


def has_single_quotes(record: bytes, delimiter: str) -> bool:
    """Whether a cell is in single quotes, in a record that has no cell in double ones."""
    before, after = (f"(?:{edge}|{re.escape(delimiter)})" for edge in "^$")
    start = record[:10_000].decode(errors="replace")
    is_single = re.search(rf"{before}'.*'{after}", start)
    return bool(is_single and not re.search(f'{before}"', start))
