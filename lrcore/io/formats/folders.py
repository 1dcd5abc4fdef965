"""Folders: of a table's shards, or with a file for each text and a folder for each class."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.labels import find_class, listed, shown
from lrcore.core.spans import Spans
from lrcore.io.formats.base import Batch, Job, Reader, Request
from lrcore.io.formats.lines import own_columns, require_no_columns
from lrcore.io.formats.text import labelled_lines
from lrcore.io.labels import Labels
from lrcore.io.source import BLOCK_SIZE, LINE_LIMIT, Source
from lrcore.storage.compression import codec
from lrcore.storage.place import Stored, files_under, located, matching, stored
from lrcore.storage.urls import is_url

__all__ = ["Shards", "find_shards", "is_hidden", "open_reader", "partition_of"]

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_PAPERS = re.compile(r"(readme|licen[cs]e|notice|manifest)(\.\w+)?|[^/]*\.(md|py|ya?ml)", re.I)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TOO_LARGE = "this file is larger than the limit of 256 MiB for one text"


class Shards(NamedTuple):
    root: str
    files: list[Stored]
    others: list[str]
    """The names of files beside them that hold no rows."""


def find_shards(path: str, is_table: Callable[[str], object], any_name: bool) -> Shards | None:
    """Return the files of a folder or a pattern, here or behind a URL, as parts of one input.

    A folder on this machine gives None unless most of its files are tables, or `any_name` will do.
    """
    if path == "-" or stored(path):
        return None
    root = path.rstrip("/")
    files = files_under(root)
    if is_pattern := not files and re.search(r"[*?[]", path) is not None:
        root, files = matching(located(path))
    found = {file.path[len(root) + 1 :]: file for file in files}
    names = sorted((name for name in found if not is_hidden(name)), key=_natural)
    data = [name for name in names if not _PAPERS.fullmatch(name)] or names * is_pattern
    tables = [name for name in data if is_table(name)]
    if 2 * len(tables) >= len(data) > 0:
        # Beside other tables, a .json file describes them.
        data = [name for name in tables if not name.lower().endswith(".json")] or tables
    elif not data or not (any_name or is_pattern or is_url(path)):
        return None
    elif not (any_name or is_pattern):
        raise InputError(f"cannot tell the format of {listed(data, 3)}; give --format", path)
    return Shards(root, [found[name] for name in data], sorted({*names} - {*data}))


def is_hidden(relative: str) -> bool:
    """Whether a path is one of those, such as _SUCCESS or .git/index, that hold no rows."""
    parts = relative.lower().split("/")
    return any(re.match(r"\.|_[^=]*$", part) or part in _CLUTTER for part in parts)


def _natural(name: str) -> list[str]:
    """Sort part.2 before part.10."""
    return [part.zfill(40) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def partition_of(path: str, folder: str) -> dict[str, str]:
    """Return the columns that a shard has by its place, as in `year=2024/part-0.parquet`."""
    pairs = (
        name.split("=", 1) for name in Path(path).relative_to(folder).parts[:-1] if "=" in name
    )
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


def open_reader(source: Source, request: Request) -> Reader:
    require_no_columns(source, request, "folders")
    root = Path(source.path)
    if not root.is_dir():
        raise InputError("this is not a folder; leave out --format folders", source.name)
    if not request.labelled:
        files = (("", file) for file in _files(root))
        return Reader("a text in each file", "text", False, _jobs(source, request, files))
    folders = []
    for entry in _entries(root):
        if not entry.is_dir():
            source.account.pass_over(
                "{n} file{s} in no class's folder", 1, f"named {shown(entry.name)}"
            )
        elif request.folders is not None and find_class(entry.name, request.folders) is None:
            source.account.pass_over(
                "{n} folder{s} not in --classes", 1, f"named {shown(entry.name)}"
            )
        else:
            folders.append(entry)
    if not folders:
        raise InputError(
            "this folder has no folder for each class; to read the files in it, name them",
            source.name,
        )
    files = ((folder.name, file) for folder in folders for file in _files(folder))
    return Reader("a folder for each class", "text", True, _jobs(source, request, files))


def _entries(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot read this folder: {error.strerror}", folder) from None
    return [folder / name for name in names if name[0] != "." and name.lower() not in _CLUTTER]


def _files(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif not entry.is_symlink():  # a link could lead back up
            yield from _files(entry)


def _jobs(source: Source, request: Request, files: Iterator[tuple[str, Path]]) -> Iterator[Job]:
    documents: list[tuple[str, str, bytes | str]] = []
    size = 0
    for label, path in files:
        if codec(path) or re.match(r"part-\d", path.name):
            place = f"named {shown(path.name)}; if each of its lines is a row, add --format text"
            source.account.remark("read {n} file{s} as one text", 1, place, is_doubtful=True)
        content = _content(Source(path, source.encoding, source.on_read))
        documents.append((label, str(path), content))
        size += len(content) + 256
        if size >= BLOCK_SIZE:
            yield partial(_parse, source, request, documents)
            documents, size = [], 0
    if documents:
        yield partial(_parse, source, request, documents)


def _content(file: Source) -> bytes | str:
    """Return the text of one file, or as a str the reason why it has none."""
    content = bytearray()
    try:
        with file:
            for block in file.blocks():
                content += block.data
                if block.too_long or len(content) > LINE_LIMIT + 1:
                    return _TOO_LARGE
    except InputError as error:
        return str(error.args[0])
    if not _lines.all_utf8(content):
        return file.undecodable().replace("this line", "this file")
    return bytes(content.rstrip(b"\r\n"))


def _parse(
    source: Source, request: Request, documents: list[tuple[str, str, bytes | str]]
) -> Batch:
    names, paths, contents = zip(*documents, strict=True)
    texts = Spans.of_bytes([b"" if isinstance(content, str) else content for content in contents])
    labels = Spans.of(names)
    records = labelled_lines(labels, b"\t", texts) if request.records else texts
    batch = Batch(source.name, np.ones(len(paths), np.int64), texts, records, files=list(paths))
    batch.labels = Labels.of_cells(labels) if request.labelled else None
    batch.faults = {row: fault for row, fault in enumerate(contents) if isinstance(fault, str)}
    batch.kept = own_columns(batch, request.keep)
    return batch
