"""`__label__pos the sentence`, with any number of labels anywhere on the line."""

import re
from collections.abc import Sequence

from lrcore._lines import LabelStyle
from lrcore.core.errors import InputError
from lrcore.formats.base import Reader, Request
from lrcore.formats.lines import line_reader, sample_lines
from lrcore.formats.source import Source

__all__ = ["fits", "open_reader", "refuse_table"]

_ENDS_A_CELL = re.compile(rb"__label__[^\s,;|]+[,;|]")


def _is_marked(line: bytes) -> bool:
    return b"__label__" in line and any(word.startswith(b"__label__") for word in line.split())


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines have a label."""
    return bool(sample) and 2 * sum(map(_is_marked, sample)) >= len(sample)


def refuse_table(source: Source, sample: Sequence[bytes]) -> None:
    """In `__label__food,warm soup`, fastText would take the first word for part of the label."""
    if sum(bool(_ENDS_A_CELL.match(line)) for line in sample) >= 0.9 * len(sample):
        raise InputError(
            'a comma or the like follows the label, as in "__label__food,warm soup"; give '
            "--format csv for a table, or --format fasttext --multi-label for lists of labels",
            source.name,
            source.head.count(b"\n", 0, source.head.find(b"__label__")) + 1,
        )


def open_reader(source: Source, request: Request) -> Reader:
    reader = line_reader(source, request, "fasttext", "text", LabelStyle.FASTTEXT)
    reader.labelled = request.labelled or any(map(_is_marked, sample_lines(source)))
    return reader
