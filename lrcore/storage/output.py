"""Outputs that appear whole or not at all, and never in the place of an input."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from lrcore.core.errors import UsageError
from lrcore.core.types import PathLike
from lrcore.storage.compression import codec
from lrcore.storage.urls import is_url, write_url

__all__ = ["atomic_folder", "atomic_write", "open_output", "protecting", "refuse_inputs"]


_protected: ContextVar[tuple[PathLike, ...]] = ContextVar("protected", default=())


@contextmanager
def protecting(inputs: Iterable[PathLike]) -> Iterator[None]:
    """Make every writer in the block refuse to replace these files, or those in these folders."""
    token = _protected.set((*_protected.get(), *inputs))
    try:
        yield
    finally:
        _protected.reset(token)


def refuse_inputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that is, under any name, one of the inputs or a protected file.

    None is standard output, and the input "-" standard input: a shell can point either at a file.
    """
    taken = {
        _identity(None if path == "-" else path, "stdin") for path in (*inputs, *_protected.get())
    }
    for output in outputs:
        own = _identity(output, "stdout")
        if own is None or not stat.S_ISREG(own[0]):
            continue
        folders = [] if output is None or is_url(output) else Path(output).resolve().parents
        if own in taken or any(_identity(folder) in taken - {None} for folder in folders):
            name = "standard output" if output is None else output
            raise UsageError(f"{name} is also an input, and would be lost; choose another output")


def _identity(path: PathLike | None, stream: str = "") -> tuple[int, int, int | str] | None:
    if path is not None and is_url(path):
        return stat.S_IFREG, 0, str(path)
    with suppress(OSError, ValueError, AttributeError):
        found = os.stat(getattr(sys, stream).fileno() if path is None else path)
        return found.st_mode, found.st_dev, found.st_ino
    return None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write under a temporary name, and rename to `path` if the block ends without an error."""
    if is_url(path):
        refuse_inputs([path])
        with write_url(str(path)) as remote:
            yield remote
        return
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device, such as /dev/null, must be written to and never replaced.
        with open(path, "wb") as device:
            yield device
        return
    refuse_inputs([path])
    target = Path(path).resolve()
    temporary = target.with_name(f".lrcore-{os.urandom(6).hex()}.tmp")
    try:
        with _blamed_on(path, temporary):
            with open(temporary, "xb") as file:
                yield file
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o7777)
            os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, compressed as its name says."""
    with atomic_write(path) as file:
        if compression := codec(path):
            with compression.writing(file) as compressed:
                yield compressed
        else:
            yield file


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, whose files all move into `path` once every one is whole."""
    target = Path(path)
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".lrcore-", dir=target) as name:
            scratch = Path(name)
            with _blamed_on(path, scratch):
                yield scratch
            refuse_inputs(target / file.name for file in scratch.iterdir())
            for file in scratch.iterdir():
                os.replace(file, target / file.name)
    finally:
        if is_new and not any(target.iterdir()):
            target.rmdir()


@contextmanager
def _blamed_on(path: PathLike, temporary: Path) -> Iterator[None]:
    """Make a failed write name the user's path, where it names none or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or temporary.name in str(error.filename)):
            error.filename = os.fspath(path)
        raise
