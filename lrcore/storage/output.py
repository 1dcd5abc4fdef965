"""Outputs that appear whole or not at all, and never in the place of an input."""

import errno
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lrcore.core.errors import UsageError
from lrcore.core.types import PathLike
from lrcore.storage.compression import codec
from lrcore.storage.inputs import is_input, refuse_inputs
from lrcore.storage.place import Place
from lrcore.storage.scratch import clear_abandoned, scratch_in

__all__ = ["atomic_folder", "atomic_write", "open_output", "output_file", "output_folder"]

_RECORD = ".lrcore.json"
"""Lists what runs have written to a folder: for each name, the command and a checksum."""


def output_file(path: PathLike) -> Place:
    """Return the place of a file that is to be written, or say why it cannot be."""
    place = _writable(path)
    if place.name.endswith(("/", os.sep, "/.")) or place.is_folder():
        raise IsADirectoryError(errno.EISDIR, "this names a folder; name a file", place.name)
    refuse_inputs(place)
    if not place.is_remote and not Path(place.path).parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist; make it", place.name)
    return place


def output_folder(path: PathLike) -> Place:
    """Return the place of a folder that is to be written to, or say why it cannot be."""
    place = _writable(path)
    if place.stored() or place.is_pipe():
        raise UsageError(f"{place} is a file; give the name of a folder")
    refuse_inputs(place)
    return place


def _writable(path: PathLike) -> Place:
    place = Place.of(path)
    if not place.path:
        raise UsageError("the name of the output is empty")
    if not place.is_writable:
        raise UsageError(f"{place}: a web address can only be read; choose another output")
    return place


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that appears only if the block ends without an error."""
    place = output_file(path)
    if not place.is_remote:
        clear_abandoned(Path(os.path.realpath(place.path)).parent)
    with place.create() as file:
        yield file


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
def atomic_folder(path: PathLike, command: str) -> Iterator[Path]:
    """Yield a scratch folder, whose files all move into `path` once every one is whole.

    They take the place of all that the same `command` wrote there before.
    """
    target = output_folder(path)
    home = Path(tempfile.gettempdir() if target.is_remote else target.path)
    is_new = not home.exists()
    home.mkdir(parents=True, exist_ok=True)
    clear_abandoned(home)
    try:
        with scratch_in(home, target.name) as scratch:
            scratch.mkdir(0o700)
            yield scratch
            _publish(scratch, target, command)
    finally:
        if is_new and not any(home.iterdir()):
            home.rmdir()


def _publish(scratch: Path, target: Place, command: str) -> None:
    written = {own.name: [command, _checksum(Place.of(own))] for own in sorted(scratch.iterdir())}
    for name in (*written, _RECORD):
        if (target / name).is_folder():
            raise UsageError(f"{target / name} is a folder, where a file must go; move it")
        refuse_inputs(target / name)
    record = _record(target)
    for name in sorted({*target.entries()} & record.keys() - written.keys()):
        file, (writer, checksum) = target / name, record[name]
        # A file that has been changed since is its user's.
        if (
            writer == command
            and file.stored()
            and checksum == _checksum(file)
            and not is_input(file)
        ):
            file.remove()
            del record[name]
    (scratch / _RECORD).write_text(json.dumps(record | written, sort_keys=True) + "\n")
    for name in (_RECORD, *written):
        if target.is_remote:
            with open(scratch / name, "rb") as source, (target / name).create() as upload:
                shutil.copyfileobj(source, upload)
        else:
            os.replace(scratch / name, (target / name).path)


def _record(folder: Place) -> dict[str, list[object]]:
    unreadable = (FileNotFoundError, ValueError, AttributeError, TypeError)
    with suppress(*unreadable), (folder / _RECORD).open() as file:
        return {name: [writer, checksum] for name, (writer, checksum) in json.load(file).items()}
    return {}


def _checksum(place: Place) -> int:
    checksum = 0
    with place.open() as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
