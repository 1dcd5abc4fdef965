"""What a model predicts: one of two classes, one of many, any number of labels, or a number.

A margin is a linear model's raw score. A task is a Coding of labels, and says how many margins a
row has, how they become probabilities, which label is predicted, and what a wrong one costs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.simd import kernels
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets, Threshold
from lrcore.targets.coding import DECLINED, Coding, MaskCoding
from lrcore.targets.scales import Polyline

__all__ = [
    "DECLINED",
    "Decision",
    "OneMargin",
    "OneOfMany",
    "OneOfManySigmoids",
    "SeveralLabels",
    "Task",
    "TwoClasses",
    "best_columns",
    "one_label_task",
    "task_named",
]

_FEW = 20  # scores that it costs less to keep in order than to sort the whole row
# A probability that was rounded to 0 costs this much and not infinity, as in scikit-learn.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


class Decision(NamedTuple):
    """How probabilities become answers: the arguments of `Task.answer`, and fields of a Model."""

    threshold: Threshold = 0.5
    min_probability: float = 0.0
    calibration: Polyline | None = None


class Task(Coding, ABC):
    """Margins and probabilities have the shape (n_rows, width)."""

    name: ClassVar[str]
    """What model files call the task."""
    is_binary: ClassVar[bool] = False
    """Whether one margin speaks for two classes."""
    is_softmax: ClassVar[bool] = False
    """Whether a row's margins compete, so that only their differences count."""
    is_number: ClassVar[bool] = False
    """Whether the answer is a number, so that nothing which is about classes applies."""

    @property
    def has_threshold(self) -> bool:
        return not self.is_softmax

    @property
    def positive(self) -> Label | None:
        """The class that precision, recall and a threshold are about, if there is just one."""
        return None

    @property
    def lacks_positive(self) -> bool:
        """Whether there are two classes, of which neither is the one looked for."""
        return self.is_binary and self.positive is None

    @property
    def width(self) -> int:
        """The number of margins that a row has."""
        return len(self.classes)

    @property
    def sides(self) -> tuple[Label, ...]:
        """What a feature can speak for, by code."""
        return self.classes

    def require_classes(self, what: str) -> None:
        if self.is_number:
            raise UsageError(f"{what} is about classes, and does not apply to predicting a number")

    def strata(self, truth: Codes) -> tuple["Task", Codes]:
        """Return the classes of which each fold should have its share, and the rows' codes."""
        return self, truth

    # Margins and probabilities

    def probabilities(self, margins: Floats) -> Floats:
        """Return a probability for each margin."""
        return _sigmoids(margins)

    def class_probabilities(self, margins: Floats) -> Floats:
        """Return a probability for each of the classes."""
        return self.probabilities(self.class_margins(margins))

    def class_margins(self, margins: Floats) -> Floats:
        """Return a margin for each of the classes."""
        return margins

    def by_class(self, probabilities: Floats) -> Floats:
        """Return `class_probabilities` when the margins are gone."""
        return probabilities

    def margin_of(self, code: int) -> tuple[int, int]:
        """Return the margin that speaks of a class, and 1 if it does so in favour, or else -1."""
        return code, 1

    def toward(self, table: Floats, code: int) -> Floats:
        """Return what a table of margins or weights says in favour of one class."""
        column, sign = self.margin_of(code)
        return sign * table[:, column]

    def for_users(self, values: Floats) -> Any:
        """Return one value for each margin in the form that users are given."""
        return tuple(values.tolist())

    def margins_of_shares(self, shares: Floats) -> Floats:
        """Return the margins, (width,), under which each class has this probability."""
        odds: Floats = _logs(shares) - _logs(1 - shares)
        return odds[-self.width :]

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        """Return the probability that was given to these outcomes."""
        return probabilities[np.arange(len(codes)), codes]

    def probability_of_any(self, codes: Sequence[int], margins: Floats) -> Floats:
        """Return the probability that each row has one of these classes."""
        either: Floats = self.class_probabilities(margins)[:, codes].sum(axis=1)
        return np.minimum(either, 1.0)

    def log_odds_of_any(self, codes: Sequence[int], margins: Floats) -> Floats:
        """Return its log odds, which still differ where it rounds to 0 or 1."""
        if self.is_binary and len(codes) == 1:
            return self.toward(margins, codes[0])
        each = self.class_margins(margins)
        sides = each[:, codes], np.delete(each, codes, axis=1)
        chosen, others = (np.logaddexp.reduce(side, axis=1) for side in sides)
        difference: Floats = chosen - others
        return difference

    # Answers

    @abstractmethod
    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        """Return the predictions, in the form that the truth has."""

    def likeliest(self, margins: Floats) -> Codes:
        """Return what `decide` would at the threshold 0.5, without making the probabilities."""
        return self.decide(margins, 0.0)

    def answer(
        self,
        probabilities: Floats,
        threshold: Threshold,
        min_probability: float,
        calibration: Polyline | None = None,
    ) -> Codes:
        """Decide, but give DECLINED where the chosen class has less than `min_probability`."""
        codes = self.decide(probabilities, threshold)
        if min_probability:
            codes[self.probability_of(codes, probabilities) < min_probability] = DECLINED
        return codes

    def sureness(self, probabilities: Floats, threshold: Threshold) -> Floats:
        """Return how far each row's probabilities are from giving another answer."""
        gaps: Floats = np.abs(probabilities - np.asarray(threshold)).min(axis=1)
        return gaps

    # What the answers cost

    def for_solvers(self, truth: Codes) -> Codes:
        """Return the codes that a solver fits."""
        return truth

    @abstractmethod
    def targets(self, truth: Codes) -> Codes:
        """Return the probabilities of a model that is always sure and right."""

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        """Return each row's log loss. It is finite for any finite margin."""
        losses: Floats = _logistic_losses(truth, margins).sum(axis=1)
        return losses

    def log_losses(self, truth: Codes, probabilities: Floats) -> Floats:
        """Return `row_losses` when the margins are gone."""
        given = np.column_stack([self.probability_of(truth, probabilities)])
        losses: Floats = 0.0 - np.log(np.maximum(given, _LEAST_PROBABILITY)).sum(axis=1)
        return losses

    def beliefs(self, codes: Codes, probabilities: Floats) -> Floats:
        """Return the probability of each row's label. Of several, the least believed counts."""
        least: Floats = np.column_stack([self.probability_of(codes, probabilities)]).min(axis=1)
        return least

    def claims(self, truth: Codes, probabilities: Floats) -> tuple[Floats, Mask]:
        """List the probabilities by which calibration is judged, and whether each came true."""
        return probabilities.ravel(), self.targets(truth).ravel()


class OneMargin(Task):
    """The one margin is the log odds of the second of two sides."""

    @property
    def width(self) -> int:
        return 1

    def class_margins(self, margins: Floats) -> Floats:
        # A sigmoid for each side keeps the small probability exact, which 1 - p would not.
        return np.concatenate([-margins, margins], axis=1)

    def by_class(self, probabilities: Floats) -> Floats:
        return np.hstack([1 - probabilities, probabilities])

    def margin_of(self, code: int) -> tuple[int, int]:
        return 0, 1 if code else -1

    def for_users(self, values: Floats) -> Any:
        return float(values[0])

    def targets(self, truth: Codes) -> Codes:
        return self.for_solvers(truth)[:, np.newaxis]


@dataclass(frozen=True)
class TwoClasses(OneMargin):
    """Each row has one of two classes."""

    has_positive: bool = True
    """Whether the second class is the one that is looked for, and not just the later by name."""

    name = "two classes"
    is_binary = True

    @property
    def positive(self) -> Label | None:
        return self.classes[1] if self.has_positive else None

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        return np.where(codes, probabilities[:, 0], 1 - probabilities[:, 0])

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        return (probabilities[:, 0] > threshold).astype(np.int32)


class OneOfMany(Task):
    """Each row has one of three or more classes. The probabilities are a softmax."""

    name = "one of many"
    is_softmax = True

    def probabilities(self, margins: Floats) -> Floats:
        out = np.empty(margins.shape)
        kernels.softmaxes(np.ascontiguousarray(margins, np.float64), out)
        return out

    def margins_of_shares(self, shares: Floats) -> Floats:
        centred: Floats = _logs(shares) - _logs(shares).mean()
        return centred

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        likeliest: Codes = probabilities.argmax(axis=1).astype(np.int32)
        return likeliest

    def sureness(self, probabilities: Floats, threshold: Threshold) -> Floats:
        return np.diff(np.partition(probabilities, -2, axis=1)[:, -2:])[:, 0]

    def targets(self, truth: Codes) -> Mask:
        marked: Mask = truth[:, np.newaxis] == np.arange(self.width)
        return marked

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        shifted = margins - margins.max(axis=1, keepdims=True)
        losses: Floats = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(truth)), truth]
        return losses

    def claims(self, truth: Codes, probabilities: Floats) -> tuple[Floats, Mask]:
        return probabilities.max(axis=1), truth == self.decide(probabilities)


class _Sigmoids(Task):
    """Each class has its own log odds, so the probabilities need not add up to 1."""

    def probabilities(self, margins: Floats) -> Floats:
        return _sigmoids(margins)  # as in Task, but OneOfManySigmoids must not get the softmax

    def probability_of_any(self, codes: Sequence[int], margins: Floats) -> Floats:
        chances = self.probabilities(margins)[:, codes]
        return chances[:, 0] if len(codes) == 1 else 1 - (1 - chances).prod(axis=1)

    def log_odds_of_any(self, codes: Sequence[int], margins: Floats) -> Floats:
        # Of two labels with the odds a and b, either has the odds a + b + ab.
        return reduce(lambda a, b: np.logaddexp(np.logaddexp(a, b), a + b), margins[:, codes].T)


class OneOfManySigmoids(_Sigmoids, OneOfMany):
    """Each row gets the likeliest of two or more classes, as under fastText's `ova` and `ns`."""


class SeveralLabels(MaskCoding, _Sigmoids):
    """Each row has any number of the labels. Each label has its own log odds and threshold."""

    name = "several labels"

    def probability_of(self, codes: Codes, probabilities: Floats) -> Floats:
        """Return the probability that was given to each label's being there, or not."""
        return np.where(codes, probabilities, 1 - probabilities)

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        return probabilities > np.asarray(threshold)

    def answer(
        self,
        probabilities: Floats,
        threshold: Threshold,
        min_probability: float,
        calibration: Polyline | None = None,
    ) -> Codes:
        """Decide, and leave out the labels that have less than `min_probability`."""
        return self.decide(probabilities, threshold) & (probabilities >= min_probability)

    def targets(self, truth: Codes) -> Mask:
        return truth


def task_named(name: str, classes: tuple[Label, ...], has_positive: bool) -> Task:
    """Return the task that a model file names, or raise ValueError."""
    if name == SeveralLabels.name and classes:
        return SeveralLabels(classes)
    task = one_label_task(classes, has_positive)
    if len(classes) < 2 or task.name != name:
        raise ValueError("its task does not fit its classes")
    return task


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
