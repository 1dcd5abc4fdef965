"""95% confidence intervals, which take the held-out rows for a random sample."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lrcore.core.task import OneOfMany, TwoClasses
from lrcore.core.types import Offsets
from lrcore.metrics.scores import Confusions, Metrics, class_figures

__all__ = ["Interval", "intervals"]

_TAIL = 0.025
_RESAMPLES = 1000


class Interval(NamedTuple):
    low: float
    high: float


def intervals(metrics: Metrics) -> dict[str, Interval]:
    """Bound accuracy and, if each row has one label, precision, recall and F1, by name."""
    sums = metrics._tally
    bounds = [_wilson(sums.right, sums.rows)]
    if isinstance(sums.task, TwoClasses):
        bounds += _two_class(metrics.confusion)
    elif isinstance(sums.task, OneOfMany) and sums.rows:
        bounds += _resampled_macro(sums.confusions, len(metrics.classes))
    return dict(zip(("accuracy", "precision", "recall", "f1"), bounds, strict=False))


def _two_class(confusion: Offsets) -> list[Interval]:
    (_, false_alarms), (misses, hits) = confusion.tolist()
    # F1 is not a share of rows, but it rises with one: J, where F1 = 2J / (1 + J).
    f1 = (2 * j / (1 + j) for j in _wilson(hits, hits + false_alarms + misses))
    return [_wilson(hits, hits + false_alarms), _wilson(hits, hits + misses), Interval(*f1)]


def _wilson(successes: int, trials: int) -> Interval:
    """Wilson's score interval, which stays sound for few trials and for shares near 0 or 1."""
    if not trials:
        return Interval(0.0, 1.0)
    z = NormalDist().inv_cdf(1 - _TAIL)
    centre = (successes + z**2 / 2) / (trials + z**2)
    half = z * math.sqrt(successes * (1 - successes / trials) + z**2 / 4) / (trials + z**2)
    return Interval(max(centre - half, 0.0), min(centre + half, 1.0))


def _resampled_macro(cells: Confusions, n_classes: int) -> list[Interval]:
    """Bootstrap the macro averages. Resampling the rows only needs their counts."""
    truth, predicted, counts = cells.truth, cells.predicted, cells.rows
    random = np.random.RandomState(0)
    averages = []
    for _ in range(_RESAMPLES):
        drawn = random.multinomial(counts.sum(), counts / counts.sum())
        hits = np.bincount(truth, drawn * (truth == predicted), n_classes)
        truly, said = (np.bincount(side, drawn, n_classes) for side in (truth, predicted))
        averages.append(class_figures(hits, truly, said)[:, truly + said > 0].mean(axis=1))
    return [
        Interval(*ends) for ends in np.quantile(averages, [_TAIL, 1 - _TAIL], axis=0).T.tolist()
    ]
