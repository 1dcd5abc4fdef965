"""A Regression on a cluster, against one on this machine."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lrcore
from lrcore import Regression

pytest.importorskip("distributed")
import dask.bag
import dask.dataframe

import lrcore.dask

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture
def paths(rated, shards):
    rows = zip(*rated(300), strict=True)
    return shards([f"{text},{y:.2f}" for text, y in rows], [140, 0], ".csv", "text,score\n")


def test_fitting_and_scoring(paths, rated, tmp_path):
    model = lrcore.dask.fit(Regression(tol=1e-10), lrcore.dask.read(*paths, target="score"))
    local, (texts, _) = Regression(tol=1e-10).fit(lrcore.read(*paths, target="score")), rated(50, 2)
    assert_allclose(model.predict(texts), local.predict(texts), atol=1e-3)
    series = dask.dataframe.from_pandas(pd.Series(texts), 2)
    assert lrcore.dask.predict(model, series).compute().tolist() == model.predict(texts).tolist()
    lrcore.dask.score_file(model, paths, tmp_path / "there.txt", labelled=True)
    model.score_file(paths, tmp_path / "here.txt", labelled=True)
    assert (tmp_path / "there.txt").read_bytes() == (tmp_path / "here.txt").read_bytes()
    assert lrcore.dask.filter(model, paths, tmp_path / "kept", top="10%").kept == 30


def test_cross_validation(paths, tmp_path):
    model = Regression(weighting="binary", tol=1e-10)
    result = lrcore.dask.cross_validate(model, lrcore.dask.read(*paths, target="score"), folds=3)
    local = lrcore.cross_validate(model, lrcore.read(*paths, target="score"), folds=3)
    assert result.mean.to_dict() == pytest.approx(local.mean.to_dict(), abs=1e-3)
    result.write(tmp_path / "results")
    written = np.loadtxt(tmp_path / "results" / "predict.txt", skiprows=1)
    assert_allclose(written.T, [local.truth, local.predicted], atol=0.01)


def test_dataframes_and_bags(rated):
    texts, targets = rated(90)
    frame = dask.dataframe.from_pandas(pd.DataFrame({"text": texts, "score": targets}), 3)
    bag = dask.bag.from_sequence(zip(texts, targets, strict=True), npartitions=3)
    for data in (lrcore.dask.read(frame, target="score"), lrcore.dask.read(bag, target=2)):
        assert data.rows.truth().tolist() == targets.tolist()
        with pytest.raises(lrcore.UsageError, match=r"lrcore\.Regression"):
            lrcore.dask.fit(lrcore.LogisticRegression(), data)


def test_a_missing_target_names_its_file_and_line(shards):
    paths = shards(["a b,1", "c d,2", "e f,"], [1], ".csv", "text,score\n")
    with pytest.raises(lrcore.InputError, match=r"part1\.csv:3: this row has no target"):
        lrcore.dask.read(*paths, target="score")
