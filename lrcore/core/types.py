"""Names for the array and label types that cross module boundaries."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "Codes",
    "Floats",
    "Ids",
    "Kept",
    "Keys",
    "Label",
    "Mask",
    "Offsets",
    "PathLike",
    "Picked",
    "Singles",
    "Threshold",
]

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ids: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]
Picked: TypeAlias = slice | Offsets
"""Some rows or columns, by their numbers."""
Codes: TypeAlias = NDArray[Any]
"""Each row's index into the classes, or its number, or a (n_rows, n_labels) Mask of its labels."""
Threshold: TypeAlias = float | tuple[float, ...]
"""With several labels, each may have its own."""
Label: TypeAlias = str | int | float | bool
PathLike: TypeAlias = str | os.PathLike[str]


Kept: TypeAlias = Mapping[str, Sequence[str]]
"""The cells of the columns that are carried from the input into the results, by name."""
