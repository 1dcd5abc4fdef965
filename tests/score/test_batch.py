import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import lrcore
from lrcore.data.raw_rows import text_rows

TEXTS = ["a good film", None, "très bad", "", "a good film"] * 30
COLUMNS = {
    "list": list,
    "iterator": iter,
    "numpy": lambda texts: np.array(texts, object),
    "pandas": lambda texts: pd.Series(texts, dtype=object),
    "pandas arrow": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "pandas category": lambda texts: pd.Series(texts, dtype="category"),
    "pandas frame": lambda texts: pd.DataFrame({"text": texts}),
    "polars": pl.Series,
    "polars category": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow slice": lambda texts: pa.array(["x", *texts], pa.large_string())[1:],
    "arrow chunks": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "arrow dictionary": lambda texts: pa.array(texts).dictionary_encode(),
}
NUMBERS = np.array([[1.0, 0, 2], [0, 3, 1], [2, 0, 0], [0, 1, 1]])


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression(threads=2).fit(["good film", "bad film"] * 4, [1, 0] * 4)


@pytest.fixture(scope="module")
def numeric():
    return lrcore.LogisticRegression().fit(NUMBERS, [1, 0, 1, 0])


@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_of_text_with_some_missing(model, kind):
    times = 1 + 3_000_000 // sum(16 + len(text or "") for text in TEXTS)  # for several pieces
    expected = [model.hypothesis(text or "") for text in TEXTS] * times
    found = model.predict_proba(COLUMNS[kind](TEXTS * times))[:, 1]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_an_arrow_column_is_not_copied():
    array = pa.array(["good", "bad"])
    (piece,) = text_rows(array).jobs(lambda cells: cells.texts[0])
    assert np.shares_memory(
        np.frombuffer(piece().data, np.uint8), np.frombuffer(array.buffers()[2], np.uint8)
    )


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array, pd.DataFrame]
)
def test_matrices(numeric, form):
    weights = [numeric.weights[name] for name in "012"]
    assert numeric.margins(form(NUMBERS)) == pytest.approx(NUMBERS @ weights + numeric.bias)


def test_only_a_sparse_matrix_may_be_narrower_than_the_model(numeric):
    narrow = sparse.csr_matrix(NUMBERS[:, :2])
    assert numeric.margins(narrow) == pytest.approx(numeric.margins(NUMBERS * [1, 1, 0]))
    with pytest.raises(lrcore.InputError, match="2 columns"):
        numeric.margins(NUMBERS[:, :2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.ndarray.tolist])
def test_a_model_remembers_how_many_dense_columns_it_had(form, tmp_path):
    # The model has no feature for the last column, so its names cannot tell.
    rows = np.array([[1.0, 0, 0], [0, 1, 0], [2, 0, 0], [0, 2, 0]])
    lrcore.LogisticRegression(penalty=1).fit(rows, [0, 1, 0, 1]).save(tmp_path / "m.lrc")
    model = lrcore.load(tmp_path / "m.lrc")
    assert model.predict(form(rows)).tolist() == [0, 1, 0, 1]
    with pytest.raises(lrcore.InputError, match="4 columns, but the model was trained on 3"):
        model.predict(form(np.ones((2, 4))))
    with pytest.raises(lrcore.InputError, match="2 columns, but the model was trained on 3"):
        model.predict(rows[:, :2])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("one text", "put it in a list"),
        (["good", 3], "row 1"),
        ([b"good"], "decode"),
        ([{"good": 1}, {"bad": "x"}], "row 1"),
        (NUMBERS, "names of the model's features"),
        (pa.array([1, 2]), "column of texts"),
        (pd.DataFrame({"id": [1], "text": ["good"]}), "its one column"),
    ],
)
def test_rows_of_the_wrong_kind_are_named(model, rows, cause):
    with pytest.raises(lrcore.InputError, match=cause):
        model.predict_proba(rows)


def test_no_rows(model):
    assert model.predict_proba([]).shape == (0, 2)
