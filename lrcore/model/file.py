"""The .lrc model file. docs/model-file.md gives its layout."""

import io
import json
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import offsets
from lrcore.core.types import Floats, PathLike
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.counts import Counts
from lrcore.model.hashed import HashedModel
from lrcore.model.hashed_sections import hashed_sections, model_of_sections
from lrcore.model.header import (
    assemble,
    compact_json,
    field,
    header_of,
    refusing_damage,
    require_version,
    task_of,
    upgraded,
    version_of,
)
from lrcore.model.model import Model
from lrcore.model.sections import Arrays, narrowed, pack, section, unpack
from lrcore.model.weights import DenseWeights, SparseWeights, Weights
from lrcore.schema.text import Tokenizer, features_from_json, features_to_json
from lrcore.storage.place import Place

__all__ = [
    "check_replaceable",
    "file_size",
    "load_model",
    "model_bytes",
    "model_of_bytes",
    "open_model",
    "save_model",
]

# As in PNG: not text, and spoilt by any transfer that rewrites line ends.
_MAGIC = b"\x89LRC\r\n\x1a\n"
_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_PREFIX = struct.Struct("<8sII")  # magic, format version, length of the header
_CHECKSUM = struct.Struct("<I")
_N_AMOUNTS = 4  # the regression, and three components of naive Bayes


def save_model(model: Model, path: PathLike) -> None:
    """Write all that scoring needs to one file, which appears whole or not at all."""
    from lrcore.storage.output import atomic_write

    blocks = _sealed(_blocks(model))
    check_replaceable(path)
    with atomic_write(path) as file:
        file.writelines(blocks)


def check_replaceable(path: PathLike) -> None:
    """Refuse to put a model where there is other data. A damaged model is still a model."""
    place = Place.of(path)
    if not (found := place.stored()) or not found.size:
        return
    with place.open() as file:
        start = file.read(len(_MAGIC))
    if start == _MAGIC:
        return
    if start.startswith(_FASTTEXT_MAGIC):
        raise UsageError(f"{place} is fastText's own file, and would be lost; choose another name")
    with suppress(InputError):
        open_model(path)
        return
    raise UsageError(
        f"{place} is not a model, and would be lost; remove it, or choose another name"
    )


def model_bytes(model: Model, deflate: bool = True) -> bytes:
    """Return what `save_model` would write or, sooner, a larger file that does not `deflate`."""
    return b"".join(_sealed(_blocks(model, deflate)))


def file_size(model: Model) -> int:
    """Count the bytes that `save_model` would write."""
    return sum(map(len, _blocks(model))) + _CHECKSUM.size


def load_model(path: PathLike, tokenizer: Tokenizer | None = None) -> Model:
    """Open a .lrc file, a text model or a fastText classifier, whatever its name."""
    model = replace(open_model(path)[0], file=Place.of(path).absolute().name)
    return _with_tokenizer(model, tokenizer)


def model_of_bytes(data: bytes, tokenizer: Tokenizer | None, place: str) -> Model:
    """Undo `model_bytes`. An error names the `place` that the bytes came from."""
    with refusing_damage(place):
        prefix, rest = data[: _PREFIX.size], memoryview(data)[_PREFIX.size :]
        model = _read_binary(_version(prefix, place), prefix, rest)
    return _with_tokenizer(model, tokenizer)


def open_model(path: PathLike) -> tuple[Model, int | str]:
    """Return a file's model, with a stand-in for any tokeniser of the user's, and its version."""
    stored: Any = Place.of(path).open()
    # A buffer of just the prefix lets the rest be read in one piece, with no copy.
    with io.BufferedReader(stored.detach(), _PREFIX.size) as file, refusing_damage(path):
        if not file.peek(1):
            raise InputError("this file is empty, so it is not a whole model; copy it again", path)
        if file.peek(len(_FASTTEXT_MAGIC)).startswith(_FASTTEXT_MAGIC):
            from lrcore.model.fasttext import read_fasttext

            return read_fasttext(file, path)
        if file.peek(1)[:1] != _MAGIC[:1]:
            from lrcore.model.text_file import read_text_model

            return read_text_model(file, path)
        prefix = file.read(_PREFIX.size)
        version = _version(prefix, path)
        return _read_binary(version, prefix, _rest(file)), version


def _with_tokenizer(model: Model, tokenizer: Tokenizer | None) -> Model:
    if isinstance(model, HashedModel):
        if tokenizer not in (None, str.split):  # a pickle has the stand-in
            raise UsageError("this model splits text as fastText does; load it without tokenizer=")
        return model
    if model.schema.features is not None:
        features = features_from_json(features_to_json(model.schema.features), tokenizer)
        return replace(model, schema=replace(model.schema, features=features))
    if tokenizer is not None:
        raise UsageError("this model was trained on features; load it without tokenizer=")
    return model


# Writing


def _blocks(model: Model, deflate: bool = True) -> list[Any]:
    model = model.to_store()
    header, weights = header_of(model), model.weights
    names, lengths = model.vocabulary.to_buffers()
    own = hashed_sections(model) if isinstance(model, HashedModel) else _sections(model, header)
    arrays = {**own, "lengths": narrowed(lengths), "names": np.frombuffer(names, np.uint8)}
    # A full model is mostly floats, which would barely shrink and would take longer to open.
    deflated = {*arrays} - {"bias", "steps"} if deflate and weights.steps is not None else ()
    contents, blocks = pack(arrays, deflated)
    encoded = compact_json({**header, "sections": contents})
    encoded += b" " * (-len(encoded) % 8)  # so that the floats are aligned
    return [_PREFIX.pack(_MAGIC, version_of(model), len(encoded)), encoded, *blocks]


def _sections(model: Model, header: dict[str, Any]) -> Arrays:
    weights = model.weights
    arrays: dict[str, NDArray[Any]] = {"bias": np.asarray(model.bias, np.float64)}
    if weights.steps is not None:
        arrays["steps"] = weights.steps
    arrays["weights"] = np.asarray(weights.stored, np.float64 if weights.steps is None else np.int8)
    arrays |= _layout(weights)
    if header["norm"] == "scaled":
        arrays["scales"] = np.asarray(model.norm_scale, np.float64)
    if counts := model.counts:
        arrays |= {"class_rows": counts.class_rows, "amounts": counts.amounts}
        arrays |= {"shifts": counts.shifts, "large_features": narrowed(counts.places)}
        for size, table in (("small_", counts.small), ("large_", counts.large)):
            arrays |= {f"{size}rows": table.stored, **_layout(table, size)}
    return arrays


def _layout(table: Weights, prefix: str = "") -> dict[str, NDArray[Any]]:
    if not isinstance(table, SparseWeights):
        return {}
    counts, margins = narrowed(np.diff(table.indptr)), narrowed(table.indices)
    return {f"{prefix}counts": counts, f"{prefix}margins": margins}


def _sealed(blocks: list[Any]) -> list[Any]:
    checksum = 0
    for block in blocks:
        checksum = crc32(block, checksum)
    return [*blocks, _CHECKSUM.pack(checksum)]


# Reading


def _version(prefix: bytes, path: PathLike) -> int:
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ValueError("it does not start as an lrcore model does")
    version: int = _PREFIX.unpack(prefix)[1]
    require_version(version, path)
    return version


def _rest(file: io.BufferedReader) -> memoryview:
    """NumPy asks for huge pages, which are quicker both to fill and to read at random."""
    if not file.seekable():
        return memoryview(file.read())
    start = file.tell()
    rest = np.empty(file.seek(0, io.SEEK_END) - start, np.uint8).data
    file.seek(start)
    return rest[: file.readinto(rest)]


def _read_binary(version: int, prefix: bytes, rest: memoryview) -> Model:
    body = rest[: -_CHECKSUM.size]
    if _CHECKSUM.pack(crc32(body, crc32(prefix))) != rest[-_CHECKSUM.size :]:
        raise ValueError("its checksum does not match")
    header_size = _PREFIX.unpack(prefix)[2]
    header = upgraded(json.loads(bytes(body[:header_size])), version)
    data, width = body[header_size:], task_of(header).width
    contents = field(header, "sections", list) if version > 1 else _first_layout(header, len(data))
    arrays = unpack(contents, data)
    lengths = section(arrays, "lengths", "u")
    vocabulary = Vocabulary.from_buffers(section(arrays, "names", "u1").data, lengths)
    if "hashing" in header:
        return model_of_sections(header, vocabulary, arrays)
    model = assemble(
        header,
        vocabulary,
        _weights(arrays, len(lengths), width),
        section(arrays, "bias", "f8", width),
        section(arrays, "scales", "f8", len(lengths)) if header["norm"] == "scaled" else None,
    )
    return replace(model, counts=_counts(arrays, model)) if "amounts" in arrays else model


def _first_layout(header: dict[str, Any], size: int) -> list[Any]:
    """Return the table of sections that a file of version 1 implies."""
    n_features, width = field(header, "n_features", int), task_of(header).width
    n_scales = n_features * (header["norm"] == "scaled")
    length_size = field(header, "length_size", int)
    name_bytes = size - 8 * (width + n_features * width + n_scales) - length_size * n_features
    return [
        ["bias", "f8", width, None],
        ["weights", "f8", n_features * width, None],
        ["scales", "f8", n_scales, None],
        ["lengths", f"u{length_size}", n_features, None],
        ["names", "u1", name_bytes, None],
    ]


def _weights(arrays: Arrays, n_features: int, width: int) -> Weights:
    steps = section(arrays, "steps", "f8", width) if "steps" in arrays else None
    type_code = "f8" if steps is None else "i1"
    return _table(arrays, "", "weights", type_code, (n_features, width), steps)


def _counts(arrays: Arrays, model: Model) -> Counts:
    n_features, n_classes = len(model.vocabulary), len(model.classes)
    places = section(arrays, "large_features", "u").astype(np.int64)
    class_rows = section(arrays, "class_rows", "f8", n_classes)
    amounts = section(arrays, "amounts", "f8", _N_AMOUNTS)
    shifts = section(arrays, "shifts", "f8", model.task.width)
    rise = (np.diff(places, prepend=-1, append=n_features) > 0).all()
    are_finite = np.isfinite([*class_rows, *amounts, *shifts]).all()
    if not (rise and are_finite and amounts[0] > 0 and class_rows.min() >= 0 < class_rows.max()):
        raise ValueError("its counts of rows do not fit its features and classes")
    small = _table(arrays, "small_", "rows", "u1", (n_features, n_classes))
    large = _table(arrays, "large_", "rows", "u4", (len(places), n_classes))
    return Counts(small, places, large, class_rows, amounts, shifts)


def _table(
    arrays: Arrays,
    prefix: str,
    name: str,
    type_code: str,
    shape: tuple[int, int],
    steps: Floats | None = None,
) -> Weights:
    n_features, width = shape
    if f"{prefix}counts" not in arrays:
        table = section(arrays, prefix + name, type_code, n_features * width)
        return DenseWeights(table.reshape(shape), steps)
    counts = section(arrays, f"{prefix}counts", "u", n_features)
    if width == 1 or counts.max(initial=0) > width:
        raise ValueError("its sparse weights do not fit its classes")
    indptr = offsets(counts.astype(np.int64))
    margins = section(arrays, f"{prefix}margins", "u", int(indptr[-1]))
    values = section(arrays, prefix + name, type_code, len(margins))
    return SparseWeights.checked(indptr, margins, values, width, steps)
