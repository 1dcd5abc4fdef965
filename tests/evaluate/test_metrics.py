import json
import math

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn import metrics as reference

from lrcore.core.errors import DataWarning, InputError
from lrcore.core.table import Table
from lrcore.evaluate.calibration import calibration
from lrcore.evaluate.intervals import intervals
from lrcore.evaluate.scores import Metrics, measure, warn_of_unpredicted
from lrcore.score.predictions import Predictions
from lrcore.targets.task import OneOfMany, SeveralLabels, TwoClasses, one_label_task

NO_YES = TwoClasses(("n", "y"))


def rows_of(confusion):
    return np.divmod(np.repeat(np.arange(confusion.size), confusion.ravel()), len(confusion))


def predictions_of(classes, confusion):
    return Predictions(one_label_task(classes), *rows_of(confusion), None)


def from_matrix(classes, confusion):
    return measure(predictions_of(classes, confusion))


def bounds(classes, confusion):
    return intervals(from_matrix(classes, confusion), predictions_of(classes, confusion))


def noisy_rows(n_classes, n_rows=300, seed=0):
    """Return truth, margins and probabilities, with the truth drawn from the probabilities."""
    random = np.random.default_rng(seed)
    margins = 2 * random.normal(size=(n_rows, 1 if n_classes == 2 else n_classes))
    chances = expit(margins) if n_classes == 2 else softmax(margins, axis=1)
    draws = random.random((n_rows, 1))
    truth = (draws < chances) if n_classes == 2 else (draws > chances.cumsum(axis=1))
    return truth.sum(axis=1).astype(np.int32), margins, chances


def test_the_four_metrics_from_counts():
    found = from_matrix(("-1", "+1"), np.array([[788, 281], [265, 798]]))
    figures = [f"{x:.14g}" for x in (found.accuracy, found.precision, found.recall, found.f1)]
    assert figures == [
        "0.74390243902439",
        "0.73957367933272",
        "0.75070555032926",
        "0.74509803921569",
    ]


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_agrees_with_scikit_learn(n_classes):
    truth, margins, chances = noisy_rows(n_classes)
    task = one_label_task(range(n_classes))
    predicted = task.decide(chances)
    found = measure(Predictions(task, truth, predicted, chances))
    average = "binary" if n_classes == 2 else "macro"
    scores = chances.squeeze()
    expected = (
        reference.accuracy_score(truth, predicted),
        *reference.precision_recall_fscore_support(truth, predicted, average=average)[:3],
        reference.log_loss(truth, scores),
        reference.average_precision_score(truth, scores),
        reference.roc_auc_score(truth, scores, multi_class="ovr"),
    )
    assert list(found.to_dict().values())[:7] == pytest.approx(expected)
    assert found.confusion.tolist() == reference.confusion_matrix(truth, predicted).tolist()
    by_class = np.transpose(reference.precision_recall_fscore_support(truth, predicted))
    assert np.array(list(found.per_class.values())) == pytest.approx(by_class)
    weights = np.arange(len(truth), dtype=float)
    weighted = reference.log_loss(truth, scores, sample_weight=weights)
    assert np.average(task.row_losses(truth, margins), weights=weights) == pytest.approx(weighted)


def test_a_probability_at_the_threshold_is_negative():
    assert TwoClasses((0, 1)).decide(np.array([[0.5], [0.5000001], [0.2]])).tolist() == [0, 1, 0]


def test_a_class_that_never_appears_is_left_out_of_the_macro_average():
    assert from_matrix("abc", np.diag([3, 0, 2])).f1 == 1


def test_nothing_predicted_positive_gives_zeros_and_one_warning():
    empty, usual = (from_matrix("ny", np.array(c)) for c in ([[3, 0], [2, 0]], [[0, 3], [0, 2]]))
    assert (empty.precision, empty.recall, empty.f1) == (0, 0, 0)
    with pytest.warns(DataWarning, match=r"positive \(y\) in 2 of 3 folds") as caught:
        warn_of_unpredicted(empty, usual, empty)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_no_warning_where_precision_is_defined():
    warn_of_unpredicted(from_matrix("ny", np.array([[0, 3], [0, 2]])))
    warn_of_unpredicted(from_matrix("abc", np.diag([3, 0, 2])))


@pytest.mark.filterwarnings("error")
def test_extreme_rows_have_a_finite_loss():
    truth = np.array([0, 1], np.int32)
    assert TwoClasses((0, 1)).row_losses(truth, np.array([[1000.0], [1000.0]])).mean() == 500
    assert OneOfMany((0, 1, 2)).row_losses(truth, np.array([[1000.0, -1000, 0]] * 2)).mean() == 1000
    assert math.isfinite(
        measure(Predictions(NO_YES, truth, 1 - truth, np.array([[1.0], [0.0]]))).log_loss
    )


def test_undefined_figures_are_null_in_json():
    codes = np.array([0, 1], np.int32)
    found = json.loads(
        json.dumps(measure(Predictions(NO_YES, codes, codes, None)).to_dict(), allow_nan=False)
    )
    assert (found["accuracy"], found["log_loss"], found["roc_auc"]) == (1, None, None)
    with pytest.raises(InputError, match="no predictions"):
        measure(Predictions(NO_YES, codes[:0], codes[:0], None))


def test_calibration_by_hand():
    truth, chances = np.array([0, 1, 1, 1], np.int32), np.array([[0.0], [0.08], [0.9], [1.0]])
    bins = calibration(Predictions(NO_YES, truth, None, chances))
    assert bins.predicted == pytest.approx([0.04, 0.95])
    assert (bins.observed.tolist(), bins.rows.tolist()) == ([0.5, 1], [2, 2])
    assert bins.error == pytest.approx((0.46 + 0.05) / 2)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_true_probabilities_are_calibrated_and_sharpened_ones_are_not(n_classes):
    truth, margins, chances = noisy_rows(n_classes, 30_000)
    sharpened = expit(3 * margins) if n_classes == 2 else softmax(3 * margins, axis=1)
    task = one_label_task(range(n_classes))
    assert calibration(Predictions(task, truth, None, chances)).error < 0.015
    assert calibration(Predictions(task, truth, None, sharpened)).error > 0.1


def test_intervals_of_shares_are_wilsons():
    found = bounds("ny", np.array([[50, 0], [10, 30]]))
    for name, counts in {"accuracy": (80, 90), "precision": (30, 30), "recall": (30, 40)}.items():
        assert found[name] == pytest.approx(binomtest(*counts).proportion_ci(method="wilson"))


@pytest.mark.parametrize("population", [[[50, 8], [12, 30]], [[30, 5, 2], [4, 20, 6], [3, 5, 25]]])
def test_the_f1_interval_spans_the_middle_of_repeated_samples(population):
    confusion = 10 * np.array(population)
    samples = np.random.default_rng(1).multinomial(1000, confusion.ravel() / 1000, 2000)
    classes = range(len(confusion))
    scores = [from_matrix(classes, sample.reshape(confusion.shape)).f1 for sample in samples]
    expected = np.quantile(scores, [0.025, 0.975])
    assert bounds(classes, confusion)["f1"] == pytest.approx(expected, abs=0.005)


def test_tables_align_wide_characters_and_escape_markup():
    table = Table(["class", "n"], [["日本", "1"], ["<b>", "22"]])
    assert str(table).splitlines() == ["class   n", "日本    1", "<b>    22"]
    assert "&lt;b&gt;" in table.html()
    assert "<b>" not in table.html()


def test_tables_spell_out_control_characters():
    assert str(Table(["a\n\x1b[2J"], [])) == r"a\n\x1b[2J"


def labelled_rows(n_rows=300):
    random = np.random.default_rng(0)
    chances = expit(2 * random.normal(size=(n_rows, 7)) - 1)
    return SeveralLabels(tuple("abcdefg")), random.random(chances.shape) < chances, chances


def test_several_labels_agree_with_scikit_learn():
    task, truth, chances = labelled_rows()
    predicted = task.decide(chances)
    found = measure(Predictions(task, truth, predicted, chances))
    macro, micro = (
        reference.precision_recall_fscore_support(truth, predicted, average=average)[:3]
        for average in ("macro", "micro")
    )
    assert (found.precision, found.recall, found.macro_f1) == pytest.approx(macro)
    assert (found.micro_precision, found.micro_recall, found.micro_f1) == pytest.approx(micro)
    assert found.accuracy == reference.accuracy_score(truth, predicted)
    assert found.log_loss == pytest.approx(7 * reference.log_loss(truth.ravel(), chances.ravel()))
    assert found.roc_auc == pytest.approx(reference.roc_auc_score(truth, chances))
    assert np.array_equal(found.confusion, reference.multilabel_confusion_matrix(truth, predicted))
    for k in (1, 3, 5):
        hits = sum(own[np.argsort(-p)[:k]].sum() for own, p in zip(truth, chances, strict=True))
        assert found.to_dict()[f"precision_at_{k}"] == hits / (300 * k)
        assert found.to_dict()[f"recall_at_{k}"] == hits / truth.sum()


@pytest.mark.parametrize("n_classes", [2, 5, None])
def test_the_tallies_of_shards_add_up_to_that_of_the_whole(n_classes):
    task, truth, chances = labelled_rows()
    if n_classes:
        task, (truth, _, chances) = one_label_task(range(n_classes)), noisy_rows(n_classes)
    rows = Predictions.decided(task, truth, chances, (0.5, 0.6))
    parts = (slice(0), slice(100), slice(100, None))
    empty, first, second = (rows.take(part).tally() for part in parts)
    found, whole = Metrics(empty + first + second), Metrics(rows.tally())
    assert found.to_dict() == {**whole.to_dict(), "log_loss": pytest.approx(whole.log_loss)}


def test_declined_rows_count_only_in_the_answered_share():
    chances = np.array([[0.9], [0.6], [0.45], [0.2]])
    predicted = NO_YES.answer(chances, 0.5, 0.8)
    found = measure(Predictions(NO_YES, np.array([1, 0, 0, 1]), predicted, chances))
    assert predicted.tolist() == [1, -1, -1, 0]
    assert (found.rows, found.answered, found.accuracy) == (4, 0.5, 0.5)
    assert found.confusion.tolist() == [[0, 0], [1, 1]]


def test_many_classes_show_the_worst_and_the_most_confused():
    truth = np.repeat(np.arange(2000), 3)
    predicted = np.where(truth == 1500, 7, truth)
    found = measure(
        Predictions(one_label_task(f"c{code}" for code in range(2000)), truth, predicted, None)
    )
    _, classes, pairs = repr(found).split("\n\n")
    assert [line.split()[0] for line in classes.splitlines()[1:3]] == ["c1500", "c7"]
    assert len(classes.splitlines()) == 31
    assert pairs.splitlines()[1].split() == ["c1500", "->", "c7", "3"]
    assert found.to_dict()["confused"] == [["c1500", "c7", 3]]
