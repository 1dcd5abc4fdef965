"""Naive Bayes as a learner, and the column scale that it suggests to the regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcore.core.shards import Shard
from lrcore.core.types import Floats, Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.learner import Components, Picked, Training, row_scale
from lrcore.train.mixing import Prior

__all__ = ["NaiveBayes", "telling_scale"]

# The mean squared length of the regression's rows, set so that a penalty of 1 suits most corpora.
_ROW_ENERGY = 50.0


class NaiveBayes:
    """The learner that only counts. It is the better model of short or few texts."""

    priors = (
        Prior(0.7, 1.0, least=0.0),  # all its features
        Prior(0.5, 1.0),  # its single words, whose evidence the n-grams partly repeat
        Prior(0.0, 1.0),  # its common features, which the regression estimates better
    )

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        words = _single_words(trainings[0].rows.header.vocabulary)
        return [[_components(training, words)] * len(penalties) for training in trainings]


def telling_scale(training: Training) -> Floats:
    """Return the column scale under which rare and telling features are penalised least."""
    return training.derived(_evidence).scale


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What the column statistics give, with zeros for the features that are not kept."""

    ratios: Floats
    """(n_features, width): log-count ratios of each class against the rest, times `rarity`."""
    rarity: Floats
    """The idf, as a share of that of a feature on one row."""
    scale: Floats

    def weights(self, words: Mask) -> Floats:
        """(n_features, width, 3): the weights of the components."""
        shares = (words[:, np.newaxis], 1 - self.rarity[:, np.newaxis])
        return np.dstack([self.ratios, *(self.ratios * share for share in shares)])


def _evidence(training: Training) -> _Evidence:
    kept = training.kept
    statistics = training.statistics.of_features(kept)
    rows = statistics.total_rows()
    entries = rows.sum() or 1.0
    # Smoothing the rates, not the counts, keeps a rare feature from favouring a small class.
    inside, outside = (_rates(side) + 2 / entries for side in statistics.sides())
    ratios = np.log(inside / outside)
    idf = statistics.idf()
    rarity = idf / idf.max(initial=1.0)
    scale = (statistics.strength(ratios) + 1) * rarity
    scale *= np.sqrt(_ROW_ENERGY / ((rows * scale**2).sum() / entries or 1.0))
    ratios *= rarity[:, np.newaxis]
    return _Evidence(_spread(ratios, kept), _spread(rarity, kept), _spread(scale, kept))


def _components(training: Training, words: Mask) -> Components:
    evidence = training.derived(_evidence)

    def parameters(amounts: Floats) -> Parameters:
        weights = np.einsum("fkc,c->fk", evidence.weights(words), amounts)
        return weights, np.zeros(weights.shape[1])

    return Components(partial(_margins, evidence, words, training.kept * 1.0), parameters)


def _margins(
    evidence: _Evidence, words: Mask, norm_scale: Floats, shard: Shard, rows: Picked
) -> Floats:
    matrix, weights = shard.matrix.take(rows), evidence.weights(words)
    n_features, width, count = weights.shape
    margins = matrix.times(weights.reshape(n_features, width * count))
    return (margins * row_scale(matrix, norm_scale)[:, np.newaxis]).reshape(-1, width, count)


def _single_words(vocabulary: Vocabulary) -> Mask:
    """Mark the names that are not n-grams, which are joined by "_"."""
    names, lengths = vocabulary.to_buffers()
    joints = np.flatnonzero(np.frombuffer(names, np.uint8) == ord("_"))
    words = np.ones(len(lengths), dtype=bool)
    words[np.searchsorted(np.cumsum(lengths), joints, side="right")] = False
    return words


def _rates(rows: Floats) -> Floats:
    """Divide each column by its sum. That of a class with no features stays 0."""
    totals = rows.sum(axis=0)
    return rows / np.where(totals > 0, totals, 1.0)


def _spread(values: Floats, kept: Mask) -> Floats:
    """Put the kept features' values back in their places, among zeros."""
    if len(values) == len(kept):
        return values
    spread = np.zeros((len(kept), *values.shape[1:]))
    spread[kept] = values
    return spread
