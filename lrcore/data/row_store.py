"""Where rows wait while their files are read: in memory, or once they are many, on disk."""

from collections.abc import Iterable

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.cells import Cells
from lrcore.core.entries import EntryWriter
from lrcore.core.matrix import Matrix
from lrcore.core.tape import Tape
from lrcore.data.dataset import Dataset
from lrcore.data.raw_rows import RawRows
from lrcore.schema.schema import Schema
from lrcore.schema.tokens import TokenBuilder

__all__ = ["RowStore"]

# Raw rows are read only a few times, and in order, so memory would gain them little.
_MOST_HELD = 64 * 10**6
# The shares of the budget that raw rows may take, and ready-made features.
_OF_TEXTS, _OF_FEATURES = 0.1, 0.2
# A byte of text takes one on disk, and its features take a little over one more.
_DISK_A_BYTE = 3


class RowStore:
    """Takes the Cells of one syntax, from inputs of about `size` bytes."""

    def __init__(self, budget: Budget, size: int):
        self._texts, self._tape = RawRows(), Tape(np.uint8, _DISK_A_BYTE * size)
        self._room, self._n_moved = min(_MOST_HELD, _OF_TEXTS * budget.total), 0
        self._builder: TokenBuilder | None = None
        self._features = EntryWriter(_OF_FEATURES * budget.total, _DISK_A_BYTE * size)

    @classmethod
    def whole(cls, parts: Iterable[Cells], schema: Schema, threads: int | None = 1) -> Dataset:
        """Return some rows with all their features."""
        store = cls(Budget(), 0)
        for cells in parts:
            store.add(cells)
        return store.finish(schema).whole(threads)

    def add(self, cells: Cells) -> None:
        if cells.syntax != "text":
            self._builder = self._builder or TokenBuilder(cells.syntax)
            self._builder.add(cells.texts[0])
            rows = self._builder.taken()
            self._features.add(rows.indptr, rows.indices, rows.values)
            return
        self._texts.hold(cells)
        self._room -= int(cells.text_sizes.sum()) + 16 * cells.n_rows
        if self._room < 0:
            self._tape.spill()
            self._n_moved = self._texts.move_to(self._tape, self._n_moved)

    def finish(self, schema: Schema) -> Dataset:
        """Return the rows, with no labels."""
        if self._texts:
            return Dataset.of_raw(self._texts, schema)
        _, names = (self._builder or TokenBuilder("pairs")).finish()
        return Dataset.of(Matrix(*self._features.finish(), len(names)), names, schema=schema)
