"""Whole columns of words and numbers turned into lines, with no Python object for a cell."""

from collections.abc import Iterator, Sequence

import numpy as np

from lrcore import _lines
from lrcore.core.spans import Spans
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary

__all__ = ["blocks", "exact_numbers", "joined", "name_spans"]

_CELLS_PER_BLOCK = 1 << 17


def blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut a table into runs of rows whose text is small."""
    step = max(1, _CELLS_PER_BLOCK // n_columns)
    return (slice(first, first + step) for first in range(0, n_rows, step))


def exact_numbers(values: Floats) -> Spans:
    """Spell each value in the fewest digits that read back exactly."""
    return Spans(*_lines.format_numbers(values, -1, b"nan"))


def name_spans(vocabulary: Vocabulary) -> Spans:
    names, lengths = vocabulary.to_buffers()
    ends = np.cumsum(lengths)
    return Spans(names, ends - lengths, ends)


def joined(
    columns: Sequence[Spans], separator: bytes, start: bytes = b"", end: bytes = b"\n"
) -> bytes:
    """Return a line for each row of the columns."""
    glue = Spans.of_bytes([start, *[separator] * (len(columns) - 1), end])
    return _lines.join_rows(list(columns), glue)
