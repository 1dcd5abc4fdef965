"""Which rows each fold holds out."""

from dataclasses import dataclass

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.types import Ids, Offsets

__all__ = ["Folds", "assign_folds", "check_settings"]

# Contiguous folds are given up when a class's share of one differs this much from the whole's.
_MAX_SHARE_GAP = 0.10


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold that holds out each row, the number of folds, and a phrase saying how they fell."""

    of_row: Ids
    count: int
    description: str


def assign_folds(
    codes: Ids,
    n_classes: int,
    folds: int = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> Folds:
    """Deal the rows into folds.

    Folds are contiguous unless the labels come in runs, which turns on the options left as None.
    `stratify=False` declines that help altogether.
    """
    n_rows = len(codes)
    check_settings(n_rows, folds, seed)
    of_row = _contiguous(n_rows, folds)
    in_runs = (
        stratify is not False
        and (shuffle is None or stratify is None)
        and _is_uneven(_class_counts(codes, n_classes, of_row, folds))
    )
    shuffle = in_runs if shuffle is None else shuffle
    stratify = in_runs if stratify is None else stratify

    # Unlike default_rng, RandomState promises the same stream in every NumPy release.
    order = np.random.RandomState(seed).permutation(n_rows) if shuffle else np.arange(n_rows)
    of_row[order] = _stratified(codes[order], n_classes, folds) if stratify else of_row.copy()
    _check_training_sets(_class_counts(codes, n_classes, of_row, folds), stratify)

    kind = " ".join(["shuffled"] * shuffle + ["stratified"] * stratify) or "contiguous"
    seeded = f" (seed {seed})" if shuffle else ""
    reason = ", because contiguous folds would have uneven class shares" if in_runs else ""
    return Folds(of_row, folds, f"{folds} {kind} folds{seeded}{reason}")


def check_settings(n_rows: int, folds: int, seed: int) -> None:
    """Refuse a number of folds, or a seed, that cannot work."""
    if not isinstance(folds, int | np.integer):
        raise UsageError(f"folds must be a whole number, not {folds!r}")
    if folds < 2:
        raise UsageError(f"cross-validation needs at least 2 folds, not {folds}")
    if folds > n_rows:
        raise UsageError(f"there are more folds ({folds}) than rows ({n_rows}); lower --folds")
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise UsageError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")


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


def _class_counts(codes: Ids, n_classes: int, of_row: Ids, folds: int) -> Offsets:
    """Count the held-out rows, by fold and class."""
    cells = of_row.astype(np.int64) * n_classes + codes
    return np.bincount(cells, minlength=folds * n_classes).reshape(folds, n_classes)


def _is_uneven(held_out: Offsets) -> bool:
    whole = held_out.sum(axis=0)
    gaps = np.abs(held_out / held_out.sum(axis=1, keepdims=True) - whole / whole.sum())
    lacks_a_class = (held_out == whole) & (whole > 0)
    # Rounding must not push a gap of exactly ten points over the limit.
    return bool(gaps.max() > _MAX_SHARE_GAP + 1e-12 or lacks_a_class.any())


def _check_training_sets(held_out: Offsets, stratified: bool) -> None:
    whole = held_out.sum(axis=0)
    classes_left = np.count_nonzero(whole - held_out, axis=1)
    if classes_left.min() >= 2:
        return
    remedy = (
        "cross-validation needs at least two rows of each class"
        if stratified or np.count_nonzero(whole >= 2) < 2
        else "try --stratify"
    )
    raise InputError(
        f"the training rows of fold {classes_left.argmin()} have only one class; {remedy}"
    )
