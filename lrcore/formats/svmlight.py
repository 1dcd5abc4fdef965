"""`+1 3:0.5 7:1 # comment`"""

import re
from collections.abc import Sequence
from functools import partial

from lrcore._lines import LabelStyle
from lrcore.formats.base import Batch, Job, Reader, Request
from lrcore.formats.lines import NUMBER, line_reader, sample_lines
from lrcore.formats.source import Source

__all__ = ["fits", "open_reader"]

# Sets with many labels start with their numbers of rows, features and labels.
_SIZES = re.compile(rb"\d+ \d+ \d+[ \r]*$", re.MULTILINE)


def _rows(sample: Sequence[bytes]) -> list[list[bytes]]:
    return [words for line in sample if (words := line.partition(b"#")[0].split(None, 50)[:50])]


def fits(sample: Sequence[bytes]) -> bool:
    """Whether at least half of the lines that have any features look like svmlight."""
    sample = sample[1:] if sample and _SIZES.match(sample[0]) else sample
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
    if _SIZES.match(source.head):
        reader.jobs = (partial(_without_sizes, job) for job in reader.jobs)
    return reader


def _without_sizes(job: Job) -> Batch:
    batch = job()
    if batch.lines[0] == 1:
        batch.comments = batch.is_comment() | (batch.lines == 1)
        batch.cells = batch.cells._replace(texts=[batch.cells.texts[0].emptied([0])])
    return batch
