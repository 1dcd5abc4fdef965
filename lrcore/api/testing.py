"""Testing a fitted model on labelled rows, alone or against another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lrcore.api.state import State
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.table import Table
from lrcore.core.types import PathLike
from lrcore.core.wording import listed
from lrcore.data.batches import Positions
from lrcore.data.dataset import Dataset
from lrcore.data.memory import labels_of, unlabelled
from lrcore.data.row_store import RowStore
from lrcore.data.truth import Truth, coded, joined_truth
from lrcore.evaluate.folder import write_measurement
from lrcore.evaluate.records import Measurement
from lrcore.evaluate.scores import warn_of_unpredicted
from lrcore.formats.choose import Paths, path_list
from lrcore.model.model import Model
from lrcore.score.batch import margins
from lrcore.score.predictions import Predictions
from lrcore.score.stream import Scoring
from lrcore.targets.labels import Blame, Labels, blame_row

__all__ = ["ModelTest", "measure_files", "measure_rows"]


class ModelTest(Measurement):
    """The result of a model's `test`."""

    def __init__(self, state: State, read: Callable[[], Dataset], *sides: Predictions):
        super().__init__(state.model, *sides)
        self._read, self._training_texts = read, state.trained and state.trained.texts

    @cached_property
    def data(self) -> Dataset:
        """The rows, which only a report and the count of copies need."""
        return replace(self._read(), codes=self.truth, task=self.predictions.task)

    @cached_property
    def repeated(self) -> int | None:
        """How many rows have just the features of a training text, if that can be known.

        A stored model keeps no record of its rows, so only one fitted in this process can tell.
        """
        known = self._training_texts
        return None if known is None else int(known.copies_in(self.data).sum())

    def plain_values(self) -> dict[str, Any]:
        worked_out = {"data": self.data, "repeated": self.repeated}
        return super().plain_values() | worked_out | {"_read": None, "_training_texts": None}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"repeated": self.repeated}

    def tables(self) -> list[Table]:
        if not self.repeated:
            return super().tables()
        counts = [f"{self.rows:,}", f"{self.repeated:,}"]
        return [*super().tables(), Table(["rows", "copies of training rows"], [counts])]

    def write(self, directory: PathLike) -> None:
        """Write the predictions, metrics, sweep, plots and report into a folder."""
        write_measurement(self, directory, self.data)


def measure_rows(state: State, X: Any, y: Any, against: State | None) -> ModelTest:
    """Test on a Dataset, or on rows in memory with their labels."""
    _require_comparable(state, against)
    labels = labels_of(X, y, state.model.task)
    X = X if hasattr(X, "__len__") or hasattr(X, "shape") else list(X)
    states = [own for own in (state, against) if own]
    sides = [Predictions.of(own.model, margins(own.scorer, X, own.threads)) for own in states]
    n_labels = len(labels.of_row if isinstance(labels, Labels) else labels)
    if len(sides[0].predicted) != n_labels:
        raise InputError(f"there are {len(sides[0].predicted)} rows but {n_labels} labels")
    if not n_labels:
        raise InputError("there are no rows to test on")
    return _measured(state, partial(_rows_in_memory, state.model, X), sides, labels, blame_row)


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
    _require_comparable(state, against)
    scoring = Scoring(state.scorer, sources, labelled=True, **options)
    labels, parts, kept, positions = [], [], [], Positions()
    for batch, rows, own, found in scoring.predictions(state.threads):
        assert own is not None
        labels.append(own)
        parts.append(found)
        kept += [batch.cells.take(rows)] * keep_rows
        positions.add(batch, rows)
    if not any(len(found.predicted) for found in parts):
        raise InputError("there are no rows to read", ", ".join(scoring.inputs.all_paths))
    sides = [Predictions.joined(parts)]
    if against is not None:
        again = Scoring(against.scorer, sources, labelled=True, **options)
        parts = [own.predictions for own in again.predictions(against.threads)]
        if sum(len(found.predicted) for found in parts) != len(sides[0].predicted):
            raise InputError("the two models read different rows in this input; give --format")
        sides.append(Predictions.joined(parts))
    read = partial(RowStore.whole, kept, state.model.schema)
    return _measured(state, read, sides, joined_truth(labels), positions.blame)


def _require_comparable(state: State, against: State | None) -> None:
    task, other = state.model.task, (against or state).model.task
    are_pairs = len(task.classes) == len(other.classes) == 2
    if other.name != task.name and (task.is_multi_label or other.is_multi_label or not are_pairs):
        raise UsageError(f"one model predicts {task.name}, and the other {other.name}")


def _measured(
    state: State,
    read: Callable[[], Dataset],
    sides: list[Predictions],
    labels: Truth,
    blame: Blame,
) -> ModelTest:
    """Put the truth and the models' answers in terms of one set of classes."""
    task, other = sides[0].task, sides[-1].task
    labels = task.label_lists(labels) if isinstance(labels, Labels) else labels
    task = task.widened(other.classes)
    if task.is_binary and len(task.classes) > 2:
        raise UsageError(f"the two models have different classes: {listed(task.classes)}")
    truth, task = coded(task, labels, blame, state.model.min_probability > 0)
    result = ModelTest(state, read, *(side.with_truth(task, truth) for side in sides))
    warn_of_unpredicted(result)
    return result


def _rows_in_memory(model: Model, X: Any) -> Dataset:
    """Pickles of format version 2 name this function."""
    return X.under(model.schema) if isinstance(X, Dataset) else unlabelled(X, model.schema).whole()
