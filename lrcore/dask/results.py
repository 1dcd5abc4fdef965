"""The folder that cross-validation on a cluster writes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from lrcore.core.files import atomic_folder
from lrcore.core.types import Floats, Ids, PathLike
from lrcore.dask.dataset import Partition
from lrcore.dask.download import Output, in_order
from lrcore.dask.graph import Parts, Remote, cluster_threads, run
from lrcore.io.prediction_table import PredictionTable, open_table
from lrcore.io.predictions import results_rows, results_table
from lrcore.report.folder import warn_of_leftovers, write_summary
from lrcore.report.records import FoldSummary

__all__ = ["write_results"]

_ROWS_AT_ONCE = 1 << 14
# What a run on one machine may have left in the same folder.
_RESULT_FILE = r"(model|predict|train|test)\d+\.\w+|sweep\.csv|report\.html|\w+\.png"


def write_results(
    result: FoldSummary,
    directory: PathLike,
    partitions: Parts[Partition],
    of_row: Parts[Ids],
    probabilities: Parts[Floats],
) -> None:
    """Write the models and the metrics, and stream the predictions from the workers."""
    table = results_table(result.task)
    thresholds = [fold.threshold for fold in result.folds]
    outputs = (
        run(_predictions, table, thresholds, *map(Remote, futures))
        for futures in zip(partitions.items, of_row.items, probabilities.items, strict=True)
    )
    names = [*(f"predict{index}.txt" for index in range(len(thresholds))), "predict.txt"]
    with atomic_folder(directory) as folder, ExitStack() as files:
        write_summary(result, folder)
        written = {*names, *os.listdir(folder)}
        writers = [files.enter_context(open_table(folder / name, table)) for name in names]
        for download in in_order(outputs, cluster_threads(partitions)):
            for piece in download.pieces():
                for write, rows in zip(writers, piece, strict=True):
                    write(rows)
    warn_of_leftovers(directory, written, _RESULT_FILE)


def _predictions(
    table: PredictionTable,
    thresholds: Sequence[float],
    partition: Partition,
    of_row: Ids,
    chances: Floats,
) -> Output[None]:
    """Give pieces that each hold some rows for each fold's file, and then for that of all."""
    predicted = np.empty_like(of_row)
    for fold, threshold in enumerate(thresholds):
        predicted[of_row == fold] = table.task.decide(chances[of_row == fold], threshold)

    def pieces() -> Iterator[list[bytes]]:
        for first in range(0, len(of_row), _ROWS_AT_ONCE):
            block = np.arange(first, min(first + _ROWS_AT_ONCE, len(of_row)))
            by_file = [*(block[of_row[block] == fold] for fold in range(len(thresholds))), block]
            yield [
                results_rows(table, partition.codes[rows], predicted[rows], chances[rows])
                for rows in by_file
            ]

    return Output(None, pieces())
