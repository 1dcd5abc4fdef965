"""What kind of rows an object in memory holds, and a Dataset of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrcore.core.errors import InputError, UsageError
from lrcore.core.frames import column_names, is_table, library_of
from lrcore.core.matrix import Matrix
from lrcore.core.values import is_missing
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset, checked_row_weights, tokenised_as
from lrcore.data.frames import FrameRows, frame_request
from lrcore.data.text_column import TextColumn
from lrcore.formats.base import ColumnNames, Request
from lrcore.formats.headers import name_key, note_unused
from lrcore.schema.text import TextFeatures
from lrcore.targets.classes import encode_labels

__all__ = ["Numbers", "as_dataset", "as_rows", "require_same_order"]

_NO_COLUMNS: ColumnNames = {}


class Numbers(NamedTuple):
    """A matrix. Its columns are named by their numbers unless it came with names."""

    matrix: Matrix
    names: Vocabulary | None = None
    is_sparse: bool = False
    """A sparse matrix is often only as wide as its last entry, but a dense one has every column."""

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.numbered(self.matrix.n_features) if self.names is None else self.names


def as_rows(
    X: Any, columns: ColumnNames = _NO_COLUMNS
) -> TextColumn | Numbers | list[Mapping[str, float]]:
    """Recognise texts, a sparse or dense matrix, dicts, or a table with a model's `columns`."""
    if isinstance(X, TextColumn):
        return X
    if isinstance(X, str | bytes | Mapping):
        raise InputError("expected many rows, not one; put it in a list, or use hypothesis")
    if "number" in columns and type(X) is list and not X:
        return []
    if "number" in columns or ("text" in columns and is_table(X) and len(column_names(X)) > 1):
        return FrameRows(X, Request(False, trained_on=columns))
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
        return TextColumn(X)
    rows: Any = X if hasattr(X, "__len__") else list(X)
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes):
        return TextColumn(rows) if len(rows) else []
    if isinstance(first, Mapping):
        return [{} if is_missing(row) else row for row in rows]
    return _array_rows(np.array(list(rows), dtype=object))


def _table_rows(table: Any) -> TextColumn | Numbers:
    names = column_names(table)
    columns = [np.asarray(table[name]) for name in names]
    rows = _array_rows(np.column_stack(columns) if columns else np.empty((len(table), 0)))
    return rows._replace(names=Vocabulary(map(str, names))) if isinstance(rows, Numbers) else rows


def _array_rows(array: Any) -> TextColumn | Numbers:
    if array.ndim != 2:
        raise InputError(
            f"a matrix needs rows of equal length, not the shape {array.shape}; "
            "for one row of numbers, put it in a list"
        )
    if array.dtype.kind in "OUT" and any(isinstance(cell, str) for cell in array.flat):
        if array.shape[1] == 1:
            return TextColumn(array[:, 0])
        raise InputError(
            "this table holds more than numbers; give just its one column of text, or name them "
            "in LogisticRegression(text=..., category=..., number=...)"
        )
    try:
        values = array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"a matrix must hold only numbers: {error}") from None
    present = values != 0
    indptr = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    return Numbers(Matrix.checked(indptr, np.nonzero(present)[1], values[present], array.shape[1]))


def as_dataset(
    X: Any,
    y: Any,
    features: TextFeatures | None,
    weights: ArrayLike | None,
    threads: int | None = 1,
    columns: ColumnNames = _NO_COLUMNS,
    presence: bool = False,
) -> Dataset:
    """Return a Dataset, or rows with their labels, as a Dataset.

    `features` tokenises raw text. For other rows it declares how their features were made.
    `columns` has what the user gave as `text`, `category` and `number`.
    """
    if isinstance(X, Dataset):
        _require_columns(X, columns)
        if y is not None:
            raise UsageError("a Dataset has its own labels; leave out y")
        if features and X.features and not features.fields and columns:
            features = features.with_fields(X.features.fields)
        data = tokenised_as(X, features, threads)
    elif y is None:
        raise UsageError("these rows have no labels; give y as well, or a Dataset from lrcore.read")
    else:
        require_same_order(X, y=y, weight=weights)
        if request := frame_request(columns):
            rows: Any = FrameRows(X, request)
            note_unused([name for name in rows.unused if name != getattr(y, "name", None)])
        else:
            rows = as_rows(X, features.fields.by_kind() if features and features.fields else {})
        data = _labelled(rows, y, features, threads, presence)
        if features and data.features:
            features = data.features  # which now name the columns
    if features is not None:
        data = replace(data, features=features, default_features=False)
    if weights is not None:
        data = replace(data, row_weights=checked_row_weights(weights, len(data)))
    return data


def _require_columns(data: Dataset, columns: ColumnNames) -> None:
    """A Dataset's columns were chosen when it was read, so the estimator's can only agree."""
    for kind, names in columns.items():
        if names is None:
            continue
        asked, found = (
            name_key("".join(map(str, [each] if isinstance(each, str | int) else each)))
            for each in (names, data.columns.get(kind, ()))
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


def _labelled(
    rows: TextColumn | Numbers | list[Mapping[str, float]],
    labels: Any,
    features: TextFeatures | None,
    threads: int | None,
    presence: bool,
) -> Dataset:
    if isinstance(rows, TextColumn):
        return Dataset.from_texts(
            rows, labels, features=features, threads=threads, _presence=presence
        )
    if isinstance(rows, Numbers):
        is_fixed = rows.names is None and not rows.is_sparse
        columns = {"count": rows.matrix.n_features} if is_fixed else {}
        return Dataset(rows.matrix, rows.vocabulary(), *encode_labels(labels), columns=columns)
    return Dataset.from_dicts(rows, labels)
