"""Files and texts to a sparse matrix, on one thread."""

import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer

import lrcore
from benchmarks import files
from benchmarks.harness.timing import Side
from benchmarks.workloads import reviews
from lrcore import pure

SECTION = "Reading"


def test_pairs(race, record):
    path = files.words_as_pairs()
    size = files.megabytes(path)
    ours, others = race(
        Side(lambda: lrcore.read(path, format="pairs"), size),
        {"twin": Side(lambda: pure.read(path, format="pairs"), size)},
    )
    record("words as pairs", ours, "pure twin", others["twin"], 10, "s/MB")


@pytest.mark.parametrize(("peer", "target"), [("readsparse", 6), ("scikit-learn", 12)])
def test_svmlight(race, record, peer, target):
    read = pytest.importorskip(peer).read_sparse if peer == "readsparse" else load_svmlight_file
    path = files.words_as_svmlight()
    size = files.megabytes(path)
    ours, others = race(
        Side(lambda: lrcore.read(path, format="svmlight"), size),
        {peer: Side(lambda: read(str(path)), size)},
    )
    record(f"words as svmlight, against {peer}", ours, peer, others[peer], target, "s/MB")


@pytest.mark.parametrize(("name", "ngrams"), [("words", 1), ("bigrams", 2)])
def test_text_to_matrix(race, record, name, ngrams):
    texts, labels = reviews("train")
    size = sum(len(text.encode()) for text in texts) / 1e6
    features, counter = lrcore.TextFeatures(ngrams=ngrams), CountVectorizer(ngram_range=(1, ngrams))
    ours, others = race(
        Side(lambda: lrcore.Dataset.from_texts(texts, labels, features=features), size),
        {"counter": Side(lambda: counter.fit_transform(texts), size)},
    )
    record(f"text to CSR, {name}", ours, "CountVectorizer", others["counter"], 15, "s/MB")
