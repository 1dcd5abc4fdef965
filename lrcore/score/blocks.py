"""Scoring the rows of one block of a file, where some may be bad."""

import numpy as np

from lrcore.core.errors import InputError, RowError
from lrcore.core.types import Floats
from lrcore.formats.base import Batch
from lrcore.score.scorer import Scorer

__all__ = ["block_margins", "first_fault"]


def block_margins(scorer: Scorer, batch: Batch, part: slice, syntax: str) -> Floats:
    """Score some rows, with NaN for comments and bad rows. The bad ones join the faults."""
    margins = scorer.margins(batch.rows.take(part), syntax, skip=True)
    for row in np.flatnonzero(np.isnan(margins[:, 0])).tolist():
        batch.faults.setdefault(part.start + row, "")
    margins[[row - part.start for row in batch.faults if part.start <= row < part.stop]] = np.nan
    if batch.comments is not None:
        margins[batch.comments[part]] = np.nan
    return margins


def first_fault(scorer: Scorer, batch: Batch, syntax: str) -> InputError | None:
    """Return the error of the first bad row. If the scorer skipped that row, ask it why."""
    if not batch.faults:
        return None
    row = min(batch.faults)
    if reason := batch.faults[row]:
        return batch.error(row, reason)
    try:
        scorer.margins(batch.rows.take(slice(row, row + 1)), syntax)
    except RowError as error:
        return batch.error(row, error.reason)
    return batch.error(row, "this row's values are too large to score")
