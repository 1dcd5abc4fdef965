"""Which method fits a problem, and when the dual leaves the rest to Newton's method.

The choice depends on the data and the problems alone, and never on time or threads.
"""

import math
from typing import Literal, NamedTuple

from lrcore.solvers.problem import Problem, SolverOptions

__all__ = [
    "NEAR",
    "Conditioning",
    "choose",
    "newton_can_follow",
    "patience",
    "suits_dual",
    "too_tall",
]

NEAR = 0.2
"""With a larger gap the dual's weights saturate many rows, and start Newton worse than none."""


class Conditioning(NamedTuple):
    """The sizes of a problem's rows, by which its method is chosen."""

    n_classes: int
    n_rows: int
    n_features: int
    row_length: float
    stiffness: float
    """A typical row's weight times its squared length, over the penalty.

    A row's margin moves this far as its share goes from 0 to 1. Solvers slow as it grows.
    """
    largest_stiffness: float
    smallest_scale: float
    """The weight of the lightest class, over the penalty."""
    largest_scale: float
    """The largest of the numbers that a step of the dual multiplies."""

    @property
    def cells(self) -> int:
        return (self.n_features + self.n_rows) * self.n_classes


def choose(problem: Problem, options: SolverOptions) -> Literal["gd", "l1", "dual", "newton"]:
    """Name the method for these settings. Newton's replaces a dual that the rows do not suit."""
    if options.solver == "gd":
        return "gd"
    if problem.l1:
        return "l1"
    return "dual" if problem.penalty > 0 else "newton"


# A matrix is tall when it has this many rows for each feature. Its classes then overlap, every row
# keeps its curvature, and the dual's passes grow with the stiffness while Newton's hardly do.
_TALL = 6
# Even so the dual is the faster up to this stiffness, if that many two-class problems share its
# lanes. With more classes it needs no company, and past the last number it is always the faster.
_MILD_STIFFNESS = 16
_FEWEST_LANES = 4
_MOST_NEWTON_CLASSES = 8


def too_tall(n_rows: int, n_features: int, n_problems: int) -> bool:
    """Say whether two-class problems go to Newton's method, whatever their stiffness."""
    return n_rows >= _TALL * n_features and n_problems < _FEWEST_LANES


def suits_dual(rows: Conditioning) -> bool:
    """Say whether the dual is within reach of its number types, and likely to be the faster."""
    slower = rows.n_rows >= _TALL * rows.n_features and rows.stiffness > _MILD_STIFFNESS
    if slower and rows.n_classes <= _MOST_NEWTON_CLASSES and newton_can_follow(rows):
        return False
    # The steps are in float32, and a row lists its classes in 16 bits.
    return (
        rows.smallest_scale > 1e-12
        and rows.largest_scale < 1e12
        and rows.largest_stiffness < (1e8 if rows.n_classes == 2 else 1e6)
        and rows.n_classes <= 2**16
    )


def newton_can_follow(rows: Conditioning) -> bool:
    """Say whether the full tables of Newton's method are small enough to be an option."""
    return rows.n_classes == 2 or rows.cells <= 2**26


def patience(rows: Conditioning, pruned: bool) -> float:
    """Return about how much of the dual's work costs as much as finishing by Newton's method."""
    if rows.n_classes > 2:
        return 200 if newton_can_follow(rows) or pruned else 2000
    # Newton's passes grow with the fourth root of the stiffness. Longer rows favour the dual twice:
    # they share more features, which slows Newton, and they spread the fixed cost of a step.
    return max(1.5 * math.sqrt(rows.row_length * math.sqrt(rows.stiffness)), 15)
