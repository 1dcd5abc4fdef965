from contextlib import suppress

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import beta

from lrcore.core.errors import DataWarning, InputError
from lrcore.evaluate.scores import measure
from lrcore.evaluate.sweep import Sweep
from lrcore.score.predictions import Predictions
from lrcore.targets.task import OneOfMany, SeveralLabels, TwoClasses
from lrcore.targets.thresholds import choose_min_probability, choose_threshold, shown_threshold

LABELS = SeveralLabels(("easy", "hard", "absent"))
TRUTH = np.tile(np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]], bool), (30, 1))
CHANCES = np.tile([[0.4, 0.9, 0.1], [0.3, 0.7, 0.1], [0.1, 0.5, 0.1]], (30, 1))
TWO, FIVE = TwoClasses((0, 1)), OneOfMany(tuple("abcde"))


def test_each_label_gets_its_own_threshold_and_rare_ones_that_of_all():
    pooled = Sweep("any", TRUTH.ravel(), CHANCES.ravel()).best_threshold
    assert choose_threshold(LABELS, TRUTH, CHANCES) == pytest.approx((0.2, 0.6, pooled))
    assert choose_threshold(LABELS, TRUTH[:9], CHANCES[:9]) == pytest.approx((pooled,) * 3)


def test_a_label_that_cannot_be_precise_enough_is_never_predicted():
    with pytest.warns(DataWarning, match="never be predicted: hard, absent"):
        found = choose_threshold(LABELS, TRUTH, CHANCES, min_precision=0.9)
    assert found == pytest.approx((0.2, 1, 1))
    with pytest.raises(InputError, match="lower --min-precision"):
        choose_threshold(LABELS, TRUTH, 1 - CHANCES, min_precision=0.9)


def test_a_label_too_rare_to_show_a_recall_is_named_with_what_it_shows():
    truth, chances, task = TRUTH[:, :2], CHANCES[:, :2], SeveralLabels(("easy", "hard"))
    with pytest.raises(InputError, match=r"rows for hard; they show 0\.92, so lower --min-recall"):
        choose_threshold(task, truth, chances, min_recall=0.95)
    assert choose_threshold(task, truth, chances, min_recall=0.92) == pytest.approx((0.2, 0.6))


@pytest.mark.parametrize("n_rows", [20, 300, 100_000])
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_the_bound_is_clopper_and_pearsons(n_rows, share):
    hits = np.arange(n_rows, 0, -1)
    fewest = hits[beta.ppf(0.1, hits, n_rows - hits + 1) >= share].min(initial=n_rows + 1)
    # Positive and negative rows alternate, so each further hit costs precision.
    truth, chances = np.arange(2 * n_rows) % 2 == 0, np.linspace(1, 0, 2 * n_rows)
    threshold = shown_threshold(Sweep(1, truth, chances), "recall", share)
    assert fewest == (n_rows + 1 if threshold is None else truth[chances > threshold].sum())


def test_copies_are_no_further_evidence():
    curve = Sweep(1, np.arange(90) < 45, np.linspace(1, 0, 90))
    assert shown_threshold(curve, "precision", 0.9) is not None
    assert shown_threshold(curve, "precision", 0.9, rows_a_text=3) is None


@pytest.mark.parametrize("name", ["precision", "recall"])
@pytest.mark.parametrize("spread", [2, 4])
def test_a_threshold_from_300_rows_holds_up_on_new_ones_in_four_draws_of_five(name, spread):
    def rows(count, seed):
        random = np.random.default_rng(seed)
        chances = expit(spread * random.normal(size=(count, 1)))
        return (random.random(count) < chances[:, 0]).astype(np.int32), chances

    (truth, chances), found = rows(50_000, 0), []
    for seed in range(1, 201):
        with suppress(InputError):
            cut = choose_threshold(TWO, *rows(300, seed), **{f"min_{name}": 0.9})
            found.append(
                getattr(measure(Predictions(TWO, truth, TWO.decide(chances, cut), None)), name)
            )
    assert len(found) > 100
    assert np.mean(np.array(found) >= 0.9) >= 0.8
    assert np.mean(found) < 0.96


def drawn(n_rows, seed):
    random = np.random.default_rng(seed)
    chances = softmax(4 * random.normal(size=(n_rows, 5)), axis=1)
    return (random.random((n_rows, 1)) > chances.cumsum(axis=1)).sum(axis=1), chances


def test_a_minimum_probability_holds_up_on_new_rows_without_declining_needlessly():
    truth, chances = drawn(100_000, 0)
    cuts = [choose_min_probability(*drawn(2000, seed), FIVE, 0.9) for seed in range(1, 31)]
    found = [
        measure(Predictions(FIVE, truth, FIVE.answer(chances, 0.5, cut), None)).accuracy
        for cut in cuts
    ]
    assert np.mean(np.array(found) >= 0.9) >= 0.8
    assert 0.89 < min(found) < max(found) < 0.93


def test_nothing_is_declined_if_all_the_rows_are_accurate_enough():
    assert choose_min_probability(*drawn(2000, 0), FIVE, 0.5) == 0


def test_both_sides_of_two_classes_can_be_sure():
    truth, chances = np.tile([1, 0, 0, 1], 20), np.tile([[0.9], [0.2], [0.6], [0.55]], (20, 1))
    assert choose_min_probability(truth, chances, TWO, 0.9) == pytest.approx(0.7)


def test_accuracies_that_cannot_be_had():
    truth, chances = drawn(2000, 0)
    with pytest.raises(InputError, match="lower --min-accuracy"):
        choose_min_probability(truth[::-1], chances, FIVE, 0.9)
