"""Compressed files. What a file is called, not what it holds, decides how it is read."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

from lrcore.core.types import PathLike

__all__ = ["codec", "content_suffix"]

_READ_SIZE = 1 << 16
_FIRST_READ = 1 << 14  # what a stream leaves of a read is copied, and WET has one for each record


class Codec(NamedTuple):
    """A library, imported when a file needs it, and how to make its two kinds of stream."""

    module: str
    decompressor: Callable[[Any], Any]
    compressed: Callable[[Any, BinaryIO], Any]
    may_be_padded: bool = False
    """Whether the format's own tool lets zeros follow the last stream."""

    def chunks(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        """Yield the content. If it is cut or damaged, yield what comes first, then raise EOFError.

        The libraries' file objects do not serve: they drop what came just before a cut, and all
        but zstd's pass over a damaged stream that follows a good one, without a word.
        """
        pieces: list[bytes] = []
        held = 0
        try:
            for piece in self._pieces(file, size):
                pieces.append(piece)
                if (held := held + len(piece)) >= size:
                    # Ending at a line feed spares a reader of lines one more copy.
                    end = piece.rfind(b"\n") + 1 or len(piece)
                    yield b"".join([*pieces[:-1], memoryview(piece)[:end]])
                    pieces, held = [piece[end:]], len(piece) - end
        except EOFError:
            yield b"".join(pieces)
            raise
        yield b"".join(pieces)

    def _pieces(self, file: BinaryIO, most: int) -> Iterator[bytes]:
        """A file holds one stream or more. Zeros in place of one are what a crash leaves."""
        library, data = import_module(self.module), b""
        while True:
            stream, size = self.decompressor(library), _FIRST_READ
            # ISA-L misreads a header that comes in two pieces.
            while len(data) < _gzip_header_room(data) and (more := file.read(size)):
                data += more
            while not stream.eof:
                if stream.needs_input and not (data := data or file.read(size)):
                    raise EOFError("it is cut short")
                try:
                    piece, data, size = stream.decompress(data, most), b"", _READ_SIZE
                except MemoryError:
                    raise
                except Exception as error:  # each library has its own, with no common base
                    raise EOFError(str(error)) from None
                yield piece
            if not (data := stream.unused_data or file.read(_FIRST_READ)):
                return
            if not data[0]:
                rest = chain([data], iter(partial(file.read, _READ_SIZE), b""))
                if not self.may_be_padded or any(each.strip(b"\0") for each in rest):
                    raise EOFError("a part of it is zeros")
                return

    def writing(self, file: BinaryIO) -> Any:
        """Return a file that compresses into `file`. The same writes give the same bytes."""
        return self.compressed(import_module(self.module), file)


def _gzip_header_room(start: bytes) -> int:
    """Return room for the extra field, whose size a header states, and for a name and a comment."""
    has_extra = len(start) > 3 and start[3] & 4
    return 4096 + (int.from_bytes(start[10:12], "little") if has_extra else 0)


def _zstd_stream(zstd: Any) -> Any:
    """Large dumps are often made with --long=31, which is past the library's own limit."""
    limit = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={limit: limit.bounds()[1]})


def _zstd_file(zstd: Any, file: BinaryIO) -> Any:
    names = zstd.CompressionParameter
    # In text, shorter matches take time and save no space.
    options = {names.compression_level: 1, names.min_match: 7, names.checksum_flag: 1}
    return zstd.open(file, "wb", options=options)


# At their usual levels, gzip and zstd would take several times as long as the scoring does.
_CODECS = {
    ".gz": Codec(
        "isal.igzip",
        lambda gzip: gzip.igzip_lib.IgzipDecompressor(gzip.igzip_lib.DECOMP_GZIP),
        lambda gzip, file: gzip.GzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0),
        may_be_padded=True,
    ),
    ".bz2": Codec("bz2", lambda bz2: bz2.BZ2Decompressor(), lambda bz2, file: bz2.open(file, "wb")),
    ".xz": Codec(
        "lzma",
        lambda xz: xz.LZMADecompressor(xz.FORMAT_XZ),  # zeros are valid in the older format
        lambda xz, file: xz.open(file, "wb"),
        may_be_padded=True,
    ),
    ".zst": Codec(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
        _zstd_stream,
        _zstd_file,
    ),
}
_CODECS[".zstd"] = _CODECS[".zst"]


def codec(path: PathLike) -> Codec | None:
    """Return the compression that the name of a file calls for."""
    return _CODECS.get(_name(path).suffix)


def content_suffix(path: PathLike) -> str:
    """Return the extension under any compression's: ".csv" for "a.CSV.gz"."""
    name = _name(path)
    return (PurePath(name.stem) if name.suffix in _CODECS else name).suffix


def _name(path: PathLike) -> PurePath:
    """The query at the end of a web address is no part of its file's name."""
    return PurePath(re.sub(r"^(https?://.*?)\?.*", r"\1", os.fspath(path)).lower())
