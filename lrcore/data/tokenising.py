"""Raw rows into the features to train on, of which a large corpus keeps only some.

Most of a large corpus's features are in one row, and teach next to nothing. So it keeps those of
at least two rows. A corpus that is larger still counts them in a *sample* of a fixed size, which
bounds its vocabulary. Every row then has all of the kept features that its text has.

The vocabulary depends on the rows and the text settings alone, and not on their order, their files,
the threads or the memory.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.cells import Cells
from lrcore.core.errors import RowError
from lrcore.core.matrix import Matrix
from lrcore.core.progress import progress
from lrcore.core.shards import Shards
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Floats, Ids, Mask, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.footprint import Footprint
from lrcore.data.raw_rows import RawRows
from lrcore.data.sampling import joining_sizes
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.known import KnownFeatures
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.schema.unicode import has_unspaced
from lrcore.targets.task import Task

__all__ = ["FEWEST_ROWS", "Tokenised", "Tokeniser", "all_features", "unknown_words"]

FEWEST_ROWS = 2
"""How many sampled rows must have a feature of a large corpus."""

# A corpus with more features is large. Smaller ones lose accuracy without those of one row.
_MANY_FEATURES = 1_000_000
# The sample has at most so many bytes, if each word gives two features, and about so many features.
# A pilot with a share of the bytes foretells those.
_SAMPLE_SIZE, _SAMPLE_FEATURES, _PILOT = 100_000_000, 4_000_000, 0.05
# Copies hide that growth, since their features are in two rows.
_LEAST_POWER = 0.7
# Counting them takes about so much memory: at first, for each byte, and at most.
_LEAST_MEMORY, _MEMORY_A_BYTE, _MOST_MEMORY = 60_000_000, 5.5, 540_000_000
_KEPT_A_BYTE = 0.014
# Up to this share of those bytes, the rows are tokenised once, in memory.
_AT_ONCE = 0.4
# A fit may copy the matrix to scale it. So it stays in memory only if it takes this share, or less,
# of what the fits of so many folds would leave.
_ROOM, _FOLDS = 0.125, 5


class Tokenised(NamedTuple):
    vocabulary: Vocabulary
    matrices: Shards[Matrix]
    sampled: Shards[Mask] | None = None
    """Marks the rows of the sample, unless it has every text."""
    unknown_words: float | None = None
    """If features were left out, the `unknown_words` that all of them showed."""

    @classmethod
    def whole(cls, found: Shards[tuple[Matrix, Vocabulary]]) -> "Tokenised":
        """Give some matrices the same columns, and keep them all."""
        if (only := found.only) is not None:
            return cls(only[1], found.map(itemgetter(0)))
        names = found.map(itemgetter(1)).together(lambda own: Vocabulary.union(own)[0]).sum()
        return cls(names, found.map(lambda own, to: to.adopted(*own), found.share(names)))


class _Counted(NamedTuple):
    names: Vocabulary
    rows_with: Ids


class Tokeniser(NamedTuple):
    schema: Schema
    task: Task
    presence: bool = False
    """Whether the words of a text need not be counted."""
    threads: int = 1
    budget: Budget = Budget()

    def run(self, texts: Shards[RawRows], codes: Shards[Codes]) -> Tokenised:
        size, n_rows = texts.map(lambda own: np.array([own.size, len(own)])).sum().tolist()
        counting = int(min(_LEAST_MEMORY + _MEMORY_A_BYTE * size, _MOST_MEMORY))
        guess = int(_KEPT_A_BYTE * min(size, _SAMPLE_SIZE))
        fit = Footprint(self.task, self.schema.is_table, n_rows, guess)
        if self.budget.given and counting > self.budget.given:
            self.budget.require(max(counting, fit.bytes()), fit)
        if size <= _AT_ONCE * _sample_size(self.schema):
            return self._at_once(texts)
        joining = joining_sizes(texts, codes, self.task, self.threads)
        most = self._foretold_size(texts, joining)
        sampled = joining.map(np.less_equal, most)
        has_all = not joining.map(lambda own: np.count_nonzero((most < own) & (own < np.inf))).sum()
        names, unknown = self._count(texts, sampled).together(_chosen, has_all).sum()
        room = _ROOM * (self.budget.total - fit._replace(n_features=len(names)).bytes(_FOLDS))
        known = texts.share(KnownFeatures(names, self.schema, self.presence))
        matrices = texts.map(_known, known, room, self.threads)
        return Tokenised(names, matrices, None if has_all else sampled, unknown)

    def _at_once(self, texts: Shards[RawRows]) -> Tokenised:
        found = Tokenised.whole(texts.map(all_features, self.schema, self.threads, self.presence))
        if len(names := found.vocabulary) <= _MANY_FEATURES:
            return found
        kept = _kept(rows_with := found.matrices.map(Matrix.column_counts).sum())
        matrices = found.matrices.map(Matrix.take_columns, texts.share(kept))
        return Tokenised(names.take(kept), matrices, None, unknown_words(names, rows_with))

    def _foretold_size(self, texts: Shards[RawRows], joining: Shards[Floats]) -> float:
        """Return the bytes of a sample that will not have too many features."""
        most = _sample_size(self.schema)
        pilot = self._count(texts, joining.map(np.less_equal, _PILOT * most))
        names, rows_with = pilot.together(_united).sum()
        # A vocabulary grows as a power of its text, which is the share of features in one row.
        power = np.count_nonzero(rows_with == 1) / (len(names) or 1)
        growth = np.log(_SAMPLE_FEATURES / (len(names) or 1)) / max(power, _LEAST_POWER)
        return float(most * min(_PILOT * np.exp(growth), 1))

    def _count(self, texts: Shards[RawRows], marked: Shards[Mask]) -> Shards[_Counted]:
        return texts.map(_counted, self.schema, self.threads, marked)


def all_features(
    texts: RawRows,
    schema: Schema,
    threads: int | None = 1,
    presence: bool = False,
    marked: Mask | None = None,
) -> tuple[Matrix, Vocabulary]:
    """Tokenise the rows, or the marked ones, in memory."""
    builder, first = MatrixBuilder(schema, threads, presence), 0

    def add(cells: Cells) -> int:
        if marked is None:
            builder.add(cells)
            return cells.n_rows
        rows = np.flatnonzero(marked[first : first + cells.n_rows])
        try:
            builder.add(cells.take(rows))
        except RowError as error:
            raise RowError(error.reason, int(rows[error.row])) from None
        return cells.n_rows

    with progress("finding features", len(texts), "row") as bar:
        for job in texts.jobs(add):
            first += (count := job())
            bar.update(count)
    return builder.finish()


def unknown_words(names: Vocabulary, rows_with: Floats | Ids) -> float:
    """Estimate the share of a new row's words that no row has (Good and Turing)."""
    words = np.flatnonzero(names.single_words)
    lone = names.take(words[rows_with[words] == 1])
    # A number or an identifier is always new, and its digits seldom say anything. So is a clause
    # of a script without spaces, which has its characters already.
    lone = lone.take(np.flatnonzero(~lone.having_digits()))
    unspaced = sum(
        map(has_unspaced, lone.take(np.flatnonzero(lone.having(bytes(range(224, 245))))))
    )
    return float((len(lone) - unspaced) / (rows_with[words].sum() or 1))


def _sample_size(schema: Schema) -> float:
    """Settings that give more features a word get a smaller sample."""
    features = schema.features or TextFeatures()
    a_word = max(2 * features.ngrams - 2, 1) + 2 * features.char_ngrams
    return 2 * _SAMPLE_SIZE / max(a_word, 2) / (1 + schema.is_table)


def _counted(texts: RawRows, schema: Schema, threads: int, marked: Mask) -> _Counted:
    matrix, names = all_features(texts, schema, threads, True, marked)
    return _Counted(names, matrix.column_counts())


def _united(parts: Sequence[_Counted]) -> _Counted:
    if len(parts) == 1:
        return parts[0]
    names, columns = Vocabulary.union([part.names for part in parts])
    rows_with = np.zeros(len(names), np.int32)
    for own, part in zip(columns, parts, strict=True):
        rows_with[own] += part.rows_with
    return _Counted(names, rows_with)


def _chosen(parts: Sequence[_Counted], has_every_text: bool) -> tuple[Vocabulary, float | None]:
    """Return the features to keep and, unless they are all that the rows have, `unknown_words`."""
    names, rows_with = _united(parts)
    if has_every_text and len(names) <= _MANY_FEATURES:
        return names, None
    return names.take(_kept(rows_with)), unknown_words(names, rows_with)


def _kept(rows_with: Ids) -> Offsets:
    """Return the features to keep, the commonest first, so that busy weights share cache lines."""
    kept = np.flatnonzero(rows_with >= FEWEST_ROWS)
    falling = ~np.minimum(rows_with[kept], 2**16 - 1).astype(np.uint16)
    return kept[falling.argsort(kind="stable")]


def _known(texts: RawRows, known: KnownFeatures, room: float, threads: int) -> Matrix:
    def shown(part: Matrix) -> Matrix:
        bar.update(part.n_rows)
        return part

    with Workers(threads) as workers, progress("tokenising", len(texts), "row") as bar:
        parts = workers.stream(lambda job: job(), texts.jobs(known.of))
        return Matrix.written(map(shown, parts), room, (3 if known.presence else 5) * texts.size)
