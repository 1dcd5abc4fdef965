"""Named arrays laid end to end, and the table of contents that finds them again."""

import zlib
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

__all__ = ["Arrays", "narrowed", "pack", "section", "unpack"]

Arrays = Mapping[str, NDArray[Any]]

_TYPES = ("f4", "f8", "i1", "u1", "u2", "u4", "u8")


def narrowed(counts: NDArray[Any]) -> NDArray[Any]:
    """Return whole numbers, none negative, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def pack(arrays: Arrays, deflated: Container[str]) -> tuple[list[list[Any]], list[Any]]:
    """Return the table of contents, and the bytes of each array. Some are `deflated`."""
    contents, blocks = [], []
    # The widest types go first, so that every plain array is aligned and can be used in place.
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        flat = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        deflate = name in deflated
        block = _deflated(flat) if deflate else flat.view(np.uint8)
        contents.append([name, flat.dtype.str[1:], len(flat), len(block) if deflate else None])
        blocks.append(block)
    return contents, blocks


def unpack(contents: list[Any], data: memoryview) -> Arrays:
    """Undo `pack`, or raise ValueError. No more is allocated than the data really holds."""
    arrays = {}
    for name, type_code, count, deflated_size in contents:
        if type_code not in _TYPES or type(count) is not int or count < 0 or name in arrays:
            raise ValueError("its table of sections is malformed")
        kind = np.dtype(f"<{type_code}")
        size = count * kind.itemsize if deflated_size is None else deflated_size
        if not 0 <= size <= len(data):
            raise ValueError("its header does not fit its size")
        block, data = data[:size], data[size:]
        array = (
            np.frombuffer(block, kind) if deflated_size is None else _inflated(block, kind, count)
        )
        arrays[name] = np.require(array, kind.newbyteorder("="), "A")
    if len(data):
        raise ValueError("its header does not fit its size")
    return arrays


def section(arrays: Arrays, name: str, type_code: str, count: int | None = None) -> NDArray[Any]:
    """Return an array that must have this type, and any `count` that is given."""
    array = arrays[name]
    if not array.dtype.str[1:].startswith(type_code) or count not in (None, len(array)):
        raise ValueError(f"its {name} have the wrong type or number")
    return array


def _deflated(flat: NDArray[Any]) -> bytes:
    # The numbers' first bytes, then their second bytes and so on: each run is far more regular.
    return zlib.compress(flat.view(np.uint8).reshape(-1, flat.itemsize).T.tobytes())


def _inflated(block: memoryview, kind: np.dtype[Any], count: int) -> NDArray[Any]:
    # ISA-L inflates faster than zlib, which deflates smaller.
    size, inflater = count * kind.itemsize, isal_zlib.decompressobj()
    try:
        planes = inflater.decompress(block, size + 1)
    except isal_zlib.error:  # type: ignore[misc]
        raise ValueError("a section cannot be decompressed") from None
    if len(planes) != size or not inflater.eof or inflater.unused_data:
        raise ValueError("a section does not have the size that its header gives")
    by_number = np.frombuffer(planes, np.uint8).reshape(kind.itemsize, count).T
    return by_number.ravel().view(kind)
