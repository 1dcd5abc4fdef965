"""How a model's accuracy rises as it declines the rows that it is least sure of."""

from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.frames import frame_of
from lrcore.core.pickling import Pickled, pickled
from lrcore.core.table import Table, Tabular, figure_text
from lrcore.core.types import Floats, Mask, Threshold
from lrcore.core.values import checked_number
from lrcore.score.predictions import Predictions
from lrcore.targets.hit_curve import HitCurve

__all__ = ["AnswerCurve", "AnswerPoint"]

_SHOWN_SHARES = (1, 0.95, 0.9, 0.8, 0.7, 0.5, 0.25)
_ANSWER_ALL = "run predict with --min-probability 0"


@pickled
class AnswerPoint(NamedTuple):
    """What declining the rows under `min_probability` gives."""

    min_probability: float
    answered: float
    accuracy: float


class AnswerCurve(Pickled, Tabular):
    """The accuracy of the answered rows against their share.

    `probability`, `answered` and `accuracy` have an entry for each distinct probability of a
    predicted class, falling, which answers the rows at or above it.
    """

    def __init__(self, is_right: Mask, sureness: Floats, n_rows: int):
        curve = HitCurve("right", is_right, sureness)
        self.probability, self.accuracy = curve.probability, curve.precision
        self.answered: Floats = curve.taken / n_rows

    @classmethod
    def of(
        cls, found: Predictions, threshold: Threshold = 0.5, best: Floats | None = None
    ) -> "AnswerCurve":
        """Without the probabilities of all classes, `best` has that of each row's prediction."""
        task, truth, predicted, chances = found
        task.require_classes("declining")
        if task.is_multi_label:
            raise UsageError("declining needs one label a row; with several, use --min-precision")
        answered = task.answered(predicted)
        if chances is not None:
            predicted = np.where(answered, predicted, task.decide(chances, threshold))
            return cls(predicted == truth, task.probability_of(predicted, chances), len(truth))
        if best is None or not answered.any():
            raise InputError(f"every row was declined; {_ANSWER_ALL}")
        return cls((predicted == truth)[answered], best[answered], len(truth))

    def choose(self, *, min_accuracy: float) -> AnswerPoint:
        """Find the most rows that can be answered at this accuracy."""
        wanted = checked_number("--min-accuracy", min_accuracy, most=1)
        if not len(places := np.flatnonzero(self.accuracy >= wanted)):
            raise InputError(
                f"even the surest answers do not reach an accuracy of {wanted}; the highest is "
                f"{self.accuracy.max():.6g}, so lower --min-accuracy"
            )
        if places[-1] == len(self.answered) - 1 and self.answered[-1] < 1:
            raise InputError(f"more rows could be answered, but their labels are NA; {_ANSWER_ALL}")
        return self.point(int(places[-1]))

    def point(self, index: int) -> AnswerPoint:
        """Put the cut at the shortest number between this probability and the next lower one."""
        taken = float(self.probability[index])
        left = self.probability[index + 1] if index + 1 < len(self.probability) else None
        cut = 0.0 if left is None and self.answered[index] == 1 else taken
        if left is not None:
            middles = (round((taken + float(left)) / 2, digits) for digits in range(1, 18))
            cut = next((own for own in middles if left < own <= taken), taken)
        return AnswerPoint(cut, float(self.answered[index]), float(self.accuracy[index]))

    def to_frame(self, library: str | None = None) -> Any:
        """Return the curve as a table of "pandas" if that is installed, "polars" or "pyarrow"."""
        return frame_of(self.columns, library)

    @property
    def columns(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in ("probability", "answered", "accuracy")}

    def tables(self) -> list[Table]:
        places = self.answered.searchsorted(_SHOWN_SHARES).clip(max=len(self.answered) - 1)
        return [self.table(*map(self.point, dict.fromkeys(places.tolist())))]

    @staticmethod
    def table(*points: AnswerPoint) -> Table:
        rows = [[repr(cut), *map(figure_text, figures)] for cut, *figures in points]
        return Table(["min probability", "answered", "accuracy"], rows)
