"""`__label__pos the sentence`, with any number of labels anywhere on the line."""

from collections.abc import Sequence

from lrcore._lines import LabelStyle
from lrcore.formats.base import Reader, Request
from lrcore.formats.lines import line_reader, sample_lines
from lrcore.formats.source import Source

__all__ = ["fits", "open_reader"]


def _is_marked(line: bytes) -> bool:
    return b"__label__" in line and any(word.startswith(b"__label__") for word in line.split())


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines have a label."""
    return bool(sample) and 2 * sum(map(_is_marked, sample)) >= len(sample)


def open_reader(source: Source, request: Request) -> Reader:
    reader = line_reader(source, request, "fasttext", "text", LabelStyle.FASTTEXT)
    reader.labelled = request.labelled or any(map(_is_marked, sample_lines(source)))
    return reader
