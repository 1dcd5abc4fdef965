"""The prior: a learner on pretrained word vectors, for when labelled rows are few.

A row is the sum of its words' vectors, and linear discriminant analysis separates the classes
there. That is linear in the words, so it comes down to one weight for each word, including the
words that no training row has. It needs only sums over the rows, and no iterations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.notes import note
from lrcore.core.shards import Shard
from lrcore.core.spans import Spans
from lrcore.core.task import OneOfMany, Task
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.builder import MatrixBuilder
from lrcore.features.text import TextFeatures
from lrcore.io.vectors import Vectors, WordTable, read_vectors
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.train.bayes import single_words
from lrcore.train.learner import Components, Picked, Training, row_scale
from lrcore.train.mixing import Prior
from lrcore.train.rows import Rows

__all__ = ["WordVectors", "with_vectors"]

# The model gets weights for this many of the source's commonest words, or fewer with many classes.
_MOST_WORDS = 200_000
_MOST_WEIGHTS = 2**24
# The covariance is drawn toward a sphere, as if by this many rows for each dimension.
_SHRINKAGE = 3.0
_ROWS_AT_ONCE = 2048
_FEW_COVERED = 0.2


@dataclass(frozen=True, eq=False)
class WordVectors:
    """The learner. `vectors[vector_of[column]]` belongs to a column, unless `vector_of` is -1."""

    vectors: Vectors
    vector_of: Ids
    own: Mask
    """Marks the columns that are the source's own words, which a model has without seeing them."""

    # With few rows in many dimensions, a discriminant is far too sure of itself.
    priors = (Prior(0.1, 1.0, least=0.0),)

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        return [[self._components(training)] * len(penalties) for training in trainings]

    def _components(self, training: Training) -> Components:
        shards, task = training.rows.shards, training.rows.task
        assert training.norm_scale is not None
        # Common words say least. The full idf would overrate the words that happen to be unseen.
        emphasis = np.sqrt(training.statistics.idf()) * (training.kept & (self.vector_of >= 0))
        embedding = _Embedding(self.vectors, self.vector_of, emphasis, training.norm_scale)
        sums = shards.map(_moments, training.weights, shards.share(embedding), task).sum(
            _Moments.plus
        )
        directions, bias = _discriminant(sums, task)
        bias *= training.settings.bias

        def parameters(amounts: Floats) -> Parameters:
            return embedding.word_weights(directions * amounts[0]), bias * amounts[0]

        return Components(partial(_margins, embedding, directions, bias), parameters)


def with_vectors(rows: Rows, source: str) -> tuple[Rows, WordVectors]:
    """Return the rows with a column for each of the source's own words too, and their learner."""
    data = rows.header
    if not data.from_text or data.features is None:
        raise UsageError("a prior needs raw text, but these rows are ready-made features")
    words = data.vocabulary.take(np.flatnonzero(single_words(data.vocabulary)))
    most = min(_MOST_WORDS, _MOST_WEIGHTS // rows.task.width)
    table = read_vectors(source, most, list(words))
    names, chosen = _as_features(table, data.features)
    covered = np.count_nonzero(names.locate(words) >= 0) / max(len(words), 1)
    if not len(names):
        raise InputError("none of the entries in this table is a word", source)
    if len(words) and covered < _FEW_COVERED:
        note(
            f"the prior has only {covered:.0%} of these texts' words; is it for their language?",
            True,
        )

    vocabulary = data.vocabulary.take(np.arange(len(data.vocabulary)))
    own_columns = vocabulary.extend(names.take(np.flatnonzero(chosen < table.n_own)))
    own = np.bincount(own_columns, minlength=len(vocabulary)) > 0
    vector_of = np.append(chosen, -1).astype(np.int32)[names.locate(vocabulary)]
    header = replace(data, matrix=_widened(data.matrix, len(vocabulary)), vocabulary=vocabulary)
    shards = rows.shards.map(_widened_shard, len(vocabulary))
    return replace(rows, header=header, shards=shards), WordVectors(table.vectors, vector_of, own)


def _as_features(table: WordTable, features: TextFeatures) -> tuple[Vocabulary, Ids]:
    """Tokenise the table's words as the texts were. Return the names, and the word behind each.

    Several words can give one name, as "Runs" and "run" do. The first, and so commonest, stands.
    """
    builder = MatrixBuilder("text", replace(features, ngrams=1, char_ngrams=0, word_edges=False))
    builder.add(Spans.of(table.words))
    matrix, names = builder.finish()
    whole = np.flatnonzero(np.diff(matrix.indptr) == 1)
    ids, first = np.unique(matrix.indices[matrix.indptr[whole]], return_index=True)
    return names.take(ids), whole[first].astype(np.int32)


def _widened(matrix: Matrix, n_features: int) -> Matrix:
    return replace(matrix, n_features=n_features)


def _widened_shard(shard: Shard, n_features: int) -> Shard:
    return replace(shard, matrix=_widened(shard.matrix, n_features))


@dataclass(frozen=True, eq=False)
class _Embedding:
    """Turns rows into the sums of their words' vectors, over the rows' lengths."""

    vectors: Vectors
    vector_of: Ids
    emphasis: Floats
    """A factor for each column, which is 0 for those that have no say."""
    norm_scale: Floats

    def of(self, rows: Matrix) -> Floats:
        checkpoint()
        used = np.unique(rows.indices[self.emphasis[rows.indices] > 0])
        places = np.full(rows.n_features, -1, np.int32)
        places[used] = np.arange(len(used))
        table = self.vectors[self.vector_of[used]] * self.emphasis[used, np.newaxis]
        sums = rows.renumber(places, len(used)).times(table)
        return sums * row_scale(rows, self.norm_scale)[:, np.newaxis]

    def word_weights(self, directions: Floats) -> Matrix:
        """Return the weights under which rows get the margins `self.of(rows) @ directions`."""
        used, width = np.flatnonzero(self.emphasis), directions.shape[1]
        parts = (self.vectors[self.vector_of[run]] @ directions for run in _runs(used))
        values = np.concatenate(list(parts)) * self.emphasis[used, np.newaxis]
        margins = np.tile(np.arange(width, dtype=np.int32), len(used))
        return Matrix(offsets((self.emphasis > 0) * width), margins, values.ravel(), width)


class _Moments(NamedTuple):
    """Weighted sums over embedded rows: of 1, of the rows, and of their outer products."""

    rows: float
    total: Floats
    squares: Floats
    inside_rows: Floats
    """These two are the first two again, over the rows that each margin is in favour of."""
    inside: Floats

    def plus(self, other: "_Moments") -> "_Moments":
        return _Moments._make(map(add, self, other))


def _moments(shard: Shard, weights: Floats, embedding: _Embedding, task: Task) -> _Moments:
    def of_run(rows: Offsets) -> _Moments:
        points, own = embedding.of(shard.matrix.take(rows)), weights[rows]
        targets = task.targets(shard.codes[rows]) * own[:, np.newaxis]
        rooted = points * np.sqrt(own)[:, np.newaxis]
        return _Moments(
            own.sum(), own @ points, rooted.T @ rooted, targets.sum(axis=0), targets.T @ points
        )

    return reduce(_Moments.plus, map(of_run, _runs(np.flatnonzero(weights))))


def _discriminant(sums: _Moments, task: Task) -> tuple[Floats, Floats]:
    """Return the directions (n_dimensions, width) and biases that give log likelihood ratios."""
    mean = sums.total / sums.rows
    scatter = sums.squares - sums.rows * np.outer(mean, mean)
    spread = np.trace(scatter) / sums.rows or 1.0

    def centres(totals: Floats, rows: Floats) -> Floats:
        """A side with no rows is put at the mean, where it says nothing."""
        rows = rows[:, np.newaxis]
        seen = rows > 1e-9 * sums.rows
        return np.where(seen, totals / np.where(seen, rows, 1), mean)

    inside = centres(sums.inside, sums.inside_rows)
    if isinstance(task, OneOfMany):
        against = mean
        scatter -= (inside - mean).T * sums.inside_rows @ (inside - mean)
    else:
        against = centres(sums.total - sums.inside, sums.rows - sums.inside_rows)
    covariance = (scatter + _SHRINKAGE * spread * np.eye(len(mean))) / (
        sums.rows + _SHRINKAGE * len(mean)
    )
    directions = np.linalg.solve(covariance, (inside - against).T)
    return directions, -np.einsum("kd,dk->k", inside + against, directions) / 2


def _margins(
    embedding: _Embedding, directions: Floats, bias: Floats, shard: Shard, rows: Picked
) -> Floats:
    runs = _runs(np.arange(shard.matrix.n_rows)[rows])
    margins = [embedding.of(shard.matrix.take(run)) @ directions for run in runs]
    return (np.concatenate(margins) + bias)[np.newaxis]


def _runs(numbers: Offsets) -> list[Offsets]:
    return np.array_split(numbers, 1 + len(numbers) // _ROWS_AT_ONCE)
