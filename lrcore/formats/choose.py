"""Which inputs there are, and the format of each."""

import os
import re
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.types import PathLike
from lrcore.core.wording import shown
from lrcore.formats import csv, fasttext, folders, jsonl, pairs, parquet, svmlight, text, workbook
from lrcore.formats.account import Account
from lrcore.formats.base import ColumnNames, Reader, Request
from lrcore.formats.corpus import find_shards, partition_of
from lrcore.formats.lines import OWN_COLUMNS, sample_lines
from lrcore.formats.source import Source
from lrcore.storage.compression import content_suffix
from lrcore.storage.inputs import expand
from lrcore.storage.place import Place

__all__ = [
    "FORMATS",
    "Inputs",
    "Paths",
    "declared_format",
    "detect_labelled",
    "evident_format",
    "path_list",
]

Paths = PathLike | Iterable[PathLike] | None
Detect = Callable[[Source, Request], str]

FORMATS: dict[str, Callable[[Source, Request], Reader]] = {
    "pairs": pairs.open_reader,
    "svmlight": svmlight.open_reader,
    "text": text.open_reader,
    "fasttext": fasttext.open_reader,
    "csv": csv.open_reader,
    "quoted": partial(csv.open_reader, quoted=True),
    "unquoted": partial(csv.open_reader, quoted=False),
    "jsonl": jsonl.open_reader,
    "json": jsonl.open_reader,
    "xlsx": workbook.open_reader,
    "parquet": parquet.open_reader,
    "folders": folders.open_reader,
}
_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
}


_FENCE = re.compile(rb'(?:[^"\n]*\n){0,5}?\s*?((?:```|~~~)[\w+-]*)[ \r]*\n')


def path_list(paths: Paths) -> list[str]:
    """Return no path, one path or many as a list."""
    if paths is None:
        return []
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    if isinstance(paths, bytes) or not isinstance(paths, Iterable) or hasattr(paths, "read"):
        raise UsageError(f"expected the path of a file, not {type(paths).__name__}")
    return [path for each in paths for path in path_list(each)]


@dataclass(frozen=True)
class Inputs:
    """The user's files: either `paths`, or the sentences of each class in `pos` and `neg`."""

    paths: list[str]
    pos: list[str]
    neg: list[str]
    format: str | None
    encoding: str | None
    is_part: bool = False
    """Whether these are only some of the inputs, which were checked together."""
    folder: str | None = None
    """The folder of shards that a part is from."""
    columns: ColumnNames | None = None
    """The columns that were chosen for the first shard of that folder."""

    def __post_init__(self) -> None:
        if self.is_part:
            return
        if self.format not in (None, *FORMATS):
            raise UsageError(f'unknown format "{self.format}"; choose from {", ".join(FORMATS)}')
        if bool(self.pos) != bool(self.neg):
            raise UsageError("--pos and --neg go together; give both")
        if bool(self.paths) == bool(self.pos):
            raise UsageError("give either the data's files, or --pos and --neg")
        if self.pos and self.format not in (None, "text"):
            raise UsageError("--pos and --neg take one text a line; leave out --format")

    @property
    def all_paths(self) -> list[str]:
        return self.paths + self.pos + self.neg

    @property
    def names(self) -> tuple[str, ...]:
        """What a record may say of the inputs: where they are, without any password."""
        return tuple(Place.of(path).absolute().name for path in self.all_paths if path != "-")

    def absolute(self) -> "Inputs":
        """Return the same inputs, to be found from any working folder."""
        paths, pos, neg = (
            [Place.of(path).absolute().path for path in own]
            for own in (self.paths, self.pos, self.neg)
        )
        return Inputs(paths, pos, neg, self.format, self.encoding)

    def one_by_one(self, quiet: bool = False) -> list["Inputs"]:
        """Return each input by itself, in order. A folder of shards stands for its files."""
        part = partial(replace, self, paths=[], pos=[], neg=[], is_part=True)
        parts = []
        for path in self.paths:
            if (
                not self.is_part
                and self.format != "folders"
                and (corpus := find_shards(expand(path), declared_format, bool(self.format)))
            ):
                folder = corpus.root.path
                parts += [part(paths=[file.place.path], folder=folder) for file in corpus.shards]
                if corpus.others and not quiet:
                    account, first = Account(path), f"named {shown(corpus.others[0])}"
                    account.pass_over("{n} file{s} beside the shards", len(corpus.others), first)
                    account.report()
            else:
                parts.append(part(paths=[path]))
        return parts + [part(pos=[p]) for p in self.pos] + [part(neg=[p]) for p in self.neg]

    def apart(self, request: Request, detect: Detect) -> list["Inputs"]:
        """Return each input by itself, to be read in any order as `readers` would read it."""
        parts = self.one_by_one()
        columns: dict[str | None, ColumnNames | None] = {}
        for part in parts:
            if part.folder and columns.get(part.folder) is None:
                columns[part.folder] = part.chosen_columns(request, detect)
        return [replace(part, columns=columns.get(part.folder)) for part in parts]

    def chosen_columns(self, request: Request, detect: Detect) -> ColumnNames | None:
        """Look at the start of the first input. Return None if it has no rows that can be read."""
        with suppress(InputError), closing(self.readers(request, detect, quiet=True)) as readers:
            _, reader = next(readers)
            if next(reader.jobs, None):
                return reader.columns
        return None

    def can_be_read_again(self) -> bool:
        """Whether none of the inputs is a pipe."""
        return not any(map(_is_pipe, self.all_paths))

    def size(self) -> int | None:
        """Return the bytes stored, if every input is a file."""
        places = map(Place.of, self.all_paths)
        files = [None if own.is_remote or own.path == "-" else own.stored() for own in places]
        return sum(file.size for file in files if file) if all(files) else None

    def readers(
        self,
        request: Request,
        detect: Detect,
        on_read: Callable[[int], object] = int,
        quiet: bool = False,
    ) -> Generator[tuple[Source, Reader], None, None]:
        """Open each input in turn, and state its format unless it is that of the one before.

        When the caller has finished with an input, say which of its rows were passed over.
        """
        stated = None
        columns: dict[str | None, ColumnNames] = {}
        for part in self.one_by_one(quiet):
            with Source(part.all_paths[0], self.encoding, on_read) as source:
                # A shard may be too small to tell its columns by, so the first one's choice holds.
                like_first = {**request.trained_on, **columns.get(part.folder, self.columns or {})}
                reader = part._open(source, replace(request, trained_on=like_first), detect)
                if part.folder:
                    columns[part.folder] = columns.get(part.folder) or reader.columns
                if reader.description != stated and not quiet:
                    stated = reader.description
                    note(f"reading {source.name} as {stated}")
                if not quiet:
                    source.account.report()
                try:
                    yield source, reader
                finally:
                    if not quiet:
                        source.account.report()

    def _open(self, source: Source, request: Request, detect: Detect) -> Reader:
        source.skips_faults, source.is_prompt = request.skip_faults, request.prompt
        if not self.paths:
            return text.open_one_class(source, request, "+1" if self.pos else "-1")
        if self.folder:
            source.partition = partition_of(source.path, self.folder)
        name = self.format or declared_format(source.path) or detect(source, request)
        is_any_line_a_row = request.skip_faults or (name == "text" and not request.labelled)
        if name not in ("parquet", "xlsx", "folders") and not is_any_line_a_row:
            _refuse_fence(source)
        reader = FORMATS[name](source, request)
        reader.format = reader.format or name
        return reader


def _refuse_fence(source: Source) -> None:
    """Data that was copied from a chat or a wiki often keeps the marks of its code block."""
    if found := _FENCE.match(source.head, 0, 2000):
        line = source.head.count(b"\n", 0, found.start(1)) + 1
        reason = (
            f"this line, {found[1].decode()}, opens a Markdown code fence; remove it, the line "
            "that closes it, and anything outside them"
        )
        raise InputError(reason, source.name, line)


def _is_pipe(path: str) -> bool:
    return path == "-" or path.startswith(("/dev/stdin", "/dev/fd/")) or Place.of(path).is_pipe()


def declared_format(path: str) -> str | None:
    """Return the format that a path's name or kind declares."""
    return "folders" if os.path.isdir(path) else _BY_SUFFIX.get(content_suffix(path))


def evident_format(source: Source, request: Request) -> str | None:
    """Return the format that a source's own marks show, or that naming a column implies."""
    sample = sample_lines(source)
    if jsonl.fits(sample):
        return "jsonl"
    if request.names_columns or not set(request.keep) <= set(OWN_COLUMNS):
        return "csv"
    return "fasttext" if fasttext.fits(sample) else None


def detect_labelled(source: Source, request: Request) -> str:
    """Return the first format that fits the first lines of labelled data."""
    if evident := evident_format(source, request):
        return evident
    sample = sample_lines(source)
    if svmlight.fits(sample):
        return "svmlight"
    if pairs.fits(sample, labelled=True) and any(len(line.split()) > 1 for line in sample):
        return "pairs"
    return "csv" if csv.fits(source, sample) else "text"
