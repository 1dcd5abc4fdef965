"""The order in which rows join the sample that chooses a large corpus's features.

It goes by a hash of each text, so the order of the rows plays no part. The classes grow at an equal
pace, so that a rare one keeps its own words. A text is likelier to come early the more copies it
has, but only two of them join, as more would show nothing new.
"""

from collections.abc import Sequence

import numpy as np

from lrcore.core.shards import Shards
from lrcore.core.types import Codes, Floats, Keys, Offsets
from lrcore.data.raw_rows import RawRows
from lrcore.targets.task import Task

__all__ = ["joining_sizes"]


def joining_sizes(
    texts: Shards[RawRows], codes: Shards[Codes], task: Task, threads: int
) -> Shards[Floats]:
    """Return for each row the bytes of the sample just before it joins, or infinity."""
    parts = texts.map(lambda own, truth: (own.hashes(threads), own.sizes, truth), codes)
    return parts.together(_of_parts, task).spread(texts.map(lambda _: 1).sum())


def _of_parts(parts: Sequence[tuple[Keys, Offsets, Codes]], task: Task) -> list[Floats]:
    hashes, sizes, codes = map(np.concatenate, zip(*parts, strict=True))
    rows, classes = _memberships(codes, task)
    found = np.full(len(codes), np.inf)
    joining, at = _joining(hashes[rows], sizes[rows], classes)
    np.minimum.at(found, rows[joining], at)
    return np.split(found, np.cumsum([len(own) for own, _, _ in parts])[:-1])


def _memberships(codes: Codes, task: Task) -> tuple[Offsets, Offsets]:
    """Pair rows with their classes, from 1. Those that have none, as with targets, are of 0."""
    rows, classes = (np.empty(0, np.int64),) * 2 if task.is_number else task.memberships(codes)
    others = np.flatnonzero(np.bincount(rows, minlength=len(codes)) == 0)
    return np.append(rows, others), np.pad(classes + 1, (0, len(others))).astype(np.uint16)


def _joining(hashes: Keys, sizes: Offsets, classes: Offsets) -> tuple[Offsets, Floats]:
    """Return the places of the first and the last copy of each text of a class, and their turn."""
    order = np.argsort(keys := hashes + classes)
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    firsts, lasts = np.minimum.reduceat(order, starts), np.maximum.reduceat(order, starts)
    copies = np.diff(starts, append=len(order))
    order = np.argsort(hashes[firsts] / copies)
    order = order[classes[firsts[order]].argsort(kind="stable")]
    firsts, lasts = firsts[order], lasts[order]

    own, taken = classes[firsts], sizes[firsts] * (1.0 + (firsts != lasts))
    totals = np.bincount(own, taken)
    in_class = taken.cumsum() - taken - (totals.cumsum() - totals)[own]
    # By the time that a class has so many bytes, each other one has as many, or all of its own.
    levels = np.sort(np.append(totals, 0))
    in_all = np.interp(in_class, levels, levels.cumsum() + levels * np.arange(len(levels))[::-1])
    return np.append(firsts, lasts), np.tile(in_all, 2)
