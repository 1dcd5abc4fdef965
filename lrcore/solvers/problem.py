"""What a solver is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lrcore.core.fit_report import FitReport
from lrcore.core.types import Floats

__all__ = ["Problem", "Solution", "SolverOptions"]


@dataclass(frozen=True, eq=False)
class Problem:
    """One model to fit on a shared matrix. A row of weight 0 is held out."""

    penalty: float
    l1: float = 0.0
    row_weights: Floats | None = None
    start: tuple[Floats, Floats] | None = None
    """Weights (n_features, width) and bias (width,) to continue from."""


@dataclass(frozen=True)
class SolverOptions:
    """How to solve, the same for all the problems of one call."""

    solver: Literal["auto", "gd"] = "auto"
    tol: float = 1e-6
    rate: float = 1e-4
    max_passes: int | None = None
    bias: bool = True
    threads: int = 1


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved Problem. `margins` is (n_rows, width) and covers the held-out rows too."""

    margins: Floats
    report: FitReport
    parameters: Callable[[], tuple[Floats, Floats]]
    """Builds the weights and the bias. A search over penalties needs those of few models."""
