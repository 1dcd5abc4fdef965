"""The one training path: folds, the search for a penalty, the decision rule and the final fit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from lrcore.core.budget import Budget, memory_option
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.progress import progress
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats, Mask
from lrcore.core.wording import listed
from lrcore.data.copies import KnownTexts
from lrcore.data.folds import Folds
from lrcore.data.footprint import Footprint
from lrcore.data.holdout import Holdout, Split, Validation
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.model.settings import Settings
from lrcore.score.predictions import Predictions
from lrcore.targets.tally import Tally
from lrcore.targets.task import Decision, Task
from lrcore.train.blend import Purpose
from lrcore.train.deciding import Decider, tally_of
from lrcore.train.fitting import DEFAULT_PENALTY, Fit, Fitter
from lrcore.train.inheriting import inherited_settings
from lrcore.train.learner import MarginsOf, Unseen
from lrcore.train.numbers import with_scaled_numbers
from lrcore.train.search import curve_sums, search_penalties
from lrcore.train.shrinking import shrunk
from lrcore.train.unknown import unknown_words

__all__ = ["TOO_GOOD", "FoldFits", "Trained", "Trainer", "require_summable"]

TOO_GOOD = "If the earlier model was trained on these rows, the figures are too good."
# A search fits as many penalties together as keep its models within this many weights.
_WEIGHTS_AT_ONCE = 2**26
_FOLDS_OF_A_FOLD = 3
_FEWEST_DECIDING_TEXTS = 20


class Trained(NamedTuple):
    """A final model, and what was found out on the way to it."""

    model: Model
    penalty_curve: PenaltyCurve | None
    held_out: Tally | None = None
    """How well models did on rows that they had not seen, if any such were scored."""
    without_copies: Tally | None = None
    """The same, for the validation rows that copy no training row, if some do."""
    texts: KnownTexts | None = None
    """By these a test in this process knows copies of the training texts."""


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

    def unseen(self, folds: Iterable[int]) -> Shards[Unseen]:
        """Return the rows that these folds hold out."""
        return self.rows.shards.map(_unseen, self.split.folds, self.probabilities, list(folds))

    def predictions(self, decisions: Sequence[Decision]) -> Shards[Predictions]:
        """Answer each row as the fold that holds it out decides. The others get no answer."""
        parts = self.split.folds, self.probabilities
        return self.rows.shards.map(_predictions, *parts, decisions, self.rows.task)

    def tally(self, fold: int, decision: Decision, training: bool = False) -> Tally:
        """Measure a fold's fit on the rows that it holds out, or on its training rows."""
        shards = self.rows.shards
        marked = self.split.folds.map(Folds.training if training else Folds.held_out, fold)
        margins = shards.share(self.fits[fold].margins)
        return shards.map(_tally, marked, margins, decision, self.rows.task).sum()


class Trainer:
    """Some rows under a Holdout, and the settings to fit them under."""

    def __init__(
        self,
        holdout: Holdout,
        settings: Settings,
        init: Model | None,
        threads: int | None,
        budget: Budget | None = None,
    ):
        rows = holdout.rows
        settings = settings if init is None else inherited_settings(settings, init)
        settings.require_task(rows.task)
        _require_positive(settings, rows.task)
        if (shard := rows.shards.only) is None:
            require_summable(settings)
        elif shard.matrix.is_on_disk:
            fit = Footprint(
                rows.task, rows.header.schema.is_table, len(rows), shard.matrix.n_features
            )
            remedy = f"give {memory_option(fit.with_room(budget or Budget(), shard.matrix.nbytes))}"
            require_summable(settings, "when the rows do not fit in memory", remedy)
        if init is not None:
            init.schema.require_rows(rows.header.schema)
            if rows.header.schema.from_text and init.schema.features is None:
                raise UsageError("the model to update was trained on features, not raw text")
        self._fitter = Fitter(
            holdout, _with_defaults(settings, holdout, init), init, threads, budget
        )
        self.holdout, self.rows, self.settings = holdout, self._fitter.rows, self._fitter.settings
        self.continues = init is not None
        self.chooses_decision = self.settings.chooses_decision or (
            rows.task.is_number and init is None and _has_texts_to_decide(holdout)
        )
        """Whether held-out rows settle how probabilities become answers."""

    def train(self) -> Trained:
        """Fit all the training rows. Folds are used only if something has to be chosen."""
        valid = self.holdout.valid
        trained = self._validated(valid) if valid else self._fitted()
        return trained._replace(texts=self.holdout.training_texts())

    def _fitted(self) -> Trained:
        chooses = self.chooses_decision
        # A blend's inner folds can serve, unless the user has said how to deal the rows.
        has_own_folds = not self.holdout.folding.is_default
        penalty, curve, judged = self._given_penalty, None, None
        if self.settings.searches_penalty or (chooses and has_own_folds):
            penalty, curve, judged = self._search()
        purpose: Purpose = "mix" if judged else "decide" if chooses else "estimate"
        with progress("fitting"):
            ((fit,),) = self._fitter.grid([weights := self._weights()], [penalty], purpose)
            fit = self._shrunk(fit, weights)
        if judged is None and fit.unseen and len(fit.unseen.truth):
            judged = self.decider.judged([fit.unseen])
        if judged is None and self.settings.chooses_decision:
            *_, judged = self._search()
        elif judged is None and chooses:
            # A number can do without its calibration, where a fold has nothing to learn from.
            with suppress(InputError):
                *_, judged = self._search()
        if judged is None:
            return Trained(self.model(fit, self.decider.decision()), curve)
        return Trained(self.model(fit, judged[0]), curve, judged[1])

    def fit_folds(self, split: Split) -> FoldFits:
        """Fit every fold at every penalty, and keep that of the least loss on the other folds."""
        if self.chooses_decision:
            what = "calibrating" if self.rows.task.is_number else "choosing a threshold"
            self.rows.require_gathering(f"{what} by cross-validation", "do so on a sample")
        masks = (split.folds.map(Folds.training, fold) for fold in range(split.count))
        weights = list(map(self._weights, masks))
        with progress("cross-validating"):
            fits, curve = self._best_fits(split, weights)
            return FoldFits(self.rows, split, list(map(self._shrunk, fits, weights)), curve)

    @cached_property
    def decider(self) -> Decider:
        rows_a_text = self.holdout.rows_a_text if self.chooses_decision else 1.0
        earlier = self._fitter.old.decision if self._fitter.old else None
        return Decider(self.rows.task, self.settings, rows_a_text, earlier)

    def decision_of_fold(self, found: FoldFits, fold: int) -> Decision:
        """Choose on out-of-fold scores of the fold's training rows, so on none of its future."""
        if not self.chooses_decision:
            return self.decider.decision()
        if not (folds := found.split.within(fold)):
            # No fold holds out any of them, as for the first fold in time.
            found = self.fit_folds(self.holdout.split_again(found.split, fold, _FOLDS_OF_A_FOLD))
            folds = list(range(found.split.count))
        return found.unseen(folds).together(self.decider.decision).sum()

    def model(self, fit: Fit, decision: Decision) -> Model:
        """Build the fit's Model, with the settings that would give it again."""
        used = {**self.settings.to_json(), "penalty": fit.penalty}
        return replace(fit.model(), **decision._asdict(), settings=used)

    def unknown_words(self, model: Model) -> float | None:
        """Return about the share of a held-out row's words that this model of the rows lacks."""
        return unknown_words(self.holdout, model, self._fitter.needed_texts)

    def _best_fits(
        self, split: Split, fold_weights: Sequence[Shards[Floats]]
    ) -> tuple[list[Fit], PenaltyCurve | None]:
        grid = partial(self._fitter.grid, fold_weights)
        if not self.settings.searches_penalty:
            return [fit for (fit,) in grid([self._given_penalty])], None
        rows, weights = self.rows, self._weights()

        def sums(fold: int, fit: Fit) -> Floats:
            margins = rows.shards.share(fit.margins)
            return rows.shards.map(curve_sums, weights, split.folds, fold, margins, rows.task).sum()

        size = split.count * len(rows.header.vocabulary) * rows.task.width
        at_once = max(_WEIGHTS_AT_ONCE // (size + 1), 1)
        return search_penalties(self.settings, split, grid, sums, at_once)

    def _shrunk(self, fit: Fit, weights: Shards[Floats]) -> Fit:
        """Bring the fit within `max_size`, by what its own training rows show."""
        if self.settings.max_size is None:
            return fit
        model = self.model(fit, Decision())
        rows = with_scaled_numbers(self.rows, model.schema.curves)
        small = shrunk(model, int(self.settings.max_size), rows, weights, fit.old_rows)
        return fit if small is model else self._fitter.of_model(small, fit.penalty)

    def _search(self) -> tuple[float, PenaltyCurve | None, tuple[Decision, Tally]]:
        """Cross-validate, and keep what was found but neither the fits nor their probabilities."""
        search = self.fit_folds(self.holdout.split)
        folds, curve = range(search.split.count), search.penalty_curve
        if self.chooses_decision:
            judged = search.unseen(folds).together(self.decider.judged).sum()
        else:
            decision = self.decider.decision()
            judged = decision, reduce(add, (search.tally(fold, decision) for fold in folds))
        return curve.best if curve else self._given_penalty, curve, judged

    def _validated(self, valid: Validation) -> Trained:
        """Choose on the validation rows, and keep the very model that they judged."""
        found, task = self.fit_folds(self.holdout.split), self.rows.task
        (fit,), curve = found.fits, found.penalty_curve
        chances = task.probabilities(self.rows.of_last(fit.margins, len(valid.truth)))
        deciding, is_new = self.holdout.deciding, ~self.holdout.copied
        truth, _ = task.narrowed(valid.truth)
        weights = self.rows.of_last(lambda own, rows: own.row_weights[rows], len(truth))
        judges = Unseen(truth[deciding], chances[deciding], weights[deciding])
        decision = self.decider.decision([judges])
        tested = Predictions.decided(task, None, chances, decision)
        tested = tested.with_truth(valid.task, valid.truth)
        if curve:
            known = found.tally(0, Decision()).rows / np.count_nonzero(deciding)
            curve = replace(curve, accuracy=curve.accuracy * known)
        without_copies = None if is_new.all() else tested.take(is_new).tally()
        return Trained(self.model(fit, decision), curve, tested.tally(), without_copies)

    @property
    def _given_penalty(self) -> float:
        penalty = self.settings.penalty
        return penalty if isinstance(penalty, float) else DEFAULT_PENALTY

    def _weights(self, training: Shards[Mask] | None = None) -> Shards[Floats]:
        """Multiply the training rows' own weights by those of their classes. The rest get 0."""
        shards, task = self.rows.shards, self.rows.task
        weights = shards.map(_own_weights, training)
        if task.is_number:
            return weights
        totals = shards.map(_class_totals, weights, task).sum()
        factors = self.settings.class_factors(task.classes, totals)
        if self.continues:
            if not (totals * factors).any() and not task.is_multi_label:
                raise InputError("an update needs rows with a weight above zero")
        elif task.is_multi_label:
            if not totals.any():
                raise InputError("training needs rows that have a label and a weight above zero")
        elif np.count_nonzero(totals * factors) < 2:
            raise InputError("training needs rows of at least two classes with a weight above zero")
        return weights if (factors == 1).all() else shards.map(_by_class, weights, factors, task)


def require_summable(
    settings: Settings, where: str = "on a cluster", remedy: str = "fit locally"
) -> None:
    """Refuse the settings that need all the rows in one place."""
    refused = {"l1": settings.l1, "the solver gd": settings.solver == "gd"}
    for name, used in refused.items():
        if used:
            raise UsageError(f"{name} is not available {where}; leave it out, or {remedy}")


def _require_positive(settings: Settings, task: Task) -> None:
    has_cut = settings.searches_threshold or settings.threshold not in (None, 0.5)
    if has_cut and task.lacks_positive:
        raise UsageError(
            f"a threshold is about one class, and the names {listed(task.classes)} do not say "
            "which; name it with --positive, or in Python with positive="
        )


def _with_defaults(settings: Settings, holdout: Holdout, init: Model | None) -> Settings:
    if holdout.valid and settings.penalty is None:
        settings = replace(settings, penalty="auto")
    # A rare label seldom reaches 0.5, so that threshold would leave many rows with none.
    if (
        holdout.rows.task.is_multi_label
        and init is None
        and settings.threshold is None
        and not settings.searches_threshold
        and _has_texts_to_decide(holdout)
    ):
        settings = replace(settings, threshold="f1")
    return settings


def _has_texts_to_decide(holdout: Holdout) -> bool:
    return len(holdout.rows) >= _FEWEST_DECIDING_TEXTS * holdout.rows_a_text


def _unseen(shard: Shard, folds: Folds, probabilities: Floats, chosen: list[int]) -> Unseen:
    rows = folds.held_out_by(chosen)
    if rows.all():
        return Unseen(shard.codes, probabilities, shard.row_weights)
    return Unseen(shard.codes[rows], probabilities[rows], shard.row_weights[rows])


def _own_weights(shard: Shard, training: Mask | None) -> Floats:
    return shard.row_weights if training is None else shard.row_weights * training


def _class_totals(shard: Shard, weights: Floats, task: Task) -> Floats:
    return task.totals(shard.codes, weights)


def _by_class(shard: Shard, weights: Floats, factors: Floats, task: Task) -> Floats:
    return task.row_factors(shard.codes, factors) * weights


def _out_of_fold(shard: Shard, folds: Folds, fits: Sequence[MarginsOf], task: Task) -> Floats:
    """A row that no fold holds out gets NaN."""
    probabilities = np.full((len(shard.codes), task.width), np.nan)
    for fold, margins in enumerate(fits):
        for rows in shard.runs(np.flatnonzero(folds.held_out(fold)), task.width):
            probabilities[rows] = task.probabilities(margins(shard, rows))
    return probabilities


def _predictions(
    shard: Shard, folds: Folds, chances: Floats, decisions: Sequence[Decision], task: Task
) -> Predictions:
    predicted = task.unanswered(len(chances))
    for fold, decision in enumerate(decisions):
        predicted[folds.held_out(fold)] = task.answer(chances[folds.held_out(fold)], *decision)
    return Predictions(task, shard.codes, predicted, chances)


def _tally(shard: Shard, marked: Mask, margins: MarginsOf, decision: Decision, task: Task) -> Tally:
    runs = shard.runs(np.flatnonzero(marked), task.width)
    scored = (Unseen.of(shard, rows, margins, task) for rows in runs)
    return reduce(add, (tally_of(run, task, decision) for run in scored))
