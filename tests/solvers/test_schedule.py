"""Which problems share the lanes of a vector."""

import pytest

from lrcore.solvers.schedule import in_empty_lanes


@pytest.mark.parametrize(
    ("groups", "joined"),
    [
        ([], []),
        ([[0], [1]], [[0], [1]]),
        ([[0, 1], [2], [3], [4]], [[0, 1, 2, 3], [4]]),
        ([[0, 1], [2, 3, 4]], [[0, 1], [2, 3, 4]]),
        ([[0, 1], [10], [11]], [[0, 1], [10], [11]]),
    ],
)
def test_a_group_joins_one_of_its_kind_that_has_room(groups, joined):
    assert in_empty_lanes(groups, lambda number: number // 10) == joined
