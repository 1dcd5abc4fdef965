"""Accuracy, log loss and calibration with default options, beside scikit-learn and fastText.

    LRCORE_DATA=folder make accuracy ARGS="[TABLE...] [--alone]"

Every side gets the same raw texts and the same splits, and scikit-learn computes the figures.
`--alone` leaves out the other tools, which take most of the time.
"""

import argparse
import gzip
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline

import lrcore
from benchmarks.corpora import labelled
from benchmarks.peers.classifiers import FAST_TEXT, LabelSvms, character_svm, label_f1, word_svm
from benchmarks.workloads import TOKEN, tokenised


class Task(NamedTuple):
    """Texts, their labels from 0, and pairs of training and test rows."""

    texts: np.ndarray
    labels: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]


class Figures(NamedTuple):
    accuracy: float
    macro_f1: float
    log_loss: float
    calibration_error: float


Side = Callable[[list[str], np.ndarray, list[str]], np.ndarray]
"""Trains on texts and labels, and returns each class's probability for other texts."""


def ours(texts, labels, unseen, **options):
    return lrcore.LogisticRegression(**options).fit(texts, labels).predict_proba(unseen)


def scikit_learn(texts, labels, unseen):
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    return pipeline.fit(texts, labels).predict_proba(unseen)


def tfidf_bigrams(texts, labels, unseen):
    vectorizer = TfidfVectorizer(token_pattern=TOKEN.pattern, ngram_range=(1, 2))
    pipeline = make_pipeline(vectorizer, LogisticRegression(C=100, max_iter=1000))
    return pipeline.fit(texts, labels).predict_proba(unseen)


def fast_text(texts, labels, unseen):
    import fasttext

    # fastText reads in file order, so rows sorted by class would be unfair to it.
    order = np.random.default_rng(0).permutation(len(texts))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        lines = (f"__label__{labels[row]} {tokenised(texts[row])}\n" for row in order)
        path.write_text("".join(lines), encoding="utf-8")
        # With few threads fastText 0.9.3 can stop with "Encountered NaN".
        model = fasttext.train_supervised(
            str(path), wordNgrams=2, epoch=25, lr=0.5, dim=10, thread=12, verbose=0
        )
    table = np.zeros((len(unseen), labels.max() + 1))
    answers = model.predict([tokenised(text) for text in unseen], k=-1)
    for row, names, chances in zip(table, *answers, strict=True):
        row[[int(name.removeprefix("__label__")) for name in names]] = chances
    return table / table.sum(axis=1, keepdims=True)


def lines_of(name: str, encoding: str) -> list[str]:
    data = Path(os.environ["LRCORE_DATA"], name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    return [line.decode(encoding) for line in data.splitlines()]


def two_files(negative: str, positive: str) -> tuple[np.ndarray, np.ndarray]:
    sides = [lines_of(name, "cp1252") for name in (negative, positive)]
    labels = np.repeat([0, 1], [len(side) for side in sides])
    return np.array(sides[0] + sides[1], dtype=object), labels


def ten_folds(texts: np.ndarray, labels: np.ndarray, seed: int = 0) -> Task:
    folds = StratifiedKFold(10, shuffle=True, random_state=seed)
    return Task(texts, labels, list(folds.split(texts, labels)))


def own_split(pattern: str, encoding: str) -> Task:
    train, test = (lines_of(pattern.format(part), encoding) for part in ("train", "test"))
    names, texts = zip(*(line.split(" ", 1) for line in train + test), strict=True)
    labels = np.unique([int(name) for name in names], return_inverse=True)[1]
    rows = np.arange(len(texts))
    return Task(np.array(texts, dtype=object), labels, [(rows[: len(train)], rows[len(train) :])])


@cache
def corpora() -> dict[str, Task]:
    return {
        "polarity": ten_folds(
            *two_files("rt-polarity/rt-polarity.neg", "rt-polarity/rt-polarity.pos")
        ),
        "subj": ten_folds(*two_files("subj/subj.objective", "subj/subj.subjective")),
        "IMDB": own_split("imdb/{}.txt.gz", "utf-8"),
        "TREC": own_split("trec/{}.txt", "latin-1"),
    }


def sampled(texts: np.ndarray, labels: np.ndarray, n_rows: int) -> Task:
    """Five draws of `n_rows` training rows, each tested on 2,000 others."""
    draws = StratifiedShuffleSplit(5, train_size=n_rows, test_size=2000, random_state=0)
    return Task(texts, labels, list(draws.split(texts, labels)))


def small_tasks() -> dict[str, Task]:
    polarity, subj, imdb, trec = (task[:2] for task in corpora().values())
    texts, labels = subj
    unbalanced = (labels == 0) | (np.arange(len(labels)) % 19 == 0)
    return {
        "polarity, 200 rows": sampled(*polarity, 200),
        "subj, 200 rows": sampled(*subj, 200),
        "IMDB, 500 rows": sampled(*imdb, 500),
        "TREC, 500 rows": sampled(*trec, 500),
        "subj at 1:19, 2,000 rows": sampled(texts[unbalanced], labels[unbalanced], 2000),
        "TREC places or not, 300 rows": sampled(trec[0], (trec[1] == 4).astype(int), 300),
        "TREC abbreviations or not, 2,000 rows": sampled(trec[0], (trec[1] == 2).astype(int), 2000),
    }


def calibration_error(truth: np.ndarray, table: np.ndarray, bins: int = 10) -> float:
    """Over equal bins of the positive class's probability, or with more, the likeliest one's."""
    stated = np.ones(len(truth), int) if table.shape[1] == 2 else table.argmax(axis=1)
    chances = table[np.arange(len(truth)), stated]
    of_row = np.minimum(chances * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(of_row, chances - (truth == stated))).sum() / len(truth))


def measure(side: Side, task: Task) -> Figures:
    """Pool the test rows of all the splits."""
    texts, labels, splits = task
    table = np.vstack(
        [side(list(texts[train]), labels[train], list(texts[test])) for train, test in splits]
    )
    truth = np.concatenate([labels[test] for _, test in splits])
    predicted = table.argmax(axis=1)
    return Figures(
        accuracy_score(truth, predicted),
        f1_score(truth, predicted, average="macro"),
        log_loss(truth, table),
        calibration_error(truth, table),
    )


Table = Iterator[Iterable[str]]


def wanted(sides: dict, alone: bool) -> dict:
    return {name: side for name, side in sides.items() if name.startswith("lrcore") or not alone}


def comparison(tasks: dict[str, Task], sides: dict[str, Side]) -> Table:
    yield "corpus", "model", "accuracy", "macro F1", "log loss", "calibration error"
    for corpus, task in tasks.items():
        for name, side in sides.items():
            accuracy, f1, loss, error = measure(side, task)
            yield (
                corpus,
                name,
                f"{100 * accuracy:.1f}",
                f"{100 * f1:.1f}",
                f"{loss:.3f}",
                f"{error:.3f}",
            )


def corpora_table(alone: bool) -> Table:
    sides = {"lrcore": ours, "scikit-learn": scikit_learn, "fastText": fast_text}
    return comparison(corpora(), wanted(sides, alone))


def small_table(alone: bool) -> Table:
    sides = {"lrcore": ours, "scikit-learn": scikit_learn, "TF-IDF bigrams": tfidf_bigrams}
    return comparison(small_tasks(), wanted(sides, alone))


def weightings_table(_alone: bool) -> Table:
    yield "weighting", *corpora()
    for weighting in ("count", "binary", "tfidf", "nb", "blend"):
        side = partial(ours, weighting=weighting)
        yield (
            weighting,
            *(f"{100 * measure(side, task).accuracy:.1f}" for task in corpora().values()),
        )


def seeds_table(_alone: bool) -> Table:
    """Show how much of a cross-validated figure is the luck of the folds."""
    yield "corpus", *(f"seed {seed}" for seed in range(5)), "mean"
    for corpus in ("polarity", "subj"):
        tasks = (ten_folds(*corpora()[corpus][:2], seed) for seed in range(5))
        figures = [100 * measure(ours, task).accuracy for task in tasks]
        yield corpus, *(f"{figure:.1f}" for figure in [*figures, np.mean(figures)])


def classes_table(alone: bool) -> Table:
    yield "corpus", "model", "accuracy"
    words = lrcore.LogisticRegression(features=lrcore.TextFeatures())
    others = {
        "banking77": {"TF-IDF with LinearSVC": word_svm()},
        "languages": {"lrcore, words alone": words, "TF-IDF with LinearSVC": character_svm(4)},
    }
    for corpus, own in others.items():
        models = {"lrcore": lrcore.LogisticRegression(), **own, "fastText": FAST_TEXT[corpus]()}
        texts, truth = labelled(corpus, "test")
        for name, model in wanted(models, alone).items():
            predicted = model.fit(*labelled(corpus, "train")).predict(texts)
            yield corpus, name, f"{100 * accuracy_score(truth, predicted):.1f}"


def labels_table(alone: bool) -> Table:
    yield "model", "macro F1", "micro F1"
    models = {
        "lrcore": lrcore.LogisticRegression(),
        "lrcore, `--threshold 0.5`": lrcore.LogisticRegression(threshold=0.5),
        "TF-IDF with one LinearSVC a label": LabelSvms(),
    }
    texts, truth = labelled("goemotions", "test")
    for name, model in wanted(models, alone).items():
        model.fit(*labelled("goemotions", "train"))
        if isinstance(model, LabelSvms):
            model.choose_thresholds(*labelled("goemotions", "dev"))
        yield name, *(f"{figure:.3f}" for figure in label_f1(truth, model.predict(texts)))


def declining_table(_alone: bool) -> Table:
    yield "`--min-accuracy`", "least probability", "test rows answered", "right, of those"
    texts, truth = labelled("banking77", "test")
    for least in (0.95, 0.98, 0.99):
        model = lrcore.LogisticRegression(min_accuracy=least).fit(*labelled("banking77", "train"))
        answers = zip(model.predict(texts), truth, strict=True)
        right = [answer == label for answer, label in answers if answer is not None]
        shares = len(right) / len(truth), np.mean(right)
        yield f"{least}", f"{model.min_probability:.2f}", *(f"{share:.1%}" for share in shares)


TABLES = {
    "corpora": corpora_table,
    "classes": classes_table,
    "labels": labels_table,
    "declining": declining_table,
    "small": small_table,
    "weightings": weightings_table,
    "seeds": seeds_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the accuracy tables as Markdown.")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    parser.add_argument("--alone", action="store_true", help="measure only lrcore")
    arguments = parser.parse_args()
    names = arguments.tables or list(TABLES)
    if unknown := set(names) - set(TABLES):
        parser.error(f"no table is named {', '.join(sorted(unknown))}")
    if not os.environ.get("LRCORE_DATA"):
        parser.error("set LRCORE_DATA to the folder of the public corpora")
    for name in names:
        rows = TABLES[name](arguments.alone)
        header = list(next(rows))
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
