"""Which inputs there are, and the format of each."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import held_notes, note
from lrcore.core.types import PathLike
from lrcore.formats import (
    csv,
    fasttext,
    folders,
    jsonl,
    pairs,
    parquet,
    svmlight,
    text,
    wet,
    workbook,
)
from lrcore.formats.account import Account
from lrcore.formats.base import BY_SUFFIX, ColumnNames, Reader, Request
from lrcore.formats.corpus import Corpus, find_shards, partition_of, refuse_splits
from lrcore.formats.lines import OWN_COLUMNS, sample_lines
from lrcore.formats.source import Source
from lrcore.storage.compression import content_suffix
from lrcore.storage.inputs import expand
from lrcore.storage.place import Place

__all__ = [
    "FORMATS",
    "Detect",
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
    "wet": wet.open_reader,
    "folders": folders.open_reader,
}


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

    def apart(self, request: Request, detect: Detect, quiet: bool = False) -> list["Inputs"]:
        """Return each input by itself, to be read in any order. A folder stands for its shards."""
        if self.is_part:
            return [self]
        part = partial(replace, self, paths=[], pos=[], neg=[], is_part=True)
        parts = []
        for path in self.paths:
            if not (corpus := self._corpus(path, request, quiet)):
                parts.append(part(paths=[path]))
                continue
            shards = [
                part(paths=[own.place.path], folder=corpus.root.path) for own in corpus.shards
            ]
            # A shard may be too small to tell its columns by, so the first one's choice holds.
            found = (shard.first_reader(request, detect) for shard in shards)
            columns = next((reader.settled for reader in found if reader), None)
            parts += [replace(shard, columns=columns) for shard in shards]
        return parts + [part(pos=[p]) for p in self.pos] + [part(neg=[p]) for p in self.neg]

    def _corpus(self, path: str, request: Request, quiet: bool) -> Corpus | None:
        if self.format == "folders":
            return None
        corpus = find_shards(expand(path), declared_format, bool(self.format))
        if corpus and request.labelled:
            names = [file.place.relative_to(corpus.root) for file in corpus.shards]
            refuse_splits(names, Place.of(path).name)
        if corpus and not quiet:
            account = Account(path)
            account.pass_over_named("{n} file{s} beside the shards", corpus.others)
            account.report()
        return corpus

    def first_reader(self, request: Request, detect: Detect) -> Reader | None:
        """Return the first input's reader, closed again, or None if no row of it can be read."""
        readers = self.readers(request, detect, quiet=True)
        with suppress(InputError), held_notes(), closing(readers):
            _, reader = next(readers)
            if next(reader.jobs, None):
                return reader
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
        for part in self.apart(request, detect, quiet):
            with Source(part.all_paths[0], self.encoding, on_read) as source:
                like_first = {**request.trained_on, **(part.columns or {})}
                reader = part._open(source, replace(request, trained_on=like_first), detect)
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
            source.is_shard, source.partition = True, partition_of(source.path, self.folder)
        if not self.format and content_suffix(source.path) in (".yaml", ".yml"):
            reason = "YAML is not a format that lrcore reads; save the rows as JSON Lines or CSV"
            raise InputError(reason, source.name)
        name = self.format or declared_format(source.path) or detect(source, request)
        reader = FORMATS[name](source, request)
        reader.format = reader.format or name
        return reader


def _is_pipe(path: str) -> bool:
    return path == "-" or path.startswith(("/dev/stdin", "/dev/fd/")) or Place.of(path).is_pipe()


def declared_format(path: str) -> str | None:
    """Return the format that a path's name or kind declares."""
    return "folders" if os.path.isdir(path) else BY_SUFFIX.get(content_suffix(path))


def evident_format(source: Source, request: Request) -> str | None:
    """Return the format that a source's own marks show, or that naming a column implies."""
    sample = sample_lines(source)
    if jsonl.fits(sample):
        return "jsonl"
    if request.names_columns or not set(request.keep) <= set(OWN_COLUMNS):
        return "csv"
    if not fasttext.fits(sample):
        return None
    fasttext.refuse_table(source, sample)
    return "fasttext"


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
