"""The sums behind the figures of merit. They add up over shards and folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import add
from typing import Any

import numpy as np

from lrcore.core.types import Codes, Floats, Offsets
from lrcore.targets.task import Task, best_columns

__all__ = ["RANKS", "Confusions", "Errors", "Tally"]

RANKS = (1, 3, 5)


@dataclass(frozen=True, eq=False)
class Confusions:
    """The cells of a confusion matrix that are not zero. Thousands of classes have few."""

    truth: Offsets
    predicted: Offsets
    rows: Offsets

    @classmethod
    def of(cls, truth: Codes, predicted: Codes, rows: Offsets | None = None) -> "Confusions":
        cells = truth.astype(np.int64) << 32 | predicted
        if rows is None:
            cells, counts = np.unique(cells, return_counts=True)
        else:
            cells, places = np.unique(cells, return_inverse=True)
            counts = np.bincount(places, rows, len(cells)).astype(np.int64)
        return cls(cells >> 32, cells & 0xFFFFFFFF, counts)

    def __add__(self, other: "Confusions") -> "Confusions":
        return self.of(*map(np.append, vars(self).values(), vars(other).values()))

    def among(self, codes: Sequence[int] | Offsets) -> Offsets:
        """Return the matrix of these classes, in their order."""
        size = max(self.truth.max(initial=0), self.predicted.max(initial=0), max(codes)) + 1
        place = np.full(size, -1)
        place[codes] = np.arange(len(codes))
        truth, predicted = place[self.truth], place[self.predicted]
        shown = (truth >= 0) & (predicted >= 0)
        matrix = np.zeros((len(codes), len(codes)), np.int64)
        matrix[truth[shown], predicted[shown]] = self.rows[shown]
        return matrix

    def commonest(self, count: int | None = None) -> list[tuple[int, int, int]]:
        """List the mistakes, commonest first, each as its true class, predicted class and rows."""
        wrong = np.flatnonzero(self.truth != self.predicted)
        cells = wrong[np.argsort(-self.rows[wrong], kind="stable")[:count]]
        return list(zip(*(column[cells].tolist() for column in vars(self).values()), strict=True))


@dataclass(frozen=True, eq=False)
class Errors:
    """How far some predicted numbers are from the true ones."""

    rows: int
    absolute: float
    squared: float
    means: Floats
    """Of the truth, and of the predictions."""
    products: Floats
    """(2, 2): the summed products of their distances from those means."""

    @classmethod
    def of(cls, truth: Floats, predicted: Floats) -> "Errors":
        both, errors = np.array([truth, predicted]), predicted - truth
        # Taken from the first row, the distances of equal numbers are exactly 0.
        firsts = both[:, :1].sum(axis=1)
        both -= firsts[:, np.newaxis]
        means = both.sum(axis=1) / max(len(truth), 1)
        both -= means[:, np.newaxis]
        sums = float(abs(errors).sum()), float(np.square(errors).sum())
        return cls(len(truth), *sums, firsts + means, np.einsum("ar,br->ab", both, both))

    def __add__(self, other: "Errors") -> "Errors":
        if not self.rows:
            return other
        rows, gaps = self.rows + other.rows, other.means - self.means
        return Errors(
            rows,
            self.absolute + other.absolute,
            self.squared + other.squared,
            self.means + gaps * (other.rows / rows),
            self.products + other.products + np.outer(gaps, gaps) * (self.rows * other.rows / rows),
        )

    @property
    def correlation(self) -> float:
        """Pearson's. It is NaN if the truth or the prediction is the same in every row."""
        spreads = float(np.sqrt(self.products.diagonal()).prod())
        return float(np.clip(self.products[0, 1] / spreads, -1, 1)) if spreads else math.nan

    def figures(self) -> dict[str, float]:
        rows, variation = self.rows or math.nan, float(self.products[0, 0]) or math.nan
        return {
            "rmse": math.sqrt(self.squared / rows),
            "mae": self.absolute / rows,
            "r2": 1 - self.squared / variation,
            "pearson": self.correlation,
        }


_NO_CONFUSIONS = Confusions(*np.empty((3, 0), np.int64))
_NO_ERRORS = Errors.of(np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class Tally:
    """What some predictions got right. Those of two sets of rows add up, with `+`."""

    task: Task
    rows: int
    """The rows that were answered. No other sum but `declined` counts the others."""
    declined: int
    right: int
    by_class: Offsets
    """For each class the rows that rightly got it, that truly have it, and that got it."""
    confusions: Confusions
    """With several labels a row, there are none."""
    loss: float
    ranked_hits: Floats
    """With several labels a row, the true labels among each row's likeliest 1, 3 and 5."""
    missed: int = 0
    """The declined rows that count among `rows` all the same, as wrong answers."""
    errors: Errors = _NO_ERRORS
    """Only a model of numbers has these, and it has none of the sums about classes."""
    unanswered: Any = 0
    """For each class, its rows that are declined or missed. Earlier pickles have only a 0."""

    @classmethod
    def of(
        cls,
        task: Task,
        truth: Codes,
        predicted: Codes,
        chances: Floats | None,
        left_out: Codes | None = None,
    ) -> "Tally":
        """Count these rows, and the truth of declined ones. What needs `chances` may be NaN."""
        left_out = truth[:0] if left_out is None else left_out
        declined = len(left_out)
        answered, ranked = task.answered(predicted), np.full(len(RANKS), math.nan)
        confusions = _NO_CONFUSIONS
        if task.is_number:
            blank = 0, np.empty((3, 0), np.int64), confusions, math.nan, ranked
            return cls(task, len(truth), declined, *blank, errors=Errors.of(truth, predicted))
        if not task.is_multi_label:
            confusions = Confusions.of(truth[answered], predicted[answered])
        elif chances is not None:
            hits = np.take_along_axis(truth, best_columns(chances, max(RANKS)), axis=1)
            ranked = np.array([hits[:, :k].sum() for k in RANKS], np.float64)
        return cls(
            task,
            len(truth),
            declined,
            int(np.count_nonzero(task.is_right(truth, predicted))),
            np.array([task.sizes(own) for own in (task.hits(truth, predicted), truth, predicted)]),
            confusions,
            math.nan if chances is None else float(task.log_losses(truth, chances).sum()),
            ranked,
            int(np.count_nonzero(~answered)),
            unanswered=task.sizes(np.concatenate([left_out, truth[~answered]])),
        )

    def __add__(self, other: "Tally") -> "Tally":
        names = [own.name for own in fields(self)[1:]]
        return Tally(self.task, *(add(getattr(self, n), getattr(other, n)) for n in names))

    @property
    def class_rows(self) -> Offsets:
        """The rows that truly have each class, answered or not."""
        rows: Offsets = self.by_class[1] + self.unanswered * (not self.missed)
        return rows

    @property
    def averaged(self) -> Offsets:
        """The classes of the averages. One that no row has or gets has no say."""
        if self.task.positive is not None:
            return np.array([1])
        return np.flatnonzero(self.by_class.any(axis=0))
