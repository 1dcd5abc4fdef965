"""Cuts that are chosen on held-out probabilities: thresholds, and when to decline to answer.

The loosest cut that just reaches a target on some rows owes that partly to chance, and falls short
on new rows more often than not. So the rows have to *show* the target: were the truth any lower, as
many right rows would come up less than one time in ten. This is Clopper and Pearson's exact bound.
"""

import math
import warnings
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from lrcore.core.errors import DataWarning, InputError
from lrcore.core.types import Codes, Floats, Offsets, Threshold
from lrcore.core.wording import some_of
from lrcore.targets.hit_curve import HitCurve
from lrcore.targets.task import Task

__all__ = ["choose_min_probability", "choose_threshold", "shown_threshold"]

_RISK = 0.1
_Z = NormalDist().inv_cdf(1 - _RISK)
# The best F1 of a label with fewer held-out rows than this is noise, so such labels share one cut.
_FEW_POSITIVES = 10


def choose_threshold(
    task: Task,
    truth: Codes,
    probabilities: Floats,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    rows_a_text: float = 1.0,
) -> Threshold:
    """Return the threshold that meets the requirement best, or else has the best F1.

    With several labels each gets its own. One that cannot show `min_precision` gets 1, so that it
    is never predicted. `rows_a_text` rows are one piece of evidence, as copies are.
    """
    several = task.is_multi_label
    is_f1 = min_precision is None and min_recall is None
    curves = list(HitCurve.of_classes(task, truth, probabilities, corners=several and is_f1))
    if is_f1:
        return _best_f1s(curves, truth, probabilities) if several else curves[0].best_threshold

    name, target = ("recall", min_recall) if min_precision is None else ("precision", min_precision)
    assert target is not None
    found = [shown_threshold(curve, name, target, rows_a_text) for curve in curves]
    short = [curve for curve, own in zip(curves, found, strict=True) if own is None]
    labels = some_of([curve.label for curve in short])
    # Never to predict a label costs no precision, but there is no such way out for recall.
    enough = any if name == "precision" else all
    if not enough(own is not None for own in found):
        raise _beyond_reach(
            f"no threshold shows a {name} of {target:g} on held-out rows for {labels}",
            name,
            lambda x: enough(shown_threshold(c, name, x, rows_a_text) is not None for c in short),
        )
    if short:
        message = f"no threshold shows a precision of {target:g} for these labels, which will "
        warnings.warn(f"{message}never be predicted: {labels}", DataWarning, stacklevel=2)
    thresholds = tuple(1.0 if own is None else own for own in found)
    return thresholds if several else thresholds[0]


def shown_threshold(
    curve: HitCurve, name: str, target: float, rows_a_text: float = 1.0
) -> float | None:
    """Return the best threshold at which the rows show this "precision" or "recall", if any."""
    if name == "precision":
        order, trials = np.lexsort((curve.taken, -curve.hits)), curve.taken
    else:
        order = np.lexsort((-curve.hits, -curve.precision))
        trials = np.full(len(order), curve.positives)
    best = _first_shown(curve.hits[order], trials[order], target, rows_a_text)
    return None if best is None else curve.point(int(order[best])).threshold


def choose_min_probability(
    truth: Codes,
    probabilities: Floats,
    task: Task,
    min_accuracy: float,
    threshold: Threshold = 0.5,
    rows_a_text: float = 1.0,
) -> float:
    """Return the lowest probability from which the answers show an accuracy of `min_accuracy`."""
    predicted = task.decide(probabilities, threshold)
    # Being right is the positive class, so this curve's precision is the answered rows' accuracy.
    curve = HitCurve("right", predicted == truth, task.probability_of(predicted, probabilities))

    def declining(accuracy: float) -> int | None:
        return _first_shown(curve.hits[::-1], curve.taken[::-1], accuracy, rows_a_text)

    if (steps := declining(min_accuracy)) is None:
        problem = f"even the surest answers do not show an accuracy of {min_accuracy:g}"
        raise _beyond_reach(
            f"{problem} on held-out rows", "accuracy", lambda x: declining(x) is not None
        )
    if not steps:
        return 0.0
    answered, declined = curve.probability[-steps - 1 :][:2].tolist()
    return max((answered + declined) / 2, math.nextafter(declined, 1))


def _best_f1s(curves: list[HitCurve], truth: Codes, probabilities: Floats) -> tuple[float, ...]:
    shared = 0.5
    if min(curve.positives for curve in curves) < _FEW_POSITIVES and truth.any():
        shared = HitCurve("any", truth.ravel(), probabilities.ravel(), corners=True).best_threshold
    return tuple(c.best_threshold if c.positives >= _FEW_POSITIVES else shared for c in curves)


def _first_shown(hits: Offsets, trials: Offsets, share: float, rows_a_text: float) -> int | None:
    """Return the first place at which so many hits in so many trials show the share."""
    misses = np.rint((trials - hits) / rows_a_text)
    counts = np.floor(hits / rows_a_text) + misses
    # The normal approximation is quick, and leaves few places for the exact sum.
    spare = counts * (1 - share) - misses - _Z * np.sqrt(counts * share * (1 - share))
    for place in np.flatnonzero((spare >= 0) & (share < 1)):
        if not share or _chance_of_so_few(int(misses[place]), int(counts[place]), share) <= _RISK:
            return int(place)
    return None


def _chance_of_so_few(misses: int, trials: int, share: float) -> float:
    """Return the chance of at most so many misses, if this share of the trials are hits."""
    hits = trials - misses
    ways = math.lgamma(trials + 1) - math.lgamma(misses + 1) - math.lgamma(hits + 1)
    last = math.exp(ways + hits * math.log(share) + misses * math.log1p(-share))
    # Terms more than ten standard deviations further down add nothing.
    fewer = np.arange(misses, max(misses - 10 * math.isqrt(misses) - 10, 0), -1)
    return last * float(1 + np.cumprod(fewer / (trials - fewer + 1) * share / (1 - share)).sum())


def _beyond_reach(problem: str, name: str, is_shown: Callable[[float], bool]) -> InputError:
    best = next((x / 100 for x in range(99, 0, -1) if is_shown(x / 100)), 0)
    return InputError(f"{problem}; they show {best:g}, so lower --min-{name} or add rows")
