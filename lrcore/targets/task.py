"""What a model predicts: one of two classes, one of many, or any number of labels.

A margin is a linear model's raw score. A task says how many margins a row has, how they become
probabilities, what a wrong one costs, and which label is predicted.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lrcore.core.simd import kernels
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets, Threshold

__all__ = [
    "DECLINED",
    "TASKS",
    "OneOfMany",
    "SeveralLabels",
    "Task",
    "TwoClasses",
    "best_columns",
    "one_label_task",
]

DECLINED = -1
"""The code of a row that a model is too unsure of to answer."""
_FEW = 20  # scores that it costs less to keep in order than to sort the whole row


@dataclass(frozen=True)
class Task(ABC):
    """Margins and probabilities have the shape (n_rows, width)."""

    classes: tuple[Label, ...]

    name: ClassVar[str]
    """What model files call the task."""
    has_threshold: ClassVar[bool] = True

    @property
    def positive(self) -> Label | None:
        """The class that precision, recall and a threshold are about, if there is just one."""
        return None

    @property
    def width(self) -> int:
        """The number of margins that a row has."""
        return len(self.classes)

    def probabilities(self, margins: Floats) -> Floats:
        """Return a probability for each margin."""
        return _sigmoids(margins)

    def class_probabilities(self, margins: Floats) -> Floats:
        """Return a probability for each of the classes."""
        return self.probabilities(margins)

    def class_margins(self, margins: Floats) -> Floats:
        """Return a margin for each of the classes."""
        return margins

    def toward(self, table: Floats, code: int) -> Floats:
        """Return what a table of margins or weights says in favour of one class."""
        return table[:, code]

    def for_users(self, values: Floats) -> Any:
        """Return one value for each margin in the form that users are given."""
        return tuple(values.tolist())

    @abstractmethod
    def targets(self, truth: Codes) -> Mask:
        """Return the probabilities of a model that is always sure and right."""

    @abstractmethod
    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        """Return each row's log loss. It is finite for any finite margin."""

    @abstractmethod
    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        """Return the predictions, in the form that the truth has."""

    def likeliest(self, margins: Floats) -> Codes:
        """Return what `decide` would at the threshold 0.5, without making the probabilities."""
        return self.decide(margins, 0.0)

    def is_right(self, truth: Codes, predicted: Codes) -> Mask:
        """Mark the rows whose prediction is wholly right."""
        right: Mask = truth == predicted
        return right

    def memberships(self, truth: Codes) -> tuple[Offsets, Codes]:
        """List every pair of a row and a class that it has, in the order of the rows."""
        return np.arange(len(truth)), truth

    def totals(self, truth: Codes, row_weights: Floats) -> Floats:
        """Return the summed weight of each class's rows."""
        rows, classes = self.memberships(truth)
        return np.bincount(classes, row_weights[rows], len(self.classes)).astype(np.float64)

    def row_factors(self, truth: Codes, class_factors: Floats) -> Floats:
        """Return how much each row counts, given how much each class does."""
        return class_factors[truth]

    def margins_of_shares(self, shares: Floats) -> Floats:
        """Return the margins, (width,), under which each class has this probability."""
        odds: Floats = _logs(shares) - _logs(1 - shares)
        return odds[-self.width :]

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        """Return the probability that was given to these outcomes."""
        return probabilities[np.arange(len(codes)), codes]

    def answer(self, probabilities: Floats, threshold: Threshold, min_probability: float) -> Codes:
        """Decide, but give DECLINED where the chosen class has less than `min_probability`."""
        codes = self.decide(probabilities, threshold)
        if min_probability:
            codes[self.probability_of(codes, probabilities) < min_probability] = DECLINED
        return codes


@dataclass(frozen=True)
class TwoClasses(Task):
    """Each row has one of two classes. The one margin is the log odds of the second."""

    has_positive: bool = True
    """Whether the second class is the one that is looked for, and not just the later by name."""

    name = "two classes"

    @property
    def positive(self) -> Label | None:
        return self.classes[1] if self.has_positive else None

    @property
    def width(self) -> int:
        return 1

    def class_probabilities(self, margins: Floats) -> Floats:
        # A sigmoid for each side keeps the small one exact, which 1 - p would not.
        return _sigmoids(self.class_margins(margins))

    def class_margins(self, margins: Floats) -> Floats:
        return margins * (-1.0, 1.0)

    def toward(self, table: Floats, code: int) -> Floats:
        return table[:, 0] if code else -table[:, 0]

    def for_users(self, values: Floats) -> Any:
        return float(values[0])

    def targets(self, truth: Codes) -> Mask:
        return truth.astype(np.bool_)[:, np.newaxis]

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        return _logistic_losses(truth, margins)[:, 0]

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        return (probabilities[:, 0] > threshold).astype(np.int32)

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        return np.where(codes, probabilities[:, 0], 1 - probabilities[:, 0])


class OneOfMany(Task):
    """Each row has one of three or more classes. The probabilities are a softmax."""

    name = "one of many"
    has_threshold = False

    def probabilities(self, margins: Floats) -> Floats:
        out = np.empty(margins.shape)
        kernels.softmaxes(np.ascontiguousarray(margins, np.float64), out)
        return out

    def margins_of_shares(self, shares: Floats) -> Floats:
        centred: Floats = _logs(shares) - _logs(shares).mean()
        return centred

    def targets(self, truth: Codes) -> Mask:
        marked: Mask = truth[:, np.newaxis] == np.arange(self.width)
        return marked

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        shifted = margins - margins.max(axis=1, keepdims=True)
        losses: Floats = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(truth)), truth]
        return losses

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        likeliest: Codes = probabilities.argmax(axis=1).astype(np.int32)
        return likeliest


class SeveralLabels(Task):
    """Each row has any number of the labels. Each label has its own log odds and threshold."""

    name = "several labels"

    def targets(self, truth: Codes) -> Mask:
        return truth

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        losses: Floats = _logistic_losses(truth, margins).sum(axis=1)
        return losses

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        return probabilities > np.asarray(threshold)

    def is_right(self, truth: Codes, predicted: Codes) -> Mask:
        right: Mask = (truth == predicted).all(axis=1)
        return right

    def memberships(self, truth: Codes) -> tuple[Offsets, Codes]:
        return np.divmod(np.flatnonzero(truth), self.width)

    def row_factors(self, truth: Codes, class_factors: Floats) -> Floats:
        """A row counts as much as its heaviest label, and one with no label counts 1."""
        factors, (rows, labels) = np.where(truth.any(axis=1), 0.0, 1.0), self.memberships(truth)
        np.maximum.at(factors, rows, class_factors[labels])
        return factors

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        """Return the probability that was given to each label's being there, or not."""
        return np.where(codes, probabilities, 1 - probabilities)

    def answer(self, probabilities: Floats, threshold: Threshold, min_probability: float) -> Codes:
        """Decide, and leave out the labels that have less than `min_probability`."""
        return self.decide(probabilities, threshold) & (probabilities >= min_probability)


TASKS: dict[str, type[Task]] = {
    TwoClasses.name: TwoClasses,
    OneOfMany.name: OneOfMany,
    SeveralLabels.name: SeveralLabels,
}


def one_label_task(classes: Iterable[Label], has_positive: bool = True) -> Task:
    """Return the task of rows that each have exactly one of these classes."""
    classes = tuple(classes)
    return TwoClasses(classes, has_positive) if len(classes) == 2 else OneOfMany(classes)


def best_columns(scores: Floats, count: int) -> Offsets:
    """Return the columns of each row's highest scores, falling. Of equals, the first wins."""
    count = min(count, scores.shape[1])
    if count > _FEW:
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    best = np.empty((len(scores), count), np.int64)
    kernels.best_columns(np.ascontiguousarray(scores, np.float64), best)
    return best


def _logs(shares: Floats) -> Floats:
    # The floor keeps a margin finite for a class that no row has.
    logs: Floats = np.log(np.maximum(shares, 1e-12))
    return logs


def _sigmoids(margins: Floats) -> Floats:
    out = np.empty(margins.shape)
    kernels.sigmoids(np.ascontiguousarray(margins, np.float64).ravel(), out.ravel())
    return out


def _logistic_losses(truth: Codes, margins: Floats) -> Floats:
    out = np.empty(margins.shape)
    flat = np.ascontiguousarray(margins, np.float64).ravel()
    kernels.two_class_losses(flat, np.ascontiguousarray(truth, np.int32).ravel(), out.ravel())
    return out
