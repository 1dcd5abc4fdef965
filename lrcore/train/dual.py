"""Dual coordinate descent: when it applies, when to ask for a certificate, when to give up."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lrcore._types import Floats
from lrcore.train.dual_lanes import Certificate, Rows, State
from lrcore.train.problem import FitReport, Problem, SolverOptions, StopReason

__all__ = ["DualFit", "fit_dual", "suits_dual"]

# The steps are in float32. They cannot be relied on for a smaller gap, or for numbers further from 1.
SMALLEST_GAP = 1e-9
LARGEST_SCALE = 1e12
# A row's stiffness is its weight times its squared length, over the penalty. One step moves its
# margin by up to this much, so beyond this rounding alone would move it visibly.
LARGEST_STIFFNESS = 1e6
# Until every row has had this many visits, its curvature says little about its importance.
FULL_ROUNDS = 2
# Give up when the measured rate promises more passes than this. Newton's method needs fewer.
PATIENCE = 60
# What a certificate's own float64 sums may be off by, relative to the cost.
ROUNDING = 1e-12


class DualFit(NamedTuple):
    """A model in the compact matrix's terms. Newton's method should continue a "stalled" one."""

    parameters: Floats
    report: FitReport
    margins: Floats


def suits_dual(rows: Rows, problem: Problem) -> bool:
    """Say whether the dual of a problem exists and is within reach of float32."""
    if problem.l1 or not problem.penalty > 0:
        return False
    lightest, heaviest = rows.class_weights(problem.row_weights)
    largest = heaviest / problem.penalty
    return (
        lightest / problem.penalty > 1 / LARGEST_SCALE
        and largest < LARGEST_SCALE
        and rows.largest_square < LARGEST_SCALE
        and largest * rows.largest_square < LARGEST_STIFFNESS
    )


def fit_dual(
    rows: Rows, problems: Sequence[Problem], options: SolverOptions, on_pass: Callable[[], object]
) -> list[DualFit]:
    """Fit up to 16 problems together. All run until the slowest is done."""
    with np.errstate(all="ignore"):
        state = State(rows, problems, options.bias)
        course = _Course(options)
        if any(problem.start is not None for problem in problems):
            state.resume([p.start and rows.matrix.parameters(p.start) for p in problems])
            course.passes += 2
        while True:
            while not course.wants_certificate():
                estimate = state.round(every_row=course.rounds < FULL_ROUNDS)
                course.record(estimate.passes, float(estimate.gaps.max()))
                on_pass()
            certificate = state.certify()
            bounds = _bounds(certificate)
            if reason := course.judge(float(bounds.max())):
                break
    return [
        DualFit(
            state.parameters(lane, certificate),
            FitReport(
                "dual",
                math.ceil(course.passes),
                float(certificate.costs[lane]),
                float(bounds[lane]),
                "tol" if bounds[lane] <= options.tol else reason,
            ),
            certificate.margins[lane, :, None],
        )
        for lane in range(len(problems))
    ]


def _bounds(certificate: Certificate) -> Floats:
    """Return each lane's relative duality gap. No cost is negative, so 1 is always a bound."""
    gaps = 1 - certificate.floors / certificate.costs + ROUNDING
    return np.where(np.isfinite(gaps), np.clip(gaps, ROUNDING, 1.0), 1.0)


class _Course:
    """The progress of the slowest lane, in passes and never in time, so that fits repeat."""

    MOST_CERTIFICATES = 4

    def __init__(self, options: SolverOptions):
        self.passes = 0.0
        self._limit = math.inf if options.max_passes is None else options.max_passes
        self._goal = max(options.tol, SMALLEST_GAP)
        self._target = self._goal
        self._history: list[tuple[float, float]] = []
        self._certificates = 0
        self._certified_at = 0
        self._stalled = False

    @property
    def rounds(self) -> int:
        return len(self._history)

    def record(self, passes: float, gap: float) -> None:
        self.passes += passes
        self._history.append((self.passes, gap))
        self._stalled = not math.isfinite(gap) or self._passes_to_go() > PATIENCE

    def wants_certificate(self) -> bool:
        if self.rounds == self._certified_at:
            return False
        return self._stalled or self._exhausted() or self._expected_gap() <= self._target

    def judge(self, bound: float) -> StopReason | None:
        """Return why to stop with this certified bound, or None to go on."""
        self.passes += 1
        self._certificates += 1
        self._certified_at = self.rounds
        if self._exhausted():
            return "max_passes"
        if bound <= self._goal or self._stalled or self._certificates == self.MOST_CERTIFICATES:
            return "stalled"
        self._target = self._expected_gap() * max(0.7 * self._goal / bound, 0.01)
        return None

    def _exhausted(self) -> bool:
        # One more round and its certificate would pass the limit.
        return self.passes + 2 > self._limit

    def _expected_gap(self) -> float:
        """A round's estimate is of the gap as it met each row. By its end that has fallen."""
        gap = self._history[-1][1]
        if self.rounds <= FULL_ROUNDS:
            return gap
        return gap * math.sqrt(min(gap / self._history[-2][1], 1.0))

    def _passes_to_go(self) -> float:
        """Extend the rate of the later half of the rounds. The first few say nothing about it."""
        if self.rounds < 8:
            return 0.0
        (then, earlier), (now, gap) = self._history[self.rounds // 2 - 1], self._history[-1]
        if gap >= earlier:
            return math.inf
        return (now - then) * math.log(gap / self._target) / math.log(earlier / gap)
