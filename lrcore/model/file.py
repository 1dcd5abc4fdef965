"""The .lrc model file. docs/model-file.md gives its layout."""

import io
import json
import os
import struct
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.files import atomic_write
from lrcore.core.types import PathLike
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.text import Tokenizer, features_from_json, features_to_json
from lrcore.model.header import (
    FORMAT_VERSION,
    assemble,
    compact_json,
    field,
    header_of,
    refusing_damage,
    require_version,
    width_of,
)
from lrcore.model.model import Model
from lrcore.model.text_file import read_text_model

__all__ = ["load_model", "save_model"]

# As in PNG: not text, and spoilt by any transfer that rewrites line ends.
_MAGIC = b"\x89LRC\r\n\x1a\n"
_PREFIX = struct.Struct("<8sII")  # magic, format version, length of the header
_CHECKSUM = struct.Struct("<I")
_FLOAT = "<f8"


def save_model(model: Model, path: PathLike) -> None:
    """Write all that scoring needs to one file, which appears whole or not at all."""
    names, lengths = model.vocabulary.to_buffers()
    length_size = np.min_scalar_type(lengths.max(initial=0)).itemsize
    header = {**header_of(model), "n_features": len(lengths), "length_size": length_size}
    encoded = compact_json(header)
    encoded += b" " * (-len(encoded) % 8)  # so that the floats are aligned, and used in place
    floats = [model.bias, model.weights.dense(), *[model.norm_scale] * (header["norm"] == "scaled")]
    sections: list[Any] = [
        _PREFIX.pack(_MAGIC, FORMAT_VERSION, len(encoded)),
        encoded,
        *(np.ascontiguousarray(array, _FLOAT).ravel() for array in floats),
        lengths.astype(f"<u{length_size}"),
        names,
    ]
    with atomic_write(path) as file:
        checksum = 0
        for section in sections:
            file.write(section)
            checksum = zlib.crc32(section, checksum)
        file.write(_CHECKSUM.pack(checksum))


def load_model(path: PathLike, tokenizer: Tokenizer | None = None) -> Model:
    """Open a .lrc file or a text model, whatever its name."""
    # A buffer of just the prefix lets the rest be read in one piece, with no copy.
    with io.BufferedReader(io.FileIO(os.fspath(path)), _PREFIX.size) as file, refusing_damage(path):
        if file.peek(1)[:1] == _MAGIC[:1]:
            model = _read_binary(_checked_prefix(file.read(_PREFIX.size), path), file.read())
        else:
            model = read_text_model(file, path)
    if model.features is not None:
        features = features_from_json(features_to_json(model.features), tokenizer)
        return replace(model, features=features)
    if tokenizer is not None:
        raise UsageError("this model was trained on features; load it without tokenizer=")
    return model


def _checked_prefix(prefix: bytes, path: PathLike) -> bytes:
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ValueError("it does not start as an lrcore model does")
    require_version(_PREFIX.unpack(prefix)[1], path)
    return prefix


def _read_binary(prefix: bytes, rest: bytes) -> Model:
    body = memoryview(rest)[: -_CHECKSUM.size]
    if _CHECKSUM.pack(zlib.crc32(body, zlib.crc32(prefix))) != rest[-_CHECKSUM.size :]:
        raise ValueError("its checksum does not match")
    sections = _Sections(body)
    header = json.loads(sections.take(_PREFIX.unpack(prefix)[2], "u1").tobytes())
    n_features, width = field(header, "n_features", int), width_of(header)
    bias = sections.take(width, _FLOAT)
    weights = sections.take(n_features * width, _FLOAT).reshape(n_features, width)
    norm_scale = sections.take(n_features, _FLOAT) if header["norm"] == "scaled" else None
    lengths = sections.take(n_features, f"<u{field(header, 'length_size', int)}")
    vocabulary = Vocabulary.from_buffers(sections.rest, lengths)
    return assemble(header, vocabulary, weights, bias, norm_scale)


class _Sections:
    """Cuts arrays off the front of a buffer, never past its end."""

    def __init__(self, data: memoryview):
        self.rest = data

    def take(self, count: int, dtype: str) -> NDArray[Any]:
        kind = np.dtype(dtype)
        size = count * kind.itemsize
        if not 0 <= size <= len(self.rest):
            raise ValueError("its header does not fit its size")
        array = np.frombuffer(self.rest[:size], kind)
        self.rest = self.rest[size:]
        return np.require(array, kind.newbyteorder("="), "A")
