"""Places on this machine."""

import glob
import os
import re
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lrcore.storage.place import Place, Stored
from lrcore.storage.scratch import scratch_in

__all__ = ["OnDisk", "identity_of"]


class OnDisk(Place):
    is_remote = False

    @property
    def name(self) -> str:
        return self.path

    @property
    def is_writable(self) -> bool:
        return True

    def absolute(self) -> Place:
        # After a link, .. leads to the folder above its target.
        before, up, rest = Path(self.path).absolute().as_posix().rpartition("/../")
        start = os.path.realpath(before + up) if up else ""
        return OnDisk(Path(os.path.abspath(os.path.join(start, rest))).as_posix())

    def identity(self) -> Hashable:
        return identity_of(self.path) or os.path.realpath(self.path)

    def parents(self) -> Iterator[Place]:
        return (OnDisk(str(folder)) for folder in Path(os.path.realpath(self.path)).parents)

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
        if not (wildcard := re.search(r"[^/]*[*?[]", self.path)):
            return None
        files = set()
        for path in glob.glob(self.path, recursive=True):
            place = OnDisk(path).absolute()
            files.update([file] if (file := place.stored()) else place.files())
        return OnDisk(self.path[: wildcard.start()]).absolute(), list(files)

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
