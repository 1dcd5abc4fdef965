"""Cuts that are chosen on held-out probabilities: thresholds, and when to decline to answer."""

import math
import warnings

import numpy as np

from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.core.table import some_of
from lrcore.core.task import SeveralLabels, Task
from lrcore.core.types import Codes, Floats, Threshold
from lrcore.metrics.sweep import Sweep, class_sweeps, sweep

__all__ = ["choose_min_probability", "choose_threshold"]


def choose_threshold(
    task: Task,
    truth: Codes,
    probabilities: Floats,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> Threshold:
    """Return the threshold that meets the requirement best, or else has the best F1.

    With several labels each gets its own. A label that no row has keeps 0.5, and one that cannot
    reach `min_precision` gets 1, so that it is never predicted.
    """
    if not task.has_threshold:
        raise UsageError("a threshold needs two classes; with more, the likeliest is predicted")
    limits = {"min_precision": min_precision, "min_recall": min_recall}
    if not isinstance(task, SeveralLabels):
        return sweep(task, truth, probabilities).choose(**limits).threshold
    thresholds, unreached = [], []
    for curve in class_sweeps(task, truth, probabilities, corners=True):
        try:
            thresholds.append(curve.choose(**limits).threshold if curve.positives else 0.5)
        except InputError:
            thresholds.append(1.0)
            unreached.append(curve.label)
    if unreached:
        problem = f"no threshold reaches a precision of {min_precision}"
        if len(unreached) == np.count_nonzero(truth.any(axis=0)):
            raise InputError(f"{problem} for any label, so lower --min-precision")
        message = f"{problem} for these labels, which will never be predicted: {some_of(unreached)}"
        warnings.warn(message, DataWarning, stacklevel=2)
    return tuple(thresholds)


def choose_min_probability(
    truth: Codes, probabilities: Floats, task: Task, min_accuracy: float, threshold: Threshold = 0.5
) -> float:
    """Return the lowest probability from which answers are right `min_accuracy` of the time.

    The lowest cut that just passes on these rows has been lucky on them, and falls short on new
    rows more often than not. So it has to pass by one standard error.
    """
    if isinstance(task, SeveralLabels):
        raise UsageError("--min-accuracy needs one label a row; with several, use --min-precision")
    if not 0 < min_accuracy <= 1:
        raise UsageError(f"--min-accuracy must be above 0 and at most 1, not {min_accuracy}")
    predicted = task.decide(probabilities, threshold)
    # Being right is the positive class, so this curve's precision is the answered rows' accuracy.
    curve = Sweep("right", predicted == truth, task.probability_of(predicted, probabilities))
    error = np.sqrt(min_accuracy * (1 - min_accuracy) / curve.taken)
    passing = np.flatnonzero(curve.precision - error >= min_accuracy)
    if not len(passing):
        best = math.floor(100 * max((curve.precision - 0.5 / np.sqrt(curve.taken)).max(), 0)) / 100
        raise InputError(
            f"even the surest answers do not show an accuracy of {min_accuracy:g} on held-out "
            f"rows; they show {best:g}, so lower --min-accuracy or add rows"
        )
    if passing[-1] == len(curve.probability) - 1:
        return 0.0
    answered, declined = curve.probability[passing[-1] :][:2].tolist()
    return max((answered + declined) / 2, math.nextafter(declined, 1))
