"""Progress bars. They are off in the library; the command turns them on for a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

__all__ = ["progress", "show_progress"]

# Worker threads start from the default, so only the calling thread opens bars.
show_progress = ContextVar("show_progress", default=False)


class _NoBar:
    def update(self, n: int = 1) -> None:
        """Do nothing."""

    def set_postfix_str(self, s: str, refresh: bool = True) -> None:
        """Do nothing."""


@contextmanager
def progress(task: str, total: int | None = None, unit: str = "it") -> Iterator[Any]:
    """Yield a tqdm bar that shows once the work has lasted half a second, or a silent stand-in."""
    if not show_progress.get():
        yield _NoBar()
        return
    from tqdm import tqdm

    with tqdm(
        desc=task, total=total, unit=unit, unit_scale=unit == "B", delay=0.5, leave=False
    ) as bar:
        yield bar
