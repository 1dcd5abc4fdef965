"""Dates and times as people save them, turned into numbers that sort as they do."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone

import numpy as np

from lrcore.core.types import Floats
from lrcore.core.values import is_number, label_key
from lrcore.core.wording import shown
from lrcore.targets.checks import Blame

__all__ = ["DAY_AND_MONTH", "read_times", "seconds_of"]

DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-]) ?(\d\d?)\2 ?\d\d")
# Stands in for the parts that a text leaves out. No real date has this year.
_NO_YEAR = datetime(4, 1, 1)
_REMEDY = "write dates like 2024-03-31"


def read_times(cells: Sequence[str], blame: Blame) -> Floats:
    """Read a column of numbers or of dates. A time with no zone is taken to be in UTC.

    The column as a whole has to show whether 3/4/2024 is in March or in April.
    """
    rows = {cell.strip(): row for row, cell in reversed([*enumerate(cells)])}
    if "" in rows:
        raise blame(rows[""], "this row has no time; give it one, or remove it")
    numbers = [text for text in rows if is_number(text)]
    if len(numbers) == len(rows):
        values = {text: float(label_key(text)) for text in rows}
    else:
        values = _dates(rows, blame)
    if 0 < len(numbers) < len(rows):
        reason = f"the time {shown(numbers[-1])} is a number, but others are dates; {_REMEDY}"
        raise blame(rows[numbers[-1]], reason)
    return np.array([values[cell.strip()] for cell in cells])


def _dates(rows: dict[str, int], blame: Blame) -> dict[str, float]:
    """`rows` has the first row of each distinct text."""
    texts = sorted(rows, key=rows.__getitem__)
    parts = {t: (int(m[1]), int(m[3])) for t in texts if (m := DAY_AND_MONTH.search(t))}
    day_first, month_first = ([t for t in parts if parts[t][side] > 12] for side in (0, 1))

    def read(is_day_first: bool) -> Floats:
        return np.array([seconds_of(text, is_day_first and text in parts) for text in texts])

    seconds = read(bool(day_first))
    for index in np.flatnonzero(np.isnan(seconds)).tolist():
        if not is_number(text := texts[index]):
            reason = f"the time {shown(text)} is neither a number nor a date with its year"
            raise blame(rows[text], f"{reason}; {_REMEDY}")
    if day_first and month_first:
        reason = f"{shown(day_first[0])} starts with its day, but {shown(month_first[0])}"
        raise blame(rows[day_first[0]], f"{reason} with its month; {_REMEDY}")
    if parts and not (day_first or month_first):
        ranks = [np.unique(each, return_inverse=True)[1] for each in (seconds, read(True))]
        if (ranks[0] != ranks[1]).any():
            text = next(text for text, (a, b) in parts.items() if a != b)
            reason = f"no row shows whether {shown(text)} starts with its day or its month"
            raise blame(rows[text], f"{reason}; {_REMEDY}")
    return dict(zip(texts, seconds.tolist(), strict=True))


def seconds_of(text: str, is_day_first: bool) -> float:
    """Return the seconds since 1970, or NaN."""
    with suppress(ValueError):  # a hundred times as fast as the general parser
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    from dateutil.parser import parse

    with suppress(ValueError, ArithmeticError):
        moment = parse(text, default=_NO_YEAR, dayfirst=is_day_first, tzinfos=lambda _, at: at or 0)
        if moment.year != _NO_YEAR.year:
            return float(moment.timestamp())
    return math.nan
