"""What a URL names, through fsspec. Failures are OSErrors that hold no password or signature."""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NoReturn, cast

from lrcore.core.errors import Error, UsageError
from lrcore.core.wording import without_secrets
from lrcore.storage.compression import codec

__all__ = ["download", "file_system", "is_web", "name_of", "system_class", "upload"]

# What one request carries. S3 takes 10,000 parts for an object, so one can have 160 GiB.
_REQUEST_SIZE = 16 << 20
_SECONDS_OF_SILENCE = 300


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def name_of(url: str) -> str:
    # Within a sentence, a blank would end the URL.
    return without_secrets(url.replace(" ", "\0")).replace("\0", " ")


def system_class(url: str) -> Any:
    with _setting_up(url):
        from fsspec import get_filesystem_class

        return get_filesystem_class(url.partition("://")[0])


@contextmanager
def file_system(url: str) -> Iterator[tuple[Any, str]]:
    """Yield fsspec's file system and the path in it."""
    with _setting_up(url):
        from fsspec import url_to_fs

        system, inner = url_to_fs(url, **_options(url))
    with _as_os_errors(url):
        system.invalidate_cache()  # other processes write there too
        yield system, inner


def _options(url: str) -> dict[str, Any]:
    if not is_web(url):
        # Some stores, such as Cloudflare's, take only parts of one size.
        return {"fixed_upload_size": True} if url.startswith(("s3://", "s3a://")) else {}
    from aiohttp import ClientTimeout

    return {
        # Ranges count stored bytes, and some servers call a .gz file's own compression an encoding.
        "skip_auto_headers": ["Accept-Encoding"],
        "auto_decompress": codec(url) is not codec("a.gz"),
        # Without ranges, one request lasts as long as the reading does.
        "timeout": ClientTimeout(connect=_SECONDS_OF_SILENCE, sock_read=_SECONDS_OF_SILENCE),
    }


def download(url: str) -> io.RawIOBase:
    """Open a file to read it. One from a web server that gives no ranges cannot seek."""
    with file_system(url) as (system, inner):
        file = system.open(inner, "rb", block_size=_REQUEST_SIZE)
        if not is_web(url) or _gives_ranges(file):
            return _File(url, file, file.seekable())
        file.close()
        return _File(url, system.open(inner, "rb", block_size=0))


def _gives_ranges(file: Any) -> bool:
    """A server need not say so, which leaves asking for one."""
    with suppress(ValueError):
        file.seek(-1, os.SEEK_END)
        file.read(1)
        file.seek(0)
        return True
    return False


@contextmanager
def upload(url: str) -> Iterator[BinaryIO]:
    """A store cannot rename, but it shows an upload only once that is committed."""
    with file_system(url) as (system, inner):
        file = system.open(inner, "wb", block_size=_REQUEST_SIZE, autocommit=False)
    try:
        yield cast(BinaryIO, _File(url, file))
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
def _setting_up(url: str) -> Iterator[None]:
    with _as_os_errors(url):  # some file systems connect as they are made
        try:
            yield
        except ImportError as error:
            remedy = f'URLs need an extra; run pip install "lrcore[url]" ({error})'
            raise UsageError(f"{name_of(url)}: {remedy}") from None
        except ValueError as error:
            _raise_alone(UsageError(f"{name_of(url)}: cannot use this URL: {_reason(url, error)}"))


@contextmanager
def _as_os_errors(url: str) -> Iterator[None]:
    """Each store's library has exceptions of its own, with no base in common."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except FileNotFoundError:
        _raise_alone(FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name_of(url)))
    except Exception as error:
        _raise_alone(OSError(getattr(error, "errno", None), _reason(url, error), name_of(url)))


def _raise_alone(error: Exception) -> NoReturn:
    """`from None` only hides the library's error, which holds the whole URL. Dask would send it."""
    try:
        raise error
    finally:
        error.__context__ = None


def _reason(url: str, error: Exception) -> str:
    """A library may quote the URL, or only a piece of it, as when it takes a key for a bucket."""
    reason = without_secrets(str(error))
    for word in set(re.findall(r"[\w%+-]{6,}", url)):
        if word not in name_of(url):
            reason = reason.replace(word, "...")
    return reason


class _File(io.RawIOBase):
    """One of fsspec's files, as one of the standard library's."""

    def __init__(self, url: str, file: Any, can_seek: bool = False):
        self._url = url
        self._file = file
        self._can_seek = can_seek

    def readable(self) -> bool:
        return bool(self._file.readable())

    def writable(self) -> bool:
        return bool(self._file.writable())

    def seekable(self) -> bool:
        return self._can_seek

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
