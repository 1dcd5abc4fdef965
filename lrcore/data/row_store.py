"""Where rows wait while their files are read: in memory, or once they are many, on disk."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from queue import SimpleQueue

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.cells import Cells
from lrcore.core.entries import EntryWriter
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.tape import Tape
from lrcore.core.threads import Workers
from lrcore.core.types import Offsets
from lrcore.data.dataset import Dataset
from lrcore.data.raw_rows import Measures, RawRows
from lrcore.formats.extents import FileChunk
from lrcore.schema.schema import Schema
from lrcore.schema.tokens import TokenBuilder

__all__ = ["MOST_WRITERS", "RowStore"]

MOST_WRITERS = 4
# Raw rows are read only a few times, and in order, so memory would gain them little.
_MOST_HELD = 64 * 10**6
# The shares of the budget that raw rows may take, and ready-made features.
_OF_TEXTS, _OF_FEATURES = 0.1, 0.2
# A byte of text takes one on disk, and its features take a little over one more.
_DISK_A_BYTE = 3

Piece = Callable[[], Cells]
Fetch = Callable[[], bytes | memoryview]


class RowStore:
    """Takes the Cells of one syntax, from inputs of about `size` bytes.

    If it `borrows`, texts that a local file has just as they are stay there, and get no copy.
    """

    def __init__(self, budget: Budget, size: int, writers: Workers, borrows: bool = False):
        self._borrows = borrows
        self._room, self._writers = min(_MOST_HELD, _OF_TEXTS * budget.total), writers
        self._held: deque[Cells] = deque()
        self._written: list[Callable[[], tuple[Piece, Measures]]] = []
        # A file takes one write at a time, so each thread has its own.
        self._tapes: SimpleQueue[Tape] = SimpleQueue()
        for _ in range(writers.threads):
            self._tapes.put(Tape(np.uint8, _DISK_A_BYTE * size))
        self._builder: TokenBuilder | None = None
        self._features = EntryWriter(_OF_FEATURES * budget.total, _DISK_A_BYTE * size)

    @classmethod
    def whole(cls, parts: Iterable[Cells], schema: Schema, threads: int | None = 1) -> Dataset:
        """Return some rows with all their features."""
        store = cls(Budget(), 0, Workers(1))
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
        self._room -= int(cells.text_sizes.sum()) + 16 * cells.n_rows
        self._held.append(cells if self._room < 0 else cells.copied())
        while self._room < 0 and self._held:
            self._written.append(self._writers.start(partial(self._write, self._held.popleft())))
            self._written[max(len(self._written) - 1 - 2 * self._writers.threads, 0)]()

    def finish(self, schema: Schema) -> Dataset:
        """Return the rows, with no labels."""
        texts, written = RawRows(), [waited() for waited in self._written]
        for cells in self._held:
            texts.add(partial(Cells, *cells), cells.n_rows)
        for piece, measures in written:
            texts.add(piece, len(measures.sizes))
        if written:
            texts.measured([measures for _, measures in written])
        if texts:
            return Dataset.of_raw(texts, schema)
        _, names = (self._builder or TokenBuilder("pairs")).finish()
        return Dataset.of(Matrix(*self._features.finish(), len(names)), names, schema=schema)

    def _write(self, cells: Cells) -> tuple[Piece, Measures]:
        """The texts are kept apart from a pickle of the rest, so that they load without a copy."""
        texts = [self._text(own) for own in cells.texts]
        rest = cells._replace(texts=()).copied(), [bounds for _, *bounds in texts]
        piece = partial(_loaded, self._put(pickle.dumps(rest)), [fetch for fetch, *_ in texts])
        return piece, Measures.of(cells)

    def _text(self, text: Spans) -> tuple[Fetch, Offsets, Offsets]:
        if self._borrows and isinstance(text.data, FileChunk):
            return text.data.extent().read, text.starts, text.ends
        data, starts, ends = Spans.joined([text])
        return self._put(data), starts, ends

    def _put(self, data: bytes | bytearray | memoryview) -> Fetch:
        tape = self._tapes.get()
        try:
            tape.append(np.frombuffer(data, np.uint8), room=0)
            return partial(_of_tape, tape, slice(len(tape) - len(data), len(tape)))
        finally:
            self._tapes.put(tape)


def _of_tape(tape: Tape, place: slice) -> memoryview:
    return tape[place].data


def _loaded(rest: Fetch, texts: list[Fetch]) -> Cells:
    others, bounds = pickle.loads(rest())
    return Cells(
        [Spans(data(), *own) for data, own in zip(texts, bounds, strict=True)], *others[1:]
    )
