"""A folder with a file for each text, and a folder for each class."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np

from lrcore import _lines
from lrcore.core.cells import Cells, Column
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.values import label_key
from lrcore.formats.base import ZEROED, Batch, Job, Reader, Request, is_zeroed
from lrcore.formats.corpus import CLUTTER, refuse_splits
from lrcore.formats.lines import own_columns, require_no_columns
from lrcore.formats.source import BLOCK_SIZE, LINE_LIMIT, Source
from lrcore.formats.text import labelled_lines
from lrcore.storage.inputs import expand

__all__ = ["open_reader"]

_TOO_LARGE = "this file is larger than the limit of 256 MiB for one text"


def open_reader(source: Source, request: Request) -> Reader:
    require_no_columns(source, request, "folders")
    if source.place.is_remote or not source.place.is_folder():
        raise InputError("this is not a folder; leave out --format folders", source.name)
    paths = (file.place.relative_to(source.place) for file in expand(source.place).files)
    files = sorted(parts for path in paths if not any(map(_is_hidden, parts := path.split("/"))))
    if not request.labelled:
        return Reader("a text in each file", False, _jobs(source, request, files))
    loose = [parts[0] for parts in files if len(parts) == 1]
    names = sorted({parts[0] for parts in files if len(parts) > 1})
    if request.folders is None:
        refuse_splits(names, source.name)
    wanted = {*map(label_key, names if request.folders is None else request.folders)}
    others = [name for name in names if label_key(name) not in wanted]
    source.account.pass_over_named("{n} file{s} in no class's folder", loose)
    source.account.pass_over_named("{n} folder{s} not in --classes", others)
    if not (classes := {*names} - {*others}):
        remedy = "if its files have a labelled row a line, name them or give their --format"
        raise InputError(f"this folder has no folder for each class; {remedy}", source.name)
    files = [parts for parts in files if parts[0] in classes]
    return Reader("a folder for each class", True, _jobs(source, request, files))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def _jobs(source: Source, request: Request, files: list[list[str]]) -> Iterator[Job]:
    documents: list[tuple[str, str, bytes | str]] = []
    size = 0
    for parts in files:
        path = os.path.join(source.path, *parts)
        content = _content(Source(path, source.encoding, source.on_read))
        documents.append((parts[0] if request.labelled else "", path, content))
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
    fault = ZEROED if is_zeroed(text) else "" if _lines.all_utf8(text) else file.undecodable()
    return fault.replace("this line", "this file") or text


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
