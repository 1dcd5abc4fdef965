"""Labels as people write them: when two are the same, and how one is shown."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from lrcore.core.types import Ids, Label

__all__ = [
    "Key",
    "class_names",
    "find_class",
    "is_number",
    "label_key",
    "listed",
    "match_labels",
    "shown",
    "trimmed",
]

Key = str | Decimal

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,4})?", re.ASCII)


def label_key(label: Label) -> Key:
    """Return what all spellings of one label share: `+1`, `1` and `1.0`, or `Spam` and `spam `."""
    text = unicodedata.normalize("NFKC", trimmed(str(label))).casefold()
    signed = text.replace("\N{MINUS SIGN}", "-")
    return Decimal(signed) if _NUMBER.fullmatch(signed) else " ".join(text.split())


def is_number(label: Label) -> bool:
    return isinstance(label_key(label), Decimal)


def trimmed(text: str) -> str:
    # Files joined with `cat` keep their byte-order marks, which land in a label.
    return text.replace("\ufeff", "").strip()


def shown(value: object) -> str:
    """Quote a user's value for a message: short, and with control characters spelt out."""
    text = str(value)
    return f'"{repr(text[:40])[1:-1]}{"..." if len(text) > 40 else ""}"'


def listed(values: Sequence[object], most: int = 12) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + more


def class_names(classes: Sequence[Label]) -> list[str]:
    """Spell classes for a file. The numbers -1 and 1 both get their sign."""
    return ["-1", "+1"] if tuple(classes) == (-1, 1) else [str(label) for label in classes]


def match_labels(labels: Iterable[Label], classes: Sequence[Label]) -> Ids:
    """Return each label's index in `classes`, however it is spelt, or -1."""
    index = {label_key(label): code for code, label in enumerate(classes)}
    if len(index) < len(
        classes
    ):  # classes such as US and us, which only their spelling tells apart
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
