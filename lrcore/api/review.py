"""Lists of rows for a person to work through: labels to check, and rows to label next."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrcore.api.base import Estimator, state_of
from lrcore.api.fitting import trained, trainer_for
from lrcore.api.state import State
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Label
from lrcore.core.values import checked_whole
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.batches import Positions
from lrcore.data.dataset import Dataset
from lrcore.data.folds import FoldChoice
from lrcore.data.holdout import Folding
from lrcore.data.memory import as_rows
from lrcore.data.raw_rows import RawRows
from lrcore.data.row_store import RowStore
from lrcore.evaluate.doubts import worth_labelling
from lrcore.evaluate.review import Review
from lrcore.formats.output_columns import printable
from lrcore.model.model import Model
from lrcore.score.stream import Scoring
from lrcore.targets.task import Decision, Task
from lrcore.train.trainer import Trainer

__all__ = ["review"]

# The cosine from which two rows are near-duplicates. Rows of numbers are often close by nature.
_ALIKE_TEXTS, _ALIKE_FEATURES = 0.7, 0.99
# Only the least sure rows of a large input are held in memory: this many, and ten for each wanted.
_CANDIDATES = 30_000


def review(
    model: Estimator,
    X: Any,
    y: Iterable[Label] | None = None,
    *,
    top: int = 100,
    unlabelled: Any = None,
    keep: Sequence[str] = (),
    encoding: str | None = None,
    weight: ArrayLike | None = None,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
    group: ArrayLike | None = None,
    time: ArrayLike | None = None,
    date_format: str | None = None,
    positive: Label | None = None,
) -> Review:
    """List the `top` rows whose labels are likeliest to be wrong, or the rows to label next.

    Copies of `model` are fitted. The arguments that are not named below are as for `fit`.

    Args:
        unlabelled: The path of further rows, or texts or a table in memory. Those of them that
            are most worth labelling are listed.
        keep, encoding: For such a path, the columns to carry through, and its encoding.
    """
    state = state_of(model)
    is_path = isinstance(unlabelled, str | os.PathLike)
    if (keep or encoding) and not is_path:
        raise UsageError(
            "keep and encoding are for a path in unlabelled; for labelled files give them to "
            "lrcore.read, and in a table of your own, look up the result's rows"
        )
    count = checked_whole("top", top)
    trainer = trainer_for(
        state,
        Folding(folds, shuffle, stratify, seed),
        X,
        y,
        weight=weight,
        group=group,
        time=time,
        date_format=date_format,
        positive=positive,
        validates=unlabelled is None,
    )
    if unlabelled is None:
        return _suspects(trainer, count)
    data, state = trainer.holdout.rows.header, trained(state, trainer)
    if not is_path:
        return _to_label(state, data, _in_memory(state, unlabelled), count)
    scoring = Scoring(state.scorer, unlabelled, keep=keep, encoding=encoding)
    positions = Positions()
    found = _to_label(state, data, _in_files(state, scoring, positions), count)
    return replace(found, positions=positions, sources=(*data.sources, *scoring.inputs.names))


def _suspects(trainer: Trainer, count: int) -> Review:
    """List the rows whose labels or targets are least believed out of fold."""
    found, data = trainer.fit_folds(trainer.holdout.split), trainer.holdout.rows.header
    warn_of_stops([fit.report for fit in found.fits])
    task, truth, (chances,) = trainer.rows.task, trainer.rows.truth(), found.probabilities.gather()
    decision = trainer.decider.decision(found.unseen(range(found.split.count)).gather())
    predicted = _answers(task, chances, decision)
    figures = predicted - truth if task.is_number else task.beliefs(truth, chances)
    rows = np.argsort(-abs(figures) if task.is_number else figures, kind="stable")[:count]
    rows = rows[~np.isnan(figures[rows])]  # no fold holds out the earliest rows in time
    texts = data.texts(rows.tolist()) if data.texts else [""] * len(rows)
    kept = {name: [cells[row] for row in rows] for name, cells in (data.kept or {}).items()}
    own = truth[rows], predicted[rows], figures[rows], texts, kept
    return Review(task, rows, *own, data.positions, data.sources)


class _Scored(NamedTuple):
    """Some unlabelled rows."""

    cells: Cells
    chances: Floats
    kept: Mapping[str, Spans]


def _in_files(state: State, scoring: Scoring, positions: Positions) -> Iterator[_Scored]:
    has_rows = False
    for batch, rows, _, found in scoring.predictions(state.threads):
        positions.add(batch, rows)
        has_rows |= len(rows) > 0
        kept = (printable(column).take(rows) for column in batch.kept)
        yield _Scored(
            batch.cells.take(rows), found.probabilities, dict(zip(scoring.keep, kept, strict=True))
        )
    if not has_rows:
        raise InputError("there are no rows to choose from", ", ".join(scoring.inputs.all_paths))


def _in_memory(state: State, X: Any) -> Iterator[_Scored]:
    def scored(cells: Cells) -> _Scored:
        return _Scored(cells, state.model.task.probabilities(state.scorer.margins(cells)), {})

    if not isinstance(rows := as_rows(X, state.model.schema), RawRows) or not rows:
        raise InputError("unlabelled must be a path, or some texts or rows of a table")
    return (job() for job in rows.jobs(scored))


class _Candidate(NamedTuple):
    sureness: float
    row: int
    predicted: Any
    probability: float
    text: str
    kept: dict[str, str]
    among: Cells
    place: int


def _to_label(state: State, data: Dataset, parts: Iterator[_Scored], count: int) -> Review:
    """List the rows that would teach most to a model that was fitted on `data`."""
    candidates = _least_sure(state.model, parts, _CANDIDATES + 10 * count)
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
    return Review(
        state.model.task,
        np.array([own.row for own in chosen], np.int64),
        None,
        np.array([own.predicted for own in candidates])[picked],
        np.array([own.probability for own in chosen]),
        [own.text for own in chosen],
        {name: [own.kept[name] for own in chosen] for name in candidates[0].kept},
        None,
        data.sources,
    )


def _least_sure(model: Model, parts: Iterator[_Scored], count: int) -> list[_Candidate]:
    """Keep the first copy of each of the `count` least sure texts."""
    task, decision = model.task, model.decision
    best: dict[str, _Candidate] = {}
    first, cut = 0, np.inf
    for cells, chances, columns in parts:
        own = np.flatnonzero((sure := task.sureness(chances, decision.threshold)) < cut)
        codes, among = _answers(task, chances[own], decision), cells.take(own).copied()
        beliefs = np.full(len(own), np.nan) if task.is_number else task.beliefs(codes, chances[own])
        facts = zip(
            sure[own].tolist(),
            (first + own).tolist(),
            codes.tolist(),
            beliefs.tolist(),
            among.lines().to_texts(),
            *(column.take(own).to_texts() for column in columns.values()),
            strict=True,
        )
        for place, (how_sure, row, code, chance, text, *others) in enumerate(facts):
            kept = dict(zip(columns, others, strict=True))
            best.setdefault(text, _Candidate(how_sure, row, code, chance, text, kept, among, place))
        if len(best) > 2 * count:
            best = {each.text: each for each in sorted(best.values())[:count]}
            cut = max(best.values()).sureness
        first += len(chances)
    return sorted(best.values())[:count]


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
