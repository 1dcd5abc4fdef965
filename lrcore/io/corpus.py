"""The shards of a corpus: the files that some paths, folders, globs or URLs stand for."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from lrcore.core.errors import InputError, UsageError
from lrcore.core.labels import listed
from lrcore.core.notes import note
from lrcore.io.formats import folders
from lrcore.io.formats.choose import declared_format
from lrcore.storage.compression import codec
from lrcore.storage.place import Stored, is_within, located, stored

__all__ = ["find_shards"]


class _Source(NamedTuple):
    root: str
    files: list[Stored]
    is_deep: bool
    """Whether it takes in the folders under `root`."""


def find_shards(sources: Sequence[str], outputs: Sequence[str]) -> dict[str, Stored]:
    """Return the files by their paths from the deepest folder that all the sources share.

    The `outputs` are folders that must be apart from them.
    """
    if not sources:
        raise UsageError("give the files, folders or URLs to read")
    for output in filter(os.path.isfile, outputs):
        raise UsageError(f"{output} is a file; give the name of a folder")
    found = [_expanded(source) for source in sources]
    for given, source in zip(sources, found, strict=True):
        for output in outputs:
            if source.is_deep and is_within(output, source.root):
                raise UsageError(f"{output} is inside the input {given}; choose another folder")
            if any(is_within(file.path, output) for file in source.files):
                raise UsageError(f"the input {given} is inside {output}; choose another folder")
    levels = zip(*(source.root.rstrip("/").split("/") for source in found), strict=False)
    shared = [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels)]
    if not shared:
        raise UsageError("the inputs must all be on one disk or store; give them in separate runs")
    start = len("/".join(shared)) + 1
    named = {_name(file, start): file for source in found for file in source.files}
    return dict(sorted(named.items()))


def _name(file: Stored, start: int) -> str:
    """The query at the end of a web address is no part of its file's name."""
    name = file.path[start:]
    return name.partition("?")[0] if file.path.startswith(("http://", "https://")) else name


def _expanded(given: str) -> _Source:
    path = located(given)
    if file := stored(path):
        return _Source(re.sub(r"/[^/?]*(\?[^/]*)?$", "", path), [file], is_deep=False)
    if found := folders.find_shards(path, lambda name: codec(name) or declared_format(name), True):
        if found.others:
            note(f"passing over {listed(found.others, 3)}; to filter such a file too, name it")
        # As in a folder, */a.txt, ** or *, though not in *.txt.
        is_deep = re.search(r"^$|./|\*$", path[len(found.root) :]) is not None
        return _Source(found.root, found.files, is_deep)
    if given == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError("a pipe cannot be filtered; save it to a file first")
    raise InputError("there is no file here; names that start with . or _ are passed over", given)
