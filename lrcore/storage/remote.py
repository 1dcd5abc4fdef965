"""Places that a URL names, such as s3://bucket/key. fsspec does the work."""

import errno
import io
import os
import posixpath
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO, NoReturn, cast

from lrcore.core.errors import Error, UsageError
from lrcore.core.wording import without_secrets
from lrcore.storage.place import Place, Stored

__all__ = ["Remote"]

# What one request carries. S3 takes 10,000 parts for an object, so one can have 160 GiB.
_REQUEST_SIZE = 16 << 20
# Each store has its own name for what changes when an object does.
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified")


class Remote(Place):
    is_remote = True

    @property
    def name(self) -> str:
        # Within a sentence, a blank would end the URL.
        return without_secrets(self.path.replace(" ", "\0")).replace("\0", " ")

    @property
    def is_writable(self) -> bool:
        return not self.path.startswith(("http://", "https://"))

    def absolute(self) -> Place:
        return self

    def identity(self) -> Hashable:
        with self._setting_up():
            from fsspec import get_filesystem_class

            # The aliases of a scheme, such as s3 and s3a, share a class.
            return get_filesystem_class(self._scheme), self._key

    def parents(self) -> Iterator[Place]:
        return (Remote(f"{self._scheme}:/{folder}") for folder in self._key.parents)

    def stored(self) -> Stored | None:
        with suppress(FileNotFoundError), self._system() as (system, inner):
            facts = system.info(inner)
            return _stored(self, facts) if facts["type"] == "file" else None
        return None

    def is_folder(self) -> bool:
        # A user may be allowed to write to a store, but not to list it.
        with suppress(PermissionError), self._system() as (system, inner):
            return bool(system.isdir(inner))
        return False

    def is_pipe(self) -> bool:
        return False

    def entries(self) -> list[str]:
        with suppress(FileNotFoundError), self._system() as (system, inner):
            return [posixpath.basename(name) for name in system.ls(inner, detail=False)]
        return []

    def files(self) -> list[Stored]:
        folder = Remote(self.path.rstrip("/"))
        with suppress(FileNotFoundError), folder._system() as (system, inner):
            return folder._listed(inner, system.find(inner, detail=True))
        return []

    def matches(self) -> tuple[Place, list[Stored]] | None:
        start = re.match(r"(.+?://[^/]*.*?)/[^/]*[*?[]", self.path)
        if not start or not re.search(r"[*?[]", self.name):
            return None
        root = Remote(start[1])
        with self._system() as (system, inner):
            found, inner_root = system.glob(inner, detail=True), system._strip_protocol(root.path)
        files = set(root._listed(inner_root, found))
        for name, facts in found.items():
            if facts["type"] == "directory":
                files.update(Remote(root.path + name.removeprefix(inner_root)).files())
        return root, list(files)

    def open(self) -> BinaryIO:
        with self._system() as (system, inner):
            file = system.open(inner, "rb", block_size=_REQUEST_SIZE)
        return io.BufferedReader(_File(self, file))

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # An object store cannot rename. It shows an upload only once that is completed, though,
        # and fsspec's `commit` is that step.
        with self._system() as (system, inner):
            file = system.open(inner, "wb", block_size=_REQUEST_SIZE, autocommit=False)
        try:
            yield cast(BinaryIO, _File(self, file))
            with _as_os_errors(self):
                file.close()
                file.commit()
        except BaseException:
            # The first failure is the one to report.
            for step in ("close", "discard"):
                with suppress(Exception):
                    getattr(file, step)()
            raise

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._system() as (system, inner):
            system.rm_file(inner)

    def _listed(self, inner: str, found: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
        """Return the files that fsspec found under this folder, which it calls `inner`."""
        files = (
            _stored(Remote(self.path + name.removeprefix(inner)), facts)
            for name, facts in found.items()
            # Some tools mark a folder with an empty object whose name ends in /.
            if facts["type"] == "file" and not name.endswith("/")
        )
        # A web server's index gives only names.
        return [file if file.size else file.place.stored() or file for file in files]

    @property
    def _scheme(self) -> str:
        return self.path.partition("://")[0]

    @property
    def _key(self) -> PurePosixPath:
        """The bucket or host, and the path. Spellings that any store takes alike are made one."""
        rest = self.name.partition("://")[2].partition("?versionId=")[0]
        return PurePosixPath(posixpath.normpath(f"/{rest.lstrip('/')}"))

    @contextmanager
    def _system(self) -> Iterator[tuple[Any, str]]:
        """Yield fsspec's file system and the path in it. Its failures become OSErrors."""
        with self._setting_up():
            from fsspec import url_to_fs

            system, inner = url_to_fs(self.path)
        with _as_os_errors(self):
            system.invalidate_cache()  # other processes write there too
            yield system, inner

    @contextmanager
    def _setting_up(self) -> Iterator[None]:
        with _as_os_errors(self):  # some file systems connect as they are made
            try:
                yield
            except ImportError as error:
                remedy = 'pip install "lrcore[url]"'
                raise UsageError(f"{self}: URLs need an extra; run {remedy} ({error})") from None
            except ValueError as error:
                _raise_alone(UsageError(f"{self}: cannot use this URL: {_reason(self, error)}"))


def _stored(place: Place, facts: Mapping[str, Any]) -> Stored:
    version = next((facts[key] for key in _VERSION_KEYS if key in facts), "")
    return Stored(place, facts["size"] or 0, str(version))


@contextmanager
def _as_os_errors(place: Place) -> Iterator[None]:
    """Each store's library has exceptions of its own, with no base in common."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except FileNotFoundError:
        _raise_alone(FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), place.name))
    except Exception as error:
        _raise_alone(OSError(getattr(error, "errno", None), _reason(place, error), place.name))


def _raise_alone(error: Exception) -> NoReturn:
    """`from None` only hides the library's error, which holds the whole URL. Dask would send it."""
    try:
        raise error
    finally:
        error.__context__ = None


def _reason(place: Place, error: Exception) -> str:
    """A library may quote the URL, or only a piece of it, as when it takes a key for a bucket."""
    reason = without_secrets(str(error))
    for word in set(re.findall(r"[\w%+-]{6,}", place.path)):
        if word not in place.name:
            reason = reason.replace(word, "...")
    return reason


class _File(io.RawIOBase):
    """One of fsspec's files, as one of the standard library's."""

    def __init__(self, place: Place, file: Any):
        self._place = place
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
        with _as_os_errors(self._place):
            return int(self._file.readinto(buffer))

    def write(self, data: Any) -> int:
        with _as_os_errors(self._place):
            return int(self._file.write(data))
