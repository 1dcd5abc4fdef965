import pytest

from lrcore.core.errors import UsageError
from lrcore.core.sizes import parse_size, size_text


@pytest.mark.parametrize(
    ("given", "count"),
    [
        *((size, 10**6) for size in ("1MB", "1 mb", "1M", "1000kB", "1000000", 10**6, 1e6)),
        ("1MiB", 2**20),
        (" .5 GB ", 5 * 10**8),
        ("1.001kB", 1001),
        ("900B", 900),
    ],
)
def test_a_size_is_read_as_people_write_it(given, count):
    assert parse_size("max_size", given) == count


@pytest.mark.parametrize("given", ["", "MB", "1,5MB", "-1MB", "1XB", "9" * 400, 0, -3, True, [1]])
def test_what_is_not_a_size_is_refused(given):
    with pytest.raises(UsageError, match="max_size must be a number of bytes"):
        parse_size("max_size", given)


def test_a_size_is_shown_in_its_unit():
    assert [size_text(n) for n in (12, 1500, 28_340_000)] == ["12 bytes", "1.5 kB", "28.3 MB"]
