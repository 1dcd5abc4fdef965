"""Which of a blend's training rows are held out, to learn how far each learner can be trusted.

A row's fold follows from what it holds. So copies of a row stay together, as they would if they
were one row with a larger weight, and the order of the rows and the columns does not matter.
Only counts and bounded samples leave the shards.

A *minor* row is one outside the largest class. When one class is most of the rows, the minor ones
are what a mix or a threshold is learnt from.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lrcore.core.shards import Shard, Shards
from lrcore.core.task import Task
from lrcore.core.types import Codes, Floats, Mask, Offsets
from lrcore.train.learner import Training
from lrcore.train.rows import Rows

__all__ = ["Dealt", "InnerFolds", "Keys"]

Keys = NDArray[np.uint64]

_FOLDS = 5
# With fewer distinct rows than this, inner folds would mislead, and the priors stand.
_FEWEST_ROWS = 20
_LAST_KEY = 2**64 - 1
# Past so many rows, a sample has at most so many for each distinct one.
_FEW_COPIES = 20_000
_MOST_COPIES = 20


@dataclass(frozen=True, eq=False)
class Dealt:
    """One shard's rows."""

    keys: Keys
    """A hash of each row, so that the rows with the lowest keys are a fair sample."""
    folds: Offsets
    """Each row's fold, or -1."""
    minor: Mask

    def held_out(self, fold: int) -> Mask:
        marked: Mask = self.folds == fold
        return marked

    def lowest_keys(self, count: int, folds: list[int], minor_only: bool) -> Keys:
        marked = np.isin(self.folds, folds)
        return _lowest(count, self.keys[marked & self.minor if minor_only else marked])

    def sampled(self, folds: list[int], last_key: int) -> "Dealt":
        """Leave only the rows of these folds that have low keys."""
        return self.only(np.isin(self.folds, folds) & (self.keys <= np.uint64(last_key)))

    def only(self, marked: Mask) -> "Dealt":
        return replace(self, folds=np.where(marked, self.folds, -1))

    def count(self) -> int:
        return int(np.count_nonzero(self.folds >= 0))


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Training rows in five folds, of which only some may be needed."""

    rows: Rows
    dealt: Shards[Dealt]
    used: list[int]
    """The numbers of the folds that are held out in turn."""

    @classmethod
    def of(cls, training: Training, minor_rows: int) -> "InnerFolds":
        """Use as few folds as hold so many distinct minor rows."""
        rows, statistics = training.rows, training.statistics
        groups = None
        if rows.group is not None:
            groups = rows.cut(np.unique(rows.group, return_inverse=True)[1])
        terms = rows.shards.share(_terms(statistics.support))
        largest = int(statistics.class_rows.argmax())
        sums = rows.shards.map(_row_sums, terms, training.threads)
        dealt = rows.shards.map(_deal, training.weights, sums, groups, rows.task, largest)
        if cls(rows, dealt, list(range(_FOLDS))).distinct(_FEWEST_ROWS) < _FEWEST_ROWS:
            return cls(rows, dealt, [])

        counts = rows.shards.map(_class_counts, dealt, rows.task).sum()
        # A class is never held out whole, as no model could then be trained for it.
        confined = np.count_nonzero(counts, axis=0) == 1
        folds = cls(rows, rows.shards.map(_spare, dealt, rows.task, confined), [])
        for fold in range(_FOLDS):
            if replace(folds, used=[fold]).distinct(1):
                folds = replace(folds, used=[*folds.used, fold])
            if len(folds._lowest_keys(minor_rows, minor_only=True)) == minor_rows:
                break
        return folds

    def masks(self) -> list[Shards[Mask]]:
        """Return the rows that each of the folds holds out."""
        return [self.dealt.map(Dealt.held_out, fold) for fold in self.used]

    def distinct(self, most: int) -> int:
        """Count the held-out rows, and copies of a row once, up to `most`."""
        return len(self._lowest_keys(most, minor_only=False))

    def sample(self, minor_rows: int, n_rows: int) -> "InnerFolds":
        """Thin the folds evenly, to at most so many distinct minor rows, and rows in all."""
        last_key = _LAST_KEY
        for most, minor_only in ((minor_rows, True), (n_rows, False)):
            if len(keys := self._lowest_keys(most, minor_only)) == most:
                last_key = min(last_key, int(keys[-1]))
        sample = replace(self, dealt=self.dealt.map(Dealt.sampled, self.used, last_key))
        # Every copy of a chosen row has come with it, and there may be millions.
        count = sample.dealt.map(Dealt.count).sum()
        most = min(n_rows, max(_MOST_COPIES * sample.distinct(n_rows), _FEW_COPIES))
        if count <= most:
            return sample
        return replace(self, dealt=sample.dealt.map(Dealt.only, self.rows.sample(most / count)))

    def _lowest_keys(self, count: int, minor_only: bool) -> Keys:
        keys = self.dealt.map(Dealt.lowest_keys, count, self.used, minor_only)
        return keys.sum(partial(_lowest, count))


def _lowest(count: int, *parts: Keys) -> Keys:
    """Return the lowest distinct keys, in order."""
    keys = np.sort(np.concatenate(parts))
    distinct: Keys = np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
    return distinct[:count]


def _scrambled(bits: Keys) -> Keys:
    """Hash the numbers where they are."""
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    return bits


def _terms(support: Floats) -> Floats:
    """Hash how common each feature is in training, so that held-out rows play no part.

    The terms are small whole numbers, so that their sums are exact in any order.
    """
    bits = _scrambled(np.rint(support).view(np.uint64))
    bits >>= np.uint64(38)
    return bits.view(np.int64).astype(np.float64)[:, np.newaxis]


def _row_sums(shard: Shard, terms: Floats, threads: int) -> Offsets:
    return shard.matrix.times(terms, threads)[:, 0].astype(np.int64)


def _deal(
    shard: Shard, weights: Floats, sums: Offsets, groups: Offsets | None, task: Task, largest: int
) -> Dealt:
    folds = np.where(weights > 0, (sums if groups is None else groups) % _FOLDS, -1)
    minor = _have_any(np.arange(len(task.classes)) != largest, shard.codes, task)
    return Dealt(_scrambled(sums.view(np.uint64)), folds, minor)


def _class_counts(shard: Shard, dealt: Dealt, task: Task) -> Floats:
    marks = (dealt.held_out(fold).astype(np.float64) for fold in range(_FOLDS))
    return np.array([task.totals(shard.codes, marked) for marked in marks])


def _spare(shard: Shard, dealt: Dealt, task: Task, classes: Mask) -> Dealt:
    """Take the rows of the marked classes out of the folds."""
    return dealt.only(~_have_any(classes, shard.codes, task))


def _have_any(classes: Mask, truth: Codes, task: Task) -> Mask:
    rows, theirs = task.memberships(truth)
    return np.bincount(rows[classes[theirs]], minlength=len(truth)) > 0
