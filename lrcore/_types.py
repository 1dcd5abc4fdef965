"""Names for the array and label types that cross module boundaries."""

import os
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["Floats", "Ids", "Label", "Mask", "Offsets", "PathLike"]

Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = str | int | float | bool
PathLike: TypeAlias = str | os.PathLike[str]
