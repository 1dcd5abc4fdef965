"""What the readers tell the user in passing. A task on a cluster holds it back for its client."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from lrcore.core.errors import DataWarning
from lrcore.core.wording import presentable

__all__ = ["Note", "held_notes", "note"]


class Note(NamedTuple):
    message: str
    is_warning: bool


_held: ContextVar[list[Note] | None] = ContextVar("held_notes", default=None)


def note(message: str, is_warning: bool = False) -> None:
    """Log a statement, or give a DataWarning."""
    message = presentable(message)
    if (held := _held.get()) is not None:
        held.append(Note(message, is_warning))
    elif is_warning:
        warnings.warn(message, DataWarning, stacklevel=3)
    else:
        logging.getLogger("lrcore").info("%s", message)


@contextmanager
def held_notes() -> Iterator[list[Note]]:
    """Collect this thread's notes in a list, and give none of them."""
    notes: list[Note] = []
    token = _held.set(notes)
    try:
        yield notes
    finally:
        _held.reset(token)
