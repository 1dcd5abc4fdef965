"""Margins for rows that are already in memory."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, counting_from
from lrcore.core.matrix import Matrix, runs
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.data.memory import Numbers, as_rows
from lrcore.data.raw_rows import RawRows, few_texts
from lrcore.model.model import Model
from lrcore.model.rows import aligned
from lrcore.score.scorer import Scorer

__all__ = ["map_margins", "margins", "runs_of"]

Result = TypeVar("Result")

_MOST_MARGINS = 1 << 16


def margins(scorer: Scorer, X: Any, threads: int | None) -> Floats:
    """Return the margins, (n_rows, width), of a Dataset, texts, dicts or a matrix."""
    parts = map_margins(np.asarray, scorer, X, threads)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def map_margins(
    use: Callable[[Floats], Result], scorer: Scorer, X: Any, threads: int | None
) -> list[Result]:
    """Call `use` on the margins of each run of rows, at least once, and return what it gives.

    With thousands of classes, the margins of all the rows may not fit in memory.
    """
    model = scorer.model
    if not model.schema.is_table:
        # A service or a database gives a few texts at a time, and `as_rows` would cost more.
        if type(X) is list and len(X) == 1 and type(X[0]) is str:
            return [use(np.array(scorer.whole.text_margins(X[0]), ndmin=2))]
        if (texts := few_texts(X)) and texts.n_rows * model.task.width <= _MOST_MARGINS:
            return [use(scorer.whole.margins(texts, "text"))]
    rows = scorer.whole.readable(X, threads) if isinstance(X, Dataset) else as_rows(X, model.schema)
    if isinstance(rows, Dataset):
        return list(map(use, _matrix_margins(model, rows.matrix, rows.vocabulary)))
    if isinstance(rows, RawRows):
        return _map_text_margins(use, model, scorer, rows, thread_count(threads))
    if isinstance(rows, Numbers):
        _require_known_columns(model, rows)
        return list(map(use, _matrix_margins(model, rows.matrix, rows.vocabulary())))
    return [use(_dict_margins(model, scorer, rows, run)) for run in runs_of(model, len(rows))]


def runs_of(model: Model, n_rows: int) -> list[slice]:
    """Cut rows into at least one run, so that the margins of each stay in the cache."""
    return runs(n_rows, model.task.width, _MOST_MARGINS)


def _matrix_margins(model: Model, matrix: Matrix, vocabulary: Vocabulary) -> Iterator[Floats]:
    rows = aligned(model, matrix, vocabulary)
    for run in runs_of(model, rows.n_rows):
        part = rows if run.stop - run.start == rows.n_rows else rows.take(run)
        yield model.weights.times(part) + model.bias


def _require_known_columns(model: Model, rows: Numbers) -> None:
    """Columns meet a model by name, so a matrix without the model's names would score nothing."""
    model.require_named_features()
    given = rows.matrix.n_features
    trained = (model.schema.width or given) if rows.names is None else given
    if given > trained or (given < trained and not rows.is_sparse):
        raise InputError(
            f"this matrix has {given:,} columns, but the model was trained on {trained:,}; "
            "give the columns that it was trained on"
        )
    if not len(model.vocabulary):
        return
    known = model.vocabulary.locate(rows.vocabulary())
    n_known = np.count_nonzero(known >= 0)
    if (rows.names is None and model.schema.from_text) or not n_known:
        raise InputError(
            "the columns of this matrix do not have the names of the model's features; give "
            "texts or dicts, or name the columns with Dataset.from_csr(..., names=...)"
        )
    if n_known < len(model.vocabulary) and rows.names is None and not rows.is_sparse:
        raise InputError(
            f"this matrix has {given:,} columns, too few for the model's "
            f"{len(model.vocabulary):,} features; give the columns that it was trained on"
        )


def _map_text_margins(
    use: Callable[[Floats], Result], model: Model, scorer: Scorer, rows: RawRows, threads: int
) -> list[Result]:
    def work(cells: Cells) -> list[Result]:
        found = []
        for run in runs_of(model, cells.n_rows):
            with counting_from(run.start):
                found.append(use(scorer.margins(cells.take(run))))
        return found

    jobs = rows.jobs(work)
    with Workers(threads if len(jobs) > 1 else 1) as workers:
        found = [result for results in workers.map(lambda job: job(), jobs) for result in results]
    return found or [use(np.empty((0, model.task.width)))]


def _dict_margins(
    model: Model, scorer: Scorer, rows: list[Mapping[str, float]], run: slice
) -> Floats:
    result = np.empty((run.stop - run.start, model.task.width))
    for number, row in enumerate(rows[run]):
        try:
            result[number] = scorer.whole.dict_margins(row)
        except InputError as error:
            raise InputError(f"row {run.start + number}: {error}") from None
    return result
