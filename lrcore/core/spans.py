"""Rows as byte ranges of one buffer: the form in which text reaches the kernels."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lrcore import _lines
from lrcore.core.types import Floats, Ids, Keys, Mask, Offsets

__all__ = ["CELLS_AT_ONCE", "Spans", "joined_rows"]


CELLS_AT_ONCE = 1 << 17
"""A large table is spelt in runs of so many cells, so that its text is never held whole."""


class Spans(NamedTuple):
    """Row `i` is the UTF-8 in `data[starts[i]:ends[i]]`. Rows may overlap or leave gaps."""

    data: bytes | bytearray | memoryview
    starts: Offsets
    ends: Offsets

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Spans":
        """Encode texts. None is an empty row, and half a surrogate pair is a question mark."""
        return cls(*_lines.encode_texts(list(texts)))

    @classmethod
    def of_bytes(cls, rows: list[bytes]) -> "Spans":
        return cls.end_to_end(b"".join(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

    @classmethod
    def repeated(cls, text: str, n_rows: int) -> "Spans":
        return cls.of([text]).take(np.zeros(n_rows, np.int64))

    @classmethod
    def of_lines(cls, block: bytes | bytearray | memoryview) -> "Spans":
        """Point at the lines of a block, which end in LF or CRLF."""
        return cls(block, *_lines.split_lines(block, _lines.count_lines(block)))

    @classmethod
    def of_arrow(cls, array: Any) -> "Spans":
        """Point into an Arrow array of strings or bytes, without a copy. A null is empty."""
        if len(array) == 0:
            return cls.of([])
        _, offset_buffer, data = array.buffers()
        offset_type = np.int64 if str(array.type).startswith("large") else np.int32
        offsets = np.frombuffer(offset_buffer, offset_type, array.offset + len(array) + 1)
        offsets = offsets[array.offset :].astype(np.int64, copy=False)
        spans = cls(memoryview(data or b"").cast("B"), offsets[:-1], offsets[1:])
        return spans.emptied(np.asarray(array.is_null())) if array.null_count else spans

    @classmethod
    def of_numbers(cls, values: Floats, digits: int = -1, missing: bytes = b"nan") -> "Spans":
        """Spell each value, by default in the fewest digits that read back exactly."""
        return cls(*_lines.format_numbers(values, digits, missing))

    @classmethod
    def end_to_end(cls, data: bytes | bytearray, sizes: Offsets) -> "Spans":
        bounds = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=bounds[1:])
        return cls(data, bounds[:-1], bounds[1:])

    @classmethod
    def joined(
        cls,
        columns: Sequence["Spans"],
        between: bytes = b"\t",
        start: bytes = b"",
        end: bytes = b"",
    ) -> "Spans":
        """Make one text of each row's cells, in a buffer that holds nothing else."""
        glue = len(start + between * (len(columns) - 1) + end)
        sizes = reduce(np.add, (each.ends - each.starts for each in columns)) + glue
        return cls.end_to_end(joined_rows(columns, between, start, end), sizes)

    @property
    def n_rows(self) -> int:
        return len(self.starts)

    def take(self, rows: slice | Ids | Offsets | Mask) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def emptied(self, rows: Mask | list[int]) -> "Spans":
        """Return the same spans with nothing in the given rows."""
        ends = self.ends.copy()
        ends[rows] = self.starts[rows]
        return Spans(self.data, self.starts, ends)

    def followed_by(self, others: "Spans") -> "Spans":
        """Return a copy that has the rows of `others` after these."""
        starts, ends = (np.append(self[i], np.add(others[i], len(self.data))) for i in (1, 2))
        return Spans(b"".join([self.data, others.data]), starts, ends)

    def replaced(self, rows: Offsets, others: "Spans") -> "Spans":
        """Return a copy in which the given rows are those of `others`."""
        places = np.arange(self.n_rows)
        places[rows] = self.n_rows + np.arange(len(rows))
        return self.followed_by(others).take(places)

    def packed(self, end: bytes = b"") -> bytes:
        """Return the rows end to end, with `end` after each."""
        return joined_rows([self], b"", end=end)

    def first_invalid(self) -> int | None:
        """Return the first row that is not UTF-8, of rows that lie in order, as Arrow's do."""
        # ASCII is quicker to check in one piece, and is valid wherever it is cut.
        letters = np.frombuffer(self.data, np.uint8)
        if not self.n_rows or letters[self.starts[0] : self.ends[-1]].max(initial=0) < 0x80:
            return None
        invalid = _lines.invalid_rows(self)
        return int(invalid.argmax()) if invalid.any() else None

    def row(self, row: int) -> bytes:
        return bytes(self.data[self.starts[row] : self.ends[row]])

    def to_bytes(self) -> list[bytes]:
        data, bounds = self.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [bytes(data[start:end]) for start, end in bounds]

    def to_texts(self) -> list[str]:
        return [row.decode(errors="replace") for row in self.to_bytes()]

    def hashes(self) -> Keys:
        """Return a hash of each row, which is the same in every process."""
        return _lines.hash_rows(self)

    def distinct(self) -> tuple[Ids, list[str]]:
        """Return a code for each row, and the texts that the codes stand for."""
        codes, first_rows = _lines.intern(self)
        return codes, self.take(first_rows).to_texts()


def joined_rows(
    columns: Sequence[Spans], between: bytes, start: bytes = b"", end: bytes = b"\n"
) -> bytes:
    """Return a line for each row of the columns, with no Python object made for a cell."""
    glue = Spans.of_bytes([start, *[between] * (len(columns) - 1), end])
    return _lines.join_rows(list(columns), glue)
