"""Softmax on many classes: one exact fit, and the defaults on thousands of classes."""

from functools import partial

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

import lrcore.sklearn
from benchmarks import files
from benchmarks.catalogue import CLASSES_PER_GROUP, N_CLASSES, catalogue
from benchmarks.corpora import labelled
from benchmarks.harness.cache import CORPORA, QUICK, cached_file
from benchmarks.harness.timing import Side, seconds
from benchmarks.peers.classifiers import FastText, word_svm
from benchmarks.peers.tuning import GOAL
from benchmarks.test_memory import probe
from benchmarks.test_memory import pytestmark as memory_marks
from benchmarks.workloads import Rows

SECTION = "Many classes"

C = 30
SAG_EPOCHS = 150
"""About the fewest that reach the goal. scikit-learn's other solvers are slower here, and a search
among them, as for two classes, would take minutes.
"""


def cost(model, rows: Rows) -> float:
    margins = rows.matrix @ model.coef_.T + model.intercept_
    losses = logsumexp(margins, axis=1) - margins[np.arange(len(margins)), rows.labels]
    return losses.sum() + np.square(model.coef_).sum() / (2 * C)


@pytest.mark.skipif(not CORPORA or QUICK, reason="needs all of Banking77: set LRCORE_DATA")
@pytest.mark.filterwarnings("ignore:The max_iter was reached")
def test_one_fit(race, record):
    texts, labels = labelled("banking77", "train")
    rows = Rows(word_svm()[0].fit_transform(texts), np.unique(labels, return_inverse=True)[1])
    model = lrcore.sklearn.LogisticRegression(C, threads=1)
    peer = LogisticRegression(C=C, solver="sag", tol=0, max_iter=SAG_EPOCHS, random_state=0)
    ours, others = race(Side(partial(model.fit, *rows)), {"sag": Side(partial(peer.fit, *rows))})
    # The peer confirms this optimum, by ending just above it.
    optimum = cost(lrcore.sklearn.LogisticRegression(C, tol=1e-9).fit(*rows), rows)
    for fitted in (model, peer):
        assert -1e-9 < cost(fitted, rows) / optimum - 1 <= GOAL
    work = "one softmax fit to 1e-6, TF-IDF of Banking77, one thread"
    record(work, ours, "scikit-learn sag", others["sag"], 15)


@pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare")
def test_thousands_of_classes(record):
    """Each side runs once. More epochs would cost fastText more time, so the ratio is a floor."""
    pytest.importorskip("fasttext")
    (texts, labels), (new_texts, truth) = catalogue("train"), catalogue("test")
    model, other = lrcore.LogisticRegression(threads=2), FastText(dim=32, epoch=5)
    tenth = seconds(lambda: model.fit(texts, labels // CLASSES_PER_GROUP))
    ours, theirs = (seconds(partial(each.fit, texts, labels)) for each in (model, other))
    right, their_right = (
        np.mean(np.array(each.predict(new_texts), int) == truth) for each in (model, other)
    )
    assert right >= their_right

    work = f"defaults on {len(texts):,} generated rows of {N_CLASSES:,} classes, two cores"
    record(work, ours, f"fastText's softmax ({their_right:.1%} right, to {right:.1%})", theirs, 1)
    record("ten times the classes", ours, "10 x the time on a tenth of them", 10 * tenth, 1)


@pytest.mark.skipif(QUICK, reason="a sample would have too few rows of each class")
@pytest.mark.parametrize("limit", [pytest.param(4e9, marks=memory_marks)])
def test_memory(record, tmp_path, limit):
    lines = (f"{label} {text}" for text, label in zip(*catalogue("train"), strict=True))
    source = cached_file("catalogue.txt", partial(files.write_lines, lines=lines))
    peak = probe("train", source, tmp_path / "model.lrc")["peak"]
    work = f"lrcore train on {N_CLASSES:,} classes, peak memory"
    record(work, peak, "the limit", limit, 1, "bytes")
