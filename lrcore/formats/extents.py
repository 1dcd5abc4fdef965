"""Bytes that are in a local file just as they are, and so need no copy to be read again."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.spans import Spans

__all__ = ["FileChunk"]


class FileChunk(bytearray):
    """Knows where it was read. Whatever is made of it is a plain bytearray, which does not."""

    path: str
    offset: int

    def extent(self) -> "Extent":
        return Extent(self.path, self.offset, len(self), _hash(self))


class Extent(NamedTuple):
    path: str
    offset: int
    size: int
    hash: int

    def read(self) -> bytes:
        """Return the same bytes again. Rows may have been added to the file after them."""
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(self.offset)
            if _hash(data := file.read(self.size)) == self.hash:
                return data
        reason = "this file changed or went during the run; leave it as it is, and run again"
        raise InputError(reason, self.path)


def _hash(data: bytes | bytearray) -> int:
    return int(Spans.end_to_end(data, np.array([len(data)])).hashes()[0])
