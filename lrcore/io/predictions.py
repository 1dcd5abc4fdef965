"""Prediction files: writing cross-validation's, and reading back any that lrcore writes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.joining import blocks
from lrcore.core.labels import find_class, label_key, listed, match_labels, shown
from lrcore.core.notes import note
from lrcore.core.spans import Spans
from lrcore.core.task import OneOfMany, Task, TwoClasses, one_label_task
from lrcore.core.types import Codes, Floats, Ids, Label, Mask, PathLike
from lrcore.io.classes import classify, order_classes
from lrcore.io.formats.cells import Cells, open_cells
from lrcore.io.formats.choose import Paths, path_list
from lrcore.io.formats.headers import name_key
from lrcore.io.places import Places, Spellings
from lrcore.io.prediction_table import OWN_NAMES, PredictionTable, open_table, style_of
from lrcore.io.source import Source

__all__ = ["Predictions", "read_predictions", "results_rows", "results_table", "write_predictions"]

_MOST_COLUMNS = 200
_TRUTH = ("truth", "label", "ytrue", "actual")
_PREDICTED = ("predicted", "prediction", "ypred")
_SCORE = ("probability", "margin", "prob", "score")
_NO_TRUTH = (
    "these predictions have no truth column; run `lrcore predict` on labelled data with "
    "--labelled, or for a table with --label COLUMN"
)
_OPPOSITES = [("-1", "+1"), ("neg", "pos"), ("negative", "positive"), ("false", "true")]


def results_table(task: Task) -> PredictionTable:
    """Return the columns of cross-validation's predictions: enough for `sweep`, within reason."""
    wants_all = not isinstance(task, TwoClasses) and len(task.classes) <= _MOST_COLUMNS
    return PredictionTable("tsv", task, truth=True, all_classes=wants_all)


def results_rows(table: PredictionTable, truth: Codes, predicted: Codes, chances: Floats) -> Any:
    """Return some rows of such a table, from all of their probabilities."""
    if isinstance(table.task, OneOfMany) and not table.all_classes:
        chances = chances.max(axis=1, keepdims=True)
    return table.rows([], truth, predicted, chances)


def write_predictions(
    path: PathLike, task: Task, truth: Codes, predicted: Codes, probabilities: Floats
) -> None:
    """Write the truth, the prediction and the probabilities of each row."""
    table = replace(results_table(task), style=style_of(path))
    with open_table(path, table) as write:
        for rows in blocks(len(truth), task.width):
            write(results_rows(table, truth[rows], predicted[rows], probabilities[rows]))


class Predictions(NamedTuple):
    classes: tuple[Label, ...]
    truth: Ids
    predicted: Ids
    probabilities: Floats | None
    """(n_rows, width), or None for several classes with only the predicted one's probability."""
    skipped: int
    """The rows that are NA, or whose truth is."""

    @property
    def task(self) -> Task:
        return one_label_task(self.classes)


def read_predictions(
    paths: Paths,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    encoding: str | None = None,
) -> Predictions:
    """Read and join files of labelled predictions."""
    rows = _Rows()
    for path in path_list(paths):
        with Source(path, encoding) as source:
            rows.read(source)
    if not rows.scores:
        found = f"all {rows.skipped:,} rows are NA" if rows.skipped else "there are no predictions"
        raise InputError(found, ", ".join(path_list(paths)))
    return rows.finish(positive, None if classes is None else list(classes))


class _Columns(NamedTuple):
    """Where a file has what, by index."""

    truth: int
    predicted: int
    scores: list[int]
    classes: list[str]
    """The class of each of `scores`, or nothing if there is just one."""
    margins: bool


def _find_columns(source: Source, names: list[str], has_header: bool) -> _Columns:
    # Kept columns come first and can have any name, so the last match is ours.
    place = {name_key(name): index for index, name in enumerate(names) if has_header}
    predicted = next((place[key] for key in _PREDICTED if key in place), None)
    if predicted is None:
        if len(names) == 3:
            return _Columns(0, 1, [2], [], False)
        expected = (
            "expected the columns truth, predicted and probability, as `lrcore predict` writes"
        )
        raise InputError(_NO_TRUTH if len(names) == 2 else expected, source.name)
    after = names[predicted + 1 :]
    per_class = len(after) > 1 and not set(OWN_NAMES) & set(after)
    others = names[:predicted] if per_class else names
    place = {name_key(name): index for index, name in enumerate(others)}
    truth = next((place[key] for key in _TRUTH if key in place), None)
    if truth is None:
        raise InputError(_NO_TRUTH, source.name)
    if per_class:
        margins = all(name.startswith("margin_") for name in after)
        prefixed = margins or all(name.startswith("p_") for name in after)
        classes = [name.partition("_")[2] if prefixed else name for name in after]
        return _Columns(truth, predicted, [*range(predicted + 1, len(names))], classes, margins)
    score = next((key for key in _SCORE if key in place), None)
    if score is None:
        raise InputError(f"there is no probability among {listed(names)}", source.name)
    return _Columns(truth, predicted, [place[score]], [], score == "margin")


@dataclass
class _Rows:
    """The usable rows of the files read so far."""

    truth: Spellings = field(default_factory=Spellings)
    predicted: Spellings = field(default_factory=Spellings)
    scores: list[Floats] = field(default_factory=list)
    places: Places = field(default_factory=Places)
    score_classes: list[str] | None = None
    skipped: int = 0

    def read(self, source: Source) -> None:
        known = {*_TRUTH, *_PREDICTED, *OWN_NAMES}
        table = open_cells(source, lambda cell: name_key(cell) in known)
        if not table.names:
            return
        columns = _find_columns(source, table.names, table.has_header)
        if self.score_classes not in (None, columns.classes):
            raise InputError("this file has other columns than the one before", source.name)
        self.score_classes = columns.classes
        for cells in table.read([columns.truth, columns.predicted, *columns.scores]):
            self._add(source, columns, cells)

    def _add(self, source: Source, columns: _Columns, cells: Cells) -> None:
        truth, predicted, *numbers = cells.columns
        scored = ~_among(numbers[0], ("", "NA"))
        # NA is a label like any other, if the model has such a class.
        known = [*columns.classes, *self.predicted.spellings]
        is_class = "NA" in known or _among(predicted.take(scored), ("NA",)).any()
        rows = np.flatnonzero(scored & ~_among(truth, ("",) if is_class else ("", "NA")))
        self.skipped += truth.n_rows - len(rows)
        if not len(rows):
            return
        lines = cells.lines[rows]
        scores = np.column_stack([_floats(column.take(rows)) for column in numbers])
        valid = np.isfinite(scores) if columns.margins else (scores >= 0) & (scores <= 1)
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            value = shown(numbers[column].row(rows[row]).decode())
            reason = f"{value} is not a probability from 0 to 1"
            if np.isfinite(scores[row, column]):
                reason += "; if these are margins, run `lrcore predict` without --margins"
            raise InputError(reason, source.name, int(lines[row]))
        task = one_label_task(columns.classes or (0, 1))
        self.scores.append(task.probabilities(scores) if columns.margins else scores)
        self.truth.add(truth.take(rows))
        self.predicted.add(predicted.take(rows))
        self.places.add(source.name, lines)

    def finish(self, positive: Label | None, classes: list[Label] | None) -> Predictions:
        scores = np.concatenate(self.scores)
        score_classes = [_unescaped(name) for name in self.score_classes or []]
        allowed = classes or self._classes(score_classes, positive)
        truth, ordered = self._codes(self.truth, allowed)
        predicted, _ = self._codes(self.predicted, ordered)
        if len(ordered) > 2:
            order_classes(ordered, positive)  # refuses a positive class
            if not score_classes and classes is None:
                self._refuse_stray_truth(truth, predicted, scores, ordered)
            order = match_labels(ordered, score_classes)
            probabilities = scores[:, order] if score_classes and order.min() >= 0 else None
            return Predictions(ordered, truth, predicted, probabilities, self.skipped)
        if score_classes:
            meant, chances = find_class(score_classes[-1], ordered) or 0, scores[:, -1:]
        else:
            meant, chances = _scored_class(predicted, scores, ordered, positive)
        wanted = order_classes(ordered, ordered[meant] if positive is None else positive)
        if wanted != ordered:
            truth, predicted = 1 - truth, 1 - predicted
        if wanted[1] != ordered[meant]:
            chances = scores[:, :1] if score_classes else 1 - chances
        return Predictions(wanted, truth, predicted, chances, self.skipped)

    def _refuse_stray_truth(
        self, truth: Ids, predicted: Ids, scores: Floats, classes: Sequence[Label]
    ) -> None:
        """The likeliest of k classes has at least 1 / k. Less is from a two-class model."""
        used = np.unique(predicted)
        if len(used) == 2 and scores.min() < 0.5 / len(classes):
            row = int(np.argmin(np.isin(truth, used)))
            raise self.places.blame(
                row,
                f"the label {shown(classes[truth[row]])} is not one of the model's two classes, "
                f"{listed([classes[code] for code in used])}; correct or remove this row",
            )

    def _codes(
        self, labels: Spellings, classes: Sequence[Label] | None
    ) -> tuple[Ids, tuple[Label, ...]]:
        spellings = [_unescaped(spelling) for spelling in labels.spellings]
        return classify(labels.of_row(), spellings, None, classes, self.places.blame)

    def _classes(self, score_classes: list[str], positive: Label | None) -> list[Label]:
        """Return the classes that the files name or use, and at least two."""
        if score_classes:
            return list(score_classes)
        found: list[Label] = [*self._codes(self.truth, None)[1]]
        others = [_unescaped(each).strip() for each in self.predicted.spellings if each.strip()]
        for label in others:
            if find_class(label, found) is None:
                found.append(label)
        if len(found) == 1:
            is_new = positive is not None and find_class(positive, found) is None
            found.append(positive if positive is not None and is_new else _opposite(found[0]))
        return found


def _scored_class(
    predicted: Ids, scores: Floats, classes: Sequence[Label], positive: Label | None
) -> tuple[int, Floats]:
    """Return which of two classes a lone column of probabilities is about, and the column.

    A file does not say, but the class is the one that is predicted where they are high.
    """
    of_first, of_second = scores[predicted == 0], scores[predicted == 1]
    if not len(of_first) or not len(of_second):
        only = int(predicted[0])
        if scores.min() > 0.5 or scores.max() <= 0.5:
            return (only if scores.min() > 0.5 else 1 - only), scores
        if positive is None:
            note(
                f"every row is predicted {shown(classes[only])}, so the probabilities are taken "
                f"to be those of {shown(classes[1])}; if they are not, give --positive",
                is_warning=True,
            )
        return int(positive is None or find_class(positive, classes) != 0), scores
    mixed = of_first.max() > of_second.min() and of_second.max() > of_first.min()
    if mixed and scores.min() >= 0.5:  # each is that of the predicted class, whichever it is
        return 1, np.where(predicted[:, None] == 1, scores, 1 - scores)
    return int(of_second.mean() >= of_first.mean()), scores


def _opposite(label: Label) -> str:
    for pair in _OPPOSITES:
        keys = [label_key(each) for each in pair]
        if label_key(label) in keys:
            return pair[1 - keys.index(label_key(label))]
    return f"not {label}"


def _among(cells: Spans, texts: Sequence[str]) -> Mask:
    short = np.flatnonzero(cells.ends - cells.starts <= 4)
    codes, distinct = cells.take(short).distinct()
    found = np.zeros(cells.n_rows, np.bool_)
    found[short] = np.array([text.strip() in texts for text in distinct], np.bool_)[codes]
    return found


def _floats(cells: Spans) -> Floats:
    return np.fromiter(map(_float, cells.to_bytes()), np.float64, cells.n_rows)


def _float(cell: bytes) -> float:
    try:
        return float(cell.replace(b",", b"."))  # between 0 and 1, a comma can mean nothing else
    except ValueError:
        return np.nan


def _unescaped(label: str) -> str:
    """Undo what keeps a label from being a formula in CSV, and from breaking a line in TSV."""
    unguarded = re.sub(r"^'(?=[=@+-])", "", label)
    return re.sub(r"\\([\\tnr])", lambda m: "\\\t\n\r"["\\tnr".index(m[1])], unguarded)
