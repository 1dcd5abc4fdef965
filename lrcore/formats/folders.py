"""A folder with a file for each text, and a folder for each class."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from lrcore.core.cells import Cells, Column
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.values import label_key
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Job, Reader, Request, checked_lines
from lrcore.formats.corpus import CLUTTER, refuse_splits
from lrcore.formats.lines import own_columns, require_no_columns
from lrcore.formats.source import BLOCK_SIZE, LINE_LIMIT, Block, Source
from lrcore.formats.text import labelled_lines

__all__ = ["open_reader"]

_TOO_LARGE = "this file is larger than the limit of 256 MiB for one text"


def open_reader(source: Source, request: Request) -> Reader:
    require_no_columns(source, request, "folders")
    root = Path(source.path)
    if not root.is_dir():
        raise InputError("this is not a folder; leave out --format folders", source.name)
    if not request.labelled:
        files = (("", file) for file in _files(root))
        return Reader("a text in each file", False, _jobs(source, request, files))
    folders = []
    for entry in _entries(root):
        if not entry.is_dir():
            source.account.pass_over(
                "{n} file{s} in no class's folder", 1, f"named {shown(entry.name)}"
            )
        elif request.folders is not None and label_key(entry.name) not in map(
            label_key, request.folders
        ):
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
    if request.folders is None:
        refuse_splits((folder.name for folder in folders), source.name)
    files = ((folder.name, file) for folder in folders for file in _files(folder))
    return Reader("a folder for each class", True, _jobs(source, request, files))


def _entries(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot read this folder: {error.strerror}", folder) from None
    return [folder / name for name in names if name[0] != "." and name.lower() not in CLUTTER]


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
    text = bytes(content.rstrip(b"\r\n"))
    _, faults = checked_lines(file, Block(text, 1, 1), Spans.of_bytes([text]))
    return faults[0].replace("this line", "this file") if faults else text


def _parse(
    source: Source, request: Request, documents: list[tuple[str, str, bytes | str]]
) -> Batch:
    names, paths, contents = zip(*documents, strict=True)
    texts = Spans.of_bytes([b"" if isinstance(content, str) else content for content in contents])
    labels = Spans.of(names)
    records = labelled_lines(labels, b"\t", texts) if request.records else texts
    batch = Batch(
        source.name, np.ones(len(paths), np.int64), Cells([texts]), records, files=list(paths)
    )
    batch.labels = {"label": Column(labels)} if request.labelled else {}
    batch.faults = {row: fault for row, fault in enumerate(contents) if isinstance(fault, str)}
    batch.kept = own_columns(batch, request.keep)
    return batch
