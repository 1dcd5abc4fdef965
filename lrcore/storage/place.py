"""Place: where a file or a folder is, on a disk or behind a URL."""

import glob
import io
import os
import posixpath
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, ClassVar, NamedTuple

from lrcore.core.errors import InputError
from lrcore.core.types import PathLike
from lrcore.storage import urls
from lrcore.storage.scratch import scratch_in

__all__ = ["Place", "Stored", "identity_of"]

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
# Each store has its own name for what changes when an object does.
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified")
_WEB_DATE = "Last-Modified"


@dataclass(frozen=True)
class Place(ABC):
    """A path in a file system. Nothing need be there.

    Places are equal if they are spelt alike. Whether two are the same file, `identity` tells.
    """

    path: str
    """What opens it. That of a URL may hold a password, so only `name` is ever shown or stored."""
    is_remote: ClassVar[bool]
    is_writable: ClassVar[bool] = True

    @staticmethod
    def of(path: "PathLike | Place") -> "Place":
        if isinstance(path, Place):
            return path
        spelt = os.fspath(path)
        if not (scheme := _SCHEME.match(spelt)):
            return _OnDisk(spelt)
        if scheme[1].lower() in ("file", "local"):
            return _OnDisk(spelt[scheme.end() :])
        return _OnWeb(spelt) if urls.is_web(spelt) else _InStore(spelt)

    def __truediv__(self, relative: str) -> "Place":
        return type(self)(f"{self.path.rstrip('/')}/{relative}")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Place({self.name!r})"

    def relative_to(self, folder: "Place") -> str:
        """Undo `folder / relative`."""
        return self.path[len(folder.path.rstrip("/")) + 1 :]

    def is_within(self, folder: "Place") -> bool:
        """Whether this is the folder itself or anything under it, however the two are spelt."""
        return folder.identity() in (place.identity() for place in (self, *self.parents()))

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages and records call it."""

    @abstractmethod
    def absolute(self) -> "Place":
        """Return the same place, spelt to be found from any working folder."""

    @abstractmethod
    def identity(self) -> Hashable:
        """Return what all the names of one file or folder share: its links, and aliases of URLs."""

    @abstractmethod
    def parents(self) -> Iterable["Place"]:
        """Return the folders that really hold it, the nearest first."""

    @abstractmethod
    def stored(self) -> "Stored | None":
        """Return the file that is here, or None if there is a folder, a pipe or nothing."""

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def is_pipe(self) -> bool:
        """Whether this is a pipe or a device, which can be neither read twice nor replaced."""

    @abstractmethod
    def entries(self) -> list[str]:
        """Return the names in this folder. One that is not there has none."""

    @abstractmethod
    def files(self) -> list["Stored"]:
        """Return the files at any depth of this folder. One that is not there has none."""

    @abstractmethod
    def matches(self) -> tuple["Place", list["Stored"]] | None:
        """If this is a pattern, return the folder in which it starts, and its files.

        A folder that it matches stands for the files under it, and ** for any depth.
        """

    @abstractmethod
    def open(self) -> BinaryIO:
        """Open the file to read it."""

    @abstractmethod
    def create(self) -> AbstractContextManager[BinaryIO]:
        """Write a file that appears whole or not at all, and make the folders above it."""

    @abstractmethod
    def remove(self) -> None:
        """Remove the file, if it is there."""


class Stored(NamedTuple):
    """A file as it is at one moment."""

    place: Place
    size: int
    version: str

    @property
    def undated(self) -> tuple[int, str]:
        """The size and the version as lrcore 0.1.0 recorded them, without a web server's date."""
        return self.size, "" if self.version.startswith(_WEB_DATE) else self.version


class _OnDisk(Place):
    is_remote = False

    @property
    def name(self) -> str:
        return self.path

    def absolute(self) -> Place:
        # After a link, .. leads to the folder above its target.
        before, up, rest = Path(self.path).absolute().as_posix().rpartition("/../")
        start = os.path.realpath(before + up) if up else ""
        return _OnDisk(Path(os.path.abspath(os.path.join(start, rest))).as_posix())

    def identity(self) -> Hashable:
        return identity_of(self.path) or os.path.realpath(self.path)

    def parents(self) -> Iterator[Place]:
        return (_OnDisk(str(folder)) for folder in Path(os.path.realpath(self.path)).parents)

    def stored(self) -> Stored | None:
        with suppress(OSError, ValueError):
            if stat.S_ISREG((facts := os.stat(self.path)).st_mode):
                return Stored(self, facts.st_size, str(facts.st_mtime_ns))
        return None

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def is_pipe(self) -> bool:
        return os.path.exists(self.path) and not self.stored() and not self.is_folder()

    def entries(self) -> list[str]:
        return os.listdir(self.path) if self.is_folder() else []

    def files(self) -> list[Stored]:
        return list(_walk(self, set()))

    def matches(self) -> tuple[Place, list[Stored]] | None:
        if not (wildcard := re.search(r"[^/]*[*?[]", self.path.replace(os.sep, "/"))):
            return None
        files = set()
        for path in glob.glob(self.path, recursive=True):
            place = _OnDisk(path).absolute()
            files.update([file] if (file := place.stored()) else place.files())
        return _OnDisk(self.path[: wildcard.start()]).absolute(), list(files)

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        if self.is_pipe():
            with open(self.path, "wb") as device:
                yield device
            return
        target = Path(os.path.realpath(self.path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(target.parent, self.name) as temporary:
            with open(temporary, "xb") as file:
                yield file
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o7777)
            os.replace(temporary, target)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)


def identity_of(file: str | int) -> Hashable | None:
    """Return the device and the inode of a path or a file descriptor, if there is such a file."""
    with suppress(OSError, ValueError):
        facts = os.stat(file)
        if facts.st_ino:  # some network drives of Windows give every file 0
            return facts.st_dev, facts.st_ino
    return None


def _walk(folder: Place, above: set[Hashable]) -> Iterator[Stored]:
    if (identity := folder.identity()) not in above:  # a link may lead back up
        for name in folder.entries():
            entry = folder / name
            if file := entry.stored():
                yield file
            elif entry.is_folder():
                yield from _walk(entry, above | {identity})
            else:  # a broken link is listed, so that whoever reads it says so
                yield Stored(entry, 0, "")


class _InStore(Place):
    """An object in a store that fsspec knows, such as s3://bucket/key."""

    is_remote = True

    @property
    def name(self) -> str:
        return urls.name_of(self.path)

    def absolute(self) -> Place:
        return self

    def identity(self) -> Hashable:
        # The aliases of a scheme, such as s3 and s3a, share a class.
        return urls.system_class(self.path), self._key

    def parents(self) -> Iterator[Place]:
        scheme = self.path.partition("://")[0]
        return (Place.of(f"{scheme}:/{folder}") for folder in self._key.parents)

    def stored(self) -> Stored | None:
        with suppress(FileNotFoundError), urls.file_system(self.path) as (system, inner):
            facts = system.info(inner)
            # Some tools mark a folder with an empty object of its name.
            if facts["type"] == "file" and (facts["size"] or not self.is_folder()):
                return self._stored(facts)
        return None

    def is_folder(self) -> bool:
        # A user may be allowed to write to a store, but not to list it.
        with suppress(PermissionError), urls.file_system(self.path) as (system, inner):
            return bool(system.isdir(inner))
        return False

    def is_pipe(self) -> bool:
        return False

    def entries(self) -> list[str]:
        with suppress(FileNotFoundError), urls.file_system(self.path) as (system, inner):
            return [posixpath.basename(name) for name in system.ls(inner, detail=False)]
        return []

    def files(self) -> list[Stored]:
        folder = type(self)(self.path.rstrip("/"))
        with suppress(FileNotFoundError), urls.file_system(folder.path) as (system, inner):
            return folder._listed(inner, system.find(inner, detail=True))
        return []

    def matches(self) -> tuple[Place, list[Stored]] | None:
        start = re.match(r"(.+?://[^/]*.*?)/[^/]*[*?[]", self.path)
        if not start or not re.search(r"[*?[]", self.name):
            return None
        root = type(self)(start[1])
        with urls.file_system(self.path) as (system, inner):
            found, inner_root = system.glob(inner, detail=True), system._strip_protocol(root.path)
        files = set(root._listed(inner_root, found))
        for name, facts in found.items():
            if facts["type"] == "directory":
                files.update(type(self)(root.path + name.removeprefix(inner_root)).files())
        return root, list(files)

    def open(self) -> BinaryIO:
        return io.BufferedReader(urls.download(self.path))

    def create(self) -> AbstractContextManager[BinaryIO]:
        return urls.upload(self.path)

    def remove(self) -> None:
        with suppress(FileNotFoundError), urls.file_system(self.path) as (system, inner):
            system.rm_file(inner)

    def _listed(self, inner: str, found: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
        """Return the files that fsspec found under this folder, which it calls `inner`."""
        folders = {str(folder) for name in found for folder in PurePosixPath(name).parents}
        return [
            type(self)(self.path + name.removeprefix(inner))._stored(facts)
            for name, facts in found.items()
            # Each tool has its own name for the empty object that marks a folder.
            if facts["type"] == "file"
            and not name.endswith(("/", "_$folder$"))
            and (facts["size"] or name not in folders)
        ]

    def _stored(self, facts: Mapping[str, Any]) -> Stored:
        date = f"{_WEB_DATE}: {facts[_WEB_DATE]}" if _WEB_DATE in facts else ""
        version = next((facts[key] for key in _VERSION_KEYS if key in facts), date)
        return Stored(self, facts["size"] or 0, str(version))

    @property
    def _key(self) -> PurePosixPath:
        """The bucket or host, and the path. Spellings that any store takes alike are made one."""
        rest = self.name.partition("://")[2].partition("?versionId=")[0]
        return PurePosixPath(posixpath.normpath(f"/{rest.lstrip('/')}"))


class _OnWeb(_InStore):
    is_writable = False

    def stored(self) -> Stored | None:
        with suppress(FileNotFoundError), urls.file_system(self.path) as (system, inner):
            facts = system.info(inner)
            is_named_as_a_folder = self.name.endswith("/") or not self._key.suffix
            if facts.get("mimetype") == "text/html" and is_named_as_a_folder:
                reason = "this is a web page or a folder's index; give the addresses of the files"
                raise InputError(reason, self.name)
            return self._stored(facts)
        return None

    def _listed(self, inner: str, found: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
        """An index gives only names."""
        return [file.place.stored() or file for file in super()._listed(inner, found)]
