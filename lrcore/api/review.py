"""Lists of rows for a person to work through: labels to check, and rows to label next."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from lrcore.api.fitting import trainer_for
from lrcore.api.state import State
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.matrix import Matrix
from lrcore.core.types import Codes, Floats, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import amount
from lrcore.data.batches import Positions
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Folding
from lrcore.data.row_store import RowStore
from lrcore.evaluate.doubts import worth_labelling
from lrcore.formats.choose import Paths
from lrcore.formats.output_columns import printable
from lrcore.score.stream import Scoring
from lrcore.targets.names import class_names
from lrcore.targets.number import OneNumber
from lrcore.targets.task import Decision, Task

__all__ = ["Sheet", "suspects", "to_label"]

Sheet = dict[str, Sequence[str]]
"""Columns of cells, by name."""

# The cosine from which two rows are near-duplicates. Rows of numbers are often close by nature.
_ALIKE_TEXTS, _ALIKE_FEATURES = 0.7, 0.99
# Only the least sure rows of a large input are held in memory: this many, and ten for each wanted.
_CANDIDATES = 30_000


def suspects(state: State, data: Dataset, count: int, folding: Folding) -> Sheet:
    """List the rows of a file whose labels or targets are least believed out of fold."""
    trainer = trainer_for(state, folding, data)
    found = trainer.fit_folds(trainer.holdout.split)
    warn_of_stops([fit.report for fit in found.fits])
    task, truth, (chances,) = trainer.rows.task, trainer.rows.truth(), found.probabilities.gather()
    decision = trainer.decider.decision(found.unseen(range(found.split.count)).gather())
    predicted = _answers(task, chances, decision)
    figures = predicted - truth if task.is_number else task.beliefs(truth, chances)
    rows = np.argsort(-abs(figures) if task.is_number else figures, kind="stable")[:count]
    rows = rows[~np.isnan(figures[rows])]  # no fold holds out the earliest rows in time
    assert data.positions is not None
    return _sheet(
        task,
        data.positions,
        rows,
        _names(task, truth[rows]),
        _names(task, predicted[rows], are_exact=False),
        figures[rows],
        data.texts(rows.tolist()) if data.texts else [""] * len(rows),
        {name: [cells[row] for row in rows] for name, cells in (data.kept or {}).items()},
    )


class _Candidate(NamedTuple):
    sureness: float
    row: int
    predicted: str
    probability: float
    text: str
    kept: list[str]
    among: Cells
    place: int


def to_label(state: State, data: Dataset, sources: Paths, count: int, **options: Any) -> Sheet:
    """List the rows of `sources` that would teach most to a model that was fitted on `data`."""
    scoring = Scoring(state.scorer, sources, **options)
    candidates, positions = _least_sure(scoring, _CANDIDATES + 10 * count, state.threads)
    if not candidates:
        raise InputError("there are no rows to choose from", ", ".join(scoring.inputs.all_paths))
    matrix, names = _features(candidates, state)
    data = data.under(state.model.schema, state.threads)
    both, columns = data.vocabulary.united(names)
    rows, labelled = (
        matrix.renumber(columns, len(both)),
        replace(data.matrix.loaded(), n_features=len(both)),
    )
    if candidates[0].among.syntax == "text":
        picked = worth_labelling(rows.presence(), labelled.presence(), count, _ALIKE_TEXTS)
    else:
        picked = worth_labelling(rows, labelled, count, _ALIKE_FEATURES)
    chosen = [candidates[index] for index in picked]
    return _sheet(
        state.model.task,
        positions,
        np.array([own.row for own in chosen], np.int64),
        [""] * len(chosen),
        [own.predicted for own in chosen],
        np.array([own.probability for own in chosen]),
        [own.text for own in chosen],
        {name: [own.kept[i] for own in chosen] for i, name in enumerate(scoring.keep)},
    )


def _least_sure(
    scoring: Scoring, count: int, threads: int | None
) -> tuple[list[_Candidate], Positions]:
    """Stream the input, and keep the first copy of each of the `count` least sure texts."""
    task, decision = scoring.model.task, scoring.model.decision
    best: dict[str, _Candidate] = {}
    positions, first, cut = Positions(), 0, np.inf
    for batch, rows, _, (*_, chances) in scoring.predictions(threads):
        own = np.flatnonzero((sure := task.sureness(chances, decision.threshold)) < cut)
        codes, wanted = _answers(task, chances[own], decision), rows[own]
        kept = [printable(column).take(wanted).to_texts() for column in batch.kept]
        among = batch.cells.take(wanted).copied()
        facts = zip(
            sure[own].tolist(),
            (first + own).tolist(),
            _names(task, codes, are_exact=False),
            (
                np.full(len(own), np.nan) if task.is_number else task.beliefs(codes, chances[own])
            ).tolist(),
            among.lines().to_texts(),
            *kept,
            strict=True,
        )
        for place, (how_sure, row, label, chance, text, *cells) in enumerate(facts):
            best.setdefault(
                text, _Candidate(how_sure, row, label, chance, text, cells, among, place)
            )
        if len(best) > 2 * count:
            best = {each.text: each for each in sorted(best.values())[:count]}
            cut = max(best.values()).sureness
        positions.add(batch, rows)
        first += len(rows)
    return sorted(best.values())[:count], positions


def _features(candidates: list[_Candidate], state: State) -> tuple[Matrix, Vocabulary]:
    """Build the candidates' rows, a batch of the input at a time."""
    order, parts = np.argsort([own.row for own in candidates]), []
    for _, group in groupby((candidates[index] for index in order), lambda own: id(own.among)):
        alike = list(group)
        parts.append(alike[0].among.take(np.array([own.place for own in alike])))
    data = RowStore.whole(parts, state.model.schema, state.threads)
    return data.matrix.take(np.argsort(order)), data.vocabulary


def _answers(task: Task, chances: Floats, decision: Decision) -> Codes:
    """A list for review has an answer for every row, however unsure."""
    return task.answer(chances, *decision._replace(min_probability=0.0))


def _names(task: Task, codes: Codes, are_exact: bool = True) -> list[str]:
    if isinstance(task, OneNumber):
        spread = 0 if are_exact else task.scale.xs[-1] - task.scale.xs[0]
        return [amount(number, spread / 10) for number in codes.tolist()]
    named = replace(task, classes=tuple(class_names(task.classes)))
    return [",".join(own) for own in named.decode(codes).as_lists().to_list()]


def _sheet(
    task: Task,
    positions: Positions,
    rows: Offsets,
    labels: list[str],
    predicted: list[str],
    figures: Floats,
    texts: list[str],
    kept: Sheet,
) -> Sheet:
    found = list(map(positions.of_row, rows.tolist()))
    truth, figure = ("target", "error") if task.is_number else ("label", "probability")
    sheet: Sheet = {
        "line": [str(line or "") for _, line in found],
        truth: labels,
        "predicted": predicted,
        figure: [f"{own:.4g}" if own == own else "" for own in figures.tolist()],
        "text": texts,
    }
    if not positions.is_one_file:
        sheet["file"] = [path for path, _ in found]
    return sheet | {f"kept_{name}" if name in sheet else name: own for name, own in kept.items()}
