"""A quick refusal for the solvers that keep a weight for every feature and class."""

import os

from lrcore.core.errors import UsageError
from lrcore.solvers.problem import SolverOptions

__all__ = ["require_room"]

# How many float64 tables of features x classes a solver holds at once, at the least.
_TABLES = {"auto": 10, "gd": 4}


def require_room(
    n_features: int, n_rows: int, n_classes: int, options: SolverOptions, n_models: int = 1
) -> None:
    """Raise UsageError if Newton's method, L1 or gd would need more memory than there is."""
    tables = _TABLES[options.solver] + n_models - 1
    needed = 8 * n_classes * (tables * n_features + n_rows)
    if needed > (memory := _memory()):
        raise UsageError(
            f"{n_classes:,} classes and {n_features:,} features need {needed / 1e9:,.0f} GB with "
            f"these settings, and this machine has {memory / 1e9:,.0f} GB; raise min_count, or "
            "fit on one machine with the default solver and penalty and no l1, which keeps only "
            "the weights that matter"
        )


def _memory() -> float:
    """Return the machine's memory in bytes. Windows refuses a large allocation by itself."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
