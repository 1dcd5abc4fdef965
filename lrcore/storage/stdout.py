"""Rows of output, written to a file or else to standard output."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lrcore.core.types import PathLike
from lrcore.storage.output import open_output

__all__ = ["open_bytes"]

_CONTROLS = re.compile(rb"[\0-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


@contextmanager
def open_bytes(path: PathLike | None) -> Iterator[Callable[[Any], object]]:
    """Yield a function that writes to `path` or to standard output."""
    if path is None:
        yield _for_terminal(_to_stdout) if sys.stdout.isatty() else _to_stdout
    else:
        with open_output(path) as file:
            yield _for_terminal(file.write) if file.isatty() else file.write


def _for_terminal(write: Callable[[bytes], object]) -> Callable[[bytes], object]:
    """Spell out the characters that a terminal would obey, as in `\\x1b`."""
    return lambda rows: write(_CONTROLS.sub(lambda found: b"\\x%02x" % found[0][-1], rows))


def _to_stdout(rows: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        unwritten = memoryview(rows)
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    else:  # as in a notebook
        sys.stdout.write(rows.decode())
