import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from lrcore.core.errors import InputError, UsageError
from lrcore.data.dataset import Dataset
from lrcore.data.feature_files import write_features
from lrcore.data.reading import Reading, read
from lrcore.targets.classes import MOST_CLASSES, encode_labels
from lrcore.targets.task import SeveralLabels

TEXTS = ["warm soup", "kind staff", "no view", "warm welcome"]
LISTS = [["food"], ["food", "staff"], [], ["mood", "staff"]]
MASK = [[1, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 1]]
NAMES = ("food", "mood", "staff")
ROWS = list(zip(TEXTS, LISTS, strict=True))


def marks(labels):
    return " ".join(f"__label__{label}" for label in labels)


def lines(spell, header=""):
    return header + "".join(spell(text, labels) + "\n" for text, labels in ROWS)


def ticks(labels, yes="1", no="0"):
    return ",".join(yes if name in labels else no for name in NAMES)


SPLIT = {"multi_label": True}
FILES = {
    "first.txt": (lines(lambda t, y: f"{marks(y)} {t}"), {}),
    "last.txt": (lines(lambda t, y: f"{t} {marks(y)}"), {}),
    "middle.txt": (lines(lambda t, y: t.replace(" ", f"\t{marks(y)} ")), {}),
    "around.txt": (lines(lambda t, y: f"{marks(y[:1])} {t} {marks(y[1:])}"), {}),
    "lists.jsonl": (lines(lambda t, y: json.dumps({"text": t, "labels": y})), {}),
    "cells.jsonl": (lines(lambda t, y: json.dumps({"text": t, "label": ",".join(y)})), SPLIT),
    "cells.csv": (lines(lambda t, y: f'{t},"{", ".join(y)}"', "text,label\n"), SPLIT),
    "pandas.csv": (lines(lambda t, y: f'{t},"{y}"', "text,label\n"), SPLIT),
    "numpy.csv": (lines(lambda t, y: f"{t},{np.array(y)}", "text,label\n"), SPLIT),
    "words.txt": (lines(lambda t, y: f"{','.join(y) or ','} {t}"), SPLIT),
    "ticks.csv": (
        lines(lambda t, y: f"{t},{ticks(y)}", "text,food,mood,staff\n"),
        {"label": "food,mood,staff"},
    ),
    "truths.csv": (
        lines(lambda t, y: f"{t},{ticks(y, 'True', '')}", "body,food,mood,staff\n"),
        {"label": [2, 3, 4]},
    ),
}


def check(data):
    assert data.task == SeveralLabels(NAMES)
    assert (data.codes.dtype, data.codes.tolist(), data.labels) == (np.bool_, MASK, LISTS)
    assert [text.split() for text in data.texts(range(4))] == [text.split() for text in TEXTS]


@pytest.mark.parametrize("name", FILES)
def test_every_reader_gives_the_same_rows_and_so_do_its_fold_files(save, name):
    content, options = FILES[name]
    path = save(content, name)
    check(read(path, **options))
    own = Reading(path, **options).records()
    check(read(save(own.header + b"".join(own.rows), "fold" + own.suffix), **options))


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_parquet_lists(tmp_path, kind):
    table = pa.table({"text": TEXTS, "labels": pa.array(LISTS, kind(pa.string()))})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=3)
    check(read(tmp_path / "a.parquet"))


def test_svmlight_lists_agree_with_scikit_learn(save):
    path = save("1,3 1:1\n 2:1\n3 1:2\n3,1 2:1\n")
    theirs = load_svmlight_file(str(path), multilabel=True)[1]
    assert [tuple(map(float, row)) for row in read(path, multi_label=True).labels] == theirs


def test_a_string_that_looks_like_a_list_is_one_class(save):
    path = save('{"text": "a", "label": "[x]"}\n{"text": "b", "label": 2}\n', "a.jsonl")
    assert read(path).labels == ["[x]", "2"]


def test_a_repeated_fasttext_label_is_one_class(save):
    assert read(save("__label__a x __label__a\n__label__b y\n")).labels == ["a", "b"]


def test_a_mark_inside_a_word_is_text(save):
    data = read(save("__label__a my__label__b\n\ufeff__label__b y\n"))
    assert (data.labels, data.texts([0])) == (["a", "b"], ["my__label__b"])


def test_columns_keep_their_order_and_must_hold_0_or_1(save):
    path = save("text,z,a,never\nx,1,0,0\ny,1,1,0\n", "a.csv")
    assert read(path, label="z,a,never").classes == ("z", "a", "never")
    with pytest.raises(InputError, match=r'b.csv:3: "a" is "2"'):
        read(save("text,z,a\nx,1,0\ny,1,2\n", "b.csv"), label="z,a")
    assert read(save('text,"z,a"\nx,p\ny,q\n', "c.csv"), label="z,a").classes == ("p", "q")


@pytest.mark.parametrize(
    "y",
    [
        LISTS,
        [set(labels) for labels in LISTS],
        [tuple(labels) or None for labels in LISTS],
        pd.Series(LISTS),
        pl.Series(LISTS),
        pa.array(LISTS),
        pd.DataFrame(MASK, columns=NAMES),
        pl.DataFrame(MASK, schema=NAMES, orient="row"),
    ],
    ids=lambda y: type(y).__name__,
)
def test_labels_in_memory(y):
    check(Dataset.from_texts(TEXTS, y))


@pytest.mark.parametrize("wrap", [list, np.array, sparse.csr_array, lambda m: np.array(m, bool)])
def test_a_matrix_of_0_and_1_numbers_its_labels(wrap):
    codes, task = encode_labels(wrap([[*row, 0] for row in MASK]))
    assert (codes[:, :3].tolist(), task) == (MASK, SeveralLabels((0, 1, 2, 3)))


def test_lists_of_numbers_are_labels_and_bad_ones_name_their_row():
    assert encode_labels([[0, 1], [1], [7, 0]])[1].classes == (0, 1, 7)
    with pytest.raises(InputError, match=r"row 1: .*only 0 and 1"):
        encode_labels(np.array([[0, 1], [2, 0]]))
    with pytest.raises(InputError, match=r"row 1: .*not a string"):
        encode_labels([["a"], ["b", float("nan")]])
    with pytest.raises(InputError, match="no row has a label"):
        encode_labels([[], []])
    with pytest.raises(InputError, match=r'row 3: .*"mood" is not one of'):
        encode_labels(LISTS, classes=["food", "staff"])
    with pytest.raises(UsageError, match="--positive"):
        encode_labels(LISTS, positive="food")


@pytest.mark.parametrize("wrap", [int, lambda label: [label]])
def test_the_class_limit(wrap):
    labels = [wrap(label) for label in range(MOST_CLASSES)] * 2
    assert len(encode_labels(labels)[1].classes) == MOST_CLASSES
    with pytest.raises(InputError, match=r"10,001 different labels.*limit is 10,000"):
        encode_labels([*labels, wrap(-1)])


@pytest.mark.parametrize("format", ["pairs", "svmlight"])
def test_feature_files_keep_every_label(tmp_path, format):
    write_features(Dataset.from_texts([*TEXTS, ""], [*LISTS, []]), tmp_path / "f.txt", format)
    assert read(tmp_path / "f.txt", multi_label=True).codes.tolist() == [*MASK, [0, 0, 0]]


def test_other_separators_are_refused(save):
    with pytest.raises(InputError, match=r'a.csv:3: only commas .* "a\|b" would be one'):
        read(save("text,label\nx,a\ny,a|b\n", "a.csv"), multi_label=True)
