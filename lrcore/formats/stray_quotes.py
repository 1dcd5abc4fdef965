"""Two stray quotes read as one quoted cell, which would swallow the rows between them."""

import numpy as np

from lrcore._lines import Quoting, count_lines
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError
from lrcore.core.types import Mask, Offsets
from lrcore.formats.delimited import Dialect, cut_cells, record_blocks
from lrcore.formats.headers import ColumnProfiles, Layout, Row
from lrcore.formats.source import Block, Records, Source
from lrcore.storage.compression import content_suffix

__all__ = ["StrayQuotes"]

# No prose has the same number of commas on this many lines.
_LONG_RUN = 50


class StrayQuotes:
    """Refuses a table whose records are also good rows when its quotes are read as text.

    Tab-separated text is often written with no thought of quotes, so there the widths of the lines
    are enough. Where quoting is the rule, their cells must look like the table's as well.
    """

    def __init__(self, source: Source, layout: Layout):
        self._name, self._heading = source.name, layout.heading
        self._delimiter, self._width = layout.dialect.delimiter, len(layout.heading.names)
        is_named_tsv = content_suffix(source.path) in (".tsv", ".tab")
        self._is_tsv = self._delimiter == "\t" if self._width > 1 else is_named_tsv

    def check_heading(self, head: bytes) -> None:
        """Check the first rows at once, since the header and the columns are found by them."""
        first = [*self._heading.titles, *filter(None, [self._heading.header]), *self._heading.rows]
        if broken := [row.line for row in first if b"\n" in row.record]:
            block = Block(head, 1, count_lines(head))
            for records in record_blocks([block], Dialect(self._delimiter)):
                self._check_lines(records.take(np.isin(records.lines, broken)))

    def check(self, records: Records, n_cells: Offsets) -> None:
        """Raise an InputError at the first such record. Any thread may call this."""
        self._check_lines(records)
        short = np.flatnonzero((n_cells < self._width) & (records.quoting == Quoting.REGULAR))
        if self._is_tsv and len(short) and not self._is_written_with_quotes:
            for row, record in zip(short, records.spans.take(short).to_bytes(), strict=True):
                if record.count(b"\t") == self._width - 1 and b"\n" not in record:
                    raise self._error(records.lines[row], records.lines[row])

    def _check_lines(self, records: Records) -> None:
        if records.block.n_lines == len(records.lines) or not (self._width > 1 or self._is_tsv):
            return
        lines = Records.of_lines(records.block)
        firsts, ends = np.searchsorted(lines.spans.starts, records.spans[1:])
        if not len(rows := np.flatnonzero(ends - firsts > 1)):
            return
        totals = (np.append(0, np.cumsum(marks)) for marks in self._filled_and_row_wide(lines))
        n_filled, n_rows = (total[ends[rows]] - total[firsts[rows]] for total in totals)
        by_widths = self._is_tsv | ((n_rows == n_filled) & (n_rows >= _LONG_RUN))
        doubtful = (n_rows > 1) & (2 * n_rows > n_filled)
        for row, is_enough in zip(rows[doubtful], by_widths[doubtful], strict=True):
            record, n_lines = records.take(slice(row, row + 1)), ends[row] - firsts[row]
            if n_lines < _LONG_RUN and b'""' in record.spans.row(0):
                continue  # a writer that doubles its quotes means them
            if (is_enough and not self._is_written_with_quotes) or self._holds_rows(record):
                raise self._error(record.lines[0], record.lines[0] + n_lines - 1)

    def _filled_and_row_wide(self, lines: Records) -> tuple[Mask, Mask]:
        """Return the lines that are not blank, and those that have the cells of a row."""
        cut = cut_cells(lines, self._delimiter, [])
        widths = [self._width, *{len(row.cells) for row in self._heading.rows} - {1}]
        # A line of prose may well end in its only comma.
        is_row = (cut.n_used > (0 if self._is_tsv else 1)) & np.isin(cut.n_cells, widths)
        if all(row.cells[0] for row in self._heading.rows):  # so a blank first cell is an indent
            starts = np.frombuffer(lines.spans.data, np.uint8)[lines.spans.starts]
            is_row &= starts != ord(self._delimiter)
        return cut.n_used > 0, is_row

    def _holds_rows(self, record: Records) -> bool:
        """Whether nearly all the lines of a record have cells like those of the table's rows."""
        lines = record.spans.row(0).decode(errors="replace").split("\n", _LONG_RUN)[:_LONG_RUN]
        rows = [line.rstrip("\r").split(self._delimiter) for line in lines if line.strip()]
        # In a sorted table, the first rows may lack the classes that these have.
        cut = cut_cells(record, self._delimiter, range(self._width))
        known = [column.row(0).decode(errors="replace") for column in cut.columns]
        n_alike = sum(self._profiles.fits_throughout(row, known) for row in rows)
        return self._width > 1 and n_alike > max(1, 0.9 * len(rows))

    @cached_property
    def _profiles(self) -> ColumnProfiles:
        return ColumnProfiles(self._heading.sample(self._name).values)

    @cached_property
    def _is_written_with_quotes(self) -> bool:
        """Whether the first rows have quoted cells that stray quotes would not give."""
        cells = [cell for row in self._heading.rows for cell in _quoted_cells(row)]
        n_broken = sum("\n" in cell and self._delimiter not in cell for cell in cells)
        # In a table of one column, a line break proves little.
        return any('"' in cell for cell in cells) or n_broken >= (1 if self._width > 1 else 3)

    def _error(self, first: int, last: int) -> InputError:
        return InputError(
            f"a quote on line {first} and one on line {last} enclose what may be one cell, or "
            f"several {'rows' if last > first else 'cells'}; give --format quoted if it is one "
            "cell, or --format unquoted if quotes are text like any other",
            self._name,
            int(first),
        )


def _quoted_cells(row: Row) -> list[str]:
    record = row.record.decode(errors="replace")
    return [cell for cell in row.cells if '"{}"'.format(cell.replace('"', '""')) in record]
