"""Logistic regression by batch gradient descent, on dicts."""

import math
import warnings
from collections.abc import Mapping

from lrcore.core.errors import ConvergenceWarning, UsageError
from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.pickling import Pickled
from lrcore.pure.reading import Dataset

__all__ = ["LogisticRegression"]


def sigmoid(z: float) -> float:
    """1 / (1 + exp(-z)), arranged so that `exp` cannot overflow."""
    if z >= 0:
        return 1 / (1 + math.exp(-z))
    odds = math.exp(z)
    return odds / (1 + odds)


def softplus(z: float) -> float:
    """log(1 + exp(z)), arranged so that `exp` cannot overflow."""
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))


def entropy(label: float) -> float:
    """The least log loss that a soft label allows. That of 0 or 1 is 0."""
    return -sum(share * math.log(share) for share in (label, 1 - label) if share)


class LogisticRegression(Pickled):
    """Logistic regression on two classes or on soft labels, with an L2 penalty.

    `fit` knows the objective only through `cost` and `gradient`, so a subclass that overrides
    those two trains another model. Before `fit`, every weight is zero.
    """

    def __init__(
        self,
        penalty: float = 1.0,
        *,
        solver: str = "gd",
        rate: float = 1e-4,
        tol: float = 1e-2,
        max_passes: int | None = None,
        bias: bool = True,
        **unsupported: object,
    ):
        if unsupported:
            names = ", ".join(unsupported)
            raise UsageError(f"the pure backend has no {names}; use the compiled one")
        if solver != "gd":
            raise UsageError(f'the pure backend has only the solver "gd", not "{solver}"')
        for name, value in (("penalty", penalty), ("rate", rate), ("tol", tol)):
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise UsageError(f"the pure backend takes one {name} of 0 or more, not {value!r}")
        if rate == 0 or (max_passes is not None and max_passes < 1):
            raise UsageError("rate and max_passes must be above 0")
        self.penalty = penalty
        self.rate = rate
        self.tol = tol
        self.max_passes = max_passes
        self._fits_bias = bias
        self.weights: dict[str, float] = {}
        self.bias = 0.0
        self.report: FitReport | None = None

    def margin(self, row: Mapping[str, float]) -> float:
        """w.x + b. A feature without a weight counts for nothing."""
        weights = self.weights
        total = self.bias
        for name, value in row.items():
            total += weights.get(name, 0.0) * value
        return total

    def hypothesis(self, row: Mapping[str, float]) -> float:
        """The probability that the row is positive."""
        return sigmoid(self.margin(row))

    def cost(self, data: Dataset) -> float:
        """The rows' summed log loss, less that of a perfect fit, plus penalty * |w|^2 / 2."""
        loss = 0.0
        for row, label in zip(data.rows, data.codes, strict=True):
            z = self.margin(row)
            if 0 < label < 1:
                loss += softplus(z) - label * z - entropy(label)
            else:
                loss += softplus(-z if label else z)
        return loss + self.penalty * sum(w * w for w in self.weights.values()) / 2

    def gradient(self, data: Dataset) -> tuple[dict[str, float], float]:
        """The derivatives of `cost` by each weight, and by the bias."""
        slopes = {name: self.penalty * w for name, w in self.weights.items()}
        bias_slope = 0.0
        for row, label in zip(data.rows, data.codes, strict=True):
            residual = self.hypothesis(row) - label
            bias_slope += residual
            for name, value in row.items():
                slopes[name] = slopes.get(name, 0.0) + residual * value
        return slopes, bias_slope

    def fit(self, data: Dataset) -> "LogisticRegression":
        """Descend from zero until a step lowers the cost by no more than `tol`."""
        if not isinstance(data, Dataset):
            raise UsageError("the pure backend fits a lrcore.pure.Dataset; see lrcore.pure.read")
        if not all(0 <= label <= 1 for label in data.codes):
            raise UsageError("a soft label lies from 0 to 1; scale the targets to that range")
        self.weights = {name: 0.0 for row in data.rows for name in row}
        self.bias = 0.0
        cost, passes, reason = self.cost(data), 0, None
        while reason is None:
            self._step(data)
            passes += 1
            previous, cost = cost, self.cost(data)
            reason = self._reason_to_stop(previous, cost, passes)
        self.report = FitReport("gd", passes, cost, None, reason)
        if reason != "tol":
            why = "the rate is too high" if reason == "rate" else "max_passes was reached"
            message = f"gradient descent stopped after {passes} steps: {why}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _step(self, data: Dataset) -> None:
        slopes, bias_slope = self.gradient(data)
        for name, slope in slopes.items():
            self.weights[name] -= self.rate * slope
        if self._fits_bias:
            self.bias -= self.rate * bias_slope

    def _reason_to_stop(self, previous: float, cost: float, passes: int) -> StopReason | None:
        # A rise within rounding is convergence. A cost of NaN fails the test, and so is a rise.
        if not cost <= previous + 1e-12 * abs(previous):
            return "rate"
        if previous - cost <= self.tol:
            return "tol"
        return "max_passes" if passes == self.max_passes else None
