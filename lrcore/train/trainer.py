"""The one training path: folds, the search for a penalty, the decision rule and the final fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.progress import progress
from lrcore.core.shards import Shard, Shards
from lrcore.core.task import SeveralLabels, Task
from lrcore.core.types import Floats, Mask, Threshold
from lrcore.features.text import require_same_features
from lrcore.metrics.folds import Folds
from lrcore.metrics.penalty_curve import PenaltyCurve
from lrcore.metrics.scores import Metrics, tally
from lrcore.metrics.thresholds import choose_min_probability, choose_threshold
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.train.fitting import DEFAULT_PENALTY, Fit, Fitter
from lrcore.train.learner import Margins, Unseen
from lrcore.train.rows import Folding, Rows, Split
from lrcore.train.search import curve_sums, search_penalties

__all__ = ["Decision", "FoldFits", "Trained", "Trainer", "require_summable"]

# A search fits as many penalties together as keep its models within this many weights.
_WEIGHTS_AT_ONCE = 2**26


class Decision(NamedTuple):
    """How probabilities become answers. These are fields of a Model."""

    threshold: Threshold
    min_probability: float


class Trained(NamedTuple):
    """A final model, and what was found out on the way to it."""

    model: Model
    penalty_curve: PenaltyCurve | None
    held_out: Metrics | None
    """How well models did on training rows that they had not seen, if any such were fitted."""


@dataclass(frozen=True, eq=False)
class FoldFits:
    """Each fold's fit, at the best penalty if there were several."""

    rows: Rows
    split: Split
    fits: list[Fit]
    penalty_curve: PenaltyCurve | None = None

    @cached_property
    def probabilities(self) -> Shards[Floats]:
        """Every row's probabilities, from the fit that did not see it."""
        shards = self.rows.shards
        margins = shards.share([fit.margins for fit in self.fits])
        return shards.map(_out_of_fold, self.split.folds, margins, self.rows.task)

    @cached_property
    def everything(self) -> Unseen:
        """The truth and the out-of-fold probabilities of all the rows, in one place."""
        return Unseen(self.rows.truth(), self.rows.joined(self.probabilities))

    def held_out(self, fold: int) -> Mask:
        return self.rows.joined(self.split.folds.map(Folds.held_out, fold))

    def unseen(self, without: int | None = None) -> Unseen:
        """Return the rows that some fold held out, other than the fold `without`."""
        folds = (fold for fold in range(self.split.count) if fold != without)
        rows = np.logical_or.reduce(list(map(self.held_out, folds)))
        return self.everything if rows.all() else Unseen(*(part[rows] for part in self.everything))


class Trainer:
    """Some Rows, and the settings to fit them under."""

    def __init__(self, rows: Rows, settings: Settings, init: Model | None, threads: int | None):
        settings.require_task(rows.task)
        if not rows.is_local:
            require_summable(settings, init)
        if init is not None:
            require_same_features(init.features, rows.header.features)
            if rows.header.from_text and init.features is None:
                raise UsageError("the model to continue from was trained on features, not raw text")
        if settings.chooses_decision:
            rows.require_gathering("choosing a threshold", "choose it on a sample, and give it")
        self._fitter = Fitter(rows, settings, init, threads)
        self.rows, self.settings = self._fitter.rows, self._fitter.settings
        self.continues = init is not None

    def train(self, folding: Folding) -> Trained:
        """Fit all the rows. Folds are used only if something has to be chosen."""
        if self.settings.searches_penalty or self.settings.chooses_decision:
            search = self.fit_folds(self.rows.split(folding))
            penalty, curve = search.fits[0].penalty, search.penalty_curve
            unseen = search.unseen() if self.rows.can_gather else None
            del search
        else:
            penalty, curve, unseen = self._given_penalty, None, None
        with progress("fitting"):
            ((fit,),) = self._fitter.grid([self._weights()], [penalty])
        decision, held_out = self.decision(unseen), None
        if (unseen := unseen or fit.unseen) and len(unseen.truth):
            task, (truth, chances) = self.rows.task, unseen
            held_out = tally(task, truth, task.answer(chances, *decision), chances).metrics()
        return Trained(self.model(fit, decision), curve, held_out)

    def fit_folds(self, split: Split) -> FoldFits:
        """Fit every fold at every penalty, and keep the penalty of the least held-out log loss."""
        masks = (split.folds.map(Folds.training, fold) for fold in range(split.count))
        grid = partial(self._fitter.grid, list(map(self._weights, masks)))
        with progress("cross-validating"):
            if not self.settings.searches_penalty:
                return FoldFits(self.rows, split, [fit for (fit,) in grid([self._given_penalty])])
            rows, weights = self.rows, self._weights()

            def sums(fold: int, fit: Fit) -> Floats:
                margins = rows.shards.share(fit.margins)
                return rows.shards.map(
                    curve_sums, weights, split.folds, fold, margins, rows.task
                ).sum()

            size = split.count * len(rows.header.vocabulary) * rows.task.width
            at_once = max(_WEIGHTS_AT_ONCE // (size + 1), 1)
            return FoldFits(rows, split, *search_penalties(self.settings, grid, sums, at_once))

    def decision(self, unseen: Unseen | None) -> Decision:
        """Return the given threshold, or choose what the settings ask for on the unseen rows."""
        settings, task = self.settings, self.rows.task
        threshold: Threshold
        if unseen is not None and settings.searches_threshold:
            threshold = choose_threshold(
                task,
                unseen.truth,
                unseen.probabilities,
                min_precision=settings.min_precision,
                min_recall=settings.min_recall,
            )
        else:
            threshold = 0.5 if settings.threshold is None else float(settings.threshold)
        if unseen is None or settings.min_accuracy is None:
            return Decision(threshold, 0.0)
        return Decision(
            threshold, choose_min_probability(*unseen, task, settings.min_accuracy, threshold)
        )

    def model(self, fit: Fit, decision: Decision) -> Model:
        """Build the fit's Model, with the settings that would give it again."""
        used = {**self.settings.to_json(), "penalty": fit.penalty}
        return replace(fit.model(), **decision._asdict(), settings=used)

    @property
    def _given_penalty(self) -> float:
        penalty = self.settings.penalty
        return penalty if isinstance(penalty, float) else DEFAULT_PENALTY

    def _weights(self, training: Shards[Mask] | None = None) -> Shards[Floats]:
        """Multiply the training rows' own weights by those of their classes. The rest get 0."""
        shards, task = self.rows.shards, self.rows.task
        weights = shards.map(_own_weights, training)
        totals = shards.map(_class_totals, weights, task).sum()
        factors = self.settings.class_factors(task.classes, totals)
        if isinstance(task, SeveralLabels):
            if not totals.any():
                raise InputError("training needs rows that have a label and a weight above zero")
        elif np.count_nonzero(totals * factors) < 2:
            raise InputError("training needs rows of at least two classes with a weight above zero")
        return weights if (factors == 1).all() else shards.map(_by_class, weights, factors)


def require_summable(settings: Settings, init: Model | None) -> None:
    """Refuse the settings that need all the rows in one place."""
    refused = {"l1": settings.l1, "the solver gd": settings.solver == "gd", "init": init}
    for name, used in refused.items():
        if used:
            raise UsageError(f"{name} is not available on a cluster; leave it out, or fit locally")


def _own_weights(shard: Shard, training: Mask | None) -> Floats:
    return shard.row_weights if training is None else shard.row_weights * training


def _class_totals(shard: Shard, weights: Floats, task: Task) -> Floats:
    return task.totals(shard.codes, weights)


def _by_class(shard: Shard, weights: Floats, factors: Floats) -> Floats:
    return factors[shard.codes] * weights


def _out_of_fold(shard: Shard, folds: Folds, fits: Sequence[Margins], task: Task) -> Floats:
    """A row that no fold holds out gets NaN."""
    probabilities = np.full((len(shard.codes), task.width), np.nan)
    for fold, margins in enumerate(fits):
        rows = np.flatnonzero(folds.held_out(fold))
        probabilities[rows] = task.probabilities(margins(shard, rows))
    return probabilities
