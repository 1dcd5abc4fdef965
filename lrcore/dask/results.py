"""The folder that cross-validation on a cluster writes."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from lrcore.core.types import PathLike
from lrcore.dask.download import Output, in_order
from lrcore.dask.graph import Remote, cluster_threads, run
from lrcore.data.folds import Folds
from lrcore.evaluate.folder import results_folder, write_summary
from lrcore.evaluate.prediction_files import results_rows, results_table
from lrcore.evaluate.records import FoldSummary
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.predictions import Predictions
from lrcore.train.trainer import FoldFits

__all__ = ["write_results"]

_ROWS_AT_ONCE = 1 << 14


def write_results(result: FoldSummary, directory: PathLike, found: FoldFits, models: bool) -> None:
    """Write the models and the metrics, and stream the predictions from the workers."""
    table = results_table(result.task)
    decisions = [(fold.threshold, fold.min_probability) for fold in result.folds]
    parts: Any = found.predictions(decisions), found.split.folds
    outputs = (
        run(_pieces, table, *map(Remote, futures))
        for futures in zip(*(part.items for part in parts), strict=True)
    )
    names = [*(f"predict{index}.txt" for index in range(len(decisions))), "predict.txt"]
    sources = found.rows.header.sources
    with results_folder(directory, "cv", sources) as folder, ExitStack() as files:
        write_summary(result, folder, models)
        writers = [files.enter_context(open_table(folder / name, table)) for name in names]
        for download in in_order(outputs, cluster_threads(parts[0])):
            for piece in download.pieces():
                for write, rows in zip(writers, piece, strict=True):
                    write(rows)


def _pieces(table: PredictionTable, found: Predictions, folds: Folds) -> Output[None]:
    """Give pieces that each hold some rows for each fold's file, and then for that of all."""
    of_row = folds.of_row

    def pieces() -> Iterator[list[bytes]]:
        for first in range(0, len(of_row), _ROWS_AT_ONCE):
            block = first + np.flatnonzero(of_row[first : first + _ROWS_AT_ONCE] >= 0)
            by_file = [*(block[of_row[block] == fold] for fold in range(folds.count)), block]
            yield [results_rows(table, found.take(rows)) for rows in by_file]

    return Output(None, pieces())
