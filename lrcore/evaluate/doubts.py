"""Which of the rows that a model is unsure of a person should label next."""

import numpy as np

from lrcore.core.matrix import Matrix
from lrcore.core.types import Offsets

__all__ = ["worth_labelling"]

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 20, 2**23


def worth_labelling(rows: Matrix, labelled: Matrix, count: int, too_alike: float) -> Offsets:
    """Choose up to `count` of the rows, which come least sure first, and return them best first.

    Doubt alone picks short, odd rows that teach little. So a row is also worth more for each
    feature that is common among the rows but rare among the labelled ones and those chosen before.
    No chosen row has a cosine of `too_alike` or more with any of these.
    """
    present, sizes = rows.presence(), np.diff(rows.indptr)
    rows, labelled = rows.scaled(unit_rows=True), labelled.scaled(unit_rows=True)
    reach = np.sqrt(np.maximum(_rows_with(present) - 1, 0))
    seen = _rows_with(labelled)
    doubt = np.linspace(1, 0, rows.n_rows, endpoint=False) ** 3 / np.sqrt(np.maximum(sizes, 1))
    is_open, step = sizes > 0, _ROWS_AT_ONCE
    longest_step = max(_PAIRS_AT_ONCE // max(rows.n_rows, labelled.n_rows), 1)
    chosen: list[int] = []
    while len(chosen) < count and is_open.any():
        worth = doubt * present.times((reach / (1 + seen))[:, np.newaxis])[:, 0]
        best = np.flatnonzero(is_open)[np.argsort(-worth[is_open], kind="stable")]
        best = best[: min(step, longest_step)]
        columns = rows.take(best).transposed()
        is_known = labelled.times(columns).max(axis=0) >= too_alike
        new = []
        for row, known, cosines in zip(best.tolist(), is_known, rows.times(columns).T, strict=True):
            if is_open[row]:
                is_open &= cosines < too_alike
                is_open[row] = False
                new += [row] * (not known)
        seen += _rows_with(present.take(new))
        chosen += new
        step = _ROWS_AT_ONCE if new else 2 * step
    return np.array(chosen[:count], np.int64)


def _rows_with(matrix: Matrix) -> Offsets:
    """Count the rows that have each feature."""
    return np.bincount(matrix.indices, minlength=matrix.n_features)
