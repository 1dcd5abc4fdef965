"""Values as people write them: when two are the same, and when one is missing."""

import re
import unicodedata
from decimal import Decimal

import numpy as np

from lrcore.core.types import Label

__all__ = ["Key", "is_missing", "is_number", "label_key", "trimmed"]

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


def is_missing(value: object) -> bool:
    """Whether the value is None, NaN or pandas' NA."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ == "NAType"
