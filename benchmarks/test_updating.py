"""Updating a model with new rows, beside training on all of them and beside not updating."""

from functools import cache

import numpy as np
import pytest

import lrcore
from benchmarks.corpora import Labelled, labelled
from benchmarks.few_labels import whole
from benchmarks.harness.cache import CORPORA
from benchmarks.workloads import reviews

SECTION = "Updating"
TEST_ROWS = {"polarity": 5000, "AG News": 3000}

pytestmark = [
    pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA"),
    pytest.mark.filterwarnings("ignore:the model gains"),
]


def picked(rows: Labelled, places) -> Labelled:
    return Labelled([rows.texts[i] for i in places], [rows.labels[i] for i in places])


@cache
def corpus(name: str, seed: int) -> tuple[Labelled, Labelled]:
    """Return shuffled training rows, and test rows."""
    if name in TEST_ROWS:
        rows, test = Labelled(*whole(name.replace(" ", "").lower())[:2]), None
    elif name == "IMDB":
        rows, test = Labelled(*reviews("train")), Labelled(*reviews("test"))
    else:
        rows, test = labelled("banking77", "train"), labelled("banking77", "test")
    order, cut = np.random.default_rng(seed).permutation(len(rows.texts)), TEST_ROWS.get(name, 0)
    return picked(rows, order[cut:]), test or picked(rows, order[:cut])


def errors(name: str, batches_of, seeds: int = 3) -> list[float]:
    """Return the share of wrong answers of the first model, the last, and one of all rows."""
    found = []
    for seed in range(seeds):
        rows, test = corpus(name, seed)
        batches = batches_of(rows, np.random.default_rng(seed))
        model = first = lrcore.LogisticRegression().fit(*picked(rows, batches[0]))
        for batch in batches[1:]:
            model = lrcore.LogisticRegression(init=model).fit(*picked(rows, batch))
        both = lrcore.LogisticRegression().fit(*picked(rows, np.concatenate(batches)))
        found.append([1 - own.score(*test) for own in (first, model, both)])
    return np.mean(found, axis=0).tolist()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("polarity", 4000, 200),
        ("polarity", 2700, 2700),
        ("AG News", 4000, 200),
        ("Banking77", 9000, 1003),
    ],
)
def test_one_update(record, name, old, new):
    first, ours, both = errors(name, lambda *_: np.split(np.arange(old + new), [old]))
    work = f"{name}, {old:,} + {new:,} rows, wrong answers"
    record(work, ours, "training on both, plus 0.5 points", both + 0.005, 1, "wrong")
    record(f"{work} again", ours, "the old model, plus 0.2 points", first + 0.002, 1, "wrong")


@pytest.mark.parametrize("name", ["polarity", "AG News", "Banking77", "IMDB"])
def test_ten_updates(record, name):
    def batches(rows, _):
        every = np.arange(len(rows.texts))
        first, rest = np.split(every, [len(every) // 2])
        return [first, *np.array_split(rest, 10)]

    _, ours, both = errors(name, batches, 1 if name == "IMDB" else 3)
    work = f"{name}, half and ten updates, wrong answers"
    record(work, ours, "training on all, plus 1 point", both + 0.01, 1, "wrong")


def test_one_new_class(record):
    def batches(rows, random):
        is_new = np.array(rows.labels) == random.choice(sorted(set(rows.labels)))
        return [np.flatnonzero(~is_new), np.flatnonzero(is_new)]

    _, ours, both = errors("AG News", batches)
    work = "AG News, then rows of one new class, wrong answers"
    record(work, ours, "training on all, plus 1.5 points", both + 0.015, 1, "wrong")


def test_five_new_classes(record):
    def batches(rows, random):
        is_new = np.isin(rows.labels, random.choice(sorted(set(rows.labels)), 5, replace=False))
        return [np.flatnonzero(~is_new), np.flatnonzero(is_new)]

    _, ours, both = errors("Banking77", batches)
    work = "Banking77, then rows of five new classes, wrong answers"
    record(work, ours, "training on all, plus 1.5 points", both + 0.015, 1, "wrong")
