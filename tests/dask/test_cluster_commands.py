"""`--scheduler`, and what happens without a cluster."""

import json
import socket
import subprocess
import sys

import pytest

import lrcore
from lrcore.cli import cluster


def command(*arguments, cwd):
    words = [sys.executable, "-m", "lrcore", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd, check=False)


def test_train_predict_and_cv(client, reviews, shards, tmp_path):
    texts, labels = reviews(90)
    paths = shards([f"{y}\t{text}" for y, text in zip(labels, texts, strict=True)], [50])
    names, there = [path.name for path in paths], ["--scheduler", client.scheduler.address]
    settings = ["--weighting", "tfidf", "--ngrams", "1"]

    trained = command("train", *names, "-o", "m.lrc", *settings, *there, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert "90 rows: " in trained.stderr
    assert "part0.txt as " in trained.stderr

    scored = command("predict", "m.lrc", *names, "--labelled", *there, cwd=tmp_path)
    lrcore.load(tmp_path / "m.lrc").score_file(paths, tmp_path / "local.tsv", labelled=True)
    assert scored.stdout == (tmp_path / "local.tsv").read_text()

    options = ["--folds", "2", "--json", "--out", "results"]
    validated = command("cv", *names, *settings, *options, *there, cwd=tmp_path)
    data = lrcore.read(*paths, features=lrcore.TextFeatures(ngrams=1))
    local = lrcore.cross_validate(lrcore.LogisticRegression(weighting="tfidf"), data, folds=2)
    assert json.loads(validated.stdout)["mean"]["accuracy"] == local.mean.accuracy
    assert len((tmp_path / "results/predict.txt").read_text().splitlines()) == 90


def test_a_cluster_of_another_version(client, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    refusal = pytest.raises(lrcore.UsageError, match=r"has lrcore .*; install lrcore 99 there")
    with refusal, cluster.connected(client.scheduler.address):
        pass


def test_a_scheduler_that_does_not_answer():
    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        refusal = pytest.raises(lrcore.UsageError, match=f"no Dask scheduler answers at {address}")
        with refusal, cluster.connected(address):
            pass


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(lrcore.UsageError, match=r"lrcore\[dask\]"), cluster.connected("unused"):
        pass
