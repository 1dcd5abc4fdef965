"""Whether probabilities, or predicted numbers, mean what they say."""

from typing import NamedTuple

import numpy as np

from lrcore.core.types import Floats, Offsets
from lrcore.score.predictions import Predictions
from lrcore.targets.number import ranks

__all__ = ["Calibration", "calibration"]

_BINS = 10


class Calibration(NamedTuple):
    """For each bin that has rows: their mean claim, what came true on average, and their count."""

    predicted: Floats
    observed: Floats
    rows: Offsets

    @property
    def error(self) -> float:
        """The expected calibration error: the gap between the two, averaged over the rows."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.rows))


def calibration(found: Predictions) -> Calibration:
    """Bin the probability of the positive class, of the likeliest of many, or of every label.

    Predicted numbers go by their rank, so that each bin has as many rows.
    """
    if found.task.is_number:
        stated, came_true, places = found.predicted, found.truth, ranks(found.predicted)
    else:
        stated, came_true = found.task.claims(found.truth, found.probabilities)
        places = stated
    of_row = np.minimum((places * _BINS).astype(np.intp), _BINS - 1)
    rows = np.bincount(of_row)
    used = rows > 0
    predicted, observed = (np.bincount(of_row, x)[used] / rows[used] for x in (stated, came_true))
    return Calibration(predicted, observed, rows[used])
