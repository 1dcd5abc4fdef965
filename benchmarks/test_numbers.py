"""Predicting a number: errors and training beside ridge regression, and scoring beside classes."""

from functools import cache, partial

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline

import lrcore
from benchmarks import files
from benchmarks.corpora import Labelled, rated
from benchmarks.harness.cache import CORPORA
from benchmarks.harness.timing import Side
from benchmarks.test_scoring import scoring
from benchmarks.workloads import reviews

SECTION = "Numbers"
PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10)
SHAPES = {
    "grades from 0 to 5": lambda y: np.rint(2.5 + 1.25 * y).clip(0, 5),
    "zero in nine rows of ten": lambda y: np.maximum(y - np.quantile(y, 0.9), 0),
    "a log-normal tail": np.exp,
}

pytestmark = pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA")


@cache
def graded(shape: str) -> tuple[Labelled, Labelled]:
    """IMDB's test reviews, with targets from a classifier of the others and from noise."""
    texts, random = reviews("test").texts, np.random.default_rng(0)
    margins = lrcore.LogisticRegression().fit(*reviews("train")).margins(texts)
    targets = SHAPES[shape](0.8 * margins / margins.std() + 0.6 * random.normal(size=len(texts)))
    cut = len(texts) * 4 // 5
    return Labelled(texts[:cut], targets[:cut]), Labelled(texts[cut:], targets[cut:])


def parts(corpus: str) -> tuple[Labelled, Labelled]:
    return graded(corpus) if corpus in SHAPES else (rated(corpus, "train"), rated(corpus, "test"))


def name_of(corpus: str) -> str:
    return f"IMDB, {corpus}" if corpus in SHAPES else f"ratings of {corpus}"


def pairs() -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


@cache
def tuned_ridge(corpus: str) -> tuple[float, float]:
    """Return its best RMSE and its best Spearman, with the penalty chosen on the test rows."""
    (train, test), features = parts(corpus), pairs()
    x, new = features.fit_transform(train.texts), features.transform(test.texts)
    found = [Ridge(penalty).fit(x, train.labels).predict(new) for penalty in PENALTIES]
    errors = (root_mean_squared_error(test.labels, own) for own in found)
    return min(errors), max(spearmanr(test.labels, own).statistic for own in found)


@pytest.mark.parametrize(
    ("corpus", "prior", "spearman"),
    [
        ("movies", None, 0.75),
        ("movies", "distilbert/distilgpt2", 0.77),
        ("tweets", None, 0.83),
        ("tweets", "distilbert/distilgpt2", 0.855),
        *((shape, None, 0) for shape in SHAPES),
    ],
)
def test_errors(record, corpus, prior, spearman):
    (train, test), (rmse, theirs) = parts(corpus), tuned_ridge(corpus)
    result = lrcore.Regression(prior=prior).fit(*train).test(*test)
    work = f"{name_of(corpus)}{', with a prior' * bool(prior)}, RMSE"
    against = f"tuned ridge (Spearman {theirs:.3f}, to {result.spearman:.3f})"
    record(work, result.rmse, against, rmse, 1, "rmse")
    assert result.spearman >= spearman


@pytest.mark.parametrize("corpus", ["movies", "tweets", "grades from 0 to 5"])
def test_training(race, record, corpus):
    rows, peer = parts(corpus)[0], make_pipeline(pairs(), Ridge())
    ours, others = race(
        Side(partial(lrcore.Regression(threads=1).fit, *rows)),
        {"peer": Side(partial(peer.fit, *rows))},
    )
    work = f"training on {name_of(corpus)}, one thread"
    record(work, ours, "TF-IDF with one Ridge fit", others["peer"], 3)


@pytest.mark.parametrize("length", ["long", "short"])
def test_scoring(race, record, tmp_path, length):
    (texts, grades), source = graded("grades from 0 to 5")[0], files.text_file(length, 200)
    numbers, classes, output = (tmp_path / name for name in ("n.lrc", "c.lrc", "out.tsv"))
    lrcore.Regression().fit(texts, grades).save(numbers)
    lrcore.LogisticRegression().fit(texts, grades > 2).save(classes)
    ours, others = race(
        scoring(numbers, source, output, threads=1),
        {"two": scoring(classes, source, output, threads=1)},
    )
    work = f"scoring {length} texts, one thread"
    record(work, ours, "a model of two classes", others["two"], 0.95, "s/MB")
