"""Labelled rows of named features."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import Matrix
from lrcore.core.types import Codes, Floats, Label, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.positions import Positions
from lrcore.data.text_column import TextColumn
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.text import TextFeatures, require_same_features
from lrcore.schema.unicode import has_unspaced
from lrcore.targets.classes import encode_labels, ordered_task
from lrcore.targets.task import SeveralLabels, Task, one_label_task

__all__ = [
    "Dataset",
    "checked_row_weights",
    "class_summary",
    "needs_tokenising",
    "tokenised_as",
    "with_features",
    "with_positive",
]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows of named features. Make one with `lrcore.read` or a `from_` method."""

    matrix: Matrix
    vocabulary: Vocabulary
    codes: Codes
    """Each row's label, as an index into `classes`. If rows have several labels, this is a
    boolean matrix with a column for each of `classes`."""
    task: Task
    features: TextFeatures | None = None
    from_text: bool = False
    row_weights: Floats | None = None
    texts: Callable[[Sequence[int]], list[str]] | None = None
    """Gives the raw text of the given rows. The Dataset holds it, and needs no file for it."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The names of a table's columns by their roles, where the user had to choose them."""
    group: Offsets | None = None
    """A number for each row. Folds keep the rows of one number together."""
    time: Floats | None = None
    """A number for each row. Folds train on lower numbers than they test."""
    kept: Mapping[str, Sequence[str]] | None = None
    """The cells of the columns that are to be carried into the results, by name."""
    positions: Positions | None = None
    """Where the rows are in their files."""
    default_features: bool = False
    """Whether the user left `features` to lrcore, so that a model may use its own instead."""
    sources: tuple[str, ...] = ()
    """The files, folders and patterns that were read. No results are written over them."""

    def __post_init__(self) -> None:
        if len(self.codes) != self.matrix.n_rows:
            raise InputError(f"there are {self.matrix.n_rows} rows but {len(self.codes)} labels")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of format version 2 have another name for `positions`, and only point at files.
        if "classes" in state:
            state["task"] = one_label_task(state.pop("classes"))
        vars(self).update({"positions": state.pop("places", None), **state})
        if checked_against := getattr(self.texts, "of", None):
            vars(self)["texts"] = checked_against(self)

    def __len__(self) -> int:
        return self.matrix.n_rows

    def __repr__(self) -> str:
        return (
            f"<Dataset: {len(self):,} rows, {len(self.vocabulary):,} features, "
            f"classes {class_summary(self.classes)}>"
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        """The distinct labels. Of two, the second is the positive one."""
        return self.task.classes

    @property
    def labels(self) -> list[Any]:
        """Each row's label or, if rows have several, its list of them."""
        if isinstance(self.task, SeveralLabels):
            return [list(compress(self.classes, row)) for row in self.codes.tolist()]
        return [self.classes[code] for code in self.codes.tolist()]

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None] | TextColumn,
        labels: Iterable[Any],
        *,
        features: TextFeatures | None = None,
        weight: ArrayLike | None = None,
        positive: Label | None = None,
        threads: int | None = None,
        _presence: bool = False,  # as for `read`
    ) -> "Dataset":
        """Tokenise raw texts, by default on every core. A missing text counts as a blank one."""
        column = texts if isinstance(texts, TextColumn) else TextColumn(texts)
        used = features or TextFeatures()
        used = used.with_fields(column.fields) if column.columns else used
        return cls(
            *_tokenised(column, used, threads, _presence),
            *encode_labels(labels, positive),
            features=used,
            default_features=features is None and not used.fields,
            from_text=True,
            row_weights=checked_row_weights(weight, len(column)),
            texts=column,
            columns=used.fields.by_kind() if used.fields else column.columns,
        )

    @classmethod
    def from_dicts(
        cls,
        rows: Iterable[Mapping[str, float]],
        labels: Iterable[Any],
        *,
        weight: ArrayLike | None = None,
        positive: Label | None = None,
    ) -> "Dataset":
        """Take each row as a mapping from feature name to value."""
        builder = MatrixBuilder("pairs", None)
        builder.add_dicts(rows)
        matrix, vocabulary = builder.finish()
        row_weights = checked_row_weights(weight, matrix.n_rows)
        return cls(matrix, vocabulary, *encode_labels(labels, positive), row_weights=row_weights)

    @classmethod
    def from_csr(
        cls,
        matrix: Any,
        labels: Iterable[Any],
        *,
        names: Iterable[str] | None = None,
        weight: ArrayLike | None = None,
        positive: Label | None = None,
    ) -> "Dataset":
        """Take a SciPy sparse matrix. Without `names`, its columns are named "0", "1" and so on."""
        csr = matrix.tocsr()
        n_rows, n_features = csr.shape
        vocabulary = Vocabulary.numbered(n_features) if names is None else Vocabulary(names)
        if len(vocabulary) != n_features:
            raise InputError(f"{n_features} columns need as many distinct names")
        return cls(
            Matrix.checked(csr.indptr, csr.indices, csr.data, n_features),
            vocabulary,
            *encode_labels(labels, positive),
            row_weights=checked_row_weights(weight, n_rows),
        )

    def to_csr(self) -> Any:
        """Return a SciPy copy of the matrix, with its columns in the order of `vocabulary`."""
        return self.matrix.to_scipy()


def with_features(data: Dataset, features: TextFeatures, threads: int | None) -> Dataset:
    """Tokenise the rows' texts again, under other settings."""
    assert data.texts is not None
    texts = data.texts
    column = texts if isinstance(texts, TextColumn) else TextColumn(texts(range(len(data))))
    matrix, vocabulary = _tokenised(column, features, threads)
    return replace(data, matrix=matrix, vocabulary=vocabulary, features=features)


def needs_tokenising(data: Dataset, features: TextFeatures) -> bool:
    """Whether the rows' features are not what these settings give, and are ours to replace."""
    if not data.from_text or data.features is None:
        return False
    if data.features != features:
        return data.default_features and data.features.fields == features.fields
    return data.features.unspaced_ngrams != features.unspaced_ngrams and has_unspaced(
        data.vocabulary.to_buffers()[0].decode()
    )


def tokenised_as(data: Dataset, features: TextFeatures | None, threads: int | None = 1) -> Dataset:
    """Return the rows under a model's text settings, or refuse if the user gave them others."""
    if features and needs_tokenising(data, features):
        return with_features(data, features, threads)
    require_same_features(features, data.features)
    return data


def _tokenised(
    column: TextColumn, features: TextFeatures, threads: int | None, presence: bool = False
) -> tuple[Matrix, Vocabulary]:
    builder = MatrixBuilder("text", features, threads, presence)
    for piece in column.pieces():
        builder.add(piece())
    return builder.finish()


def with_positive(data: Dataset, label: Label) -> Dataset:
    """Return the rows with this one of their two classes as the positive one."""
    if isinstance(data.task, SeveralLabels):
        raise UsageError("positive needs two classes, but these rows have lists of labels")
    task = ordered_task(data.classes, label)
    return replace(data, task=task, codes=data.codes ^ (task.classes != data.classes))


def class_summary(classes: Sequence[Label]) -> str:
    """List the classes, or the first few of many."""
    return str(list(classes[:20])) + (f" and {len(classes) - 20:,} more" if classes[20:] else "")


def checked_row_weights(weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return the weights as floats, or say what is wrong with them."""
    if weight is None:
        return None
    try:
        weights = np.array(weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"row weights must be numbers: {error}") from None
    if weights.shape != (n_rows,):
        raise InputError(f"{n_rows} rows need {n_rows} weights, not the shape {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("row weights must be finite and not negative")
    return weights
