"""A cluster holds rows out by group, by time and for validation as one machine does."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

import lrcore
from lrcore import LogisticRegression

dd = pytest.importorskip("dask.dataframe")

import lrcore.dask  # noqa: E402

SETTINGS = {"penalty": 30, "tol": 1e-14, "features": lrcore.TextFeatures(1)}
COLUMNS = {"text": "text", "label": "label", "features": SETTINGS["features"]}


@pytest.fixture
def table(client, reviews, tmp_path):
    """The rows, and two files of them. Only the second shows that a date starts with its day."""
    texts, labels = reviews(240)
    days = [date(2024, 1 + n % 12, 1 + (n % 11 if n < 100 else n % 28)) for n in range(240)]
    rows = pd.DataFrame({"text": texts, "label": labels, "id": [f"r{n}" for n in range(240)]})
    rows["author"] = [f"a{n * 7 % 60}" for n in range(240)]
    rows["day"] = [f"{day:%d/%m/%Y}" for day in days]
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    rows[:100].to_csv(paths[0], index=False)
    rows[100:].to_csv(paths[1], index=False)
    return rows, paths


@pytest.mark.parametrize(
    "sides",
    [{"group": "author"}, {"time": "day"}, {"group": "author", "time": "day"}],
    ids="-".join,
)
def test_groups_and_times(table, sides):
    (rows, paths), model = table, LogisticRegression(**SETTINGS)
    local = lrcore.cross_validate(model, lrcore.read(*paths, **COLUMNS, **sides), folds=2)
    spread = lrcore.dask.cross_validate(
        model, lrcore.dask.read(*paths, **COLUMNS, **sides), folds=2
    )
    assert spread.description == local.description
    for ours, theirs in zip(spread.folds, local.folds, strict=True):
        assert ours.metrics.rows == theirs.metrics.rows
        assert ours.metrics.log_loss == pytest.approx(theirs.metrics.log_loss, abs=1e-5)

    frame = lrcore.dask.read(dd.from_pandas(rows, 3), **COLUMNS, **sides)
    plain = LogisticRegression(weighting="count", **SETTINGS)
    found = lrcore.dask.cross_validate(plain, frame, folds=2)
    assert [fold.metrics.rows for fold in found.folds] == [len(fold.rows) for fold in local.folds]


def test_a_bad_time_is_blamed_on_its_own_file_and_line(table):
    rows, paths = table
    rows[100:].assign(day=["1/1/2024", "soon"] * 70).to_csv(paths[1], index=False)
    with pytest.raises(lrcore.InputError, match=r'b\.csv:3: the time "soon"'):
        lrcore.dask.read(*paths, **COLUMNS, time="day")


def test_validation_rows(table, reviews, tmp_path):
    (_, paths), (texts, labels) = table, reviews(300)
    valid = texts[240:], labels[240:]
    pd.DataFrame({"text": valid[0], "label": valid[1]}).to_csv(tmp_path / "valid.csv")
    settings = SETTINGS | {"penalty": [3, 30], "threshold": "f1", "weighting": "tfidf"}
    local = LogisticRegression(**settings).fit(lrcore.read(*paths, **COLUMNS), valid=valid)
    data = lrcore.dask.read(*paths, **COLUMNS)
    for given in (valid, lrcore.dask.read(tmp_path / "valid.csv")):
        spread = lrcore.dask.fit(LogisticRegression(**settings), data, valid=given)
        assert (spread.penalty, spread.threshold) == pytest.approx((local.penalty, local.threshold))
        np.testing.assert_allclose(
            spread.predict_proba(texts), local.predict_proba(texts), atol=1e-6
        )


def test_the_commands_take_these_options(client, table, tmp_path):
    def run(line, *more):
        words = [sys.executable, "-m", "lrcore", *line.split(), "--weighting", "tfidf", *more]
        done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    there = "--scheduler", client.scheduler.address
    trained = run("train a.csv --valid b.csv --penalty 1 -o m.lrc --json", *there)
    assert json.loads(trained)["held_out"]["rows"] == 140
    line = "cv a.csv b.csv --group author --time day --folds 2 --keep id,author"
    run(line, "--out", "here")
    run(line, "--out", "there", *there)
    for file in ("predict.txt", "predict1.txt"):
        ours, theirs = (pd.read_table(tmp_path / name / file) for name in ("there", "here"))
        assert list(ours)[:3] == ["id", "author", "truth"]
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-2)
