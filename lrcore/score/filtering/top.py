"""The score that a given share of a corpus reaches, found in flat memory.

Every row's score is in a file. Histograms of an ever narrower range of them close in on the cut.
Floats that are not negative have the same order as their bits, so the ranges are of integers.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from lrcore.core.types import Floats, Mask, Offsets
from lrcore.storage.place import open_stored

__all__ = ["SCORE", "Cut", "Range", "find_cut", "histogram"]

SCORE = np.dtype("<f8")
"""How a file holds a score. A row that has none is NaN."""

_BITS = 9
_READ_SIZE = 1 << 20


class Range(NamedTuple):
    """The 2 ** _BITS bins from `start`, each 2 ** `shift` wide."""

    start: int
    shift: int


@dataclass(frozen=True)
class Cut:
    """The rows above `score` are kept, and those that have it, or else `tied_share` of those."""

    score: float = 0.0
    tied_share: float = 1.0
    tied_before: Mapping[str, int] = field(default_factory=dict)
    """How many rows have just that score in the shards before each shard."""

    def chooser(self, shard: str) -> Callable[[Floats], Mask]:
        """Return a function that marks the rows to keep, given a shard's scores in order."""
        seen = self.tied_before.get(shard, 0)

        def choose(scores: Floats) -> Mask:
            nonlocal seen
            kept = scores >= self.score
            if self.tied_share < 1:
                tied = np.flatnonzero(scores == self.score)
                quota = np.floor(np.arange(seen, seen + len(tied) + 1) * self.tied_share + 0.5)
                kept[tied] = np.diff(quota) > 0
                seen += len(tied)
            return kept

        return choose


def histogram(path: str, bins: Range) -> Offsets:
    """Count the scores of a file in each bin."""
    counts = np.zeros(1 << _BITS, np.int64)
    with open_stored(path) as file:
        while data := file.read(_READ_SIZE):
            scores = np.frombuffer(data, SCORE)
            places = (scores[scores >= 0].view("<i8") - bins.start) >> bins.shift
            inside = places[(places >= 0) & (places < len(counts))]
            counts += np.bincount(inside, minlength=len(counts))
    return counts


def find_cut(share: float, histograms: Callable[[Range], Mapping[str, Offsets]]) -> Cut:
    """Return the cut that keeps a share of the rows, given a way to get each shard's histogram.

    Rows with equal scores are all kept, unless that would add more than 0.1% of the corpus.
    """
    bins = Range(0, 63 - _BITS)
    by_shard = histograms(bins)
    n_rows = sum(int(counts.sum()) for counts in by_shard.values())
    wanted = round(share * n_rows)
    if not wanted:
        return Cut(1.0, tied_share=0.0)
    while True:
        counts = reduce(np.add, by_shard.values())
        from_here_up = np.cumsum(counts[::-1])[::-1]
        last = int(np.flatnonzero(from_here_up >= wanted)[-1])
        extra = int(from_here_up[last]) - wanted
        wanted = int(counts[last]) - extra
        start = bins.start + (last << bins.shift)
        score = float(np.int64(start).view(np.float64))
        if extra <= n_rows // (1000 if bins.shift == 0 else 100_000):
            return Cut(score)
        if bins.shift == 0:
            before = np.cumsum([0, *(own[last] for own in by_shard.values())]).tolist()
            return Cut(score, wanted / int(counts[last]), dict(zip(by_shard, before, strict=False)))
        bins = Range(start, bins.shift - _BITS)
        del by_shard
        by_shard = histograms(bins)
