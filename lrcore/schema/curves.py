"""How a column of numbers becomes features whose size does not depend on its units or outliers.

A number is placed among a few *knots*, which are quantiles of the training rows. The feature
`price` is then its normal score: about 0 at the median, and never much beyond 3. The two features
of the knots around it, such as `price~10` and `price~25`, share the value 1 by how near each is.
Their weights let the column's effect bend.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lrcore import _lines
from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary

__all__ = ["Curve", "knot_names", "scaled_numbers"]

_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Curve:
    """What training found out about one column of numbers."""

    name: str
    knots: tuple[float, ...]
    scores: tuple[float, ...]

    def __post_init__(self) -> None:
        rises = all(low < high for low, high in pairwise(self.knots))
        is_finite = all(abs(number) <= 1e300 for number in (*self.knots, *self.scores))
        if not (rises and is_finite and 0 < len(self.knots) == len(self.scores)):
            raise ValueError("the knots of a number do not rise")

    @classmethod
    def of(cls, name: str, numbers: Floats, weights: Floats) -> "Curve":
        if not len(numbers):
            return cls(name, (0.0,), (0.0,))
        from statistics import NormalDist  # slow to import, and scoring does not need it

        normal = NormalDist()
        marks = np.array([0, *(normal.cdf(score / 2) for score in range(-5, 6)), 1])
        distinct, of_row = np.unique(numbers, return_inverse=True)
        shares = np.bincount(of_row, weights) / weights.sum()
        reached = np.cumsum(shares)
        places = np.unique(reached.searchsorted(marks - 1e-12).clip(max=len(distinct) - 1))
        ranks = (reached - shares / 2)[places].clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        scores = (round(normal.inv_cdf(rank), 3) for rank in ranks.tolist())
        return cls(name, tuple(distinct[places].tolist()), tuple(scores))

    @cached_property
    def knot_names(self) -> list[str]:
        """Show each knot to six significant digits, or to as many more as tell them apart."""
        tries = (
            [f"{self.name}~{knot:.{digits}g}" for knot in self.knots] for digits in range(6, 18)
        )
        return next(names for names in tries if len(set(names)) == len(names))


def knot_names(curves: Sequence[Curve]) -> Vocabulary:
    return Vocabulary(name for curve in curves for name in curve.knot_names)


def scaled_numbers(matrix: Matrix, curves: Sequence[Curve], columns: Sequence[int]) -> Matrix:
    """Put scores in place of the numbers in these columns, and add a column for each knot."""
    curve_of = np.full(max(columns) + 2, -1, np.int32)  # the spare place takes a column of -1
    curve_of[list(columns)] = np.arange(len(curves))
    bounds = offsets(np.array([len(curve.knots) for curve in curves]))
    knots, scores = np.hstack([(curve.knots, curve.scores) for curve in curves])

    def scaled(part: Matrix, _: slice) -> Matrix:
        valued = replace(part, values=part.entry_values)
        entries = _lines.scale_numbers(valued, curve_of[:-1], bounds, knots, scores)
        return Matrix(*entries, matrix.n_features + len(knots))

    return matrix.mapped(scaled)
