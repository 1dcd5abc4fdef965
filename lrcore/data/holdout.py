"""The one rule for which rows train and which test.

Cross-validation, the searches, the blend's inner folds and `split` all ask a Holdout, here or on a
cluster. So what the user says of groups or time holds at every level, as does the rule that
copies of a text stay together.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.shards import InMemory, Shard, Shards
from lrcore.core.types import Codes, Floats, Keys, Mask, Offsets
from lrcore.data.copies import Copies, KnownTexts, distinct, is_template, linked, scrambled
from lrcore.data.dataset import Dataset
from lrcore.data.folds import FoldChoice, Folds, assign_folds, by_time, check_settings
from lrcore.data.rows import Rows
from lrcore.targets.task import Task

__all__ = ["INNER_FOLDS", "Folding", "Holdout", "Split", "Validation"]

INNER_FOLDS = 5
# Copies change the folds only if at least this share of the rows would be tested on one.
_NOTABLE_SHARE = 0.01


class Folding(NamedTuple):
    """How the user wants the rows dealt into folds."""

    folds: FoldChoice = 5
    shuffle: bool | None = None
    stratify: bool | None = None
    seed: int = 0

    @property
    def is_default(self) -> bool:
        return np.isscalar(self.folds) and self == Folding()


class Validation(NamedTuple):
    """The labels of the validation rows, which follow the training rows."""

    truth: Codes
    task: Task
    """The training rows' classes, and then any that only the validation rows have."""
    is_known: Mask | bool = False
    """Marks copies of training rows that the features of a large corpus may not show."""


@dataclass(frozen=True, eq=False)
class Split:
    """The folds of all the rows. Each shard has those of its own rows."""

    folds: Shards[Folds]
    count: int
    description: str

    def within(self, fold: int) -> list[int]:
        """Return the folds that hold out some of this fold's training rows."""
        return np.flatnonzero(self.folds.map(_rows_by_fold, fold).sum()).tolist()


@dataclass(frozen=True, eq=False)
class Holdout:
    """Some Rows, and how they are parted: by folds, groups, time or validation rows."""

    rows: Rows
    folding: Folding = Folding()  # noqa: RUF009
    threads: int = 1
    valid: Validation | None = None

    @classmethod
    def validating(cls, rows: Rows, more: Dataset, folding: Folding, threads: int) -> "Holdout":
        """Train on `rows` and test on `more`, whose classes start with the same ones."""
        if not folding.is_default:
            raise UsageError("--valid takes the place of folds; leave out the options about them")
        rows.require_gathering("--valid", "leave it out")
        codes, is_known = rows.task.narrowed(more.codes.copy())
        codes[~is_known] = 0  # any class will do, as such a row neither trains nor judges
        rows = rows.appended(replace(more, codes=codes))
        valid, data = Validation(more.codes, more.task), rows.header
        if data.texts and not data.is_whole:
            valid = valid._replace(is_known=KnownTexts(data.texts.hashes(), True).copies_in(more))
        return cls(rows, folding, threads, valid)

    @cached_property
    def copies(self) -> Copies | None:
        """Rows of features or of numbers have none, as equal ones may be different things."""
        return Copies(self.rows, self.threads) if self.rows.header.schema.texts else None

    @cached_property
    def split(self) -> Split:
        """The folds. They do not depend on the shards, if one worker can see all the labels."""
        rows, (folds, shuffle, stratify, seed) = self.rows, self.folding
        if self.valid:
            return self._validation_split(self.valid)
        if not rows.can_gather and False not in (shuffle, stratify) and isinstance(folds, int):
            check_settings(len(rows), folds, seed)
            near = self.copies and self.copies.near
            dealt = rows.shards.map(_dealt, near, rows.shards.deal(rows.bounds[:-1]), folds, seed)
            return Split(dealt, folds, f"{folds} folds (seed {seed}), dealt within each partition")
        rows.require_gathering("turning off shuffle or stratify", "leave both out")
        return self._split(self.folding, None)

    def split_again(self, split: Split, fold: int, count: int) -> Split:
        """Deal a fold's training rows into folds of their own, by the same rule."""
        return self._split(Folding(count), split.folds.map(Folds.training, fold))

    def thinned(self, split: Split, share: float) -> Split:
        """Train each fold on a share of its rows, in which copies come and go together."""
        (folds,), (sets,) = split.folds.gather(), self._sets.gather()
        fewer = folds.thinned(self.rows.task, self.rows.truth(), sets, share, self.folding.seed)
        return replace(split, folds=InMemory([fewer]))

    def inner(self, weights: Shards[Floats], contents: Shards[Keys]) -> Shards[Folds]:
        """Deal the rows that have a weight into INNER_FOLDS, given a hash of what each holds.

        A row's fold follows from that hash, or its group, its near copies or its time. So the
        order of the rows does not matter, and copies act as one row with a larger weight.
        """
        rows, group, time = self.rows, self.rows.header.group, self.rows.header.time
        if time is not None and len(np.unique(time[used := rows.joined(weights) > 0])) > 1:
            return rows.cut(_inner_by_time(rows.task, rows.truth(), time, group, used))
        if group is not None:
            contents = rows.cut(_groups(rows.task, rows.truth(), group, rows.joined(self._sets)))
        return weights.map(_inner_by_key, contents)

    def contents(self, weights: Shards[Floats], hashes: Shards[Keys]) -> Shards[Keys]:
        """Make the hashes of near copies equal too, if enough rows that have a weight are such.

        The other rows have no say in which are near, so a fold's model owes nothing to them.
        """
        if self.copies is None or not self._may_have_near_copies:
            return hashes
        exact, near = self.copies.exact, self.copies.near_among(weights)
        if _share_of_near(exact, near) < _NOTABLE_SHARE:
            return hashes
        return hashes.map(_where_near, exact, near)

    def repeated(self, split: Split) -> int:
        """Count the held-out rows that have a copy among their fold's training rows."""
        if self.copies is None or not self.rows.can_gather:
            return 0
        marked = self.rows.across(_tests_a_copy, (split.folds, self.copies.near))
        return int(marked.map(np.count_nonzero).sum())

    def training_texts(self) -> KnownTexts | None:
        """Return the texts that may be trained on, if they are here."""
        if not self.copies or (keys := self.copies.exact.only) is None:
            return None
        if not (data := self.rows.header).is_whole and data.texts:
            return KnownTexts(data.texts.hashes(self.threads), True)
        return KnownTexts(keys[: -len(self.valid.truth)] if self.valid else keys, False)

    @cached_property
    def rows_a_text(self) -> float:
        """How many rows, on average, are one piece of evidence for a choice, being copies."""
        if self.copies is None:
            return 1.0
        if self.valid:
            sets = self.rows.joined(self._sets)[-len(self.deciding) :][self.deciding]
            return len(sets) / len(np.unique(sets)) if len(sets) else 1.0
        firsts = self.rows.across(_one_of_each, (self._sets,))
        return len(self.rows) / int(firsts.map(np.count_nonzero).sum())

    @cached_property
    def copied(self) -> Mask:
        """Marks the validation rows that are copies of training rows."""
        assert self.valid
        sets, n_training = self.rows.joined(self._sets), len(self.rows) - len(self.valid.truth)
        return np.isin(sets[n_training:], sets[:n_training]) | self.valid.is_known

    @cached_property
    def _sets(self) -> Shards[Offsets]:
        """For each row, the first of its copies. Those of a template are left apart."""
        if self.copies is None:
            return self.rows.cut(np.arange(len(self.rows)))
        return self.rows.across(_sets, (self.rows.codes, self.copies.near), self.rows.task)

    @cached_property
    def _may_have_near_copies(self) -> bool:
        """Whether any part of the rows is worth a search of its own."""
        assert self.copies
        return _share_of_near(self.copies.exact, self.copies.near) >= _NOTABLE_SHARE / 2

    def _split(self, folding: Folding, among: Shards[Mask] | None) -> Split:
        header = self.rows.header
        of_rows = self.rows.codes, self._sets if self.copies else None, among
        folds = self.rows.across(_folds, of_rows, header.task, folding, header.group, header.time)
        return Split(folds, *folds.map(lambda own: (own.count, own.description)).gather()[0])

    def _validation_split(self, valid: Validation) -> Split:
        """Hold out the validation rows that can judge a penalty: the new ones of known classes."""
        judges = self.deciding & self.rows.task.narrowed(valid.truth)[1]
        if not judges.any():
            raise InputError(
                "the validation rows are all copies of training rows, so they cannot show how the "
                "model does on new ones; give other rows, or leave out --valid"
            )
        is_training = np.arange(len(self.rows)) < len(self.rows) - len(judges)
        of_row = np.append(np.zeros(is_training.sum(), np.bool_), judges).astype(np.int32) - 1
        return Split(self.rows.cut(Folds(of_row, 1, "", is_training[np.newaxis])), 1, "")

    @property
    def deciding(self) -> Mask:
        """Marks the validation rows on which choices are made."""
        deciding: Mask = ~self.copied | (self.copied.mean() < _NOTABLE_SHARE)
        return deciding


def _sets(truth: Codes, near: Keys, task: Task) -> Offsets:
    sets = _firsts(near)
    return np.where((near == 0) | is_template(sets, task, truth), np.arange(len(sets)), sets)


def _groups(task: Task, truth: Codes, group: Offsets, sets: Offsets) -> Offsets:
    """Number the user's groups, and join those that share copies unless too many would join."""
    names, group = np.unique(group, return_inverse=True)
    if np.mean(group != group[sets]) < _NOTABLE_SHARE:
        return group
    joined = linked(len(names), group, group[sets])[group]
    return np.where(is_template(joined, task, truth), group, joined)


def _folds(
    truth: Codes,
    sets: Offsets | None,
    among: Mask | None,
    task: Task,
    folding: Folding,
    group: Offsets | None,
    time: Floats | None,
) -> Folds:
    """Deal all the rows, or only those that `among` marks."""
    if among is not None:
        sets = None if sets is None else _firsts(sets[among])
        group = None if group is None else group[among]
        time = None if time is None else time[among]
        if time is not None and (n_times := len(np.unique(time))) <= cast(int, folding.folds):
            # Rows of so few times can only be dealt as if they had none.
            folding, time = (Folding(n_times - 1), time) if n_times > 2 else (folding, None)
        return _folds(truth[among], sets, None, task, folding, group, time).among(among)
    if sets is not None and group is not None and isinstance(folding.folds, int | np.integer):
        group = _groups(task, truth, group, sets)
    found = assign_folds(task, truth, *folding, group=group, time=time)
    is_by_row = group is None and found.trains_on is None
    if is_by_row and sets is not None and _tests_a_copy(found, sets + 1).mean() >= _NOTABLE_SHARE:
        return assign_folds(task, truth, *folding, copies=sets)
    return found


def _firsts(sets: Keys | Offsets) -> Offsets:
    """Name each set by its first row."""
    _, firsts, of_row = distinct(sets)
    return firsts[of_row]


def _tests_a_copy(folds: Folds, keys: Keys | Offsets) -> Mask:
    """Mark the held-out rows whose key, unless it is 0, is among those of their training rows."""
    kinds, of_row = np.unique(keys, return_inverse=True)
    marked = np.zeros(len(keys), np.bool_)
    for fold in range(folds.count):
        seen = np.bincount(of_row[folds.training(fold)], minlength=len(kinds)) > 0
        marked |= (seen & (kinds != 0))[of_row] & folds.held_out(fold)
    return marked


def _one_of_each(sets: Offsets) -> Mask:
    marked: Mask = sets == np.arange(len(sets))
    return marked


def _rows_by_fold(folds: Folds, fold: int) -> Offsets:
    return np.bincount(folds.of_row[folds.training(fold)] + 1, minlength=folds.count + 1)[1:]


def _dealt(shard: Shard, near: Keys | None, first_row: int, folds: int, seed: int) -> Folds:
    """Deal a text by its key. Deal other rows by class, going on from the shard before."""
    n_rows = len(shard.codes)
    order = np.random.RandomState([seed, *divmod(first_row, 2**32)]).permutation(n_rows)
    by_class = order[np.lexsort(shard.codes[order].reshape(n_rows, -1).T)]
    of_row = np.empty(n_rows, np.int32)
    of_row[by_class] = (first_row + np.arange(n_rows, dtype=np.int64)) % folds
    if near is not None:
        of_row[:] = np.where(near, scrambled(near + np.uint64(seed)) % np.uint64(folds), of_row)
    return Folds(of_row, folds, "")


def _share_of_near(exact: Shards[Keys], near: Shards[Keys]) -> float:
    """Of the rows that have a key, return the share that have a near copy."""
    counts = near.map(lambda own, alone: np.array([own != 0, own != alone]), exact)
    have_key, are_near = counts.map(lambda own: (own & own[0]).sum(axis=1)).sum()
    return float(are_near / max(have_key, 1))


def _where_near(hashes: Keys, exact: Keys, near: Keys) -> Keys:
    return np.where(near == exact, hashes, near)


def _inner_by_key(weights: Floats, keys: Keys | Offsets) -> Folds:
    return Folds(np.where(weights > 0, (keys % INNER_FOLDS).astype(np.int32), -1), INNER_FOLDS, "")


def _inner_by_time(
    task: Task, truth: Codes, time: Floats, group: Offsets | None, used: Mask
) -> Folds:
    """Number the periods from the last, which says most of the future.

    Every fold trains on the earliest row of each class, as a learner needs one.
    """
    (task, truth), time = task.strata(truth[used]), time[used]
    found = by_time(time, min(INNER_FOLDS, len(np.unique(time)) - 1))
    order = np.argsort(time, kind="stable")
    rows, classes = task.memberships(truth[order])
    earliest = order[rows[np.unique(classes, return_index=True)[1]]]
    found.of_row[earliest] = -1
    of_row = np.where(found.of_row < 0, -1, found.count - 1 - found.of_row)
    earlier = (of_row < 0) | (of_row > np.arange(INNER_FOLDS)[:, np.newaxis])
    if group is not None:
        apart = Folds(of_row, INNER_FOLDS, "", earlier).on_other_groups(group[used])
        of_row, earlier = apart.of_row, np.array([*map(apart.training, range(INNER_FOLDS))])
        earlier[:, earliest] = True
    return Folds(of_row, INNER_FOLDS, "", earlier).among(used)
