import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection

from lrcore.core.errors import InputError, UsageError
from lrcore.data.folds import assign_folds
from lrcore.targets.task import SeveralLabels, one_label_task


def dealt(codes, n_classes, *args, **keywords):
    return assign_folds(one_label_task(range(n_classes)), codes, *args, **keywords)


def alternating(n_rows):
    return (np.arange(n_rows) % 2).astype(np.int32)


def runs(*sizes):
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


@pytest.mark.parametrize(
    ("n_rows", "sizes"), [(10, [3, 3, 4]), (10_662, [2132, 2132, 2133, 2132, 2133])]
)
def test_contiguous_sizes(n_rows, sizes):
    folds = dealt(alternating(n_rows), 2, len(sizes), shuffle=False, stratify=False)
    assert folds.of_row.tolist() == runs(*sizes).tolist()


def test_mixed_labels_get_contiguous_folds():
    folds = dealt(alternating(100), 2)
    assert folds.of_row.tolist() == runs(20, 20, 20, 20, 20).tolist()
    assert (folds.count, folds.description) == (5, "5 contiguous folds")


def test_labels_in_runs_get_shuffled_stratified_folds_and_say_so():
    codes = runs(50, 50)
    folds = dealt(codes, 2)
    asked = dealt(codes, 2, shuffle=True, stratify=True, seed=0)
    assert folds.of_row.tolist() == asked.of_row.tolist()
    assert asked.description == "5 shuffled stratified folds (seed 0)"
    assert folds.description.startswith(asked.description + ", because")


@pytest.mark.parametrize(("positives", "is_contiguous"), [(60, True), (61, False)])
def test_the_limit_is_over_ten_points(positives, is_contiguous):
    codes = np.concatenate([runs(100 - positives, positives), runs(positives, 100 - positives)])
    assert (dealt(codes, 2, 2).description == "2 contiguous folds") == is_contiguous


def test_a_rare_class_that_falls_in_one_fold_is_spread():
    codes = runs(997, 3)
    assert len(set(dealt(codes, 2).of_row[codes == 1])) == 3


def test_no_shuffle_keeps_the_order_within_each_class():
    folds = dealt(runs(6, 6), 2, 3, shuffle=False)
    assert folds.of_row.tolist() == [0, 0, 1, 1, 2, 2] * 2


def test_a_seed_always_gives_the_same_folds():
    def shuffled(seed):
        return dealt(alternating(10), 2, 5, True, False, seed).of_row.tolist()

    assert shuffled(0) == [4, 2, 0, 3, 1, 4, 2, 3, 0, 1]
    assert shuffled(1) != shuffled(0)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.integers(2, 4), st.booleans())
def test_stratified_folds_are_as_even_as_can_be(sizes, count, shuffle):
    codes = np.random.default_rng(0).permutation(runs(*sizes))
    of_row = dealt(codes, len(sizes), count, shuffle, stratify=True).of_row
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
        dealt(alternating(10), 2, **settings)


def test_a_training_set_of_one_class_suggests_stratifying():
    with pytest.raises(InputError, match=r"fold 0 have only one class; try --stratify"):
        dealt(runs(5, 5), 2, 2, stratify=False)


def test_a_class_of_one_row_is_refused_only_where_it_leaves_one_class():
    with pytest.raises(InputError, match="two rows of each class"):
        dealt(runs(9, 1), 2)
    assert dealt(runs(9, 9, 1), 3).count == 5


@pytest.mark.parametrize("shuffle", [None, True, False])
def test_rare_labels_are_spread_evenly(shuffle):
    shares = np.array([0.005, 0.01, 0.02, 0.1, 0.4])
    truth = np.random.default_rng(0).random((1003, 5)) < shares
    truth = truth[np.argsort(truth[:, 1])]
    folds = assign_folds(SeveralLabels(tuple("abcde")), truth, 5, shuffle)
    held_out = np.array([truth[folds.held_out(fold)].sum(axis=0) for fold in range(5)])
    assert np.ptp(held_out, axis=0).max() <= 1
    assert np.ptp(np.bincount(folds.of_row)) <= 1


@given(st.lists(st.integers(1, 20), min_size=10, max_size=40), st.integers(2, 5))
def test_a_group_stays_in_one_fold_and_the_folds_stay_even(sizes, count):
    group = np.random.default_rng(0).permutation(runs(*sizes))
    folds = dealt(group % 2, 2, count, group=group.astype(str))
    assert len(set(zip(group, folds.of_row, strict=True))) == len(sizes)
    for code in (0, 1):
        assert np.ptp(np.bincount(folds.of_row[group % 2 == code], minlength=count)) <= max(sizes)
    assert np.bincount(folds.of_row, minlength=count).all()


@given(st.lists(st.integers(1, 30), min_size=6, max_size=20), st.integers(2, 5))
def test_folds_by_time_train_on_all_of_the_past_and_nothing_else(sizes, count):
    time = np.repeat(np.random.default_rng(0).permutation(runs(*sizes)), 2)
    folds = dealt(alternating(len(time)), 2, count, time=time)
    for fold in range(count):
        assert np.array_equal(folds.training(fold), time < time[folds.held_out(fold)].min())
    assert np.array_equal(folds.of_row < 0, folds.training(0))


def test_folds_by_time_are_those_of_scikit_learn_when_times_differ():
    ours = dealt(alternating(60), 2, 5, time=np.arange(60))
    theirs = dealt(alternating(60), 2, model_selection.TimeSeriesSplit(5))
    assert np.array_equal(ours.of_row, theirs.of_row)
    assert np.array_equal(ours[5:30].training(2), theirs.training(2)[5:30])
    assert theirs.description == "5 folds from TimeSeriesSplit"


def test_a_splitter_is_given_the_labels_and_groups_and_pairs_do_as_well():
    codes, group = alternating(60), np.arange(60) // 5
    splitter = model_selection.StratifiedGroupKFold(3)
    pairs = list(splitter.split(codes, codes, group))
    for folds in (dealt(codes, 2, splitter, group=group), dealt(codes, 2, iter(pairs))):
        for fold, (training, held_out) in enumerate(pairs):
            assert np.array_equal(np.flatnonzero(folds.training(fold)), training)
            assert np.array_equal(np.flatnonzero(folds.held_out(fold)), held_out)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": []}, "empty"),
        ({"folds": [([0, 1], [10])]}, "from 0 to 9"),
        ({"folds": [0, 1]}, "must be a pair"),
        ({"folds": [([0, 1], [1, 2])]}, "train on none"),
        ({"folds": [([0, 1], [2]), ([0, 1], [2, 3])]}, "only one out-of-fold"),
        ({"group": alternating(10)}, r"than groups \(2\)"),
        ({"time": alternating(10)}, "6 different times"),
        ({"time": np.arange(10), "shuffle": True}, "keep their order"),
    ],
)
def test_impossible_groups_times_and_pairs(settings, message):
    with pytest.raises(UsageError, match=message):
        dealt(alternating(10), 2, **settings)
