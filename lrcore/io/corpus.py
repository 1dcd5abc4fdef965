"""The shards of a corpus: the files that some paths, folders, globs or URLs stand for."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from lrcore.core.errors import InputError, UsageError
from lrcore.core.labels import listed
from lrcore.core.notes import note
from lrcore.io.compression import codec, content_suffix
from lrcore.io.formats.choose import declared_format
from lrcore.io.storage import Stored, files_under, is_within, located, matching, stored

__all__ = ["find_shards", "is_hidden"]


class _Source(NamedTuple):
    root: str
    files: list[Stored]
    is_deep: bool
    """Whether it takes in the folders under `root`."""


def find_shards(
    sources: Sequence[str], outputs: Sequence[str], any_name: bool
) -> dict[str, Stored]:
    """Return the files by their paths from the deepest folder that all the sources share.

    The `outputs` are folders that must be apart from them. A folder gives only files that are
    named as data is, unless `any_name`.
    """
    if not sources:
        raise UsageError("give the files, folders or URLs to read")
    found = [_expanded(source, any_name) for source in sources]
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


def is_hidden(relative: str) -> bool:
    """Whether a path is one of those, such as _SUCCESS or .git/index, that hold no rows."""
    return re.search(r"(^|/)[._]", relative) is not None


def _name(file: Stored, start: int) -> str:
    """The query at the end of a web address is no part of its file's name."""
    name = file.path[start:]
    return name.partition("?")[0] if file.path.startswith(("http://", "https://")) else name


def _expanded(given: str, any_name: bool) -> _Source:
    path = located(given)
    if file := stored(path):
        return _Source(re.sub(r"/[^/?]*(\?[^/]*)?$", "", path), [file], is_deep=False)
    if files := _visible(path, files_under(path)):
        others = {file.path for file in files if not (any_name or _is_named_as_data(file.path))}
        names = listed([other[len(path) + 1 :] for other in sorted(others)], 3)
        if len(others) == len(files):
            raise InputError(f"cannot tell the format of {names}; give --format", given)
        if others:
            note(f"passing over {names}; to read files with such names, give --format")
        return _Source(path, [file for file in files if file.path not in others], is_deep=True)
    if re.search(r"[*?[]", given):
        root, files = matching(path)
        if files := _visible(root, files):
            # As in */a.txt, ** or *, though not in *.txt.
            return _Source(root, files, is_deep=bool(re.search(r"./|\*$", path[len(root) :])))
    if given == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError("a pipe cannot be filtered; save it to a file first")
    raise InputError("there is no file here", given)


def _visible(root: str, files: list[Stored]) -> list[Stored]:
    return [file for file in files if not is_hidden(file.path[len(root) :])]


def _is_named_as_data(path: str) -> bool:
    return bool(codec(path) or declared_format(path)) or content_suffix(path) in ("", ".txt")
