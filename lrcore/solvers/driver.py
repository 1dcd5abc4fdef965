"""The loop that every method runs in: step, measure, decide whether to stop, and report."""

import math
from typing import Protocol

from lrcore.core.fit_report import FitReport
from lrcore.core.progress import progress
from lrcore.solvers.stopping import Measure, Step, StopRule

__all__ = ["Method", "drive"]


class Method(Protocol):
    """The state of one or more numbered models that improve together."""

    name: str
    passes: float

    def step(self) -> Step:
        """Improve the models."""

    def measure(self, certify: bool) -> dict[int, Measure]:
        """Return each model's cost. Without `certify` it may be an estimate, with no bound."""


def drive(method: Method, rule: StopRule) -> dict[int, FitReport]:
    """Step until the rule ends any of the models, and report on those that it ends."""
    step = Step()
    with progress("fitting", unit="step") as bar:
        while True:
            if rule.is_due(step):
                measures = method.measure(rule.needs_certificate)
                if reasons := rule.reasons(measures, step.stop):
                    break
            step = method.step()
            bar.update()
    reports = {}
    for model, reason in reasons.items():
        cost, bound = measures[model]
        ending = "tol" if bound is not None and bound <= rule.tol else reason
        reports[model] = FitReport(method.name, math.ceil(method.passes), cost, bound, ending)
    return reports
