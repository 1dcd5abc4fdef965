import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from lrcore.core.errors import InputError, UsageError
from lrcore.evaluate.scores import measure
from lrcore.evaluate.sweep import class_sweeps, counts_above, sweep, threshold_text
from lrcore.score.predictions import Predictions
from lrcore.targets.task import OneOfMany, TwoClasses

TASK = TwoClasses(("neg", "pos"))
AWKWARD = [0.0, 5e-324, 0.25, 0.5, math.nextafter(0.5, 1), math.nextafter(1, 0), 1.0]
scored_rows = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from(AWKWARD) | st.floats(0, 1)), min_size=2
).filter(lambda rows: len({label for label, _ in rows}) == 2)


def arrays(labels, scores):
    return np.array(labels, np.int32), np.array(scores, float)[:, None]


def unanswered(task, truth, chances):
    return Predictions(task, truth, None, chances)


def swept(labels, scores):
    return sweep(unanswered(TASK, *arrays(labels, scores)))


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [1, 0, 1, 0]])
def test_ties_share_a_row_whatever_their_order(labels):
    curve = swept(labels, [0.9, 0.5, 0.5, 0.1])
    assert curve.probability.tolist() == [0.9, 0.5, 0.1]
    assert curve.precision.tolist() == [1, 2 / 3, 0.5]
    assert curve.recall.tolist() == [0.5, 1, 1]
    assert curve.f1.tolist() == [2 / 3, 0.8, 2 / 3]
    assert curve.average_precision == pytest.approx(5 / 6)


def test_average_precision_takes_steps_not_trapezoids():
    assert swept([0, 0, 1, 0, 0], [0.3] * 5).average_precision == pytest.approx(0.2)


def test_close_scores_are_told_apart():
    curve = swept([1, 1, 0, 0], [0.5003, 0.5002, 0.5001, 0.001])
    assert curve.best_f1 == 1
    assert 0.5001 <= curve.best_threshold < 0.5002
    assert 0.5001 <= float(threshold_text(curve, curve.best_threshold, digits=2)) < 0.5002


@given(scored_rows)
def test_agrees_with_scikit_learn(rows):
    labels, scores = zip(*rows, strict=True)
    curve = swept(labels, scores)
    precision, recall, thresholds = reference.precision_recall_curve(labels, scores)
    assert curve.probability.tolist() == thresholds[::-1].tolist()
    assert curve.precision == pytest.approx(precision[-2::-1])
    assert curve.recall == pytest.approx(recall[-2::-1])
    assert curve.roc_auc == pytest.approx(reference.roc_auc_score(labels, scores))
    expected = reference.average_precision_score(labels, scores)
    assert curve.average_precision == pytest.approx(expected)


@given(scored_rows, st.floats(0, 1))
def test_every_chosen_threshold_reproduces_its_point(rows, share):
    truth, chances = arrays(*zip(*rows, strict=True))
    curve = sweep(unanswered(TASK, truth, chances))
    for rule in ({}, {"min_recall": share}, {"min_precision": share * curve.precision.max()}):
        point = curve.choose(**rule)
        found = measure(Predictions(TASK, truth, TASK.decide(chances, point.threshold), None))
        assert (found.precision, found.recall, found.f1) == point[1:]
        counts = counts_above(curve, np.array([point.threshold]))
        assert counts.tolist() == [[found.confusion[1, 1], found.confusion[0, 1]]]


def test_requirements_pick_the_best_of_the_other_figure():
    curve = swept([1, 0, 1, 1, 0, 0, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2])
    assert curve.choose(min_precision=0.6).threshold == pytest.approx(0.55)
    assert curve.choose(min_precision=0.9).threshold == pytest.approx(0.85)
    assert curve.choose(min_recall=0.5).threshold == pytest.approx(0.55)
    assert curve.choose(min_recall=1).threshold == pytest.approx(0.25)


def test_requirements_that_cannot_be_met():
    curve = swept([0, 1], [0.9, 0.1])
    with pytest.raises(InputError, match=r"the highest is 0\.5"):
        curve.choose(min_precision=0.9)
    with pytest.raises(UsageError, match="from 0 to 1"):
        curve.choose(min_recall=90)
    with pytest.raises(UsageError, match="not both"):
        curve.choose(min_recall=0.5, min_precision=0.5)


def test_one_class_leaves_the_areas_undefined():
    curve = swept([0, 0], [0.2, 0.7])
    assert curve.best_f1 == 0
    assert math.isnan(curve.average_precision)
    assert math.isnan(curve.roc_auc)


def test_the_negative_class_can_be_swept_too():
    curve = sweep(unanswered(TASK, *arrays([0, 1], [0.25, 0.5])), "neg")
    assert (curve.probability.tolist(), curve.best_f1) == ([0.75, 0.5], 1)


def test_more_classes_have_a_sweep_each():
    truth = np.array([0, 1, 2], np.int32)
    chances = np.array([[0.8, 0.1, 0.1], [0.2, 0.3, 0.5], [0.1, 0.6, 0.3]])
    task = OneOfMany(tuple("abc"))
    curves = class_sweeps(unanswered(task, truth, chances))
    assert [(c.label, c.average_precision) for c in curves] == [("a", 1), ("b", 0.5), ("c", 0.5)]
    with pytest.raises(UsageError, match="'a', 'b', 'c'"):
        sweep(unanswered(task, truth, chances))


@given(scored_rows, st.floats(0, 1))
def test_the_corners_alone_give_the_same_areas_and_choices(rows, share):
    arguments = (TASK, *arrays(*zip(*rows, strict=True)))
    (whole,), (corners,) = (
        class_sweeps(unanswered(*arguments), corners=only) for only in (False, True)
    )
    assert corners.roc_auc == pytest.approx(whole.roc_auc)
    assert corners.average_precision == pytest.approx(whole.average_precision)
    for rule in ({}, {"min_recall": share}, {"min_precision": share * whole.precision.max()}):
        assert corners.choose(**rule) == whole.choose(**rule)
