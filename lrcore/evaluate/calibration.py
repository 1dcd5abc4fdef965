"""Whether probabilities mean what they say."""

from typing import NamedTuple

import numpy as np

from lrcore.core.types import Codes, Floats, Offsets
from lrcore.targets.task import OneOfMany, Task

__all__ = ["Calibration", "calibration"]


class Calibration(NamedTuple):
    """For each bin that has rows: their mean probability, the share that came true, their count."""

    predicted: Floats
    observed: Floats
    rows: Offsets

    @property
    def error(self) -> float:
        """The expected calibration error: the gap between the two, averaged over the rows."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.rows))


def calibration(task: Task, truth: Codes, probabilities: Floats, bins: int = 10) -> Calibration:
    """Bin the probability of the positive class, of the likeliest of many, or of every label."""
    if isinstance(task, OneOfMany):
        stated, came_true = probabilities.max(axis=1), truth == task.decide(probabilities)
    else:
        stated, came_true = probabilities.ravel(), task.targets(truth).ravel()
    of_row = np.minimum((stated * bins).astype(np.intp), bins - 1)
    rows = np.bincount(of_row)
    used = rows > 0
    predicted, observed = (np.bincount(of_row, x)[used] / rows[used] for x in (stated, came_true))
    return Calibration(predicted, observed, rows[used])
