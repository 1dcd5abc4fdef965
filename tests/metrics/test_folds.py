import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrcore.core.errors import InputError, UsageError
from lrcore.metrics.folds import assign_folds


def alternating(n_rows):
    return (np.arange(n_rows) % 2).astype(np.int32)


def runs(*sizes):
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


@pytest.mark.parametrize(
    ("n_rows", "sizes"), [(10, [3, 3, 4]), (10_662, [2132, 2132, 2133, 2132, 2133])]
)
def test_contiguous_sizes(n_rows, sizes):
    folds = assign_folds(alternating(n_rows), 2, len(sizes), shuffle=False, stratify=False)
    assert folds.of_row.tolist() == runs(*sizes).tolist()


def test_mixed_labels_get_contiguous_folds():
    folds = assign_folds(alternating(100), 2)
    assert folds.of_row.tolist() == runs(20, 20, 20, 20, 20).tolist()
    assert (folds.count, folds.description) == (5, "5 contiguous folds")


def test_labels_in_runs_get_shuffled_stratified_folds_and_say_so():
    codes = runs(50, 50)
    folds = assign_folds(codes, 2)
    asked = assign_folds(codes, 2, shuffle=True, stratify=True, seed=0)
    assert folds.of_row.tolist() == asked.of_row.tolist()
    assert asked.description == "5 shuffled stratified folds (seed 0)"
    assert folds.description.startswith(asked.description + ", because")


@pytest.mark.parametrize(("positives", "is_contiguous"), [(60, True), (61, False)])
def test_the_limit_is_over_ten_points(positives, is_contiguous):
    codes = np.concatenate([runs(100 - positives, positives), runs(positives, 100 - positives)])
    assert (assign_folds(codes, 2, 2).description == "2 contiguous folds") == is_contiguous


def test_a_rare_class_that_falls_in_one_fold_is_spread():
    codes = runs(997, 3)
    assert len(set(assign_folds(codes, 2).of_row[codes == 1])) == 3


def test_no_shuffle_keeps_the_order_within_each_class():
    folds = assign_folds(runs(6, 6), 2, 3, shuffle=False)
    assert folds.of_row.tolist() == [0, 0, 1, 1, 2, 2] * 2


def test_a_seed_always_gives_the_same_folds():
    def shuffled(seed):
        return assign_folds(alternating(10), 2, 5, True, False, seed).of_row.tolist()

    assert shuffled(0) == [4, 2, 0, 3, 1, 4, 2, 3, 0, 1]
    assert shuffled(1) != shuffled(0)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.integers(2, 4), st.booleans())
def test_stratified_folds_are_as_even_as_can_be(sizes, count, shuffle):
    codes = np.random.default_rng(0).permutation(runs(*sizes))
    of_row = assign_folds(codes, len(sizes), count, shuffle, stratify=True).of_row
    for rows in [of_row, *(of_row[codes == code] for code in range(len(sizes)))]:
        assert np.ptp(np.bincount(rows, minlength=count)) <= 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 11}, "more folds"),
        ({"folds": 1}, "at least 2 folds"),
        ({"folds": 2.5}, "whole number"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_settings(settings, message):
    with pytest.raises(UsageError, match=message):
        assign_folds(alternating(10), 2, **settings)


def test_a_training_set_of_one_class_suggests_stratifying():
    with pytest.raises(InputError, match=r"fold 0 have only one class; try --stratify"):
        assign_folds(runs(5, 5), 2, 2, stratify=False)


def test_a_class_of_one_row_is_refused_only_where_it_leaves_one_class():
    with pytest.raises(InputError, match="two rows of each class"):
        assign_folds(runs(9, 1), 2)
    assert assign_folds(runs(9, 9, 1), 3).count == 5
