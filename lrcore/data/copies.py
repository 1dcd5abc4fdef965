"""Which texts are copies, or near copies, of each other.

Two texts are *near copies* when they share most of the weight of their features. A common feature
weighs little, so a signature or a "RT" neither parts two copies nor joins two other texts. Pairs
are found by MinHash (Broder, 1997), in time that grows with the rows and not with the pairs.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix, runs
from lrcore.core.shards import Shard, Shards
from lrcore.core.simd import kernels
from lrcore.core.threads import Workers, checkpoint, threads_for
from lrcore.core.types import Codes, Floats, Ids, Keys, Mask, Offsets
from lrcore.data.dataset import Dataset
from lrcore.data.rows import Rows
from lrcore.targets.task import Task

__all__ = ["Copies", "KnownTexts", "distinct", "is_template", "linked", "scrambled"]

Sketches = NDArray[np.uint8]
Handicaps = NDArray[np.float32]

_SKETCH_BYTES = 64
_HASH_BITS = np.uint32(2**20 - 1)
# Features that are rarer than one text in a hundred all weigh the same.
_RARE = 100
# A feature of one text teaches nothing about another, so it counts for less.
_LONE_WEIGHT = 0.25
# Each text has this much weight that no other shares, so that one rare word makes no copy.
_BALLAST = 0.5
# The share of their weight that near copies have in common. Where many texts have such copies, a
# looser likeness is seldom chance either. The strictest serves to break up a template.
_STRICT, _USUAL, _LOOSE = 0.85, 0.7, 0.45
_MANY_COPIES = 0.2
# A text on so many rows, such as an error code, will be on new rows too.
_RECURRING_ROWS = 5
# Each thread that sorts a band takes about 20 bytes a row.
_MOST_SORTING = 2
# A template has more than a few rows, and over this share of all the rows or of one class's. So
# has any set that is too large for one of five folds.
_FEW_ROWS, _SHARE_OF_ALL, _SHARE_OF_A_CLASS, _SHARE_OF_A_FOLD = 5, 0.1, 0.5, 0.2


class _Counts(NamedTuple):
    """The different texts: all of them, and those with each feature."""

    n_texts: int
    texts_with: Ids


class Copies:
    """The copies among some rows of text. Nothing here depends on the order of the rows."""

    def __init__(self, rows: Rows, threads: int):
        self._rows, self._threads = rows, threads if rows.is_local else 1

    @cached_property
    def exact(self) -> Shards[Keys]:
        """A key that the rows with the same features share. That of a blank row is 0."""
        terms = (self._hashes >> np.uint64(24)).astype(np.float64)[:, np.newaxis]
        return self._rows.shards.map(_contents, self._rows.shards.share(terms), self._threads)

    @cached_property
    def near(self) -> Shards[Keys]:
        """A key that near copies share. A row with none keeps its `exact` key."""
        return self._near(self.exact, self._counts)

    def near_among(self, weights: Shards[Floats]) -> Shards[Keys]:
        """Return what `near` would be if there were only the rows that have a weight."""
        if not weights.map(lambda own: not own.all()).sum():
            return self.near
        exact = weights.map(_if_weighted, self.exact)
        return self._near(exact, self._count(exact))

    @property
    def texts_with(self) -> Ids:
        """How many different texts have each feature."""
        return self._counts.texts_with

    def shared_features(self) -> Mask:
        """Mark the features of two different texts, or of one text that keeps recurring."""
        shared: Mask = self.texts_with > 1
        recurring = self._rows.across(_first_copies, (self._weighted,), _RECURRING_ROWS)
        if recurring.map(np.count_nonzero).sum():
            shared |= self._rows.shards.map(Shard.rows_with, recurring).sum() > 0
        return shared

    @cached_property
    def _hashes(self) -> Keys:
        """Hash each feature's name, with the number of its column in place of that one's name."""
        header = self._rows.header
        if not header.schema.is_table:
            return header.vocabulary.hashes(0)
        # Those of numbers keep a hash so small that it adds nothing to an exact key.
        hashes = np.ones(len(header.vocabulary), np.uint64)
        for seed, (ids, own) in enumerate(header.layout.written):
            hashes[ids] = own.hashes(seed)
        return hashes

    @cached_property
    def _weighted(self) -> Shards[Keys]:
        """The exact keys, with 0 for a row that has no weight."""
        return self._rows.shards.map(attrgetter("row_weights")).map(_if_weighted, self.exact)

    @cached_property
    def _counts(self) -> _Counts:
        return self._count(self._weighted)

    def _count(self, exact: Shards[Keys]) -> _Counts:
        firsts = self._rows.across(_first_copies, (exact,), 1)
        texts_with = self._rows.shards.map(Shard.rows_with, firsts, self._threads).sum()
        return _Counts(max(int(firsts.map(np.count_nonzero).sum()), 1), texts_with)

    def _near(self, exact: Shards[Keys], counts: _Counts) -> Shards[Keys]:
        rows, (n_texts, texts_with) = self._rows, counts
        rarity = np.log((n_texts + 1) / np.arange(n_texts + 1).clip(1)) / np.log(_RARE)
        weights = np.square(rarity.clip(0, 1))
        ballast = exact.map(_ballast, weights[0] * _BALLAST)
        weights[:2] *= _LONE_WEIGHT
        handicaps = rows.shards.share(_handicaps(weights, texts_with, self._hashes))
        sketches = rows.shards.map(_sketches, handicaps, ballast, self._threads)
        return rows.across(_near_keys, (exact, sketches, rows.codes), rows.task, self._threads)


class KnownTexts(NamedTuple):
    """The exact keys of some texts, by which their copies are known later."""

    keys: Keys
    are_of_bytes: bool
    """Whether they are hashes of the raw rows, as those of a large corpus lack some features."""

    def copies_in(self, data: Dataset) -> Mask:
        if self.are_of_bytes:
            return np.isin(data.texts.hashes() if data.texts else np.zeros(len(data)), self.keys)
        (keys,) = Copies(Rows.of(data), 1).exact.gather()
        marked: Mask = np.isin(keys, self.keys) & (keys > 0)
        return marked


def scrambled(bits: Keys) -> Keys:
    """Hash the numbers where they are. 0 stays 0."""
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    return bits


def linked(count: int, ones: Offsets, others: Offsets) -> Offsets:
    """Return for each of `count` things the lowest one that a chain of these pairs leads to."""
    roots = np.arange(count, dtype=np.int64)
    while (apart := roots[ones] != roots[others]).any():
        checkpoint()
        ones, others = roots[ones[apart]], roots[others[apart]]
        np.minimum.at(roots, np.maximum(ones, others), np.minimum(ones, others))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
    return roots


def is_template(sets: Offsets, task: Task, truth: Codes) -> Mask:
    """Mark the rows whose set is so large that new rows will be like it too.

    To hold such a set out whole would understate a model as much as parting copies flatters it.
    """
    (task, truth), sizes = task.strata(truth), np.bincount(sets)
    marked = sizes > np.clip(_FEW_ROWS, _SHARE_OF_ALL * len(sets), _SHARE_OF_A_FOLD * len(sets))
    rows, classes = task.memberships(truth)
    class_sizes, large = np.bincount(classes), sizes[sets[rows]] > _FEW_ROWS
    n_classes = len(task.classes)
    cells, counts = np.unique(sets[rows[large]] * n_classes + classes[large], return_counts=True)
    most = counts > np.maximum(_SHARE_OF_A_CLASS * class_sizes[cells % n_classes], _FEW_ROWS)
    marked[cells[most] // n_classes] = True
    found: Mask = marked[sets]
    return found


def _ones(shard: Shard) -> Matrix:
    return replace(shard.matrix, values=None)


def _contents(shard: Shard, terms: Floats, threads: int) -> Keys:
    threads = threads_for(len(shard.matrix.indices), threads)
    # The terms are whole numbers, so their sums are exact in any order.
    return scrambled(_ones(shard).times(terms, threads)[:, 0].astype(np.uint64))


def _if_weighted(weights: Floats, keys: Keys) -> Keys:
    return keys if weights.all() else np.where(weights > 0, keys, np.uint64(0))


def distinct(keys: NDArray[Any]) -> tuple[NDArray[Any], Offsets, Offsets]:
    """Return the different keys, the first row of each, and each row's place among them."""
    # NumPy would find the first rows by a stable sort, which is several times slower.
    kinds, of_row = np.unique(keys, return_inverse=True)
    firsts = np.full(len(kinds), len(keys), np.int64)
    np.minimum.at(firsts, of_row, np.arange(len(keys)))
    return kinds, firsts, of_row


def _first_copies(keys: Keys, fewest_rows: int) -> Mask:
    """Mark the first row of each text that is on at least so many."""
    texts, firsts, text_of_row = distinct(keys)
    marked = np.zeros(len(keys), np.bool_)
    marked[firsts] = (texts != 0) & (np.bincount(text_of_row) >= fewest_rows)
    return marked


def _handicaps(weights: Floats, kinds: Ids | int, hashes: Keys) -> Handicaps:
    """Return one over the weight of each kind, with a hash in place of its last bits."""
    bits = hashes.astype(np.uint32)
    bits &= _HASH_BITS
    bits |= ((1 / weights).astype(np.float32).view(np.uint32) & ~_HASH_BITS)[kinds]
    return bits.view(np.float32)


def _ballast(exact: Keys, weight: float) -> Handicaps:
    return _handicaps(np.array([weight]), 0, exact >> np.uint64(32))


def _sketches(shard: Shard, handicaps: Handicaps, own: Handicaps, threads: int) -> Sketches:
    matrix = _ones(shard)
    out = np.zeros((matrix.n_rows, _SKETCH_BYTES), np.uint8)
    matrix.trip(kernels.sketch_rows, handicaps, own, out, threads=threads)
    return out


def _near_keys(exact: Keys, sketches: Sketches, truth: Codes, task: Task, threads: int) -> Keys:
    rows, near = np.flatnonzero(exact), exact.copy()
    keys, firsts, text_of_row = distinct(exact[rows])
    ones, others, likeness = _alike(sketches, rows[firsts], threads)
    sets = np.arange(len(keys))
    has_copy = np.zeros(len(keys), np.bool_)
    for least in (_STRICT, _USUAL, _LOOSE):
        if least == _LOOSE and has_copy.sum() < _MANY_COPIES * len(keys):
            break
        wider = linked(len(keys), ones[likeness >= least], others[likeness >= least])
        sets = np.where(is_template(wider[text_of_row], task, truth[rows])[firsts], sets, wider)
        has_copy = np.bincount(sets)[sets] > 1
    near[rows] = np.where(has_copy, scrambled(keys[sets]), keys)[text_of_row]
    return near


def _alike(sketches: Sketches, rows: Offsets, threads: int) -> tuple[Offsets, Offsets, Floats]:
    """Return pairs of places in `rows` that may be near copies, and how alike their bytes are.

    A band is four bytes of a sketch. A text is compared with the first that has the same band.
    """
    numbers = np.arange(len(rows), dtype=np.uint32)

    def of_band(band: NDArray[np.uint32]) -> Iterator[list[NDArray[Any]]]:
        checkpoint()
        ranked = np.stack([numbers, band[rows]], axis=1)
        ranked.view("<u8").sort(axis=0)
        texts, bands = ranked.T
        later = np.flatnonzero(bands[1:] == bands[:-1]) + 1
        firsts = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later - 1, 0))
        for run in runs(len(later), _SKETCH_BYTES):
            ones, others = (texts[own[run]].astype(np.int64) for own in (later, firsts))
            agreeing = (sketches[rows[ones]] == sketches[rows[others]]).sum(1, np.uint8)
            likeness = agreeing / _SKETCH_BYTES
            yield [own[likeness >= _LOOSE] for own in (ones, others, likeness)]

    with Workers(min(threads_for(len(rows), threads), _MOST_SORTING)) as workers:
        pairs = workers.map(list, map(of_band, sketches.view(np.uint32).T))
    ones, others, likeness = map(np.concatenate, zip(*chain(*pairs), strict=True))
    return ones, others, likeness
