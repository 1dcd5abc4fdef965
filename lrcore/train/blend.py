"""The default recipe for raw text: several learners, mixed and calibrated.

Naive Bayes is the better model of short or few texts, and logistic regression of long or many.
The mix is fitted on inner folds of the training rows, which also makes the probabilities
calibrated.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from operator import add

import numpy as np

from lrcore.core.matrix import dense
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.learner import (
    Components,
    Learner,
    Linear,
    Margins,
    Picked,
    Training,
    Unseen,
)
from lrcore.train.mixing import HeldOut, Mix, fit_mix
from lrcore.train.regression import base_margins

__all__ = ["blend"]

_INNER_FOLDS = 5
# With fewer distinct rows than this, inner folds would mislead, and the prior stands.
_FEWEST_ROWS = 20
# Held-out rows, besides those of the largest class, that settle the mix's few numbers.
_ENOUGH_ROWS = 4000


def blend(
    learners: Sequence[Learner],
    training: Training,
    penalties: Sequence[float],
    options: SolverOptions,
) -> list[Linear]:
    """Fit the learners and their mix at each penalty. The first learner reports how it ended."""
    rows = training.rows
    rows.require_gathering("the weighting blend", "use the weighting nb or tfidf")
    support = rows.shards.share(training.statistics.support)
    signatures = rows.joined(rows.shards.map(_signatures, support))
    truth, weights = rows.truth(), rows.joined(training.weights)
    together = signatures if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
    folds = _inner_folds(together, truth, weights > 0)
    masks = [rows.cut(np.bincount(fold, minlength=len(rows)) > 0) for fold in folds]
    trainings = [training, *map(training.without, masks)]
    learnt = [learner.fit(trainings, penalties, options) for learner in learners]

    held_out = np.concatenate([np.empty(0, np.int64), *folds])
    truth, weights = truth[held_out], weights[held_out]
    # Copies of a row are one piece of evidence, so the weights add up to the distinct rows.
    evidence = weights * (len(np.unique(signatures[held_out])) / (weights.sum() or 1))
    priors = [prior for learner in learners for prior in learner.priors]
    bounds = list(accumulate(len(learner.priors) for learner in learners))[:-1]
    base = base_margins(training.statistics.class_rows) * options.bias

    def score(parts: Sequence[Components], mask: Shards[Mask]) -> Floats:
        margins = rows.shards.share([part.margins for part in parts])
        return rows.joined(rows.shards.map(_held_out_components, margins, mask))

    def mixed(penalty: int) -> Linear:
        whole, *inner = ([grid[i][penalty] for grid in learnt] for i in range(len(trainings)))
        no_rows = np.empty((0, len(base), len(priors)))
        components = np.concatenate([no_rows, *map(score, inner, masks)])
        offsets = np.broadcast_to(base, components.shape[:2])
        mix = fit_mix(HeldOut(components, offsets, truth, evidence), priors, options.bias)
        assert whole[0].report is not None
        return Linear(
            partial(_mixed_margins, [part.margins for part in whole], mix, base),
            partial(_mixed_parameters, whole, np.split(mix.amounts, bounds), mix.shifts + base),
            whole[0].report,
            Unseen(truth, rows.task.probabilities(mix.of(components) + mix.shifts + base)),
        )

    return [mixed(penalty) for penalty in range(len(penalties))]


def _held_out_components(shard: Shard, parts: Sequence[Margins], held_out: Mask) -> Floats:
    return np.dstack([margins(shard, np.flatnonzero(held_out)) for margins in parts])


def _mixed_margins(
    parts: Sequence[Margins], mix: Mix, base: Floats, shard: Shard, rows: Picked
) -> Floats:
    return mix.of(np.dstack([margins(shard, rows) for margins in parts])) + mix.shifts + base


def _mixed_parameters(
    parts: Sequence[Components], amounts: Sequence[Floats], shifts: Floats
) -> Parameters:
    found = [part.parameters(own) for part, own in zip(parts, amounts, strict=True)]
    return reduce(add, (dense(w) for w, _ in found)), reduce(
        add, (bias for _, bias in found), shifts
    )


def _signatures(shard: Shard, support: Floats) -> Offsets:
    """Hash each row by how common its features are in training.

    Equal rows get equal hashes, whatever the order of the rows and the columns, and whatever the
    held-out rows hold. The terms are small whole numbers, so that their sums are exact.
    """
    bits = np.rint(support).view(np.uint64)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    terms = (bits >> np.uint64(38)).astype(np.float64)
    return shard.matrix.times(terms[:, np.newaxis])[:, 0].astype(np.int64)


def _inner_folds(signatures: Offsets, codes: Ids, training: Mask) -> list[Offsets]:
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
