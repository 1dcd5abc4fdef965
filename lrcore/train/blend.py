"""The default recipe for raw text: several learners, mixed and calibrated.

Naive Bayes is the better model of short or few texts, and logistic regression of long or many.
The mix is fitted on inner folds of the training rows, which also makes the probabilities
calibrated.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from lrcore.core.shards import Shard
from lrcore.core.tables import added
from lrcore.core.task import Task
from lrcore.core.types import Floats, Offsets
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.inner_folds import Dealt, InnerFolds
from lrcore.train.learner import Components, Learner, Linear, Margins, Picked, Training, Unseen
from lrcore.train.mixing import HeldOut, Mix, fit_mix
from lrcore.train.rows import runs

__all__ = ["Purpose", "blend"]

Purpose = Literal["mix", "estimate", "decide"]
"""What inner folds are for: the mix alone, also an estimate of accuracy, or also thresholds."""

# How many held-out rows outside the largest class settle the mix's few numbers, and how many
# settle thresholds. Past twice as many, the rows are sampled.
_MIXING_ROWS = 1500
_DECIDING_ROWS = 20_000
# The most held-out rows that are scored for any purpose, and the most margins for each.
_MOST_ROWS = 200_000
_MOST_MARGINS = {"mix": 2**23, "estimate": 2**22, "decide": 2**25}


def blend(
    learners: Sequence[Learner],
    training: Training,
    penalties: Sequence[float],
    options: SolverOptions,
    purpose: Purpose = "mix",
) -> list[Linear]:
    """Fit the learners and their mix at each penalty. The first learner reports how it ended."""
    rows, task = training.rows, training.rows.task
    enough = _DECIDING_ROWS if purpose == "decide" else _MIXING_ROWS
    folds = InnerFolds.of(training, enough)
    trainings = [training, *map(training.without, folds.masks())]
    learnt = [learner.fit(trainings, penalties, options) for learner in learners]

    priors = [prior for learner in learners for prior in learner.priors]
    bounds = list(accumulate(len(learner.priors) for learner in learners))[:-1]
    base, guess = training.base, Mix.of_priors(priors, task.width)

    def sample(minor_rows: int, purpose: Purpose) -> InnerFolds:
        return folds.sample(2 * minor_rows, min(_MOST_MARGINS[purpose] // task.width, _MOST_ROWS))

    mixing = sample(_MIXING_ROWS, "mix")
    # Copies of a row are one piece of evidence, so the weights add up to the distinct rows.
    weight = mixing.dealt.map(_held_out_weight, training.weights).sum()
    worth = mixing.distinct(_MOST_ROWS) / (weight or 1)

    def scored(
        function: Callable[..., list[Any]],
        inner: Sequence[Sequence[Components]],
        sample: InnerFolds,
        *arguments: Any,
    ) -> list[Any]:
        """Have each fold's own learners score its rows of the sample."""
        found = []
        for parts, fold in zip(inner, sample.used, strict=True):
            margins = rows.shards.share([part.margins for part in parts])
            found += rows.shards.map(function, margins, sample.dealt, fold, task, *arguments).sum()
        return found

    def mixed(penalty: int) -> Linear:
        whole, *inner = ([grid[i][penalty] for grid in learnt] for i in range(len(trainings)))
        mix, unseen = guess, None
        if cells := scored(_cells, inner, mixing, training.weights, worth, base, guess):
            mix = fit_mix(HeldOut.joined(cells), task, priors, options.bias)
        if cells and purpose != "mix":
            pieces = scored(_unseen, inner, sample(enough, purpose), base, mix)
            unseen = Unseen(*map(np.concatenate, zip(*pieces, strict=True)))
        assert whole[0].report is not None
        return Linear(
            partial(_mixed_margins, [part.margins for part in whole], mix, base),
            partial(_mixed_parameters, whole, np.split(mix.amounts, bounds), mix.shifts + base),
            whole[0].report,
            unseen,
        )

    return [mixed(penalty) for penalty in range(len(penalties))]


def _held_out_weight(dealt: Dealt, weights: Floats) -> float:
    return float(weights[dealt.folds >= 0].sum())


def _runs_of(dealt: Dealt, fold: int, task: Task) -> Iterator[Offsets]:
    numbers = np.flatnonzero(dealt.held_out(fold))
    return (numbers[run] for run in runs(len(numbers), task) if len(numbers))


def _components(parts: Sequence[Margins], shard: Shard, rows: Picked) -> Floats:
    return np.concatenate([margins(shard, rows) for margins in parts])


def _cells(
    shard: Shard,
    parts: Sequence[Margins],
    dealt: Dealt,
    fold: int,
    task: Task,
    weights: Floats,
    worth: float,
    base: Floats,
    guess: Mix,
) -> list[HeldOut]:
    def cells(rows: Offsets) -> HeldOut:
        facts = shard.codes[rows], weights[rows] * worth, dealt.keys[rows]
        return HeldOut.of(task, *facts, _components(parts, shard, rows), base, guess)

    return list(map(cells, _runs_of(dealt, fold, task)))


def _unseen(
    shard: Shard,
    parts: Sequence[Margins],
    dealt: Dealt,
    fold: int,
    task: Task,
    base: Floats,
    mix: Mix,
) -> list[Unseen]:
    return [
        Unseen(shard.codes[rows], task.probabilities(_mixed_margins(parts, mix, base, shard, rows)))
        for rows in _runs_of(dealt, fold, task)
    ]


def _mixed_margins(
    parts: Sequence[Margins], mix: Mix, base: Floats, shard: Shard, rows: Picked
) -> Floats:
    return mix.of(_components(parts, shard, rows)) + (mix.shifts + base)


def _mixed_parameters(
    parts: Sequence[Components], amounts: Sequence[Floats], shifts: Floats
) -> Parameters:
    found = [part.parameters(own) for part, own in zip(parts, amounts, strict=True)]
    return reduce(added, (table for table, _ in found)), sum((bias for _, bias in found), shifts)
