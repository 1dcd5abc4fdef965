"""The folders that `cv`, `sweep` and `split` write. Their files appear together or not at all."""

import json
import re
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lrcore import _lines
from lrcore.core.errors import DataWarning, InputError
from lrcore.core.files import atomic_folder, refuse_inputs
from lrcore.core.joining import blocks, exact_numbers, joined
from lrcore.core.progress import progress
from lrcore.core.spans import Spans
from lrcore.core.types import Ids, PathLike
from lrcore.io.dataset import Dataset
from lrcore.io.predictions import write_predictions
from lrcore.io.read import InputRows
from lrcore.metrics.sweep import Sweep, class_sweeps
from lrcore.model.text_file import write_text_model
from lrcore.report import plots
from lrcore.report.page import report_page
from lrcore.report.records import Evaluation, FoldSummary

__all__ = [
    "check_folder",
    "warn_of_leftovers",
    "write_folds",
    "write_results",
    "write_summary",
    "write_sweep_table",
    "write_sweeps",
]

_FOLD_FILE = r"(train|test)\d+\.(txt|csv|tsv|jsonl)"
_RESULT_FILE = r"(model\d+|predict\d*)\.txt|penalty\.png|sweep\.csv"


def check_folder(directory: PathLike, *, results: bool = False, folds: bool = False) -> None:
    """Refuse, before any work, a folder in which an input has the name of an output."""
    pattern = "|".join([_RESULT_FILE] * results + [_FOLD_FILE] * folds)
    refuse_inputs(path for path in Path(directory).glob("*") if re.fullmatch(pattern, path.name))


def write_results(
    result: Evaluation, directory: PathLike, data: Dataset, input_rows: InputRows | None = None
) -> None:
    """Write everything that cross-validation found, and the fold files if given the rows."""
    sweeps = list(class_sweeps(result.task, result.truth, result.probabilities))
    folds = plots.fold_sweeps(result)
    of_row = _fold_of_row(result)
    with atomic_folder(directory) as folder:
        if input_rows is not None:
            _write_folds(input_rows, of_row, folder)
        _write_summary(result, folder)
        _write_predictions(result, folder)
        _write_sweeps(sweeps, folds, folder)
        page = report_page(result, data, sweeps, folds)
        (folder / "report.html").write_bytes(page.encode(errors="replace"))
        written = _names_in(folder)
    warn_of_leftovers(directory, written, f"{_RESULT_FILE}|{_FOLD_FILE}")


def write_summary(result: FoldSummary, directory: PathLike) -> None:
    """Write the results that need no rows: the models, the metrics and the penalty's plot."""
    with atomic_folder(directory) as folder:
        _write_summary(result, folder)


def write_sweeps(sweeps: Sequence[Sweep], directory: PathLike) -> None:
    """Write sweep.csv and its two plots."""
    with atomic_folder(directory) as folder:
        _write_sweeps(sweeps, (), folder)


def write_folds(input_rows: InputRows, of_row: Ids, directory: PathLike) -> None:
    """Write each fold's training and test rows, as the input spelt them."""
    with atomic_folder(directory) as folder:
        _write_folds(input_rows, of_row, folder)
        written = _names_in(folder)
    warn_of_leftovers(directory, written, _FOLD_FILE)


def write_sweep_table(sweeps: Sequence[Sweep], file: BinaryIO) -> None:
    """Write sweep.csv. Several sweeps are told apart by a first column."""
    by_class = len(sweeps) > 1
    file.write(b"class," * by_class + b"probability,precision,recall,f1\n")
    for curve in sweeps:
        label = Spans(*_lines.escape(Spans.of([str(curve.label)]), _lines.Escape.CSV, None)).row(0)
        columns = (curve.probability, curve.precision, curve.recall, curve.f1)
        for rows in blocks(len(curve.probability), len(columns)):
            numbers = [exact_numbers(column[rows]) for column in columns]
            file.write(joined(numbers, b",", start=(label + b",") * by_class))


def _write_summary(result: FoldSummary, folder: Path) -> None:
    with progress("writing models", len(result.folds), "model") as bar:
        for index, fold in enumerate(result.folds):
            with open(folder / f"model{index}.txt", "wb") as file:
                write_text_model(fold._model, file)
            bar.update()
    (folder / "metrics.json").write_bytes(json.dumps(result.to_dict(), indent=2).encode() + b"\n")
    if result.penalty_curve is not None:
        picture = plots.render(partial(plots.plot_penalty, result.penalty_curve), "png")
        (folder / "penalty.png").write_bytes(picture.data)


def _write_predictions(result: Evaluation, folder: Path) -> None:
    columns = (result.truth, result.predicted, result.probabilities)
    for index, fold in enumerate(result.folds):
        own = (column[fold.rows] for column in columns)
        write_predictions(folder / f"predict{index}.txt", result.task, *own)
    write_predictions(folder / "predict.txt", result.task, *columns)


def _write_sweeps(sweeps: Sequence[Sweep], folds: Sequence[Sweep], folder: Path) -> None:
    with open(folder / "sweep.csv", "wb") as file:
        write_sweep_table(sweeps, file)
    drawings = {
        "threshold.png": partial(plots.plot_threshold, sweeps),
        "precision_recall.png": partial(plots.plot_precision_recall, sweeps, folds),
    }
    for name, draw in drawings.items():
        (folder / name).write_bytes(plots.render(draw, "png").data)


def _write_folds(input_rows: InputRows, of_row: Ids, folder: Path) -> None:
    header, rows, suffix = input_rows
    if len(rows) != len(of_row):
        raise InputError("the input changed while it was being read; run the command again")
    for index in range(int(of_row.max()) + 1):
        for name, wanted in (("train", of_row != index), ("test", of_row == index)):
            with open(folder / f"{name}{index}{suffix}", "wb") as file:
                file.write(header)
                file.writelines(compress(rows, wanted.tolist()))


def _fold_of_row(result: Evaluation) -> Ids:
    of_row = np.empty(len(result.truth), np.int32)
    for index, fold in enumerate(result.folds):
        of_row[fold.rows] = index
    return of_row


def _names_in(folder: PathLike) -> set[str]:
    return {path.name for path in Path(folder).iterdir()}


def warn_of_leftovers(directory: PathLike, written: set[str], pattern: str) -> None:
    """Point out files that could pass for this run's. They are the user's, so they stay."""
    left = sorted(name for name in _names_in(directory) - written if re.fullmatch(pattern, name))
    if left:
        names = ", ".join(left[:4]) + (f" and {len(left) - 4} more" if len(left) > 4 else "")
        message = f"{directory} also holds files that this run did not write: {names}"
        warnings.warn(message, DataWarning, stacklevel=3)
