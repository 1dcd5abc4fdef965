"""Large results, brought to the client in order and a few megabytes at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from dask.sizeof import sizeof

from lrcore.dask.graph import Remote, run

__all__ = ["Download", "Output", "in_order"]

Head = TypeVar("Head")

_CHUNK_BYTES = 4 << 20
# Enough tasks wait for each thread that it has work while the client fetches and writes.
_TASKS_PER_THREAD = 3


class Output(Generic[Head]):
    """What a task leaves on its worker: a small summary, and any number of pieces to write."""

    def __init__(self, head: Head, pieces: Iterable[Any]):
        self.head = head
        self.chunks: list[list[Any]] = [[]]
        self._size = 0
        for piece in pieces:
            if self._size >= _CHUNK_BYTES * len(self.chunks):
                self.chunks.append([])
            self.chunks[-1].append(piece)
            self._size += sizeof(piece)

    def __sizeof__(self) -> int:
        return self._size


class Download(Generic[Head]):
    """The client's end of an Output."""

    def __init__(self, output: Remote[Output[Head]]):
        self._output = output
        self._summary = run(_summary, output, urgent=True)
        self._first_chunk = run(_chunk, output, 0, urgent=True)
        self._asked: tuple[Head, Sequence[Remote[list[Any]]]] | None = None

    @property
    def head(self) -> Head:
        return self._ask()[0]

    def pieces(self) -> Iterator[Any]:
        for chunk in self._ask()[1]:
            yield from chunk.fetch()

    def prepare(self) -> None:
        """If the output is ready, have its chunks cut now, as the worker may soon be busy."""
        if self._summary.future.status == "finished":
            self._ask()

    def _ask(self) -> tuple[Head, Sequence[Remote[list[Any]]]]:
        if self._asked is None:
            head, count = self._summary.fetch()
            rest = [run(_chunk, self._output, index, urgent=True) for index in range(1, count)]
            self._asked = head, [self._first_chunk, *rest]
        return self._asked


def in_order(outputs: Iterator[Remote[Output[Head]]], threads: int) -> Iterator[Download[Head]]:
    """Yield each output, and start only a few ahead, so that the workers' memory is bounded."""
    downloads = map(Download, outputs)
    pending = deque(islice(downloads, _TASKS_PER_THREAD * max(threads, 1)))
    while pending:
        for download in pending:
            download.prepare()
        yield pending.popleft()
        pending.extend(islice(downloads, 1))


def _summary(output: Output[Head]) -> tuple[Head, int]:
    return output.head, len(output.chunks)


def _chunk(output: Output[Any], index: int) -> list[Any]:
    return output.chunks[index]
