"""The two rising curves of a model of numbers, which docs/scores.md explains.

The *scale* turns a target into a soft label. The *calibration* turns the model's estimate of that
label back into the target's units. Neither lets a few extreme targets decide about the others.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from lrcore.core.pickling import pickled
from lrcore.core.types import Floats

__all__ = ["LARGEST_TARGET", "MOST_KNOTS", "Polyline", "calibration_of", "scale_of"]

LARGEST_TARGET = 1e100
"""Sums of the squares of such numbers, and products of those, are still finite."""

# The usual distance from the median is one that this share of the other targets are within.
_USUAL_SHARE = 0.98
# A target that is this many times as far is an outlier. Few of a log-normal tail's are.
_OUTLIER = 8.0
# Outliers that are on so many rows, and on this share of them, are no mistakes but a kind of row.
_REAL_ROWS, _REAL_SHARE = 10, 0.002
_SCALE_STEPS, _MOST_BINS = 12, 22
MOST_KNOTS = 2 * _SCALE_STEPS + 1 + _MOST_BINS
"""Of a calibration."""
# With this many rows, a calibration's bins are half a standard deviation wide. More narrow them.
_ROWS_OF_HALF_WIDTH = 3000
# The inverse of the scale counts as this many rows. It keeps the curve rising where they are level.
_PRIOR_ROWS = 10


@pickled
class Polyline(NamedTuple):
    """Straight lines between points whose `xs` rise. Past the ends it is level."""

    xs: tuple[float, ...]
    ys: tuple[float, ...]

    def __call__(self, xs: Floats) -> Floats:
        return np.interp(xs, self.xs, self.ys)

    @classmethod
    def through(cls, xs: Floats, ys: Floats) -> "Polyline":
        return cls(tuple(xs.tolist()), tuple(ys.tolist()))

    @classmethod
    def of_json(cls, saved: Any, labels: Literal["xs", "ys"]) -> "Polyline":
        """Take two lists, of which one has soft `labels` from 0 to 1, or raise ValueError."""
        xs, ys = points = np.array(saved, np.float64)
        if points.ndim != 2 or not (abs(points) <= LARGEST_TARGET).all():
            raise ValueError("a curve of its targets is not of finite numbers")
        found = cls.through(xs, ys)
        own = getattr(found, labels)
        if own[:1] + own[-1:] != (0, 1) or (np.diff(points) < 0).any():
            raise ValueError("a curve of its targets does not rise")
        return found

    def inverse(self) -> "Polyline":
        return Polyline(self.ys, self.xs)


def scale_of(targets: Floats, weights: Floats) -> Polyline:
    """Return the mean of two maps to the range from 0 to 1: by rank, and in proportion.

    Ranks keep a long tail from flattening the rest, and proportion keeps the sizes of the gaps.
    There must be two different targets.
    """
    usual, far = _limits(targets, weights, 1, _OUTLIER)
    values, mass = _distinct(targets.clip(*far), weights)
    reached, steps = np.cumsum(mass), np.linspace(0, 1, _SCALE_STEPS + 1)
    both = np.array([reached - mass / 2, values.clip(*usual)])
    both -= both[:, :1]
    labels = (both / both[:, -1:]).mean(axis=0)
    above = labels.searchsorted(steps)
    knots = np.union1d(above, above[1:] - 1)
    return Polyline.through(values[knots], labels[knots])


def calibration_of(
    scale: Polyline, targets: Floats, estimates: Floats, weights: Floats, rows_a_text: float
) -> Polyline:
    """Return the mean target at each estimate, given rows that the model was not trained on."""
    prior, used = scale.inverse(), weights > 0
    if not used.any():
        return prior
    targets, estimates, weights = targets[used], estimates[used], weights[used] / weights.max()
    n_rows = weights.sum() ** 2 / np.square(weights).sum() / rows_a_text
    far = scale.xs[0], scale.xs[-1]
    if targets.min() < far[0] or targets.max() > far[1]:  # they may be outliers, or new rows
        [(low, high)] = _limits(targets, weights, _OUTLIER)
        far = min(low, far[0]), max(high, far[1])
    targets = targets.clip(*far)
    xs, ys = _rising_means(estimates, targets, weights, n_rows)
    # The first and the last stretch go on as far as the targets do.
    slopes = np.diff(ys)[[0, -1]] / np.diff(xs)[[0, -1]] if len(xs) > 1 else 0.0
    ends = (ys[[0, -1]] + slopes * ([0, 1] - xs[[0, -1]])).clip(*far)
    knots = np.union1d(xs, prior.xs)
    found = np.interp(knots, np.r_[0, xs, 1], np.r_[ends[0], ys, ends[1]])
    found += (prior(knots) - found) * _PRIOR_ROWS / (n_rows + _PRIOR_ROWS)
    return Polyline.through(knots, np.maximum.accumulate(found))


def _distinct(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    found, of_row = np.unique(values, return_inverse=True)
    return found, np.bincount(of_row, weights).astype(np.float64)


def _limits(targets: Floats, weights: Floats, *times: float) -> list[tuple[float, float]]:
    """Return the least and the most target within so many `times` the usual distance of the median.

    The rows at the median have no say in that distance, as they may be nearly all. Nor has the
    farthest row, however few the others are.
    """
    distances, usual = abs(targets - _quantile(0.5, targets, weights)), 0.0
    if (others := distances > 0).any():
        usual = _quantile(_USUAL_SHARE, distances[others], weights[others])
    if np.count_nonzero(others) > 1:
        usual = min(usual, np.partition(distances, -2)[-2])
    if np.count_nonzero(distances > _OUTLIER * usual) >= _REAL_ROWS:
        rare = _quantile(1 - _REAL_SHARE, distances[others], weights[others])
        rare = min(rare, np.partition(distances, -_REAL_ROWS)[-_REAL_ROWS])
        usual = rare if rare > _OUTLIER * usual else usual
    near = (targets[distances <= own * usual] for own in times)
    return [(own.min(), own.max()) for own in near]


def _quantile(share: float, values: Floats, weights: Floats) -> float:
    order = values.argsort()
    reached = np.cumsum(weights[order])
    return float(values[order[reached.searchsorted(share * reached[-1])]])


def _rising_means(xs: Floats, ys: Floats, weights: Floats, n_rows: float) -> tuple[Floats, Floats]:
    """Return the means of bins of `xs`, where a bin that is no higher joins the one before.

    The bins are of equal width in a normal distribution, and so are smallest at the ends, where a
    curve bends most. This is centred isotonic regression (Oron and Flournoy, 2017).
    """
    from statistics import NormalDist  # slow to import, and scoring does not need it

    normal, width = NormalDist(), 0.5 * (_ROWS_OF_HALF_WIDTH / n_rows) ** 0.2
    reach = normal.inv_cdf(max(1 - 0.5 / math.sqrt(n_rows), 0.5))
    n_cuts = min(2 * math.ceil(reach / width) + 1, _MOST_BINS - 1)
    cuts = list(map(normal.cdf, np.linspace(-reach, reach, n_cuts)))
    distinct, mass = _distinct(xs, weights)
    bins = np.searchsorted(cuts, (np.cumsum(mass) - mass / 2) / mass.sum())
    of_row = bins[distinct.searchsorted(xs)]
    sums = np.transpose([np.bincount(of_row, weights * own) for own in (xs, ys, 1)])
    kept: list[Floats] = []
    for own in sums[sums[:, 2] > 0]:
        kept.append(own)
        while kept[1:] and (kept[-1] / kept[-1][2] <= kept[-2] / kept[-2][2])[:2].any():
            kept[-2:] = [kept[-2] + kept[-1]]
    *totals, sizes = np.transpose(kept)
    return totals[0] / sizes, totals[1] / sizes
