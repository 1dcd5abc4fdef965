"""About how much memory a fit takes, beside the entries of a large matrix. Measured peaks set the
numbers here.
"""

from typing import NamedTuple

from lrcore.core.budget import Budget
from lrcore.core.matrix import Matrix
from lrcore.targets.task import Task

__all__ = ["Footprint"]

# The interpreter, the libraries and the blocks in hand. Those have values too for a table, and for
# Newton's method, which takes rows that are so many times the features.
_BASE, _OF_VALUES, _TALL = 110_000_000, 200_000_000, 6
_FEW_ROWS = 100_000
_OF_A_FEATURE, _OF_A_ROW = 240, 280
# With several margins, a feature takes so much more: once, once if they are labels, and for each.
_SEVERAL, _LABELS, _A_MARGIN = 220, 100, 12
# Past so many weights only those that matter are kept, and past so many margins a row lists a few.
_MOST_WEIGHTS, _MOST_MARGINS, _A_MARGIN_OF_A_ROW = 2**28, 32, 30
# What a further fold keeps, and a further penalty of a fold, as shares of a fit in progress.
_A_FOLD, _A_PENALTY = 0.25, 0.1
# A blend of a rare class, or of many copies, fits further inner folds, which each add this share.
_AN_INNER_FOLD = 0.45
# A feature takes so much in each fold's model, once those are built.
_IN_A_MODEL = 50
# A fit may copy the matrix to scale it, so it may take only this share of what the rest leaves.
_ROOM = 0.125
# An update takes so much for each weight that it may move, each entry of its scaled copy of the new
# rows, and each of the old rows that it makes up. It has few of those, and copies few blocks.
_A_MOVED_WEIGHT, _A_COPIED_ENTRY, _A_MADE_UP_ENTRY, _FEW = 240, 24, 30, 2**22
_FEW_MARGINS = 16  # with more, it moves only few weights


class Footprint(NamedTuple):
    task: Task
    is_table: bool
    n_rows: int
    n_features: int
    inner_folds: int = 1
    of_update: int = 0

    def updating(self, new: Matrix, n_old_features: int, made_up_rows: float) -> "Footprint":
        """Add an earlier model, and the work of updating it with these rows."""
        width = 1 if self.task.is_multi_label else self.task.width
        moved = width * new.n_features
        moved = moved if width <= _FEW_MARGINS else min(moved, _FEW)
        copied = 2 * _FEW if new.is_large else len(new.indices)
        made_up = min(int(made_up_rows * len(new.indices) / new.n_rows), _FEW)
        work = _A_MOVED_WEIGHT * moved + _A_COPIED_ENTRY * copied + _A_MADE_UP_ENTRY * made_up
        return self._replace(n_features=self.n_features + n_old_features, of_update=work)

    def bytes(self, folds: int = 1, penalties: int = 1, at_once: int = 1) -> int:
        width, of_features, of_a_row = self.task.width, _OF_A_FEATURE * self.n_features, _OF_A_ROW
        if width > 1:
            of_features += (_SEVERAL + _LABELS * self.task.is_multi_label) * self.n_features
            of_features += _A_MARGIN * min(width * self.n_features, _MOST_WEIGHTS)
            of_a_row += _A_MARGIN_OF_A_ROW * min(width, _MOST_MARGINS)
        # A table's blend has two regressions.
        one = of_features * (1 + self.is_table) + of_a_row * self.n_rows
        one += int(one * _AN_INNER_FOLD * max(self.inner_folds - 1, 0))
        fits = at_once + _A_FOLD * (folds - at_once) + _A_PENALTY * folds * (penalties - 1)
        models = _IN_A_MODEL * self.n_features * (folds - 1)
        has_values = self.is_table or self.n_rows > max(_TALL * self.n_features, _FEW_ROWS)
        working = (_OF_VALUES * has_values + self.of_update) * at_once
        return _BASE + working + int(fits * one) + models

    def room(self, budget: Budget) -> float:
        """Return the size of the largest matrix that may stay in memory."""
        return _ROOM * (budget.total - self.bytes(*budget.plan))

    def with_room(self, budget: Budget, n_bytes: int) -> int:
        """Return the budget under which a matrix of this size would."""
        return self.bytes(*budget.plan) + int(n_bytes / _ROOM)

    def __str__(self) -> str:
        return f"a fit to {self.n_rows:,} rows with about {self.n_features:,} features"
