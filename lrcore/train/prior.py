"""The prior: a learner on pretrained word vectors, for when labelled rows are few.

A row is a point: the sum of its words' vectors. Linear discriminant analysis separates the classes
of those points. That is linear in the words, so it comes down to one weight for each word,
including the words that no training row has. It needs only sums over the rows, and no iterations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.notes import note
from lrcore.core.shards import Shard
from lrcore.core.spans import Spans
from lrcore.core.sparse import times_rows
from lrcore.core.threads import checkpoint
from lrcore.core.types import Floats, Ids, Mask, Offsets, Picked
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.rows import Rows
from lrcore.formats.vectors import Vectors, WordTable, read_vectors
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import tokenised
from lrcore.solvers.problem import Parameters, SolverOptions
from lrcore.targets.task import Task
from lrcore.train.learner import Components, Training, linear_margins
from lrcore.train.mixing import Prior

__all__ = ["WordVectors", "with_vectors"]

# So many of the source's words get weights, and so many of the rows'. With many classes, fewer do.
_MOST_WORDS = 200_000
_MOST_WEIGHTS = 2**23
# The covariance is drawn toward a sphere, as if by this many rows for each dimension.
_SHRINKAGE = 3.0
# It is estimated on a sample of at most about so many rows, with so many words in all.
_SAMPLED_ROWS, _SAMPLED_WORDS = 12_000, 400_000
_ROWS_AT_ONCE = 1024
_SHARED_BIAS = 0.5
_FEW_COVERED = 0.2


@dataclass(frozen=True, eq=False)
class WordVectors:
    """The learner."""

    columns: Offsets
    """The columns that have a vector, in rising order. They are called the words here."""
    vectors: Vectors
    own: Mask
    """Marks the columns that are the source's own words, which a model has without seeing them."""

    # With few rows in many dimensions, a discriminant is far too sure of itself.
    priors = (Prior(0.1, 1.0, least=0.0),)

    def fit(
        self, trainings: Sequence[Training], penalties: Sequence[float], options: SolverOptions
    ) -> list[list[Components]]:
        return [[self._components(training)] * len(penalties) for training in trainings]

    def _components(self, training: Training) -> Components:
        rows, statistics, kept = training.rows, training.statistics, training.kept[self.columns]
        # Common words say least. The full idf would overrate the words that happen to be unseen.
        emphasis = np.sqrt(statistics.idf()[self.columns]) * kept
        scales = map(rows.shards.share, (self.columns, emphasis, training.norm_scale))
        words = rows.shards.map(_words, training.weights, *scales)
        sums = words.map(_class_sums, rows.task).sum()
        inside = statistics.class_rows[-rows.task.width :]
        centres = _centres(self._points(sums), inside, statistics.rows)

        sizes = words.map(lambda own: np.array([own.matrix.n_rows, len(own.matrix.indices)])).sum()
        share = min(np.array([_SAMPLED_ROWS, _SAMPLED_WORDS]) / np.maximum(sizes, 1))
        sample = words.map(_sampled, training.weights, rows.sample(share)).gather()
        covariance = self._covariance(sample, rows.task, centres)
        directions, bias = _discriminant(covariance, centres, rows.task)
        # Part of the bias is shared out among the words. A constant alone would outweigh the
        # evidence of a row that is much shorter than the training rows.
        shared = _SHARED_BIAS if training.settings.bias else 1.0
        each = shared * bias * statistics.rows / (sums[:, -1].sum() or 1)
        values = (self.vectors @ directions.astype(np.float32) + each) * emphasis[:, np.newaxis]
        if l1 := training.settings.l1:  # a sparse model is wanted, so only the telling words stay
            kept &= np.abs(values).max(axis=1) > (1 + l1) * values.std()
        table = _by_column(values[kept], self.columns[kept], len(training.kept))
        found = table, (1 - shared) * bias
        return Components(partial(_margins, found, training.norm_scale), partial(_taken, found))

    def _points(self, sums: Floats) -> Floats:
        """Turn each column of amounts of the words into the sum of their vectors."""
        seen = np.flatnonzero(sums[:, -1])
        return (sums[seen].T.astype(np.float32) @ self.vectors[seen]).astype(np.float64)

    def _covariance(self, sample: Sequence[Shard], task: Task, centres: Floats) -> Floats:
        """Measure the points around their class's centre if there are many, or else the mean."""
        size = self.vectors.shape[1]
        scatter, squares, weight = np.zeros((size, size)), 0.0, 0.0
        for part in sample:
            for first in range(0, part.matrix.n_rows, _ROWS_AT_ONCE):
                checkpoint()
                run = slice(first, first + _ROWS_AT_ONCE)
                matrix, roots = part.matrix.take(run), np.sqrt(part.row_weights[run, np.newaxis])
                used, places = np.unique(matrix.indices, return_inverse=True)
                matrix = replace(matrix, indices=places.astype(np.int32), n_features=len(used))
                points = matrix.times(self.vectors[used])
                squares += np.square((points - centres[-1]) * roots).sum()
                points -= centres[part.codes[run] if task.is_softmax else -1]
                points *= roots
                scatter += points.T @ points
            weight += part.row_weights.sum()
        sphere = np.eye(size) * (squares / weight if squares else 1.0)
        covariance: Floats = (scatter + _SHRINKAGE * sphere) / (weight + _SHRINKAGE * size)
        return covariance


def with_vectors(rows: Rows, source: str) -> tuple[Rows, WordVectors]:
    """Return the rows with a column for each of the source's own words too, and their learner."""
    data, schema = rows.header, rows.header.schema
    if not schema.texts or schema.features is None:
        raise UsageError(f"a prior needs raw text, but these rows have {schema}")
    most = min(_MOST_WORDS, _MOST_WEIGHTS // rows.task.width)
    # Names are numbered as they first appear, so the common ones come early.
    _, written = data.layout.texts[0]
    words = written.take(np.flatnonzero(written.single_words)[:most])
    table = read_vectors(source, most, list(words))
    names, chosen = _as_features(table, schema.features)
    if not len(names):
        raise InputError("none of the entries in this table is a word", source)
    if len(words) and (covered := np.mean(names.locate(words) >= 0)) < _FEW_COVERED:
        doubt = f"the prior has only {covered:.0%} of these texts' words; is it for their language?"
        note(doubt, is_warning=True)

    # In a table, the vectors serve the first text, which is all the texts if there are several.
    names = Vocabulary.joined([names], schema.prefixes[:1])
    vocabulary, own_columns = data.vocabulary.united(
        names.take(np.flatnonzero(chosen < table.n_own))
    )
    own = np.bincount(own_columns, minlength=len(vocabulary)) > 0
    columns = np.flatnonzero((places := names.locate(vocabulary)) >= 0)
    learner = WordVectors(columns, table.vectors[chosen[places[columns]]], own)
    header = replace(data, matrix=replace(data.matrix, n_features=len(own)), vocabulary=vocabulary)
    return replace(rows, header=header, shards=rows.shards.map(_widened, len(own))), learner


def _as_features(table: WordTable, features: TextFeatures) -> tuple[Vocabulary, Ids]:
    """Tokenise the table's words as the texts were. Return the names, and the word behind each.

    Several words can give one name, as "Runs" and "run" do. The first, and so commonest, stands.
    """
    words_alone = replace(features, ngrams=1, char_ngrams=0, word_edges=False, unspaced_ngrams=0)
    matrix, names = tokenised(Spans.of(table.words), words_alone)
    whole = np.flatnonzero(np.diff(matrix.indptr) == 1)
    ids, first = np.unique(matrix.indices[matrix.indptr[whole]], return_index=True)
    return names.take(ids), whole[first].astype(np.int32)


def _widened(shard: Shard, n_features: int) -> Shard:
    return replace(shard, matrix=replace(shard.matrix, n_features=n_features))


def _words(
    shard: Shard, weights: Floats, columns: Offsets, emphasis: Floats, norm_scale: Floats | None
) -> Shard:
    """Return the training rows, as the amount of each word's vector that their points have."""
    used = weights > 0

    def amounts(part: Matrix, rows: slice) -> Matrix:
        matrix = part.take(used[rows])
        factors = None if norm_scale is None else matrix.unit_factors(norm_scale)
        return matrix.take_columns(columns).scaled(emphasis, row_scale=factors)

    return Shard(shard.matrix.mapped(amounts), shard.codes[used], weights[used])


def _sampled(words: Shard, weights: Floats, marked: Mask) -> Shard:
    rows = np.flatnonzero(marked[weights > 0])
    return Shard(words.matrix.take(rows), words.codes[rows], words.row_weights[rows])


def _class_sums(words: Shard, task: Task) -> Floats:
    """(n_words, width + 1): add up the rows that each margin is in favour of, and then all."""
    sums = np.zeros((words.matrix.n_features, task.width + 1))
    for part, own in words.matrix.parts():
        rows, classes = marked = np.nonzero(targets := task.targets(words.codes[own]))
        members = part.take(rows).scaled(row_scale=words.row_weights[own][rows] * targets[marked])
        cells = members.indices, np.repeat(classes, np.diff(members.indptr))
        np.add.at(sums, cells, members.entry_values)
    sums[:, -1] = words.matrix.column_sums(words.row_weights)
    return sums


def _centres(sums: Floats, inside: Floats, rows: float) -> Floats:
    """Return the mean points inside each class, then outside each, and last that of all the rows.

    A side with no rows is put at the last, where it says nothing.
    """
    sums = np.vstack([sums[:-1], sums[-1] - sums[:-1], sums[-1]])
    counts = np.r_[inside, rows - inside, rows][:, np.newaxis]
    seen = counts > 1e-6 * rows
    return np.where(seen, sums / np.where(seen, counts, 1), sums[-1] / rows)


def _discriminant(covariance: Floats, centres: Floats, task: Task) -> tuple[Floats, Floats]:
    """Return the directions (n_dimensions, width) and biases that give log likelihood ratios."""
    inside, outside = np.split(centres[:-1], 2)
    against = centres[-1] if task.is_softmax else outside
    directions = np.linalg.solve(covariance, (inside - against).T).astype(np.float64)
    return directions, -np.einsum("kd,dk->k", inside + against, directions) / 2


def _by_column(values: Floats, columns: Offsets, n_features: int) -> Matrix:
    """Return the sparse table whose rows at `columns` are those of `values`."""
    width = values.shape[1]
    indptr = offsets(np.bincount(columns, minlength=n_features) * width)
    margins = np.tile(np.arange(width, dtype=np.int32), len(columns))
    return Matrix(indptr, margins, values.ravel(), width)


def _margins(found: Parameters, norm_scale: Floats | None, shard: Shard, rows: Picked) -> Floats:
    return linear_margins(found, norm_scale, shard, rows)[np.newaxis]


def _taken(found: Parameters, amounts: Floats) -> Parameters:
    return times_rows(found[0], amounts[0]), found[1] * amounts[0]
