"""Whether probabilities mean what they say."""

from typing import NamedTuple

import numpy as np

from lrcore.core.types import Floats, Ids, Offsets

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


def calibration(truth: Ids, probabilities: Floats, bins: int = 10) -> Calibration:
    """Bin the positive class's probability, or with more classes the likeliest one's, by width."""
    stated = probabilities.max(axis=1)
    came_true = truth == (1 if probabilities.shape[1] == 1 else probabilities.argmax(axis=1))
    of_row = np.minimum((stated * bins).astype(np.intp), bins - 1)
    rows = np.bincount(of_row)
    used = rows > 0
    predicted, observed = (np.bincount(of_row, x)[used] / rows[used] for x in (stated, came_true))
    return Calibration(predicted, observed, rows[used])
