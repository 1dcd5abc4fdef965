"""What a solver is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Offsets

__all__ = ["Fitted", "Margins", "Parameters", "Problem", "Solution", "SolverOptions"]

Parameters = tuple[Floats | Matrix, Floats]
"""Weights (n_features, width), dense or sparse, and bias (width,).

The column scale is already in the weights: margins = (matrix @ weights) * row_scale + bias.
"""


@dataclass(frozen=True, eq=False)
class Problem:
    """One model to fit on a shared matrix. A row of weight 0 is held out.

    The solver sees `matrix * column_scale * row_scale[:, None]`, and the penalties apply to the
    weights of that. Problems that hold the same array object share the work that depends on it.
    """

    penalty: float
    l1: float = 0.0
    row_weights: Floats | None = None
    start: Parameters | None = None
    """The model to continue from."""
    column_scale: Floats | None = None
    """(n_features,). A scale of 0 drops the column."""
    row_scale: Floats | None = None
    """(n_rows,)"""
    tol: float | None = None
    """Overrides the options' `tol`."""
    certify: bool = True
    """If False, the fit may stop on an estimate of its gap, and then reports an estimated
    cost and no bound.
    """


@dataclass(frozen=True)
class SolverOptions:
    """How to solve, the same for all the problems of one call."""

    solver: Literal["auto", "gd"] = "auto"
    tol: float = 1e-6
    rate: float = 1e-4
    max_passes: int | None = None
    bias: bool = True
    threads: int = 1
    may_prune: bool = False
    """Whether a large model should keep only the weights that matter, even if it misses `tol`."""

    @property
    def pruned_reason(self) -> StopReason:
        """What to report of a fit that misses `tol` because weights were left out."""
        return "sparse" if self.may_prune else "too_large"

    def of(self, problem: Problem) -> "SolverOptions":
        """Return the options that hold for one problem."""
        return self if problem.tol is None else replace(self, tol=problem.tol)


class Fitted(NamedTuple):
    """A solver's answer, in the rows and columns of the compact matrix."""

    parameters: Floats
    report: FitReport
    margins: Floats | None = None
    """Given if they came at no cost."""


class Margins(Protocol):
    def __call__(self, rows: Offsets | None = None) -> Floats:
        """Return the margins (n, width) of the rows with these numbers, or of all the rows."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved Problem. Its large parts are built on demand, as a search needs few of them."""

    report: FitReport
    parameters: Callable[[], Parameters]
    margins: Margins
    """Covers the held-out rows too."""

    @classmethod
    def of_sparse(
        cls, report: FitReport, matrix: Matrix, problem: Problem, weights: Matrix, bias: Floats
    ) -> "Solution":
        """Return the solution that holds these parameters and nothing else of its solver's."""
        row_scale = problem.row_scale

        def margins(rows: Offsets | None = None) -> Floats:
            out = (matrix if rows is None else matrix.take(rows)).times(weights)
            if row_scale is not None:
                out *= (row_scale if rows is None else row_scale[rows])[:, None]
            out += bias
            return out

        return cls(report, lambda: (weights, bias.copy()), margins)
