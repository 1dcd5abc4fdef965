"""The delimiter and the header of a table, from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.errors import InputError
from lrcore.core.labels import is_number, label_key
from lrcore.io.formats.delimited import Dialect, record_blocks, split_cells
from lrcore.io.source import Block, Source

__all__ = ["Layout", "find_layout"]

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 300
_MOST_TITLES = 30


class _Row(NamedTuple):
    record: bytes
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str]
    """The header's cells, or else "1", "2" and so on."""
    header: bytes
    """The header as it is written, or nothing."""
    header_line: int
    """The line after which the data starts."""
    rows: list[list[str]]
    """The first rows of data."""
    n_known: int
    """How many of the header's cells are names that were looked for."""
    regularity: float
    """The share of `rows` that have a cell for each name."""

    def values(self) -> list[list[str]]:
        """Return the cells of `rows` that are not blank, by column."""
        return [
            [row[index] for row in self.rows if index < len(row) and row[index].strip()]
            for index in range(len(self.names))
        ]

    def describe(self) -> str:
        delimiter = DELIMITERS.get(self.dialect.delimiter)
        header = f"header on line {self.header_line}" if self.header else "no header"
        return f"{delimiter or 'one column'}, {header}"


def find_layout(
    source: Source,
    is_known: Callable[[str], bool],
    one_column: bool,
    delimiters: Iterable[str] = DELIMITERS,
) -> Layout:
    """Try each delimiter, and take the one that gives a known header or else the evenest rows.

    `one_column` allows the table to be only that.
    """
    layouts = [_layout(source.head, each, is_known) for each in delimiters]
    best = max(layouts, key=_merit)
    if one_column and not (best.n_known and len(best.names) > 1):
        single = _layout(source.head, _NO_DELIMITER, is_known)
        if single.n_known or len(best.names) < 2 or best.regularity < 0.9:
            best = single
    if not _lines.all_utf8(best.header):
        raise InputError(source.undecodable(), source.name, best.header_line)
    return best


def _merit(layout: Layout) -> tuple[bool, int, float]:
    return len(layout.names) > 1, layout.n_known, round(layout.regularity, 1)


def _layout(head: bytes, delimiter: str, is_known: Callable[[str], bool]) -> Layout:
    dialect = Dialect(delimiter, delimiter != "\t" or _tabs_are_quoted(head))
    rows = _first_rows(head, dialect)
    start = 0
    if rows and re.fullmatch(rb'"?sep=.*', rows[0].record):  # a spreadsheet's own first line
        start, rows = rows[0].line, rows[1:]
    place = _known_header(rows, is_known)
    place = _other_header(rows) if place is None else place
    data = [row.cells for row in rows[0 if place is None else place + 1 :]]
    if place is None:
        header, names = b"", [str(number + 1) for number in range(_usual_width(data))]
    else:
        header, start, cells = rows[place]
        names = [cell.strip() for cell in cells]
    regularity = sum(len(row) == len(names) for row in data) / len(data) if data else 1.0
    return Layout(dialect, names, header, start, data, sum(map(is_known, names)), regularity)


def _tabs_are_quoted(head: bytes) -> bool:
    quoting = _lines.split_records(head, _lines.count_lines(head), ord("\t"), False)[1]
    return not (quoting == Quoting.STRAY).any()


def _first_rows(head: bytes, dialect: Dialect) -> list[_Row]:
    rows = (
        _Row(record, line, split_cells(record.decode(errors="replace"), dialect, quoting))
        for records in record_blocks([Block(head, 1, _lines.count_lines(head))], dialect)
        for record, line, quoting in zip(
            map(records.spans.row, range(records.spans.n_rows)),
            map(int, records.lines),
            map(int, records.quoting),
            strict=True,
        )
    )
    return list(islice((row for row in rows if row.n_filled), _SAMPLE_ROWS))


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width > 1), default=1)


def _known_header(rows: list[_Row], is_known: Callable[[str], bool]) -> int | None:
    """Return the place of the row with the most known names, below any titles."""
    best, most = None, 0
    full = _usual_width([row.cells for row in rows]) > 1
    below_data = False
    for place, row in enumerate(rows[:_MOST_TITLES]):
        known = [index for index, cell in enumerate(row.cells) if is_known(cell)]
        # A label such as "question" is a known name too, but it comes again further down.
        count = sum(not _recurs(row, index, rows) for index in known)
        is_title = full and row.n_filled < 2 and len(rows) > place + 1
        if count > max(most, below_data) and not is_title:
            best, most = place, count
        below_data |= not is_title
    return best


def _recurs(row: _Row, index: int, rows: list[_Row]) -> bool:
    cell = row.cells[index : index + 1]
    return any(
        other.cells[index : index + 1] == cell and other.cells != row.cells for other in rows
    )


def _other_header(rows: list[_Row]) -> int | None:
    """Return the place of the first full row, if it is made of names unlike the values below."""
    width = _usual_width([row.cells for row in rows])
    full = [place for place, row in enumerate(rows) if len(row.cells) == width and row.n_filled > 1]
    if len(full) < 2 or full[0] >= _MOST_TITLES:
        return None
    first, *below = (rows[place].cells for place in full)
    if len(set(first)) < 2 or any(len(cell) > 60 or is_number(cell) for cell in first):
        return None
    if any(cell.strip() and _recurs(rows[full[0]], i, rows) for i, cell in enumerate(first)):
        return None
    columns = ([row[index] for row in below if row[index].strip()] for index in range(width))
    return full[0] if any(map(_stands_out, first, columns)) else None


def _stands_out(name: str, values: list[str]) -> bool:
    """Whether the values are all numbers, or a few classes, and the name is not one of them."""
    if not name.strip() or not values:
        return False
    allowed = (len(values) + 40) // 50  # a few odd values do not change a column's kind
    if sum(not is_number(value) for value in values) <= allowed:
        return True
    counts = Counter(map(label_key, values))
    common = sum(count == 1 for count in counts.values()) <= allowed
    return common and label_key(name) not in counts and max(map(len, values)) <= 30
