"""The objective in NumPy with SciPy: a peer for the kernels, and the judge of every fit."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from benchmarks.workloads import Rows


def cost(rows: Rows, weights: np.ndarray, bias: float, penalty: float, l1: float = 0.0) -> float:
    margins = rows.matrix @ weights + bias
    loss = np.logaddexp(0, margins).sum() - rows.labels @ margins
    return float(loss + penalty * (weights @ weights) / 2 + l1 * np.abs(weights).sum())


def cost_and_gradient(rows: Rows, weights: np.ndarray, bias: float, penalty: float):
    """Two sparse products and the fewest transcendental functions: one exp and one log1p."""
    margins = rows.matrix @ weights + bias
    small = np.exp(-np.abs(margins))
    loss = np.log1p(small).sum() + np.maximum(margins, 0).sum() - rows.labels @ margins
    residuals = np.where(margins > 0, 1, small) / (1 + small) - rows.labels
    gradient = rows.matrix.T @ residuals + penalty * weights
    return loss + penalty * (weights @ weights) / 2, gradient, residuals.sum()


def descend(rows: Rows, penalty: float, rate: float, tol: float, max_steps: float = np.inf):
    """Batch gradient descent from zero. Returns the steps taken and the final cost."""
    weights, bias = np.zeros(rows.matrix.shape[1]), 0.0
    previous, steps = np.inf, 0
    while True:
        value, gradient, bias_gradient = cost_and_gradient(rows, weights, bias, penalty)
        if previous - value <= tol or steps >= max_steps:
            return steps, value
        weights -= rate * gradient
        bias -= rate * bias_gradient
        previous, steps = value, steps + 1


def polish(rows: Rows, weights: np.ndarray, bias: float, penalty: float, fit_bias: bool) -> float:
    """The optimal cost, by Newton steps from a point near it, to about a relative 1e-8."""
    while True:
        value, gradient, bias_gradient = cost_and_gradient(rows, weights, bias, penalty)
        downhill = -np.append(gradient, bias_gradient * fit_bias)
        step = _newton_step(rows, expit(rows.matrix @ weights + bias), downhill, penalty, fit_bias)
        expected_fall = downhill @ step / 2
        if expected_fall < 1e-8 * value:
            return float(value - expected_fall)
        while cost(rows, weights + step[:-1], bias + step[-1], penalty) > value:
            step /= 2
        weights, bias = weights + step[:-1], bias + step[-1]


def _newton_step(rows: Rows, probabilities, downhill, penalty: float, fit_bias: bool) -> np.ndarray:
    matrix, curvature = rows.matrix, probabilities * (1 - probabilities)

    def hessian_times(direction):
        per_row = curvature * (matrix @ direction[:-1] + direction[-1])
        return np.append(matrix.T @ per_row + penalty * direction[:-1], per_row.sum() * fit_bias)

    # A hundredth of the Hessian's diagonal, as in LIBLINEAR: the whole of it does worse on text.
    diagonal = penalty + np.append(matrix.power(2).T @ curvature, curvature.sum()) / 100
    shape = (len(downhill), len(downhill))
    preconditioner = LinearOperator(shape, lambda vector: vector / diagonal, dtype=float)
    hessian = LinearOperator(shape, hessian_times, dtype=float)
    return cg(hessian, downhill, rtol=0.1, M=preconditioner)[0]
