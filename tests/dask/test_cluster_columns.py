"""A cluster reads, fits and scores several columns as one machine does."""

import numpy as np
import pandas as pd
import pytest

from lrcore.api.base import state_of

dd = pytest.importorskip("dask.dataframe")

import lrcore  # noqa: E402
import lrcore.dask  # noqa: E402

COLUMNS = {"text": "title,body", "category": "shop", "number": "price"}


def test_several_columns(client, reviews, tmp_path):
    classes = ("a", "b", "c")
    (titles, labels), rng = reviews(200, classes), np.random.RandomState(0)
    hint = np.array([classes.index(label) for label in labels]) + rng.normal(size=(2, 200))
    cells = {"title": titles, "body": titles[::-1], "shop": hint[0].round(), "price": 9 ** hint[1]}
    rows = pd.DataFrame({**cells, "label": labels})
    rows[:70].to_csv(tmp_path / "a.csv")
    rows[70:].iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    paths, frame = [tmp_path / "a.csv", tmp_path / "b.parquet"], dd.from_pandas(rows, 2)

    local = lrcore.LogisticRegression(100, tol=1e-14).fit(lrcore.read(*paths, **COLUMNS))
    data, from_frame = (lrcore.dask.read(*s, label="label", **COLUMNS) for s in (paths, [frame]))
    assert from_frame.features == data.features == local.features
    assert set(from_frame.rows.header.vocabulary) == set(data.rows.header.vocabulary)
    spread = lrcore.dask.fit(lrcore.LogisticRegression(100, tol=1e-14), data)
    assert state_of(spread).model.schema.curves == state_of(local).model.schema.curves
    np.testing.assert_allclose(spread.predict_proba(rows), local.predict_proba(rows), atol=1e-6)
    assert np.array_equal(
        lrcore.dask.predict_proba(local, frame).compute(), local.predict_proba(rows)
    )
    lrcore.dask.score_file(local, paths, tmp_path / "cluster.tsv")
    local.score_file(paths, tmp_path / "local.tsv")
    assert (tmp_path / "cluster.tsv").read_bytes() == (tmp_path / "local.tsv").read_bytes()

    rows.drop(columns="body").to_csv(paths[0])
    with pytest.raises(lrcore.InputError, match=r'a\.csv: .*no column "body"'):
        lrcore.dask.read(*paths, **COLUMNS)
