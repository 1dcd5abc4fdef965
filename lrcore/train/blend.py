"""The `blend` weighting: logistic regression and naive Bayes, mixed and calibrated.

Naive Bayes is the better model of short or few texts, and logistic regression of long or many.
Both are linear in the same rows, the presence of features brought to unit length, so any mix of
them is still one weight vector. The mix is fitted on inner folds of the training rows, which also
makes the probabilities calibrated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore._threads import Workers
from lrcore._types import Floats, Ids, Mask
from lrcore.data.matrix import Matrix
from lrcore.data.vocabulary import Vocabulary
from lrcore.train.mixing import HeldOut, Mix, Prior, fit_mix
from lrcore.train.problem import Problem, Solution, SolverOptions
from lrcore.train.solve import solve
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = ["BLEND_ROWS", "Blender", "single_words"]

BLEND_ROWS = Weighting(presence=True, unit_rows=True)
"""The rows that a blend's weights multiply."""

# The bounds keep a few contrary rows from turning a model over.
_PRIORS = (
    Prior(0.7, 4.0, least=0.1),  # the regression
    Prior(0.7, 1.0, least=0.0),  # naive Bayes
    Prior(0.5, 1.0),  # its single words, whose evidence the n-grams partly repeat
    Prior(0.0, 1.0),  # its common features, which the regression estimates better
)
# The mean squared length of the regression's rows, set so that a penalty of 1 suits most corpora.
_ROW_ENERGY = 50.0
_INNER_FOLDS = 5
# The inner fits only settle the mix, so their tolerance is this much looser, up to a limit.
_INNER_SLACK = 1000
_LOOSEST_INNER_TOL = 1e-3
# With fewer distinct rows than this, inner folds would mislead, and the prior stands.
_FEWEST_ROWS = 20
# Held-out rows, besides those of the largest class, that settle the mix's few numbers.
_ENOUGH_ROWS = 4000


@dataclass(frozen=True, eq=False)
class _Bayes:
    """What the column statistics give, with zeros for the features that are not kept."""

    ratios: Floats
    """(n_features, width): log-count ratios of each class against the rest, times `rarity`."""
    rarity: Floats
    """The idf, as a share of that of a feature on one row."""
    scale: Floats
    """The regression's column scale: rare and telling features are penalised least."""
    words: Mask

    @classmethod
    def of(cls, statistics: ColumnStatistics, kept: Mask, words: Mask) -> "_Bayes":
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
        return cls(*(_spread(values, kept) for values in (ratios, rarity, scale)), words)

    def weights(self) -> Floats:
        """(n_features, width, 3): the weights of the naive Bayes components."""
        shares = (self.words[:, np.newaxis], 1 - self.rarity[:, np.newaxis])
        return np.dstack([self.ratios, *(self.ratios * share for share in shares)])


@dataclass(frozen=True, eq=False)
class _Components:
    """The components as trained on one set of rows, with a regression for each penalty."""

    bayes: _Bayes
    base: Floats
    """(width,): the margins that the sizes of the classes alone would give."""
    bayes_margins: Floats
    regressions: list[Solution]

    def margins(self, index: int) -> Floats:
        """(n_rows, width, 4): every component's margins, at the penalty with this index."""
        return np.dstack([self.regressions[index].margins - self.base, self.bayes_margins])

    def blended(self, index: int, mix: Mix) -> Solution:
        margins = mix.of(self.margins(index)) + mix.shifts + self.base
        regression = self.regressions[index]
        parameters = partial(_blended_parameters, regression, self.bayes, self.base, mix)
        return Solution(margins, regression.report, parameters)


@dataclass(frozen=True, eq=False)
class Blender:
    """Fits blends on one matrix of ones, a blend for each penalty."""

    presence: Matrix
    words: Mask
    """Marks the columns that are single words."""
    codes: Ids
    n_classes: int
    penalties: Sequence[float]
    keep: Callable[[ColumnStatistics], Mask]
    """Chooses the features to use, given the statistics of the training rows."""
    options: SolverOptions

    def fit(self, row_weights: Floats | None, statistics: ColumnStatistics) -> list[Solution]:
        """Return weights for `BLEND_ROWS`, given the training rows and their statistics."""
        weights = np.ones(len(self.codes)) if row_weights is None else row_weights
        signatures = _signatures(self.presence, statistics)
        folds = _inner_folds(signatures, self.codes, weights > 0)
        side_by_side = min(self.options.threads, 1 + len(folds))
        final = replace(self.options, threads=self.options.threads // side_by_side)
        inner = replace(
            final, tol=max(final.tol, min(final.tol * _INNER_SLACK, _LOOSEST_INNER_TOL))
        )

        with Workers(side_by_side) as workers:
            tasks: list[Callable[[], Any]] = [
                partial(self._train, weights, statistics, final),
                *(partial(self._held_out_margins, weights, rows, inner) for rows in folds),
            ]
            whole, *scored = workers.map(lambda task: task(), tasks)

        rows = np.concatenate([np.empty(0, np.int64), *folds])
        # Copies of a row are one piece of evidence, so the weights add up to the distinct rows.
        evidence = weights[rows] * (len(np.unique(signatures[rows])) / (weights[rows].sum() or 1))
        offsets = np.broadcast_to(whole.base, (len(rows), len(whole.base)))
        blends = []
        for index in range(len(self.penalties)):
            nothing = np.empty((0, len(whole.base), len(_PRIORS)))
            components = np.concatenate([nothing, *(fold[index] for fold in scored)])
            held_out = HeldOut(components, offsets, self.codes[rows], evidence)
            blends.append(whole.blended(index, fit_mix(held_out, _PRIORS, self.options.bias)))
        return blends

    def _held_out_margins(
        self, weights: Floats, rows: NDArray[np.int64], options: SolverOptions
    ) -> list[Floats]:
        """Train without `rows`, and return their components' margins at each penalty."""
        weights = weights.copy()
        weights[rows] = 0
        statistics = ColumnStatistics.of(self.presence, self.codes, self.n_classes, weights)
        components = self._train(weights, statistics, options)
        return [components.margins(index)[rows] for index in range(len(self.penalties))]

    def _train(
        self, weights: Floats, statistics: ColumnStatistics, options: SolverOptions
    ) -> _Components:
        kept = self.keep(statistics)
        bayes = _Bayes.of(statistics, kept, self.words)
        unit_rows = self.presence.scaled(kept.astype(np.float64), unit_rows=True)
        problems = [Problem(penalty, row_weights=weights) for penalty in self.penalties]
        regressions = solve(
            unit_rows.scaled(bayes.scale), self.codes, self.n_classes, problems, options
        )
        width = bayes.ratios.shape[1]
        margins = unit_rows.times(bayes.weights().reshape(-1, 3 * width)).reshape(-1, width, 3)
        base = _base_margins(statistics.class_rows) if options.bias else np.zeros(width)
        return _Components(bayes, base, margins, regressions)


def single_words(vocabulary: Vocabulary) -> Mask:
    """Mark the names that are not n-grams, which are joined by "_"."""
    names, lengths = vocabulary.to_buffers()
    joints = np.flatnonzero(np.frombuffer(names, np.uint8) == ord("_"))
    words = np.ones(len(lengths), dtype=bool)
    words[np.searchsorted(np.cumsum(lengths), joints, side="right")] = False
    return words


def _blended_parameters(
    regression: Solution, bayes: _Bayes, base: Floats, mix: Mix
) -> tuple[Floats, Floats]:
    weights, bias = regression.parameters()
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


def _base_margins(class_rows: Floats) -> Floats:
    # The floor keeps a class finite when the training rows lack it.
    logs: Floats = np.log(np.maximum(class_rows / class_rows.sum(), 1e-12))
    return logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()


def _signatures(presence: Matrix, statistics: ColumnStatistics) -> NDArray[np.int64]:
    """Hash each row by how common its features are in training.

    Equal rows get equal hashes, whatever the order of the rows and the columns, and whatever the
    held-out rows hold. The terms are small whole numbers, so that their sums are exact.
    """
    bits = np.rint(statistics.support).view(np.uint64)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    terms = (bits >> np.uint64(38)).astype(np.float64)
    return presence.times(terms[:, np.newaxis])[:, 0].astype(np.int64)


def _inner_folds(
    signatures: NDArray[np.int64], codes: Ids, training: Mask
) -> list[NDArray[np.int64]]:
    """Return the rows to hold out in turn, in as few folds as the mix needs.

    Copies of a row stay together, as they would if they were one row with a larger weight.
    """
    if len(np.unique(signatures[training])) < _FEWEST_ROWS:
        return []
    folds = []
    counts = np.bincount(codes[training], minlength=codes.max() + 1)
    minor_rows = 0
    for fold in range(_INNER_FOLDS):
        held_out = training & (signatures % _INNER_FOLDS == fold)
        # A class is never held out whole, as no model could then be trained for it.
        held_out &= (np.bincount(codes[held_out], minlength=len(counts)) < counts)[codes]
        if held_out.any() and minor_rows < _ENOUGH_ROWS:
            folds.append(np.flatnonzero(held_out))
            minor_rows += int(np.count_nonzero(codes[held_out] != counts.argmax()))
    return folds
