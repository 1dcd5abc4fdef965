"""A file or standard input, as blocks of whole lines of UTF-8."""

import codecs
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines
from lrcore._lines import Quoting
from lrcore.core.cached import cached_property
from lrcore.core.errors import DamageError, InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets, PathLike
from lrcore.formats.account import Account
from lrcore.formats.extents import FileChunk
from lrcore.formats.pipes import arrivals, is_live, standard_input
from lrcore.storage.compression import codec
from lrcore.storage.place import Place

__all__ = ["BLOCK_SIZE", "LINE_LIMIT", "TOO_LONG", "Block", "Records", "Source"]

Chunk: TypeAlias = bytes | bytearray

BLOCK_SIZE = 1 << 20
LINE_LIMIT = 256 << 20
TOO_LONG = "this line is longer than the limit of 256 MiB; put each row on a line of its own"
_QUOTED = re.compile(rb'"[^"]*"')

# These only word a refusal. What a file is called, not what it holds, decides how it is read.
_NOT_TEXT = {
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": (
        "this is compressed data; decompress it, or end its name in .gz, .bz2, .xz or .zst"
    ),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": (
        "this is a workbook or a zip archive; unzip it, or give a workbook with --format xlsx"
    ),
    rb"WARC/\d\.\d+\r?\n": "this is a WET or WARC file; for WET, give --format wet",
    rb"PAR1\x15": "this is Parquet data; give it as a file, with --format parquet",
    rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){4}": "this is not UTF-8 text; try --encoding utf-16",
}

# Bytes that do not decode become a lone surrogate. That is not valid UTF-8 either, so one check,
# which knows the line, finds bad bytes for every encoding.
codecs.register_error("lrcore.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


class Block(NamedTuple):
    """Whole lines. A line past the limit is a block of its own, with one empty line."""

    data: Chunk
    first_line: int
    n_lines: int
    too_long: bool = False

    def lines(self) -> Spans:
        return Spans(self.data, *_lines.split_lines(self.data, self.n_lines))

    def line_numbers(self) -> Offsets:
        return np.arange(self.first_line, self.first_line + self.n_lines, dtype=np.int64)


class Records(NamedTuple):
    """Consecutive records in the data of `block`."""

    block: Block
    spans: Spans
    lines: Offsets
    quoting: NDArray[np.uint8]
    """Each one's Quoting, which only a delimited table has use for."""

    def take(self, rows: slice | Offsets | Mask) -> "Records":
        return Records(self.block, self.spans.take(rows), self.lines[rows], self.quoting[rows])

    @classmethod
    def of(
        cls, block: Block, spans: Spans, lines: Offsets, quoting: Quoting = Quoting.REGULAR
    ) -> "Records":
        return cls(block, spans, lines, np.full(len(lines), quoting, np.uint8))

    @classmethod
    def of_lines(cls, block: Block) -> "Records":
        """Take each line for a record, in which a quote is a character like any other."""
        return cls.of(block, block.lines(), block.line_numbers(), Quoting.IGNORED)


def _decoder(encoding: str | None) -> codecs.IncrementalDecoder | None:
    """Return a decoder, or None for UTF-8, which needs none."""
    if encoding is None:
        return None
    try:
        b"a".decode(encoding, "ignore")  # also refuses codecs that are not for text, such as hex
    except (LookupError, UnicodeError):
        raise UsageError(f'unknown encoding "{encoding}"; try utf-8, cp1252 or utf-16') from None
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return None
    return codecs.getincrementaldecoder(encoding)("lrcore.mark")


class Source:
    """One input, read once from start to end, so that pipes work. "-" is standard input."""

    def __init__(
        self, path: PathLike, encoding: str | None = None, on_read: Callable[[int], object] = int
    ):
        self.place = Place.of(path)
        self.path = self.place.path
        self.name = "<stdin>" if self.path == "-" else self.place.name
        self.encoding = encoding
        self.account = Account(self.name)
        self.is_shard = False
        self.partition: dict[str, str] = {}
        """Columns that the folders of a shard give it, as in `year=2024/part-0.parquet`."""
        self.on_read = on_read
        """Is told of each further number of bytes read, as they are stored."""
        self.skips_faults = False
        """Whether `head` should leave damage for `blocks` to meet."""
        self.is_prompt = False
        """Whether lines that trickle in through a pipe are passed on without waiting for more."""
        self._is_live = False
        self._decoder = _decoder(encoding)
        self._open_files = ExitStack()
        self._seekable: Any = None
        self._unread = _with_line_feeds(self._decoded(self.content()))
        self._peeked: list[Chunk] = []
        self._damage: EOFError | None = None
        self.has_bom = False
        """Whether the text starts with a byte order mark. It is known once `head` is."""

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    @cached_property
    def head(self) -> bytes:
        """The first lines, for recognising the format. Ask for it before `blocks`."""
        head = b""
        try:
            for chunk in self._unread:
                self._peeked.append(chunk)
                head += chunk
                end = head.rfind(b"\n", 0, 2 * BLOCK_SIZE) + 1
                is_enough = end > BLOCK_SIZE // 2 or (self._is_live and head[:end].strip())
                if is_enough or len(head) >= 2 * BLOCK_SIZE:
                    return head[: end or 2 * BLOCK_SIZE]
        except EOFError as error:
            head = head[: head.rfind(b"\n") + 1]
            if not self.skips_faults or not head.strip():
                raise self.damaged(error, head.count(b"\n") + 1) from None
            self._damage = error
        return head + b"\n" if head and not head.endswith(b"\n") else head

    def chunks(self) -> Iterator[Chunk]:
        """Yield all the text, in pieces that may end anywhere. Damage is an EOFError."""
        while self._peeked:
            yield self._peeked.pop(0)
        yield from self._unread
        if self._damage:
            raise self._damage

    def blocks(self) -> Iterator[Block]:
        """Yield all the text, in blocks that each end in a line feed."""
        line = 1
        try:
            for data in _whole_lines(self.chunks()):
                n_lines = _lines.count_lines(data) if data else 1
                yield Block(data or b"\n", line, n_lines, too_long=data is None)
                line += n_lines
        except EOFError as error:
            raise self.damaged(error, line) from None

    def damaged(self, error: EOFError, line: int) -> DamageError:
        reason = f"cannot decompress this file from this line on: {error}; get a whole copy"
        return DamageError(reason, self.name, line)

    def undecodable(self) -> str:
        """Word the fault of a line that is not valid in this source's encoding."""
        if self._decoder:
            return f"this line is not valid {self.encoding}; give the right --encoding"
        return "this line is not valid UTF-8; name the file's encoding, as in --encoding cp1252"

    def open(self) -> Any:
        """Open the stored bytes, until this source is closed."""
        if self.path == "-":
            return standard_input()
        try:
            return self._open_files.enter_context(self.place.open())
        except OSError as error:
            raise InputError(f"cannot read this file: {error.strerror}", self.name) from None

    def open_at_any_byte(self) -> Any:
        """Open them for a format that seeks. What comes from a URL only in order is saved first."""
        if self._seekable is None:
            self._seekable = file = self.open()
            if self.place.is_remote and not file.seekable():
                self._seekable = self._open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(file, self._seekable)
        return self._seekable

    def content(self) -> Iterator[Chunk]:
        """Yield the bytes, decompressed, for a format that is not text. Damage is an EOFError."""
        stored, compression, position = self.open(), codec(self.path), 0
        measure_stored = compression and stored.seekable()
        self._is_live = self.is_prompt and not compression and is_live(stored)
        is_local_file = self.path != "-" and not self.place.is_remote and stored.seekable()
        read = partial(_read_chunk, stored, self.path if is_local_file else None)
        chunks: Iterator[Chunk] = iter(read, b"")
        if compression:
            chunks = filter(None, compression.chunks(stored, BLOCK_SIZE))
        try:
            for chunk in arrivals(stored, BLOCK_SIZE) if self._is_live else chunks:
                size = stored.tell() - position if measure_stored else len(chunk)
                position += size
                self.on_read(size)
                yield chunk
        except OSError as error:
            reason = f"cannot read this file: {error.strerror or error}"
            raise InputError(reason, self.name) from None

    def _decoded(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        if self._decoder:
            chunks = self._transcoded(chunks, self._decoder)
        first = next(chunks, b"")
        for signature, remedy in _NOT_TEXT.items():
            if re.match(signature, first):
                raise InputError(remedy, self.name, 1)
        if first.startswith(b"\0") and not first.strip(b"\0 \t\r\n"):
            reason = "this file has NUL bytes in place of text, as a crash leaves; get a whole copy"
            raise DamageError(reason, self.name, 1)
        self.has_bom = first.startswith(codecs.BOM_UTF8)
        yield first.removeprefix(codecs.BOM_UTF8) if self.has_bom else first
        yield from chunks

    def _transcoded(
        self, chunks: Iterator[Chunk], decoder: codecs.IncrementalDecoder
    ) -> Iterator[Chunk]:
        try:
            for chunk in chain(chunks, [b""]):
                yield decoder.decode(chunk, final=not chunk).encode(errors="surrogatepass")
        except UnicodeError as error:
            raise InputError(f"{error}; give the right --encoding", self.name, 1) from None


def _with_line_feeds(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Turn carriage returns into line feeds, in a file whose lines all end in them alone."""
    first = next(chunks)
    # Spreadsheets that end rows so still put line feeds inside quoted cells.
    mostly_returns = b"\r" in first and first.count(b"\r") > first.count(b"\n")
    has_only_returns = mostly_returns and b"\n" not in _QUOTED.sub(b"", first)
    for chunk in chain([first], chunks):
        yield chunk.replace(b"\r", b"\n") if has_only_returns else chunk


def _read_chunk(file: Any, local_path: str | None) -> bytearray:
    """Read a block and, unless it is long, the rest of its last line. That spares a copy later."""
    slack = BLOCK_SIZE // 32
    chunk = (FileChunk if local_path else bytearray)(BLOCK_SIZE + slack)
    if local_path:
        vars(chunk).update(path=local_path, offset=file.tell())
    size = file.readinto(memoryview(chunk)[:BLOCK_SIZE])
    rest = file.readline(slack) if size == BLOCK_SIZE else b""
    chunk[size:] = rest
    return chunk


def _whole_lines(chunks: Iterator[Chunk]) -> Iterator[Chunk | None]:
    """Regroup chunks so that each ends a line. None stands for a line past the limit.

    A long line waits in a temporary file until it proves to be within the limit.
    """
    with tempfile.SpooledTemporaryFile(LINE_LIMIT // 16) as unfinished:
        skipping = False
        for chunk in chunks:
            first_end, cut = chunk.find(b"\n"), chunk.rfind(b"\n") + 1
            if not skipping and unfinished.tell() + (first_end if cut else len(chunk)) > LINE_LIMIT:
                skipping = True
                _empty(unfinished)
                yield None
            if cut == len(chunk) > 0 and not skipping and not unfinished.tell():
                yield chunk
            elif cut:
                lines = memoryview(chunk)[first_end + 1 if skipping else 0 : cut]
                if lines:
                    yield _drained(unfinished, lines)
                skipping = False
            if not skipping:
                unfinished.write(chunk[cut:])
        if unfinished.tell():
            yield _drained(unfinished, b"\n")


def _drained(file: IO[bytes], ending: bytes | memoryview) -> bytes:
    file.seek(0)
    content = b"".join([file.read(), ending])
    _empty(file)
    return content


def _empty(file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()
