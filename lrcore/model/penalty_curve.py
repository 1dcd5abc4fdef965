"""How the scores changed with the penalty, in a search."""

from dataclasses import dataclass
from typing import Any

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

    Each array has a row for each fold and a column for each penalty.
    """

    penalties: tuple[float, ...]
    best: float
    accuracy: Floats
    train_accuracy: Floats
    log_loss: Floats
    train_log_loss: Floats

    def to_dict(self) -> dict[str, Any]:
        """Return the means over the folds as JSON values."""
        means = {name: getattr(self, name).mean(axis=0).tolist() for name in _CURVE_TITLES}
        return {"penalties": list(self.penalties), "best": self.best, **means}

    def tables(self) -> list[Table]:
        means = self.to_dict()
        rows = [
            [
                f"{penalty:g}",
                *(figure_text(means[name][i]) for name in _CURVE_TITLES),
                "best" if penalty == self.best else "",
            ]
            for i, penalty in enumerate(self.penalties)
        ]
        return [Table(["penalty", *_CURVE_TITLES.values(), ""], rows)]
