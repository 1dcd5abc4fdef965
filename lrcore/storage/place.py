"""Listing and removing files, on this machine or behind a URL."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lrcore.core.types import PathLike
from lrcore.storage.output import atomic_write
from lrcore.storage.urls import file_system, is_url, open_url

__all__ = [
    "Stored",
    "create",
    "files_under",
    "is_within",
    "located",
    "matching",
    "open_stored",
    "remove",
    "stored",
]

# Each store has its own name for what changes when an object does.
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "last_modified")


class Stored(NamedTuple):
    """A file as it is at one moment."""

    path: str
    size: int
    version: str


def located(path: PathLike) -> str:
    """Return a name that means the same from any working folder, with / between its parts."""
    spelt = os.fspath(path).removeprefix("file://")
    return spelt.rstrip("/") if is_url(spelt) else Path(os.path.abspath(spelt)).as_posix()


def is_within(path: str, folder: str) -> bool:
    """Whether a path is a folder itself or anything under it, once links are followed."""
    inner, outer = (p if is_url(p) else Path(p).resolve().as_posix() for p in (path, folder))
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")


def open_stored(path: str) -> BinaryIO:
    return open_url(path) if is_url(path) else open(path, "rb")


def create(path: str) -> AbstractContextManager[BinaryIO]:
    """Write a file that appears whole or not at all, and make the folders above it."""
    if not is_url(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    return atomic_write(path)


def stored(path: str) -> Stored | None:
    """Return the file at a path, or None if there is a folder there or nothing."""
    if not is_url(path):
        return _local(path) if os.path.isfile(path) else None
    with suppress(FileNotFoundError), file_system(path) as (system, inner):
        facts = system.info(inner)
        return _remote(path, facts) if facts["type"] == "file" else None
    return None


def files_under(folder: str) -> list[Stored]:
    """Return the files at any depth, in order of path. A folder that is not there has none."""
    if not is_url(folder):
        return sorted(_walk(folder, set()))
    with suppress(FileNotFoundError), file_system(folder) as (system, inner):
        return _listed(folder, inner, system.find(inner, detail=True))
    return []


def matching(pattern: str) -> tuple[str, list[Stored]]:
    """Return the folder in which a glob starts, and the files that it gives.

    A folder that it matches stands for the files under it, and ** for any depth.
    """
    root = re.sub(r"/[^/]*[*?[].*", "", pattern)
    if is_url(pattern):
        with file_system(pattern) as (system, inner):
            found = system.glob(inner, detail=True)
            inner_root = system._strip_protocol(root)
        files = _listed(root, inner_root, found)
        inside = [name for name, facts in found.items() if facts["type"] == "directory"]
        folders = [root + name.removeprefix(inner_root) for name in inside]
    else:
        paths = [Path(path).as_posix() for path in glob.glob(pattern, recursive=True)]
        files = [_local(path) for path in paths if os.path.isfile(path)]
        folders = list(filter(os.path.isdir, paths))
    return root, sorted({*files, *(file for folder in folders for file in files_under(folder))})


def remove(path: str) -> None:
    """Remove a file, if it is there."""
    with suppress(FileNotFoundError):
        if is_url(path):
            with file_system(path) as (system, inner):
                system.rm_file(inner)
        else:
            os.remove(path)


def _local(path: str) -> Stored:
    facts = os.stat(path)
    return Stored(path, facts.st_size, str(facts.st_mtime_ns))


def _remote(url: str, facts: Mapping[str, Any]) -> Stored:
    version = next((facts[key] for key in _VERSION_KEYS if key in facts), "")
    return Stored(url, facts["size"] or 0, str(version))


def _listed(url: str, inner: str, found: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
    """Some tools mark a folder in an object store with an empty object whose name ends in /."""
    names = (name for name in sorted(found) if found[name]["type"] == "file" and name[-1] != "/")
    files = (_remote(url + name.removeprefix(inner), found[name]) for name in names)
    # A web server's index gives only names.
    return [file if file.size else stored(file.path) or file for file in files]


def _walk(folder: str, above: set[str]) -> Iterator[Stored]:
    real = os.path.realpath(folder)
    if os.path.isdir(folder) and real not in above:  # a link may lead back up
        for name in os.listdir(folder):
            path = f"{folder}/{name}"
            if os.path.isdir(path):
                yield from _walk(path, above | {real})
            else:  # a broken link is listed, so that whoever reads it says so
                yield stored(path) or Stored(path, 0, "")
