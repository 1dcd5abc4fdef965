"""`predict_frame`, `to_frame` and `lrcore.review`."""

import csv
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore import LogisticRegression, Regression

LABELS = {
    "strings": lambda code: "abc"[code],
    "two": lambda code: ["neg", "pos"][code > 0],
    "whole numbers": lambda code: 10 * code,
    "booleans": lambda code: code > 0,
    "several": lambda code: ["a", "b", "c"][:code],
    "a number": lambda code: code + 0.5,
}


@pytest.fixture(scope="module")
def rows(corpus):
    return corpus(300, 3)


def unfitted(kind):
    return Regression() if kind == "a number" else LogisticRegression()


def fitted(kind, rows):
    return unfitted(kind).fit(rows[0], list(map(LABELS[kind], rows[1])))


@pytest.mark.parametrize("options", [{}, {"top": 2}, {"all_classes": True}])
@pytest.mark.parametrize("kind", ["strings", "two", "several", "a number"])
def test_the_columns_are_those_of_the_command(rows, tmp_path, kind, options):
    model, texts = fitted(kind, rows), [*rows[0][::7], "nothing known"]
    if kind == "a number" and options:
        with pytest.raises(lrcore.UsageError, match="is about classes"):
            model.predict_frame(texts, **options)
        return
    if kind != "a number":
        model.min_probability = 0.8
    (tmp_path / "in.txt").write_text("\n".join(texts))
    model.score_file(tmp_path / "in.txt", tmp_path / "out.parquet", **options)
    written = pq.read_table(tmp_path / "out.parquet")
    assert model.predict_frame(texts, **options).to_pylist() == written.to_pylist()


@pytest.mark.parametrize(
    ("kind", "types"),
    [
        ("strings", (pa.string(), pl.String)),
        ("whole numbers", (pa.int64(), pl.Int64)),
        ("booleans", (pa.bool_(), pl.Boolean)),
    ],
)
def test_labels_keep_their_type_beside_a_declined_row(rows, kind, types):
    model, texts = fitted(kind, rows), [rows[0][0], "nothing known", None]
    model.min_probability = 0.9
    labels = [LABELS[kind](0), None, None]
    for some in (slice(None), slice(1, 2), slice(0, 0)):
        arrow = model.predict_frame(pa.array(texts[some], pa.string()))["predicted"]
        polars = model.predict_frame(pl.Series(texts[some], dtype=pl.String))["predicted"]
        assert (arrow.type, polars.dtype) == types
        assert arrow.to_pylist() == polars.to_list() == labels[some]
    frame = model.predict_frame(pd.Series(texts, index=["x", "x", "y"]))
    assert frame.index.tolist() == ["x", "x", "y"]
    assert frame["predicted"].isna().tolist() == [False, True, True]
    assert repr(frame["predicted"].tolist()[0]) == repr(labels[0])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_model_of_several_columns_takes_a_table(rows, make):
    columns = {"text": rows[0], "size": [code + row % 3 for row, code in enumerate(rows[1])]}
    model = LogisticRegression(text="text", number="size").fit(pa.table(columns), rows[1])
    found = model.predict_frame(make(columns))
    assert type(found) is (pa.Table if make is pa.record_batch else type(make(columns)))
    assert np.asarray(found["predicted"]).tolist() == model.predict(pa.table(columns)).tolist()


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
@pytest.mark.parametrize("kind", LABELS)
def test_results_have_labels_in_place_of_codes(rows, kind):
    labels, model = list(map(LABELS[kind], rows[1])), fitted(kind, rows)
    result = lrcore.cross_validate(unfitted(kind), rows[0], labels, folds=3)
    table = result.to_frame("pyarrow")
    assert table["truth"].to_pylist() == labels
    assert np.flatnonzero(np.equal(table["fold"], 1)).tolist() == result.folds[1].rows.tolist()
    tested = model.test(rows[0], labels).to_frame("polars")
    assert tested["truth"].to_list() == labels
    assert tested["predicted"].to_list() == list(model.predict(rows[0]))
    explained = model.explain(rows[0][-1])
    shares = explained.to_frame("polars").head(len(explained.shares) + 1)
    assert dict(shares["feature", "share"].rows()) == {**explained.shares, None: explained.bias}


def test_what_cannot_be_used_is_named(rows):
    with pytest.raises(lrcore.InputError, match=r"\.collect\(\)"):
        fitted("two", rows).predict_frame(pl.LazyFrame({"text": ["a"]}))
    with pytest.raises(lrcore.UsageError, match="keep and encoding are for a path"):
        lrcore.review(LogisticRegression(), *rows, keep=["id"])


def test_a_row_that_no_fold_tests_has_nulls(rows):
    result = lrcore.cross_validate(LogisticRegression(), *rows, time=np.arange(300) * 7 % 300)
    first = result.to_frame("pyarrow").to_pylist()[0]
    assert first == dict.fromkeys(first) | {"truth": 0}


def test_a_sweep_as_a_table_of_any_library(rows, monkeypatch):
    curve = fitted("strings", rows).test(rows[0], ["abc"[code] for code in rows[1]]).sweep("b")
    frame = curve.to_frame()
    assert isinstance(frame, pd.DataFrame)
    assert (set(frame["class"]), frame["f1"].max()) == ({"b"}, curve.best_f1)
    with pytest.raises(lrcore.UsageError, match="library must be"):
        curve.to_frame("excel")
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert isinstance(curve.to_frame(), pa.Table)
    with pytest.raises(lrcore.UsageError, match="pip install pandas"):
        curve.to_frame("pandas")


def test_review_finds_a_wrong_label_in_memory_and_in_a_file(tmp_path):
    texts = [f"{word} film number w{'abcdefg'[row % 7]}" for row in range(49) for word in "xy"]
    labels = [1, 2] * 49
    labels[10] = 2
    found = pickle.loads(pickle.dumps(lrcore.review(LogisticRegression(), texts, labels, top=3)))
    first = found.to_frame("pyarrow").to_pylist()[0]
    assert (len(found), first.pop("probability") < 0.5) == (3, True)
    assert first == {"row": 10, "label": 2, "predicted": 1, "text": texts[10]}
    assert texts[10] in repr(found)

    pd.DataFrame({"id": range(98), "text": texts, "label": labels}).to_csv(
        path := tmp_path / "rows.csv", index=False
    )
    found = lrcore.review(LogisticRegression(), lrcore.read(path, keep="id"))
    assert found.to_frame().loc[0, ["row", "line", "id"]].tolist() == [10, 12, "10"]
    found.write(tmp_path / "suspects.csv")
    with open(tmp_path / "suspects.csv", newline="") as file:
        assert next(csv.DictReader(file))["line"] == "12"
    with pytest.raises(lrcore.UsageError):
        found.write(path)


@pytest.mark.parametrize("kind", ["strings", "several", "a number"])
def test_rows_to_label_are_the_same_from_memory_and_from_a_file(rows, corpus, tmp_path, kind):
    labels, (others, _) = list(map(LABELS[kind], rows[1])), corpus(200, 3, seed=1)
    (path := tmp_path / "new.txt").write_text("\n".join(others))
    of_file, of_list = (
        lrcore.review(unfitted(kind), rows[0], labels, unlabelled=own, top=5).to_frame("polars")
        for own in (path, others)
    )
    assert of_file.drop("line").equals(of_list)
    assert of_list["text"].to_list() == [others[row] for row in of_list["row"]]
    assert of_file["line"].to_list() == (of_list["row"] + 1).to_list()


def test_numbers_in_place_of_texts_are_called_so():
    with pytest.raises(lrcore.InputError, match="not text"):
        lrcore.LogisticRegression().fit(["a", "b"], [0, 1]).predict_frame([1, 2])
