"""The default recipe for raw text: several learners, mixed and calibrated.

Naive Bayes is the better model of short or few texts, and logistic regression of long or many.
The mix is fitted on inner folds of the training rows, which also makes the probabilities
calibrated.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate
from operator import iadd
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from lrcore.core.matrix import offsets, row_blocks
from lrcore.core.shards import Shard
from lrcore.core.sparse import added
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats, Keys, Offsets, Picked
from lrcore.data.holdout import INNER_FOLDS, Holdout
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.targets.task import Task
from lrcore.train.inner_folds import CHEAP_FOLDS, InnerFolds, InnerRows
from lrcore.train.learner import Components, Learner, Linear, MarginsOf, Training, Unseen
from lrcore.train.mixing import HeldOut, Mix, fit_mix

__all__ = ["Purpose", "blend", "expected_inner_folds", "score_held_out"]

Result = TypeVar("Result")

Purpose = Literal["mix", "estimate", "decide"]
"""What inner folds are for: the mix alone, also an estimate of accuracy, or also thresholds."""

# How many held-out rows outside the largest class settle the mix's few numbers, and how many
# settle a decision: in all, and for each threshold. Past twice as many, the rows are sampled.
_MIXING_ROWS = 1500
_DECIDING_ROWS = 10_000
_ROWS_A_THRESHOLD = 100
# The most held-out rows that are scored, and the most margins: for the mix, and for thresholds.
_MOST_ROWS = 200_000
_MIXING_MARGINS = 2**21
_DECIDING_MARGINS = 2**25
# The entries and margins in a run of rows. Small runs stay in the cache, but each run may cost a
# learner a pass over its weights.
_SMALLEST_RUN, _LARGEST_RUN = 2**17, 2**21


class _Scored(NamedTuple):
    """A run of held-out rows."""

    truth: Codes
    weights: Floats
    keys: Keys
    margins: Floats
    """(n_components, n_rows, width), or once they are mixed (n_rows, width)."""


def blend(
    learners: Sequence[Learner],
    training: Training,
    penalties: Sequence[float],
    options: SolverOptions,
    purpose: Purpose = "mix",
) -> list[Linear]:
    """Fit the learners and their mix at each penalty. The first learner reports how it ended."""
    task = training.rows.task
    deciding_rows = max(_DECIDING_ROWS, _ROWS_A_THRESHOLD * task.width * task.has_threshold)
    minor_rows = deciding_rows if purpose == "decide" else _MIXING_ROWS
    # A calibration gains a little from more rows, where a threshold needs them.
    folds = InnerFolds.of(training, minor_rows, _MIXING_ROWS if task.is_number else minor_rows)
    threads = max(training.threads // (len(folds.used) or 1), 1)
    trainings = [training, *(training.within(marked, threads) for marked in folds.masks())]
    learnt = [learner.fit(trainings, penalties, options) for learner in learners]

    priors = [prior for learner in learners for prior in learner.priors]
    bounds = list(accumulate(len(learner.priors) for learner in learners))[:-1]
    base, guess = training.base, Mix.of_priors(priors, task.width)

    def sample(minor_rows: int, margins: int) -> InnerFolds:
        return folds.sample(2 * minor_rows, min(margins // task.width, _MOST_ROWS))

    # A number's one margin is cheaper to mix on all the deciding rows than to score twice.
    scores_again = purpose == "decide" and not task.is_number
    mixing = sample(_MIXING_ROWS if scores_again else minor_rows, _MIXING_MARGINS)
    # Copies of a row are one piece of evidence, so the weights add up to the distinct rows.
    weight = mixing.dealt.map(_held_out_weight, training.weights).sum()
    worth = mixing.distinct(_MOST_ROWS) / (weight or 1)

    def margins(parts: Sequence[Components], mix: Mix) -> MarginsOf:
        mixed = list(map(Components.mixed, parts, np.split(mix.amounts, bounds)))
        return partial(_summed, mixed, mix.shifts + base)

    def blended(penalty: int) -> Linear:
        whole, *inner = ([grid[i][penalty] for grid in learnt] for i in range(len(trainings)))
        apart = [partial(_apart, [part.margins for part in parts]) for parts in inner]
        mix, unseen = guess, None
        if scored := score_held_out(training, apart, mixing, lambda rows: rows):
            with Workers(training.threads) as workers:
                cells = workers.map(partial(_cells, task, worth, base, guess), scored)
            # A shift would make up for a class that only the inner learners have yet to learn.
            shifts = options.bias and not folds.has_new_class
            mix = fit_mix(HeldOut.joined(cells), task, priors, shifts)
        if scored and purpose != "mix" and not scores_again:
            found = (
                run._replace(margins=mix.of(run.margins) + mix.shifts + base) for run in scored
            )
            unseen = Unseen.joined([_unseen(task, run) for run in found])
        elif scored and scores_again:
            together = [margins(parts, mix) for parts in inner]
            deciding = sample(deciding_rows, _DECIDING_MARGINS)
            unseen = Unseen.joined(
                score_held_out(training, together, deciding, partial(_unseen, task))
            )
        assert whole[0].report is not None
        amounts = np.split(mix.amounts, bounds)
        parameters = partial(_parameters, whole, amounts, mix.shifts + base, training.threads)
        return Linear(margins(whole, mix), parameters, whole[0].report, unseen, mix)

    return [blended(penalty) for penalty in range(len(penalties))]


def expected_inner_folds(holdout: Holdout, purpose: Purpose) -> int:
    """Foretell about how many inner folds a blend of these rows fits, for the memory they take."""
    task, truth = holdout.rows.task, holdout.rows.truth()
    totals = task.totals(truth, np.ones(len(truth)))
    minor = len(truth) if task.is_multi_label else len(truth) - totals.max()
    each = minor / holdout.rows_a_text / INNER_FOLDS or 1
    deciding = min(_DECIDING_ROWS / each, CHEAP_FOLDS) if purpose == "decide" else 0
    return min(math.ceil(max(_MIXING_ROWS / each, deciding)), INNER_FOLDS)


def _held_out_weight(dealt: InnerRows, weights: Floats) -> float:
    return float(weights[dealt.folds >= 0].sum())


def score_held_out(
    training: Training,
    inner: Sequence[MarginsOf],
    sample: InnerFolds,
    use: Callable[[_Scored], Result],
) -> list[Result]:
    """Have each fold's own learners score its rows of the sample, and `use` each run of them."""
    shards, width = training.rows.shards, training.rows.task.width
    margins = dict(zip(sample.used, inner, strict=True))
    score = partial(_score_shard, use, width, training.threads)
    return shards.map(score, training.weights, shards.share(margins), sample.dealt).sum()


def _score_shard(
    use: Callable[[_Scored], Result],
    width: int,
    threads: int,
    shard: Shard,
    weights: Floats,
    margins: Mapping[int, MarginsOf],
    dealt: InnerRows,
) -> list[Result]:
    def score(rows: Offsets) -> Result:
        facts = shard.codes[rows], weights[rows], dealt.keys[rows]
        return use(_Scored(*facts, margins[dealt.folds[rows[0]]](shard, rows)))

    size = min(max(shard.matrix.n_features * width // 4, _SMALLEST_RUN), _LARGEST_RUN)
    lengths, runs = np.diff(shard.matrix.indptr) + width, []
    for fold in margins:
        numbers = np.flatnonzero(dealt.held_out(fold))
        ends = offsets(lengths[numbers])
        runs += [numbers[slice(*run)] for run in row_blocks(ends, 1 + int(ends[-1]) // size)]
    with Workers(threads) as workers:
        return workers.map(score, runs)


def _apart(parts: Sequence[MarginsOf], shard: Shard, rows: Picked) -> Floats:
    return np.concatenate([margins(shard, rows) for margins in parts])


def _cells(task: Task, worth: float, base: Floats, guess: Mix, rows: _Scored) -> HeldOut:
    return HeldOut.of(task, *rows._replace(weights=rows.weights * worth), base, guess)


def _unseen(task: Task, rows: _Scored) -> Unseen:
    return Unseen(rows.truth, task.probabilities(rows.margins), rows.weights)


def _summed(parts: Sequence[MarginsOf], shifts: Floats, shard: Shard, rows: Picked) -> Floats:
    return reduce(iadd, (margins(shard, rows) for margins in parts)) + shifts


def _parameters(
    parts: Sequence[Components], amounts: Sequence[Floats], shifts: Floats, threads: int
) -> Parameters:
    with Workers(threads) as workers:
        found = workers.map(lambda i: parts[i].parameters(amounts[i]), range(len(parts)))
    weights = reduce(partial(added, reuse=True), (table for table, _ in found))
    return weights, sum((bias for _, bias in found), shifts)
