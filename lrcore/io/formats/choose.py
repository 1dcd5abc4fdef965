"""Which inputs there are, and the format of each."""

import os
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

from lrcore.core.errors import UsageError
from lrcore.core.notes import note
from lrcore.core.types import PathLike
from lrcore.io.compression import content_suffix
from lrcore.io.formats import csv, fasttext, folders, jsonl, pairs, parquet, svmlight, text
from lrcore.io.formats.base import Reader, Request
from lrcore.io.formats.lines import OWN_COLUMNS, sample_lines
from lrcore.io.source import Source

__all__ = [
    "FORMATS",
    "Inputs",
    "Paths",
    "declared_format",
    "detect_labelled",
    "named_table",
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
    "jsonl": jsonl.open_reader,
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

    def absolute(self) -> "Inputs":
        """Return the same inputs, to be found from any working folder."""
        paths, pos, neg = (list(map(os.path.abspath, p)) for p in (self.paths, self.pos, self.neg))
        return Inputs(paths, pos, neg, self.format, self.encoding)

    def one_by_one(self) -> list["Inputs"]:
        """Return each input by itself, in order."""
        alone: list[tuple[list[str], list[str], list[str]]] = [
            *(([path], [], []) for path in self.paths),
            *(([], [path], []) for path in self.pos),
            *(([], [], [path]) for path in self.neg),
        ]
        return [Inputs(*lists, self.format, self.encoding, is_part=True) for lists in alone]

    def can_be_read_again(self) -> bool:
        """Whether none of the inputs is a pipe."""
        return not any(map(_is_pipe, self.all_paths))

    def size(self) -> int | None:
        """Return the bytes stored, if every input is a file."""
        if all(path != "-" and os.path.isfile(path) for path in self.all_paths):
            return sum(map(os.path.getsize, self.all_paths))
        return None

    def readers(
        self,
        request: Request,
        detect: Detect,
        on_read: Callable[[int], object] = int,
        quiet: bool = False,
    ) -> Generator[tuple[Source, Reader], None, None]:
        """Open each input in turn, and state its format unless it is that of the one before."""
        labels = [None] * len(self.paths) + ["+1"] * len(self.pos) + ["-1"] * len(self.neg)
        stated = None
        for path, label in zip(self.all_paths, labels, strict=True):
            with Source(path, self.encoding, on_read) as source:
                source.skips_faults, source.is_prompt = request.skip_faults, request.prompt
                if label:
                    reader = text.open_one_class(source, request, label)
                else:
                    name = self.format or declared_format(path) or detect(source, request)
                    reader = FORMATS[name](source, request)
                    reader.format = name
                if reader.description != stated and not quiet:
                    stated = reader.description
                    note(f"reading {source.name} as {stated}")
                yield source, reader


def _is_pipe(path: str) -> bool:
    if path == "-" or path.startswith(("/dev/stdin", "/dev/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def declared_format(path: str) -> str | None:
    """Return the format that a path's name or kind declares."""
    return "folders" if os.path.isdir(path) else _BY_SUFFIX.get(content_suffix(path))


def named_table(source: Source, request: Request) -> str | None:
    """Return the table format of a source, if the request names columns and so implies one."""
    named = any(column is not None for column in (request.text, request.label, request.weight))
    if named or not set(request.keep) <= set(OWN_COLUMNS):
        return "jsonl" if jsonl.fits(sample_lines(source)) else "csv"
    return None


def detect_labelled(source: Source, request: Request) -> str:
    """Return the first format that fits the first lines of labelled data."""
    if table := named_table(source, request):
        return table
    sample = sample_lines(source)
    if jsonl.fits(sample):
        return "jsonl"
    if fasttext.fits(sample):
        return "fasttext"
    if svmlight.fits(sample):
        return "svmlight"
    if pairs.fits(sample, labelled=True) and any(len(line.split()) > 1 for line in sample):
        return "pairs"
    return "csv" if csv.fits(source, sample) else "text"
