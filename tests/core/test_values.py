"""Which spellings of a category are one value."""

import pytest

from lrcore.core.values import plain_value


@pytest.mark.parametrize(
    ("spellings", "plain"),
    [
        (["N/A", "N/A.", "n/a .", "None.", "."], ""),
        (["3", "3.", "3.0", "3.0.", "3,00"], "3"),
        (["Acme Inc.", "acme  inc"], "acme inc"),
    ],
)
def test_a_final_full_stop_changes_nothing(spellings, plain):
    assert set(map(plain_value, spellings)) == {plain}
