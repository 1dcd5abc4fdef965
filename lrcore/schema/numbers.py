"""Numbers and dates as spreadsheets save them, respelt as plain numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from lrcore import _lines
from lrcore.core.spans import Spans
from lrcore.core.wording import shown
from lrcore.schema import times
from lrcore.schema.fields import is_no_value

__all__ = ["NumberStyle"]

_SECONDS_A_DAY = 86_400
_DAYS_BEFORE_1970 = 25_569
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
class NumberStyle:
    """How one column writes its numbers, as far as its first cells show."""

    name: str
    decimal_marks: str
    """Those that the column seems to use. With none, a point is one and a comma is in doubt."""
    holds_dates: bool
    day_first: bool | None

    @classmethod
    def of(cls, name: str, sample: Sequence[str], delimiter: str | None = None) -> "NumberStyle":
        distinct = list(dict.fromkeys(sample))
        is_odd = np.isnan(_lines.parse_numbers(Spans.of(distinct)))
        odd = {c.strip(): _readings(c) for c in compress(distinct, is_odd) if not is_no_value(c)}
        marks = {next(iter(found)) for found in odd.values() if len(found) == 1}
        if any(map(_HAS_POINT.search, compress(distinct, ~is_odd))):
            marks.add(".")
        others = [cell for cell, found in odd.items() if not found]
        is_mostly_others = 2 * len(others) > len(odd) + int((~is_odd).sum())
        moments = (times.seconds_of(cell, False) for cell in others[:9])
        orders = set(map(_day_first, others)) - {None}
        return cls(
            name,
            # Where semicolons part the cells, 1.234 is as likely to be over a thousand.
            "".join(marks) or (".," if delimiter == ";" else ""),
            is_mostly_others and not all(map(math.isnan, moments)),
            orders.pop() if len(orders) == 1 else None,
        )

    def plain(self, cells: Spans) -> tuple[Spans, dict[int, str]]:
        """Return the cells as plain numbers or blanks, and why each bad one is bad."""
        odd = cells.ends > cells.starts
        if self.decimal_marks in ("", ".") and not self.holds_dates:
            odd &= np.isnan(_lines.parse_numbers(cells))
        if not len(rows := np.flatnonzero(odd)):
            return cells, {}
        of_row, spellings = cells.take(rows).distinct()
        found = [self._read(cell.strip()) for cell in spellings]
        numbers = np.array([math.nan if isinstance(each, str) else each for each in found])
        is_bad = np.array([isinstance(each, str) for each in found])[of_row]
        faults = {
            row: f"{shown(self.name)} is {shown(spellings[code])}, which {found[code]}"
            for row, code in zip(rows[is_bad].tolist(), of_row[is_bad].tolist(), strict=True)
        }
        respelt = Spans(*_lines.format_numbers(numbers, -1, b"")).take(of_row)
        return cells.replaced(rows, respelt), faults

    def _read(self, cell: str) -> float | str:
        """Return a cell's number, NaN if it has none, or what is wrong with it."""
        if is_no_value(cell) or cell.lower() in _WORDS:
            return _WORDS.get(cell.lower(), math.nan)
        found = _readings(cell)
        if self.holds_dates:
            return "is a number among dates; format it as one" if found else self._days(cell)
        if not found:
            return "is not a number; correct it or leave it blank, or use the column as --category"
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if (mark := self.decimal_marks or "." * ("." in cell)) in found:
            return found[mark]
        low, high = sorted(found.values(), key=abs)
        return (
            f"could be {low:g} or {high:g}, and the first rows do not show which; save the "
            "column with no thousands separator, and not with exactly three decimals"
        )

    def _days(self, cell: str) -> float | str:
        """Number the day as spreadsheets do, which save that number if a date loses its format."""
        parts = times.DAY_AND_MONTH.search(cell)
        day_first = self.day_first if (own := _day_first(cell)) is None else own
        if parts and day_first is None and int(parts[1]) != int(parts[3]):
            return "may start with its day or its month; write dates like 2024-03-31"
        if None not in (own, self.day_first) and own != self.day_first:
            return "has its day and month in another order than the first rows; write 2024-03-31"
        seconds = times.seconds_of(cell, bool(parts and day_first))
        if math.isnan(seconds):
            return "is not a date with its year; write dates like 2024-03-31"
        return seconds / _SECONDS_A_DAY + _DAYS_BEFORE_1970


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


def _day_first(cell: str) -> bool | None:
    """Whether a date such as 31/03/2024 starts with its day, if it shows that by itself."""
    parts = times.DAY_AND_MONTH.search(cell)
    return int(parts[1]) > 12 if parts and max(int(parts[1]), int(parts[3])) > 12 else None
