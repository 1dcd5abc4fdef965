"""Dual coordinate descent: when it applies, when to ask for a certificate, when to give up."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from lrcore.core.fit_report import FitReport, StopReason
from lrcore.core.types import Floats
from lrcore.solvers.dual_lanes import Certificate, Estimate, State
from lrcore.solvers.dual_rows import Lane
from lrcore.solvers.problem import Fitted, SolverOptions

__all__ = ["fit_dual", "suits_dual"]

# The steps are in float32. These are the limits within which that is accurate enough.
_SMALLEST_GAP = 1e-9
_LARGEST_SCALE = 1e12
_LARGEST_STIFFNESS = 1e8
# What a certificate's own float64 sums may be off by, relative to the cost.
_ROUNDING = 1e-12
# The first rounds say little about the rate of the later ones.
_ROUNDS_TO_JUDGE = 8
_LEAST_PATIENCE = 15
_MOST_CERTIFICATES = 5


def suits_dual(lane: Lane) -> bool:
    """Say whether a problem has a dual that is within reach of float32."""
    problem, _, squares, weights = lane
    if problem.l1 or not problem.penalty > 0:
        return False
    reach = weights.largest / problem.penalty
    return bool(
        min(weights.negative, weights.positive) / problem.penalty > 1 / _LARGEST_SCALE
        and all(size < _LARGEST_SCALE for size in (reach, squares.largest, squares.largest_factor))
        and reach * squares.largest < _LARGEST_STIFFNESS
    )


def fit_dual(
    lanes: Sequence[Lane], options: SolverOptions, on_round: Callable[[], object]
) -> list[Fitted]:
    """Fit up to MOST_LANES problems that suit the dual. All run until the slowest is done.

    Newton's method should continue those that end as "stalled".
    """
    needs_proof = any(lane.problem.certify for lane in lanes)
    with np.errstate(all="ignore"):
        state = State(lanes, options.bias, options.threads)
        course = _Course(options, len(lanes), _patience(lanes))
        if any(lane.problem.start is not None for lane in lanes):
            state.resume()
        reason = None
        while reason is None:
            estimate = state.round()
            course.record(estimate)
            on_round()
            if not needs_proof and course.seems_done():
                passes, costs = math.ceil(course.passes), estimate.costs.tolist()
                reports = [FitReport("dual", passes, cost, None, "tol") for cost in costs]
                return [Fitted(state.parameters(i, None), reports[i]) for i in range(len(lanes))]
            if course.wants_certificate():
                certificate = state.certify()
                bounds = _bounds(certificate)
                reason = course.judge(float(bounds.max()))

        def certified(lane: int) -> Fitted:
            cost, bound = float(certificate.costs[lane]), float(bounds[lane])
            ending = "tol" if bound <= options.tol else reason
            report = FitReport("dual", math.ceil(course.passes), cost, bound, ending)
            margins = certificate.margins[lane, :, None]
            return Fitted(state.parameters(lane, certificate), report, margins)

        return [certified(lane) for lane in range(len(lanes))]


def _bounds(certificate: Certificate) -> Floats:
    """Return each lane's relative duality gap. No cost is negative, so 1 is always a bound."""
    gaps = 1 - certificate.floors / certificate.costs + _ROUNDING
    return np.where(np.isfinite(gaps), np.clip(gaps, _ROUNDING, 1.0), 1.0)


def _patience(lanes: Sequence[Lane]) -> float:
    """Return about how many dual passes cost as much as finishing one problem by Newton's method.

    Newton's passes grow with the fourth root of the stiffness. Longer rows favour the dual twice:
    they share more features, which slows Newton, and they spread the fixed cost of a step.
    """
    compact = lanes[0].matrix.compact
    length = len(compact.indices) / compact.n_rows
    stiffest = max(lane.stiffness for lane in lanes)
    return max(1.5 * math.sqrt(length * math.sqrt(stiffest)), _LEAST_PATIENCE)


class _Course:
    """The progress of the slowest lane, in passes and never in time, so that fits repeat."""

    def __init__(self, options: SolverOptions, n_problems: int, patience: float):
        self.passes = 0.0
        self._n_problems = n_problems
        self._patience = patience
        self._limit = options.max_passes or math.inf
        self._goal = max(options.tol, _SMALLEST_GAP)
        self._tol = options.tol
        self._target = 0.7 * self._goal
        self._history: list[tuple[float, float]] = []
        self._certificates = 0
        self._stalled = False

    def record(self, estimate: Estimate) -> None:
        gaps = estimate.gaps.tolist()[: self._n_problems]
        self.passes += estimate.passes
        self._history.append((self.passes, max(gaps)))
        # A pass in lanes costs about two plain ones, and Newton would take each problem alone.
        unfinished = sum(gap > self._target for gap in gaps)
        patience = self._patience * max(unfinished / 2, 1)
        self._stalled = not math.isfinite(sum(gaps)) or self._passes_to_go() > patience

    def seems_done(self) -> bool:
        return not self._stalled and self._expected_gap() <= self._target <= self._tol

    def wants_certificate(self) -> bool:
        return self._stalled or self._exhausted() or self._expected_gap() <= self._target

    def judge(self, bound: float) -> StopReason | None:
        """Return why the lanes that are short of `tol` stop at this bound, or None to go on."""
        self._certificates += 1
        if self._exhausted():
            return "max_passes"
        if bound <= self._goal or self._stalled or self._certificates == _MOST_CERTIFICATES:
            return "stalled"
        # The estimates ran low, so aim them lower by as much.
        shortfall = max(0.7 * self._goal / bound, 0.01)
        self._target = max(self._expected_gap(), self._target / 10) * shortfall
        return None

    def _exhausted(self) -> bool:
        """Say whether one more round could pass the limit."""
        return self.passes + 1 > self._limit

    def _expected_gap(self) -> float:
        """A round's estimate is of the gap as it met each row. By its end that has fallen."""
        gap = self._history[-1][1]
        if len(self._history) < 3:
            return gap
        return gap * min(max(1.5 * gap / self._history[-2][1], 0.05), 1.0)

    def _passes_to_go(self) -> float:
        """Extend the rate of the later half of the rounds."""
        if len(self._history) < _ROUNDS_TO_JUDGE:
            return 0.0
        (then, earlier), (now, gap) = self._history[len(self._history) // 2 - 1], self._history[-1]
        if gap >= earlier:
            return math.inf
        return (now - then) * math.log(gap / self._target) / math.log(earlier / gap)
