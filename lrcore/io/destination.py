"""An output file that is compressed as its name says."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from lrcore.core.files import atomic_write
from lrcore.core.types import PathLike
from lrcore.io.compression import codec

__all__ = ["open_output"]


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    with atomic_write(path) as file:
        if compression := codec(path):
            with compression.writing(file) as compressed:
                yield compressed
        else:
            yield file
