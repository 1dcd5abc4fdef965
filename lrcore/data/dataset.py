"""Labelled rows of named features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lrcore.core.budget import Budget
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import Matrix
from lrcore.core.pickling import Pickled
from lrcore.core.threads import thread_count
from lrcore.core.types import Codes, Floats, Kept, Label, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.batches import Positions
from lrcore.data.census import NO_PRUNING
from lrcore.data.raw_rows import RawRows, text_rows
from lrcore.data.truth import targets_of
from lrcore.schema.schema import Layout, Schema
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import TokenBuilder
from lrcore.targets.classes import encode_labels, ordered_task
from lrcore.targets.labels import Blame, blame_row
from lrcore.targets.number import OneNumber
from lrcore.targets.task import Task, one_label_task

__all__ = ["Dataset", "checked_row_weights", "task_summary"]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Pickled):
    """Labelled rows of named features. Make one with `lrcore.read` or a `from_` method."""

    matrix: Matrix
    vocabulary: Vocabulary
    codes: Codes
    """Each row's label, as an index into `classes`. If rows have several labels, this is a
    boolean matrix with a column for each of `classes`. If they have targets, it is those."""
    task: Task
    schema: Schema = field(default_factory=Schema)
    row_weights: Floats | None = None
    texts: RawRows | None = None
    """The rows before they were tokenised. The Dataset holds them, and needs no file for that."""
    group: Offsets | None = None
    """A number for each row. Folds keep the rows of one number together."""
    time: Floats | None = None
    """A number for each row. Folds train on lower numbers than they test."""
    kept: Kept | None = None
    positions: Positions | None = None
    """Where the rows are in their files."""
    default_features: bool = False
    """Whether the user left `features` to lrcore, so that a model may use its own instead."""
    sources: tuple[str, ...] = ()
    """The files, folders and patterns that were read. No results are written over them."""
    fewest_rows: int = 1
    """A large corpus keeps only the features of so many rows."""
    unknown_words: float | None = None
    """If features were left out, the share of a new row's words that no row has."""
    rare_words: float = 0.0
    """The share of them that are left out, or that no row has."""
    sampled: Mask | None = None
    """The rows in which the features were counted, if not all of them."""

    def __post_init__(self) -> None:
        if len(self.codes) != self.matrix.n_rows:
            raise InputError(f"there are {self.matrix.n_rows} rows but {len(self.codes)} labels")

    def __len__(self) -> int:
        return self.matrix.n_rows

    def __repr__(self) -> str:
        sizes = f"{len(self):,} rows, {len(self.vocabulary):,} features"
        return f"<Dataset: {sizes}, {task_summary(self.task)}>"

    @property
    def classes(self) -> tuple[Label, ...]:
        """The distinct labels. Of two, the second is the positive one."""
        return self.task.classes

    @property
    def labels(self) -> list[Any]:
        """Each row's label or target or, if rows have several, its list of them."""
        return self.task.decode(self.codes).to_list()

    @property
    def features(self) -> TextFeatures | None:
        """How the text was tokenised, if that is known."""
        return self.schema.for_users

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None],
        labels: Iterable[Any],
        *,
        features: TextFeatures | None = None,
        weight: ArrayLike | None = None,
        positive: Label | None = None,
        threads: int | None = None,
    ) -> "Dataset":
        """Tokenise raw texts, by default on every core. A missing text counts as a blank one."""
        schema = Schema.named({}, Schema.given(features).features)
        data = cls.of_raw(text_rows(texts), schema, default_features=features is None)
        return data.labelled(labels, positive, weight).tokenised(threads)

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
        return cls.of_dicts(rows).labelled(labels, positive, weight)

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
        n_features = csr.shape[1]
        vocabulary = Vocabulary.numbered(n_features) if names is None else Vocabulary(names)
        if len(vocabulary) != n_features:
            raise InputError(f"{n_features} columns need as many distinct names")
        rows = cls.of(Matrix.checked(csr.indptr, csr.indices, csr.data, n_features), vocabulary)
        return rows.labelled(labels, positive, weight)

    def to_csr(self) -> Any:
        """Return a SciPy copy of the matrix, with its columns in the order of `vocabulary`."""
        return self.matrix.to_scipy()

    # For the rest of the package

    @cached_property
    def layout(self) -> Layout:
        return self.schema.layout(self.vocabulary)

    @classmethod
    def of(cls, matrix: Matrix, vocabulary: Vocabulary, **others: Any) -> "Dataset":
        """Return rows that have no labels yet. So do the two methods below."""
        return cls(
            matrix, vocabulary, np.zeros(matrix.n_rows, np.int32), one_label_task(()), **others
        )

    @classmethod
    def of_raw(cls, rows: RawRows, schema: Schema, **others: Any) -> "Dataset":
        """These have no features either, until they are `tokenised` or made `whole`."""
        blank = Matrix(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32), None, 0)
        return cls.of(blank, Vocabulary(), schema=schema, texts=rows, unknown_words=1.0, **others)

    @classmethod
    def of_dicts(cls, rows: Iterable[Mapping[str, float]]) -> "Dataset":
        builder = TokenBuilder("pairs")
        builder.add_dicts(rows)
        return cls.of(*builder.finish())

    @property
    def is_whole(self) -> bool:
        return self.unknown_words is None

    def tokenised(
        self, threads: int | None = 1, presence: bool = False, budget: Budget | None = None
    ) -> "Dataset":
        """Return raw rows with the features to train on. With `presence`, words are not counted."""
        from lrcore.core.shards import InMemory  # scoring starts sooner without these
        from lrcore.data.tokenising import Tokeniser

        how = presence, thread_count(threads), budget or Budget()
        rows = InMemory([self._raw_rows()]), InMemory([self.codes])
        found = Tokeniser(self.schema, self.task, *how).run(*rows)
        return replace(
            self,
            matrix=found.matrices.sum(),
            vocabulary=found.vocabulary,
            **found.fields,
            sampled=found.sampled.only if found.sampled else None,
        )

    def whole(self, threads: int | None = 1) -> "Dataset":
        """Return the rows with all their features, as any model but one of their own needs them."""
        if self.is_whole:
            return self
        from lrcore.data.tokenising import all_features

        matrix, names = all_features(self._raw_rows(), self.schema, threads)
        return replace(self, matrix=matrix, vocabulary=names, sampled=None, **NO_PRUNING)

    def _raw_rows(self) -> RawRows:
        if self.texts is None or len(self.texts) != len(self):
            raise InputError("this Dataset needs its texts, but has lost them; read it again")
        return self.texts

    def labelled(
        self,
        labels: Any,
        positive: Label | None = None,
        weight: ArrayLike | None = None,
        known: Sequence[Label] = (),
    ) -> "Dataset":
        codes, task = encode_labels(labels, positive, known=known)
        weights = checked_row_weights(weight, len(self))
        return replace(self, codes=codes, task=task, row_weights=weights)

    @property
    def blame(self) -> Blame:
        """Makes the error for a row, which names its file and line if it has those."""
        return self.positions.blame if self.positions else blame_row

    def with_targets(self, targets: Any) -> "Dataset":
        return replace(self, codes=targets_of(targets), task=OneNumber())

    def with_positive(self, label: Label) -> "Dataset":
        """Return the rows with this one of their two classes as the positive one."""
        self.task.require_classes("positive")
        if self.task.is_multi_label:
            raise UsageError("positive needs two classes, but these rows have lists of labels")
        task = ordered_task(self.classes, label)
        return replace(self, task=task, codes=self.codes ^ (task.classes != self.classes))

    def schema_for(self, wanted: Schema) -> Schema | None:
        """Return the schema to read the rows again under, if they are not as `wanted` gives them.

        Text settings that the user gave stand, so other ones are refused.
        """
        own, features = self.schema, wanted.features
        is_ours = self.default_features and own.from_text
        wanted.require_rows(replace(own, features=features) if is_ours else own)
        if not own.from_text or own.features is None or features is None:
            return None
        columns = wanted.with_curves(()) if wanted.is_table else own
        schema = replace(columns, features=features, label=own.label)
        is_same = schema == own and own.features.gives_tokens_of(features, self.vocabulary)
        return None if is_same else schema

    def under(self, wanted: Schema, threads: int | None = 1) -> "Dataset":
        """Return the rows as a model with this schema reads them."""
        if schema := self.schema_for(wanted):
            return replace(self, schema=schema, unknown_words=1.0).whole(threads)
        return self.whole(threads)


def task_summary(task: Task) -> str:
    """List the classes, or the first few of many."""
    more = f" and {len(task.classes) - 20:,} more" if task.classes[20:] else ""
    return "numbers as targets" if task.is_number else f"classes {list(task.classes[:20])}{more}"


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
