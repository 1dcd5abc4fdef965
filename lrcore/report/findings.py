"""What the folds' models lean on, and where they are most sure and wrong."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.builder import MatrixBuilder
from lrcore.features.text import TextFeatures
from lrcore.io.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.rows import aligned, shares
from lrcore.report.records import Evaluation

__all__ = ["Mistake", "StrongFeature", "confident_mistakes", "strongest_features", "word_shares"]

_WORD = re.compile(r"\S+")
_STOP_WORD_REACH = 3  # dropped words that an n-gram is followed across


class StrongFeature(NamedTuple):
    """A feature's weight for a class: the mean over the folds, the lowest and the highest."""

    name: str
    weight: float
    low: float
    high: float


class Mistake(NamedTuple):
    """A wrongly predicted row. `shares` and `bias` add up to the wrong class's lead in margin."""

    row: int
    truth: int
    predicted: int
    probability: float
    shares: dict[str, float]
    bias: float
    text: str | None


def strongest_features(models: Sequence[Model], code: int, count: int) -> list[StrongFeature]:
    """Find the features that speak most for a class. One that a model lacks has weight 0 there."""
    columns = [model.toward(code) for model in models]
    candidates = Vocabulary(
        model.vocabulary[column]
        for model, weights in zip(models, columns, strict=True)
        for column in _largest(weights, 5 * count)
    )
    table = np.zeros((len(models), len(candidates)))
    for own, model, weights in zip(table, models, columns, strict=True):
        # Searching the few candidates spares building an index of each model's many names.
        places = candidates.locate(model.vocabulary)
        own[places[places >= 0]] = weights[places >= 0]
    means, lows, highs = table.mean(axis=0), table.min(axis=0), table.max(axis=0)
    best = (i for i in _largest(means, count) if means[i] > 0)
    return [StrongFeature(candidates[i], means[i], lows[i], highs[i]) for i in best]


def confident_mistakes(result: Evaluation, data: Dataset, count: int) -> list[Mistake]:
    """Explain the wrong predictions of the highest probability, each by its own fold's model."""
    wrong = np.flatnonzero(result.truth != result.predicted)
    chances, predicted = result.probabilities[wrong], result.predicted[wrong]
    if chances.shape[1] == 1:
        chances = np.hstack([1 - chances, chances])
    confidence = chances[np.arange(len(wrong)), predicted]
    surest = _largest(confidence, count)
    rows = wrong[surest]
    texts = data.texts(rows.tolist()) if data.texts else [None] * len(rows)
    explained = {}
    for fold in result.folds:
        explained.update(_explain(result, data, fold._model, rows[np.isin(rows, fold.rows)]))
    return [
        Mistake(row, int(result.truth[row]), int(result.predicted[row]), p, *explained[row], text)
        for row, p, text in zip(rows.tolist(), confidence[surest].tolist(), texts, strict=True)
    ]


def word_shares(
    text: str, feature_shares: dict[str, float], features: TextFeatures
) -> list[tuple[str, float]]:
    """Split a text at its blanks, and spread each feature's share over the words that make it.

    Runs of one word, then two and so on go through the model's own tokeniser, and a feature
    belongs to the shortest runs that give it.
    """
    words = _WORD.findall(text)
    totals = np.zeros(len(words))
    unplaced = dict(feature_shares)
    longest = features.ngrams + _STOP_WORD_REACH * bool(features.stop_words)
    for length in range(1, min(longest, len(words)) + 1):
        runs = [" ".join(words[i : i + length]) for i in range(len(words) - length + 1)]
        for name, starts in _texts_by_feature(runs, features).items():
            share = unplaced.pop(name, 0.0) / (len(starts) * length)
            for start in starts:
                totals[start : start + length] += share
    return list(zip(words, totals.tolist(), strict=True))


def _texts_by_feature(texts: list[str], features: TextFeatures) -> dict[str, list[int]]:
    builder = MatrixBuilder("text", features)
    builder.add(Spans.of(texts))
    matrix, vocabulary = builder.finish()
    text_of_entry = np.repeat(np.arange(len(texts)), np.diff(matrix.indptr))
    found = defaultdict(list)
    for column, text in zip(matrix.indices.tolist(), text_of_entry.tolist(), strict=True):
        found[vocabulary[column]].append(text)
    return found


def _explain(
    result: Evaluation, data: Dataset, model: Model, rows: Offsets
) -> dict[int, tuple[dict[str, float], float]]:
    """Return, by row, what each feature and the bias add to the predicted class's lead."""
    if not len(rows):
        return {}
    matrix = aligned(model, data.matrix.take(rows), data.vocabulary)
    explained = {}
    for index, row in enumerate(rows.tolist()):
        names, parts = shares(model, matrix, index)
        parts = np.vstack([parts, model.bias])
        lead = model.task.toward(parts, result.predicted[row])
        if model.task.width > 1:
            lead = lead - model.task.toward(parts, result.truth[row])
        *own, bias = lead.tolist()
        explained[row] = dict(zip(names, own, strict=True)), bias
    return explained


def _largest(values: Floats, count: int) -> Offsets:
    """Return the places of the largest values, falling, with ties in their own order."""
    cutoff = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    places = np.flatnonzero(values >= cutoff)
    return places[np.argsort(-values[places], kind="stable")[:count]]
