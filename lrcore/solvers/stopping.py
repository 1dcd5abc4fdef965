"""When to measure a fit, and when to end it. The rules never read a clock, so fits repeat."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from lrcore.core.fit_report import StopReason
from lrcore.solvers.choice import NEAR, Conditioning, patience
from lrcore.solvers.problem import SolverOptions

__all__ = ["EQUAL_COSTS", "BoundRule", "FallRule", "GapRule", "Measure", "Step", "StopRule"]

Reasons = dict[int, StopReason]

EQUAL_COSTS = 1e-14
"""The Newton methods take costs that differ by less than this share to be equal."""


class Step(NamedTuple):
    """What a method learnt in one step."""

    stop: StopReason | None = None
    """Why it can take no other."""
    gaps: Sequence[float] = ()
    """A dual method's estimate of each model's relative gap. It proves nothing."""
    work: float = 1.0


class Measure(NamedTuple):
    """A model's cost, and the most that (cost - optimum) / cost can be."""

    cost: float
    bound: float | None = None

    @classmethod
    def above(cls, floor: float, cost: float) -> "Measure":
        """Allow for the rounding of both sums. No cost is negative, so 1 is always a bound."""
        rounding = 1e-12
        gap = 1 - floor / cost + rounding if cost > 0 else math.nan
        return cls(cost, min(max(gap, rounding), 1.0) if math.isfinite(gap) else 1.0)


class StopRule(ABC):
    """By default a fit is measured and certified before every step."""

    needs_certificate = True

    def __init__(self, tol: float):
        self.tol = tol

    def is_due(self, step: Step) -> bool:
        """Note the latest step, and say whether to measure the models now."""
        return True

    @abstractmethod
    def reasons(self, measures: dict[int, Measure], stop: StopReason | None) -> Reasons:
        """Return the models that end here, each with its reason unless its bound meets `tol`."""


class FallRule(StopRule):
    """For gradient descent: a model ends when a step lowers its cost by no more than `tol`."""

    # A cost that rises by less than this share has only been rounded differently.
    _ROUNDING = 1e-12

    def __init__(self, tol: float):
        super().__init__(tol)
        self._previous: dict[int, Measure] = {}

    def reasons(self, measures: dict[int, Measure], stop: StopReason | None) -> Reasons:
        reasons: Reasons = {}
        for model, (cost, _) in measures.items():
            previous = self._previous[model].cost if self._previous else math.inf
            if not cost <= previous * (1 + self._ROUNDING) or cost == math.inf:
                reasons[model] = "rate"
            elif previous - cost <= self.tol:
                reasons[model] = "tol"
            elif stop:
                reasons[model] = stop
        # When a model ends, the others are measured again before their next step.
        if not reasons:
            self._previous = measures
        return reasons


class BoundRule(StopRule):
    """For the Newton methods: a model ends at `tol`, or when neither cost nor bound improves."""

    _MOST_IDLE_STEPS = 5

    def __init__(self, tol: float):
        super().__init__(tol)
        self._cost = self._bound = math.inf
        self._idle = 0

    def reasons(self, measures: dict[int, Measure], stop: StopReason | None) -> Reasons:
        cost, bound = measures[0]
        self._idle += 1
        if cost < self._cost * (1 - EQUAL_COSTS):
            self._cost, self._idle = cost, 0
        if bound is not None and bound < 0.9 * self._bound:
            self._bound, self._idle = bound, 0
        if stop or self._idle > self._MOST_IDLE_STEPS or (bound is not None and bound <= self.tol):
            return {0: stop or "stalled"}
        return {}


class _Tuning(NamedTuple):
    """How a dual method's estimates foretell its certificate."""

    first_steps: int
    """A rate needs more steps than this."""
    rate_factor: float
    """A step's estimate is of the gap as it met each row. By its end that has fallen, by about
    this factor times the ratio of the last two estimates."""
    least_rate: float
    largest_cut: float
    """An estimate that is more than this many times under its target is not believed."""
    most_certificates: int


_TWO_CLASSES = _Tuning(2, rate_factor=1.5, least_rate=0.05, largest_cut=10, most_certificates=5)
_SOFTMAX = _Tuning(1, rate_factor=1.0, least_rate=0.2, largest_cut=math.inf, most_certificates=6)


class GapRule(StopRule):
    """For the dual methods, whose steps estimate the gap at no cost.

    The models are certified when the slowest is expected to pass. They end together, as "stalled"
    if they are short of `tol` and would need more work to reach it than Newton's method would.
    """

    # The steps are in float32, and can close the gap no further than this.
    _SMALLEST_GAP = 1e-9
    # What pruning leaves out costs about this much, so further steps would gain nothing.
    _SMALLEST_PRUNED_GAP = 2e-2
    # A certificate that falls short costs more than a step does, so estimates aim this far under.
    _MARGIN = 0.7
    # The first steps say little about the rate of the later ones.
    _STEPS_TO_JUDGE = 8

    def __init__(self, options: SolverOptions, rows: Conditioning, certify: bool, pruned: bool):
        super().__init__(options.tol)
        two_classes = rows.n_classes == 2
        self._tuning = _TWO_CLASSES if two_classes else _SOFTMAX
        self._patience = patience(rows, pruned)
        self._goal = max(self.tol, self._SMALLEST_PRUNED_GAP if pruned else self._SMALLEST_GAP)
        with_margin = two_classes or (certify and not pruned)
        self._aim = self._target = self._goal * (self._MARGIN if with_margin else 1)
        # Newton's method finishes a two-class model best from its certificate.
        self._certify = certify or (two_classes and self._aim > self.tol)
        # A model is pruned as it is certified, and cannot go on after that.
        self._certificates_left = 1 if pruned else self._tuning.most_certificates
        self._short_reason: StopReason = options.pruned_reason if pruned else "stalled"
        self._work = 0.0
        self._history: list[tuple[float, float]] = []
        self._stalled = False

    def is_due(self, step: Step) -> bool:
        if not step.gaps:
            return False
        self._work += step.work
        self._history.append((self._work, max(step.gaps)))
        # A pass in lanes costs about two plain ones, and Newton would take each model alone.
        unfinished = sum(gap > self._target for gap in step.gaps)
        affordable = self._patience * max(unfinished / 2, 1)
        self._stalled = not math.isfinite(sum(step.gaps)) or self._work_to_go() > affordable
        on_target = self._expected_gap() <= self._target
        self.needs_certificate = self._certify or self._stalled or not on_target
        return on_target or self._stalled or step.stop is not None

    def reasons(self, measures: dict[int, Measure], stop: StopReason | None) -> Reasons:
        short = stop or self._short_reason
        if measures[0].bound is None:
            return dict.fromkeys(measures, "tol" if self._aim <= self.tol else short)
        bound = max(measure.bound or 1.0 for measure in measures.values())
        self._certificates_left -= 1
        if self._stalled and bound > NEAR:
            return dict.fromkeys(measures, stop or "stalled")
        if stop or self._stalled or bound <= self._goal or not self._certificates_left:
            return dict.fromkeys(measures, short)
        # The estimates ran low, so aim them lower by as much.
        believed = max(self._expected_gap(), self._target / self._tuning.largest_cut)
        self._target = believed * max(self._aim / bound, 0.01)
        return {}

    def _expected_gap(self) -> float:
        tuning, gap = self._tuning, self._history[-1][1]
        if len(self._history) <= tuning.first_steps or not self._history[-2][1] > 0:
            return gap
        rate = tuning.rate_factor * gap / self._history[-2][1]
        return gap * min(max(rate, tuning.least_rate), 1.0)

    def _work_to_go(self) -> float:
        """Extend the rate of the later half of the steps."""
        now, gap = self._history[-1]
        if len(self._history) < self._STEPS_TO_JUDGE or gap <= self._target:
            return 0.0
        then, earlier = self._history[(len(self._history) - self._tuning.first_steps) // 2]
        if gap >= earlier or not self._target > 0:
            return math.inf
        return (now - then) * math.log(gap / self._target) / math.log(earlier / gap)
