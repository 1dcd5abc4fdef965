"""The plain record of a fitted model: all that scoring needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.pickling import Upgraded
from lrcore.core.threads import Workers, threads_for
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets, Threshold
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.counts import Counts
from lrcore.model.record import TrainingRecord
from lrcore.model.weights import Weights
from lrcore.schema.schema import Schema
from lrcore.targets.classes import ordered_task
from lrcore.targets.scales import Polyline
from lrcore.targets.task import Decision, Task

__all__ = ["Model"]


@dataclass(frozen=True, eq=False)
class Model(Upgraded):
    """A linear model over named features, with any weighting folded into its weights.

    With `x` a row's values over the vocabulary (under `presence`, 1 where they are not 0):

        margins = x @ weights / norm + bias

    `norm` is the Euclidean length of `x * norm_scale`, or 1 if that is 0 or there is no scale.
    """

    vocabulary: Vocabulary
    weights: Weights
    bias: Floats
    task: Task
    schema: Schema = field(default_factory=Schema)
    presence: bool = False
    norm_scale: Floats | None = None
    threshold: Threshold = 0.5
    """With several labels, one for all of them or a tuple with one for each."""
    min_probability: float = 0.0
    """The model declines to answer when its predicted class is less likely than this."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The training settings, as JSON values. Scoring does not use them."""
    report: FitReport | None = None
    file: str | None = None
    """Where it was loaded from, if it was. Nothing that it scores is written there."""
    is_stored: bool = False
    """Whether it comes from a file or a pickle, and so is stored again just as it is."""
    common: Mask | None = None
    """Marks the features to store first, so that the weights which most texts need lie together."""
    calibration: Polyline | None = None
    """What turns the probability of a model of numbers into the target's units."""
    rows: float | None = None
    """The summed weight of its training rows, by which an update weighs it against new ones."""
    counts: Counts | None = None
    record: TrainingRecord | None = None

    has_marked_labels: ClassVar[bool] = False
    """Whether a label in its lines has a prefix, so that a bare word is none."""

    def to_store(self, threads: int = 1) -> "Model":
        """Sort the features, which a new model has in the order in which its rows said them."""
        if self.is_stored:
            return self
        order = self.vocabulary.order(threads_for(len(self.vocabulary), threads))
        if self.common is not None:
            is_common = self.common[order]
            order = np.concatenate([order[is_common], order[~is_common]])
        return replace(self.take(order, threads), is_stored=True)

    def take(self, features: Offsets, threads: int = 1) -> "Model":
        """Return a model of only these features, in this order."""
        with Workers(threads_for(len(features), threads)) as workers:
            names = workers.start(partial(self.vocabulary.take, features))
            scale = None if self.norm_scale is None else self.norm_scale.take(features)
            weights = self.weights.take(features)
            counts = self.counts and self.counts.take(features)
            return replace(
                self,
                vocabulary=names(),
                weights=weights,
                norm_scale=scale,
                common=None,
                counts=counts,
            )

    def require_named_features(self) -> None:
        """Refuse, unless each weight is that of a name, as matrices and training need."""

    def with_positive(self, label: Label) -> "Model":
        """Return the same model of two classes, with this one as the class that is looked for."""
        self.task.require_classes("--positive")
        task = ordered_task(self.classes, label)
        if not self.task.is_binary:
            reason = "this model has a probability of its own for each class, so none is positive"
            raise UsageError(f"{reason}; leave out --positive, and give --class to filter")
        if task.classes == self.classes:
            return replace(self, task=task)
        assert isinstance(self.threshold, float)
        return self.negated().deciding(task=task, threshold=1 - self.threshold)

    def deciding(self, **changes: Any) -> "Model":
        """Return a model that answers in another way, of which the held-out figures do not tell."""
        return replace(self, **changes, record=self.record and self.record._replace(held_out={}))

    def negated(self) -> "Model":
        """Return the model whose one margin has the other sign."""
        weights, counts = self.weights.stretched(-np.ones(1)), self.counts and self.counts.swapped()
        return replace(self, weights=weights, bias=-self.bias, counts=counts)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.task.classes

    @property
    def decision(self) -> Decision:
        return Decision(self.threshold, self.min_probability, self.calibration)

    def answer(self, margins: Floats) -> Codes:
        return self.task.answer(self.task.probabilities(margins), *self.decision)

    def toward(self, code: int) -> Floats:
        """Return what each feature says in favour of one class."""
        column, sign = self.task.margin_of(code)
        return sign * self.weights.column(column)
