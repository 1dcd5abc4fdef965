"""From labels as people spell them to a task, its classes, and each row's code."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.types import Codes, Ids, Label
from lrcore.core.values import Key, is_missing, is_number, label_key, trimmed
from lrcore.core.wording import listed, shown
from lrcore.targets.checks import (
    MOST_CLASSES,
    Blame,
    LabelCounts,
    Origin,
    check_classes,
    check_label_lists,
    note_merges,
    require_few_classes,
    require_usable,
)
from lrcore.targets.labels import Labels, plain
from lrcore.targets.names import find_class, match_labels
from lrcore.targets.task import SeveralLabels, Task, one_label_task

__all__ = [
    "MOST_CLASSES",
    "Blame",
    "blame_row",
    "choose_classes",
    "classify",
    "encode_labels",
    "ordered_task",
]

_POSITIVE_WORDS = ("pos", "positive", "true", "yes", "spam")
_INITIALS = ({"n", "y"}, {"f", "t"})
_NEGATIONS = ("no", "non", "not")


def ordered_task(classes: Iterable[Label], positive: Label | None = None) -> Task:
    """Sort classes by number or by name. Of two, the positive one comes second, if there is one."""
    ordered = sorted(classes, key=_rank)
    if positive is not None:
        code = find_class(positive, ordered)
        if code is None:
            raise UsageError(
                f"--positive {shown(positive)} is not one of the labels: {listed(ordered)}"
            )
        if len(ordered) > 2:
            raise UsageError(f"--positive needs two classes, but there are {listed(ordered)}")
    elif len(ordered) != 2 or (code := _positive_by_name(ordered)) is None:
        return one_label_task(ordered, has_positive=False)
    ordered.append(ordered.pop(code))
    return one_label_task(ordered)


def _positive_by_name(ordered: Sequence[Label]) -> int | None:
    """Return the place of the class whose name says that it is the one looked for."""
    keys = [label_key(label) for label in ordered]
    if all(map(is_number, ordered)) or set(keys) in _INITIALS:
        return 1
    letters = [re.sub(r"[\W_]", "", str(key)) for key in keys]
    for code, (own, other) in enumerate([letters, letters[::-1]]):
        is_negated = any(other == negation + own for negation in _NEGATIONS)
        if is_negated or (own in _POSITIVE_WORDS and other not in _POSITIVE_WORDS):
            return code
    return None


def _rank(label: Label) -> tuple[bool, Key, str]:
    return not is_number(label), label_key(label), str(label)


def encode_labels(
    y: Any, positive: Label | None = None, classes: Iterable[Label] | None = None
) -> tuple[Codes, Task]:
    """Return the codes and the task of labels in memory. The classes keep the labels' types."""
    labels = Labels.of(y)
    codes, task = choose_classes(
        LabelCounts.of(labels, blame_row, Origin.MEMORY), positive, classes
    )
    return codes[labels.of_row], task


def blame_row(row: int, reason: str) -> InputError:
    return RowError(reason, row)


def classify(
    spelling_of_row: Ids,
    spellings: Sequence[Any],
    positive: Label | None,
    classes: Iterable[Label] | None,
    blame: Blame,
) -> tuple[Codes, tuple[Label, ...]]:
    """Return each row's code, and the classes, for labels that an earlier run wrote."""
    tally = LabelCounts.of(Labels(spelling_of_row, list(spellings)), blame, Origin.RESULTS)
    codes, task = choose_classes(tally, positive, classes)
    return codes[spelling_of_row], task.classes


def choose_classes(
    tally: LabelCounts, positive: Label | None, classes: Iterable[Label] | None
) -> tuple[Codes, Task]:
    """Merge spellings into ordered classes. Return the code of each spelling, and the task.

    Labels that look like mistakes are refused. `classes` lists the labels that are allowed, and
    so vouches for them.
    """
    given = None if classes is None else list(map(plain, classes))
    if any(isinstance(spelling, tuple) for spelling in tally.spellings):
        if positive is not None:
            raise UsageError("--positive needs two classes, but these rows have lists of labels")
        return _several_labels(tally, given)
    found = _merged(tally, given)
    if given is None:
        check_classes(tally, found)
    task = ordered_task(found, positive)
    return _codes(tally, task.classes), task


def _several_labels(tally: LabelCounts, given: list[Label] | None) -> tuple[Codes, Task]:
    lists = [each if isinstance(each, tuple) else _alone(each) for each in tally.spellings]
    singles, owners, items = tally.flattened(lists)
    if tally.columns and given is None:
        given = list(tally.columns)
        ordered = _merged(singles, given)
    else:
        ordered = sorted(_merged(singles, given), key=_rank)
    if not ordered:
        raise tally.error(0, "no row has a label; check --label")
    if given is None:
        check_label_lists(singles, lists)
    mask = np.zeros((len(lists), len(ordered)), np.bool_)
    mask[owners, _codes(singles, ordered)[items]] = True
    return mask, SeveralLabels(tuple(ordered))


def _alone(label: Any) -> tuple[Any, ...]:
    return () if is_missing(label) or (isinstance(label, str) and not trimmed(label)) else (label,)


def _merged(tally: LabelCounts, given: list[Label] | None) -> list[Label]:
    """Return the classes, each in its commonest spelling, whatever the order of the rows."""
    require_usable(tally)
    spellings, counts = tally.spellings, tally.counts.tolist()
    groups: dict[Key, list[int]] = {}
    for index in sorted(range(len(spellings)), key=lambda i: (-counts[i], str(spellings[i]))):
        groups.setdefault(label_key(spellings[index]), []).append(index)
    commonest = (spellings[group[0]] for group in groups.values())
    found = [trimmed(label) if isinstance(label, str) else label for label in commonest]
    if given is None:
        require_few_classes(tally, found)
        note_merges(tally, groups.values())
        return found
    if len({trimmed(str(label)) for label in given}) < len(given):
        raise UsageError(f"--classes lists a label twice: {listed(given)}")
    require_few_classes(tally, given)
    # Classes that were listed to keep them apart, such as US and us, stay as they were listed.
    codes = match_labels(given, found)
    shared = np.bincount(codes + 1)[codes + 1] > 1
    return [
        label if code < 0 or is_shared else found[code]
        for label, code, is_shared in zip(given, codes, shared, strict=True)
    ]


def _codes(tally: LabelCounts, classes: Sequence[Label]) -> Ids:
    codes = match_labels(tally.spellings, classes)
    if (unlisted := (codes < 0) & (tally.counts > 0)).any():
        index = tally.earliest(unlisted)
        label = shown(tally.spellings[index])
        raise tally.error(index, f"the label {label} is not one of the classes: {listed(classes)}")
    return codes
