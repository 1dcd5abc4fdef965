"""Several labels, the likeliest few, and declining: in Python, in files, and read back."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore.api.estimator import estimator_of
from lrcore.core.vocabulary import Vocabulary
from lrcore.evaluate.scores import measure
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights
from lrcore.schema.schema import Schema
from lrcore.score.prediction_reader import read_predictions
from lrcore.targets.task import SeveralLabels, best_columns, one_label_task

TEXTS = ["a", "a b", "", "c c b", "b"]
TRUTH = [["x"], ["x", "y"], [], ["z", "new"], []]
OUTPUTS = ["out.tsv", "out.csv", "out.jsonl", "out.parquet"]


@pytest.fixture(autouse=True)
def _with_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.txt").write_text("\n".join(TEXTS))


def model_of(task, **decision):
    """The words a, b and c each speak for one class, ever more strongly."""
    weights = DenseWeights(np.diag([2.0, 3.0, 4.0])[:, : task.width].copy())
    parts = (
        Vocabulary("abc"),
        weights,
        np.full(task.width, -1.0),
        task,
        Schema.named({}, lrcore.TextFeatures(1)),
    )
    return estimator_of(Model(*parts, **decision))


def several(labels="xyz", **decision):
    return model_of(SeveralLabels(tuple(labels)), **decision)


def one_of(labels="xyz", **decision):
    return model_of(one_label_task(labels), **decision)


def labelled(truth):
    rows = ({"text": text, "label": own} for text, own in zip(TEXTS, truth, strict=True))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "rows.jsonl"


def written(model, name, source="rows.txt", **options):
    """Score a file, and return the output's rows without any header."""
    model.score_file(source, name, **options)
    if name.endswith("parquet"):
        return [list(row.values()) for row in pq.read_table(name).to_pylist()]
    lines = Path(name).read_text().splitlines()
    if name.endswith("jsonl"):
        return [list(json.loads(line).values()) for line in lines]
    return list(csv.reader(lines[1:])) if name.endswith("csv") else [x.split("\t") for x in lines]


def test_several_labels_are_lists_and_each_has_its_own_threshold():
    assert several().predict(TEXTS) == [["x"], ["x", "y"], [], ["y", "z"], ["y"]]
    assert several(threshold=(0.9, 0.5, 0.1)).predict(TEXTS[:2]) == [["z"], ["y", "z"]]
    assert several(min_probability=0.8).predict(TEXTS[:2]) == [[], ["y"]]
    assert several().predict([]) == []


@pytest.mark.parametrize("name", OUTPUTS)
def test_lists_of_labels_in_each_format(name):
    rows = written(several(), name, digits=2)[1:3]
    if name.endswith("sv"):
        assert rows == [["x,y", "0.73,0.88"], ["", ""]]
    else:
        assert rows == [[["x", "y"], [0.73, 0.88]], [[], []]]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("options", [{}, {"top": 2}, {"all_classes": True}], ids=str)
@pytest.mark.parametrize(
    ("model", "truth"), [(one_of(), "xxyzy"), (several(), TRUTH)], ids=["many", "lists"]
)
def test_many_rows_get_the_answers_of_a_few(model, truth, options, name):
    lines = "".join(f"{text}\t{','.join(own)}\n" for text, own in zip(TEXTS, truth, strict=True))

    def answers(copies):
        Path("rows.tsv").write_text("text\tlabel\n" + lines * copies)
        rows = written(model, name, "rows.tsv", labelled=True, keep=["text"], **options)
        return rows[name == "out.tsv" :]  # with a kept column, it has a header

    assert answers(15_000) == answers(1) * 15_000  # their margins are not all held at once


@pytest.mark.parametrize("model", [one_of(min_probability=0.75), several()], ids=["many", "lists"])
def test_many_texts_get_the_answers_of_a_few(model):
    for answer in (model.predict, model.predict_proba, lambda rows: model.predict_top(rows, 2)[0]):
        np.testing.assert_equal(list(answer(TEXTS * 5000)), list(answer(TEXTS)) * 5000)


def test_lists_can_be_asked_for_where_no_prediction_shows_them():
    Path("p.tsv").write_text("a,b\ta\t0.9\nb\tb\t0.8\n")
    with pytest.raises(lrcore.InputError, match=r"p\.tsv:1: .*--multi-label.*--classes"):
        read_predictions("p.tsv")
    assert read_predictions("p.tsv", classes=["a", "b", "a,b"])[0].truth.tolist() == [1, 2]
    assert read_predictions("p.tsv", multi_label=True)[0].truth.tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize("model", [one_of(), one_of("xy"), several()], ids=["many", "two", "lists"])
def test_the_top_labels_are_the_likeliest_in_memory_and_in_files(model):
    chances = model.predict_proba(TEXTS)
    order = np.argsort(-chances, axis=1, kind="stable")[:, :2]
    labels, found = model.predict_top(TEXTS, 2)
    assert labels.tolist() == np.array(model.classes)[order].tolist()
    assert found == pytest.approx(np.take_along_axis(chances, order, axis=1), rel=1e-12)
    assert model.predict_top(TEXTS, 9)[0].shape == chances.shape
    for name in OUTPUTS:
        rows = written(model, name, top=2)
        assert [row[::2] for row in rows] == labels.tolist()
        assert np.array([row[1::2] for row in rows], float) == pytest.approx(found, rel=1e-12)


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_first_of_the_top_labels_is_what_is_measured(name):
    one_of().score_file(labelled("xxyzy"), name, labelled=True, top=3)
    assert read_predictions(name)[0].predicted.tolist() == [0, 1, 0, 2, 1]


def test_only_a_minimum_that_is_asked_for_cuts_the_top_labels():
    model = one_of(min_probability=0.99)
    assert written(model, "o.tsv", top=2, digits=2)[1] == ["y", "0.71", "x", "0.26"]
    assert written(model, "o.tsv", top=2, min_probability=0.5)[1][::2] == ["y", "NA"]


def test_an_unsure_model_declines():
    model = one_of()
    model.min_probability = 0.75
    assert model.predict(TEXTS).tolist() == ["x", None, None, "z", "y"]
    assert written(model, "o.tsv", digits=2)[:2] == [["x", "0.79"], ["NA", "0.71"]]
    assert written(model, "o.jsonl", digits=2)[1] == [None, 0.71]
    assert written(model, "o.tsv", min_probability=0)[1][0] == "y"


@pytest.mark.parametrize("all_classes", [False, True])
@pytest.mark.parametrize("labels", ["xyz", ["NA", "y", "z"]])
@pytest.mark.parametrize("name", OUTPUTS)
def test_declined_rows_read_back_as_unanswered(name, labels, all_classes):
    truth = labelled([labels[code] for code in (0, 0, 1, 2, 0)])
    options = {"min_probability": 0.75, "all_classes": all_classes}
    one_of(labels).score_file(truth, name, labelled=True, **options)
    found, skipped, _ = read_predictions(name)
    metrics = measure(found)
    assert (metrics.answered, metrics.accuracy, skipped) == (0.6, 2 / 3, 0)


def test_two_classes_decline_on_both_sides():
    Path("p.tsv").write_text("n\tn\t0.1\ny\tNA\t0.45\nn\tNA\t0.6\ny\ty\t0.9\n")
    assert read_predictions("p.tsv")[0].predicted.tolist() == [0, -1, -1, 1]
    assert read_predictions("p.tsv", positive="n")[0].predicted.tolist() == [1, -1, -1, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": 0}, "whole number of 1 or more"),
        ({"top": 2, "all_classes": True}, "not both"),
        ({"min_probability": 75}, "from 0 to 1"),
    ],
)
def test_options_that_cannot_be_meant(options, cause):
    with pytest.raises(lrcore.UsageError, match=cause):
        one_of().score_file("rows.txt", "out.tsv", **options)


@pytest.mark.parametrize("width", [1, 2, 7, 8, 9, 77])
@pytest.mark.parametrize("count", [1, 3, 8, 9, 20, 21])
def test_the_best_columns_are_those_of_a_stable_sort(width, count):
    random = np.random.default_rng(0)
    ties = random.choice([-np.inf, 0, 1, 2, np.inf], (100, width), p=[0.5, 0.3, 0.1, 0.07, 0.03])
    scores = np.vstack([random.normal(size=(100, width)), ties, np.full(width, -np.inf)])
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    assert best_columns(scores, count).tolist() == expected.tolist()


def test_every_predicted_label_is_explained():
    found = several(threshold=(0.5, 0.5, 0.99)).explain("a b c")
    assert [(own.label, own.is_predicted) for own in (found, *found.others)] == [
        ("y", True),
        ("x", True),
    ]
    assert found.others[0].shares == {"a": 2, "b": 0, "c": 0}


@pytest.mark.parametrize("model", [several(threshold=(0.9,) * 3), one_of(min_probability=0.9)])
def test_an_explanation_admits_that_there_is_no_answer(model):
    found = model.explain("a")
    assert not model.predict(["a"])[0]
    assert (found.label, found.is_predicted, found.others) == ("x", False, ())
    assert "too unlikely" in str(found)
