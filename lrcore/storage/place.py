"""Place: where a file or a folder is, on a disk or behind a URL."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO, ClassVar, NamedTuple

from lrcore.core.types import PathLike

__all__ = ["Place", "Stored"]

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)


@dataclass(frozen=True)
class Place(ABC):
    """A path in a file system. Nothing need be there.

    Places are equal if they are spelt alike. Whether two are the same file, `identity` tells.
    """

    path: str
    """What opens it. That of a URL may hold a password, so only `name` is ever shown or stored."""
    is_remote: ClassVar[bool]

    @staticmethod
    def of(path: "PathLike | Place") -> "Place":
        if isinstance(path, Place):
            return path
        from lrcore.storage.disk import OnDisk

        spelt = os.fspath(path)
        if not (scheme := _SCHEME.match(spelt)):
            return OnDisk(spelt)
        if scheme[1].lower() in ("file", "local"):
            return OnDisk(spelt[scheme.end() :])
        from lrcore.storage.remote import Remote

        return Remote(spelt)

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

    @property
    @abstractmethod
    def is_writable(self) -> bool:
        """Whether its kind of file system can be written to."""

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
