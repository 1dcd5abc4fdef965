"""How much of each component a blend takes: a tiny logistic regression on held-out margins.

It needs offsets, a prior away from zero and lower bounds, which the sparse solvers do not offer.
Its time and memory do not grow with the classes, as it sees only a few of them in each row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import marked_cells, offsets
from lrcore.core.threads import checkpoint
from lrcore.core.types import Codes, Floats, Mask, Offsets
from lrcore.targets.task import Task

__all__ = ["HeldOut", "Mix", "Prior", "fit_mix"]

_MAX_STEPS = 50
_MAX_HALVINGS = 30
_LEAST_GAIN = 1e-5  # of the summed loss; one row alone moves it by about 1
_LEAST_SLOPE = 1e-2
_SHIFT_STIFFNESS = 4.0
# Under a softmax each class has few held-out rows, whose noise would otherwise move its shift.
_CLASS_SHIFT_STIFFNESS = 16.0
# Of a row's classes, about this many are drawn by their probability and as many evenly.
_DRAWS = 8


@dataclass(frozen=True)
class Prior:
    """An amount when the rows say nothing, the penalty on leaving it, and a lower bound."""

    mean: float
    stiffness: float
    least: float = -np.inf


@dataclass(frozen=True, eq=False)
class Mix:
    """An amount for each component, and a shift for each column of margins."""

    amounts: Floats
    shifts: Floats

    @classmethod
    def of_priors(cls, priors: Sequence[Prior], width: int) -> "Mix":
        return cls(np.array([prior.mean for prior in priors]), np.zeros(width))

    def of(self, components: Floats) -> Floats:
        """Add up the components, which lie along the first axis."""
        mixed: Floats = np.einsum("c...,c->...", components, self.amounts)
        return mixed


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows as scored by components that were not trained on them, listed by cell.

    A cell is one margin of one row. A contest is a run of cells of which at most one is right:
    all those of a row under a softmax, and otherwise a single cell against the margin 0.
    """

    components: Floats
    """(n_components, n_cells)"""
    offsets: Floats
    """The part of each cell's margin that is taken as it is."""
    columns: Offsets
    right: Codes
    """Whether each cell is right, or under a soft label how far."""
    sizes: Offsets
    """The number of cells in each contest."""
    weights: Floats
    """The weight of each contest."""

    @classmethod
    def of(
        cls,
        task: Task,
        truth: Codes,
        weights: Floats,
        keys: NDArray[np.uint64],
        components: Floats,
        base: Floats,
        guess: Mix,
    ) -> "HeldOut":
        """Keep each row's right cells and a sample of the others, which stands for them all.

        `components` is (n_components, n_rows, width), and `base` (width,) is added to their mix.
        The sample favours the cells that `guess` does, and follows from each row's hash in `keys`.
        """
        right, odds = task.targets(truth), _odds_of_a_draw(guess.of(components) + base)
        drawn = odds == 1 if task.width <= 2 * _DRAWS else _dice(keys, task.width) < odds
        cells = rows, columns = marked_cells((right > 0) | drawn)
        right, odds, margins = right[cells], odds[cells], base[columns]
        if task.is_softmax:
            # Given a row's sample, the odds that a cell is the right one are exp(margin) / odds.
            margins, sizes = margins - np.log(odds), np.bincount(rows, minlength=len(truth))
        else:
            weights, sizes = weights[rows] / np.where(right, 1, odds), np.ones_like(rows)
        return cls(components[:, rows, columns], margins, columns, right, sizes, weights)

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        lists = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.ascontiguousarray(np.concatenate(arrays, axis=-1)) for arrays in lists))


def _odds_of_a_draw(margins: Floats) -> Floats:
    width = margins.shape[1]
    if width <= 2 * _DRAWS:
        return np.ones(margins.shape)
    # The margins are halved because the mix that is found may be much less sure than the guess.
    odds: Floats = np.exp((margins - margins.max(axis=1, keepdims=True)) / 2)
    odds *= _DRAWS / odds.sum(axis=1, keepdims=True)
    odds += _DRAWS / width
    return np.minimum(odds, 1, out=odds)


def _dice(keys: NDArray[np.uint64], width: int) -> Floats:
    """Return a number from 0 to 1 for each cell: its row's key times its column's, wrapped."""
    factors = np.random.RandomState(0).randint(0, 2**32, width, np.uint32) | np.uint32(1)
    dice: Floats = np.outer((keys >> np.uint64(16)).astype(np.uint32), factors) / 2.0**32
    return dice


def fit_mix(cells: HeldOut, task: Task, priors: Sequence[Prior], shift: bool) -> Mix:
    """Find the likeliest Mix whose amounts are within their bounds, by an active set."""
    objective = _Objective(cells, task, priors)
    least = np.array([prior.least for prior in priors] + [-np.inf] * task.width)
    may_move = (np.arange(len(least)) < len(priors)) | shift
    point, free = objective.means, may_move.copy()
    for _ in range(_MAX_STEPS):
        best = _minimum(objective, point, free)
        if len(low := np.flatnonzero(best < least)):
            # Go toward it as far as the first bound, and hold that amount there.
            shares = (point - least)[low] / (point - best)[low]
            point, first = point + shares.min() * (best - point), low[shares.argmin()]
            point[first], free[first] = least[first], False
            continue
        point, held = best, may_move & ~free
        if not held.any():
            break
        slopes = objective.gradient(point, objective.at(point)[1]) * held
        if slopes.min() >= -_LEAST_SLOPE:
            break
        free[slopes.argmin()] = True
    return objective.mix(point)


class _Objective:
    """The penalised log loss, at a point that holds the amounts and then the shifts."""

    def __init__(self, cells: HeldOut, task: Task, priors: Sequence[Prior]):
        self._cells, self._width = cells, task.width
        self._softmax = task.is_softmax
        self._starts = offsets(cells.sizes)[:-1]
        self._weights = self._spread(cells.weights)
        shift = Prior(0.0, _CLASS_SHIFT_STIFFNESS if self._softmax else _SHIFT_STIFFNESS)
        every = [*priors, *[shift] * task.width]
        self.means = np.array([prior.mean for prior in every])
        self._stiffness = np.array([prior.stiffness for prior in every])

    def mix(self, point: Floats) -> Mix:
        return Mix(point[: -self._width], point[-self._width :])

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the value, and each cell's probability."""
        cells, mix = self._cells, self.mix(point)
        margins = mix.of(cells.components) + mix.shifts[cells.columns] + cells.offsets
        rival = -np.inf if self._softmax else 0.0
        tops = np.maximum(self._of_contests(np.maximum, margins), rival)
        chances = np.exp(margins - self._spread(tops))
        totals = self._of_contests(np.add, chances) + np.exp(rival - tops)
        loss = (cells.weights * (tops + np.log(totals))).sum()
        loss -= (self._weights * margins * cells.right).sum()
        penalty = (self._stiffness * (point - self.means) ** 2).sum() / 2
        return float(loss + penalty), chances / self._spread(totals)

    def gradient(self, point: Floats, chances: Floats) -> Floats:
        residuals = self._weights * (chances - self._cells.right)
        by_amount = np.einsum("cn,n->c", self._cells.components, residuals)
        gradient: Floats = np.append(by_amount, self._sums(residuals))
        gradient += self._stiffness * (point - self.means)
        return gradient

    def step(self, point: Floats, chances: Floats, free: Mask) -> tuple[Floats, float]:
        """Return a Newton step along the free coordinates, and about how much it gains.

        The Hessian of the shifts is taken as diagonal. That is exact but for a softmax, whose
        Hessian is at most twice its diagonal.
        """
        components, count = self._cells.components, len(point) - self._width
        gradient, mass = free * self.gradient(point, chances), self._weights * chances

        # A contest's Hessian is the covariance of its cells' inputs, under their probabilities.
        centred = components - self._spread(self._of_contests(np.add, components * chances))
        centred *= mass * free[:count, np.newaxis]
        corner = np.einsum("cn,dn->cd", centred, components) * free[:count]
        border = np.array([self._sums(terms) for terms in centred]) * free[count:]
        diagonal = self._sums(mass * (1 - chances)) * (2 if self._softmax else 1)
        diagonal += self._stiffness[count:]

        corner += np.diag(self._stiffness[:count])
        corner -= np.einsum("ck,dk->cd", border / diagonal, border)
        pull = np.einsum("ck,k->c", border, gradient[count:] / diagonal) - gradient[:count]
        amounts = np.linalg.solve(corner, pull)
        shifts = -(gradient[count:] + np.einsum("ck,c->k", border, amounts)) / diagonal
        # A softmax is blind to a shift that all the classes share, so that is best left at 0.
        step = np.append(amounts, shifts - shifts.mean() if self._softmax else shifts)
        return step, -float((gradient * step).sum())

    def _sums(self, of_cells: Floats) -> Floats:
        """Add up by column."""
        return np.bincount(self._cells.columns, of_cells, self._width).astype(np.float64)

    def _of_contests(self, combine: np.ufunc, of_cells: Floats) -> Floats:
        return combine.reduceat(of_cells, self._starts, axis=-1) if self._softmax else of_cells

    def _spread(self, of_contests: Floats) -> Floats:
        return of_contests.repeat(self._cells.sizes, axis=-1) if self._softmax else of_contests


def _minimum(objective: _Objective, point: Floats, free: Mask) -> Floats:
    """Newton's method with step halving, over the free coordinates."""
    value, chances = objective.at(point)
    for _ in range(_MAX_STEPS):
        checkpoint()
        step, gain = objective.step(point, chances, free)
        if gain <= _LEAST_GAIN:
            break
        for _ in range(_MAX_HALVINGS):
            lower, chances = objective.at(point + step)
            if lower < value:
                break
            step /= 2
        else:
            break
        point, value = point + step, lower
    return point
