"""The components of a blend, as functions of the column statistics, and their sum."""

from dataclasses import dataclass

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.train.mixing import HeldOut, Mix, Prior, fit_mix
from lrcore.train.weighting import ColumnStatistics

__all__ = ["N_COMPONENTS", "Bayes", "base_margins", "blended_parameters", "mix_of", "single_words"]

# The bounds keep a few contrary rows from turning a model over.
_PRIORS = (
    Prior(0.7, 4.0, least=0.1),  # the regression
    Prior(0.7, 1.0, least=0.0),  # naive Bayes
    Prior(0.5, 1.0),  # its single words, whose evidence the n-grams partly repeat
    Prior(0.0, 1.0),  # its common features, which the regression estimates better
)
N_COMPONENTS = len(_PRIORS)
# The mean squared length of the regression's rows, set so that a penalty of 1 suits most corpora.
_ROW_ENERGY = 50.0


@dataclass(frozen=True, eq=False)
class Bayes:
    """What the column statistics give, with zeros for the features that are not kept."""

    ratios: Floats
    """(n_features, width): log-count ratios of each class against the rest, times `rarity`."""
    rarity: Floats
    """The idf, as a share of that of a feature on one row."""
    scale: Floats
    """The regression's column scale: rare and telling features are penalised least."""
    words: Mask
    """Marks the features that are single words."""

    @classmethod
    def of(cls, statistics: ColumnStatistics, kept: Mask, words: Mask) -> "Bayes":
        statistics = statistics.of_features(kept)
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
        return cls(_spread(ratios, kept), _spread(rarity, kept), _spread(scale, kept), words)

    def weights(self) -> Floats:
        """(n_features, width, 3): the weights of the naive Bayes components."""
        shares = (self.words[:, np.newaxis], 1 - self.rarity[:, np.newaxis])
        return np.dstack([self.ratios, *(self.ratios * share for share in shares)])

    def margins(self, rows: Matrix) -> Floats:
        """(n_rows, width, 3): the margins of the naive Bayes components."""
        weights = self.weights()
        n_features, width, count = weights.shape
        return rows.times(weights.reshape(n_features, width * count)).reshape(-1, width, count)


def single_words(vocabulary: Vocabulary) -> Mask:
    """Mark the names that are not n-grams, which are joined by "_"."""
    names, lengths = vocabulary.to_buffers()
    joints = np.flatnonzero(np.frombuffer(names, np.uint8) == ord("_"))
    words = np.ones(len(lengths), dtype=bool)
    words[np.searchsorted(np.cumsum(lengths), joints, side="right")] = False
    return words


def base_margins(class_rows: Floats) -> Floats:
    """(width,): the margins that the sizes of the classes alone would give."""
    # The floor keeps a class finite when the training rows lack it.
    logs: Floats = np.log(np.maximum(class_rows / class_rows.sum(), 1e-12))
    base: Floats = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
    return base


def mix_of(
    components: Floats, base: Floats, codes: Ids, weights: Floats, signatures: Offsets, bias: bool
) -> Mix:
    """Fit the mix to held-out rows. The first component is the regression's margins less `base`."""
    # Copies of a row are one piece of evidence, so the weights add up to the distinct rows.
    evidence = weights * (len(np.unique(signatures)) / (weights.sum() or 1))
    offsets = np.broadcast_to(base, components.shape[:2])
    return fit_mix(HeldOut(components, offsets, codes, evidence), _PRIORS, bias)


def blended_parameters(
    weights: Floats, bias: Floats, bayes: Bayes, base: Floats, mix: Mix
) -> tuple[Floats, Floats]:
    """Add naive Bayes to the regression's weights and bias, as the mix says."""
    components = np.dstack([weights * bayes.scale[:, np.newaxis], bayes.weights()])
    return mix.of(components), mix.amounts[0] * (bias - base) + mix.shifts + base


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
