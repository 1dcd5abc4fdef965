"""The folders that commands write. The files of one appear together or not at all."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.matrix import runs
from lrcore.core.notes import note
from lrcore.core.progress import progress
from lrcore.core.spans import CELLS_AT_ONCE, Spans, joined_rows
from lrcore.core.types import Floats, PathLike
from lrcore.core.wording import listed
from lrcore.data.dataset import Dataset
from lrcore.data.folds import Folds
from lrcore.data.reading import InputRows
from lrcore.evaluate import plots
from lrcore.evaluate.answering import AnswerCurve
from lrcore.evaluate.prediction_files import write_predictions
from lrcore.evaluate.records import Evaluation, FoldSummary, Measurement, RowResults
from lrcore.evaluate.report.page import measurement_page, report_page
from lrcore.evaluate.scores import Metrics
from lrcore.evaluate.sweep import SWEEP_COLUMNS, Curves, Sweep
from lrcore.model.text_file import write_text_model
from lrcore.storage.inputs import is_input, reading, refuse_inputs
from lrcore.storage.output import atomic_folder
from lrcore.storage.place import Place

__all__ = [
    "check_folder",
    "results_folder",
    "write_answered",
    "write_folds",
    "write_measurement",
    "write_results",
    "write_summary",
    "write_sweeps",
]

_FOLD_FILE = r"(train|test)\d+\.(txt|csv|tsv|jsonl)"
_TEST_FILE = (
    r"predict\.txt|metrics\.json|report\.html|(sweep|answered)\.csv"
    r"|(threshold|precision_recall|targets|answered)\.png"
)
_CV_FILE = rf"{_TEST_FILE}|(model|predict)\d+\.txt|(penalty|learning_curve)\.png"
_FILES = {"cv": _CV_FILE, "test": _TEST_FILE, "split": _FOLD_FILE}
# As text, a weight takes about 20 bytes.
_MOST_WEIGHTS = 1_000_000


def check_folder(directory: PathLike, *commands: str) -> None:
    """Refuse, before any work, a folder in which an input has the name of these commands' files."""
    for file in _named_as(directory, commands):
        refuse_inputs(file)


def _named_as(directory: PathLike, commands: Sequence[str]) -> dict[Place, str]:
    folder, pattern = Place.of(directory), "|".join(_FILES[command] for command in commands)
    return {folder / name: name for name in sorted(folder.entries()) if re.fullmatch(pattern, name)}


@contextmanager
def results_folder(
    directory: PathLike, command: str, inputs: Sequence[str | None] = ()
) -> Iterator[Path]:
    """Yield a folder for a command's files, and then point out others that could pass for them."""
    with reading(inputs):
        with atomic_folder(directory, command) as folder:
            yield folder
            written = Place.of(folder).entries()
        alike = _named_as(directory, [command]).items()
        if left := [name for file, name in alike if name not in written and not is_input(file)]:
            note(f"{directory} also holds {listed(left, 4)}, which this run did not write", True)


def write_results(
    result: Evaluation,
    directory: PathLike,
    data: Dataset,
    fold_rows: tuple[InputRows, Folds] | None = None,
    models: bool = False,
) -> None:
    """Write everything that cross-validation found, and the fold files if given the rows."""
    with results_folder(directory, "cv", data.sources) as folder:
        if fold_rows is not None:
            _write_folds(*fold_rows, folder)
        write_summary(result, folder, models)
        found = result.every_row
        for index, fold in enumerate(result.folds):
            write_predictions(folder / f"predict{index}.txt", found, fold.rows, data.kept)
        write_predictions(folder / "predict.txt", found, kept=data.kept)
        _write_plots(result, result.pooled, plots.fold_sweeps(result), folder)
        (folder / "report.html").write_bytes(report_page(result, data).encode(errors="replace"))


def write_measurement(result: Measurement, directory: PathLike, data: Dataset) -> None:
    """Write the predictions, metrics, sweep and report of a model's test."""
    with results_folder(directory, "test", [*data.sources, result.fitted.file]) as folder:
        write_predictions(folder / "predict.txt", result.predictions)
        _write_json(result.to_dict(), folder)
        _write_plots(result, result, (), folder)
        (folder / "report.html").write_bytes(
            measurement_page(result, data).encode(errors="replace")
        )


def write_sweeps(curves: Curves, directory: PathLike) -> None:
    """Write sweep.csv and its two plots."""
    with atomic_folder(directory, "sweep") as folder:
        _write_sweeps(curves, (), folder)


def write_answered(curve: AnswerCurve, directory: PathLike) -> None:
    """Write answered.csv and its plot."""
    with atomic_folder(directory, "sweep") as folder:
        _write_answered(curve, None, folder)


def write_folds(input_rows: InputRows, folds: Folds, directory: PathLike) -> None:
    """Write each fold's training and test rows, as the input spelt them."""
    with results_folder(directory, "split") as folder:
        _write_folds(input_rows, folds, folder)


def write_sweep_table(sweeps: Sequence[Sweep], file: BinaryIO) -> None:
    """Write sweep.csv. Several sweeps are told apart by a first column."""
    by_class = len(sweeps) > 1
    file.write(b"class," * by_class + ",".join(SWEEP_COLUMNS).encode() + b"\n")
    for curve in sweeps:
        label = Spans(*_lines.escape(Spans.of([str(curve.label)]), _lines.Escape.CSV, None)).row(0)
        columns = [getattr(curve, name) for name in SWEEP_COLUMNS]
        _write_numbers(columns, file, (label + b",") * by_class)


def write_summary(result: FoldSummary, folder: Path, models: bool) -> None:
    """Write what needs no rows: the metrics, the curves' plots, and the `models` even if large."""
    if models or result.task.width == 1 or _n_weights(result) <= _MOST_WEIGHTS:
        with progress("writing models", len(result.folds), "model") as bar:
            for index, fold in enumerate(result.folds):
                with open(folder / f"model{index}.txt", "wb") as file:
                    write_text_model(fold.fitted, file)
                bar.update()
    else:
        note("the folds' models are left out, as they are large; --write-models writes them")
    _write_json(result.to_dict(), folder)
    if result.penalty_curve is not None:
        _write_picture(partial(plots.plot_penalty, result.penalty_curve), folder / "penalty.png")
    if result.learning_curve is not None:
        _write_picture(
            partial(plots.plot_learning_curve, result.learning_curve), folder / "learning_curve.png"
        )


def _n_weights(result: FoldSummary) -> int:
    """Go by the first fold, so that the others' models need not be built."""
    return len(result.folds) * result.folds[0].fitted.weights.stored.size


def _write_plots(
    result: RowResults, metrics: Metrics, folds: Sequence[Sweep], folder: Path
) -> None:
    if result.predictions.task.is_number:
        _write_picture(partial(plots.plot_claims, result.predictions), folder / "targets.png")
    else:
        _write_sweeps(result.curves, folds, folder)
    if result.may_decline:
        _write_answered(result.answer_curve(), metrics, folder)


def _write_answered(curve: AnswerCurve, metrics: Metrics | None, folder: Path) -> None:
    with open(folder / "answered.csv", "wb") as file:
        file.write(",".join(curve.columns).encode() + b"\n")
        _write_numbers(list(curve.columns.values()), file)
    _write_picture(partial(plots.plot_answered, curve, metrics), folder / "answered.png")


def _write_numbers(columns: Sequence[Floats], file: BinaryIO, start: bytes = b"") -> None:
    for rows in runs(len(columns[0]), len(columns), CELLS_AT_ONCE):
        file.write(joined_rows([Spans.of_numbers(own[rows]) for own in columns], b",", start))


def _write_sweeps(curves: Curves, folds: Sequence[Sweep], folder: Path) -> None:
    with open(folder / "sweep.csv", "wb") as file:
        write_sweep_table(curves.every, file)
    _write_picture(partial(plots.plot_threshold, curves), folder / "threshold.png")
    draw = partial(plots.plot_precision_recall, curves, folds)
    _write_picture(draw, folder / "precision_recall.png")


def _write_picture(draw: Callable[[Any], object], path: Path) -> None:
    path.write_bytes(plots.render(draw, "png").data)


def _write_json(figures: dict[str, Any], folder: Path) -> None:
    (folder / "metrics.json").write_bytes(json.dumps(figures, indent=2).encode() + b"\n")


def _write_folds(input_rows: InputRows, folds: Folds, folder: Path) -> None:
    header, rows, suffix = input_rows
    if len(rows) != len(folds.of_row):
        raise InputError("the input changed while it was being read; run the command again")
    for index in range(folds.count):
        for name, wanted in (("train", folds.training(index)), ("test", folds.held_out(index))):
            with open(folder / f"{name}{index}{suffix}", "wb") as file:
                file.write(header)
                file.writelines(compress(rows, wanted.tolist()))
