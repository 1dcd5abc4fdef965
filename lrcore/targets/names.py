"""The names of classes: which class a label names, and how a class is written."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from lrcore.core.types import Ids, Label
from lrcore.core.values import label_key, trimmed

__all__ = [
    "class_names",
    "find_class",
    "match_labels",
]


def class_names(classes: Sequence[Label]) -> list[str]:
    """Spell classes for a file. The numbers -1 and 1 both get their sign."""
    return ["-1", "+1"] if tuple(classes) == (-1, 1) else [str(label) for label in classes]


def match_labels(labels: Iterable[Label], classes: Sequence[Label]) -> Ids:
    """Return each label's index in `classes`, however it is spelt, or -1."""
    index = {label_key(label): code for code, label in enumerate(classes)}
    if len(index) < len(classes):  # such as US and us, which only their spelling tells apart
        exact = {trimmed(str(label)): code for code, label in enumerate(classes)}
        index |= {key: -1 for code, key in enumerate(map(label_key, classes)) if index[key] != code}
        codes = (exact.get(trimmed(str(each)), index.get(label_key(each), -1)) for each in labels)
        return np.fromiter(codes, np.int32)
    if index.keys() == {"false", "true"}:
        index |= {Decimal(0): index["false"], Decimal(1): index["true"]}
    elif index.keys() == {Decimal(0), Decimal(1)}:
        index |= {"false": index[Decimal(0)], "true": index[Decimal(1)]}
    return np.array([index.get(label_key(label), -1) for label in labels], np.int32)


def find_class(label: Label, classes: Sequence[Label]) -> int | None:
    """Return the index in `classes` of one label, however it is spelt."""
    code = int(match_labels([label], classes)[0])
    return None if code < 0 else code
