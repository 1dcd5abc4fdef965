"""Labels as codes: an index into the classes for each row, or a mask over them. A Task has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np

from lrcore.core.matrix import marked_cells
from lrcore.core.types import Codes, Floats, Ids, Label, Mask, Offsets
from lrcore.core.values import label_key
from lrcore.core.wording import listed, shown
from lrcore.targets.labels import Blame, Labels, blame_row
from lrcore.targets.names import match_labels

__all__ = ["DECLINED", "Coding", "MaskCoding"]

Own = TypeVar("Own", bound="Coding")

DECLINED = -1
"""The code of a row that a model is too unsure of to answer."""


@dataclass(frozen=True)
class Coding:
    """Each row has one label, and its code is an index into `classes`."""

    classes: tuple[Label, ...]

    nouns: ClassVar[tuple[str, str]] = "class", "classes"
    is_multi_label: ClassVar[bool] = False

    def label_lists(self, labels: Labels) -> Labels:
        """Give each row a tuple of the labels that it has."""
        return labels.as_lists().by_position(self.classes)

    def encode(self, labels: Labels, blame: Blame = blame_row) -> Codes:
        """Return each row's code. Its label must be one of the classes, however it is spelt."""
        lists = self.label_lists(labels)
        owners, items = lists.flattened()
        codes, faults = match_labels(items.spellings, self.classes)[items.of_row], {}
        for item in np.flatnonzero(codes < 0)[::-1]:
            label, known = shown(items.spellings[items.of_row[item]]), listed(self.classes)
            faults[int(owners[item])] = f"the label {label} is not one of the classes: {known}"
        lists.refuse(faults | self.miscounted(lists), blame)
        return self._of_pairs(len(lists.spellings), owners, codes)[lists.of_row]

    def miscounted(self, lists: Labels) -> dict[int, str]:
        """Say which spellings have too few labels or too many."""
        none = "this row has no label; give it one, or remove it"
        several = "this row has several labels, but the model predicts one class"
        sizes = enumerate(map(len, lists.spellings))
        return {index: several if size else none for index, size in sizes if size != 1}

    def _of_pairs(self, n_rows: int, rows: Offsets, codes: Codes) -> Codes:
        """Undo `memberships`."""
        found = self.unanswered(n_rows)
        found[rows] = codes
        return found

    def decode(self, codes: Codes) -> Labels:
        """Undo `encode`."""
        return Labels(codes, list(self.classes)).take(slice(None))

    def unanswered(self, n_rows: int) -> Codes:
        """Return the codes of rows that got no answer."""
        return np.full(n_rows, DECLINED, np.int32)

    def answered(self, predicted: Codes) -> Mask:
        given: Mask = predicted != DECLINED
        return given

    def widened(self: Own, labels: Sequence[Label]) -> Own:
        """Add the labels that are none of the classes, after those."""
        unknown = np.flatnonzero(match_labels(labels, self.classes) < 0).tolist()
        added = {label_key(labels[index]): labels[index] for index in unknown}
        return replace(self, classes=(*self.classes, *added.values()))

    def narrowed(self, wide: Codes) -> tuple[Codes, Mask]:
        """Return a widened task's codes in this one's form, and the rows that they are true of."""
        return wide, wide < len(self.classes)

    def recoded(self, codes: Codes, places: Ids) -> Codes:
        """Return the codes of a like task, whose classes have these places among this one's."""
        return np.append(places, np.int64(DECLINED))[codes]

    def memberships(self, truth: Codes) -> tuple[Offsets, Codes]:
        """List every pair of a row and a class that it has, in the order of the rows."""
        return np.arange(len(truth)), truth

    def has_class(self, truth: Codes, code: int) -> Mask:
        marked: Mask = truth == code
        return marked

    def sizes(self, codes: Codes) -> Offsets:
        """Count the rows of each class."""
        return np.bincount(codes + 1, minlength=len(self.classes) + 1)[1:]

    def totals(self, truth: Codes, row_weights: Floats) -> Floats:
        """Return the summed weight of each class's rows."""
        rows, classes = self.memberships(truth)
        return np.bincount(classes, row_weights[rows], len(self.classes)).astype(np.float64)

    def row_factors(self, truth: Codes, class_factors: Floats) -> Floats:
        """Return how much each row counts, given how much each class does."""
        return class_factors[truth]

    def row_sums(self, codes: Codes, by_class: Floats) -> Floats:
        """Add up the values of each row's classes."""
        return np.append(by_class, 0.0)[codes]

    def is_right(self, truth: Codes, predicted: Codes) -> Mask:
        """Mark the rows whose prediction is wholly right."""
        right: Mask = truth == predicted
        return right

    def hits(self, truth: Codes, predicted: Codes) -> Codes:
        """Return the predictions, less what is wrong in them."""
        return np.where(truth == predicted, predicted, DECLINED)


class MaskCoding(Coding):
    """Each row has any number of labels, and its code is a mask over `classes`."""

    nouns = "label", "labels"
    is_multi_label = True

    def label_lists(self, labels: Labels) -> Labels:
        return labels.split(self.classes).by_position(self.classes)

    def miscounted(self, lists: Labels) -> dict[int, str]:
        return {}

    def _of_pairs(self, n_rows: int, rows: Offsets, codes: Codes) -> Codes:
        found = self.unanswered(n_rows)
        found[rows, codes] = True
        return found

    def decode(self, codes: Codes) -> Labels:
        return Labels.of_mask(codes, self.classes)

    def unanswered(self, n_rows: int) -> Codes:
        return np.zeros((n_rows, len(self.classes)), np.bool_)

    def answered(self, predicted: Codes) -> Mask:
        return np.ones(len(predicted), np.bool_)

    def narrowed(self, wide: Codes) -> tuple[Codes, Mask]:
        return wide[:, : len(self.classes)], np.ones(len(wide), np.bool_)

    def recoded(self, codes: Codes, places: Ids) -> Codes:
        rows, own = marked_cells(codes)
        return self._of_pairs(len(codes), rows, places[own])

    def memberships(self, truth: Codes) -> tuple[Offsets, Codes]:
        return marked_cells(truth)

    def has_class(self, truth: Codes, code: int) -> Mask:
        return truth[:, code]

    def sizes(self, codes: Codes) -> Offsets:
        return np.asarray(np.count_nonzero(codes, axis=0))

    def row_factors(self, truth: Codes, class_factors: Floats) -> Floats:
        """A row counts as much as its heaviest label, and one with no label counts 1."""
        factors, (rows, labels) = np.where(truth.any(axis=1), 0.0, 1.0), self.memberships(truth)
        np.maximum.at(factors, rows, class_factors[labels])
        return factors

    def row_sums(self, codes: Codes, by_class: Floats) -> Floats:
        rows, labels = self.memberships(codes)
        return np.bincount(rows, by_class[labels], len(codes)).astype(np.float64)

    def is_right(self, truth: Codes, predicted: Codes) -> Mask:
        right: Mask = (truth == predicted).all(axis=1)
        return right

    def hits(self, truth: Codes, predicted: Codes) -> Codes:
        both: Codes = truth & predicted
        return both
