"""Files that a URL names, such as s3://bucket/key. fsspec does the work."""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, cast

from lrcore.core.errors import Error, UsageError
from lrcore.core.types import PathLike

__all__ = ["file_system", "is_url", "open_url", "write_url"]

# What one request carries. S3 takes 10,000 parts for an object, so one can have 160 GiB.
_REQUEST_SIZE = 16 << 20


def is_url(path: PathLike) -> bool:
    return isinstance(path, str) and re.match(r"[a-z][a-z0-9+]+://", path) is not None


@contextmanager
def file_system(url: str) -> Iterator[tuple[Any, str]]:
    """Yield fsspec's file system and the path in it. Its failures become OSErrors."""
    try:
        from fsspec import url_to_fs

        system, path = url_to_fs(url)
    except ImportError as error:
        remedy = 'pip install "lrcore[url]"'
        raise UsageError(f"{url}: URLs need an extra; run {remedy} ({error})") from None
    except ValueError as error:
        raise UsageError(f"{url}: cannot use this URL: {error}") from None
    system.invalidate_cache()  # other processes write there too
    with _as_os_errors(url):
        yield system, path


def open_url(url: str) -> BinaryIO:
    with file_system(url) as (system, path):
        file = system.open(path, "rb", block_size=_REQUEST_SIZE)
    return io.BufferedReader(_RemoteFile(url, file))


@contextmanager
def write_url(url: str) -> Iterator[BinaryIO]:
    """Write an object that appears only if the block ends without an error.

    An object store cannot rename. It shows an upload only once that is completed, though, and
    fsspec's `commit` is that step.
    """
    with file_system(url) as (system, path):
        file = system.open(path, "wb", block_size=_REQUEST_SIZE, autocommit=False)
    try:
        yield cast(BinaryIO, _RemoteFile(url, file))
        with _as_os_errors(url):
            file.close()
            file.commit()
    except BaseException:
        # The first failure is the one to report.
        for step in ("close", "discard"):
            with suppress(Exception):
                getattr(file, step)()
        raise


@contextmanager
def _as_os_errors(url: str) -> Iterator[None]:
    """Each store's library has exceptions of its own, with no base in common."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url) from None
    except Exception as error:
        raise OSError(getattr(error, "errno", None), str(error), url) from None


class _RemoteFile(io.RawIOBase):
    """One of fsspec's files, as one of the standard library's."""

    def __init__(self, url: str, file: Any):
        self._url = url
        self._file = file

    def readable(self) -> bool:
        return bool(self._file.readable())

    def writable(self) -> bool:
        return bool(self._file.writable())

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def tell(self) -> int:
        return int(self._file.tell())

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors(self._url):
            return int(self._file.readinto(buffer))

    def write(self, data: Any) -> int:
        with _as_os_errors(self._url):
            return int(self._file.write(data))
