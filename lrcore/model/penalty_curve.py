"""How the scores changed with the penalty, in a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, Tabular, figure_text
from lrcore.core.types import Floats

__all__ = ["PenaltyCurve"]

_CURVE_TITLES = {
    "accuracy": "accuracy",
    "train_accuracy": "train accuracy",
    "log_loss": "log loss",
    "train_log_loss": "train log loss",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PenaltyCurve(Pickled, Tabular):
    """The scores of every penalty tried, and the `best` one.

    Each array has a row for each fold and a column for each penalty. A model of numbers has NaN for
    its accuracy, and the log loss of its soft labels.
    """

    penalties: tuple[float, ...]
    best: float
    accuracy: Floats
    train_accuracy: Floats
    log_loss: Floats
    train_log_loss: Floats

    @property
    def titles(self) -> dict[str, str]:
        """Those of the scores that it has, by name."""
        return {n: own for n, own in _CURVE_TITLES.items() if not np.isnan(getattr(self, n)).all()}

    def to_dict(self) -> dict[str, Any]:
        """Return the means over the folds as JSON values."""
        means = {name: getattr(self, name).mean(axis=0).tolist() for name in self.titles}
        return {"penalties": list(self.penalties), "best": self.best, **means}

    def tables(self) -> list[Table]:
        means = self.to_dict()
        rows = [
            [
                f"{penalty:g}",
                *(figure_text(means[name][i]) for name in self.titles),
                "best" if penalty == self.best else "",
            ]
            for i, penalty in enumerate(self.penalties)
        ]
        return [Table(["penalty", *self.titles.values(), ""], rows)]
