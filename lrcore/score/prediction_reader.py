"""Reading back the labelled predictions that lrcore writes, also after a spreadsheet saved them.

A file does not say what task it is of, nor which of two classes a lone probability is about. Both
follow from its cells, or else it is an error that names the option which says so.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets
from lrcore.core.values import is_number, name_key
from lrcore.core.wording import listed, shown
from lrcore.data.batches import Positions
from lrcore.data.truth import targets_of
from lrcore.formats.cells import CellTable, open_cells
from lrcore.formats.choose import Paths, path_list
from lrcore.formats.output_columns import style_of, unescaped
from lrcore.formats.source import Source
from lrcore.score.prediction_columns import OWN_NAMES, PredictionColumns
from lrcore.score.predictions import Predictions
from lrcore.targets.checks import LabelCounts, Origin
from lrcore.targets.classes import choose_classes, ordered_task
from lrcore.targets.coding import Coding
from lrcore.targets.labels import Blame, Labels
from lrcore.targets.names import find_class, match_labels
from lrcore.targets.number import OneNumber
from lrcore.targets.task import SeveralLabels, Task, one_label_task

__all__ = ["ReadPredictions", "read_predictions"]

_TRUTH = ("truth", "label", "ytrue", "actual")
_PREDICTED = ("predicted", "prediction", "ypred")
_SCORE = ("probability", "margin", "prob", "score")
_NO_TRUTH = (
    "these predictions have no truth column; run `lrcore predict` on labelled data with "
    "--labelled, or for a table with --label COLUMN"
)
_LISTS = (
    "this label looks like a list of the classes; if it is, add --multi-label, and if it is one "
    "class, list every class with --classes"
)
_OPPOSITES = [("-1", "+1"), ("neg", "pos"), ("negative", "positive"), ("false", "true")]


class _Written(NamedTuple):
    """The cells of some rows of predictions."""

    truth: Labels
    predicted: Labels
    scores: Floats
    others: NDArray[Any]
    """Each row's first cell that is no score, or None."""

    def take(self, rows: Offsets) -> "_Written":
        truth, predicted, scores, others = self
        return _Written(truth.take(rows), predicted.take(rows), scores[rows], others[rows])


class ReadPredictions(NamedTuple):
    found: Predictions
    skipped: int
    """The rows that are NA, or unlabelled."""
    scores: Floats
    """Each row's first. Where `found` has no probabilities, it is that of the prediction."""


def read_predictions(
    paths: Paths,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    encoding: str | None = None,
    multi_label: bool = False,
) -> ReadPredictions:
    """Read and join files."""
    paths, positions = path_list(paths), Positions()
    cells, columns, ends = _read(paths, encoding, positions)
    named, are_margins = list(columns.classes), columns.margins
    if columns.is_number and not any(map(is_number, cells.predicted.spellings)):
        raise InputError("there is no probability beside the predictions", paths[0])
    are_lists = multi_label or _has_lists(cells, named)
    rows, answered, skipped = _usable(cells, named, are_lists)
    if not len(rows):
        reason = f"all {skipped:,} rows are NA" if skipped else "there are no predictions"
        raise InputError(reason, ", ".join(paths))

    def blame(row: int, reason: str) -> InputError:
        return positions.blame(int(rows[row % len(rows)]), reason)

    cells, given = cells.take(rows), None if classes is None else list(classes)
    if named or not (are_lists or columns.is_number):
        _require_scores(cells, blame)
    if are_margins:
        make = SeveralLabels if are_lists else one_label_task
        cells = cells._replace(scores=make(tuple(named) or (0, 1)).probabilities(cells.scores))
    if columns.is_number:
        if positive is not None or given or multi_label:
            OneNumber().require_classes("each of --positive, --classes and --multi-label")
        truth, predicted = (targets_of(own, blame) for own in cells[:2])
        found = Predictions(OneNumber(), truth, predicted, None)
    elif are_lists:
        found = _of_lists(cells, named, positive, given, blame)
    else:
        found = _of_one_label(cells, answered, named, positive, given, blame)
    if len(paths) > 1:
        _require_other_rows(paths, np.split(found.truth, rows.searchsorted(ends[:-1])))
        note(f"pooled the rows of {len(paths)} files into one figure: {listed(paths, 5)}")
    return ReadPredictions(found, skipped, cells.scores[:, 0])


def _read(
    paths: Sequence[str], encoding: str | None, positions: Positions
) -> tuple[_Written, PredictionColumns, Offsets]:
    """Return the cells, what their scores are, and where each file ends."""
    parts, kinds, sizes = [], [], np.zeros(len(paths), np.int64)
    for index, path in enumerate(paths):
        with Source(path, encoding) as source:
            table, plain = open_cells(source, _is_known), partial(unescaped, style_of(source.path))
            if not table.names:
                continue
            places, columns = _find_columns(table, source.name)
            classes = [*map(plain, columns.classes)]
            kinds.append(
                PredictionColumns((), True, classes, columns.margins, is_number=columns.is_number)
            )
            if kinds[-1] != kinds[0]:
                raise InputError("this file has other columns than the one before", source.name)
            for lines, (truth, predicted, *numbers) in table.read(places):
                labels = (Labels.of_cells(own, plain) for own in (truth, predicted))
                parts.append((*labels, *_scores(numbers, columns.margins)))
                positions.add_lines(source.name, lines)
                sizes[index] += len(lines)
    if not parts:
        raise InputError("there are no predictions", ", ".join(paths))
    joins: Any = Labels.joined, Labels.joined, np.concatenate, np.concatenate
    joined = (join(own) for join, own in zip(joins, zip(*parts, strict=True), strict=True))
    return _Written(*joined), kinds[0], sizes.cumsum()


def _is_known(cell: str) -> bool:
    return name_key(cell) in {*_TRUTH, *_PREDICTED, *OWN_NAMES} or cell.endswith("predicted")


def _find_columns(table: CellTable, where: str) -> tuple[list[int], PredictionColumns]:
    """Return the places of the truth, the prediction and the scores, and what those are."""
    names = table.names if table.has_header else []
    own = PredictionColumns.named(names)
    places = {name_key(name): place for place, name in enumerate(own.keep if own else names)}
    truth, predicted, score = (
        next((places[key] for key in keys if key in places), -1)
        for keys in (_TRUTH, _PREDICTED, _SCORE)
    )
    if own:
        predicted = len(own.keep) + own.truth
        truth, score = predicted - 1 if own.truth else truth, predicted + 1
    elif predicted >= 0:  # the columns were moved, renamed or added to
        own = PredictionColumns(margins=score == places.get("margin"))
    elif len(table.names) == 3 or (len(table.names) % 2 and table.names[3:] and not names):
        truth, predicted, score, own = 0, 1, 2, PredictionColumns()  # with --top, pairs follow
    elif len(table.names) == 1 or names[2:]:
        reason = "expected the columns truth and predicted, as `lrcore predict --labelled` writes"
        raise InputError(reason, where)
    if not own or truth < 0:
        raise InputError(_NO_TRUTH, where)
    if own.is_number:
        return [truth, predicted, predicted], own
    if score < 0:
        raise InputError(f"there is no probability among {listed(names)}", where)
    return [truth, predicted, *range(score, score + (len(own.classes) or 1))], own


def _scores(cells: list[Spans], are_margins: bool) -> tuple[Floats, NDArray[Any]]:
    scores = np.column_stack([np.fromiter(map(_float, own.to_bytes()), float) for own in cells])
    valid = np.isfinite(scores) if are_margins else (scores >= 0) & (scores <= 1)
    others = np.full(len(scores), None)
    for row in np.flatnonzero(~valid.all(axis=1)).tolist():
        others[row] = cells[valid[row].argmin()].row(row).decode().strip()
    return scores, others


def _float(cell: bytes) -> float:
    try:
        return float(cell.replace(b",", b"."))  # between 0 and 1, a comma can mean nothing else
    except ValueError:
        return np.nan


def _require_scores(cells: _Written, blame: Blame) -> None:
    for row, cell in enumerate(cells.others):
        if cell is not None:
            reason = f"{shown(cell)} is not a probability from 0 to 1"
            if np.isfinite(_float(cell.encode())):
                reason += "; if these are margins, run `lrcore predict` without --margins"
            raise blame(row, reason)


def _has_lists(cells: _Written, named: list[str]) -> bool:
    """Whether the rows have several labels each. The name of one class may have a comma too."""
    if named:
        labels = {*cells.truth.spellings, *cells.predicted.spellings} - {*named}
        return any(own.startswith("[") or len({*own.split(",")} & {*named}) > 1 for own in labels)
    has_commas = any("," in label for label in cells.truth.spellings)
    truth, said, _, others = cells.take(np.flatnonzero(np.not_equal(cells.others, np.array(None))))
    return any(
        score.startswith("[")
        or ("," in labels and "," in score)
        or (has_commas and true and not labels and not score)
        for true, labels, score in zip(truth.to_list(), said.to_list(), others, strict=True)
    )


def _usable(cells: _Written, named: list[str], are_lists: bool) -> tuple[Offsets, Mask, int]:
    """Return the rows to measure, which of those got an answer, and how many are skipped."""

    def among(labels: Labels, *texts: str) -> Mask:
        return np.array([own.strip() in texts for own in labels.spellings], bool)[labels.of_row]

    truth, said, scores, others = cells
    is_blank, missing = (others == "") & np.isnan(scores[:, 0]), ["", "NA"]
    usable = ~((others == "NA") & np.isnan(scores[:, 0]))
    if not are_lists:
        usable &= ~is_blank
        # NA is a label like any other, if the model has such a class.
        if "NA" in named or all((among(own, "NA") & usable).any() for own in (truth, said)):
            missing.pop()
        usable &= ~among(truth, *missing)
    elif any(own.startswith("[") for own in said.spellings):
        usable &= ~among(said, "")  # an empty list is [], so this is a null
    elif named:
        usable &= ~is_blank
    is_empty = is_blank & among(truth, "") & among(said, "")
    answered = ~among(said, *missing)[usable]
    return np.flatnonzero(usable), answered, int(np.count_nonzero(~usable & ~is_empty))


def _chosen_task(
    labels: Labels, positive: Label | None, classes: list[Label] | None, blame: Blame
) -> Task:
    return choose_classes(LabelCounts.of(labels, blame, Origin.RESULTS), positive, classes)[1]


def _of_lists(
    cells: _Written,
    named: list[str],
    positive: Label | None,
    given: list[Label] | None,
    blame: Blame,
) -> Predictions:
    truth, said = (own.split(named) for own in cells[:2])
    # The labels of the columns count too, even if no row has or gets them.
    every = Labels.joined([truth, said, Labels(np.zeros(1, np.int32), [tuple(named)])])
    task = _chosen_task(every, positive, given, blame)
    codes = task.encode(truth, blame), task.encode(said, blame)
    return Predictions(task, *codes, _in_order(cells.scores, named, task))


def _of_one_label(
    cells: _Written,
    answered: Mask,
    named: list[str],
    positive: Label | None,
    given: list[Label] | None,
    blame: Blame,
) -> Predictions:
    said, rows = cells.predicted.take(answered), np.flatnonzero(answered)
    classes = given or _classes(cells.truth, said, named, positive, blame)
    usual = _chosen_task(cells.truth, None, classes, blame)

    def codes(task: Task) -> tuple[Codes, Codes]:
        predicted = task.unanswered(len(answered))
        predicted[rows] = task.encode(said, lambda row, reason: blame(rows[row], reason))
        return task.encode(cells.truth, blame), predicted

    if not usual.is_binary:
        ordered_task(usual.classes, positive)  # refuses a positive class
        found = Predictions(usual, *codes(usual), _in_order(cells.scores, named, usual))
        if not named and given is None:
            _refuse_stray_truth(found, cells.scores, blame)
        return found
    if named:
        meant, chances = find_class(named[-1], usual.classes) or 0, cells.scores
    else:
        meant, chances = _scored_class(codes(usual)[1], cells.scores, usual.classes, positive)
    # Only a model that was told its positive class scores the first of the usual order.
    first = usual.classes[0]
    task = ordered_task(usual.classes, first if positive is None and not meant else positive)
    if task.classes[1] != usual.classes[meant]:
        chances = chances[:, :1] if named else 1 - chances
    return Predictions(task, *codes(task), chances[:, -1:])


def _classes(
    truth: Labels, said: Labels, named: list[str], positive: Label | None, blame: Blame
) -> list[Label]:
    """Return the classes that the files name or use, and at least two."""
    answers = named or [label.strip() for label in said.spellings]
    lists, known = truth.split(answers), set(answers)
    cells = enumerate(zip(truth.spellings, lists.spellings, strict=True))
    truth.refuse({i: _LISTS for i, (cell, own) in cells if known & {*own} - {cell.strip()}}, blame)
    if len(named) == 2:
        return list(named)
    first = named or _chosen_task(truth, None, None, blame).classes
    used = [label.strip() for label in (*truth.spellings, *said.spellings)]
    found = list(Coding(tuple(first)).widened(used).classes)
    if len(found) > 1:
        return found
    if positive is not None and find_class(positive, found) is None:
        return [*found, positive]
    sides = ((pair, find_class(found[0], pair)) for pair in _OPPOSITES)
    others = (pair[1 - side] for pair, side in sides if side is not None)
    return [*found, next(others, f"not {found[0]}")]


def _in_order(scores: Floats, named: list[str], task: Task) -> Floats | None:
    """Return a column for each class. One that the model lacks has the probability 0."""
    order = match_labels(task.classes, named)
    return np.where(order >= 0, scores[:, order], 0.0) if named else None


def _refuse_stray_truth(found: Predictions, scores: Floats, blame: Blame) -> None:
    """The likeliest of k classes has at least 1 / k. Less is from a two-class model."""
    classes, used = found.task.classes, np.flatnonzero(found.task.sizes(found.predicted))
    if len(used) == 2 and scores.min() < 0.5 / len(classes):
        row = int(np.argmin(np.isin(found.truth, used)))
        raise blame(
            row,
            f"the label {shown(classes[found.truth[row]])} is not one of the model's two classes, "
            f"{listed([classes[code] for code in used])}; correct or remove this row",
        )


def _scored_class(
    predicted: Codes, scores: Floats, classes: Sequence[Label], positive: Label | None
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
