"""The texts and matrices that every side is given, made without lrcore."""

import gzip
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from benchmarks.harness.cache import CORPORA, cached, scaled

TOKEN = re.compile(r"\w+(?:'\w+)*|\S")
"""Close to lrcore's tokens, for the tools that need their text tokenised beforehand."""


class Texts(NamedTuple):
    texts: list[str]
    labels: np.ndarray


class Rows(NamedTuple):
    matrix: sparse.csr_matrix
    labels: np.ndarray

    def take(self, rows) -> "Rows":
        return Rows(self.matrix[rows], self.labels[rows])

    def dicts(self) -> list[dict[str, float]]:
        """The rows as the pure twin holds them, each feature named by its column."""
        names = [str(column) for column in range(self.matrix.shape[1])]
        table = self.matrix.tolil()
        return [
            {names[column]: value for column, value in zip(columns, values, strict=True)}
            for columns, values in zip(table.rows, table.data, strict=True)
        ]


def tokenised(text: str) -> str:
    return " ".join(TOKEN.findall(text.lower()))


@cache
def reviews(part: str) -> Texts:
    """IMDB's "train" or "test" reviews: the long texts."""
    if not CORPORA:
        return _generated_texts(scaled(25_000), words=260, seed=1 if part == "train" else 2)
    lines = gzip.decompress((CORPORA / "imdb" / f"{part}.txt.gz").read_bytes()).splitlines()
    rows = [line.decode().split(maxsplit=1) for line in lines[: scaled(len(lines))]]
    return Texts([text for _, text in rows], np.array([int(int(y) > 0) for y, _ in rows]))


@cache
def sentences() -> list[str]:
    """The polarity sentences: the short texts."""
    if not CORPORA:
        return _generated_texts(10_662, words=22, seed=3).texts
    files = [CORPORA / "rt-polarity" / f"rt-polarity.{side}" for side in ("pos", "neg")]
    return [line.decode("cp1252") for file in files for line in file.read_bytes().splitlines()]


@lru_cache(maxsize=2)
@cached
def workload(name: str) -> Rows:
    """polarity, words, bigrams, tfidf or tall, with labels 0 and 1."""
    match name:
        case "polarity":
            matrix, labels = _polarity()
        case "words" | "bigrams":
            texts, labels = reviews("train")
            matrix = _presence(texts, ngrams=1 if name == "words" else 2)
        case "tfidf":
            presence, labels = workload("bigrams")
            matrix = TfidfTransformer().fit_transform(presence)
        case "tall":
            matrix, labels = _tall(scaled(2_000_000), scaled(50_000), per_row=20)
    matrix = sparse.csr_matrix(matrix, dtype=np.float64)
    matrix.sort_indices()
    return Rows(matrix, labels)


def contiguous_folds(rows: Rows, count: int) -> Iterator[tuple[Rows, Rows]]:
    """Each fold's training rows and test rows, cut where lrcore cuts them."""
    numbers = np.arange(len(rows.labels))
    for fold in range(count):
        test = numbers[len(numbers) * fold // count : len(numbers) * (fold + 1) // count]
        yield rows.take(np.delete(numbers, test)), rows.take(test)


def column_weights(model, rows: Rows) -> np.ndarray:
    """The weights of an lrcore model of these rows, in the order of their columns."""
    weights = np.zeros(rows.matrix.shape[1])
    for name, weight in model.weights.items():
        weights[int(name)] = weight
    return weights


def _presence(texts: list[str], ngrams: int):
    counter = CountVectorizer(token_pattern=TOKEN.pattern, ngram_range=(1, ngrams), binary=True)
    return counter.fit_transform(texts)


def _polarity():
    if not CORPORA:
        texts, labels = _generated_texts(10_662, words=10, seed=4)
        return _presence(texts, ngrams=1), labels
    lines = (CORPORA / "rt-polarity" / "feature.txt").read_bytes().splitlines()
    rows = [line.split() for line in lines]
    counts = [dict(zip(row[1::2], map(float, row[2::2]), strict=True)) for row in rows]
    return DictVectorizer().fit_transform(counts), np.array([int(int(row[0]) > 0) for row in rows])


def _zipf(random: np.random.Generator, n_values: int, shape) -> np.ndarray:
    """Draws in which value k has a probability proportional to 1 / (k + 1)."""
    chances = 1 / np.arange(1, n_values + 1)
    return random.choice(n_values, shape, p=chances / chances.sum()).astype(np.int32)


def _noisy_labels(random: np.random.Generator, margins: np.ndarray) -> np.ndarray:
    standard = (margins - margins.mean()) / margins.std()
    return (2 * standard + random.logistic(size=len(margins)) > 0).astype(int)


def _tall(n_rows: int, n_features: int, per_row: int):
    random = np.random.default_rng(0)
    columns = np.sort(_zipf(random, n_features, (n_rows, per_row)))
    # Moving each repeat on to the next free column gives every row `per_row` distinct features.
    steps = np.arange(per_row, dtype=np.int32)
    columns = np.maximum.accumulate(np.minimum(columns - steps, n_features - per_row), axis=1)
    # Shuffled ids, so that no side finds the columns already in order of frequency.
    indices = random.permutation(n_features).astype(np.int32)[(columns + steps).ravel()]
    indptr = np.arange(n_rows + 1) * per_row
    matrix = sparse.csr_matrix((np.ones(indices.size), indices, indptr), (n_rows, n_features))
    return matrix, _noisy_labels(random, matrix @ random.normal(size=n_features))


def _generated_texts(n_rows: int, words: int, seed: int) -> Texts:
    language = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    lengths = np.log(np.arange(8, 80_008)).astype(int) // 2 + language.integers(1, 4, 80_000)
    spellings = np.array(["".join(language.choice(letters, n)) for n in lengths], dtype=object)
    sentiment = language.normal(size=len(spellings))
    random = np.random.default_rng(seed)
    ids = _zipf(random, len(spellings), (n_rows, words))
    texts = [" ".join(row) for row in spellings[ids]]
    return Texts(texts, _noisy_labels(random, sentiment[ids].sum(axis=1)))
