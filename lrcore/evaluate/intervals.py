"""95% confidence intervals, which take the measured rows for a random sample.

A figure that is not a plain share gets its interval from each row's influence: how much the
figure would move if the row counted a little more. The influences' spread is the standard error.
"""

import math
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lrcore.core.pickling import pickled
from lrcore.core.types import Floats, Offsets
from lrcore.evaluate.scores import Metrics
from lrcore.score.predictions import Predictions
from lrcore.targets.number import ranks

__all__ = ["Difference", "differences", "intervals"]

_Z = NormalDist().inv_cdf(0.975)
# Each figure of a class is hits / (a * truly + b * predicted).
_DENOMINATORS = {"precision": (0, 1), "recall": (1, 0), "f1": (0.5, 0.5)}
_IN_UNITS = ("rmse", "mae")
# Those of the figures that are no shares.
_RANGES = {
    **dict.fromkeys(_IN_UNITS, (0.0, math.inf)),
    **dict.fromkeys(("spearman", "pearson"), (-1.0, 1.0)),
    "r2": (-math.inf, 1.0),
}


class Interval(NamedTuple):
    low: float
    high: float


@pickled
class Difference(NamedTuple):
    """One model's figure minus another's on the same rows, with its 95% interval."""

    value: float
    low: float
    high: float


def intervals(metrics: Metrics, rows: Predictions) -> dict[str, Interval]:
    """Bound accuracy, precision, recall, F1 and any micro F1, or a number's figures, by name."""
    sums = metrics.tally
    if sums.task.is_number:
        every = _influences(metrics, rows).items()
        return {name: _around(getattr(metrics, name), name, own) for name, own in every}
    found = {"accuracy": _wilson(sums.right, sums.rows)}
    if sums.task.positive is not None:
        hits, truly, said = sums.by_class[:, 1].tolist()
        # F1 is not a share of rows, but it rises with one: J, where F1 = 2J / (1 + J).
        f1 = (2 * j / (1 + j) for j in _wilson(hits, truly + said - hits))
        return found | {
            "precision": _wilson(hits, said),
            "recall": _wilson(hits, truly),
            "f1": Interval(*f1),
        }
    for name, influence in _influences(metrics, rows._replace(probabilities=None)).items():
        found.setdefault(name, _around(getattr(metrics, name), name, influence))
    return found


def differences(
    ours: Metrics, our_rows: Predictions, theirs: Metrics, their_rows: Predictions
) -> dict[str, Difference]:
    """Compare two models. The rows that they agree on cancel out."""
    found, others = {}, _influences(theirs, their_rows)
    for name, influence in _influences(ours, our_rows).items():
        value = getattr(ours, name) - getattr(theirs, name)
        half = _half_width(name, influence - others[name])
        found[name] = Difference(value, value - half, value + half)
    return found


def _influences(metrics: Metrics, rows: Predictions) -> dict[str, Floats]:
    """Return each row's influence on each figure of the metrics, by name."""
    sums, (task, truth, predicted, probabilities) = metrics.tally, rows
    if task.is_number:
        with np.errstate(divide="ignore", invalid="ignore"):  # where a figure is undefined
            found = _of_numbers(truth, predicted)
        return {name: (own - own.mean()) / len(own) for name, own in found.items()}
    found = {"accuracy": (task.is_right(truth, predicted) - metrics.accuracy) / max(sums.rows, 1)}
    sides = task.hits(truth, predicted), truth, predicted

    def by_row(slopes: Floats) -> Floats:
        return reduce(np.add, map(task.row_sums, sides, slopes))

    say = np.bincount(sums.averaged, minlength=len(task.classes)) / max(len(sums.averaged), 1)
    for name, parts in _DENOMINATORS.items():
        found[name] = by_row(_slopes(sums.by_class, *parts) * say)
    if hasattr(metrics, "micro_f1"):
        pooled = np.broadcast_to(sums.by_class.sum(axis=1, keepdims=True), sums.by_class.shape)
        found["micro_f1"] = by_row(_slopes(pooled, *_DENOMINATORS["f1"]))
    if probabilities is not None:
        losses = task.log_losses(truth, probabilities)
        found["log_loss"] = (losses - metrics.log_loss) / max(sums.rows, 1)
    counts = task.answered(predicted) | (not sums.declined)
    return {name: np.where(counts, influence, 0.0) for name, influence in found.items()}


def _of_numbers(truth: Floats, predicted: Floats) -> dict[str, Floats]:
    """Return each row's influence on each figure, times the rows and but for a constant."""
    squares, spreads = np.square(predicted - truth), np.square(truth - truth.mean())
    both = ranks(truth), ranks(predicted)
    by_rank, slopes = _of_correlation(*both)
    # A row also raises the rank of every row above it.
    by_rank += sum(map(_sums_above, both, slopes)) / len(truth)
    return {
        "rmse": squares / (2 * np.sqrt(squares.mean()) or 1),
        "mae": abs(predicted - truth),
        "r2": (spreads * (squares.mean() / spreads.mean()) - squares) / spreads.mean(),
        "spearman": by_rank,
        "pearson": _of_correlation(truth, predicted)[0],
    }


def _of_correlation(*both: Floats) -> tuple[Floats, list[Floats]]:
    """Return each row's influence, and the slope along each of its two numbers."""
    x, y = ((own - own.mean()) / own.std() for own in both)
    r = (x * y).mean()
    return x * y - r * (x * x + y * y) / 2, [
        (y - r * x) / both[0].std(),
        (x - r * y) / both[1].std(),
    ]


def _sums_above(keys: Floats, values: Floats) -> Floats:
    """Add up, for each row, the values at higher keys, and half of those at its own."""
    of_row = np.unique(keys, return_inverse=True)[1]
    sums = np.bincount(of_row, values)
    above: Floats = (sums.sum() - np.cumsum(sums) + sums / 2)[of_row]
    return above


def _slopes(counts: Offsets, a: float, b: float) -> Floats:
    """Return the derivatives of each class's figure by its hits, true rows and predicted rows."""
    hits, truly, said = counts
    whole = np.maximum(a * truly + b * said, 0.5)
    return np.array([1 / whole, -a * hits / whole**2, -b * hits / whole**2])


def _around(value: float, name: str, influence: Floats) -> Interval:
    half, (least, most) = _half_width(name, influence), _RANGES.get(name, (0.0, 1.0))
    return Interval(max(value - half, least), min(value + half, most))


def _half_width(name: str, influence: Floats) -> float:
    # One row's worth of doubt is added, as Agresti and Min do for paired shares. Without it, a
    # sample that happens to have no mistake, or no disagreement, would claim certainty.
    doubt = 0 if name in _IN_UNITS else 1 / len(influence) ** 2
    return _Z * math.sqrt(float(np.square(influence).sum()) + doubt)


def _wilson(successes: int, trials: int) -> Interval:
    """Wilson's score interval, which stays sound for few trials and for shares near 0 or 1."""
    if not trials:
        return Interval(0.0, 1.0)
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (1 - successes / trials) + _Z**2 / 4) / (trials + _Z**2)
    return Interval(max(centre - half, 0.0), min(centre + half, 1.0))
