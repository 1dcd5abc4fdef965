from datetime import datetime, timedelta

import numpy as np
import pytest

from lrcore.core.errors import InputError, UsageError
from lrcore.schema.dates import read_times

MOMENTS = [datetime(2023, 11, 28, 9) + timedelta(days=9 * n, hours=5 * n) for n in range(12)]


def read(cells, date_format=None):
    return read_times(cells, lambda row, reason: InputError(reason, "f", row + 1), date_format)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M:%S",
        "%d-%m-%Y",
        " %m/%d/%Y %I:%M %p",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%a %b %d %H:%M:%S PDT %Y",
        "%a, %d %b %Y %H:%M:%S -0500",
    ],
)
def test_dates_as_they_are_saved_keep_their_order(form):
    order = np.random.default_rng(0).permutation(len(MOMENTS))
    found = read([MOMENTS[index].strftime(form) for index in order])
    assert found.argsort().argsort().tolist() == order.tolist()


@pytest.mark.parametrize(
    "rising",
    [
        ["-1", "9", "10", "45123.5", "1.7e9"],
        ["2024-01-01T10:00+05:00", "2024-01-01 06:00", "2024-01-01T02:00-05:00"],
        ["Dec 2023", "2024-01", "02/2024"],
        ["1/1/2024", "1/2/2024", "1/3/2024"],
        ["11.2023", "01.2024", "2.2024"],
        ["30/12/23", "03/01/24", "14/01/24"],
        ["99/12/20", "00/01/13"],
        ["2024-01-01 10:00 GMT+2", "2024-01-01 09:00", "2024-01-01 08:00 (UTC-02:00)"],
        ["2024-01-01 14:00", "2024-01-01 10:00 EST", "2024-01-01 16:30 CET"],
        ["2/1/2024", "2024-01-03", "13/1/2024"],
        ["1/2/2024 9:30", "1/2/2024 10:15", "1/13/2024 1:00"],
    ],
)
def test_each_time_is_later_than_the_one_before(rising):
    assert (np.diff(read(rising)) > 0).all()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (
            ["1/1/2024", "3/4/2024", "4/3/2024"],
            'f:2: .*"3/4/2024" may start with its day or its month',
        ),
        (["1/13/2024", "13/1/2024"], "f:2: .* day and month in another order"),
        (["23/12/20", "24/01/03"], "f:1: .* its day or its year.* --date-format"),
        (["2024-01-01 10:00 IST"], "f:1: .* the zone IST"),
        (["2024-01-01", " "], "f:2: this row has no time"),
        (["2024-01-01", "45123"], "f:2: .* is a number, but others are dates"),
        (["2024-01-01", "########"], "f:2: .* is not a date"),
        (["31/02/2024"], "f:1: .* is not a date"),
        (["5-Jan", "10:30"], "f:1: .* with its year"),
    ],
)
def test_times_that_cannot_be_ordered_get_their_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        read(cells)


@pytest.mark.parametrize("day", ["2024-03-31", "2024/03/31", "31.03.2024"])
@pytest.mark.parametrize("time", ["10:11:12", "9:45"])
def test_a_time_of_day_may_have_dots(day, time):
    assert read([f"{day} {time.replace(':', '.')}"]) == read([f"2024-03-31 {time}"])


def test_a_format_settles_the_order_and_every_cell_must_follow_it():
    assert np.diff(read(["23/12/20", "24/01/03"], "%y/%m/%d")) == 14 * 86_400
    assert np.diff(read(["12012023", "01012024"], "%m%d%Y")) == 31 * 86_400
    with pytest.raises(InputError, match=r"f:2: .* does not follow --date-format"):
        read(["23/12/20", "2024-01-03"], "%y/%m/%d")


@pytest.mark.parametrize("codes", ["dd/mm/yyyy", "%d/%m", "%Q", "%Y%Y", ""])
def test_a_format_needs_codes_and_a_year(codes):
    with pytest.raises(UsageError, match="--date-format takes codes"):
        read(["1"], codes)
