"""How many of a blend's inner folds are fitted, and which of their rows are scored.

The Holdout deals the rows. Only counts and bounded samples leave the shards.

A *minor* row is one outside the largest class. When one class is most of the rows, the minor ones
are what a mix or a threshold is learnt from.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Codes, Floats, Ids, Keys, Mask
from lrcore.data.copies import scrambled
from lrcore.data.folds import Folds
from lrcore.data.holdout import INNER_FOLDS
from lrcore.data.rows import Rows
from lrcore.targets.task import Task
from lrcore.train.learner import Training

__all__ = ["CHEAP_FOLDS", "InnerFolds", "InnerRows"]

# With fewer distinct rows than this, inner folds would mislead, and the priors stand.
_FEWEST_ROWS = 20
# So many and the whole fill the four lanes of a solver's narrow loops.
CHEAP_FOLDS = 3
_LAST_KEY = 2**64 - 1
# Past so many rows, a sample has at most so many for each distinct one.
_FEW_COPIES = 20_000
_MOST_COPIES = 20
# A class is new to a fold that holds out this many times the rows that it trains on, plus a few.
_NEW_CLASS, _FEW_ROWS = 3, 10
# A fold by time that trains on less than this share of what the latest does gives a model too
# unlike the final one to calibrate its numbers.
_LEAST_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class InnerRows:
    """One shard's rows."""

    deal: Folds
    keys: Keys
    """A hash that copies share, so that the rows with the lowest keys are a fair sample."""
    minor: Mask

    @property
    def folds(self) -> Ids:
        return self.deal.of_row

    def held_out(self, fold: int) -> Mask:
        return self.deal.held_out(fold)

    def training(self, fold: int) -> Mask:
        return self.deal.training(fold)

    def lowest_keys(self, count: int, folds: list[int], minor_only: bool) -> Keys:
        marked = self.deal.held_out_by(folds)
        return _lowest(count, self.keys[marked & self.minor if minor_only else marked])

    def sampled(self, folds: list[int], last_key: int) -> "InnerRows":
        """Leave only the rows of these folds that have low keys."""
        return self.only(self.deal.held_out_by(folds) & (self.keys <= np.uint64(last_key)))

    def only(self, marked: Mask) -> "InnerRows":
        return replace(self, deal=replace(self.deal, of_row=np.where(marked, self.folds, -1)))

    def count(self) -> int:
        return int(np.count_nonzero(self.folds >= 0))


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Training rows in five folds, of which only some may be needed."""

    rows: Rows
    dealt: Shards[InnerRows]
    used: list[int]
    """The numbers of the folds that are held out in turn."""
    has_new_class: bool = False
    """Whether they test a class that they hardly train on, as folds by time can."""

    @classmethod
    def of(cls, training: Training, minor_rows: int, fewest_rows: int) -> "InnerFolds":
        """Use as few folds as hold so many distinct minor rows, or past three, the fewest."""
        rows, statistics = training.rows, training.statistics
        terms = rows.shards.share(_terms(statistics.support))
        largest = int(statistics.class_rows.argmax())
        sums = rows.shards.map(_row_sums, terms, training.threads)
        contents = training.holdout.contents(training.weights, sums)
        deal = training.holdout.inner(training.weights, contents)
        dealt = rows.shards.map(_dealt, deal, contents, rows.task, largest)
        if cls(rows, dealt, list(range(INNER_FOLDS))).distinct(_FEWEST_ROWS) < _FEWEST_ROWS:
            return cls(rows, dealt, [])

        held_out, trained = rows.shards.map(_class_counts, dealt, training.weights, rows.task).sum()
        # A class is never held out whole, as no model could then be trained for it.
        confined = ((held_out > 0) & (trained == 0)).any(axis=0)
        folds = cls(rows, rows.shards.map(_spare, dealt, rows.task, confined), [])
        shares = trained.sum(axis=1) / trained.sum(axis=1).max()
        for fold in range(INNER_FOLDS):
            if rows.task.is_number and folds.used and shares[fold] < _LEAST_SHARE:
                continue
            if replace(folds, used=[fold]).distinct(1):
                folds = replace(folds, used=[*folds.used, fold])
            wanted = minor_rows if len(folds.used) < CHEAP_FOLDS else fewest_rows
            if len(folds._lowest_keys(wanted, minor_only=True)) == wanted:
                break
        is_new = (held_out > _NEW_CLASS * trained + _FEW_ROWS) & ~confined
        return replace(folds, has_new_class=bool(is_new[folds.used].any()))

    def masks(self) -> list[Shards[Mask]]:
        """Return the rows that each of the folds trains on."""
        return [self.dealt.map(InnerRows.training, fold) for fold in self.used]

    def distinct(self, most: int) -> int:
        """Count the held-out rows, and copies of a row once, up to `most`."""
        return len(self._lowest_keys(most, minor_only=False))

    def sample(self, minor_rows: int, n_rows: int) -> "InnerFolds":
        """Thin the folds evenly, to at most so many distinct minor rows, and rows in all."""
        last_key = _LAST_KEY
        for most, minor_only in ((minor_rows, True), (n_rows, False)):
            if len(keys := self._lowest_keys(most, minor_only)) == most:
                last_key = min(last_key, int(keys[-1]))
        sample = replace(self, dealt=self.dealt.map(InnerRows.sampled, self.used, last_key))
        # Every copy of a chosen row has come with it, and there may be millions.
        count = sample.dealt.map(InnerRows.count).sum()
        most = min(n_rows, max(_MOST_COPIES * sample.distinct(n_rows), _FEW_COPIES))
        if count <= most:
            return sample
        return replace(self, dealt=sample.dealt.map(InnerRows.only, self.rows.sample(most / count)))

    def _lowest_keys(self, count: int, minor_only: bool) -> Keys:
        keys = self.dealt.map(InnerRows.lowest_keys, count, self.used, minor_only)
        return keys.sum(partial(_lowest, count))


def _lowest(count: int, *parts: Keys) -> Keys:
    """Return the lowest distinct keys, in order."""
    keys = np.sort(np.concatenate(parts))
    distinct: Keys = np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
    return distinct[:count]


def _terms(support: Floats) -> Floats:
    """Hash how common each feature is in training, so that held-out rows play no part.

    The terms are small whole numbers, so that their sums are exact in any order.
    """
    bits = scrambled(np.rint(support).view(np.uint64))
    bits >>= np.uint64(38)
    return bits.view(np.int64).astype(np.float64)[:, np.newaxis]


def _row_sums(shard: Shard, terms: Floats, threads: int) -> Keys:
    return shard.matrix.times(terms, threads)[:, 0].astype(np.int64).view(np.uint64)


def _dealt(shard: Shard, deal: Folds, contents: Keys, task: Task, largest: int) -> InnerRows:
    minor = _have_any(np.arange(len(task.sides)) != largest, shard.codes, task)
    return InnerRows(deal, scrambled(contents.copy()), minor)


def _class_counts(shard: Shard, dealt: InnerRows, weights: Floats, task: Task) -> Floats:
    """(2, INNER_FOLDS, n_classes): the rows that each fold holds out, and that it trains on."""
    (rows, classes), used = task.memberships(shard.codes), weights > 0
    marks = (
        used & side(i) for side in (dealt.held_out, dealt.training) for i in range(INNER_FOLDS)
    )
    counts = [np.bincount(classes, marked[rows], len(task.sides)) for marked in marks]
    return np.reshape(counts, (2, INNER_FOLDS, -1))


def _spare(shard: Shard, dealt: InnerRows, task: Task, classes: Mask) -> InnerRows:
    """Take the rows of the marked classes out of the folds."""
    return dealt.only(~_have_any(classes, shard.codes, task))


def _have_any(classes: Mask, truth: Codes, task: Task) -> Mask:
    rows, theirs = task.memberships(truth)
    return np.bincount(rows[classes[theirs]], minlength=len(truth)) > 0
