"""From labels as people spell them to a task, its classes, and each row's code."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.notes import note
from lrcore.core.types import Codes, Label
from lrcore.core.values import Key, is_number, label_key, trimmed
from lrcore.core.wording import listed, shown
from lrcore.targets.checks import (
    MOST_CLASSES,
    LabelCounts,
    Origin,
    check_classes,
    check_label_lists,
    misread,
    note_merges,
    refuse_scores,
    require_few_classes,
    require_usable,
)
from lrcore.targets.labels import Blame, Labels, blame_row, plain
from lrcore.targets.names import find_class, match_labels
from lrcore.targets.task import SeveralLabels, Task, one_label_task

__all__ = [
    "MOST_CLASSES",
    "choose_classes",
    "encode_labels",
    "ordered_task",
    "true_codes",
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
    y: Any,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    known: Sequence[Label] = (),
) -> tuple[Codes, Task]:
    """Return the codes and the task of labels in memory. The classes keep the labels' types."""
    labels = Labels.of(y)
    codes, task = choose_classes(
        LabelCounts.of(labels, blame_row, Origin.MEMORY), positive, classes, known
    )
    return codes[labels.of_row], task


def true_codes(
    task: Task, labels: Labels, blame: Blame = blame_row, declines: bool = False
) -> tuple[Codes, Task]:
    """Return the codes of rows that test a model, and its task with any classes that it lacks.

    Such a class is simply never right, but beside two it is an error, unless the model `declines`.
    """
    lists = task.label_lists(labels)
    lists.refuse(task.miscounted(lists) | misread(lists, task.classes), blame)
    found = lists.flattened()[1].spellings
    wide = task.widened(found)
    if task.is_binary and len(wide.classes) > 2:
        wide = one_label_task(wide.classes) if declines else task
    if unknown := wide.classes[len(task.classes) :]:
        if (match_labels(found, task.classes) < 0).all():
            reason = f"no label, such as {shown(unknown[0])}, is one of the model's classes"
            raise blame(0, f"{reason}, {listed(task.classes, 4)}; check the model and --label")
        message = f"the model does not know these labels, so it never gives them: {listed(unknown)}"
        note(message, is_warning=True)
    why = "; a model of two classes cannot be tested on a third, unless it may decline"
    return wide.encode(lists, lambda row, reason: blame(row, reason + why)), wide


def choose_classes(
    tally: LabelCounts,
    positive: Label | None,
    classes: Iterable[Label] | None,
    known: Sequence[Label] = (),
) -> tuple[Codes, Task]:
    """Merge spellings into ordered classes. Return the code of each spelling, and the task.

    Labels that look like mistakes are refused. `classes` lists the labels that are allowed, and
    so vouches for them. `known` only vouches.
    """
    given = None if classes is None else list(map(plain, classes))
    # Each "row" of these is a spelling, and they are in the order in which they occur.
    order = np.argsort(tally.first_rows, kind="stable").astype(np.int32)
    labels = Labels(order, tally.spellings, tally.columns)
    if not labels.are_lists:
        found = _merged(tally, given)
        if given is None:
            check_classes(tally, found, known)
        task = ordered_task(found, positive)
    elif positive is None:
        labels = labels.as_lists().by_position(given or ())
        task = _several_labels(tally._replace(spellings=labels.spellings), labels, given)
    else:
        raise UsageError("--positive needs two classes, but these rows have lists of labels")
    codes = task.encode(labels, lambda row, reason: tally.error(order[row], reason))
    return codes[np.argsort(order)], task


def _several_labels(tally: LabelCounts, lists: Labels, given: list[Label] | None) -> Task:
    owners, items = lists.flattened()
    singles = tally.regrouped(items, owners)
    ordered = _merged(singles, given or list(lists.columns) or None)
    if not ordered:
        raise tally.error(0, "no row has a label; check --label")
    if given is None and not lists.columns:
        check_label_lists(tally, singles)
    return SeveralLabels(tuple(ordered if lists.columns else sorted(ordered, key=_rank)))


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
        refuse_scores(tally)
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
