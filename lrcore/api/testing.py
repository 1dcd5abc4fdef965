"""Testing a fitted model on labelled rows, alone or against another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrcore.api.state import State
from lrcore.core.cached import cached_property
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.notes import note
from lrcore.core.progress import progress
from lrcore.core.table import Table
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Codes, Floats, Keys, Label, PathLike
from lrcore.core.values import is_missing, label_key
from lrcore.core.wording import listed, shown
from lrcore.data.batches import Positions, batch_labels
from lrcore.data.dataset import Dataset
from lrcore.data.memory import require_same_order, unlabelled
from lrcore.data.raw_rows import RawRows
from lrcore.evaluate.folder import write_measurement
from lrcore.evaluate.records import Measurement, Outcomes
from lrcore.evaluate.scores import warn_of_unpredicted
from lrcore.formats.base import Batch
from lrcore.formats.choose import Paths, path_list
from lrcore.model.model import Model
from lrcore.schema.builder import MatrixBuilder
from lrcore.score.batch import margins as margins_of
from lrcore.score.stream import Scoring
from lrcore.targets.checks import Blame
from lrcore.targets.labels import Labels
from lrcore.targets.names import match_labels
from lrcore.targets.task import DECLINED, OneOfMany, SeveralLabels, Task, TwoClasses

__all__ = [
    "ModelTest",
    "labels_of",
    "measure_files",
    "measure_rows",
    "scored_batches",
    "true_codes",
]


class ModelTest(Measurement):
    """The result of `LogisticRegression.test`."""

    _data: Callable[[], Dataset]
    _training_texts: Keys | None = None

    @cached_property
    def repeated(self) -> int | None:
        """How many rows have just the features of a training text, if that can be known.

        A stored model keeps no record of its rows, so only one fitted in this process can tell.
        """
        from lrcore.data.copies import Copies
        from lrcore.data.rows import Rows

        if self._training_texts is None:
            return None
        (keys,) = Copies(Rows.of(self._data()), 1).exact.gather()
        return int(np.count_nonzero(np.isin(keys[keys > 0], self._training_texts)))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"repeated": self.repeated}

    def _tables(self) -> list[Table]:
        counts = [[f"{self.rows:,}", f"{self.repeated:,}"]] if self.repeated else []
        copies = [Table(["rows", "copies of training rows"], counts)] if counts else []
        return [*super()._tables(), *copies]

    def write(self, directory: PathLike) -> None:
        """Write the predictions, metrics, sweep, plots and report into a folder."""
        write_measurement(self, directory, self._data())


def measure_rows(state: State, X: Any, y: Any, against: State | None) -> ModelTest:
    """Test on a Dataset, or on rows in memory with their labels."""
    labels = labels_of(X, y, state.model.classes)
    X = X if hasattr(X, "__len__") or hasattr(X, "shape") else list(X)
    sides = [(own.model, margins_of(own.scorer, X, own.threads)) for own in (state, against) if own]
    if len(sides[0][1]) != len(labels.of_row):
        raise InputError(f"there are {len(sides[0][1])} rows but {len(labels.of_row)} labels")
    result = _measured(sides, labels, lambda row, reason: RowError(reason, row))
    result._data = partial(_rows_in_memory, state.model, X)
    result._training_texts = state.trained.texts if state.trained else None
    return result


def labels_of(X: Any, y: Any, classes: Sequence[Label]) -> Labels:
    """Return the labels of a Dataset, or else `y`. A matrix's columns are `classes`, in order."""
    if isinstance(X, Dataset) == (y is not None):
        raise UsageError("give a Dataset from lrcore.read alone, or rows with their labels y")
    if y is None and isinstance(X.task, SeveralLabels):
        return Labels.of_mask(X.codes, X.classes)
    if y is None:
        return Labels(X.codes, list(X.classes)).take(slice(None))
    require_same_order(X, y=y)
    labels = Labels.of(y)
    if labels.columns != tuple(range(len(classes))):
        return labels
    return labels._replace(spellings=[tuple(classes[i] for i in own) for own in labels.spellings])


def measure_files(
    state: State,
    sources: Paths,
    against: State | None = None,
    keep_rows: bool = False,
    **options: Any,
) -> ModelTest:
    """Test on files, which each model reads as `score_file` would. `write` needs `keep_rows`."""
    if against is not None and "-" in path_list(sources):
        raise UsageError("--against needs input that can be read twice; save it to a file first")
    first = _read(state, sources, keep_rows, options)
    sides = [(state.model, first.margins)]
    if against is not None:
        sides.append((against.model, _read(against, sources, False, options).margins))
        if len(sides[1][1]) != len(first.margins):
            raise InputError("the two models read different rows in this input; give --format")
    result = _measured(sides, first.labels, first.blame)
    result._data = partial(_rows_of_files, state.model, first.rows)
    return result


class _Read(NamedTuple):
    labels: Labels
    margins: Floats
    rows: list[Cells]
    blame: Blame


def _read(state: State, sources: Paths, keep_rows: bool, options: dict[str, Any]) -> _Read:
    scoring = Scoring(state.scorer, sources, "tsv", labelled=True, **options)
    labels, margins, kept, positions = [], [], [], Positions()
    for own, batch in scored_batches(scoring, state.threads):
        rows = batch.data_rows()
        labels.append(batch_labels(batch).take(rows))
        batch.raise_first_fault()
        margins.append(own[rows])
        kept += [batch.cells.take(rows)] * keep_rows
        positions.add(batch, rows)
    found = Labels.joined(labels)
    if not len(found.of_row):
        raise InputError("there are no rows to read", ", ".join(scoring.inputs.all_paths))
    if not scoring.inputs.paths:
        sides = match_labels(found.spellings, ("-1", "+1"))
        found = found._replace(spellings=[state.model.classes[side] for side in sides])
    return _Read(found, np.concatenate(margins), kept, positions.blame)


def scored_batches(scoring: Scoring, threads: int | None) -> Iterator[tuple[Floats, Batch]]:
    """Yield each block's margins and its rows."""
    with (
        progress("scoring", scoring.inputs.size(), "B") as bar,
        closing(scoring.jobs(bar.update)) as jobs,
        Workers(thread_count(threads)) as workers,
    ):
        yield from workers.stream(scoring.whole_batch, jobs)


def _measured(sides: list[tuple[Model, Floats]], labels: Labels, blame: Blame) -> ModelTest:
    """Put the truth and the models' answers in terms of one set of classes."""
    model = sides[0][0]
    task = model.task
    for other, _ in sides[1:]:
        if type(other.task) is not type(task):
            raise UsageError(f"one model predicts {task.name}, and the other {other.task.name}")
        task = _widened(task, other.classes)
        if isinstance(task, TwoClasses) and len(task.classes) > 2:
            raise UsageError(f"the two models have different classes: {listed(task.classes)}")
    truth, task = true_codes(task, labels, blame)
    outcomes = [_outcomes(task, truth, *side, strict=len(sides) > 1) for side in sides]
    warn_of_unpredicted(outcomes[0].metrics)
    return ModelTest(model, *outcomes)


def _widened(task: Task, labels: Sequence[Label]) -> Task:
    """Add the labels that are none of the task's classes, after those."""
    unknown = np.flatnonzero(match_labels(labels, task.classes) < 0).tolist()
    added = {label_key(labels[index]): labels[index] for index in unknown}
    return replace(task, classes=(*task.classes, *added.values()))


def true_codes(task: Task, labels: Labels, blame: Blame) -> tuple[Codes, Task]:
    """Return the true codes. Of many classes, one that the model lacks is simply never right."""

    def error(spelling: int, reason: str) -> InputError:
        return blame(int(np.argmax(labels.of_row == spelling)), reason)

    if isinstance(task, SeveralLabels):
        lists = labels.split(task.classes).spellings
    else:
        lists = [own if isinstance(own, tuple) else (own,) for own in labels.spellings]
        for index, own in enumerate(lists):
            if len(own) > 1:
                raise error(index, "this row has several labels, but the model predicts one class")
            if not own or is_missing(own[0]) or not str(own[0]).strip():
                raise error(index, "this row has no label; give it one, or remove it")
    items = [label for own in lists for label in own]
    wide = _widened(task, items)
    if unknown := wide.classes[len(task.classes) :]:
        if isinstance(task, TwoClasses):
            reason = f"the label {shown(unknown[0])} is not one of the model's two classes"
            raise error(items.index(unknown[0]), f"{reason}, {listed(task.classes)}")
        if (match_labels(items, task.classes) < 0).all():
            reason = f"no label, such as {shown(unknown[0])}, is one of the model's classes"
            raise error(0, f"{reason}, {listed(task.classes, 4)}; check the model and --label")
        message = f"the model does not know these labels, so it misses them: {listed(unknown)}"
        note(message, is_warning=True)
    codes = match_labels(items, wide.classes)
    if not isinstance(task, SeveralLabels):
        return codes[labels.of_row], wide
    marked = np.zeros((len(lists), wide.width), np.bool_)
    marked[np.repeat(np.arange(len(lists)), list(map(len, lists))), codes] = True
    return marked[labels.of_row], wide


def _outcomes(task: Task, truth: Codes, model: Model, margins: Floats, strict: bool) -> Outcomes:
    chances = model.task.probabilities(margins)
    predicted = model.task.answer(chances, model.threshold, model.min_probability)
    if model.classes != task.classes:
        places = match_labels(model.classes, task.classes)
        chances = _placed(model.task.class_probabilities(margins), places, task)
        chances = chances[:, 1:] if isinstance(task, TwoClasses) else chances
        if isinstance(task, TwoClasses | OneOfMany):
            predicted = np.append(places, DECLINED)[predicted]
        else:
            predicted = _placed(predicted, places, task)
    return Outcomes(task, truth, predicted, chances, np.arange(len(truth)), strict)


def _placed(columns: Codes, places: Codes, task: Task) -> Codes:
    table = np.zeros((len(columns), len(task.classes)), columns.dtype)
    table[:, places] = columns
    return table


def _rows_in_memory(model: Model, X: Any) -> Dataset:
    return X.under(model.schema) if isinstance(X, Dataset) else unlabelled(X, model.schema)


def _rows_of_files(model: Model, parts: list[Cells]) -> Dataset:
    syntax = parts[0].syntax
    builder = MatrixBuilder(model.schema, syntax)
    for cells in parts:
        builder.add(cells)
    texts = RawRows(parts) if syntax == "text" else None
    return Dataset.of(*builder.finish(), schema=model.schema, texts=texts)
