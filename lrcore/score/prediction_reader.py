"""Reading back the labelled predictions that lrcore writes, also after a spreadsheet saved them."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Ids, Label, Mask, Offsets
from lrcore.core.values import label_key, name_key
from lrcore.core.wording import listed, shown
from lrcore.data.batches import Positions
from lrcore.formats.cells import CellBatch, open_cells
from lrcore.formats.choose import Paths, path_list
from lrcore.formats.output_columns import style_of
from lrcore.formats.source import Source
from lrcore.score.prediction_table import OWN_NAMES
from lrcore.targets.classes import classify, ordered_task
from lrcore.targets.labels import Labels
from lrcore.targets.names import find_class, match_labels
from lrcore.targets.task import DECLINED, SeveralLabels, Task, one_label_task

__all__ = ["Predictions", "read_predictions"]

_TRUTH = ("truth", "label", "ytrue", "actual")
_PREDICTED = ("predicted", "prediction", "ypred")
_SCORE = ("probability", "margin", "prob", "score")
_NO_TRUTH = (
    "these predictions have no truth column; run `lrcore predict` on labelled data with "
    "--labelled, or for a table with --label COLUMN"
)
_OPPOSITES = [("-1", "+1"), ("neg", "pos"), ("negative", "positive"), ("false", "true")]


class Predictions(NamedTuple):
    task: Task
    truth: Codes
    predicted: Codes
    """DECLINED where a row has a probability but no label."""
    probabilities: Floats | None
    """(n_rows, width), or None if the file has only the probabilities of what was predicted."""
    skipped: int
    """The rows that are NA, or whose truth is."""

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.task.classes


def read_predictions(
    paths: Paths,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    encoding: str | None = None,
    multi_label: bool = False,
) -> Predictions:
    """Read and join files of labelled predictions."""
    rows, paths, bounds = _Rows(multi_label or None), path_list(paths), [0]
    for path in paths:
        with Source(path, encoding) as source:
            rows.read(source)
        bounds.append(sum(len(part.of_row) for part in rows.truth))
    if not bounds[-1]:
        reason = f"all {rows.skipped:,} rows are NA" if rows.skipped else "there are no predictions"
        raise InputError(reason, ", ".join(paths))
    found = rows.finish(positive, None if classes is None else list(classes))
    if len(paths) > 1:
        _require_other_rows(paths, [found.truth[start:end] for start, end in pairwise(bounds)])
        note(f"pooled the rows of {len(paths)} files into one figure: {listed(paths, 5)}")
    return found


def _require_other_rows(paths: Sequence[str], truths: Sequence[Codes]) -> None:
    """Refuse to pool two models' predictions for the same rows."""
    seen: dict[bytes, str] = {}
    for path, truth in zip(paths, truths, strict=True):
        if truth.tobytes() in seen and _is_irregular(truth):
            raise InputError(
                f"this file has the true labels of {seen[truth.tobytes()]} in the same order, "
                "so pooling would count each row twice; measure the files one at a time, or "
                "compare the models with `lrcore test --against`",
                path,
            )
        seen[truth.tobytes()] = path


def _is_irregular(truth: Codes) -> bool:
    """Folds have the same labels too if they are short, sorted by class, or in turns of classes."""
    kinds, codes = np.unique(truth, axis=0, return_inverse=True)
    is_sorted = np.count_nonzero(codes[1:] != codes[:-1]) < len(kinds)
    takes_turns = np.array_equal(codes[len(kinds) :], codes[: -len(kinds)])
    return len(truth) >= 30 and not is_sorted and not takes_turns


class _Columns(NamedTuple):
    """Where a file has what, by index."""

    truth: int
    predicted: int
    scores: list[int]
    classes: list[str]
    """The class of each of `scores`, or nothing if there is just one."""
    margins: bool


def _find_columns(source: Source, names: list[str], has_header: bool) -> _Columns:
    names = _without_prefix(names) if has_header else names
    # Kept columns come first and can have any name, so the last match is ours.
    place = {name_key(name): index for index, name in enumerate(names) if has_header}
    predicted = next((place[key] for key in _PREDICTED if key in place), None)
    if predicted is None:
        # With --top, further pairs of a label and its probability follow the first.
        if len(names) == 3 or (len(names) % 2 and len(names) > 3 and not has_header):
            return _Columns(0, 1, [2], [], False)
        expected = (
            "expected the columns truth, predicted and probability, as `lrcore predict` writes"
        )
        raise InputError(
            _NO_TRUTH if len(names) == 2 or (not has_header and len(names) > 2) else expected,
            source.name,
        )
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


def _without_prefix(names: list[str]) -> list[str]:
    """Undo --prefix. It starts the name of the last column of predictions, and all after it."""
    for index in reversed(range(len(names) - 1)):
        prefix = names[index].removesuffix("predicted")
        is_ours = prefix not in (names[index], "p_", "margin_")
        if is_ours and all(name.startswith(prefix) for name in names[index:]):
            first = index - (index > 0 and names[index - 1] == f"{prefix}truth")
            return names[:first] + [name.removeprefix(prefix) for name in names[first:]]
    return names


@dataclass
class _Rows:
    """The usable rows of the files read so far."""

    are_lists: bool | None
    """Whether a row has several labels. Unless the user says so, the first rows decide."""
    truth: list[Labels] = field(default_factory=list)
    predicted: list[Labels] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    positions: Positions = field(default_factory=Positions)
    score_classes: list[str] | None = None
    skipped: int = 0
    has_class_na: bool = False

    def read(self, source: Source) -> None:
        known = {*_TRUTH, *_PREDICTED, *OWN_NAMES}
        table = open_cells(
            source, lambda cell: name_key(cell) in known or cell.endswith("predicted")
        )
        if not table.names:
            return
        columns = _find_columns(source, table.names, table.has_header)
        unescaped = partial(_unescaped, style_of(source.path))
        columns = columns._replace(classes=list(map(unescaped, columns.classes)))
        if self.score_classes not in (None, columns.classes):
            raise InputError("this file has other columns than the one before", source.name)
        self.score_classes = columns.classes
        for cells in table.read([columns.truth, columns.predicted, *columns.scores]):
            if self.are_lists is None and len(cells.lines):
                self.are_lists = _has_lists(cells, columns.classes)
            self._add(source, columns, cells)

    def _add(self, source: Source, columns: _Columns, cells: CellBatch) -> None:
        truth, predicted, *numbers = cells.columns
        is_empty = np.logical_and.reduce([_among(column, ("",)) for column in cells.columns[:3]])
        if self.are_lists:
            usable = ~_among(numbers[0], ("", "NA") if columns.classes else ("NA",))
            if _starts_with_bracket(predicted).any():  # an empty list is [], so this is a null
                usable &= ~_among(predicted, ("",))
        else:
            usable = ~_among(numbers[0], ("", "NA"))
            # NA is a label like any other, if the model has such a class.
            used = (_among(column.take(usable), ("NA",)).any() for column in (truth, predicted))
            self.has_class_na |= "NA" in columns.classes or all(used)
            usable &= ~_among(truth, ("",) if self.has_class_na else ("", "NA"))
        self.skipped += int(np.count_nonzero(~usable & ~is_empty))
        rows = np.flatnonzero(usable)
        if not len(rows):
            return
        if columns.classes or not self.are_lists:
            self.scores.append(
                self._scores(source, columns, cells.lines[rows], [c.take(rows) for c in numbers])
            )
        unescaped = partial(_unescaped, style_of(source.path))
        self.truth.append(Labels.of_cells(truth.take(rows), unescaped))
        self.predicted.append(Labels.of_cells(predicted.take(rows), unescaped))
        self.positions.add_lines(source.name, cells.lines[rows])

    def _scores(
        self, source: Source, columns: _Columns, lines: Offsets, numbers: list[Spans]
    ) -> Floats:
        scores = np.column_stack(list(map(_floats, numbers)))
        valid = np.isfinite(scores) if columns.margins else (scores >= 0) & (scores <= 1)
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            reason = f"{shown(numbers[column].row(row).decode())} is not a probability from 0 to 1"
            if np.isfinite(scores[row, column]):
                reason += "; if these are margins, run `lrcore predict` without --margins"
            raise InputError(reason, source.name, int(lines[row]))
        make = SeveralLabels if self.are_lists else one_label_task
        task = make(tuple(columns.classes) or (0, 1))
        return task.probabilities(scores) if columns.margins else scores

    def finish(self, positive: Label | None, classes: list[Label] | None) -> Predictions:
        truth, predicted = Labels.joined(self.truth), Labels.joined(self.predicted)
        scores = np.concatenate(self.scores) if self.scores else None
        named = self.score_classes or []
        if self.are_lists:
            if positive is not None:
                raise UsageError(
                    "--positive needs two classes, but these rows have lists of labels"
                )
            return self._of_lists(truth, predicted, scores, named, classes)
        assert scores is not None
        no_answer = ("",) if self.has_class_na else ("", "NA")
        answered = np.array([s.strip() not in no_answer for s in predicted.spellings])[
            predicted.of_row
        ]
        said = predicted.take(answered)
        allowed = classes or self._classes(truth, said, named, positive)
        true_codes, ordered = classify(
            truth.of_row, truth.spellings, None, allowed, self.positions.blame
        )
        codes = np.full(len(answered), DECLINED, np.int32)
        codes[answered] = match_labels(said.spellings, ordered)[said.of_row]
        if (stray := answered & (codes < 0)).any():
            row = int(stray.argmax())
            label = shown(predicted.spellings[predicted.of_row[row]])
            raise self.positions.blame(
                row, f"the label {label} is not one of the classes: {listed(ordered)}"
            )
        if len(ordered) == 2:
            return self._of_two(true_codes, codes, scores, named, ordered, positive)
        ordered_task(ordered, positive)  # refuses a positive class
        if not named and classes is None:
            self._refuse_stray_truth(true_codes, codes[answered], scores, ordered)
        chances = _in_order(scores, named, ordered)
        return Predictions(one_label_task(ordered), true_codes, codes, chances, self.skipped)

    def _of_two(
        self,
        truth: Ids,
        predicted: Ids,
        scores: Floats,
        named: list[str],
        ordered: tuple[Label, ...],
        positive: Label | None,
    ) -> Predictions:
        if named:
            meant, chances = find_class(named[-1], ordered) or 0, scores[:, -1:]
        else:
            meant, chances = _scored_class(predicted, scores, ordered, positive)
        # Only a model that was told its positive class scores the first of the usual order.
        task = ordered_task(ordered, ordered[0] if positive is None and not meant else positive)
        if (wanted := task.classes) != ordered:
            truth, predicted = 1 - truth, np.where(predicted == DECLINED, DECLINED, 1 - predicted)
        if wanted[1] != ordered[meant]:
            chances = scores[:, :1] if named else 1 - chances
        return Predictions(task, truth, predicted, chances, self.skipped)

    def _of_lists(
        self,
        truth: Labels,
        predicted: Labels,
        scores: Floats | None,
        named: list[str],
        classes: list[Label] | None,
    ) -> Predictions:
        both = Labels.joined([truth, predicted])
        lists = (
            both._replace(spellings=list(map(_json_list, both.spellings))).split(named).spellings
        )
        n_rows = len(truth.of_row)
        # The labels of the columns count too, even if no row has or gets them.
        masks, ordered = classify(
            np.append(both.of_row, len(lists)).astype(np.int32),
            [*lists, tuple(named)],
            None,
            classes,
            lambda row, reason: self.positions.blame(row % n_rows, reason),
        )
        chances = None if scores is None else _in_order(scores, named, ordered)
        task = SeveralLabels(ordered)
        return Predictions(task, masks[:n_rows], masks[n_rows:-1], chances, self.skipped)

    def _refuse_stray_truth(
        self, truth: Ids, predicted: Ids, scores: Floats, classes: Sequence[Label]
    ) -> None:
        """The likeliest of k classes has at least 1 / k. Less is from a two-class model."""
        used = np.unique(predicted)
        if len(used) == 2 and scores.min() < 0.5 / len(classes):
            row = int(np.argmin(np.isin(truth, used)))
            raise self.positions.blame(
                row,
                f"the label {shown(classes[truth[row]])} is not one of the model's two classes, "
                f"{listed([classes[code] for code in used])}; correct or remove this row",
            )

    def _classes(
        self, truth: Labels, predicted: Labels, named: list[str], positive: Label | None
    ) -> list[Label]:
        """Return the classes that the files name or use, and at least two."""
        if len(named) == 2:
            return list(named)
        true = classify(truth.of_row, truth.spellings, None, None, self.positions.blame)[1]
        by_key: dict[object, Label] = {}
        for label in (*named, *true, *map(str.strip, predicted.spellings)):
            by_key.setdefault(label_key(label), label)
        found = list(by_key.values())
        if len(found) == 1:
            is_new = positive is not None and find_class(positive, found) is None
            found.append(positive if positive is not None and is_new else _opposite(found[0]))
        return found


def _has_lists(cells: CellBatch, classes: list[str]) -> bool:
    """Whether these rows have several labels each. The name of one class may have a comma too."""
    truth, predicted, scores = cells.columns[:3]
    if classes:
        labels = {*truth.distinct()[1], *predicted.distinct()[1]} - set(classes)
        return any(
            label.startswith("[") or len({*label.split(",")} & {*classes}) > 1 for label in labels
        )
    if _starts_with_bracket(scores).any():
        return True
    # Two probabilities have two points, or are whole. One with a decimal comma has neither.
    has_commas = any("," in label for label in truth.distinct()[1])
    return any(
        (
            b"," in said
            and b"," in score
            and (b"." in score or score == b"1,1" or score.count(b",") > 1)
        )
        or (has_commas and bool(true) and not said and not score)
        for true, said, score in zip(
            *(c.to_bytes() for c in (truth, predicted, scores)), strict=True
        )
    )


def _starts_with_bracket(cells: Spans) -> Mask:
    starts = cells.starts[cells.ends > cells.starts]
    found: Mask = np.frombuffer(cells.data, np.uint8)[starts] == ord("[")
    return found


def _json_list(cell: str) -> str | tuple[str, ...]:
    if cell.startswith("["):
        with suppress(ValueError):
            return tuple(map(str, json.loads(cell, strict=False)))
    return cell


def _in_order(scores: Floats, named: list[str], classes: Sequence[Label]) -> Floats | None:
    """Return a column for each class. One that the model lacks has the probability 0."""
    if not named:
        return None
    order = match_labels(classes, named)
    return np.where(order >= 0, scores[:, order], 0.0)


def _scored_class(
    predicted: Ids, scores: Floats, classes: Sequence[Label], positive: Label | None
) -> tuple[int, Floats]:
    """Return which of two classes a lone column of probabilities is about, and the column.

    A file does not say, but the class is the one that is predicted where they are high.
    """
    of_first, of_second = scores[predicted == 0], scores[predicted == 1]
    if not len(of_first) and not len(of_second):
        return 1, scores
    if not len(of_first) or not len(of_second):
        only, own = (1, of_second) if len(of_second) else (0, of_first)
        if own.min() > 0.5 or own.max() <= 0.5:
            return (only if own.min() > 0.5 else 1 - only), scores
        if positive is None:
            raise UsageError(
                f"every row is predicted {shown(classes[only])}, so the predictions do not show "
                "which class the probabilities are of; name the model's positive class with "
                "--positive"
            )
        return int(find_class(positive, classes) != 0), scores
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


def _unescaped(style: str, label: str) -> str:
    """Undo what keeps a label from being a formula in CSV, and from breaking a line in TSV."""
    if style == "sheet" and re.fullmatch(r'" *""([^"]|"")*"', label):
        label = label[1:-1].replace('""', '"')
    if style in ("tsv", "sheet"):
        label = re.sub(r"\\([\\tnr])", lambda m: "\\\t\n\r"["\\tnr".index(m[1])], label)
    return re.sub(r"^'(?=[=@+-])", "", label)
