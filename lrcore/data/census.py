"""Which features a large corpus keeps, found without ever holding the names of them all.

Rows are tokenised a *lot* of a few megabytes at a time. A lot's names are put aside, and only a key
for each stays in memory. Sorting the keys counts the rows of every feature. Then the names of the
features that are kept are fetched.
"""

import pickle
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from lrcore.core.progress import progress
from lrcore.core.shards import Shards
from lrcore.core.tape import Tape
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids, Keys, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.raw_rows import RawRows
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.schema import Schema
from lrcore.schema.unicode import has_unspaced

__all__ = [
    "MOST_FEATURES",
    "Pruning",
    "are_many",
    "census",
    "commonest_first",
    "fewest_rows",
    "unknown_words",
]

MOST_FEATURES = 1_300_000
# A corpus with more features is large. Smaller ones lose accuracy without those of one row.
_MANY_FEATURES = 1_000_000
_LOTS = 40  # in the largest sample
_MOST_HELD = 32_000_000  # bytes of names
# A key is a hash of the name, a bit for whether it is a plain word, and a count that stops here.
_MOST_ROWS = 2**12 - 1
_COUNT, _IS_PLAIN = np.uint64(_MOST_ROWS), np.uint64(_MOST_ROWS + 1)
_KEYS_AT_ONCE = 2**19
_WIDE_LETTERS = bytes(range(0xE0, 0xF5))  # in UTF-8, every script without spaces has one


class Pruning(NamedTuple):
    fewest_rows: int
    """How many of the counted rows have each of the features that are kept."""
    unknown_words: float


def are_many(n_features: int) -> bool:
    return n_features > _MANY_FEATURES


def fewest_rows(rows_with: Ids) -> int:
    """Return how many rows a feature of a large corpus needs. Those of one need not be given."""
    with_more = len(rows_with) - np.bincount(rows_with.clip(max=_MOST_ROWS), minlength=2).cumsum()
    return 2 + int(np.argmax(with_more[1:] <= MOST_FEATURES))


def commonest_first(rows_with: Ids, fewest: int) -> Offsets:
    """Return the features to keep, in an order in which the busy weights share cache lines."""
    kept = np.flatnonzero(rows_with >= fewest)
    return kept[(~rows_with[kept].clip(max=_MOST_ROWS).astype(np.uint16)).argsort(kind="stable")]


def unknown_words(names: Vocabulary, rows_with: Floats | Ids) -> float:
    """Estimate the share of a new row's words that no row has (Good and Turing)."""
    words = np.flatnonzero(names.single_words)
    lone = _plain(names, words[rows_with[words] == 1])
    return float(len(lone) / (rows_with[words].sum() or 1))


def _plain(names: Vocabulary, words: Offsets) -> Offsets:
    """Leave out numbers and identifiers, which are always new, and whose digits seldom say
    anything. So is a clause of a script without spaces, which has its characters already.
    """
    own = names.take(words)
    is_other, wide = own.having_digits(), np.flatnonzero(own.having(_WIDE_LETTERS))
    is_other[wide] |= np.fromiter(map(has_unspaced, own.take(wide)), np.bool_)
    return words[~is_other]


def census(
    texts: Shards[RawRows], marked: Shards[Mask], schema: Schema, sample_size: float, threads: int
) -> tuple[Vocabulary, Pruning]:
    """Count the features of the marked rows, and return those to keep, the commonest first."""
    lots = texts.map(_counted, marked, schema, sample_size / _LOTS, threads)
    keys, rows_with, pruning = lots.map(itemgetter(1)).together(_tallied).sum()
    names = lots.map(itemgetter(0))
    del lots  # the keys of all the features can go
    found = names.map(_Names.among, texts.share(keys), threads)
    return found.together(_in_order, commonest_first(rows_with, 1)).sum(), pruning


class _Names:
    """The names of each of a shard's lots."""

    def __init__(self, needed: int):
        self._names, self._ends = Tape(np.uint8, needed), [0]

    def __sizeof__(self) -> int:
        return self._names.nbytes  # so that a scheduler sends the tasks here

    def add(self, names: Vocabulary) -> None:
        if len(self._names) > _MOST_HELD:
            self._names.spill()
        self._names.append(np.frombuffer(pickle.dumps(names), np.uint8))
        self._ends.append(len(self._names))

    def among(self, keys: Keys, threads: int) -> tuple[Vocabulary, Offsets]:
        """Return the names of any of these rising keys, and the place of each among them."""

        def looked_up(run: tuple[int, int]) -> tuple[Vocabulary, Offsets, Offsets]:
            names = pickle.loads(self._names[slice(*run)].data)
            order = np.argsort(own := _keys(names))
            places = keys.searchsorted(own := own[order])
            is_kept = keys.take(places, mode="clip") == own
            return names, order[is_kept], places[is_kept]

        with Workers(threads) as workers:
            lots = pairwise(self._ends) if len(keys) else ()
            return _once_each(workers.stream(looked_up, lots), len(keys))


def _counted(
    texts: RawRows, marked: Mask, schema: Schema, size: float, threads: int
) -> tuple[_Names, tuple[Keys, int]]:
    """Return the names of the marked rows, their rising keys, and how many words they have."""

    def of_lot(lot: RawRows) -> tuple[Vocabulary, Keys, int]:
        builder = MatrixBuilder(schema, presence=True)
        for job in lot.jobs(builder.add):
            job()
        matrix, names = builder.finish()
        rows_with, words = matrix.column_counts(), np.flatnonzero(names.single_words)
        keys = _keys(names) | rows_with.clip(max=_MOST_ROWS).astype(np.uint64)
        keys[_plain(names, words)] |= _IS_PLAIN
        bar.update(len(lot))
        return names, keys, int(rows_with[words].sum())

    names, keys, n_words = _Names(3 * texts.size), Tape(np.uint64), 0
    with Workers(threads) as workers, progress("counting", int(marked.sum()), "row") as bar:
        for own, own_keys, count in workers.stream(of_lot, texts.lots(marked, size)):
            names.add(own)
            keys.append(own_keys)
            n_words += count
    keys.finished().sort()
    return names, (keys.finished(), n_words)


def _keys(names: Vocabulary) -> Keys:
    return names.hashes(0) & ~(_COUNT | _IS_PLAIN)


def _tallied(parts: Sequence[tuple[Keys, int]]) -> tuple[Keys, Ids, Pruning]:
    """Return the rising keys of the features to keep, and how many rows have each."""
    found: list[tuple[Keys, Ids]] = [(np.empty(0, np.uint64), np.empty(0, np.int32))]
    n_features = n_unknown = 0
    for run in _runs([keys for keys, _ in parts]):
        starts = np.flatnonzero(np.append(True, (run[1:] ^ run[:-1]) > _COUNT))
        counts = np.add.reduceat(run & _COUNT, starts).clip(max=_MOST_ROWS).astype(np.int32)
        n_features += len(starts)
        n_unknown += int(np.count_nonzero(run[starts[counts == 1]] & _IS_PLAIN))
        is_wanted = (counts > 1) | (not are_many(n_features))
        found.append((run[starts[is_wanted]] & ~(_COUNT | _IS_PLAIN), counts[is_wanted]))
    fewest = fewest_rows(np.concatenate([own for _, own in found])) if are_many(n_features) else 1
    kept = ((keys[own >= fewest], own[own >= fewest]) for keys, own in found)
    keys, counts = map(np.concatenate, zip(*kept, strict=True))
    return keys, counts, Pruning(fewest, n_unknown / (sum(own for _, own in parts) or 1))


def _runs(parts: Sequence[Keys]) -> Iterator[Keys]:
    """Merge rising keys, and yield them in runs that part no feature's."""
    count = 1 + sum(map(len, parts)) // _KEYS_AT_ONCE
    bounds = np.array([2**64 * i // count for i in range(count)], np.uint64) & ~_COUNT
    for pieces in zip(*(np.split(own, own.searchsorted(bounds[1:])) for own in parts), strict=True):
        if len(run := np.sort(np.concatenate(pieces)) if pieces[1:] else pieces[0]):
            yield run


def _once_each(
    parts: Iterator[tuple[Vocabulary, Offsets, Offsets]], count: int
) -> tuple[Vocabulary, Offsets]:
    """Join the names with these ids, but only the first for each of `count` places."""
    is_new, found, where = np.ones(count, np.bool_), [], [np.empty(0, np.int64)]
    for names, ids, places in parts:
        found.append(names.take(ids[new := is_new[places]]))
        where.append(places[new])
        is_new[places] = False
    return Vocabulary.joined(found), np.concatenate(where)


def _in_order(parts: Sequence[tuple[Vocabulary, Offsets]], order: Offsets) -> Vocabulary:
    each = ((names, np.arange(len(names)), places) for names, places in parts)
    names, places = _once_each(each, len(order)) if parts[1:] else parts[0]
    ids = np.empty(len(order), np.int64)
    ids[places] = np.arange(len(places))
    return names.take(ids[order])
