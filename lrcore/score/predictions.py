"""Predictions: the truth, the answer and the probabilities of some rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lrcore.core.types import Codes, Floats, Mask, Offsets
from lrcore.model.model import Model
from lrcore.targets.names import match_labels
from lrcore.targets.task import Decision, Task

if TYPE_CHECKING:
    from lrcore.targets.tally import Tally

__all__ = ["Predictions"]


class Predictions(NamedTuple):
    """Scoring, cross-validation and files of predictions all give this to what measures them."""

    task: Task
    truth: Any
    """The rows' Codes, or None if they have no labels."""
    predicted: Codes
    """DECLINED, or of numbers NaN, where a row got no answer."""
    probabilities: Any
    """Floats (n_rows, width), or None for a file that has only those of what was predicted."""

    @classmethod
    def decided(
        cls, task: Task, truth: Codes | None, chances: Floats, decision: Decision
    ) -> "Predictions":
        return cls(task, truth, task.answer(chances, *decision), chances)

    @classmethod
    def of(cls, model: Model, margins: Floats, least: float | None = None) -> "Predictions":
        """Answer as the model does, unless another `least` probability is given."""
        decision = (
            model.decision if least is None else model.decision._replace(min_probability=least)
        )
        return cls.decided(model.task, None, model.task.probabilities(margins), decision)

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        tasks, *columns = zip(*parts, strict=True)
        return cls._make(
            [tasks[0], *(None if c[0] is None else np.concatenate(c) for c in columns)]
        )

    def take(self, rows: slice | Offsets | Mask) -> "Predictions":
        columns: list[Any] = [None if own is None else own[rows] for own in self[1:]]
        return Predictions(self.task, *columns)

    def with_truth(self, task: Task, truth: Codes) -> "Predictions":
        """Restate these in a task that may have the classes in another order, and further ones.

        A class that the model lacks has the probability 0, and is never predicted.
        """
        if (task.classes, task.width) == (self.task.classes, self.task.width):
            return self._replace(task=task, truth=truth)
        places = match_labels(self.task.classes, task.classes)
        chances = np.zeros((len(truth), len(task.classes)))
        chances[:, places] = self.task.by_class(self.probabilities)
        predicted = task.recoded(self.predicted, places)
        return Predictions(task, truth, predicted, chances[:, -task.width :])

    def counted(self, strict: bool = False) -> "Predictions":
        """Return the rows that figures are of: those with an answer, or all if `strict`."""
        answered = self.task.answered(self.predicted)
        return self if strict or answered.all() else self.take(answered)

    def tally(self, strict: bool = False) -> "Tally":
        """Count what is right. A declined row is left out, or if `strict` is a miss."""
        from lrcore.targets.tally import Tally  # `predict` starts sooner without it

        declined = None if strict else self.truth[~self.task.answered(self.predicted)]
        return Tally.of(*self.counted(strict), declined)
