"""From labels as people spell them to classes and codes."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from lrcore.core.errors import DataWarning, InputError, RowError, UsageError
from lrcore.core.labels import (
    Key,
    find_class,
    is_number,
    label_key,
    listed,
    match_labels,
    shown,
    trimmed,
)
from lrcore.core.task import Task, one_label_task
from lrcore.core.types import Ids, Label, Mask, Offsets

__all__ = [
    "Blame",
    "choose_classes",
    "classify",
    "distinct_labels",
    "encode_labels",
    "order_classes",
]

Blame = Callable[[int, str], InputError]
"""Makes the error for a row, counted from 0, and a reason."""
FirstRow = Callable[[Mask], tuple[int, int]]
"""Finds the first row that has one of the marked spellings, and which spelling that is."""

STRAY_SHARE = 0.001
POSITIVE_WORDS = ("pos", "positive", "true", "yes", "spam")
_MOST_NOTES = 10
_REMOVE = (
    "if this is a title, a header or a note, remove it, or else list every class with --classes"
)


def order_classes(classes: Iterable[Label], positive: Label | None = None) -> tuple[Label, ...]:
    """Sort classes by number or by name. Of two, the positive one comes second."""
    ordered = sorted(classes, key=lambda label: (not is_number(label), label_key(label)))
    if positive is not None:
        code = find_class(positive, ordered)
        if code is None:
            raise UsageError(
                f"--positive {shown(positive)} is not one of the labels: {listed(ordered)}"
            )
        if len(ordered) > 2:
            raise UsageError(f"--positive needs two classes, but there are {listed(ordered)}")
        ordered.append(ordered.pop(code))
    elif len(ordered) == 2:
        ordered.sort(key=lambda label: label_key(label) in POSITIVE_WORDS)
    return tuple(ordered)


def encode_labels(
    labels: Iterable[Label], positive: Label | None = None, classes: Iterable[Label] | None = None
) -> tuple[Ids, Task]:
    """Return the codes and the task of labels in memory. The classes keep the labels' types."""
    spelling_of_row, spellings = distinct_labels(labels)
    codes, found = classify(spelling_of_row, spellings, positive, classes, _blame_row)
    return codes, one_label_task(found)


def _blame_row(row: int, reason: str) -> InputError:
    return RowError(reason, row)


def distinct_labels(labels: Any) -> tuple[Ids, list[Any]]:
    """Return each row's index into the distinct spellings, and those spellings."""
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(f"the labels must be a list or a column, not {shown(labels)}")
    if hasattr(labels, "__array__"):
        labels = np.asarray(labels)
        if labels.ndim != 1 and labels.shape[1:] != (1,):
            raise InputError(f"the labels must be one column, not the shape {labels.shape}")
        if labels.dtype.kind in "biuf":
            values, inverse = np.unique(labels.ravel(), return_inverse=True)
            return inverse.astype(np.int32), values.tolist()
        labels = labels.ravel().tolist()
    seen: dict[Any, int] = {}
    try:
        codes = np.fromiter((seen.setdefault(label, len(seen)) for label in labels), np.int32)
    except TypeError as error:
        raise InputError(f"each row needs one label, a string or a number: {error}") from None
    return codes, [_plain(label) for label in seen]


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def classify(
    spelling_of_row: Ids,
    spellings: Sequence[Any],
    positive: Label | None,
    classes: Iterable[Label] | None,
    blame: Blame,
    *,
    from_file: bool = False,
) -> tuple[Ids, tuple[Label, ...]]:
    """Return each row's code, and the classes. The rules are those of `choose_classes`."""
    counts = np.bincount(spelling_of_row, minlength=len(spellings))

    def first_row(marked: Mask) -> tuple[int, int]:
        row = int(np.argmax(marked[spelling_of_row]))
        return row, int(spelling_of_row[row])

    codes, ordered = choose_classes(
        spellings, counts, first_row, positive, classes, blame, from_file=from_file
    )
    return codes[spelling_of_row], ordered


def choose_classes(
    spellings: Sequence[Any],
    counts: Offsets,
    first_row: FirstRow,
    positive: Label | None,
    classes: Iterable[Label] | None,
    blame: Blame,
    *,
    from_file: bool = False,
) -> tuple[Ids, tuple[Label, ...]]:
    """Merge spellings into ordered classes, and refuse labels that look like mistakes.

    `counts` are the rows of each spelling, and the result has a code for each. `classes` lists the
    labels that are allowed, and so vouches for rare ones.
    """
    if (unusable := np.array([not _is_label(spelling) for spelling in spellings], bool)).any():
        row, index = first_row(unusable)
        if isinstance(spellings[index], str):
            raise blame(row, "this row has no label; give it one, or remove it")
        raise blame(row, f"the label {shown(spellings[index])} is not a string or a finite number")
    found = _commonest_spellings(spellings, counts)
    if classes is None:
        _check_classes(match_labels(spellings, found), counts, first_row, found, blame, from_file)
        ordered = order_classes(found, positive)
    else:
        ordered = order_classes(_allowed(found, [_plain(label) for label in classes]), positive)
    codes = match_labels(spellings, ordered)
    if (unlisted := (codes < 0) & (counts > 0)).any():
        row, index = first_row(unlisted)
        label = shown(spellings[index])
        raise blame(row, f"the label {label} is not one of the classes: {listed(ordered)}")
    return codes, ordered


def _is_label(value: object) -> bool:
    if isinstance(value, str):
        return bool(trimmed(value))
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _commonest_spellings(spellings: Sequence[Label], counts: Offsets) -> list[Label]:
    """Choose one spelling for each class, in a way that the order of the rows cannot change."""
    chosen: dict[Key, Label] = {}
    for index in sorted(range(len(spellings)), key=lambda i: (-counts[i], str(spellings[i]))):
        label = spellings[index]
        chosen.setdefault(label_key(label), trimmed(label) if isinstance(label, str) else label)
    return list(chosen.values())


def _allowed(found: Sequence[Label], classes: Sequence[Label]) -> list[Label]:
    """Return `classes`, spelt as in the data where they occur there."""
    if len({label_key(label) for label in classes}) < len(classes):
        raise UsageError(f"--classes lists a label twice: {listed(classes)}")
    codes = match_labels(classes, found)
    return [found[code] if code >= 0 else label for label, code in zip(classes, codes, strict=True)]


def _check_classes(
    codes: Ids,
    spelling_counts: Offsets,
    first_row: FirstRow,
    classes: Sequence[Label],
    blame: Blame,
    from_file: bool,
) -> None:
    """`codes` are those of the spellings."""
    if len(classes) <= 2:
        return
    counts = np.bincount(codes, spelling_counts).astype(np.int64)
    rare = counts < STRAY_SHARE * counts.sum()
    if np.count_nonzero(~rare) == 2:
        row, index = first_row(rare[codes])
        common = [classes[code] for code in np.flatnonzero(~rare).tolist()]
        raise blame(
            row,
            f"the label {shown(classes[codes[index]])} is on only {counts[codes[index]]:,} of "
            f"{counts.sum():,} rows, beside {listed(common)}; "
            "correct or remove this row, or list every class with --classes",
        )
    if not from_file and 2 * np.count_nonzero(counts == 1) > max(len(classes), 16):
        _check_many_labels(classes, int(counts.sum()))
    if from_file:
        _check_top_lines(codes, first_row, classes, counts, blame)
    if from_file and (counts == 1).any():
        # A file's spellings are numbered as they first occur, so these are in the rows' order.
        lone = counts[codes] == 1
        _check_lone_labels(first_row(lone)[0], codes[lone], classes, counts, blame)


def _check_many_labels(classes: Sequence[Label], n_rows: int) -> None:
    """In memory, labels that mostly occur once are often measurements, or the wrong column."""
    found = f"{n_rows:,} rows have {len(classes):,} different labels, such as {listed(classes, 3)}"
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise InputError(f"{found}; lrcore predicts classes, so cut these numbers into a few")
    warnings.warn(f"{found}; each is a class of its own", DataWarning, stacklevel=2)


def _check_top_lines(
    codes: Ids, first_row: FirstRow, classes: Sequence[Label], counts: Offsets, blame: Blame
) -> None:
    """A few first lines that start alike, as no later one does, are notes above the data."""
    label, n_top = classes[codes[0]], counts[codes[0]]
    if n_top > _MOST_NOTES or is_number(label) or first_row(codes != codes[0])[0] != n_top:
        return
    common = [each for each, count in zip(classes, counts, strict=True) if count > _MOST_NOTES]
    if len(common) > 1 and (str(label).startswith("#") or all(map(is_number, common))):
        raise blame(0, f"the label {shown(label)} is only on top of {listed(common, 4)}; {_REMOVE}")


def _check_lone_labels(
    row: int, lone_codes: Ids, classes: Sequence[Label], counts: Offsets, blame: Blame
) -> None:
    """In a file, a label that occurs once is often no label: a title, a total or a first word."""
    n_rows, lone = int(counts.sum()), [classes[code] for code in lone_codes.tolist()]
    if len(lone) >= max(8, len(classes) / 2, n_rows / 20):
        raise blame(
            row,
            f"{n_rows:,} rows have {len(classes):,} different labels, such as "
            f"{listed(lone, 3)}. Each line must start with its class and a blank or a tab. For one "
            "file a class use --pos and --neg; for a table, --format csv with --label and --text; "
            "and if these are the classes, list them with --classes",
        )
    others = [label for label, count in zip(classes, counts, strict=True) if count > 1]
    if len(others) < 2:
        return
    among_numbers = all(map(is_number, others)) and not is_number(lone[0])
    on_top = row == 0 and not is_number(lone[0]) and counts[counts > 1].min() >= 3
    reason = f"the label {shown(lone[0])} is on this row only, beside {listed(others, 4)}"
    if among_numbers or on_top:
        raise blame(row, f"{reason}; {_REMOVE}")
    if n_rows >= 10 * len(classes):
        warnings.warn(f"{blame(row, reason)}; it is a class of its own", DataWarning, stacklevel=2)
