"""The delimiter of a table and its use of quotes, from its first rows."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.errors import InputError
from lrcore.formats.delimited import Dialect, Records, cut_cells, record_blocks
from lrcore.formats.headers import Heading, Row, find_heading
from lrcore.formats.source import Block, Source

__all__ = ["Layout", "find_layout", "first_rows"]

_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 300


class Layout(NamedTuple):
    dialect: Dialect
    heading: Heading

    def describe(self) -> str:
        header = self.heading.header
        facts = [_DELIMITERS.get(self.dialect.delimiter, "one column")]
        facts += [] if self.dialect.quoted else ["quotes are text"]
        return ", ".join([*facts, f"header on line {header.line}" if header else "no header"])


def find_layout(
    source: Source,
    is_known: Callable[[str], bool],
    one_column: bool,
    delimiters: Iterable[str] = _DELIMITERS,
    quoted: bool | None = None,
) -> Layout:
    """Try each delimiter, and take the one that gives a known header or else the evenest rows.

    `one_column` allows the table to be only that. `quoted` is what the user says of its quotes.
    """
    head = Block(source.head, 1, _lines.count_lines(source.head))

    def layout(delimiter: str) -> Layout:
        is_quoted = (delimiter != "\t" or _tabs_are_quoted(head)) if quoted is None else quoted
        dialect = Dialect(delimiter, is_quoted)
        rows = first_rows(record_blocks([head], dialect), delimiter)
        return Layout(dialect, find_heading(rows, is_known))

    present = [each for each in delimiters if each.encode() in head.data] or ["\t"]
    best = max(map(layout, present), key=_merit)
    is_wide = len(best.heading.names) > 1
    if one_column and not (best.heading.n_known and is_wide):
        single = layout(_NO_DELIMITER)
        if single.heading.n_known or not is_wide or best.heading.regularity < 0.9:
            best = single
    if (header := best.heading.header) and not _lines.all_utf8(header.record):
        raise InputError(source.undecodable(), source.name, header.line)
    return best


def _merit(layout: Layout) -> tuple[bool, int, float]:
    return (
        len(layout.heading.names) > 1,
        layout.heading.n_known,
        round(layout.heading.regularity, 1),
    )


def _tabs_are_quoted(head: Block) -> bool:
    """Tab-separated text is often written with no thought of quotes, so that one closes no cell."""
    quoting = _lines.split_records(head.data, head.n_lines, ord("\t"), False)[1]
    return not (quoting == Quoting.STRAY).any()


def first_rows(blocks: Iterable[Records], delimiter: str) -> list[Row]:
    """Return the first rows that are not blank."""
    rows: list[Row] = []
    for records in blocks:
        _, n_cells, n_used = cut_cells(records, delimiter, [])
        first = np.flatnonzero(n_used)[: _SAMPLE_ROWS - len(rows)]
        for width in set(n_cells[first].tolist()):
            alike = records.take(first[n_cells[first] == width])
            columns = [cells.to_texts() for cells in cut_cells(alike, delimiter, range(width))[0]]
            cells = map(list, zip(*columns, strict=True))
            rows += map(Row, alike.spans.to_bytes(), alike.lines.tolist(), cells)
        if len(rows) == _SAMPLE_ROWS:
            break
    return sorted(rows, key=lambda row: row.line)
