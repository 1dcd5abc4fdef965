"""Preconditioned conjugate gradients. The caller decides when a step is good enough."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lrcore._simd import kernels
from lrcore._types import Floats

__all__ = ["Iterate", "conjugate_gradients"]


class Iterate(NamedTuple):
    """An approximate solution. The next iteration overwrites its arrays."""

    step: Floats
    residual: Floats
    size: float
    """The residual's squared length, as the preconditioner measures it."""


def conjugate_gradients(
    hessian_times: Callable[[Floats], Floats],
    gradient: Floats,
    means: Floats,
    scales: Floats,
    zero_sum: bool = False,
) -> Iterator[Iterate]:
    """Yield ever better solutions of Hessian @ step = -gradient, starting with zeros.

    The preconditioner centres the columns on `means`, which frees them from the bias and removes
    the largest eigenvalue, and then multiplies by `scales`. A scale of 0 holds its parameter
    still. With `zero_sum`, steps add up to 0 over the classes.
    """
    residual = -gradient
    step, direction, scaled = (np.zeros(residual.shape) for _ in range(3))
    size = math.inf
    while True:
        kernels.precondition(residual, means, scales, scaled)
        if zero_sum:
            kernels.centre_classes(scaled)
        size, previous = kernels.inner(residual, scaled), size
        yield Iterate(step, residual, size)
        if not 0 < size < math.inf:
            return
        kernels.combine(direction, size / previous, scaled, 1.0)
        product = hessian_times(direction)
        curvature = kernels.inner(direction, product)
        if not 0 < curvature < math.inf:
            return
        kernels.combine(step, 1.0, direction, size / curvature)
        kernels.combine(residual, 1.0, product, -size / curvature)
