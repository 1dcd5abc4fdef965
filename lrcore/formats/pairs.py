"""`+1 word count word count ...`"""

from collections.abc import Sequence

from lrcore._lines import LabelStyle
from lrcore.formats.base import Reader, Request
from lrcore.formats.lines import NUMBER, label_style, line_reader, sample_lines
from lrcore.formats.source import Source

__all__ = ["fits", "open_reader"]


def fits(sample: Sequence[bytes], labelled: bool) -> bool:
    """Whether at least half of the lines that have any features look like pairs."""
    if labelled:
        separator = b"\t" if _style(sample) == LabelStyle.BEFORE_TAB else None
        sample = [b"".join(line.split(separator, 1)[1:]) for line in sample]
    votes = [_looks_like_pairs(line.split(None, 200)[:200]) for line in sample if line.strip()]
    return 2 * sum(votes) >= len(votes)


def _looks_like_pairs(words: list[bytes]) -> bool:
    n_counts = sum(bool(NUMBER.fullmatch(word)) for word in words[1::2])
    n_pairs = (len(words) + 1) // 2
    return n_counts == n_pairs or (n_counts >= 2 and 3 * n_counts >= 2 * n_pairs)


def _style(sample: Sequence[bytes]) -> LabelStyle:
    """Tabs are blanks like any other here, unless a single one ends a label that has no count."""
    cells = [line.strip().split(b"\t") for line in sample]
    named = all(len(parts) <= 2 and not NUMBER.fullmatch(parts[0].split()[-1]) for parts in cells)
    spaced = named and label_style(sample) == LabelStyle.BEFORE_TAB
    return LabelStyle.BEFORE_TAB if spaced else LabelStyle.PAIRS


def open_reader(source: Source, request: Request) -> Reader:
    style = _style(sample_lines(source)) if request.labelled else None
    return line_reader(source, request, "pairs", "pairs", style)
