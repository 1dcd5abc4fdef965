import numpy as np
import pytest
from scipy.special import softmax

from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.core.task import OneOfMany, SeveralLabels, TwoClasses
from lrcore.metrics.scores import measure
from lrcore.metrics.thresholds import choose_min_probability, choose_threshold

LABELS = SeveralLabels(("easy", "hard", "absent"))
TRUTH = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]], bool)
CHANCES = np.array([[0.4, 0.9, 0.1], [0.3, 0.7, 0.1], [0.1, 0.5, 0.1]])
FIVE = OneOfMany(tuple("abcde"))


def test_each_label_gets_its_own_threshold():
    assert choose_threshold(LABELS, TRUTH, CHANCES) == pytest.approx((0.2, 0.6, 0.5))


def test_a_label_that_cannot_be_precise_enough_is_never_predicted():
    with pytest.warns(DataWarning, match="never be predicted: hard"):
        found = choose_threshold(LABELS, TRUTH, CHANCES, min_precision=0.9)
    assert found == pytest.approx((0.2, 1, 0.5))
    with pytest.raises(InputError, match="for any label"):
        choose_threshold(LABELS, TRUTH, 1 - CHANCES, min_precision=0.9)


def drawn(n_rows, seed):
    random = np.random.default_rng(seed)
    chances = softmax(4 * random.normal(size=(n_rows, 5)), axis=1)
    return (random.random((n_rows, 1)) > chances.cumsum(axis=1)).sum(axis=1), chances


def test_a_minimum_probability_holds_up_on_new_rows_without_declining_needlessly():
    truth, chances = drawn(100_000, 0)
    cuts = [choose_min_probability(*drawn(2000, seed), FIVE, 0.9) for seed in range(1, 31)]
    found = [measure(FIVE, truth, FIVE.answer(chances, 0.5, cut), None).accuracy for cut in cuts]
    assert np.mean(np.array(found) >= 0.9) > 0.7
    assert 0.89 < min(found) < max(found) < 0.93


def test_nothing_is_declined_if_all_the_rows_are_accurate_enough():
    assert choose_min_probability(*drawn(2000, 0), FIVE, 0.5) == 0


def test_both_sides_of_two_classes_can_be_sure():
    truth, chances = np.array([1, 0, 0, 1]), np.array([[0.9], [0.2], [0.6], [0.55]])
    assert choose_min_probability(truth, chances, TwoClasses((0, 1)), 1) == pytest.approx(0.7)


def test_accuracies_that_cannot_be_had():
    truth, chances = drawn(2000, 0)
    with pytest.raises(InputError, match="lower --min-accuracy"):
        choose_min_probability(truth[::-1], chances, FIVE, 0.9)
    with pytest.raises(UsageError, match="at most 1"):
        choose_min_probability(truth, chances, FIVE, 95)
    with pytest.raises(UsageError, match="one label a row"):
        choose_min_probability(TRUTH, CHANCES, LABELS, 0.9)
