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

from lrcore.core.matrix import Matrix, offsets
from lrcore.core.tables import entry_values, side_by_side
from lrcore.core.types import Floats, Offsets
from lrcore.core.vocabulary import Vocabulary

__all__ = ["Curve", "knot_names", "number_entries", "scaled_numbers"]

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

    @property
    def knot_names(self) -> list[str]:
        return [f"{self.name}~{repr(knot).removesuffix('.0')}" for knot in self.knots]


def number_entries(matrix: Matrix, columns: Sequence[int]) -> list[tuple[Offsets, Offsets]]:
    """Return for each of some columns the places of its entries, and their rows."""
    is_wanted = np.zeros(matrix.n_features + 1, np.bool_)
    is_wanted[list(columns)] = True
    entries = np.flatnonzero(is_wanted[matrix.indices])
    found, rows = matrix.indices[entries], matrix.indptr.searchsorted(entries, "right") - 1
    order = np.argsort(found, kind="stable")
    firsts, lasts = (found[order].searchsorted(columns, side) for side in ("left", "right"))
    return [(entries[order[a:b]], rows[order[a:b]]) for a, b in zip(firsts, lasts, strict=True)]


def knot_names(curves: Sequence[Curve]) -> Vocabulary:
    return Vocabulary(name for curve in curves for name in curve.knot_names)


def scaled_numbers(matrix: Matrix, curves: Sequence[Curve], columns: Sequence[int]) -> Matrix:
    """Put scores in place of the numbers in these columns, and add a column for each knot."""
    values, first = entry_values(matrix).copy(), matrix.n_features
    shape = matrix.n_rows, len(curves), 2
    knots, nearness = np.zeros(shape, np.int32), np.zeros(shape)
    for index, (entries, rows) in enumerate(number_entries(matrix, columns)):
        curve = curves[index]
        counting = np.arange(len(curve.knots))
        places = np.interp(values[entries], curve.knots, counting).clip(0, counting[-1])
        values[entries] = np.interp(places, counting, curve.scores)
        beyond, below = np.modf(places)
        knots[rows, index] = first + below[:, np.newaxis] + (0, 1)
        nearness[rows, index] = np.column_stack([1 - beyond, beyond])
        first += len(counting)
    used = nearness > 0
    added = Matrix(offsets(used.sum(axis=(1, 2))), knots[used], nearness[used], first)
    return side_by_side([replace(matrix, values=values), added], first)
