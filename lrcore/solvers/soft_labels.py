"""Soft labels: in place of a code of 0 or 1, the share of a row that is of the second class.

Kernels take each as the nearer class and a *doubt*, the share that is of the other one. They add up
the log loss. The labels' entropy is taken off that, so that a perfect fit costs 0 whatever the
labels, and a share of the cost still says how near a fit is to its optimum.
"""

import numpy as np

from lrcore.core.types import Codes, Floats, Ids

__all__ = ["entropies", "sides"]


def sides(codes: Codes) -> tuple[Ids, Floats | None]:
    """Return each row's nearer class and, if the labels are soft, its doubt."""
    if codes.dtype.kind != "f":
        return np.ascontiguousarray(codes, np.int32), None
    return (codes > 0.5).astype(np.int32), np.minimum(codes, 1 - codes, dtype=np.float64)


def entropies(doubts: Floats) -> Floats:
    """Return the least log loss that each row can have."""
    found: Floats = (doubts - 1) * np.log1p(-doubts) - doubts * np.log(doubts + (doubts == 0))
    return found
