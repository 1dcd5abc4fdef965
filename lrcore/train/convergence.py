"""The warning for a fit that stopped short of its `tol`."""

import warnings
from collections.abc import Sequence

from lrcore.errors import ConvergenceWarning
from lrcore.train.problem import FitReport

__all__ = ["warn_of_stops"]

_CAUSES = {
    "max_passes": "max_passes was reached; raise it, or raise tol or the penalty",
    "rate": "the cost rose, so the rate is too high; lower it, or use the solver auto",
    "stalled": (
        "the cost no longer falls in floating-point arithmetic; "
        "raise tol, or look for values of extreme size"
    ),
    "unbounded": (
        "the weights are unbounded, because some features occur in one class only or separate "
        "the classes; use a penalty above 0"
    ),
}


def warn_of_stops(reports: Sequence[FitReport]) -> None:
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
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
