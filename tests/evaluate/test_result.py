import json
import math
import pickle

import numpy as np
import pytest

import lrcore
from lrcore.cli.printing import plain_lines
from lrcore.evaluate.records import fold_table


def noisy(labels, **settings):
    random = np.random.default_rng(0)
    codes = np.arange(90) % len(labels)
    rows = [{"x": code + random.normal(), "y": code % 2 + random.normal()} for code in codes]
    model = lrcore.LogisticRegression(**settings)
    return lrcore.cross_validate(model, rows, [labels[code] for code in codes], folds=3)


@pytest.mark.parametrize("name", ["accuracy", "f1", "log_loss", "average_precision", "roc_auc"])
def test_mean_and_spread_are_over_the_folds(name):
    result = noisy("ny")
    values = [getattr(fold.metrics, name) for fold in result.folds]
    assert getattr(result.mean, name) == pytest.approx(np.mean(values))
    assert getattr(result.spread, name) == pytest.approx(np.std(values, ddof=1))


@pytest.mark.filterwarnings("ignore::lrcore.core.errors.DataWarning")
def test_leave_one_out_leaves_the_folds_areas_undefined():
    rows, labels = [{"x": x} for x in range(6)], [0, 0, 0, 1, 1, 1]
    result = lrcore.cross_validate(lrcore.LogisticRegression(), rows, labels, folds=6)
    assert math.isnan(result.mean.roc_auc)
    assert result.pooled.roc_auc > 0.5
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["spread"]["roc_auc"] is None


def test_the_table_shows_thresholds_only_where_they_differ():
    assert "threshold" not in fold_table(noisy("ny")).header
    assert "threshold" in fold_table(noisy("ny", threshold="f1")).header


def test_plain_lines():
    result = noisy("ny")
    lines = [line for fold in result.folds for line in plain_lines(fold.metrics).splitlines()]
    titles = [line.split(" = ")[0] for line in lines]
    assert titles == ["Accuracy", "Precision", "Recall", "F1 score"] * 3
    assert lines[7] == f"F1 score = {result.folds[1].metrics.f1:.14g}"


def test_notebook_tables_keep_labels_as_text():
    result = noisy(["<b>", "$x$", "c"], penalty=[1, 10])
    for shown in (result, result.mean, result.pooled, result.sweep("<b>"), result.penalty_curve):
        assert "<table" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    assert "&lt;b&gt;" in result.pooled._repr_html_()
    assert f"{result.mean.accuracy:.4f}" in result._repr_html_()


def test_a_result_pickles_with_its_models():
    result = noisy("ny")
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    assert copy.folds[1].model.weights["x"] == result.folds[1].model.weights["x"]
