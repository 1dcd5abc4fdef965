"""Files and collections read apart make the Dataset that one machine reads."""

import logging

import numpy as np
import pytest

pytest.importorskip("distributed")

import dask.bag
import dask.dataframe
import pandas as pd

import lrcore
import lrcore.dask


def dense(matrix):
    return matrix.times(np.eye(matrix.n_features))


def assert_same_data(spread, local):
    partitions = spread.rows.shards.gather()
    assert (len(spread), spread.classes) == (len(local), local.classes)
    assert (spread.features, spread.rows.header.schema.from_text) == (
        local.features,
        local.schema.from_text,
    )
    assert list(spread.rows.header.vocabulary) == list(local.vocabulary)
    rows = [labels if isinstance(labels, list) else [labels] for labels in local.labels]
    assert spread.class_counts == tuple(sum(c in row for row in rows) for c in local.classes)
    assert np.concatenate([part.codes for part in partitions]).tolist() == local.codes.tolist()
    assert (np.vstack([dense(part.matrix) for part in partitions]) == dense(local.matrix)).all()
    weights = np.concatenate([part.row_weights for part in partitions])
    assert (weights == (1 if local.row_weights is None else local.row_weights)).all()


def test_many_files_some_empty_or_of_one_class(client, reviews, shards, caplog):
    texts, labels = reviews(300)
    lines = sorted(f"{label}\t{text}" for label, text in zip(labels, texts, strict=True))
    paths = shards(lines, [0, 1, 70, 0, *[3] * 12, 90])
    with caplog.at_level(logging.INFO, "lrcore"):
        spread = lrcore.dask.read(*paths)
    assert ["reading" in message for message in caplog.messages] == [True]
    assert 1 < len(spread.rows.bounds) - 1 < len(paths), "small neighbours are joined"
    assert_same_data(spread, lrcore.read(*paths))


def test_several_labels_in_only_some_files(client, shards):
    paths = shards(["a x 1", "b y 1", "c,a x 1", ", y 1", "B z 1"], [2, 0, 2])
    spread = lrcore.dask.read(*paths, multi_label=True)
    assert spread.class_counts == (2, 2, 1)
    assert_same_data(spread, lrcore.read(*paths, multi_label=True))


def test_a_frame_with_a_column_for_each_label(client):
    frame = pd.DataFrame({"text": ["x", "y", "x y"], "z": [1, 0, 1], "a": [0, 0, 1]})
    spread = lrcore.dask.read(dask.dataframe.from_pandas(frame, 2), label="z,a")
    assert_same_data(spread, lrcore.Dataset.from_texts(frame.text, frame[["z", "a"]]))


def test_labels_are_merged_across_files(client, shards):
    paths = shards(["1.0 a 1", "+1 b 2.5", "+1 a 1", "-1 c 1", "1 c 1"], [1, 2, 1])
    spread = lrcore.dask.read(*paths, positive="-1")
    assert spread.classes == ("+1", "-1")
    assert_same_data(spread, lrcore.read(*paths, positive="-1"))


def test_a_file_for_each_class_from_another_folder(client, shards, tmp_path, monkeypatch):
    shards(["so good", "fine", "so bad"], [1, 1])
    monkeypatch.chdir(tmp_path)
    keywords = {"pos": ["part0.txt", "part1.txt"], "neg": "part2.txt"}
    assert_same_data(lrcore.dask.read(**keywords), lrcore.read(**keywords))


def test_each_script_gets_its_features_in_whichever_file(client, shards):
    paths = shards(["1\t这部电影非常好看", "0\t这部电影很无聊", "1\ta good film"], [0, 2])
    spread = lrcore.dask.read(*paths)
    assert {"#好看", "#g"} & set(spread.rows.header.vocabulary) == {"#好看"}
    assert_same_data(spread, lrcore.read(*paths))


@pytest.mark.parametrize(
    "faults",
    [{1500: "oops good 1"}, {700: "+1 good nan", 2500: "+1 bad inf"}],
    ids=["stray label", "the first of two bad rows"],
)
def test_errors_name_the_file_and_the_line(client, shards, faults):
    lines = [faults.get(row, f"{row % 2 * 2 - 1:+} good 1") for row in range(3000)]
    paths = shards(lines, [1000, 1000])
    with pytest.raises(lrcore.InputError) as local:
        lrcore.read(*paths)
    with pytest.raises(lrcore.InputError) as spread:
        lrcore.dask.read(*paths)
    assert str(spread.value) == str(local.value)
    assert spread.value.line == min(faults) % 1000 + 1


def test_inputs_that_cannot_be_used(client, shards, tmp_path):
    with pytest.raises(lrcore.InputError, match="cannot read"):
        lrcore.dask.read(tmp_path / "missing.txt")
    with pytest.raises(lrcore.UsageError, match="standard input"):
        lrcore.dask.read("-")
    with pytest.raises(lrcore.InputError, match="no rows"):
        lrcore.dask.read(*shards([], [0]))
    with pytest.raises(lrcore.InputError, match=r"part1\.txt: .* one kind"):
        lrcore.dask.read(*shards(["1 good 1", "0 a very bad film"], [1]))


def test_a_dataframe_of_texts(client, reviews):
    texts, labels = reviews(60, (0, 1))
    frame = pd.DataFrame({"id": range(60), "text": texts, "y": labels, "w": np.arange(60) / 7})
    frame.loc[3, "text"] = None
    parts = dask.dataframe.from_pandas(frame, npartitions=4)
    frame, parts = (each[(each.id < 15) | (each.id >= 30)] for each in (frame, parts))
    spread = lrcore.dask.read(parts, text="text", label="y", weight="w")
    assert_same_data(spread, lrcore.Dataset.from_texts(frame.text, frame.y, weight=frame.w))

    with pytest.raises(lrcore.UsageError, match='no column "review"'):
        lrcore.dask.read(parts, text="review", label="y")
    with pytest.raises(lrcore.UsageError, match="label="):
        lrcore.dask.read(parts)
    with pytest.raises(lrcore.InputError, match="partition 2: row 1: "):
        lrcore.dask.read(parts.assign(y=parts.y.where(parts.id != 31)), text="text", label="y")


def test_a_dataframe_of_numbers(client):
    frame = pd.DataFrame({"a": [1, 2, 0, 1], "y": [True, False, True, True], "b": [0.5, 0, 3, 1]})
    spread = lrcore.dask.read(dask.dataframe.from_pandas(frame, npartitions=2), label="y")
    rows = frame[["a", "b"]].to_dict("records")
    assert_same_data(spread, lrcore.Dataset.from_dicts(rows, frame.y))


def test_a_bag(client):
    rows = [{"good": 2}, {"bad": 1, "film": 0.5}, {}, {"film": 1, "good": 1}]
    labels, weights = ["yes", "no", "no", "yes"], [1, 2, 0, 0.5]
    bag = dask.bag.from_sequence(list(zip(rows, labels, weights, strict=True)), npartitions=2)
    local = lrcore.Dataset.from_dicts(rows, labels, weight=weights)
    assert_same_data(lrcore.dask.read(bag), local)
    with pytest.raises(lrcore.InputError, match=r"must be \(row, label\)"):
        lrcore.dask.read(bag.pluck(0))


def test_rows_that_are_tokenised_again_must_not_have_changed(client, shards):
    lines = [f"{row % 2}\tw{row % 3} and 映画" for row in range(20)]
    spread = lrcore.dask.read(*(paths := shards(lines, [10])))
    model = lrcore.LogisticRegression(features=lrcore.TextFeatures(ngrams=1))
    assert {"w0", "#映画"} <= set(lrcore.dask.fit(model, spread).weights)
    assert "w0_and" not in model.weights
    shards([*lines[:-1], "1\tanother text"], [10])
    with pytest.raises(lrcore.InputError, match="the rows changed") as caught:
        lrcore.dask.fit(model, spread)
    assert caught.value.path == str(paths[1])
