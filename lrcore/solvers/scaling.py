"""A compact matrix under a problem's column and row scales, which takes no copy of its entries."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix, dense
from lrcore.core.types import Codes, Floats, Offsets, Singles
from lrcore.solvers.compact import Compact
from lrcore.solvers.objective import reciprocal
from lrcore.solvers.problem import Fitted, Parameters, Problem, Solution

__all__ = ["Scaled", "scale_for"]


class RowSquares(NamedTuple):
    """The squared lengths of the scaled rows, in the compact matrix's order."""

    shared: Singles
    """Of the features that other rows have too."""
    own: Floats
    """Of the features that only this row has."""
    mean_shared: float
    largest: float
    largest_factor: float
    """The largest of the numbers that a step multiplies to get a square."""


class Scaled:
    """Its parameters are laid out as `Compact`'s are, and weigh the scaled columns.

    The two-class dual applies the scales as it goes. Other solvers take `multiplied_out`,
    which has a float64 value for each entry.
    """

    def __init__(
        self, compact: Compact, column_scale: Floats | None = None, row_scale: Floats | None = None
    ):
        self.compact = compact
        self.has_scales = column_scale is not None or row_scale is not None
        self._feature_scale = column_scale
        self._row_scale = row_scale

    @cached_property
    def column_scale(self) -> Floats:
        if self._feature_scale is None:
            return np.ones(self.compact.n_columns)
        scale = np.asarray(self._feature_scale, np.float64)
        return scale if self.compact.is_as_given else scale[self.compact.features]

    @cached_property
    def row_scale(self) -> Floats:
        return self.compact.arrange(self._row_scale)

    @cached_property
    def lone(self) -> Floats:
        """The value of each private feature."""
        lone = self.compact.lone
        if self._feature_scale is not None:
            lone = lone * self._merged_norms
        return lone if self._row_scale is None else lone * self.row_scale[: len(lone)]

    def merged(self) -> Matrix:
        """Return each private feature's shares of the scaled one-row features."""
        if self._feature_scale is None:
            return self.compact.merged
        factors = reciprocal(self._merged_norms)
        return self.compact.merged.scaled(self._feature_scale, row_scale=factors)

    @cached_property
    def _merged_norms(self) -> Floats:
        return self.compact.merged.row_norms(self._feature_scale)

    @cached_property
    def squares(self) -> RowSquares:
        """This takes a trip, unless there are no scales and all values are 1."""
        own, factors = np.broadcast_to(0.0, self.compact.n_rows), [0.0]
        if len(self.lone):
            own = np.pad(np.square(self.lone), (0, len(own) - len(self.lone)))
        shared = self.compact.rows.row_squares(self.column_scale if self.has_scales else None)
        if self.has_scales:
            by_column, by_row = np.square(self.column_scale), np.square(self.row_scale)
            factors = [shared.max(), by_column.max(initial=0), by_row.max()]
            shared *= by_row
        largest = (shared + own).max()
        sizes = map(float, (shared.mean(), largest, np.max(factors)))
        with np.errstate(over="ignore"):  # the dual does not take such rows
            return RowSquares(shared.astype(np.float32), own, *sizes)

    def column_squares(self, row_weights: Floats) -> Floats:
        """Return the weighted sum of squares of each column and private feature. One trip."""
        sums = self.compact.rows.squared().column_sums(row_weights * np.square(self.row_scale))
        private = row_weights[: len(self.lone)] * np.square(self.lone)
        return np.concatenate([sums * np.square(self.column_scale), private])

    def multiplied_out(self, codes: Codes) -> Compact:
        """Return the compact form of the scaled matrix, with these classes for its rows."""
        compact = self._with_private_features()
        compact.codes = codes
        if self.has_scales:
            scaled = compact.rows.scaled(self.column_scale, row_scale=self.row_scale)
            compact.indices, compact.values = scaled.indices, scaled.values
        return compact

    def posed(self, problem: Problem) -> Problem:
        """Return the same problem, as posed on the matrix with the scales multiplied out."""
        start, scale = problem.start, self._feature_scale
        if start is not None and scale is not None:
            inverse = np.divide(1.0, scale, out=np.zeros(len(scale)), where=scale != 0)
            start = dense(start[0]) * inverse[:, np.newaxis], start[1]
        return replace(problem, start=start, column_scale=None, row_scale=None)

    def start(self, problem: Problem) -> Floats:
        """Return the parameters of the problem's start."""
        return self._with_private_features().parameters(self.posed(problem).start)

    def margins(self, parameters: Floats, places: Offsets | None = None) -> Floats:
        """Return the margins of the rows at these places in the compact matrix, or of all."""
        rows, n_columns = self.compact.rows, self.compact.n_columns
        if places is None:
            places = np.arange(rows.n_rows)
        else:
            rows = rows.take(places)
        scale = self.column_scale[:, np.newaxis]
        margins = rows.times(np.multiply(parameters[:n_columns], scale, order="C"))
        margins *= self.row_scale[places, np.newaxis]
        owners = np.flatnonzero(places < len(self.lone))
        private = places[owners]
        margins[owners] += self.lone[private, np.newaxis] * parameters[n_columns + private]
        margins += parameters[-1]
        return margins

    def unpack(self, parameters: Floats) -> Parameters:
        """Return the weights of the caller's features, with the scale in them, and the bias."""
        weights, bias = self._with_private_features().unpack(parameters)
        if self._feature_scale is not None:
            weights *= self._feature_scale[:, np.newaxis]
        return weights, bias

    def solution(self, fitted: Fitted) -> Solution:
        """Restate a solver's answer in the caller's rows and features."""
        parameters, report, known_margins = fitted
        places = self.compact.places

        def margins(rows: Offsets | None = None) -> Floats:
            if known_margins is not None:
                return known_margins.take(places if rows is None else places[rows], axis=0)
            if rows is None:
                return self.margins(parameters).take(places, axis=0)
            return self.margins(parameters, places[rows])

        return Solution(report, partial(self.unpack, parameters), margins)

    def _with_private_features(self) -> Compact:
        """Return the compact matrix with its private features scaled, and its columns not."""
        compact = copy(self.compact)
        compact.lone, compact.merged = self.lone, self.merged()
        return compact


def scale_for(compact: Compact, problems: Sequence[Problem]) -> list[Scaled]:
    """Return each problem's matrix. Problems with the same scales get the same object."""
    made: dict[tuple[int, int], Scaled] = {}
    return [
        made.setdefault(
            (id(problem.column_scale), id(problem.row_scale)),
            Scaled(compact, problem.column_scale, problem.row_scale),
        )
        for problem in problems
    ]
