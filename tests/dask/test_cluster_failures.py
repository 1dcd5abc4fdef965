"""Workers die, and the answer is the same, byte for byte."""

import itertools
import os

import numpy as np
import pytest

pytest.importorskip("distributed")

import dask.bag
import psutil

import lrcore
import lrcore.dask
from lrcore.solvers.rounds import _Rounds
from lrcore.solvers.summed import SummedLoss


def kill_a_holder(client, data):
    """Kill a worker that holds some of the rows."""
    holder = client.who_has(data.rows.shards.items[:1])[data.rows.shards.items[0].key][0]
    psutil.Process(client.run(os.getpid, workers=[holder])[holder]).kill()


def test_a_death_during_a_fit(own_client, reviews, shards, monkeypatch):
    texts, labels = reviews(400)
    paths = shards([f"{y}\t{text}" for y, text in zip(labels, texts, strict=True)], [100] * 3)
    data = lrcore.dask.read(*paths, features=lrcore.TextFeatures(ngrams=1))
    settings = {"weighting": "tfidf", "class_weight": "balanced"}
    calm = lrcore.dask.fit(lrcore.LogisticRegression(**settings), data)

    trips, hessian_times = itertools.count(1), SummedLoss.hessian_times

    def interrupted(*arguments):
        if next(trips) == 3:
            kill_a_holder(own_client, data)
        return hessian_times(*arguments)

    monkeypatch.setattr(SummedLoss, "hessian_times", interrupted)
    shaken = lrcore.dask.fit(lrcore.LogisticRegression(**settings), data)
    assert next(trips) > 4
    assert shaken.report == calm.report
    assert (dict(shaken.weights), shaken.bias) == (dict(calm.weights), calm.bias)


def test_rows_that_changed_before_they_were_read_again(own_client, shards):
    paths = shards(["1 good 1", "0 bad 1"] * 2, [2])
    data = lrcore.dask.read(*paths)
    data.rows.shards.gather()
    for path in paths:
        path.write_text("1 bad 1\n0 good 1\n")
    for pid in own_client.run(os.getpid).values():
        psutil.Process(pid).kill()
    with pytest.raises(lrcore.InputError, match=r"part\d\.txt: the rows changed"):
        lrcore.dask.fit(lrcore.LogisticRegression(), data)


@pytest.mark.parametrize("kind", ["files", "bag"])
def test_a_death_during_scoring(own_client, reviews, shards, tmp_path, kind):
    fuse, own_pid = tmp_path / "fuse", os.getpid()

    def tokenizer(text):
        if text == "the end" and os.getpid() != own_pid and fuse.exists():
            fuse.unlink()
            psutil.Process().kill()
        return text.split()

    texts, labels = reviews(300)
    features = lrcore.TextFeatures(tokenizer=tokenizer)
    model = lrcore.LogisticRegression(features=features).fit(texts, labels)
    texts[170] = "the end"
    fuse.touch()
    if kind == "files":
        paths = shards(texts, [25] * 11)
        assert lrcore.dask.score_file(model, paths, tmp_path / "ours.tsv") == (300, 0)
        model.score_file(paths, tmp_path / "theirs.tsv")
        assert (tmp_path / "ours.tsv").read_bytes() == (tmp_path / "theirs.tsv").read_bytes()
    else:
        chances = lrcore.dask.predict_proba(model, dask.bag.from_sequence(texts, npartitions=12))
        np.testing.assert_array_equal(chances.compute(), model.predict_proba(texts))
    assert not fuse.exists()


def test_without_a_client():
    with pytest.raises(lrcore.UsageError, match=r"lrcore\.dask needs a cluster"):
        lrcore.dask.read("rows.txt")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_death_between_rounds(own_client, corpus, shards, monkeypatch, n_classes):
    monkeypatch.setattr("lrcore.solvers.mixed._ENTRIES_A_FEATURE", 0.1)
    lines = [f"{code}\t{text}" for text, code in zip(*corpus(1200, n_classes), strict=True)]
    data = lrcore.dask.read(*shards(lines, [400, 400]))
    calm = lrcore.dask.fit(lrcore.LogisticRegression(), data)

    rounds, take_round = itertools.count(1), _Rounds._round

    def interrupted(self, *arguments):
        if next(rounds) == 5:
            holders = own_client.who_has(self._parts.items).values()
            (holder, *_), _ = holders
            psutil.Process(own_client.run(os.getpid, workers=[holder])[holder]).kill()
        return take_round(self, *arguments)

    monkeypatch.setattr(_Rounds, "_round", interrupted)
    shaken = lrcore.dask.fit(lrcore.LogisticRegression(), data)
    assert next(rounds) > 6
    assert shaken.report == calm.report
    assert shaken.report.solver == "dual"
    assert (dict(shaken.weights), shaken.bias) == (dict(calm.weights), calm.bias)
