"""The one loop that scores files: a batch at a time, on threads, with bad rows skipped or refused.

The calling thread only reads. Workers parse and score the batches, and do with the margins whatever
the caller asks, such as formatting them.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Mask, Offsets
from lrcore.formats.base import Batch, Job
from lrcore.score.batch import runs_of
from lrcore.score.scorer import Scorer

__all__ = [
    "MarginRun",
    "RowCounts",
    "batch_margins",
    "each_batch",
    "scored_batches",
    "skips_faults",
]

Result = TypeVar("Result")

_TOO_LARGE = "this row's values are too large to score"


class MarginRun(NamedTuple):
    """Some rows of a batch. With thousands of classes they are few, so that the margins fit."""

    rows: slice
    margins: Floats
    unscored: Mask
    """The comments and the bad rows, whose margins are 0."""


@dataclass
class RowCounts:
    """What has been scored so far."""

    skips: bool
    """Whether a bad row is counted, and not an error."""
    rows: int = 0
    skipped: int = 0
    first_fault: InputError | None = None
    informed: bool = False
    """Whether any row had a feature that the model knows."""

    def add(self, batch: Batch) -> None:
        if batch.faults and self.first_fault is None:
            self.first_fault = batch.error(*min(batch.faults.items()))
            if not self.skips:
                raise self.first_fault
        self.rows += batch.cells.n_rows
        self.skipped += len(batch.faults)


def skips_faults(on_error: str) -> bool:
    if on_error not in ("stop", "skip"):
        raise UsageError(f'on_error must be "stop" or "skip", not {on_error!r}')
    return on_error == "skip"


def each_batch(
    jobs: Iterable[Job],
    use: Callable[[Batch], Result],
    counts: RowCounts,
    threads: int,
    is_live: bool = False,
) -> Generator[Result, None, None]:
    """Yield, in order, what `use` makes of each batch. It may add to the batch's faults.

    If the input `is_live`, as a pipe is, no result waits for the next batch to come.
    """

    def work(job: Job) -> tuple[Batch, Result]:
        batch = job()
        return batch, use(batch)

    with Workers(threads) as workers:
        for batch, result in (workers.relay if is_live else workers.stream)(work, jobs):
            counts.add(batch)
            del batch  # its buffer can serve the next one
            yield result


def scored_batches(
    scorer: Scorer,
    jobs: Iterable[Job],
    use: Callable[[Batch, Iterator[MarginRun]], Result],
    counts: RowCounts,
    threads: int,
    is_live: bool = False,
) -> Generator[Result, None, None]:
    """Do as `each_batch` does, but give `use` the batch's runs too. There is at least one."""
    return each_batch(
        jobs, lambda batch: use(batch, _runs(scorer, batch, counts)), counts, threads, is_live
    )


def batch_margins(scorer: Scorer, batch: Batch, cells: Cells, rows: slice | Offsets) -> Floats:
    """Score some rows of a batch. Those that cannot be are NaN, and join the batch's faults."""
    margins = scorer.margins(cells.take(rows), skip=True)
    if (is_bad := np.isnan(margins[:, 0])).any():
        failed = np.arange(cells.n_rows)[rows][is_bad & ~batch.is_comment()[rows]]
        batch.add_faults({row: _reason(scorer, cells, row) for row in failed[:1].tolist()})
        batch.add_faults(dict.fromkeys(failed.tolist(), ""))  # only the first is ever told
    return margins


def _runs(scorer: Scorer, batch: Batch, counts: RowCounts) -> Iterator[MarginRun]:
    unscored = batch.is_comment().copy()
    unscored[list(batch.faults)] = True
    for rows in runs_of(scorer.model, batch.cells.n_rows):
        margins = batch_margins(scorer, batch, batch.cells, rows)
        unscored[rows] |= np.isnan(margins[:, 0])
        if not counts.informed and (margins != scorer.model.bias)[~unscored[rows]].any():
            counts.informed = True
        margins[unscored[rows]] = 0.0
        yield MarginRun(rows, margins, unscored[rows])


def _reason(scorer: Scorer, cells: Cells, row: int) -> str:
    try:
        scorer.margins(cells.take(slice(row, row + 1)))
    except RowError as error:
        return error.reason
    return _TOO_LARGE
