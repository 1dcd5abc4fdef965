"""What dual coordinate descent needs to know of a problem's rows before it takes a step."""

from typing import NamedTuple

import numpy as np

from lrcore.core.types import Floats, Ids
from lrcore.solvers.problem import Problem
from lrcore.solvers.scaling import RowSquares, Scaled

__all__ = ["Lane", "RowWeights"]


class RowWeights(NamedTuple):
    """Each row's class and weight, in the compact matrix's order, and each class's sum."""

    codes: Ids
    each: Floats
    negative: float
    positive: float
    largest: float

    @classmethod
    def of(cls, codes: Ids, weights: Floats | None) -> "RowWeights":
        each = np.ones(len(codes)) if weights is None else weights
        negative, positive = np.bincount(codes, each, 2).tolist()
        return cls(codes, each, negative, positive, each.max())


class Lane(NamedTuple):
    """A two-class problem, ready for the dual."""

    problem: Problem
    matrix: Scaled
    squares: RowSquares
    weights: RowWeights

    @property
    def stiffness(self) -> float:
        """A typical row's weight times its squared length, over the penalty.

        A row's margin moves this far as its share goes from 0 to 1. Solvers slow as it grows.
        """
        weights = self.weights
        mean_weight = (weights.negative + weights.positive) / len(weights.each)
        return mean_weight * self.squares.mean_shared / self.problem.penalty
