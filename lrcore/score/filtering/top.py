"""The margin that a given share of a corpus reaches, found in flat memory.

Every row's margin is in a file. Histograms of an ever narrower range of them close in on the cut.
The ranges are of integers that are in the same order as the margins.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lrcore.core.types import Mask, Offsets
from lrcore.storage.place import Place

__all__ = ["ROW_SCORE", "Bins", "RowScores", "TopCut", "find_cut", "histogram"]

ROW_SCORE = np.dtype([("score", "<f8"), ("margin", "<f8")])
"""A row's score, which is NaN if it has none, and under `--top` the log odds of that."""
RowScores: TypeAlias = NDArray[np.void]

_BITS = 8
_READ_SIZE = 1 << 20


class Bins(NamedTuple):
    """The 2 ** _BITS bins from `start`, each 2 ** `shift` wide."""

    start: int
    shift: int


@dataclass(frozen=True)
class TopCut:
    """The rows above the cut are kept, and those just at it, or else `tied_share` of those."""

    score: float = 0.0
    tied_share: float = 1.0
    tied_before: Mapping[str, int] = field(default_factory=dict)
    """How many rows are just at the cut in the shards before each shard."""
    margin: float | None = None
    """Where the cut is. In a run that lrcore 0.1 began, there is only `score` to go by."""

    def chooser(self, shard: str) -> Callable[[RowScores], Mask]:
        """Return a function that marks the rows to keep, given a shard's rows in order."""
        seen = self.tied_before.get(shard, 0)
        by, least = ("score", self.score) if self.margin is None else ("margin", self.margin)

        def choose(rows: RowScores) -> Mask:
            nonlocal seen
            kept: Mask = rows[by] >= least
            if self.tied_share < 1:
                tied = np.flatnonzero(rows[by] == least)
                quota = np.floor(np.arange(seen, seen + len(tied) + 1) * self.tied_share + 0.5)
                kept[tied] = np.diff(quota) > 0
                seen += len(tied)
            return kept

        return choose


def histogram(place: Place, bins: Bins) -> Offsets:
    """Count the margins of a file in each bin."""
    counts = np.zeros(1 << _BITS, np.int64)
    with place.open() as file:
        while data := file.read(_READ_SIZE):
            rows = np.frombuffer(data, ROW_SCORE)
            margins = rows["margin"][rows["score"] >= 0] + 0.0  # which makes -0 into 0
            places = (_flipped(margins.view(np.int64)) >> bins.shift) - (bins.start >> bins.shift)
            inside = places[(places >= 0) & (places < len(counts))]
            counts += np.bincount(inside, minlength=len(counts))
    return counts


def find_cut(share: float, histograms: Callable[[Bins], Mapping[str, Offsets]]) -> TopCut:
    """Return the cut that keeps a share of the rows, given a way to get each shard's histogram.

    Rows with equal margins are all kept, unless that would add more than 0.1% of the corpus.
    """
    bins = Bins(-(1 << 63), 64 - _BITS)
    by_shard = histograms(bins)
    n_rows = sum(int(counts.sum()) for counts in by_shard.values())
    wanted = round(share * n_rows)
    if not wanted:
        return TopCut(1.0, tied_share=0.0)
    while True:
        counts = reduce(np.add, by_shard.values())
        from_here_up = np.cumsum(counts[::-1])[::-1]
        last = int(np.flatnonzero(from_here_up >= wanted)[-1])
        extra = int(from_here_up[last]) - wanted
        wanted = int(counts[last]) - extra
        start = bins.start + (last << bins.shift)
        margin = float(_flipped(np.array([start])).view(np.float64)[0])
        score = math.exp(min(margin, 0)) / (1 + math.exp(-abs(margin)))
        if extra <= n_rows // (1000 if bins.shift == 0 else 100_000):
            return TopCut(score, margin=margin)
        if bins.shift == 0:
            totals = np.cumsum([0, *(own[last] for own in by_shard.values())]).tolist()
            before = dict(zip(by_shard, totals, strict=False))
            return TopCut(score, wanted / int(counts[last]), before, margin)
        bins = Bins(start, bins.shift - _BITS)
        del by_shard
        by_shard = histograms(bins)


def _flipped(bits: Offsets) -> Offsets:
    """Turn the bits of floats into integers of the same order, or those back into the bits."""
    return bits ^ ((bits >> 63) & ((1 << 63) - 1))
