"""What a table's first rows show: its delimiter, its header, and any titles above that."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.errors import InputError
from lrcore.core.values import is_number, label_key
from lrcore.formats.columns import Sample, count_words
from lrcore.formats.delimited import Dialect, cut_cells, record_blocks
from lrcore.formats.source import Block, Records, Source

__all__ = [
    "NO_DELIMITER",
    "ColumnProfiles",
    "Heading",
    "Layout",
    "Row",
    "find_heading",
    "find_layout",
    "first_rows",
]

_MOST_TITLES = 30
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 300


class Row(NamedTuple):
    """One of the first rows that are not blank."""

    record: bytes
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Heading(NamedTuple):
    """What the first rows of a table are."""

    titles: list[Row]
    header: Row | None
    rows: list[Row]
    """The data. In a file that was sorted or joined, some of it stands above the header."""
    names: list[str]
    """The header's cells, or else "1", "2" and so on."""
    n_known: int
    """How many of the header's cells are names that were looked for."""

    @property
    def regularity(self) -> float:
        """The share of `rows` that have a cell for each name."""
        widths = [len(row.cells) for row in self.rows]
        return widths.count(len(self.names)) / len(widths) if widths else 1.0

    def sample(self, path: str) -> "Sample":
        return Sample(path, self.names, _by_column(self.rows, len(self.names)), bool(self.header))


def _by_column(rows: Sequence[Row], width: int) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in range(width)]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            if cell.strip():
                column.append(cell)
    return columns


def find_heading(rows: list[Row], is_known: Callable[[str], bool]) -> Heading:
    """Find the header among the first rows, and tell titles above it from data."""
    titles = [row for row in rows[:1] if re.fullmatch(rb'"?sep=.*', row.record)]  # Excel's own
    rows = rows[len(titles) :]
    place = _known_header(rows, is_known)
    place = _other_header(rows) if place is None else place
    if place is None:
        return Heading(titles, None, rows, [str(n + 1) for n in range(_usual_width(rows))], 0)
    names, data = [cell.strip() for cell in rows[place].cells], rows[:place] + rows[place + 1 :]
    n_titles = 0
    while n_titles < place and not _is_data(data, n_titles, len(names)):
        n_titles += 1
        if n_titles >= _MOST_TITLES:
            n_titles = 0
            break
    titles += data[:n_titles]
    return Heading(titles, rows[place], data[n_titles:], names, sum(map(is_known, names)))


def _is_data(rows: list[Row], index: int, width: int) -> bool:
    row, others = rows[index], rows[:index] + rows[index + 1 :]
    if row.n_filled < 2 or any(cell.strip() for cell in row.cells[width:]):
        return False
    full = [other for other in others if other.n_filled > 1 and len(other.cells) >= len(row.cells)]
    return ColumnProfiles(_by_column(full, width))(row.cells)


class ColumnProfiles:
    """Tells whether a row could be one of a table's, by its classes, numbers and dates."""

    def __init__(self, columns: Sequence[Sequence[str]]):
        self._columns = []
        self._is_regular = []
        self.can_tell = False
        """Whether any column has numbers, dates or a few classes to tell a row by."""
        for values in columns:
            short = [value for value in values if len(value) <= 40]
            keys = set(map(label_key, short))
            # A number may be new to a column of classes, but it is about as long as the others.
            digits = re.compile(r"\d" if 2 * len(keys) <= len(values) else r"\d+")
            shapes = {digits.sub("0", value.strip()) for value in short if digits.search(value)}
            is_numeric = len(values) > 1 and all(map(is_number, values))
            self._columns.append((keys, digits, shapes, is_numeric))
            self.can_tell |= 0 < 2 * min(len(keys), len(shapes) or len(keys)) <= len(short)
            kinds = {digits.sub("0", value) for value in short}
            is_few = len(short) == len(values) and 0 < len(kinds) <= max(2, len(values) // 4)
            self._is_regular.append(is_few and all(count_words(kind) < 2 for kind in kinds))

    def __call__(self, cells: Sequence[str]) -> bool:
        """Whether any cell is like those of its column, and none is out of place among numbers."""
        numbers = (cell for cell, own in zip(cells, self._columns, strict=False) if own[-1])
        return all(is_number(cell) for cell in numbers if cell.strip()) and any(self._alike(cells))

    def fits_throughout(self, cells: Sequence[str], known: Sequence[str]) -> bool:
        """Whether the cells are usual, or those of the row `known`, in each column of few kinds."""
        columns = zip_longest(self._is_regular, cells, self._alike(cells), known)
        fits = [alike or cell == other for must, cell, alike, other in columns if must and cell]
        return bool(fits) and all(fits)

    def _alike(self, cells: Sequence[str]) -> Iterator[bool]:
        for cell, (keys, digits, shapes, _) in zip(cells, self._columns, strict=False):
            is_short = len(cell) <= 40
            yield is_short and (label_key(cell) in keys or digits.sub("0", cell.strip()) in shapes)


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1), default=1)


def _known_header(rows: list[Row], is_known: Callable[[str], bool]) -> int | None:
    """Return the place of the row with the most known names, below any titles."""
    best, most = None, 0
    full = _usual_width(rows) > 1
    below_data = False
    for place, row in enumerate(rows):
        known = [index for index, cell in enumerate(row.cells) if is_known(cell)]
        # A label such as "question" is a known name too, but it comes again further down.
        count = sum(not _recurs(row, index, rows) for index in known)
        is_title = full and row.n_filled < 2 and len(rows) > place + 1
        if count > max(most, below_data) and not is_title:
            best, most = place, count
        below_data |= not is_title
    return best


def _recurs(row: Row, index: int, rows: list[Row]) -> bool:
    cell = row.cells[index : index + 1]
    return any(
        other.cells[index : index + 1] == cell and other.cells != row.cells for other in rows
    )


def _other_header(rows: list[Row]) -> int | None:
    """Return the place of the first full row, if it is made of names unlike the values below."""
    width = _usual_width(rows)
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
        single = layout(NO_DELIMITER)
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
