"""Threads that live for one call, give results in order and stop on Ctrl-C."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from lrcore.core.errors import UsageError

__all__ = ["Workers", "checkpoint", "thread_count", "threads_for"]

Item = TypeVar("Item")
Result = TypeVar("Result")

_STEPS_A_THREAD = 2**18
_worker = threading.local()


def thread_count(threads: int | None) -> int:
    """Return `threads`, or for None the number of cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if threads < 1:
        raise UsageError(f"threads must be 1 or more, not {threads}")
    return threads


def threads_for(steps: int, threads: int) -> int:
    """Return how many of the threads are worth starting for so many quick steps."""
    return min(threads, 1 + steps // _STEPS_A_THREAD)


def checkpoint() -> None:
    """End the calling task if its Workers were abandoned. Long loops call this often."""
    if any(event.is_set() for event in getattr(_worker, "abandoned", ())):
        raise CancelledError


def _result(future: Future[Result]) -> Result:
    # A wait without a timeout can sleep through a Ctrl-C that lands on another thread.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def _next_in(queue: SimpleQueue[Item]) -> Item:
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)


class Workers:
    """A pool for the length of a `with` block. With one thread, tasks run in the caller's."""

    def __init__(self, threads: int):
        self.threads = threads
        # A pool inside a task also ends when the outer pool does.
        self._abandoned = (*getattr(_worker, "abandoned", ()), threading.Event())
        if threads != 1:
            self._pool = ThreadPoolExecutor(
                threads, initializer=setattr, initargs=(_worker, "abandoned", self._abandoned)
            )

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._abandoned[-1].set()
        if self.threads != 1:
            self._pool.shutdown(cancel_futures=True)

    def start(self, task: Callable[[], Result]) -> Callable[[], Result]:
        """Begin a task, and return a function that waits for its result."""
        if self.threads == 1:
            result = task()
            return lambda: result
        return partial(_result, self._pool.submit(task))

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return the results in the order of the items."""
        if self.threads == 1:
            return list(map(task, items))
        return list(map(_result, [self._pool.submit(task, item) for item in items]))

    def stream(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in order, taking only a few items ahead, so that memory is bounded."""
        if self.threads == 1:
            yield from map(task, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(task, item))
            if len(pending) > 2 * self.threads:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())

    def relay(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Do as `stream` does, but never hold a result back while the next item is slow to come.

        The items are taken on a thread of their own, which nothing waits for: it may be stuck
        on a pipe that stays open.
        """
        if self.threads == 1:
            yield from map(task, items)
            return
        pending: SimpleQueue[Future[Result] | BaseException | None] = SimpleQueue()
        room = threading.Semaphore(2 * self.threads)

        def feed() -> None:
            try:
                for item in items:
                    pending.put(self._pool.submit(task, item))
                    room.acquire()
                    if self._abandoned[-1].is_set():
                        return
                pending.put(None)
            except BaseException as error:
                pending.put(error)

        threading.Thread(target=feed, daemon=True).start()
        try:
            while (found := _next_in(pending)) is not None:
                if isinstance(found, BaseException):
                    raise found
                yield _result(found)
                room.release()
        finally:
            self._abandoned[-1].set()
            room.release()
