"""Rows as columns of cells: the one form in which files, frames and lists reach the kernels."""

import json
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.frames import arrow_strings
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Mask, Offsets, Picked

__all__ = ["KINDS", "Cells", "Column", "NumberSample", "WrittenNumbers", "as_json"]


KINDS = ("text", "category", "number")
"""The kinds of column that give a row its features."""

as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
"""Spell any value as JSON. One that JSON lacks, such as a date, becomes a string."""


class Column(NamedTuple):
    """The values of one column, as the input has them."""

    cells: Spans
    """Each value as text."""
    literal: Mask | None = None
    """The rows that are JSON as they are spelt, such as numbers, and not strings."""
    arrow: Any = None
    """The same values with their own type, if they have one."""

    @classmethod
    def of_arrow(cls, array: Any) -> "Column":
        """Spell an array's values. Strings are not copied, and NaN is missing, as in pandas."""
        import pyarrow as pa

        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_fixed_size_binary(array.type):
            return cls.of_arrow(array.cast(pa.large_binary()))._replace(arrow=array)
        try:
            spelt = Spans.of_arrow(arrow_strings(array))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            cells = (None if value is None else as_json(value) for value in array.to_pylist())
            return cls(Spans.of(cells), np.ones(len(array), np.bool_), array)
        literal = np.asarray(array.is_null()) if array.null_count else None
        if pa.types.is_floating(array.type):
            numbers = array.to_numpy(zero_copy_only=False)
            spelt, literal = spelt.emptied(np.isnan(numbers)), ~np.isinf(numbers)
        elif pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
            literal = np.ones(len(array), np.bool_)
        return cls(spelt, literal, array)

    def as_numbers(self, sample: "NumberSample", path: str | None = None) -> "WrittenNumbers":
        """A duration is spelt in the unit that it is stored in, which the next table may change."""
        if self.arrow is not None and str(self.arrow.type).startswith("duration"):
            remedy = "give plain numbers in one unit, as from .dt.total_seconds()"
            raise InputError(f"a column of numbers holds durations; {remedy}", path)
        return WrittenNumbers(self.cells, self.literal, sample)

    def part(self, rows: slice) -> "Column":
        literal, arrow = (None if each is None else each[rows] for each in self[1:])
        return Column(self.cells.take(rows), literal, arrow)


class NumberSample(NamedTuple):
    """What shows how one input writes a column of numbers."""

    values: tuple[str, ...]
    """Its first cells that are not blank."""
    decimal_marks: str = ""
    """Those that the format makes likely."""


class WrittenNumbers(NamedTuple):
    """Numbers or dates that are still text."""

    cells: Spans
    literal: Mask | None
    """As in Column. Such a row is a plain number, however the others are written."""
    sample: NumberSample

    def take(self, rows: Picked) -> "WrittenNumbers":
        literal = None if self.literal is None else self.literal[rows]
        return WrittenNumbers(self.cells.take(rows), literal, self.sample)


class Cells(NamedTuple):
    """Some rows, with one entry for each column of a Schema."""

    texts: Sequence[Spans]
    categories: Sequence[Spans] = ()
    numbers: Sequence[Floats | WrittenNumbers] = ()
    syntax: str = "text"
    """Or "pairs" or "svmlight", where the one text of a row lists ready-made features."""

    @property
    def n_rows(self) -> int:
        first = (*self.texts, *self.categories, *self.numbers)[0]
        return len(first) if isinstance(first, np.ndarray) else _spelt(first).n_rows

    @property
    def text_sizes(self) -> Offsets:
        """The bytes of text in each row."""
        sizes = (text.ends - text.starts for text in self.texts)
        return sum(sizes, np.zeros(self.n_rows, np.int64))

    def take(self, rows: Picked) -> "Cells":
        return Cells(
            [text.take(rows) for text in self.texts],
            [category.take(rows) for category in self.categories],
            [own[rows] if isinstance(own, np.ndarray) else own.take(rows) for own in self.numbers],
            self.syntax,
        )

    def copied(self) -> "Cells":
        """Return the same rows in buffers that hold nothing else."""
        numbers = [
            own if isinstance(own, np.ndarray) else own._replace(cells=Spans.joined([own.cells]))
            for own in self.numbers
        ]
        texts, categories = ([Spans.joined([own]) for own in kind] for kind in self[:2])
        return Cells(texts, categories, numbers, self.syntax)

    def lines(self) -> Spans:
        """Return each row as one text, for people to read, with tabs between its cells."""
        columns = list(map(_spelt, (*self.texts, *self.categories, *self.numbers)))
        return Spans.joined(columns) if columns[1:] else columns[0]

    def checksum(self, before: int = 0) -> int:
        """Go on with the CRC-32 of some earlier rows. It does not depend on how rows are cut."""
        return zlib.crc32(self.lines().packed(b"\xff"), before)


def _spelt(column: Spans | WrittenNumbers | Floats) -> Spans:
    if isinstance(column, np.ndarray):
        return Spans.of_numbers(np.ascontiguousarray(column), missing=b"")
    return column if isinstance(column, Spans) else column.cells
