"""Values as people write them: when two are the same, and when one is missing."""

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.types import Label

__all__ = [
    "Key",
    "checked_number",
    "checked_whole",
    "is_missing",
    "is_no_value",
    "is_number",
    "label_key",
    "name_key",
    "plain_value",
    "trimmed",
]

Key = str | Decimal


_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,4})?", re.ASCII)

# What spreadsheets, R, databases and pandas write in place of a value.
_NO_VALUE = {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
_DECIMAL = re.compile(r"([+-]?\d+)(?:\.(\d+)|,(\d\d?))", re.ASCII)


def plain_value(cell: str) -> str:
    """Spell a category or a group the same, whoever typed or saved it. A missing one is "".

    So 3.0 is 3, and "Acme Inc." is "acme inc". Other zeros stay, as they tell codes such as 0117
    and 117 apart.
    """
    cell = " ".join(_folded(cell).split()).rstrip(". ")
    if number := _DECIMAL.fullmatch(cell):
        fraction = number[2] or number[3]
        return f"{number[1]}.{fraction}" if fraction.strip("0") else number[1]
    return "" if is_no_value(cell) else cell


def is_no_value(cell: str) -> bool:
    return cell.strip().lower() in _NO_VALUE


def label_key(label: Label) -> Key:
    """Return what all spellings of one label share: `+1`, `1` and `1.0`, or `Spam` and `spam `."""
    text = _folded(str(label))
    signed = text.replace("\N{MINUS SIGN}", "-")
    return Decimal(signed) if _NUMBER.fullmatch(signed) else " ".join(text.split())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", trimmed(text)).casefold()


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


def name_key(name: str) -> str:
    """Return a column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def checked_number(name: str, value: object, most: float = math.inf) -> float:
    """Return a setting that must be finite, and from 0 to `most`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= most:
        span = "of 0 or more" if most == math.inf else f"from 0 to {most}"
        raise UsageError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def checked_whole(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise UsageError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)
