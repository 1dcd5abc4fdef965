"""Accuracy with and without a prior, on few rows and on all, beside MiniLM's embeddings.

LRCORE_DATA=folder make few-labels ARGS="[few] [all]"
"""

import csv
import gzip
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

import lrcore
from benchmarks.accuracy import Table, Task, corpora, measure, ours, ten_folds
from benchmarks.corpora import labelled
from benchmarks.files import write_lines
from benchmarks.harness.cache import CORPORA, cached, cached_file
from benchmarks.peers.classifiers import label_f1
from benchmarks.workloads import TOKEN

ENGLISH = "distilbert/distilgpt2"
SMALL_DOWNLOAD = "sentence-transformers/all-MiniLM-L6-v2"
DRAWS = 10


@cache
def whole(name: str) -> Task:
    if name in corpora():
        return corpora()[name]
    if name == "agnews":
        with gzip.open(CORPORA / "agnews" / "test.csv.gz", "rt", encoding="utf-8") as file:
            rows = [(f"{row['title']} {row['body']}", row["label"]) for row in csv.DictReader(file)]
        texts, labels = zip(*rows, strict=True)
        return ten_folds(np.array(texts, dtype=object), np.unique(labels, return_inverse=True)[1])
    train, test = labelled(name, "train"), labelled(name, "test")
    labels = np.unique(train.labels + test.labels, return_inverse=True)[1]
    split = np.split(np.arange(len(labels)), [len(train.texts)])
    return Task(np.array(train.texts + test.texts, dtype=object), labels, [tuple(split)])


def few(name: str) -> Task:
    """200 random rows, tested on all the others; of Banking77, ten a class and its test rows."""
    texts, labels, ((train, test), *_) = whole(name)

    def draw(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if name != "banking77":
            return tuple(np.split(random.permutation(len(texts)), [200]))
        order = random.permutation(train)
        return np.concatenate([order[labels[order] == code][:10] for code in range(77)]), test

    return Task(texts, labels, [draw(np.random.default_rng(seed)) for seed in range(DRAWS)])


def random_vectors(name: str) -> Path:
    """A table of noise that has every word of a corpus."""

    def write(path: Path) -> None:
        words = sorted({word for text in whole(name).texts for word in TOKEN.findall(text.lower())})
        table = np.random.default_rng(0).integers(-99, 100, (len(words), 100)).astype(str)
        write_lines(path, (" ".join([word, *row]) for word, row in zip(words, table, strict=True)))

    return cached_file(f"random-{name}.vec", write)


@cached
def embeddings(name: str) -> dict[str, np.ndarray]:
    from benchmarks.peers.minilm import MiniLM

    texts = list(whole(name).texts)
    return dict(zip(texts, MiniLM().embed(texts), strict=True))


def neural(points, texts, labels, unseen):
    from benchmarks.peers.minilm import head

    model = head().fit([points[text] for text in texts], labels)
    return model.predict_proba([points[text] for text in unseen])


def accuracies(task: Task, *sides) -> list[str]:
    return [f"{100 * measure(side, task).accuracy:.1f}" for side in sides]


def few_table() -> Table:
    yield "corpus", "no prior", "distilgpt2", "MiniLM's table", "random vectors", "MiniLM itself"
    for name in ("polarity", "subj", "banking77"):
        sources = (None, ENGLISH, SMALL_DOWNLOAD, random_vectors(name))
        sides = [partial(ours, prior=source) for source in sources]
        yield name, *accuracies(few(name), *sides, partial(neural, embeddings(name)))


def all_table() -> Table:
    yield "corpus", "no prior", "distilgpt2"
    for name in (*corpora(), "banking77", "agnews", "languages"):
        yield name, *accuracies(whole(name), ours, partial(ours, prior=ENGLISH))
    (texts, truth), train = labelled("goemotions", "test"), labelled("goemotions", "train")
    models = (lrcore.LogisticRegression(threshold="f1", prior=each) for each in (None, ENGLISH))
    found = (label_f1(truth, model.fit(*train).predict(texts))[0] for model in models)
    yield "goemotions, macro F1", *(f"{100 * figure:.1f}" for figure in found)


if __name__ == "__main__":
    if not CORPORA:
        sys.exit("set LRCORE_DATA to the folder of the public corpora")
    for name in sys.argv[1:] or ("few", "all"):
        for row in {"few": few_table, "all": all_table}[name]():
            print(f"| {' | '.join(row)} |", flush=True)
