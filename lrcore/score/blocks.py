"""Scoring the rows of one block of a file, where some may be bad."""

import numpy as np

from lrcore.core.errors import InputError, RowError
from lrcore.core.types import Floats
from lrcore.formats.base import Batch
from lrcore.score.scorer import Scorer

__all__ = ["block_margins", "first_fault"]


def block_margins(scorer: Scorer, batch: Batch, part: slice) -> Floats:
    """Score some rows, with NaN for comments and bad rows. The bad ones join the faults."""
    margins = scorer.margins(batch.cells.take(part), skip=True)
    if len(unscored := np.flatnonzero(np.isnan(margins[:, 0]))):
        batch.add_faults(dict.fromkeys((part.start + unscored).tolist(), ""))
    margins[[row - part.start for row in batch.faults if part.start <= row < part.stop]] = np.nan
    if batch.comments is not None:
        margins[batch.comments[part]] = np.nan
    return margins


def first_fault(scorer: Scorer, batch: Batch) -> InputError | None:
    """Return the error of the first bad row. If the scorer skipped that row, ask it why."""
    if not batch.faults:
        return None
    row = min(batch.faults)
    if reason := batch.faults[row]:
        return batch.error(row, reason)
    try:
        scorer.margins(batch.cells.take(slice(row, row + 1)))
    except RowError as error:
        return batch.error(row, error.reason)
    return batch.error(row, "this row's values are too large to score")
