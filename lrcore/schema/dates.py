"""Dates and times as people save them, turned into seconds since 1970."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.types import Floats
from lrcore.core.values import is_number, label_key
from lrcore.core.wording import shown

__all__ = ["DateError", "Dates", "are_months", "read_times"]

_ORDERS = ("dmy", "mdy", "ymd")
_ISO_DAY = r"\d{4}[/.-]\d\d[/.-]\d\d[ T]"
_DOTTED_TIME = re.compile(rf"(?<={_ISO_DAY})\d\d?(\.\d\d){{1,2}}(?!\d)")
_PARTS = re.compile(rf"(?<!{_ISO_DAY})(?<![\d/.:-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{{4}}|\d\d)(?!\d)")
_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])[./]((?:19|20)\d\d)")
# The parser takes GMT+2 as POSIX does, for two hours behind.
_NAME_OF_AN_OFFSET = re.compile(r"\(?\b(?:GMT|UTC) ?([+-][\d:]+)\)?")
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONE_HOURS |= {"PDT": -7, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
# Stands in for the parts that a text leaves out. No real date has this year.
_NO_YEAR = datetime(4, 1, 1)
_REMEDY = "write dates like 2024-03-31, or give --date-format"


class DateError(ValueError):
    """Why a cell cannot be read as a date, as the end of a sentence about it."""


@dataclass(frozen=True)
class Dates:
    """How one column writes its dates."""

    orders: tuple[str, ...] = _ORDERS
    """The orders of day, month and year that a date such as 03/04/24 may be in."""
    format: str | None = None
    """What the user says of them, in the codes of `strptime`."""

    def __post_init__(self) -> None:
        if not self.orders or not set(self.orders) <= set(_ORDERS):
            raise ValueError("the order of a date is unknown")
        if self.format is not None and not _is_format(self.format):
            raise UsageError(
                f"--date-format takes codes with a year, such as %d/%m/%Y, not {shown(self.format)}"
            )

    def narrowed(self, cells: Iterable[str]) -> "Dates":
        """Keep the orders that these cells allow. If they allow none of ours, theirs stand."""
        dated = [cell for cell in cells if _PARTS.search(cell) and not self.follows_format(cell)]
        orders: Sequence[str] = _ORDERS
        for cell in dated:
            orders = [order for order in orders if _day(cell, order)] or orders
        orders = [order for order in orders if order in self.orders] or orders
        # Most people put a year of two digits last, and then the dates lie closer together.
        if dated and "ymd" in orders and len(orders) > 1:
            *year_last, year_first = (_span(dated, order) for order in orders)
            orders = orders[:-1] if 2 * min(year_last) <= year_first else orders
        return Dates(tuple(orders), self.format)

    def follows_format(self, cell: str) -> bool:
        return self._by_format(cell) is not None

    def seconds(self, cell: str) -> float:
        """Return the moment, or raise DateError. A time with no zone is taken to be in UTC."""
        moment = self._by_format(cell) or _moment(self._with_year_first(cell))
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()

    def _by_format(self, cell: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.strptime(cell, self.format) if self.format else None
        return None

    def _with_year_first(self, cell: str) -> str:
        if month := _MONTH_AND_YEAR.fullmatch(cell):
            return f"{month[2]}-{month[1]:0>2}-01"
        if not _PARTS.search(cell):
            return cell
        days = {day for order in self.orders if (day := _day(cell, order))}
        if len(days) > 1:
            starts = " or ".join(_first_part(order) for order in self.orders if _day(cell, order))
            raise DateError(f"may start with {starts}, and no row shows which; {_REMEDY}")
        if not days and any(_day(cell, order) for order in _ORDERS):
            raise DateError(f"has its day and month in another order than earlier rows; {_REMEDY}")
        return _PARTS.sub(f"{days.pop():%Y-%m-%d}", cell, count=1) if days else ""


def are_months(cells: Iterable[str]) -> bool:
    """Whether these are all such as 11.2023, which are no decimals."""
    return all(map(_MONTH_AND_YEAR.fullmatch, cells))


def read_times(
    cells: Sequence[str], blame: Callable[[int, str], InputError], date_format: str | None = None
) -> Floats:
    """Turn a column of numbers or of dates into numbers that sort as they do."""
    first_rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        first_rows.setdefault(cell.strip(), row)
    if "" in first_rows:
        raise blame(first_rows[""], "this row has no time; give it one, or remove it")
    texts, dates = list(first_rows), Dates(format=date_format).narrowed(first_rows)

    def read(dates: Dates) -> list[float]:
        seconds = []
        for text in texts:
            try:
                if date_format and not dates.follows_format(text):
                    raise DateError(f"does not follow --date-format {date_format}")
                if is_number(text) and not (date_format or are_months([text])):
                    raise DateError(f"is a number, but others are dates; {_REMEDY}")
                seconds.append(dates.seconds(text))
            except DateError as error:
                raise blame(first_rows[text], f"the time {shown(text)} {error}") from None
        return seconds

    if all(map(is_number, texts)) and not (date_format or are_months(texts)):
        values = [float(label_key(text)) for text in texts]
    elif len(dates.orders) == 1 or not any(map(_PARTS.search, texts)):
        values = read(dates)
    else:
        # Only the order of the rows matters, and every reading may give the same.
        readings = [read(Dates((order,), date_format)) for order in dates.orders]
        ranks = {np.unique(each, return_inverse=True)[1].tobytes() for each in readings}
        values = readings[0] if len(ranks) == 1 else read(dates)
    by_text = dict(zip(texts, values, strict=True))
    return np.array([by_text[cell.strip()] for cell in cells])


def _is_format(codes: str) -> bool:
    if not re.search("%[YyGcx]", codes):  # Python warns of a day without a year
        return False
    with suppress(ValueError, TypeError, re.error):
        sample = datetime(2024, 3, 31, tzinfo=timezone.utc)
        return datetime.strptime(sample.strftime(codes), codes).year == sample.year
    return False


def _first_part(order: str) -> str:
    return {"d": "its day", "m": "its month", "y": "its year"}[order[0]]


def _day(cell: str, order: str) -> datetime | None:
    """Return the day that a cell's three numbers give in this order, if there is such a day."""
    found = _PARTS.search(cell)
    assert found
    parts = dict(zip(order, found.group(1, 3, 4), strict=True))
    if len(parts["y"]) < 2 or len(parts["d"]) > 2:
        return None
    year = int(parts["y"])
    year += 0 if len(parts["y"]) > 2 else 1900 if year >= 69 else 2000  # as POSIX has it
    with suppress(ValueError):
        return datetime(year, int(parts["m"]), int(parts["d"]))
    return None


def _span(cells: Sequence[str], order: str) -> int:
    days = [day.toordinal() for cell in cells if (day := _day(cell, order))] or [0]
    return max(days) - min(days)


def _moment(text: str) -> datetime:
    text = _DOTTED_TIME.sub(lambda time: time[0].replace(".", ":"), text) if "." in text else text
    with suppress(ValueError):  # a hundred times as fast as the general parser
        return datetime.fromisoformat(text)
    from dateutil.parser import parse

    moment: datetime
    try:
        moment = parse(_NAME_OF_AN_OFFSET.sub(r" \1", text), default=_NO_YEAR, tzinfos=_offset)
        moment.utcoffset()  # refuses one of a day or more
    except DateError:
        raise
    except (ValueError, ArithmeticError):
        moment = _NO_YEAR
    if moment.year == _NO_YEAR.year:
        raise DateError(f"is not a date with its year; {_REMEDY}")
    return moment


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is not None or zone is None:
        return seconds or 0
    if zone not in _ZONE_HOURS:
        raise DateError(f"has the zone {zone}, which is unclear; write its offset, such as +02:00")
    return 3600 * _ZONE_HOURS[zone]
