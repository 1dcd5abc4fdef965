from datetime import datetime, timedelta

import numpy as np
import pytest

from lrcore.core.errors import InputError
from lrcore.schema.times import read_times

MOMENTS = [datetime(2023, 11, 28, 9) + timedelta(days=9 * n, hours=5 * n) for n in range(12)]


def read(cells):
    return read_times(cells, lambda row, reason: InputError(reason, "f", row + 1))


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
        ["2/1/2024", "2024-01-03", "13/1/2024"],
        ["1/2/2024 9:30", "1/2/2024 10:15", "1/13/2024 1:00"],
    ],
)
def test_each_time_is_later_than_the_one_before(rising):
    assert (np.diff(read(rising)) > 0).all()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1/1/2024", "3/4/2024", "4/3/2024"], 'f:2: no row shows whether "3/4/2024"'),
        (["1/13/2024", "13/1/2024"], "f:2: .* starts with its day, but .* with its month"),
        (["2024-01-01", " "], "f:2: this row has no time"),
        (["2024-01-01", "45123"], "f:2: .* is a number, but others are dates"),
        (["2024-01-01", "########"], "f:2: .* neither a number nor a date"),
        (["31/02/2024"], "f:1: .* neither"),
        (["5-Jan", "10:30"], "f:1: .* with its year"),
    ],
)
def test_times_that_cannot_be_ordered_get_their_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        read(cells)
