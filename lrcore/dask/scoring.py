"""Files in, predictions out. Workers read and score the files, and the client only writes."""

import logging
import os
from collections.abc import Iterator
from copy import copy
from itertools import chain
from typing import Any, NamedTuple

from lrcore.api.base import Estimator, state_of
from lrcore.core.notes import Note, held_notes, note
from lrcore.core.progress import progress
from lrcore.core.types import PathLike
from lrcore.dask.download import Download, Output, in_order
from lrcore.dask.graph import Remote, broadcast, cluster_threads, run
from lrcore.dask.reading import on_shared_storage
from lrcore.formats.choose import Inputs, Paths
from lrcore.formats.output_columns import style_of
from lrcore.score.drift import Drift
from lrcore.score.expect import check_coverage
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.stream import ScoreCounts, ScoreSummary, Scoring

__all__ = ["score_file"]


class _FileReport(NamedTuple):
    """How the scoring of one file went."""

    table: PredictionTable
    counts: ScoreCounts
    notes: list[Note]


def score_file(
    model: Estimator, source: Paths = None, output: PathLike | None = None, **options: Any
) -> ScoreSummary:
    """Write what `model.score_file` does with the same arguments, byte for byte.

    Each file is scored by one worker, so they must all find it under the same path. `output`, or
    standard output, is the client's.
    """
    output = None if output is None or os.fspath(output) == "-" else output
    scoring = Scoring(state_of(model).scorer, source, style_of(output), **options)
    with scoring.guarding(output):
        files = on_shared_storage(scoring.inputs).apart(scoring.request, scoring.detect)

    downloads = _downloads(broadcast(scoring), files)
    first = next(downloads)
    rows, skipped, drift = 0, 0, Drift()
    with (
        progress("scoring", len(files), "file") as bar,
        open_table(output, first.head.table) as write,
    ):
        for download in chain([first], downloads):
            _, counts, notes = download.head
            for message, is_warning in notes:
                if is_warning or download is first:
                    note(message, is_warning)
            if counts.first_fault and not skipped:
                logging.getLogger("lrcore").info("first skipped row: %s", counts.first_fault)
            for piece in download.pieces():
                write(piece)
            rows, skipped = rows + counts.rows, skipped + counts.skipped
            drift.add(counts.drift)
            bar.update()
    scoring.tell_of_drift(drift)
    return ScoreSummary(rows, skipped)


def _downloads(scoring: Remote[Scoring], files: list[Inputs]) -> Iterator[Download[_FileReport]]:
    """Yield the scores of the files that have rows, all with the columns of the first."""
    outputs = (run(_score, scoring, file, None) for file in files)
    table = None
    for file, download in zip(files, in_order(outputs, cluster_threads()), strict=True):
        if not download.head.counts.rows and (table or file is not files[-1]):
            continue
        table = table or download.head.table
        yield (
            download
            if download.head.table == table
            else Download(run(_score, scoring, file, table))
        )


def _score(whole: Scoring, file: Inputs, table: PredictionTable | None) -> Output[_FileReport]:
    scoring = copy(whole)
    scoring.inputs = file
    counts = ScoreCounts(scoring.request.skip_faults)
    with held_notes() as notes, scoring.formatted(counts, 1, table=table) as (table, blocks):
        pieces = list(chain.from_iterable(blocks))
        check_coverage(file, counts)
    return Output(_FileReport(table, counts, notes), pieces)
