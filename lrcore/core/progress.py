"""Progress bars. They are off in the library; the command turns them on for a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["progress", "show_progress"]


class _Display:
    """One line of the terminal. It belongs to the outermost task, in whichever thread."""

    enabled = False
    lock = threading.Lock()
    bar: Any = None


class _Subtask:
    """Work inside the task that has the line. Its count is shown at the end of that line."""

    def __init__(self, unit: str):
        self._unit = unit
        self._count = 0

    def update(self, n: int = 1) -> None:
        if (bar := _Display.bar) is not None:
            self._count += n
            bar.set_postfix_str(f"{self._unit} {self._count:,}", refresh=False)
            bar.update(0)

    def set_postfix_str(self, s: str, refresh: bool = True) -> None:
        """Leave the line's ending to `update`."""


def show_progress(enabled: bool) -> None:
    _Display.enabled = enabled


@contextmanager
def progress(task: str, total: int | None = None, unit: str = "") -> Iterator[Any]:
    """Yield something to `update`, which shows once the work has lasted half a second.

    A task without a unit shows only its time and the count of the work inside it.
    """
    if not _Display.enabled or not _Display.lock.acquire(blocking=False):
        yield _Subtask(unit)
        return
    try:
        from tqdm import tqdm

        with tqdm(
            desc=task,
            total=total,
            unit=unit,
            unit_scale=unit == "B",
            bar_format=None if unit else "{desc} [{elapsed}{postfix}]",
            delay=0.5,
            miniters=0,
            leave=False,
        ) as _Display.bar:
            yield _Display.bar
    finally:
        _Display.bar = None
        _Display.lock.release()
