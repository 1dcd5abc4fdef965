"""Rows as byte ranges of one buffer: the form in which text reaches the kernels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lrcore import _lines
from lrcore.core.types import Ids, Mask, Offsets

__all__ = ["Spans"]


class Spans(NamedTuple):
    """Row `i` is the UTF-8 in `data[starts[i]:ends[i]]`. Rows may overlap or leave gaps."""

    data: bytes | bytearray | memoryview
    starts: Offsets
    ends: Offsets

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Spans":
        """Encode texts. None is an empty row, and half a surrogate pair is a question mark."""
        return cls.of_bytes([text.encode(errors="replace") if text else b"" for text in texts])

    @classmethod
    def of_bytes(cls, rows: list[bytes]) -> "Spans":
        return cls._end_to_end(b"".join(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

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
    def joined(cls, columns: Sequence["Spans"]) -> "Spans":
        """Make one text of each row's cells, with tabs between them."""
        if len(columns) == 1:
            return columns[0]
        glue = cls.of_bytes([b"", *[b"\t"] * (len(columns) - 1), b""])
        sizes = np.sum([each.ends - each.starts for each in columns], 0) + len(columns) - 1
        return cls._end_to_end(_lines.join_rows([*columns], glue), sizes)

    @classmethod
    def _end_to_end(cls, data: bytes, sizes: Offsets) -> "Spans":
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(data, offsets[:-1], offsets[1:])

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

    def replaced(self, rows: Offsets, others: "Spans") -> "Spans":
        """Return a copy in which the given rows are those of `others`."""
        starts, ends, shift = self.starts.copy(), self.ends.copy(), len(self.data)
        starts[rows], ends[rows] = others.starts + shift, others.ends + shift
        return Spans(b"".join([self.data, others.data]), starts, ends)

    def packed(self, end: bytes = b"") -> bytes:
        """Return the rows end to end, with `end` after each."""
        return _lines.join_rows([self], Spans.of_bytes([b"", end]))

    def copied(self) -> "Spans":
        """Return the same rows in a buffer that holds nothing else."""
        return self._end_to_end(self.packed(), self.ends - self.starts)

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

    def distinct(self) -> tuple[Ids, list[str]]:
        """Return a code for each row, and the texts that the codes stand for."""
        codes, first_rows = _lines.intern(self)
        return codes, self.take(first_rows).to_texts()
