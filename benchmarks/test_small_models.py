"""Models of one megabyte: what they lose, how fast they score, and how soon."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.corpora import labelled
from benchmarks.harness.cache import CORPORA, cached_file, scaled
from benchmarks.harness.timing import Side
from benchmarks.peers import scorers
from benchmarks.peers.quantized import fasttext_file
from benchmarks.test_scoring import scoring
from benchmarks.workloads import reviews, sentences, tokenised

SECTION = "Small models"
SIZE = 10**6
needs_corpora = pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA")


def rows_of(corpus: str, part: str):
    return reviews(part) if corpus == "IMDB" else labelled(corpus, part)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    """model_file(corpus, max_size) is the file of lrcore's default model."""

    @cache
    def train(corpus: str, max_size: int | None = SIZE):
        path = tmp_path_factory.mktemp("model") / "model.lrc"
        lrcore.LogisticRegression(max_size=max_size).fit(*rows_of(corpus, "train")).save(path)
        assert path.stat().st_size <= (max_size or np.inf)
        return path

    return train


def wrong_and_loss(path, corpus: str) -> tuple[float, float]:
    model, (texts, truth) = lrcore.load(path), rows_of(corpus, "test")
    chances, codes = model.predict_proba(texts), [*map(list(model.classes).index, truth)]
    losses = -np.log(chances[np.arange(len(codes)), codes])
    return float(np.mean(chances.argmax(axis=1) != codes)), float(losses.mean())


@needs_corpora
@pytest.mark.parametrize(("corpus", "points"), [("IMDB", 0.3), ("banking77", 0.5)])
def test_beside_the_full_model(record, model_file, corpus, points):
    wrong, loss = wrong_and_loss(model_file(corpus), corpus)
    full_wrong, full_loss = wrong_and_loss(model_file(corpus, None), corpus)
    full = f"the full model, of {files.megabytes(model_file(corpus, None)):.0f} MB"
    allowed = f"{full}, plus {points} points", full_wrong + points / 100
    record(f"{corpus} at 1 MB, test rows", wrong, *allowed, 1, "wrong")
    record(f"{corpus} at 1 MB, log loss", loss, full, full_loss, 0.953, "nats")


@needs_corpora
@pytest.mark.parametrize("corpus", ["IMDB", "banking77"])
def test_beside_quantize(record, model_file, corpus):
    path = fasttext_file(corpus, *rows_of(corpus, "train"), SIZE)
    texts, truth = rows_of(corpus, "test")
    answers, _ = (
        pytest.importorskip("fasttext").load_model(str(path)).predict([*map(tokenised, texts)])
    )
    theirs = np.mean([best != f"__label__{y}" for (best,), y in zip(answers, truth, strict=True)])
    wrong, _ = wrong_and_loss(model_file(corpus, min(SIZE, path.stat().st_size)), corpus)
    against = f"fastText's quantize, of {files.megabytes(path):.2f} MB"
    record(f"{corpus}, no larger than fastText", wrong, against, float(theirs), 1, "wrong")


@pytest.mark.parametrize(("length", "targets"), [("long", (4.5, 10)), ("short", (10, None))])
def test_scoring(race, record, model_file, tmp_path, length, targets):
    # Vowpal Wabbit parses on one thread and scores on another. fastText predicts on one.
    model, source, output = model_file("IMDB"), files.text_file(length, 1000), tmp_path / "out.tsv"
    two, others = race(
        scoring(model, source, output),
        {
            "one": scoring(model, source, output, threads=1),
            "vw": scorers.vowpal_wabbit(length, output),
            "fastText": scorers.fasttext(length, output),
        },
    )
    output.unlink()
    work = f"{length} texts, 1 MB model"
    record(f"{work}, two threads", two, "Vowpal Wabbit", others["vw"], targets[0], "s/MB")
    record(f"{work}, one thread", others["one"], "fastText", others["fastText"], targets[1], "s/MB")


@needs_corpora
def test_scoring_several_labels(race, record, model_file, tmp_path):
    path, output = fasttext_file("goemotions", *rows_of("goemotions", "train")), tmp_path / "o.tsv"
    peer = pytest.importorskip("fasttext").load_model(str(path))
    texts = [" ".join(text.split()) for text in rows_of("goemotions", "test").texts]
    copies = scaled(200)
    source = cached_file("goemotions.txt", lambda new: files.write_lines(new, texts * copies))
    tokens = [*map(tokenised, texts)] * 10

    def score_with_peer() -> None:
        labels, _ = peer.predict(tokens, k=-1, threshold=0.5)
        files.write_lines(output, map(",".join, labels))

    ours, others = race(
        scoring(model_file("goemotions"), source, output, threads=1),
        {"peer": Side(score_with_peer, files.megabytes(source) * 10 / copies)},
    )
    work = "goemotions' 28 labels, 1 MB model, one thread"
    record(work, ours, "fastText", others["peer"], None, "s/MB")


def test_start_up(race, record, model_file):
    def python(*arguments: object) -> Side:
        command, line = [sys.executable, *map(str, arguments)], sentences()[0].encode()
        return Side(lambda: subprocess.run(command, input=line, capture_output=True, check=True))

    ours, others = race(
        python("-m", "lrcore", "predict", model_file("IMDB")),
        {"numpy": python("-c", "import numpy")},
    )
    record("lrcore predict of one line, 1 MB model", ours, "import numpy", others["numpy"], 0.5)
