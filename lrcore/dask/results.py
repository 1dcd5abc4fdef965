"""The folder that cross-validation on a cluster writes."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from lrcore.core.types import Kept, PathLike
from lrcore.dask.dataset import Dataset
from lrcore.dask.download import Output, in_order
from lrcore.dask.graph import Remote, cluster_threads, run
from lrcore.data.folds import Folds
from lrcore.evaluate.folder import results_folder, write_summary
from lrcore.evaluate.prediction_files import results_pieces, results_table
from lrcore.evaluate.records import FoldSummary
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.predictions import Predictions
from lrcore.train.trainer import FoldFits

__all__ = ["write_results"]


def write_results(
    result: FoldSummary, directory: PathLike, found: FoldFits, data: Dataset, models: bool
) -> None:
    """Write the models and the metrics, and stream the predictions from the workers."""
    table = results_table(result.task, keep=data.keep)
    decisions = [fold.decision for fold in result.folds]
    parts: Any = found.predictions(decisions), found.split.folds, data.kept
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
            for index, rows in download.pieces():
                writers[index](rows)


def _pieces(table: PredictionTable, found: Predictions, folds: Folds, kept: Kept) -> Output[None]:
    """Give pieces that each hold the number of a file, and some of its rows."""
    by_file = [*(np.flatnonzero(folds.held_out(fold)) for fold in range(folds.count)), None]
    return Output(
        None,
        (
            (index, piece)
            for index, rows in enumerate(by_file)
            for piece in results_pieces(table, found, rows, kept)
        ),
    )
