"""The solvers' large tables: where they lie in memory, and whether they fit."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lrcore.core.budget import available_memory
from lrcore.core.errors import UsageError

__all__ = ["aligned_zeros", "require_memory"]

Number = TypeVar("Number", bound=np.number[Any])

_CACHE_LINE = 64
# How many float64 tables of features x classes a solver holds at once, at the least.
_TABLES = {"auto": 10, "gd": 4}


def aligned_zeros(n_rows: int, width: int, dtype: type[Number]) -> NDArray[Number]:
    """Return a table that starts on a cache line, so that its rows span as few as they can."""
    spare = np.zeros(n_rows * width + _CACHE_LINE, dtype)
    skip = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[skip : skip + n_rows * width].reshape(n_rows, width)


def require_memory(
    n_features: int, n_rows: int, n_classes: int, solver: str, n_models: int = 1
) -> None:
    """Raise UsageError if Newton's method, L1 or gd would need more memory than there is."""
    tables = _TABLES[solver] + n_models - 1
    needed = 8 * n_classes * (tables * n_features + n_rows)
    if needed > (memory := available_memory()):
        raise UsageError(
            f"{n_classes:,} classes and {n_features:,} features need {needed / 1e9:,.0f} GB with "
            f"these settings, and there are {memory / 1e9:,.0f} GB; raise min_count, or "
            "fit on one machine with the default solver and penalty and no l1, which keeps only "
            "the weights that matter"
        )
