"""What a solver is asked, and what it answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Offsets

__all__ = [
    "NEGLIGIBLE",
    "Fitted",
    "Limits",
    "Margins",
    "Outputs",
    "Parameters",
    "Problem",
    "Solution",
    "SolverOptions",
]

NEGLIGIBLE = -37.0
"""Log odds below which a probability is lost when it is added to 1."""

Parameters = tuple[Floats | Matrix, Floats]
"""Weights (n_features, width), dense or sparse, and bias (width,).

The column scale is already in the weights: margins = (matrix @ weights) * row_scale + bias.
"""


class Outputs(Protocol):
    """What solvers read of a task."""

    @property
    def is_multi_label(self) -> bool:
        """Whether each margin is a two-class problem of its own."""

    @property
    def width(self) -> int: ...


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
    """Where the methods that move the weights begin. The dual has no use for it."""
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
class Limits:
    """The sizes at which a fit changes its ways. Cells are (features + rows) x classes."""

    cells: int = 2**28
    """Past this, every model of many classes is pruned."""
    unpruned_weights: int = 2**22
    """Past this, so is one that may be."""
    stored_cells: int = 2**25
    """Past this, the rows of such a fit list shares for a few classes only."""
    table_weights: int = 2**28
    """Such a fit stores at most this many weights. Its other features are rare."""
    weights_per_rare_row: int = 128
    """Adding up one of a rare feature's rows takes as long as reading this many stored weights."""
    tilted_classes: int = 1024
    """Balancing by tilts solves one equation for each class, which takes too long past this."""
    short_sweeps: int = 2
    """How many sweeps over the rows of largest gap begin each later step of dual ascent."""
    block_work: int = 2**19
    """Entries x lanes that repay handing a block of a loss to a thread."""
    ascent_work: int = 2**23
    """Entries x classes in a kernel call of dual ascent: few enough to share among threads."""
    descent_work: int = 2**22
    """Entries in a kernel call of the two-class dual: few enough for Ctrl-C to be prompt."""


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
    limits: Limits = field(default_factory=Limits)
    is_compact: bool = False
    """Whether the busiest columns come first and none is of one row, so that no copy would help."""

    @property
    def pruned_reason(self) -> StopReason:
        """What to report of a fit that misses `tol` because weights were left out."""
        return "sparse" if self.may_prune else "too_large"

    def of(self, problem: Problem) -> "SolverOptions":
        """Return the options that hold for one problem."""
        return self if problem.tol is None else replace(self, tol=problem.tol)

    def out_of_passes(self, passes: float) -> StopReason | None:
        """Return "max_passes" if one more pass could exceed the limit."""
        return "max_passes" if passes + 1 > (self.max_passes or math.inf) else None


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
