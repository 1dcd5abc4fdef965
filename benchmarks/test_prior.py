"""A model with a prior, beside the neural embeddings that it stands in for."""

import subprocess
import sys
from pathlib import Path

import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.timing import Side
from benchmarks.workloads import sentences

minilm = pytest.importorskip("benchmarks.peers.minilm")

SECTION = "Few labels"
SOURCES = ("distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture
def few_rows(tmp_path):
    """200 short texts. Those of the first half of the corpus are the positive ones."""
    texts = sentences()
    rows = range(0, len(texts), len(texts) // 200)[:200]
    lines = (f"{int(2 * row < len(texts))} {texts[row]}" for row in rows)
    files.write_lines(tmp_path / "few.txt", lines)
    return tmp_path / "few.txt"


def command(*arguments) -> Side:
    return Side(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    )


@pytest.mark.parametrize("source", SOURCES)
def test_fitting(source, few_rows, race, record, tmp_path):
    peer = command(minilm.__file__, few_rows, tmp_path / "head.joblib")
    peer.run()  # It may have to download its model.
    train = ["train", few_rows, "-o", tmp_path / "m.lrc", "--prior", source, "--threads", "2"]
    ours, others = race(command("-m", "lrcore", *train), {"peer": peer})
    work = f"lrcore train on 200 rows with {Path(source).name}, two cores"
    record(work, ours, "MiniLM with logistic regression", others["peer"], 1)


def test_scoring(few_rows, race, record, tmp_path):
    data = lrcore.read(few_rows)
    model = lrcore.LogisticRegression(prior=SOURCES[0], threads=2).fit(data)
    # A plain model of as many features, from as many short texts as that takes.
    texts, count = sentences(), 200
    while len(lrcore.Dataset.from_texts(texts[:count], [0, 1] * (count // 2)).vocabulary) < len(
        model.weights
    ):
        count += 100
    plain = lrcore.LogisticRegression(threads=2).fit(texts[:count], [0, 1] * (count // 2))

    source = files.text_file("short", 256)

    def scoring(model) -> Side:
        return Side(lambda: model.score_file(source, tmp_path / "out.tsv"), files.megabytes(source))

    network, sample = minilm.MiniLM(), texts[:1000]
    head = minilm.head().fit(network.embed(texts[:200]), [0, 1] * 100)
    size = sum(len(text.encode()) + 1 for text in sample) / 1e6
    neural = Side(lambda: head.predict_proba(network.embed(sample)), size)
    ours, others = race(scoring(model), {"plain": scoring(plain), "MiniLM": neural})
    work = "scoring short texts with a prior, two threads"
    record(f"{work}, against no prior", ours, "as many features", others["plain"], 1, "s/MB")
    record(f"{work}, against MiniLM", ours, "MiniLM", others["MiniLM"], None, "s/MB")
