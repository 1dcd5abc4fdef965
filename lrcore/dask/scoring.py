"""Files in, predictions out. Workers read and score the files, and the client only writes."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from lrcore.api.estimator import LogisticRegression, state_of
from lrcore.core.errors import InputError
from lrcore.core.notes import Note, held_notes, note
from lrcore.core.progress import progress
from lrcore.core.types import PathLike
from lrcore.dask.download import Download, Output, in_order
from lrcore.dask.graph import Remote, broadcast, cluster_threads, run
from lrcore.dask.reading import on_shared_storage
from lrcore.formats.choose import Inputs, Paths
from lrcore.formats.output_columns import style_of
from lrcore.score.expect import check_coverage
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.stream import ScoreSummary, Scoring

__all__ = ["score_file"]


@dataclass(frozen=True)
class _Scored:
    """How the scoring of one file went."""

    table: PredictionTable
    rows: int
    skipped: int
    first_fault: InputError | None
    notes: list[Note]


def score_file(
    model: LogisticRegression, source: Paths = None, output: PathLike | None = None, **options: Any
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
    rows = skipped = 0
    with (
        progress("scoring", len(files), "file") as bar,
        open_table(output, first.head.table) as write,
    ):
        for download in chain([first], downloads):
            scored = download.head
            for message, is_warning in scored.notes:
                if is_warning or download is first:
                    note(message, is_warning)
            if scored.first_fault and not skipped:
                logging.getLogger("lrcore").info("first skipped row: %s", scored.first_fault)
            for piece in download.pieces():
                write(piece)
            rows, skipped = rows + scored.rows, skipped + scored.skipped
            bar.update()
    return ScoreSummary(rows, skipped)


def _downloads(scoring: Remote[Scoring], files: list[Inputs]) -> Iterator[Download[_Scored]]:
    """Yield the scores of the files that have rows, all with the columns of the first."""
    outputs = (run(_score, scoring, file, None) for file in files)
    table = None
    for file, download in zip(files, in_order(outputs, cluster_threads()), strict=True):
        if not download.head.rows and (table or file is not files[-1]):
            continue
        table = table or download.head.table
        yield (
            download
            if download.head.table == table
            else Download(run(_score, scoring, file, table))
        )


def _score(whole: Scoring, file: Inputs, table: PredictionTable | None) -> Output[_Scored]:
    scoring = copy(whole)
    scoring.inputs = file
    with held_notes() as notes, closing(scoring.jobs()) as jobs:
        table, tasks = scoring.start(jobs, table)
        blocks = [task() for task in tasks]
        rows, skipped = sum(block.rows for block in blocks), sum(block.skipped for block in blocks)
        check_coverage(file, rows - skipped, sum(block.informed for block in blocks))
    first_fault = next((block.first_fault for block in blocks if block.first_fault), None)
    pieces = (piece for block in blocks for piece in block.pieces)
    return Output(_Scored(table, rows, skipped, first_fault, notes), pieces)
