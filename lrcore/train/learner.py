"""What a learner is given, and what it gives back.

Every learner is linear in the same rows, so any mix of learners is still one table of weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Codes, Floats, Mask, Offsets, Picked, Singles
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.settings import Settings
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.targets.task import Task
from lrcore.train.continuing import Continuation
from lrcore.train.mixing import Mix, Prior
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = [
    "Components",
    "Learner",
    "Linear",
    "MarginsOf",
    "Training",
    "Unseen",
    "common_features",
    "linear_margins",
]

Derived = TypeVar("Derived")

_COMMON_ROWS = 10
_CACHED_FEATURES = 1 << 17

MarginsOf = Callable[[Shard, Picked], Floats]
"""Gives the margins of some of a shard's rows. It may be sent to the shard, so it holds no Rows."""


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that one model learns from, and what is known of their columns."""

    rows: Rows
    holdout: Holdout
    weights: Shards[Floats]
    """Nothing is learnt from a row of weight 0."""
    weighting: Weighting
    settings: Settings
    continuation: Continuation | None = None
    needed_rows: Singles | None = None
    """How many training rows each feature needs to be kept, if that is not 1 for all."""
    threads: int = 1
    """How many may share a step of this training's own, where its rows are."""
    inner: bool = False
    """Whether the model only serves to score an inner fold, so that it may be rough."""
    _derived: dict[object, Any] = field(default_factory=dict, init=False)

    def derived(self, function: Callable[["Training"], Derived]) -> Derived:
        """Return `function(self)`, which is computed once however many learners ask."""
        if function not in self._derived:
            self._derived[function] = function(self)
        found: Derived = self._derived[function]
        return found

    @property
    def statistics(self) -> ColumnStatistics:
        return self.derived(_statistics)

    @property
    def total_weight(self) -> float:
        return self.derived(_total_weight)

    @property
    def kept(self) -> Mask:
        """Marks the features that the model may use."""
        return self.derived(_kept)

    @property
    def common(self) -> Mask | None:
        """The model's `common`, which is not worth a count of its own."""
        return self.derived(_common) if _statistics in self._derived else None

    @property
    def column_scale(self) -> Floats | None:
        """The weighting's factor for each column, or None if the columns stay as they are."""
        return self.derived(_column_scale)

    @property
    def norm_scale(self) -> Floats | None:
        """The model's `norm_scale`: each row is divided by its length under these factors."""
        return self.column_scale if self.weighting.unit_rows else None

    @property
    def base(self) -> Floats:
        """(width,): the margins that the sizes of the classes alone give, or zeros with no bias."""
        shares = self.statistics.class_rows / self.statistics.rows
        return self.rows.task.margins_of_shares(shares) * self.settings.bias

    def within(self, marked: Shards[Mask], threads: int = 1) -> "Training":
        """Return the training of an inner fold, which has only the marked rows."""
        weights = self.rows.shards.map(_inside, self.weights, marked)
        return replace(self, weights=weights, threads=threads, inner=True)


class Unseen(NamedTuple):
    """Training rows, as scored by models that were fitted without them."""

    truth: Codes
    probabilities: Floats
    weights: Floats

    @classmethod
    def of(cls, shard: Shard, rows: Offsets, margins: MarginsOf, task: Task) -> "Unseen":
        each = [task.probabilities(margins(shard, run)) for run in shard.runs(rows, task.width)]
        chances = np.concatenate(each) if each[1:] else each[0]
        return cls(shard.codes[rows], chances, shard.row_weights[rows])

    @classmethod
    def joined(cls, parts: Sequence["Unseen"]) -> "Unseen":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Linear:
    """A fitted linear model, whose margins cover the held-out rows too."""

    margins: MarginsOf
    parameters: Callable[[], Parameters]
    """Builds the weights and the bias anew. A search over penalties needs those of few models."""
    report: FitReport
    unseen: Unseen | None = None
    """What inner folds found, if there were any."""
    mix: Mix | None = None
    """That of a blend."""


@dataclass(frozen=True, eq=False)
class Components:
    """The linear models that one learner offers to a blend. None includes the classes' shares."""

    margins: MarginsOf
    """These have the shape (n_components, n_rows, width)."""
    parameters: Callable[[Floats], Parameters]
    """Adds up the components, given the amount of each."""
    report: FitReport | None = None
    shortcut: Callable[[Floats], MarginsOf] | None = None
    """Gives what `mixed` does, without computing each component."""

    def mixed(self, amounts: Floats) -> MarginsOf:
        """Return the margins of the components' sum, given the amount of each."""
        return self.shortcut(amounts) if self.shortcut else partial(_mixed, self.margins, amounts)


class Learner(Protocol):
    """One way to turn training rows into weights."""

    @property
    def priors(self) -> Sequence[Prior]:
        """For each component, how much of it a blend takes when the rows say nothing."""

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        """Learn from each of the trainings at each penalty, indexed [training][penalty]."""


def linear_margins(
    parameters: Parameters, norm_scale: Floats | None, shard: Shard, rows: Picked
) -> Floats:
    """With its first two arguments bound, this is the MarginsOf of any linear model."""
    weights, bias = parameters
    matrix = shard.matrix.take(rows)
    margins = matrix.times(weights)
    if norm_scale is not None:
        margins *= matrix.unit_factors(norm_scale)[:, np.newaxis]
    return margins + bias


def _mixed(components: MarginsOf, amounts: Floats, shard: Shard, rows: Picked) -> Floats:
    mixed: Floats = np.einsum("c...,c->...", components(shard, rows), amounts)
    return mixed


def _statistics(training: Training) -> ColumnStatistics:
    rows = training.rows
    return rows.shards.map(_count, training.weights, rows.task, training.threads).sum()


def _count(shard: Shard, weights: Floats, task: Task, threads: int) -> ColumnStatistics:
    return ColumnStatistics.of(shard.matrix.presence(), shard.codes, task, weights, threads)


def _total_weight(training: Training) -> float:
    return float(training.weights.map(np.sum).sum())


def _kept(training: Training) -> Mask:
    needed = training.needed_rows
    kept: Mask = training.statistics.support >= (1 if needed is None else needed)
    if (sampled := training.rows.sampled) and needed is not None:
        # A feature that a held-out row helped into the vocabulary would flatter that row.
        counted = training.weights.map(np.logical_and, sampled)
        found = training.rows.shards.map(Shard.rows_with, counted, training.threads).sum()
        fewest = training.rows.header.fewest_rows
        kept &= (found >= fewest) | (needed < fewest)
    return kept


def common_features(statistics: ColumnStatistics) -> Mask | None:
    """Mark the features that many rows have. That helps only a model too large for a cache."""
    rows = statistics.support
    return rows >= _COMMON_ROWS if len(rows) > _CACHED_FEATURES else None


def _common(training: Training) -> Mask | None:
    return common_features(training.statistics)


def _column_scale(training: Training) -> Floats | None:
    weighting = training.weighting
    learns = weighting.learn_scale or weighting.unit_rows or training.continuation
    # A feature that no training row has keeps a weight of 0, with no need for a scale.
    if not learns and training.needed_rows is None:
        return None
    return weighting.column_scale(training.statistics, training.kept)


def _inside(_near: Shard, weights: Floats, marked: Mask) -> Floats:
    # Naming the shard has a scheduler make these where they will be used.
    inside: Floats = weights * marked
    return inside
