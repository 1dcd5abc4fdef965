"""Numbers and dates as spreadsheets save them."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

import numpy as np

from lrcore import _lines
from lrcore.core.cells import NumberSample, WrittenNumbers
from lrcore.core.spans import Spans
from lrcore.core.types import Floats
from lrcore.core.values import is_no_value
from lrcore.core.wording import shown
from lrcore.schema.dates import DateError, Dates, are_months

__all__ = ["Spelling", "day_number", "spelling_of"]

_SECONDS_A_DAY = 86_400
_DAYS_BEFORE_1970 = 25_569
_REMEDY = "correct it or leave it blank, or use the column as --category"
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "-": math.nan}
_CURRENCY = r"[$¢-¥\u20a0-\u20c0]|[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|kr\.?|zł"
_DRESSING = re.compile(rf"^'|^=(?=\")|\"|{_CURRENCY}")
# Thousands are grouped in threes, or as in India: 12,34,567.
_HAS_POINT = re.compile(r"^(?!-?[1-9]\d?\d?\.\d\d\d$).*\.")  # one that cannot be grouping thousands
_SYNTAX = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d?\d?([{other}' \u2019]\d\d\d?)*[{other}' \u2019]\d\d\d)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Spelling:
    """How one column writes its numbers."""

    decimal_marks: str = ""
    """Those that the column seems to use. With none, a point is one and a comma is in doubt."""
    holds_dates: bool = False
    dates: Dates = field(default_factory=Dates)

    def read(self, column: WrittenNumbers, remedy: str = _REMEDY) -> tuple[Floats, dict[int, str]]:
        """Return the numbers, with NaN for missing and bad ones, and why each bad one is bad."""
        cells, numbers = column.cells, _lines.parse_numbers(column.cells)
        is_plain = ~np.isnan(numbers)
        if self.holds_dates:
            is_plain[:] = False
        elif self.decimal_marks not in ("", "."):
            is_plain &= False if column.literal is None else column.literal
        if not len(rows := np.flatnonzero(~is_plain & (cells.ends > cells.starts))):
            return numbers, {}
        of_row, texts = cells.take(rows).distinct()
        found = [self._read(cell.strip(), remedy) for cell in texts]
        numbers[rows] = np.array([math.nan if isinstance(x, str) else x for x in found])[of_row]
        is_bad = np.array([isinstance(each, str) for each in found])[of_row]
        bad = zip(rows[is_bad].tolist(), of_row[is_bad].tolist(), strict=True)
        return numbers, {row: f"{shown(texts[code])}, which {found[code]}" for row, code in bad}

    def _read(self, cell: str, remedy: str) -> float | str:
        """Return a cell's number, NaN if it has none, or what is wrong with it."""
        if is_no_value(cell) or cell.lower() in _WORDS:
            return _WORDS.get(cell.lower(), math.nan)
        found = _readings(cell)
        if self.holds_dates:
            if found and not (self.dates.follows_format(cell) or are_months([cell])):
                return "is a number among dates; format it as one"
            try:
                return float(day_number(self.dates.seconds(cell)))
            except DateError as error:
                return str(error)
        if not found:
            return f"is not a number; {remedy}"
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if (mark := self.decimal_marks or "." * ("." in cell)) in found:
            return found[mark]
        low, high = sorted(found.values(), key=abs)
        return (
            f"could be {low:g} or {high:g}, and the first rows do not show which; save the "
            "column with no thousands separator, and not with exactly three decimals"
        )


@lru_cache(256)
def spelling_of(sample: NumberSample, known: Spelling, is_new: bool = False) -> Spelling:
    """Return what a column's first cells show. What they leave open is as it is `known`.

    Only a column that `is_new`, or is known to hold dates, has months such as 11.2023.
    """
    cells = [cell.strip() for cell in dict.fromkeys(sample.values) if not is_no_value(cell)]
    is_odd = np.isnan(_lines.parse_numbers(Spans.of(cells)))
    odd = {cell: _readings(cell) for cell in compress(cells, is_odd)}
    marks = {next(iter(found)) for found in odd.values() if len(found) == 1}
    if sample.decimal_marks == "." or any(map(_HAS_POINT.search, compress(cells, ~is_odd))):
        marks.add(".")
    others = [cell for cell, found in odd.items() if not found]
    holds_dates = (
        (2 * len(others) > len(cells) and any(map(_may_be_date, others[:9])))
        or 2 * sum(map(known.dates.follows_format, cells)) > len(cells)
        or (len(cells) > is_new and (is_new or known.holds_dates) and are_months(cells))
    )
    decimal_marks = "".join(sorted(marks, reverse=True)) or known.decimal_marks
    return Spelling(
        decimal_marks or sample.decimal_marks, holds_dates, known.dates.narrowed(others)
    )


def day_number(seconds: Floats | float) -> Floats | float:
    """Number the day as spreadsheets do, which save that number if a date loses its format."""
    return seconds / _SECONDS_A_DAY + _DAYS_BEFORE_1970


def _may_be_date(cell: str) -> bool:
    with suppress(DateError):
        Dates(Dates().narrowed([cell]).orders[:1]).seconds(re.sub(r" [A-Z]{3,5}$", "", cell))
        return True
    return False


def _readings(cell: str) -> dict[str, float]:
    """Return what a cell such as `(1.234,50 €)` or `12%` means, under each decimal mark."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    text = _DRESSING.sub("", text).strip()
    if text.startswith("(") and text.endswith(")"):  # as accountants write a negative number
        text = f"-{text[1:-1].strip()}"
    elif text.endswith("-"):
        text = f"-{text[:-1].strip()}"
    exponent = "e-2" if text.endswith("%") else ""
    text = re.sub(r"^([+-]) +", r"\1", text.removesuffix("%").strip())
    found = {}
    for mark, syntax in _SYNTAX.items():
        if syntax.fullmatch(text):
            try:
                number = float(re.sub(rf"[^\deE{mark}+-]", "", text).replace(",", ".") + exponent)
            except ValueError:
                continue
            if math.isfinite(number):
                found[mark] = number
    return found
