"""Which shards a run reads, what each is called in its output, and where that may be."""

import posixpath
import re
from collections.abc import Sequence
from itertools import permutations, takewhile

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.wording import listed
from lrcore.formats.choose import declared_format
from lrcore.formats.corpus import find_shards
from lrcore.score.filtering.folder import is_unfinished
from lrcore.storage.compression import codec
from lrcore.storage.inputs import Input, expand, refuse_inputs
from lrcore.storage.place import Place, Stored

__all__ = ["named_shards"]

_WET_SUFFIX = re.compile(r"(\.warc)?\.wet$", re.IGNORECASE)


def named_shards(
    sources: Sequence[str], outputs: Sequence[Place], format: str | None, needs_all: bool
) -> dict[str, Stored]:
    """Return the files by their outputs' paths, from the deepest folder that all sources share.

    The `outputs` are folders that must be apart from them, and from each other. A run that
    `needs_all` the rows refuses the output of a run that has not finished.
    """
    if not sources:
        raise UsageError("give the files, folders or URLs to read")
    if any(inner.is_within(outer) for inner, outer in permutations(outputs, 2)):
        raise UsageError("--out and --rejected must be two folders, with neither inside the other")
    inputs = [*map(expand, sources)]
    for own in filter(_is_unfinished, inputs):
        reason = f"{own.place}: the run that writes this folder has not finished"
        if needs_all:
            raise UsageError(f"{reason}, and --top needs the whole corpus; finish that run first")
        note(f"{reason}, so give this command again once it has", is_warning=True)
    roots, found = zip(*(_shards(source, outputs) for source in inputs), strict=True)
    levels = zip(*(root.rstrip("/").split("/") for root in roots), strict=False)
    shared = [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels)]
    if not shared:
        raise UsageError("the inputs must all be on one disk or store; give them in separate runs")
    start = len("/".join(shared)) + 1
    named: dict[str, Stored] = {}
    for file in (file for files in found for file in files):
        name = file.place.name[start:]
        if name and (format or declared_format(file.place.path)) == "wet":
            name = _as_json_lines(name)
        if not name or named.setdefault(name, file).place != file.place:
            raise UsageError(
                f"{file.place}: each input needs a file name of its own, for its output, and a "
                "query is no part of that; download them, or give them in separate runs"
            )
    for output in outputs:
        for name in named:
            refuse_inputs(output / name)
    return dict(sorted(named.items()))


def _is_unfinished(source: Input) -> bool:
    names = {file.place.relative_to(source.root) for file in source.files} if source.root else ()
    return is_unfinished(names)


def _as_json_lines(name: str) -> str:
    stem, compression = posixpath.splitext(name) if codec(name) else (name, "")
    return f"{_WET_SUFFIX.sub('', stem)}.jsonl{compression}"


def _shards(source: Input, outputs: Sequence[Place]) -> tuple[str, list[Stored]]:
    """Return the folder in which a source starts, and its shards, for any working folder."""
    given, is_deep = source.place, False
    if corpus := find_shards(source, lambda name: codec(name) or declared_format(name), True):
        if corpus.others:
            note(f"passing over {listed(corpus.others, 3)}; to read such a file too, name it")
        root, files = corpus.root.absolute().name, corpus.shards
        pattern = given.absolute().relative_to(corpus.root) if source.is_pattern else ""
        # Whether it takes in the folders below, as a folder, */a.txt, ** and * do, but not *.txt.
        is_deep = re.search(r"^$|./|\*$", pattern) is not None
    elif source.root is None and source.files:
        root, files = given.absolute().name.rpartition("/")[0], source.files
    elif given.path == "-" or given.is_pipe():
        raise UsageError("a pipe cannot be filtered; save it to a file first")
    else:
        reason = "there is no file here; names that start with . or _ are passed over"
        raise InputError(reason, given.name)
    for output in outputs:
        if corpus and is_deep and output.is_within(corpus.root):
            raise UsageError(f"{output} is inside the input {given}; choose another folder")
        if any(file.place.is_within(output) for file in files):
            raise UsageError(f"the input {given} is inside {output}; choose another folder")
    return root, [file._replace(place=file.place.absolute()) for file in files]
