"""What the folds' models lean on, and where they are most sure and wrong."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np

from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Label, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import amount
from lrcore.data.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.views import in_units
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import tokenised
from lrcore.schema.unicode import has_unspaced
from lrcore.score.predictions import Predictions
from lrcore.score.scorer import Scorer
from lrcore.targets.task import DECLINED

__all__ = ["Mistake", "confident_mistakes", "strongest_features", "word_shares"]

_WORD = re.compile(r"\S+")
_STOP_WORD_REACH = 3  # dropped words that an n-gram is followed across


class StrongFeature(NamedTuple):
    """A feature's weight for a class: the mean over the folds, the lowest and the highest."""

    name: str
    weight: float
    low: float
    high: float


class Mistake(NamedTuple):
    """A wrongly predicted row. `shares` and `bias` add up to the wrong answer's lead in margin.

    For a number they add up to the prediction, which is the `label`.
    """

    row: int
    truth: Sequence[Label]
    label: Label
    missed: bool
    """Whether `label` is one of several that was left out, and not a wrong prediction."""
    probability: float
    shares: dict[str, float]
    bias: float
    text: str | None
    error: float | None = None
    """For a number, the prediction less the target."""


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


def confident_mistakes(
    scored: Predictions, data: Dataset, models: Sequence[tuple[Offsets, Model]], count: int
) -> list[Mistake]:
    """Explain the surest wrong answers. `models` pairs each model with the rows that it scored."""
    places, codes = _surest_mistakes(scored, len(models[0][1].classes), count)
    rows = np.sort(np.concatenate([own for own, _ in models]))[places]
    texts = data.texts(rows.tolist()) if data.texts else [None] * len(rows)
    found = {}
    for own, model in models:
        ranks = np.flatnonzero(np.isin(rows, own))
        if not len(ranks):
            continue
        explained = Scorer(model).whole.shares(data, rows[ranks])
        for rank, (names, parts) in zip(ranks.tolist(), explained, strict=True):
            one = scored.take(places[rank : rank + 1])
            found[rank] = _mistake(
                one, model, int(rows[rank]), codes[rank], names, parts, texts[rank]
            )
    return [found[rank] for rank in range(len(rows))]


def _surest_mistakes(scored: Predictions, n_known: int, count: int) -> tuple[Offsets, Codes]:
    """Return the places of the rows, and the class that each wrongly got or missed.

    Classes that the model does not know come after the first `n_known`, and cannot be explained.
    """
    task, truth, predicted, chances = scored
    if task.is_number:
        places = _largest(abs(predicted - truth), count)
        return places[predicted[places] != truth[places]], np.ones(count, np.int32)
    confidence = task.probability_of(predicted, chances)
    if task.is_multi_label:
        # Any missed rare label is a very sure mistake, so the two kinds get half the room each.
        kinds = (
            np.nonzero(wrong[:, :n_known]) for wrong in (predicted & ~truth, truth & ~predicted)
        )
        cells = [np.array(own)[:, _largest(confidence[own], count // 2)] for own in kinds]
        places, codes = np.hstack(cells)
        return places, codes
    places = np.flatnonzero((truth != predicted) & (predicted != DECLINED) & (truth < n_known))
    places = places[_largest(confidence[places], count)]
    return places, predicted[places]


def _mistake(
    scored: Predictions,
    model: Model,
    row: int,
    code: int,
    names: list[str],
    parts: Floats,
    text: str | None,
) -> Mistake:
    """Explain the one row of `scored`."""
    task, truth, predicted, chances = scored
    if task.is_number:
        *own, bias = in_units(model, parts).tolist()
        error = float(predicted[0] - truth[0])
        said = [amount(truth[0], 0)], amount(predicted[0], error), False, float(chances[0, 0])
        by_name = dict(zip(names, own, strict=True))
        return Mistake(row, *said, by_name, bias, text, error)
    true_codes, missed = task.memberships(truth)[1], bool(task.has_class(truth, code)[0])
    lead = task.toward(parts, code) * (-1 if missed else 1)
    if task.is_softmax:
        lead = lead - task.toward(parts, truth[0])
    *own, bias = lead.tolist()
    labels, chance = [task.classes[each] for each in true_codes], task.by_class(chances)[0, code]
    by_name = dict(zip(names, own, strict=True))
    return Mistake(row, labels, task.classes[code], missed, float(chance), by_name, bias, text)


def word_shares(
    text: str, feature_shares: dict[str, float], schema: Schema
) -> list[tuple[str, float]]:
    """Cut a text into words and single blanks, and spread each feature's share over its words.

    In a script without spaces, each character stands for a word. Runs of one word, then two and so
    on go through the model's own tokeniser, and a feature belongs to the shortest that give it.
    """
    text, features = " ".join(text.split()), schema.features or TextFeatures()
    totals, unplaced = np.zeros(len(text)), defaultdict[str, float](float)
    for prefix, (name, share) in product(schema.prefixes, feature_shares.items()):
        if name.startswith(prefix):  # a word has a feature in each text of a table
            unplaced[name.removeprefix(prefix)] += share

    pieces = list(_pieces(text))
    firsts = np.array([start for start, _ in pieces], np.int64)

    def place(bounds: list[tuple[int, int]], longest: int) -> None:
        for length in range(1, min(longest, len(bounds)) + 1):
            runs = [bounds[i : i + length] for i in range(len(bounds) - length + 1)]
            texts = [text[run[0][0] : run[-1][1]] for run in runs]
            for name, places in _texts_by_feature(texts, features).items():
                share = unplaced.pop(name, 0.0) / (len(places) * length)
                for start, end in chain.from_iterable(runs[i] for i in places):
                    own = firsts[firsts.searchsorted(start) : firsts.searchsorted(end)]
                    totals[own] += share / len(own)

    longest = features.ngrams + _STOP_WORD_REACH * bool(features.stop_words)
    if has_unspaced(text):
        shown = [(start, end) for start, end in pieces if text[start] != " "]
        place(shown, max(longest, features.unspaced_ngrams, features.char_ngrams))
    place([found.span() for found in _WORD.finditer(text)], longest)
    return [(text[start:end], float(totals[start])) for start, end in pieces]


def _pieces(text: str) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each word, blank and unspaced character. A mark stays with its letter."""
    cuts = {0, len(text)}
    for place, character in enumerate(text):
        if character == " " or has_unspaced(character):
            cuts |= {place, place + 1}
    is_mark = [unicodedata.category(own)[0] == "M" for own in text]
    return pairwise(
        sorted(c for c in cuts if c in (0, len(text)) or text[c - 1] == " " or not is_mark[c])
    )


def _texts_by_feature(texts: list[str], features: TextFeatures) -> dict[str, list[int]]:
    matrix, vocabulary = tokenised(Spans.of(texts), features)
    found = defaultdict(list)
    for column, text in zip(matrix.indices.tolist(), matrix.entry_rows.tolist(), strict=True):
        found[vocabulary[column]].append(text)
    return found


def _largest(values: Floats, count: int) -> Offsets:
    """Return the places of the largest values, falling, with ties in their own order."""
    cutoff = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    places = np.flatnonzero(values >= cutoff)
    return places[np.argsort(-values[places], kind="stable")[:count]]
