"""How a fit ended, and the warning for one that stopped short of its `tol`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lrcore.core.errors import ConvergenceWarning
from lrcore.core.pickling import Pickled

__all__ = ["FitReport", "StopReason", "summed_report", "warn_of_stops"]

StopReason = Literal["tol", "max_passes", "stalled", "unbounded", "rate", "sparse", "too_large"]

# The reasons to warn of. A "sparse" fit stopped where the default recipe means it to.
_CAUSES = {
    "max_passes": "max_passes was reached; raise it, or raise tol or the penalty",
    "rate": "the cost rose, so the rate is too high; lower it, or use the solver auto",
    "too_large": (
        "there are too many classes and features to keep every weight, so only those that matter "
        "were kept; raise min_count to keep fewer features"
    ),
    "stalled": (
        "the cost no longer falls in floating-point arithmetic; "
        "raise tol, or look for values of extreme size"
    ),
    "unbounded": (
        "the weights are unbounded, because some features occur in one class only or separate "
        "the classes; use a penalty above 0"
    ),
}


@dataclass(frozen=True)
class FitReport(Pickled):
    """How a fit ended.

    `bound` is an upper bound on (cost - optimum) / cost, or None where there is none: without a
    penalty, and for gradient descent. `passes` counts the trips through the matrix that improved
    the model, and not those that only measured it.
    """

    solver: str
    passes: int
    cost: float
    bound: float | None
    reason: StopReason


def summed_report(reports: Sequence[FitReport]) -> FitReport:
    """Report the fits of several labels as one.

    Costs and gaps add up. The slowest label gives the passes, and any early stop the reason.
    """
    cost = sum(report.cost for report in reports)
    gaps = [report.bound * report.cost for report in reports if report.bound is not None]
    bound = None if len(gaps) < len(reports) else sum(gaps) / cost if cost else 0.0
    slowest = max(reports, key=lambda r: (r.reason in _CAUSES, r.reason != "tol", r.passes))
    return replace(slowest, cost=cost, bound=bound)


def warn_of_stops(
    reports: Sequence[FitReport], category: type[Warning] = ConvergenceWarning
) -> None:
    """Warn once for each cause, however many of the fits it stopped."""
    for reason, cause in _CAUSES.items():
        stopped = [report for report in reports if report.reason == reason]
        if not stopped:
            continue
        which = "the fit" if len(reports) == 1 else f"{len(stopped)} of {len(reports)} fits"
        bounds = [report.bound for report in stopped if report.bound is not None]
        distance = f", at most {max(bounds):.1e} from the optimum" if bounds else ""
        passes = max(report.passes for report in stopped)
        message = f"{which} stopped at pass {passes:,}{distance}: {cause}"
        warnings.warn(message, category, stacklevel=3)
