"""The loss of a set of rows and its derivatives: all that the solvers know of the data."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.matrix import Matrix, row_blocks, short_runs
from lrcore.core.simd import kernels
from lrcore.core.threads import Workers, checkpoint
from lrcore.core.types import Codes, Floats, Offsets
from lrcore.solvers.compact import Compact
from lrcore.solvers.problem import Limits
from lrcore.solvers.soft_labels import entropies, sides

__all__ = ["Expansion", "Loss", "RowLoss"]

State = TypeVar("State")

# A block must repay clearing and adding its own copy of the sums.
_MIN_ENTRIES_PER_PARAMETER = 16


class Expansion(NamedTuple):
    """The loss at one point, with what a Newton step needs. Every field is a sum over rows."""

    loss: float
    total_weight: float
    gradient: Floats
    first_moments: Floats
    """X'd, for the second derivatives d of the rows' losses. The bias is a column of ones."""
    second_moments: Floats
    """The same with X squared, which is the diagonal of the Hessian."""
    bias_hessian: Floats

    def plus(self, other: "Expansion") -> "Expansion":
        return Expansion._make(a + b for a, b in zip(self, other, strict=True))  # type: ignore[operator]


class Loss(Protocol[State]):
    """A loss over rows that may live anywhere. Each method is one trip through them.

    Parameters are (n, width), with the bias in the last row. Returned arrays are the caller's.
    """

    def expand(self, parameters: Floats) -> tuple[Expansion, State]:
        """Return the expansion, and the per-row state that Hessian products there need."""

    def hessian_times(self, state: State, direction: Floats) -> Floats:
        """Return the Hessian at the point of `state` times `direction`."""

    def largest_change(self, direction: Floats) -> float:
        """Return the most that a step by `direction` moves the log odds of a training row."""


class _Blocks:
    """Runs of rows that threads take one at a time.

    They depend on the matrix alone and are added in order, so that a sum has the same bytes
    for any number of threads.
    """

    def __init__(self, indptr: Offsets, shape: tuple[int, int], workers: Workers | None, work: int):
        entries, (n_parameters, width) = int(indptr[-1]), shape
        worthwhile = min(
            entries * width // work,
            entries // (_MIN_ENTRIES_PER_PARAMETER * n_parameters),
            16,
        )
        # A power of two shares out evenly among the usual numbers of threads.
        count = 1 << max(worthwhile.bit_length() - 1, 0)
        self._blocks = [
            [(first + a, first + b) for a, b in short_runs(indptr[first : last + 1], width)]
            for first, last in row_blocks(indptr, count)
        ] or [[]]
        self._workers = workers if count > 1 else None

    def add(self, kernel: Callable[..., None], *totals: Floats) -> None:
        """Call kernel(first, last, *sums) over all the rows, adding to `totals`."""

        def run(block: int) -> tuple[Floats, ...]:
            sums = totals if block == 0 else tuple(np.zeros(total.shape) for total in totals)
            for first, last in self._blocks[block]:
                checkpoint()
                kernel(first, last, *sums)
            return sums

        each = map if self._workers is None else self._workers.stream
        reduce(_add_in_place, each(run, range(len(self._blocks))))


def _add_in_place(totals: tuple[Floats, ...], parts: Iterable[Floats]) -> tuple[Floats, ...]:
    for total, part in zip(totals, parts, strict=True):
        total += part
    return totals


class RowLoss:
    """The Loss of the rows of one matrix: logistic for width 1, else multinomial.

    Its state is each row's curvature for width 1, else each row's probabilities. With two
    classes, the codes may be soft labels, and `row_weights` may have a column for each of several
    models. Then `add_gradient` takes parameters with a lane for each.
    """

    def __init__(
        self,
        matrix: Matrix | Compact,
        codes: Codes,
        row_weights: Floats | None,
        width: int,
        workers: Workers | None = None,
        block_work: int = Limits.block_work,
    ):
        lone = matrix.lone if isinstance(matrix, Compact) else np.empty(0)
        matrix = matrix.rows if isinstance(matrix, Compact) else matrix
        self._codes, self._doubts = sides(codes)
        weights = np.ones(matrix.n_rows) if row_weights is None else row_weights
        if not self._codes.shape == weights.shape[:1] == (matrix.n_rows,):
            raise ValueError("there must be one label and one weight for each row")
        self.row_weights: Floats = np.require(weights, "f8", ["C", "A"]).ravel()
        self._logistic = width == 1
        if self._logistic:
            # The negative class's weights are negated, which makes one array for kernels to read.
            lanes = weights if weights.ndim == 2 else weights[:, None]
            self._signed = np.multiply((self._codes * 2.0 - 1.0)[:, None], lanes, order="C")
            width = lanes.shape[1]
        elif self._codes.view(np.uint32).max(initial=0) >= width:
            raise ValueError(f"labels must be codes from 0 to {width - 1}")
        self.width = width
        self._shape = (matrix.n_features + len(lone) + 1, width)
        self._matrix = matrix
        self._blocks = _Blocks(matrix.indptr, self._shape, workers, block_work)
        # Ones are their own squares, so their two moments are the same.
        self._n_moments = 1 if matrix.values is None else 2
        self._lone = lone[:, None]

    def add_gradient(
        self, parameters: Floats, gradient: Floats, state: Floats | None = None, *moments: Floats
    ) -> Floats:
        """Add to `gradient`, and return each lane's loss, or the whole in the first. One trip."""
        parameters = self._checked(parameters)

        def add(a: int, b: int, loss: Floats, slope: Floats, sums: Floats | None = None) -> None:
            if self._logistic:
                labels = self._signed, self._doubts
                self._trips(a, b).two_class(a, b, parameters, *labels, loss, slope, state, sums)
            else:
                self._trips(a, b).multinomial(
                    a, b, parameters, self._codes, self.row_weights, loss, slope, state, sums
                )

        losses = np.zeros(self.width)
        self._blocks.add(add, losses, gradient, *moments)
        return losses if self._doubts is None else np.maximum(losses - self._entropy, 0)

    @cached_property
    def _entropy(self) -> Floats:
        assert self._doubts is not None
        each: Floats = np.einsum("r,rl->l", entropies(self._doubts), np.abs(self._signed))
        return each

    def expand(self, parameters: Floats) -> tuple[Expansion, Floats]:
        state = np.empty((len(self._codes), self.width))
        gradient, moments = np.zeros(self._shape), np.zeros((self._n_moments, *self._shape))
        loss = float(self.add_gradient(parameters, gradient, state, moments)[0])
        first, second = moments[0], moments[-1]
        if self._n_moments == 1 and len(self._lone):
            second = first.copy()
            second[-1 - len(self._lone) : -1] *= self._lone
        products = np.zeros((self.width, self.width))
        if self.width > 1:
            self._blocks.add(
                lambda a, b, out: kernels.add_outer_products(
                    state[a:b], self.row_weights[a:b], out
                ),
                products,
            )
        bias_hessian = -products
        np.fill_diagonal(bias_hessian, first[-1])
        total_weight = float(self.row_weights.sum())
        return Expansion(loss, total_weight, gradient, first, second, bias_hessian), state

    def hessian_times(self, state: Floats, direction: Floats) -> Floats:
        direction = self._checked(direction)

        def add(first: int, last: int, out: Floats) -> None:
            trips = self._trips(first, last)
            if self.width == 1:
                trips.two_class_hessian(first, last, direction, state, out)
            else:
                trips.multinomial_hessian(first, last, direction, state, self.row_weights, out)

        product = np.zeros(self._shape)
        self._blocks.add(add, product)
        return product

    def margins(self, parameters: Floats) -> Floats:
        margins = np.empty((len(self._codes), self.width))
        for first, last in short_runs(self._matrix.indptr, self.width):
            self._trips(first, last).margins(first, last, self._checked(parameters), margins)
        return margins

    def largest_change(self, direction: Floats) -> float:
        changes = self.margins(direction)
        sizes = np.abs(changes[:, 0]) if self.width == 1 else np.ptp(changes, axis=1)
        return float(sizes.max(initial=0, where=self.row_weights > 0))

    def _trips(self, first: int, last: int) -> Any:
        window = self._matrix.window((first, last))
        return kernels.Trips(window, window.n_features, self._lone[:, 0], self.width)

    def _checked(self, parameters: Floats) -> Floats:
        if parameters.shape != self._shape:
            raise ValueError(f"expected parameters of shape {self._shape}, not {parameters.shape}")
        return np.ascontiguousarray(parameters, np.float64)
