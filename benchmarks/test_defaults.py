"""The default recipe on many classes and several labels, from raw texts to a model."""

from functools import partial

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.corpora import labelled, path_of
from benchmarks.harness.cache import CORPORA, QUICK
from benchmarks.harness.timing import Side
from benchmarks.peers.classifiers import FAST_TEXT, LabelSvms, character_svm, label_f1, word_svm
from benchmarks.test_memory import probe
from benchmarks.test_memory import pytestmark as memory_marks

SECTION = "Default recipe"

pytestmark = [
    pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA"),
    pytest.mark.skipif(QUICK, reason="a sample would have too few rows of each class"),
]


def fitting(model, corpus: str) -> Side:
    return Side(partial(model.fit, *labelled(corpus, "train")))


def accuracy(model, corpus: str) -> float:
    texts, truth = labelled(corpus, "test")
    return float(np.mean(np.array(model.predict(texts)) == truth))


@pytest.fixture
def compare(race, record):
    """Time lrcore against scikit-learn on one thread, and against fastText on two cores."""

    def run(corpus: str, svms: dict, targets: tuple[float, float | None]) -> float:
        pytest.importorskip("fasttext")
        one, two = (lrcore.LogisticRegression(threads=threads) for threads in (1, 2))
        peers = svms | {"fastText": FAST_TEXT[corpus]()}
        sides = {name: fitting(model, corpus) for name, model in (peers | {"two": two}).items()}
        ours, others = race(fitting(one, corpus), sides)
        right, theirs = accuracy(one, corpus), {n: accuracy(m, corpus) for n, m in peers.items()}
        assert accuracy(two, corpus) == right >= max(theirs.values())

        def against(name: str) -> tuple[str, float]:
            return f"{name} ({theirs[name]:.1%} right, to {right:.1%})", others[name]

        record(f"{corpus}, one thread", ours, *against(min(svms, key=others.get)), targets[0])
        record(f"{corpus}, two cores", others["two"], *against("fastText"), targets[1])
        return right

    return run


def test_intents(compare):
    assert compare("banking77", {"TF-IDF with LinearSVC": word_svm()}, (1.5, 4)) >= 0.913


def test_languages(compare):
    svms = {f"character {n}-grams with LinearSVC": character_svm(n) for n in (3, 4)}
    compare("languages", svms, (2, None))


def test_several_labels(race, record):
    model, peer = lrcore.LogisticRegression(threads=1), LabelSvms()
    ours, others = race(fitting(model, "goemotions"), {"peer": fitting(peer, "goemotions")})
    # The peer gets its thresholds free, from rows that lrcore does not see.
    peer.choose_thresholds(*labelled("goemotions", "dev"))
    texts, truth = labelled("goemotions", "test")
    (macro, micro), theirs = (label_f1(truth, each.predict(texts)) for each in (model, peer))
    assert macro >= max(0.46, theirs[0])
    assert micro >= max(0.54, theirs[1])
    against = f"TF-IDF with a LinearSVC a label (macro F1 {theirs[0]:.3f}, to {macro:.3f})"
    record("goemotions' 28 labels, one thread", ours, against, others["peer"], 4)


@pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare")
def test_declining(record):
    model = lrcore.LogisticRegression(min_accuracy=0.95).fit(*labelled("banking77", "train"))
    figures = model.test(*labelled("banking77", "test")).to_dict()
    work = "banking77 with --min-accuracy 0.95, the answered test rows"
    against = f"the limit ({figures['answered']:.1%} are answered)"
    record(work, 1 - figures["accuracy"], against, 0.06, 1, "wrong")


@pytest.mark.parametrize(
    ("corpus", "limit"),
    [
        pytest.param("banking77", 300e6, marks=memory_marks),
        pytest.param("IMDB", 250e6, marks=memory_marks),
    ],
)
def test_memory(record, tmp_path, corpus, limit):
    source = files.labelled_reviews() if corpus == "IMDB" else path_of(corpus, "train")
    peak = probe("train", source, tmp_path / "model.lrc")["peak"]
    record(f"lrcore train on {corpus}, peak memory", peak, "the limit", limit, 1, "bytes")
