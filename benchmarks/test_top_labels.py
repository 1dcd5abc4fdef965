"""Writing each text's three likeliest of Banking77's intents, file to file."""

from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.corpora import labelled
from benchmarks.harness.cache import CORPORA, cached_file, scaled
from benchmarks.harness.timing import Side
from benchmarks.peers.classifiers import FAST_TEXT
from benchmarks.workloads import tokenised

SECTION = "Scoring"
pytestmark = pytest.mark.skipif(not CORPORA, reason="needs Banking77: set LRCORE_DATA")


def repeated(n_rows: int) -> Path:
    lines = (" ".join(text.split()) for text in labelled("banking77", "test").texts)
    texts = islice(cycle(lines), scaled(n_rows))
    return cached_file(f"intents-{n_rows}.txt", lambda path: files.write_lines(path, texts))


def test_top_three(race, record, tmp_path):
    pytest.importorskip("fasttext")
    training, (texts, truth) = labelled("banking77", "train"), labelled("banking77", "test")
    model, output = tmp_path / "intents.lrc", tmp_path / "top.tsv"
    lrcore.LogisticRegression().fit(*training).save(model)
    peer = FAST_TEXT["banking77"]().fit(*training)
    assert lrcore.load(model).score(texts, truth) >= np.mean(np.array(peer.predict(texts)) == truth)

    # fastText is spared the reading and the tokenising, and the opening of its model.
    small, large = repeated(50_000), repeated(1_000_000)
    tokens = [*map(tokenised, small.read_text("utf-8").splitlines())]

    def score_with_peer() -> None:
        labels, chances = peer._model.predict(tokens, k=3)
        line = "{}\t{:.6f}\t{}\t{:.6f}\t{}\t{:.6f}".format
        rows = zip(labels, np.array(chances).tolist(), strict=True)
        files.write_lines(output, (line(a, p, b, q, c, r) for (a, b, c), (p, q, r) in rows))

    def ours(threads: int) -> Side:
        def score() -> None:
            lrcore.load(model, threads=threads).score_file(large, output, top=3, digits=6)

        return Side(score, files.megabytes(large))

    one, others = race(
        ours(1), {"two": ours(2), "peer": Side(score_with_peer, files.megabytes(small))}
    )
    work = "Banking77's texts with --top 3"
    record(f"{work}, one thread", one, "fastText", others["peer"], 8, "s/MB")
    record(f"{work}, two threads", others["two"], "fastText on one", others["peer"], None, "s/MB")
