"""Compressed files, against the standard library's own codecs."""

import bz2
import gzip
import lzma
import random
import sys
import zlib
from importlib import import_module

import pytest

from lrcore.core.errors import DamageError
from lrcore.formats.source import Source
from lrcore.storage.compression import content_suffix
from lrcore.storage.output import open_output

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
LIBRARIES = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
LINES = b"".join(b"line %d\n" % n for n in random.Random(0).sample(range(10**9), 3000))

each_codec = pytest.mark.parametrize("suffix", LIBRARIES)


def content(path):
    with Source(path) as source:
        return b"".join(block.data for block in source.blocks())


@each_codec
@pytest.mark.parametrize("parts", [[b""], [LINES], [b"a", b"", b"b\n", LINES]], ids=len)
def test_any_number_of_streams_is_read(tmp_path, suffix, parts):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"".join(map(LIBRARIES[suffix].compress, parts)))
    assert content(path) == b"".join(parts)


def test_zstd_with_a_long_window(tmp_path):
    with zstd.open(
        tmp_path / "a.zst", "wb", options={zstd.CompressionParameter.window_log: 28}
    ) as file:
        file.write(LINES)
    assert content(tmp_path / "a.zst") == LINES


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_a_small_file_that_holds_many_blocks(tmp_path, suffix):
    path, text = tmp_path / f"a{suffix}", b"the same line\n" * 300_000
    path.write_bytes(LIBRARIES[suffix].compress(text) * 2)
    assert content(path) == text * 2


def test_a_gzip_file_with_a_name_inside_and_zeros_after(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        file.write(LINES)
    with open(tmp_path / "a.gz", "ab") as file:
        file.write(bytes(100_000))
    assert content(tmp_path / "a.gz") == LINES


def gzip_member(text, extra):
    """It has an extra field, a name, a comment and a checksum of its header, and no compression."""
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + len(extra).to_bytes(2, "little") + extra + b"a\0b\0"
    header += zlib.crc32(header).to_bytes(4, "little")[:2]
    return header + gzip.compress(text, 0)[10:]


@pytest.mark.parametrize("n_extra", [8, 9000, 65_535])
def test_a_gzip_header_may_lie_anywhere(save, n_extra):
    second = gzip_member(LINES, b"x" * n_extra)
    for before in [*range(65_470, 65_520), 60_000]:
        first = b"a" * before + b"\n"
        assert content(save(gzip.compress(first, 0) + second, "a.gz")) == first + LINES
    assert content(save(second * 3, "a.gz")) == LINES * 3


@each_codec
@pytest.mark.parametrize("text", [b"", LINES], ids=len)
def test_what_is_written_is_standard_and_repeatable(tmp_path, suffix, text):
    paths = [tmp_path / f"{name}{suffix}" for name in "ab"]
    for path in paths:
        with open_output(path) as file:
            file.write(text)
    assert LIBRARIES[suffix].decompress(paths[0].read_bytes()) == text
    assert paths[0].read_bytes() == paths[1].read_bytes() != b""


@each_codec
def test_a_cut_or_a_changed_byte_is_never_missed(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with open_output(path) as file:
        file.write(LINES)
    whole = path.read_bytes()
    changed = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for damaged in [changed, whole + b"more", *(whole[:end] for end in (1, 12, 2000, -5, -1))]:
        path.write_bytes(damaged)
        with pytest.raises(DamageError, match="cannot decompress"):
            content(path)


@each_codec
@pytest.mark.parametrize("size", [0, 1, 13, 100, 200_000])
def test_a_file_of_no_bytes_or_only_zeros_is_damaged(save, suffix, size):
    with pytest.raises(DamageError, match=":1: cannot decompress"):
        content(save(bytes(size), f"a{suffix}"))


@each_codec
@pytest.mark.parametrize("size", [4, 200_000])
def test_a_zeroed_stream_is_damage(save, suffix, size):
    stream, zeros = LIBRARIES[suffix].compress(LINES), bytes(size)
    cases = {zeros + stream: 1, stream + zeros + stream: 3001}
    if suffix in (".gz", ".xz"):
        assert content(save(stream + zeros, f"a{suffix}")) == LINES
    else:
        cases[stream + zeros] = 3001
    for damaged, line in cases.items():
        with pytest.raises(DamageError, match=f":{line}: cannot decompress"):
            content(save(damaged, f"a{suffix}"))


def test_a_cut_is_named_by_its_line(tmp_path):
    path, cut = tmp_path / "a.gz", gzip.compress(LINES)[:5000]
    path.write_bytes(cut)
    line = zlib.decompressobj(31).decompress(cut).count(b"\n") + 1
    with pytest.raises(DamageError, match=rf"a\.gz:{line}: .*cut short"):
        content(path)


def test_the_extension_under_the_compression():
    assert content_suffix("a.CSV.gz") == content_suffix("https://h/a.csv.zst?b=c.d") == ".csv"
