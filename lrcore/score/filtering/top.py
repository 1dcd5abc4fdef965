"""The rank that a given share of each group's rows reaches, found in flat memory.

Every row's rank is in a file. Histograms of an ever narrower range of them close in on the cuts.
The ranges are of integers that are in the same order as the ranks.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.types import Floats, Mask, Offsets
from lrcore.storage.place import Place

__all__ = [
    "GROUP",
    "RANK",
    "Bins",
    "Chooser",
    "Cut",
    "Cuts",
    "Histograms",
    "find_cuts",
    "histograms",
    "require_few_groups",
]

# The parts of a row's record that are read here. No field can have these names.
RANK, GROUP = "<rank>", "<group>"
_MOST_GROUPS = 10_000

_BITS = 8
_LOWEST = -(1 << 63)
_ROWS_AT_ONCE = 1 << 15


class Cut(NamedTuple):
    """The rows above `rank` are kept, and `tied_share` of those just at it."""

    rank: float
    tied_share: float = 1.0
    tied_before: Mapping[str, int] = {}
    """If that is not all: how many are just at it in the shards before each one that has any."""


Cuts: TypeAlias = dict[int, Cut]
"""By the number of each group. Without `--per`, all the rows are group 0."""
_NO_ROW = Cut(math.inf, 0.0)


class Bins(NamedTuple):
    """For each group, the 2 ** _BITS bins from its start, each 2 ** `shift` wide."""

    starts: Mapping[int, int] | None
    """None stands for every group, and all ranks."""
    shift: int


Histograms: TypeAlias = dict[int, tuple[NDArray[np.uint8], Offsets]]
"""For each group, the bins that have rows, and how many each has."""
EachShard: TypeAlias = Callable[[Bins, Callable[[str, Histograms], None]], None]
"""Passes the name and the histograms of every shard to a function, in any order."""


class Chooser:
    """Marks the rows that make the cuts, given one shard's rows in order."""

    def __init__(self, cuts: Cuts, shard: str):
        self._cuts = cuts
        self._seen = Counter({group: own.tied_before.get(shard, 0) for group, own in cuts.items()})

    def __call__(self, rows: NDArray[np.void]) -> tuple[Mask, Floats]:
        """Also return the cut of each row's group."""
        groups, of_row = _groups(rows)
        cuts = [self._cuts.get(group, _NO_ROW) for group in groups]
        least = np.array([cut.rank for cut in cuts])[of_row]
        kept, tied = rows[RANK] > least, np.flatnonzero(rows[RANK] == least)
        for code in np.unique(of_row[tied]).tolist():
            own, seen = tied[of_row[tied] == code], self._seen[groups[code]]
            quota = np.floor(np.arange(seen, seen + len(own) + 1) * cuts[code].tied_share + 0.5)
            kept[own] = np.diff(quota) > 0
            self._seen[groups[code]] += len(own)
        return kept, least


def require_few_groups(groups: Collection[Any]) -> None:
    if len(groups) > _MOST_GROUPS:
        raise UsageError(
            f"the field of --per has more than the limit of {_MOST_GROUPS:,} values; name one with "
            "fewer, such as the language"
        )


def histograms(place: Place, dtype: np.dtype[np.void], bins: Bins) -> Histograms:
    """Count the ranks of a file in each bin."""
    counts: dict[int, Offsets] = defaultdict(_no_counts)
    with place.open() as file:
        while data := file.read(_ROWS_AT_ONCE * dtype.itemsize):
            rows = np.frombuffer(data, dtype)
            groups, of_row = _groups(rows)
            starts = np.array([(bins.starts or {}).get(own, _LOWEST) for own in groups], np.int64)
            places = _flipped(rows[RANK].view(np.int64)) >> bins.shift
            places -= (starts >> bins.shift)[of_row if groups[1:] else 0]
            inside = np.flatnonzero(places.view(np.uint64) < 1 << _BITS)
            inside = inside[~np.isnan(rows[RANK][inside])]
            cells = (of_row[inside] << _BITS) + places[inside]
            found = np.bincount(cells, minlength=len(groups) << _BITS)
            for group, own in zip(groups, found.reshape(-1, 1 << _BITS), strict=True):
                if bins.starts is None or group in bins.starts:
                    counts[group] += own
    return {
        group: (np.flatnonzero(own).astype(np.uint8), own[own > 0]) for group, own in counts.items()
    }


def find_cuts(share: float, each_shard: EachShard) -> Cuts:
    """Return the cuts that keep a share of each group's rows.

    Rows of equal rank are all kept, unless that would add more than 0.1% of their group.
    """
    shift = 64 - _BITS
    totals = _totals(each_shard, Bins(None, shift))
    sizes = {group: int(totals[group].sum()) for group in sorted(totals)}
    cuts = dict.fromkeys(sizes, _NO_ROW)
    wanted = {group: count for group, size in sizes.items() if (count := round(share * size))}
    starts = dict.fromkeys(wanted, _LOWEST)
    while starts:
        for group in list(starts):
            from_here_up = np.cumsum(totals[group][::-1])[::-1]
            last = int(np.flatnonzero(from_here_up >= wanted[group])[-1])
            extra, in_bin = int(from_here_up[last]) - wanted[group], int(totals[group][last])
            wanted[group] = in_bin - extra
            starts[group] += last << shift
            is_close = extra <= sizes[group] // (100_000 if shift else 1000)
            rank = float(_flipped(np.array([starts[group]])).view(np.float64)[0])
            cuts[group] = Cut(rank, 1.0 if is_close else wanted[group] / in_bin)
            if is_close:
                del starts[group]
        if not (shift and starts):
            break
        totals = _totals(each_shard, Bins(starts, shift := shift - _BITS))
    for group, before in (_ties_before(each_shard, starts) if starts else {}).items():
        cuts[group] = cuts[group]._replace(tied_before=before)
    return cuts


def _totals(each_shard: EachShard, bins: Bins) -> dict[int, Offsets]:
    totals: dict[int, Offsets] = defaultdict(_no_counts)

    def add(_shard: str, found: Histograms) -> None:
        for group, (places, counts) in found.items():
            totals[group][places] += counts
        require_few_groups(totals)

    each_shard(bins, add)
    return totals


def _ties_before(each_shard: EachShard, starts: Mapping[int, int]) -> dict[int, dict[str, int]]:
    tied: dict[int, dict[str, int]] = {group: {} for group in starts}

    def add(shard: str, found: Histograms) -> None:
        for group, (places, counts) in found.items():
            if 0 in places:
                tied[group][shard] = int(counts[0])

    each_shard(Bins(starts, 0), add)
    return {group: _running_totals(counts) for group, counts in tied.items()}


def _running_totals(counts: Mapping[str, int]) -> dict[str, int]:
    names = sorted(counts)
    return dict(zip(names, accumulate((counts[name] for name in names), initial=0), strict=False))


def _no_counts() -> Offsets:
    return np.zeros(1 << _BITS, np.int64)


def _groups(rows: NDArray[np.void]) -> tuple[list[int], Offsets]:
    if GROUP not in (rows.dtype.names or ()):
        return [0], np.zeros(len(rows), np.int64)
    groups, of_row = np.unique(rows[GROUP], return_inverse=True)
    return groups.tolist(), of_row


def _flipped(bits: Offsets) -> Offsets:
    """Turn the bits of floats into integers of the same order, or those back into the bits."""
    return bits ^ ((bits >> 63) & ((1 << 63) - 1))
