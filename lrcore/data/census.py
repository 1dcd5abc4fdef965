"""Which features a large corpus keeps, found without ever holding the names of them all.

Rows are tokenised a *lot* of a few megabytes at a time. A lot's names are put aside, with a key for
each. Merging the keys counts the rows of every feature. Then the names of the features that are
kept are fetched.
"""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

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
    "NO_PRUNING",
    "Pruning",
    "are_many",
    "census",
    "commonest_first",
    "unknown_words",
]

MOST_FEATURES = 1_300_000
# A corpus with more features is large. Smaller ones lose accuracy without those of one row.
_MANY_FEATURES = 1_000_000
_LOTS = 75  # in the largest sample
_MOST_HELD = 16_000_000  # bytes of names, and of keys, before they go to disk
# A key is a hash of the name, bits for a word and for a plain one, and a count that stops here.
_MOST_ROWS = 2**12 - 1
_COUNT, _IS_PLAIN, _IS_WORD = np.uint64(_MOST_ROWS), np.uint64(2**12), np.uint64(2**13)
_HASH = ~(_COUNT | _IS_PLAIN | _IS_WORD)
_BUCKETS = np.arange(64, dtype=np.uint64) << np.uint64(58)  # the keys at which runs begin
_WIDE_LETTERS = bytes(range(0xE0, 0xF5))  # in UTF-8, every script without spaces has one


class Pruning(NamedTuple):
    fewest_rows: int
    """How many of the counted rows have each of the features that are kept."""
    unknown_words: float
    rare_words: float
    """The share of a new row's words that are not kept: here, those of up to `fewest_rows`."""

    @classmethod
    def of(cls, names: Vocabulary, rows_with: Ids) -> "Pruning":
        fewest, of_words = fewest_rows(rows_with), rows_with[names.single_words]
        rare = of_words[of_words <= fewest].sum() / (of_words.sum() or 1)
        return cls(fewest, unknown_words(names, rows_with), float(rare))


NO_PRUNING: Mapping[str, Any] = {"fewest_rows": 1, "unknown_words": None, "rare_words": 0.0}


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
    keys, rows_with, pruning = lots.map(attrgetter("keys")).together(_tallied).sum()
    found = lots.map(_Lots.among, texts.share(keys), threads)
    return found.together(_in_order, commonest_first(rows_with, 1)).sum(), pruning


class _Keys:
    """The keys of each of a shard's lots, in rising order, and how many words those have."""

    def __init__(self, needed: int):
        self._tape, self._bounds, self.n_words = Tape(np.uint64, needed), list[Offsets](), 0

    def add(self, keys: Keys, n_words: int) -> None:
        self._bounds.append(len(self._tape) + np.append(keys.searchsorted(_BUCKETS), len(keys)))
        self._tape.append(keys, _MOST_HELD)
        self.n_words += n_words

    def bucket(self, index: int) -> Iterator[Keys]:
        return (self._tape[own[index] : own[index + 1]] for own in self._bounds)


class _Lots:
    """The names and the keys of each of a shard's lots."""

    def __init__(self, needed: int):
        self._names, self._ends, self.keys = Tape(np.uint8, needed), [0], _Keys(needed)

    def __sizeof__(self) -> int:
        return self._names.nbytes  # so that a scheduler sends the tasks here

    def add(self, names: bytes, keys: Keys, n_words: int) -> None:
        self._names.append(np.frombuffer(names, np.uint8), _MOST_HELD)
        self._ends.append(len(self._names))
        self.keys.add(keys, n_words)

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


def _counted(texts: RawRows, marked: Mask, schema: Schema, size: float, threads: int) -> _Lots:
    def of_lot(lot: RawRows) -> tuple[bytes, Keys, int]:
        builder = MatrixBuilder(schema, presence=True)
        for job in lot.jobs(builder.add):
            job()
        matrix, names = builder.finish()
        rows_with, words = matrix.column_counts(), np.flatnonzero(names.single_words)
        keys = _keys(names) | rows_with.clip(max=_MOST_ROWS).astype(np.uint64)
        keys[words] |= _IS_WORD
        keys[_plain(names, words)] |= _IS_PLAIN
        bar.update(len(lot))
        return pickle.dumps(names), np.sort(keys), int(rows_with[words].sum())

    lots = _Lots(5 * texts.size)
    with Workers(threads) as workers, progress("counting", int(marked.sum()), "row") as bar:
        for found in workers.stream(of_lot, texts.lots(marked, size)):
            lots.add(*found)
    return lots


def _keys(names: Vocabulary) -> Keys:
    return names.hashes(0) & _HASH


def _tallied(parts: Sequence[_Keys]) -> tuple[Keys, Ids, Pruning]:
    """Return the rising keys of the features to keep, and how many rows have each."""
    found: list[tuple[Keys, Ids]] = [(np.empty(0, np.uint64), np.empty(0, np.int32))]
    n_features, n_unknown, words = 0, 0, np.zeros(_MOST_ROWS + 1, np.int64)
    for run in _merged(parts):
        starts = np.flatnonzero(np.append(True, (run[1:] ^ run[:-1]) > _COUNT))
        counts = np.add.reduceat(run & _COUNT, starts).clip(max=_MOST_ROWS).astype(np.int32)
        n_features += len(starts)
        n_unknown += int(np.count_nonzero(run[starts[counts == 1]] & _IS_PLAIN))
        words += np.bincount(counts[run[starts] & _IS_WORD > 0], minlength=len(words))
        is_wanted = (counts > 1) | (not are_many(n_features))
        found.append((run[starts[is_wanted]] & _HASH, counts[is_wanted]))
    fewest = fewest_rows(np.concatenate([own for _, own in found])) if are_many(n_features) else 1
    kept = ((keys[own >= fewest], own[own >= fewest]) for keys, own in found)
    keys, counts = map(np.concatenate, zip(*kept, strict=True))
    n_words = sum(own.n_words for own in parts) or 1
    n_rare = words[: fewest + 1] @ np.arange(fewest + 1)
    return keys, counts, Pruning(fewest, n_unknown / n_words, float(n_rare / n_words))


def _merged(parts: Sequence[_Keys]) -> Iterator[Keys]:
    """Yield all the keys in rising runs, which part no feature's."""
    for index in range(len(_BUCKETS)):
        if pieces := [own for part in parts for own in part.bucket(index) if len(own)]:
            yield np.sort(np.concatenate(pieces))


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
