"""Which rows the filter keeps."""

import json
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pytest

import lrcore
from lrcore.api.base import state_of
from lrcore.api.estimator import estimator_of
from lrcore.score.filtering.top import GROUP, RANK, Chooser, find_cuts, histograms
from lrcore.storage.place import Place


def kept_ids(files, folder="kept"):
    return [json.loads(line)["id"] for line in b"".join(files(folder).values()).splitlines()]


def summary():
    return json.loads(Path("kept/_lrcore/summary.json").read_text())


def changed(model, **facts):
    return estimator_of(replace(state_of(model).model, **facts), threads=1)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_rows_that_predict_puts_past_the_cut(model, records, save, files, threads):
    save("big.jsonl", records * 40)  # several blocks
    save("small.jsonl", records)
    model.score_file("small.jsonl", "scores.jsonl")
    rows = map(json.loads, Path("scores.jsonl").read_text().splitlines())
    scores = np.array([row["probability"] for row in rows])
    cut = np.sort(scores)[400]
    model.save("model.lrc")
    loaded = lrcore.load("model.lrc", threads=threads)
    result = loaded.filter("*l.jsonl", "one", min_probability=cut)
    assert result == (600, 200, 0)
    loaded.filter("big.jsonl", "kept", min_probability=cut, rejected="others")
    assert files("kept") == {"big.jsonl": b"".join(compress(records, scores >= cut)) * 40}
    assert files("others") == {"big.jsonl": b"".join(compress(records, scores < cut)) * 40}


@pytest.mark.parametrize("label", ["good", "BAD"])
@pytest.mark.parametrize("least", [0.0, 0.55])
def test_by_default_the_model_decides(model, crawl, texts, files, label, least):
    strict = changed(model, threshold=0.4, min_probability=least)
    strict.filter(crawl, "kept", classes=label)
    expected = np.flatnonzero(strict.predict(texts) == label.lower()).tolist()
    assert kept_ids(files) == expected != []


@pytest.mark.parametrize(
    ("rule", "least", "most"),
    [
        ({"max_probability": 0.4}, 0, 0.4),
        ({"min_probability": 0.4, "max_probability": 0.6}, 0.4, 0.6),
        ({"min_probability": 0}, 0, 1),
    ],
)
def test_bounds(model, crawl, texts, files, rule, least, most):
    model.filter(crawl, "kept", **rule)
    scores = model.predict_proba(texts)[:, 1]
    assert kept_ids(files) == np.flatnonzero((scores >= least) & (scores <= most)).tolist() != []


@pytest.mark.parametrize("classes", ["de,nl", ["nl", "de", "de"]])
def test_the_score_of_several_classes_is_their_sum(languages, crawl, texts, files, classes):
    languages.filter(crawl, "kept", classes=classes)
    scores = languages.predict_proba(texts)[:, np.isin(languages.classes, ["de", "nl"])].sum(axis=1)
    assert kept_ids(files) == np.flatnonzero(scores > 0.5).tolist() != []
    assert summary()["classes"] == ["de", "nl"]


def test_several_labels(topics, crawl, texts, files):
    topics = changed(topics, threshold=(0.5, 0.3, 0.5))
    topics.filter(crawl, "kept", classes="w2")
    expected = [row for row, labels in enumerate(topics.predict(texts)) if "w2" in labels]
    assert kept_ids(files) == expected != []
    with pytest.raises(lrcore.UsageError, match="different thresholds"):
        topics.filter(crawl, "either", classes="w1,w2")
    topics.filter(crawl, "either", classes="w1,w2", min_probability=0.5)
    first, second, _ = topics.predict_proba(texts).T
    either = first + second - first * second
    assert kept_ids(files, "either") == np.flatnonzero(either >= 0.5).tolist() != []


@pytest.mark.parametrize(("top", "count"), [("10%", 60), (0.5, 300), ("100%", 600), ("0.01%", 0)])
def test_top_is_over_the_whole_corpus(model, texts, records, save, files, top, count):
    scores = model.predict_proba(texts)[:, 1]
    order = np.argsort(scores)
    save("crawl/low.jsonl", [records[row] for row in order[:400]])
    save("crawl/upper.jsonl", [records[row] for row in order[400:]])
    assert model.filter("crawl", "kept", top=top) == (600, count, 0)
    assert kept_ids(files) == order[600 - count :].tolist()
    assert np.count_nonzero(scores >= summary()["cut"]) == count
    assert not list(Path("kept/_lrcore/scores").iterdir())


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["yes", "no", "no"], "yes"),
        (["a", "b", "c"], "a"),
        (["a", "b", "c"], "a,c"),
        ([["a", "c"], ["b"], []], "a"),
        ([["a", "c"], ["b"], []], "a,c"),
    ],
)
@pytest.mark.parametrize(("word", "top"), [("up", 0.25), ("down", 0.75)])
def test_top_ranks_rows_whose_probabilities_round_alike(save, files, labels, classes, word, top):
    model = lrcore.LogisticRegression(weighting="count", features=lrcore.TextFeatures(1))
    model.fit(["up", "down", "aside"] * 20, labels * 20)
    lengths = np.random.default_rng(0).permutation(40) * 10 + 1000
    save("a.txt", [f"{word} ".encode() * length + b"\n" for length in lengths])
    with pytest.warns(lrcore.DataWarning, match="every row has the same score"):
        model.filter("a.txt", "kept", classes=classes, top=top)
    kept = sorted(len(line.split()) for line in files("kept")["a.txt"].splitlines())
    assert kept == (sorted(lengths)[30:] if word == "up" else sorted(lengths)[:30])


def test_top_with_a_bound(model, crawl, texts):
    scores = np.sort(model.predict_proba(texts)[:, 1])
    assert model.filter(crawl, "kept", top=0.5, max_probability=scores[-11]).kept == 290


def test_top_shares_out_equal_scores(model, save, files):
    for name in "ab":
        save(f"crawl/{name}.txt", b"w1 w2\n" * 500)
    save("crawl/c.txt", b"w59\n")
    with pytest.warns(lrcore.DataWarning, match="30.0% of them are kept"):
        assert model.filter("crawl", "kept", top="30%").kept == 300
    assert list(files("kept").values()) == [b"w1 w2\n" * 150] * 2 + [b""]


@pytest.mark.parametrize("share", [0.0004, 0.1, 0.5, 0.999])
@pytest.mark.parametrize("kind", ["even", "saturated", "close", "few values"])
def test_the_cut_against_sorting(tmp_path, share, kind):
    random = np.random.default_rng(0)
    scores = {
        "even": random.normal(0, 3, 200_000),
        "saturated": random.normal(0, 1000, 200_000),
        "close": -0.5 - random.integers(10**4, size=200_000) * 2.0**-53,
        "few values": random.choice([-1.0, -0.0, 0.0, np.inf], 200_000),
    }[kind]
    rows = np.zeros(len(scores), [(RANK, "<f8"), (GROUP, "<u8")])
    rows[RANK] = scores + 0.0
    rows[GROUP] = random.choice(
        np.array([0, 5, 2**63], np.uint64), len(rows), p=[0.9, 0.0999, 0.0001]
    )
    shards = dict(zip("abc", np.split(rows, [0, 150_000]), strict=True))
    for name, own in shards.items():
        np.append(own, np.array((np.nan, 5), rows.dtype)).tofile(tmp_path / name)

    def each_shard(bins, use):
        for name in reversed(shards):
            use(name, histograms(Place.of(tmp_path) / name, rows.dtype, bins))

    cuts = find_cuts(share, each_shard)
    chosen = np.concatenate([Chooser(cuts, name)(own)[0] for name, own in shards.items()])
    assert len(cuts) == 3
    for group in cuts:
        own, kept = scores[rows[GROUP] == group], chosen[rows[GROUP] == group]
        assert 0 <= kept.sum() - round(share * len(own)) <= len(own) / 1000
        assert own[kept].min(initial=np.inf) >= own[~kept].max(initial=-np.inf)


def test_a_corpus_that_means_nothing_to_the_model(model, save):
    save("a.txt", [b"unknown%d\n" % row for row in range(20)])
    with pytest.warns(lrcore.DataWarning, match="every row has the same score"):
        model.filter("a.txt", "kept")


def test_the_summary(model, crawl, texts):
    result = model.filter(crawl, "kept", min_probability=0.6)
    scores, lengths = model.predict_proba(texts)[:, 1], np.array(list(map(len, texts)))
    found = summary()
    assert (found["rows"], found["kept"], found["skipped"], found["cut"]) == (*result, 0.6)
    assert found["shards"]["more/c.jsonl"]["kept"] == np.count_nonzero(scores[400:] >= 0.6)
    bins = found["histogram"]
    assert bins["rows"] == np.histogram(scores, bins["edges"])[0].tolist()
    assert sum(band["rows"] for band in found["by_length"]) == 600
    for band in found["by_length"]:
        inside = scores[(lengths >= band["min_bytes"]) & (lengths <= band["max_bytes"])]
        assert band["kept_share"] == pytest.approx(np.mean(inside >= 0.6))
        assert band["mean_score"] == pytest.approx(inside.mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say with --class"),
        ({"classes": "de,xx"}, 'no class "xx"'),
        ({"classes": "de", "min_probability": 90}, "from 0 to 1"),
        ({"classes": "de", "max_probability": np.nan}, "from 0 to 1"),
        ({"classes": "de", "min_probability": 0.6, "max_probability": 0.5}, "no row would be"),
        *(({"classes": "de", "top": top}, "share of the rows") for top in (10, "1", "0%", "x")),
        ({"classes": "de", "on_error": "ignore"}, "on_error"),
        ({"classes": "de", "format": "xml"}, "unknown format"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_at_once(languages, crawl, options, message):
    with pytest.raises(lrcore.UsageError, match=message):
        languages.filter(crawl, "kept", **options)
    assert not Path("kept").exists()
