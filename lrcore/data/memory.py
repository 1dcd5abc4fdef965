"""What kind of rows an object in memory holds, and a Dataset of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrcore.core.budget import Budget
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, UsageError
from lrcore.core.frames import column_names, is_table, library_of
from lrcore.core.matrix import Matrix
from lrcore.core.types import Label
from lrcore.core.values import is_missing, name_key
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset, checked_row_weights
from lrcore.data.frames import frame_request, frame_rows
from lrcore.data.raw_rows import RawRows, text_rows
from lrcore.data.truth import Truth, truth_of
from lrcore.formats.base import ColumnNames, Request
from lrcore.formats.columns import note_unused
from lrcore.schema.schema import Schema
from lrcore.targets.task import Task

__all__ = [
    "Numbers",
    "as_dataset",
    "as_rows",
    "labels_of",
    "one_row",
    "require_same_order",
    "unlabelled",
]

_NO_COLUMNS: ColumnNames = {}


class Numbers(NamedTuple):
    """A matrix. Its columns are named by their numbers unless it came with names."""

    matrix: Matrix
    names: Vocabulary | None = None
    is_sparse: bool = False
    """A sparse matrix is often only as wide as its last entry, but a dense one has every column."""

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.numbered(self.matrix.n_features) if self.names is None else self.names


def as_rows(X: Any, schema: Schema) -> RawRows | Numbers | list[Mapping[str, float]]:
    """Recognise texts, a sparse or dense matrix, dicts, or a table with the schema's columns."""
    if isinstance(X, str | bytes | Mapping):
        raise InputError("expected many rows, not one; put it in a list")
    if schema.is_table and type(X) is list and not X:
        return []
    if schema.is_table or ("text" in schema.names and is_table(X) and len(column_names(X)) > 1):
        return frame_rows(X, Request(False, trained_on=schema.names)).rows
    if hasattr(X, "tocsr"):
        if X.ndim != 2:
            raise InputError(f"a matrix needs rows and columns, not the shape {X.shape}")
        csr = X.tocsr()
        return Numbers(Matrix.checked(csr.indptr, csr.indices, csr.data, csr.shape[1]), None, True)
    if is_table(X):
        return _table_rows(X)
    if not isinstance(X, Iterable):
        raise InputError(f"expected texts, dicts, a matrix or a Dataset, not {type(X).__name__}")
    if getattr(X, "ndim", 1) != 1:
        return _array_rows(np.asarray(X))
    if library_of(X) in ("pyarrow", "polars"):
        return text_rows(X)
    rows: Any = X if hasattr(X, "__len__") else list(X)
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes) or (schema.from_text and np.isscalar(first)):
        return text_rows(rows) if len(rows) else []
    if isinstance(first, Mapping):
        return [{} if is_missing(row) else row for row in rows]
    return _array_rows(np.array(list(rows), dtype=object))


def _table_rows(table: Any) -> RawRows | Numbers:
    names = column_names(table)
    columns = [np.asarray(table[name]) for name in names]
    rows = _array_rows(np.column_stack(columns) if columns else np.empty((len(table), 0)))
    return rows._replace(names=Vocabulary(map(str, names))) if isinstance(rows, Numbers) else rows


def _array_rows(array: Any) -> RawRows | Numbers:
    if array.ndim != 2:
        raise InputError(
            f"a matrix needs rows of equal length, not the shape {array.shape}; "
            "for one row of numbers, put it in a list"
        )
    if array.dtype.kind in "OUT" and any(isinstance(cell, str) for cell in array.flat):
        if array.shape[1] == 1:
            return text_rows(array[:, 0])
        raise InputError(
            "this table holds more than numbers; give just its one column of text, or name them "
            "in LogisticRegression(text=..., category=..., number=...)"
        )
    try:
        values = array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"a matrix must hold only numbers: {error}") from None
    found = Matrix.of_dense(values)
    return Numbers(Matrix.checked(found.indptr, found.indices, found.values, found.n_features))


def one_row(row: Any, schema: Schema) -> Cells:
    """Return the Cells of one row of a table, given as a mapping from column to value."""
    rows = [dict(row) if hasattr(row, "keys") else row]
    [piece] = frame_rows(rows, Request(False, trained_on=schema.names)).rows.jobs(lambda own: own)
    return piece()


def as_dataset(
    X: Any,
    y: Any,
    schema: Schema,
    weights: ArrayLike | None = None,
    threads: int | None = 1,
    columns: ColumnNames = _NO_COLUMNS,
    presence: bool = False,
    date_format: str | None = None,
    is_number: bool = False,
    budget: Budget | None = None,
    known: Sequence[Label] = (),
) -> Dataset:
    """Return a Dataset, or rows with their labels, to train on under what `schema` settles.

    `columns` has what the user gave as `text`, `category` and `number`. `is_number` says that
    the labels are targets. `known` are the classes of a model to update.
    """
    if isinstance(X, Dataset):
        _require_columns(X, columns)
        if y is not None:
            raise UsageError("a Dataset has its own labels; leave out y")
        if columns and not schema.is_table:  # only the text settings are settled
            schema = replace(X.schema, features=schema.features)
        other = X.schema_for(schema) if schema.features else None
        data, is_raw = replace(X, schema=other) if other else X, other is not None
        if is_number and not data.task.is_number:
            data = data.with_targets(data.task.decode(data.codes))
    elif y is None:
        raise UsageError("these rows have no labels; give y as well, or a Dataset from lrcore.read")
    else:
        require_same_order(X, y=y, weight=weights)
        asked, label = frame_request(columns), getattr(y, "name", None)
        data = unlabelled(X, schema, asked, date_format, label)
        data = data.with_targets(y) if is_number else data.labelled(y, known=known)
        is_raw = not data.is_whole
    if is_raw:
        data = data.tokenised(threads, presence, budget)
    if schema.features is not None:
        declared = replace(data.schema, features=schema.features)
        data = replace(data, schema=declared, default_features=False)
    if weights is not None:
        data = replace(data, row_weights=checked_row_weights(weights, len(data)))
    return data


def unlabelled(
    X: Any,
    schema: Schema,
    asked: Request | None = None,
    date_format: str | None = None,
    label: object = None,
) -> Dataset:
    """Raw rows stay raw. `asked` names a table's columns, where the schema is not to."""
    found, is_default = schema.with_curves(()), schema.features is None
    rows: RawRows | Numbers | list[Mapping[str, float]]
    if asked is None:
        rows = as_rows(X, schema)
    else:
        rows, names, unused = frame_rows(X, asked)
        note_unused([name for name in unused if name != label])
        named = Schema.named(names, schema.features)
        if not (schema.is_table and schema.has_columns_of(named)):
            learnt = rows.jobs(lambda first: named.spelt_as(first, date_format))
            found = learnt[0]() if learnt and named.numbers else named
    if isinstance(rows, RawRows):
        found = found if found.from_text else Schema.named({}, schema.features)
        return Dataset.of_raw(rows, found, default_features=is_default)
    if isinstance(rows, Numbers):
        width = rows.matrix.n_features if rows.names is None and not rows.is_sparse else None
        return Dataset.of(rows.matrix, rows.vocabulary(), schema=Schema(width=width))
    return Dataset.of_dicts(rows)


def labels_of(X: Any, y: Any, task: Task) -> Truth:
    """Return the labels of a Dataset, or else `y`, as a model of this task takes them."""
    if isinstance(X, Dataset) == (y is not None):
        raise UsageError("give a Dataset from lrcore.read alone, or rows with their labels y")
    require_same_order(X, y=y)
    return truth_of(X.task.decode(X.codes) if y is None else y, task.is_number)


def _require_columns(data: Dataset, columns: ColumnNames) -> None:
    """A Dataset's columns were chosen when it was read, so the estimator's can only agree."""
    for kind, names in columns.items():
        if names is None:
            continue
        asked, found = (
            name_key("".join(map(str, [each] if isinstance(each, str | int) else each)))
            for each in (names, data.schema.names.get(kind, ()))
        )
        if asked != found:
            raise UsageError(
                f"these rows were read with other columns; give {kind}= to lrcore.read"
            )


def require_same_order(X: Any, **others: Any) -> None:
    """Rows are paired by position, but pandas pairs them by index, and its users expect that.

    An index that only counts the rows says nothing, unless the other has the same numbers.
    """
    for name, other in others.items():
        if not all(library_of(each) == "pandas" and hasattr(each, "iloc") for each in (X, other)):
            continue
        if len(X) != len(other) or X.index.equals(other.index):
            continue
        only_counts = any(np.array_equal(each.index, np.arange(len(X))) for each in (X, other))
        if not only_counts or X.index.isin(other.index).all():
            raise InputError(
                f"X and {name} have different indexes; to pair their rows by index, give "
                f"{name}.loc[X.index], or to pair them by position, {name}.to_numpy()"
            )
