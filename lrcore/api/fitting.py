"""From the arguments of `fit` to a Trainer, and from that to a fitted State.

This is imported on first use, so that scoring a saved model starts quickly.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lrcore import __version__
from lrcore.api.state import State
from lrcore.core.budget import Budget
from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.threads import thread_count
from lrcore.core.types import Label
from lrcore.data.dataset import Dataset
from lrcore.data.footprint import Footprint
from lrcore.data.holdout import Folding, Holdout
from lrcore.data.memory import as_dataset, labels_of, unlabelled
from lrcore.data.reading import Reading
from lrcore.data.rows import Rows
from lrcore.data.side_columns import with_side_columns
from lrcore.data.truth import coded
from lrcore.evaluate.scores import Metrics
from lrcore.model.model import Model
from lrcore.model.record import TrainingRecord, has_room
from lrcore.schema.schema import Schema
from lrcore.targets.labels import blame_row
from lrcore.targets.task import Task
from lrcore.train.characters import suited
from lrcore.train.inheriting import with_classes_of
from lrcore.train.recipe import counts_words
from lrcore.train.search import planned
from lrcore.train.trainer import Trained, Trainer

__all__ = ["holdout_of", "require_kind", "trained", "trainer_for"]

# Validation rows are held with all their features, each of which then takes its room in the fit.
_VALIDATION_A_BYTE = 30


def trainer_for(
    state: State,
    folding: Folding,
    X: Any,
    y: Any = None,
    *,
    weight: Any = None,
    group: Any = None,
    time: Any = None,
    date_format: str | None = None,
    valid: Any = None,
    positive: Label | None = None,
    validates: bool = False,
) -> Trainer:
    """Turn the rows into a Dataset, and settle how they are held out."""
    settings, init, threads = state.settings, state.init, thread_count(state.threads)
    schema, presence = Schema.given(state.features), not counts_words(settings, init)
    budget = planned(state.memory, settings, folding.folds, validates)
    how = state.columns, presence, date_format, state.is_number, budget
    data = as_dataset(X, y, schema, weight, threads, *how, init.classes if init else ())
    require_kind(state, data.task)
    if positive is not None and init is not None:
        init = init.with_positive(positive)
    elif positive is not None:
        data = data.with_positive(positive)
    data = with_side_columns(data, group, time, date_format, X)
    data = suited(data, settings, threads, budget)
    holdout = holdout_of(Rows.of(data), folding, valid, replace(state, init=init), threads, budget)
    return Trainer(holdout, settings, init, threads, budget)


def require_kind(state: State, task: Task) -> None:
    if task.is_number and not state.is_number:
        raise UsageError("these rows were read with target=; fit them with lrcore.Regression")
    if state.is_number and not task.is_number:
        raise UsageError("a Regression needs rows that were read with target=")


def holdout_of(
    rows: Rows,
    folding: Folding,
    valid: Any,
    state: State,
    threads: int = 1,
    budget: Budget | None = None,
) -> Holdout:
    rows = rows if state.init is None else with_classes_of(state.init, rows)
    if valid is None:
        return Holdout(rows, folding, threads)
    declines = state.settings.min_accuracy is not None
    more = _validation_rows(rows.header, valid, budget or Budget(), declines)
    return Holdout.validating(rows, more, folding, threads)


def trained(state: State, trainer: Trainer) -> State:
    """Fit, and warn of what went wrong."""
    found = trainer.train()
    record = _record(found, trainer, state.init) if has_room(trainer.settings.max_size) else None
    found = found._replace(model=replace(found.model, record=record))
    assert found.model.report is not None
    warn_of_stops([found.model.report])
    if len(trainer.rows.header.vocabulary) and not len(found.model.vocabulary):
        advice = "no feature has a weight, so every row scores the same; lower l1 or min_count"
        warnings.warn(advice, DataWarning, stacklevel=3)
    return replace(state, fitted=found.model, penalty_curve=found.penalty_curve, trained=found)


def _record(found: Trained, trainer: Trainer, init: Model | None) -> TrainingRecord:
    valid, figures = trainer.holdout.valid, {}
    n_rows = len(trainer.rows) - (len(valid.truth) if valid else 0)
    if init and init.record and trainer.settings.solver != "gd":  # which resumes on the same rows
        n_rows += init.record.rows
    if found.held_out:
        figures = {**vars(metrics := Metrics(found.held_out)), "rows": metrics.rows}
    return TrainingRecord.of(__version__, n_rows, figures, trainer.unknown_words(found.model))


def _validation_rows(data: Dataset, valid: Any, budget: Budget, declines: bool) -> Dataset:
    """Give validation rows the classes of the training rows, and after those any others."""
    if isinstance(valid, Reading):  # only now are the text settings known
        found = replace(valid, features=data.features).unclassified(valid.inputs)
        rows, labels, blame = found.rows, found.labels, found.blame
    elif isinstance(valid, Dataset) or (isinstance(valid, Sequence) and len(valid) == 2):
        X, y = (valid, None) if isinstance(valid, Dataset) else valid
        labels, blame = labels_of(X, y, data.task), blame_row
        rows = X.under(data.schema) if y is None else unlabelled(X, data.schema)
    else:
        raise UsageError("valid must be a Dataset, or a pair (X, y) of rows and their labels")
    if not len(rows):
        raise InputError("there are no validation rows")
    if rows.schema.from_text != data.schema.from_text:
        raise InputError("the training and validation rows must both be raw text, or both features")
    codes, task = coded(data.task, labels, blame, declines)
    if budget.given and rows.texts:
        fit = Footprint(data.task, data.schema.is_table, len(data), len(data.vocabulary))
        needed = fit.bytes(1, budget.plan[1]) + _VALIDATION_A_BYTE * rows.texts.size
        budget.require(needed, f"{fit}, and {len(rows):,} validation rows,")
    rows = rows.whole(None)
    return replace(rows, codes=codes, task=task)
