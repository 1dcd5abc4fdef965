"""Raw rows into the features to train on, of which a large corpus keeps only the commonest.

Most of its features are in one row, and teach next to nothing. A corpus that is larger still counts
them in a *sample* of a fixed size. Every row then has all of the kept features that its text has.

The vocabulary depends on the rows and the text settings alone, and not on their order, their files,
the threads or the memory.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.cells import Cells
from lrcore.core.matrix import Matrix
from lrcore.core.notes import note
from lrcore.core.progress import progress
from lrcore.core.shards import Shards
from lrcore.core.sizes import size_text
from lrcore.core.threads import Workers
from lrcore.core.types import Codes, Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.data import census
from lrcore.data.footprint import Footprint
from lrcore.data.raw_rows import RawRows
from lrcore.data.sampling import joining_sizes
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.known import KnownFeatures
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.targets.task import Task

__all__ = ["Tokenised", "Tokeniser", "all_features"]

# The bytes of the sample, if each word gives two features.
_SAMPLE_SIZE = 300_000_000
# Up to this share of those bytes, the rows are tokenised once, in memory.
_AT_ONCE = 0.13
# Counting takes about so much memory: at first, for each byte, at most, and for a further thread.
_LEAST_MEMORY, _MEMORY_A_BYTE = 60_000_000, 5.5
_MOST_MEMORY, _OF_A_THREAD = 400_000_000, 100_000_000
# Each thread holds a few parts of the matrix, and more would only wait for the one that writes.
_MOST_THREADS = 8


class Tokenised(NamedTuple):
    vocabulary: Vocabulary
    matrices: Shards[Matrix]
    pruning: census.Pruning | None = None
    """None if no feature was left out."""
    sampled: Shards[Mask] | None = None
    """Marks the rows of the sample, unless it has every text."""

    @classmethod
    def whole(cls, found: Shards[tuple[Matrix, Vocabulary]]) -> "Tokenised":
        """Give some matrices the same columns, and keep them all."""
        if (only := found.only) is not None:
            return cls(only[1], found.map(itemgetter(0)))
        names = found.map(itemgetter(1)).together(Vocabulary.union).sum()
        return cls(names, found.map(lambda own, to: to.adopted(*own), found.share(names)))

    @property
    def fields(self) -> dict[str, Any]:
        """Those that a Dataset has of the pruning."""
        return self.pruning._asdict() if self.pruning else dict(census.NO_PRUNING)


class Tokeniser(NamedTuple):
    schema: Schema
    task: Task
    presence: bool = False
    """Whether the words of a text need not be counted."""
    threads: int = 1
    budget: Budget = Budget()

    def run(self, texts: Shards[RawRows], codes: Shards[Codes]) -> Tokenised:
        totals = texts.map(lambda own: np.array([own.size, len(own)], np.int64)).sum()
        size, n_rows = totals.tolist()
        most, budget = _sample_size(self.schema), self.budget
        fit = Footprint(
            self.task, self.schema.is_table, n_rows, min(size // 4, census.MOST_FEATURES)
        )
        counting = int(min(_LEAST_MEMORY + _MEMORY_A_BYTE * size, _MOST_MEMORY))
        if budget.given and counting > budget.given:
            budget.require(max(counting, fit.bytes(*budget.plan)), f"a fit to {n_rows:,} rows")
        if size <= _AT_ONCE * most:
            return self._at_once(texts)

        # A user's tokeniser may not be safe to call from several.
        threads = 1 if self.schema.features and self.schema.features.tokenizer else self.threads
        joining = joining_sizes(texts, codes, self.task, threads)
        sampled = joining.map(np.less, most)
        has_all = not joining.map(lambda own: np.isfinite(own[own >= most]).sum()).sum()
        affordable = 1 + max(budget.total - _MOST_MEMORY, 0) // _OF_A_THREAD
        names, pruning = census.census(texts, sampled, self.schema, most, min(threads, affordable))
        room = fit._replace(n_features=len(names)).room(budget)
        known = texts.share(KnownFeatures(names, self.schema, self.presence))
        matrices = texts.map(_known, known, room, min(threads, _MOST_THREADS))
        if not has_all:
            sample = f"a sample of {size_text(int(most))} of the texts"
            note(f"every row is trained on, with the features that are found in {sample}")
            return Tokenised(names, matrices, pruning, sampled)
        return Tokenised(names, matrices, pruning if pruning.fewest_rows > 1 else None)

    def _at_once(self, texts: Shards[RawRows]) -> Tokenised:
        found = Tokenised.whole(texts.map(all_features, self.schema, self.threads, self.presence))
        names = found.vocabulary
        if not census.are_many(len(names)):
            return found
        rows_with = found.matrices.map(Matrix.column_counts).sum()
        pruning = census.Pruning.of(names, rows_with)
        kept = census.commonest_first(rows_with, pruning.fewest_rows)
        matrices = found.matrices.map(Matrix.take_columns, texts.share(kept))
        return Tokenised(names.take(kept), matrices, pruning)


def all_features(
    texts: RawRows, schema: Schema, threads: int | None = 1, presence: bool = False
) -> tuple[Matrix, Vocabulary]:
    """Tokenise the rows in memory."""
    builder = MatrixBuilder(schema, threads, presence)

    def add(cells: Cells) -> None:
        builder.add(cells)
        bar.update(cells.n_rows)

    with progress("tokenising", len(texts), "row") as bar:
        for job in texts.jobs(add):
            job()
    return builder.finish()


def _sample_size(schema: Schema) -> float:
    """Settings that give more features a word get a smaller sample."""
    features = schema.features or TextFeatures()
    a_word = max(2 * features.ngrams - 2 + 2 * features.char_ngrams, 2)
    return 2 * _SAMPLE_SIZE / a_word / (1 + schema.is_table)


def _known(texts: RawRows, known: KnownFeatures, room: float, threads: int) -> Matrix:
    def shown(part: Matrix) -> Matrix:
        bar.update(part.n_rows)
        return part

    with Workers(threads) as workers, progress("tokenising", len(texts), "row") as bar:
        parts = workers.stream(lambda job: job(), texts.jobs(known.of))
        return Matrix.written(map(shown, parts), room, (3 if known.presence else 5) * texts.size)
