"""The three kinds of column, and the features that a cell of each gives.

In a table, each feature's name starts with that of its column:

    title:word        a word or n-gram of one text column
    title+body:word   the same, of all the text columns together
    party=green       a category
    price             a number
    price~missing     a number that is not there
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache

import numpy as np

from lrcore import _lines
from lrcore.core.cells import WrittenNumbers
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Ids
from lrcore.core.values import is_no_value, plain_value
from lrcore.core.wording import shown
from lrcore.schema.curves import Curve
from lrcore.schema.dates import Dates
from lrcore.schema.numbers import Spelling, spelling_of

__all__ = ["Category", "Number", "Text", "word_values"]

_USUAL_LENGTH = 100
_LARGEST_NUMBER = 1e300  # so that the difference of two is finite
_VERSION_2_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{0,30}|,\d\d?)?", re.ASCII)


@dataclass(frozen=True)
class Text:
    name: str = ""
    """A lone text has none, unless the user had to choose it."""


@dataclass(frozen=True)
class Category:
    name: str
    merges_codes: bool = False
    """Whether 0117 is 117, and Red is not red, as in the models of format version 2."""

    @property
    def prefix(self) -> str:
        return f"{self.name}="

    def features(self, cells: Spans) -> tuple[Ids, list[str]]:
        """Return each row's place in a list of features, and that list. It may have repeats."""
        of_row, first_rows = _lines.intern(cells)
        firsts = cells.take(first_rows)
        return of_row, list(map(_namer(self.prefix, self.merges_codes), firsts.to_bytes()))


@dataclass(frozen=True)
class Number:
    """A column of numbers, or of dates."""

    name: str
    spelling: Spelling = field(default_factory=Spelling)
    """How the training rows were written, which settles what other rows leave in doubt."""
    curve: Curve | None = None
    """How the numbers are scaled. Only a fitted model has one."""

    @property
    def missing(self) -> str:
        return f"{self.name}~missing"

    def spelt_as(self, cells: Floats | WrittenNumbers, date_format: str | None) -> "Number":
        """Learn the spelling from the first training rows."""
        if isinstance(cells, np.ndarray):
            return self
        given = Spelling(dates=Dates(format=date_format))
        found = spelling_of(cells.sample, given, is_new=True)
        return replace(self, spelling=found if found.holds_dates else Spelling(found.decimal_marks))

    def values(self, cells: Floats | WrittenNumbers) -> tuple[Floats, dict[int, str]]:
        """Return the numbers, with NaN for missing and bad ones, and why each bad row is bad."""
        faults: dict[int, str] = {}
        if not isinstance(cells, np.ndarray):
            cells, faults = spelling_of(cells.sample, self.spelling).read(cells)
        faults = {row: f"{shown(self.name)} is {fault}" for row, fault in faults.items()}
        return cells.clip(-_LARGEST_NUMBER, _LARGEST_NUMBER), faults


def word_values(texts: Spans) -> Floats:
    """Return the value that each word or n-gram has in a table: less, the longer its text is.

    Unlike a row norm, this leaves the row's other columns alone. It also falls more slowly, so
    that a text of a few words has less say against those columns than a long one.
    """
    values: Floats = np.sqrt(np.sqrt(_USUAL_LENGTH / np.maximum(_lines.count_printed(texts), 1)))
    return values


@lru_cache(64)
def _namer(prefix: str, merges_codes: bool) -> Callable[[bytes], str]:
    """Return a function from a cell to its feature. It remembers, as most cells recur."""
    plain = _merged if merges_codes else plain_value
    return lru_cache(1 << 12)(lambda cell: prefix + (plain(cell.decode()) or "(missing)"))


def _merged(cell: str) -> str:
    cell = " ".join(cell.split())
    if _VERSION_2_NUMBER.fullmatch(cell):
        plain = format(Decimal(cell.replace(",", ".")), "f")
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return "" if is_no_value(cell) else cell.lower() if cell.lower() in ("true", "false") else cell
