"""Which rows each fold holds out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import marked_cells
from lrcore.core.types import Codes, Ids, Mask, Offsets
from lrcore.core.values import checked_whole
from lrcore.targets.task import Task

__all__ = ["FoldChoice", "Folds", "assign_folds", "by_time", "check_settings"]

# Contiguous folds are given up when a class's share of one differs this much from the whole's.
_MAX_SHARE_GAP = 0.10


class Splitter(Protocol):
    """As in sklearn.model_selection."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


FoldChoice: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
"""A number of folds, a splitter, or for each fold its training rows and its held-out rows."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Which rows each fold holds out and trains on, and a phrase saying how they fell."""

    of_row: Ids
    """The fold that holds out each row, or -1 if none does, as for the earliest rows in time."""
    count: int
    description: str
    trains_on: Mask | None = None
    """(count, n_rows), if a fold trains on less than all the rows that it does not hold out."""

    def held_out(self, fold: int) -> Mask:
        rows: Mask = self.of_row == fold
        return rows

    def held_out_by(self, folds: Iterable[int]) -> Mask:
        is_chosen = np.zeros(self.count + 1, np.bool_)  # the spare place is that of -1
        is_chosen[list(folds)] = True
        return is_chosen.take(self.of_row)

    def training(self, fold: int) -> Mask:
        rows: Mask = self.of_row != fold if self.trains_on is None else self.trains_on[fold]
        return rows

    def __getitem__(self, rows: slice) -> "Folds":
        """Return the same folds, for some of the rows."""
        trains_on = None if self.trains_on is None else self.trains_on[:, rows]
        return replace(self, of_row=self.of_row[rows], trains_on=trains_on)

    @classmethod
    def joined(cls, parts: Sequence["Folds"]) -> "Folds":
        """Undo the cutting of folds into runs of rows."""
        marks = [part.trains_on for part in parts if part.trains_on is not None]
        of_row = np.concatenate([part.of_row for part in parts])
        return replace(parts[0], of_row=of_row, trains_on=np.hstack(marks) if marks else None)

    def among(self, marked: Mask) -> "Folds":
        """Take these for the folds of the marked rows. The others are neither tested nor used."""
        of_row = np.full(len(marked), -1, np.int32)
        trains_on = np.zeros((self.count, len(marked)), np.bool_)
        of_row[marked], trains_on[:, marked] = self.of_row, [*map(self.training, range(self.count))]
        return replace(self, of_row=of_row, trains_on=trains_on)

    def on_other_groups(self, group: NDArray[Any]) -> "Folds":
        """Train each fold only on the groups that it does not test.

        Where groups last so long that most rows would go, every second such group is not tested.
        """
        of_row, trains_on = self.of_row.copy(), np.array([*map(self.training, range(self.count))])
        for fold, training in enumerate(trains_on):
            tested = np.unique(group[of_row == fold])
            if 2 * np.count_nonzero(training & ~np.isin(group, tested)) < training.sum():
                spared = np.intersect1d(tested, group[training])[fold % 2 :: 2][: len(tested) - 1]
                of_row[(of_row == fold) & np.isin(group, spared)] = -1
            training &= ~np.isin(group, group[of_row == fold])
        description = self.description.replace("the rows before it", "earlier rows of other groups")
        return Folds(of_row, self.count, description, trains_on)

    def thinned(self, task: Task, truth: Codes, sets: Offsets, share: float, seed: int) -> "Folds":
        """Train each fold on a random share of each class's rows, which holds any smaller share.

        `sets` names for each row the first of the rows that come and go with it.
        """
        kinds = np.zeros(len(truth), np.int32) if task.is_multi_label else task.strata(truth)[1]
        order = np.lexsort((np.argsort(_shuffled(len(truth), seed))[sets], kinds))
        trains_on = np.zeros((self.count, len(truth)), np.bool_)
        for fold, marked in enumerate(trains_on):
            rows = order[self.training(fold)[order]]
            own = kinds[rows]
            first = np.arange(len(own)) - own.searchsorted(own) < share * np.bincount(own)[own]
            marked[rows] = np.isin(sets[rows], sets[rows[first]])
        return replace(self, trains_on=trains_on)


def assign_folds(
    task: Task,
    truth: Codes,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
    *,
    group: NDArray[Any] | None = None,
    time: NDArray[Any] | None = None,
    copies: Offsets | None = None,
) -> Folds:
    """Deal the rows into folds.

    Folds are contiguous unless the rows are sorted by label, which turns on the options left as
    None. `stratify=False` declines that help altogether. Rows with the same `group`, or the same
    `copies`, share a fold. With `time`, each fold trains on the rows before those it holds out,
    and with a `group` too, only on those of other groups. These have a value
    for each row, of any type that sorts.
    """
    if not isinstance(folds, str) and (isinstance(folds, Iterable) or hasattr(folds, "split")):
        if time is not None or shuffle or stratify:
            raise UsageError("folds given as a splitter or pairs take no time, shuffle or stratify")
        found, remedy = _given(truth, folds, group), "give other folds"
    else:
        count: Any = folds
        check_settings(len(truth), count, seed)
        strata = task.strata(truth)
        if time is not None:
            if shuffle or stratify:
                raise UsageError(
                    "folds by time keep their order; leave out --shuffle and --stratify"
                )
            found, remedy = by_time(time, count), "lower --folds, so that it has more rows"
            found = found if group is None else found.on_other_groups(group)
        elif group is not None:
            found = _by_group(*strata, count, group, "groups", stratify is not False, seed)
            remedy = "each class needs rows in at least two groups"
        elif copies is not None:
            what = "different texts"
            found = _by_group(*strata, count, copies, what, stratify is not False, seed)
            remedy = "each class needs at least two texts that are not copies of each other"
        else:
            found = _by_row(*strata, count, shuffle, stratify, seed, task.is_number)
            remedy = "try --stratify"
            if "stratified" in found.description or (strata[0].sizes(strata[1]) >= 2).sum() < 2:
                remedy = "cross-validation needs at least two rows of each class"
    _check_training_sets(task, truth, found, remedy)
    return found


def check_settings(n_rows: int, folds: int, seed: int) -> None:
    """Refuse a number of folds, or a seed, that cannot work."""
    if not isinstance(folds, int | np.integer):
        raise UsageError(f"folds must be a whole number, not {folds!r}")
    if folds < 2:
        raise UsageError(f"cross-validation needs at least 2 folds, not {folds}")
    if folds > n_rows:
        raise UsageError(f"there are more folds ({folds}) than rows ({n_rows}); lower --folds")
    checked_whole("seed", seed, 0, 2**32 - 1)


def _by_row(
    task: Task,
    truth: Codes,
    folds: int,
    shuffle: bool | None,
    stratify: bool | None,
    seed: int,
    are_bands: bool,
) -> Folds:
    n_rows, several = len(truth), task.is_multi_label
    of_row = _contiguous(n_rows, folds)
    is_uneven = (
        stratify is not False
        and (shuffle is None or stratify is None)
        and _is_uneven(task, truth, of_row, folds)
    )
    shuffle = is_uneven if shuffle is None else bool(shuffle)
    stratify = is_uneven or several if stratify is None else bool(stratify)

    order = _shuffled(n_rows, seed) if shuffle else np.arange(n_rows)
    if not stratify:
        of_row[order] = of_row.copy()
    elif several:
        of_row[order] = _labels_spread(truth[order], folds)
    else:
        of_row[order] = _stratified(truth[order], len(task.classes), folds)

    kind = " ".join(["shuffled"] * shuffle + ["stratified"] * stratify) or "contiguous"
    seeded = f" (seed {seed})" if shuffle else ""
    uneven = "targets" if are_bands else "class shares"
    reason = f", because contiguous folds would have uneven {uneven}" if is_uneven else ""
    return Folds(of_row, folds, f"{folds} {kind} folds{seeded}{reason}")


def _by_group(
    task: Task, truth: Codes, folds: int, group: NDArray[Any], what: str, stratify: bool, seed: int
) -> Folds:
    """Deal whole groups, the largest first, each to the fold that has least of its main class.

    With several labels a row, a group's rarest label stands for that.
    """
    _, of_group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise UsageError(
            f"there are more folds ({folds}) than {what} ({len(sizes)}); lower --folds"
        )
    kinds = np.zeros(len(sizes), np.int64)
    if stratify:
        rows, classes = task.memberships(truth)
        cells, counts = np.unique(of_group[rows] * len(task.classes) + classes, return_counts=True)
        owners, codes = np.divmod(cells, len(task.classes))
        rank = task.sizes(truth)[codes] if task.is_multi_label else -counts
        main = np.lexsort((rank, owners))[np.flatnonzero(np.diff(owners, prepend=-1))]
        kinds[owners[main]] = codes[main]
    order = _shuffled(len(sizes), seed)
    order = order[np.argsort(-sizes[order], kind="stable")]
    totals, of_kind = [0] * folds, [[0] * folds for _ in task.classes]
    homes = np.empty(len(sizes), np.int32)
    for index, kind, size in zip(order, kinds[order].tolist(), sizes[order].tolist(), strict=True):
        homes[index] = home = min(zip(of_kind[kind], totals, range(folds), strict=True))[2]
        of_kind[kind][home] += size
        totals[home] += size
    kept = f"each of {len(sizes):,} groups" if what == "groups" else "copies of a text"
    description = f"{folds} folds that keep {kept} together (seed {seed})"
    return Folds(homes[of_group], folds, description)


def by_time(time: NDArray[Any], folds: int) -> Folds:
    """Cut the rows into one period more than there are folds. Equal times share a period."""
    _, of_time, sizes = np.unique(time, return_inverse=True, return_counts=True)
    if len(sizes) <= folds:
        raise UsageError(
            f"{folds} folds by time need {folds + 1} different times, and there are "
            f"{len(sizes)}; lower --folds"
        )
    steps = np.arange(folds, dtype=np.int64)
    starts = np.searchsorted(np.cumsum(sizes), len(time) * (steps + 1) // (folds + 1), "right")
    # However many rows share a time, every period gets at least one time of its own.
    starts = np.maximum.accumulate(starts - steps).clip(1, len(sizes) - folds) + steps
    of_row = (np.searchsorted(starts, of_time, "right") - 1).astype(np.int32)
    description = f"{folds} folds in time order, each trained on the rows before it"
    return Folds(of_row, folds, description, of_row < steps[:, np.newaxis])


def _given(truth: Codes, folds: Any, group: NDArray[Any] | None) -> Folds:
    rows = np.arange(len(truth))
    pairs = list(
        folds.split(rows[:, np.newaxis], truth, group) if hasattr(folds, "split") else folds
    )
    of_row, trains_on = np.full(len(rows), -1, np.int32), np.zeros((len(pairs), len(rows)), bool)
    if not pairs:
        raise UsageError("folds is empty; a generator of folds can be used only once")
    for fold, pair in enumerate(pairs):
        try:
            training, held_out = (rows[np.asarray(side)] for side in pair)
        except (IndexError, TypeError, ValueError) as error:
            raise UsageError(
                f"fold {fold} must be a pair (training rows, held-out rows) of positions "
                f"from 0 to {len(rows) - 1}"
            ) from error
        trains_on[fold, training] = True
        if not held_out.size or trains_on[fold, held_out].any():
            raise UsageError(f"fold {fold} must hold out some rows, and train on none of them")
        if (of_row[held_out] >= 0).any():
            raise UsageError(
                f"fold {fold} holds out rows that an earlier fold does, but a row has only one "
                "out-of-fold prediction; use a splitter such as KFold, whose test sets are apart"
            )
        of_row[held_out] = fold
    source = f"from {type(folds).__name__}" if hasattr(folds, "split") else "as given"
    return Folds(
        of_row, len(pairs), f"{len(pairs)} fold{'s' * (len(pairs) > 1)} {source}", trains_on
    )


def _shuffled(count: int, seed: int) -> Offsets:
    # Unlike default_rng, RandomState promises the same stream in every NumPy release.
    return np.random.RandomState(seed).permutation(count)


def _contiguous(n_rows: int, folds: int) -> Ids:
    bounds = n_rows * np.arange(folds + 1, dtype=np.int64) // folds
    return np.repeat(np.arange(folds, dtype=np.int32), np.diff(bounds))


def _stratified(codes: Ids, n_classes: int, folds: int) -> Ids:
    """Give each fold one block of each class. Sizes and class counts differ by 1 at most."""
    # NumPy sorts narrow integers in linear time.
    by_class = np.argsort(codes.astype(np.min_scalar_type(n_classes)), kind="stable")
    dealt = np.arange(len(codes)) % folds
    class_ends = np.cumsum(np.bincount(codes, minlength=n_classes))
    blocks = [
        np.repeat(np.arange(folds), np.bincount(hand, minlength=folds))
        for hand in np.split(dealt, class_ends[:-1])
    ]
    of_row = np.empty(len(codes), np.int32)
    of_row[by_class] = np.concatenate(blocks)
    return of_row


def _labels_spread(truth: Mask, folds: int) -> Ids:
    """Deal the rows of each label, the rarest first, to the folds that have least of it so far."""
    rows, labels = marked_cells(truth)
    counts = np.bincount(labels, minlength=truth.shape[1])
    rows_of = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(counts)[:-1])
    of_row = np.full(len(truth), -1, np.int32)
    sizes = np.zeros(folds, np.int64)
    # Last come all the rows, so that those with no label even out the folds' sizes.
    for own in [*sorted(rows_of, key=len), np.arange(len(truth))]:
        held = np.bincount(of_row[own] + 1, minlength=folds + 1)[1:]
        free = own[of_row[own] < 0]
        shares = _levelling(held, len(free), sizes)
        of_row[free] = np.repeat(np.arange(folds), shares)
        sizes += shares
    return of_row


def _levelling(held: Offsets, count: int, sizes: Offsets) -> Offsets:
    """Share out `count` rows so that the folds hold as equal numbers as can be."""
    level = ((np.cumsum(np.sort(held)) + count) // np.arange(1, len(held) + 1)).min()
    shares: Offsets = np.maximum(level - held, 0)
    shares[np.lexsort((sizes + shares, held + shares))[: count - shares.sum()]] += 1
    return shares


def _is_uneven(task: Task, truth: Codes, contiguous: Ids, folds: int) -> bool:
    parts = np.split(truth, np.searchsorted(contiguous, np.arange(1, folds)))
    held_out = np.array([task.sizes(part) for part in parts])
    whole = held_out.sum(axis=0)
    gaps = np.abs(held_out / np.bincount(contiguous)[:, np.newaxis] - whole / len(truth))
    lacks_a_class = (held_out == whole) & (whole > 0)
    # Rounding must not push a gap of exactly ten points over the limit.
    return bool(gaps.max() > _MAX_SHARE_GAP + 1e-12 or lacks_a_class.any())


def _check_training_sets(task: Task, truth: Codes, folds: Folds, remedy: str) -> None:
    has_one_class_a_row = not (task.is_multi_label or task.is_number)
    for fold in range(folds.count):
        if not (training := folds.training(fold)).any():
            raise InputError(f"fold {fold} has no rows to train on; check --group and --time")
        if has_one_class_a_row and np.count_nonzero(task.sizes(truth[training])) < 2:
            raise InputError(f"the training rows of fold {fold} have only one class; {remedy}")
