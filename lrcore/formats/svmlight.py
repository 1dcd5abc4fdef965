"""`+1 3:0.5 7:1 # comment`"""

from collections.abc import Sequence

from lrcore._lines import LabelStyle
from lrcore.formats.base import Reader, Request
from lrcore.formats.lines import NUMBER, line_reader, sample_lines
from lrcore.formats.source import Source

__all__ = ["fits", "open_reader"]


def _rows(sample: Sequence[bytes]) -> list[list[bytes]]:
    return [words for line in sample if (words := line.partition(b"#")[0].split(None, 50)[:50])]


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines that have any features look like svmlight."""
    entries = [words[b":" not in words[0] :] for words in _rows(sample)]
    votes = [2 * sum(map(_is_entry, words)) > len(words) for words in entries if words]
    return bool(votes) and 2 * sum(votes) >= len(votes)


def _is_entry(word: bytes) -> bool:
    name, _, value = word.rpartition(b":")
    return bool(name and NUMBER.fullmatch(value))


def open_reader(source: Source, request: Request) -> Reader:
    reader = line_reader(source, request, "svmlight", "svmlight", LabelStyle.SVMLIGHT)
    has_labels = any(b":" not in words[0] for words in _rows(sample_lines(source)))
    reader.labelled = request.labelled or has_labels
    return reader
