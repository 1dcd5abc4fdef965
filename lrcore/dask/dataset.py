"""Labelled rows that stay on the workers."""

from dataclasses import dataclass

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Label
from lrcore.dask.graph import Parts, Remote, each
from lrcore.features.text import TextFeatures
from lrcore.io import dataset

__all__ = ["MOST_GATHERED_ROWS", "Dataset", "Partition", "matrix_bytes"]

# A few steps look at a number or two from every row at once, such as a shuffle or a sort. One
# worker does them, in about 50 bytes a row.
MOST_GATHERED_ROWS = 50_000_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Consecutive rows, with the columns and the class codes of the whole data."""

    matrix: Matrix
    codes: Ids
    row_weights: Floats

    def __sizeof__(self) -> int:
        # The scheduler sends a task to where most of its input's bytes are.
        return matrix_bytes(self.matrix) + self.codes.nbytes + self.row_weights.nbytes


def matrix_bytes(matrix: Matrix) -> int:
    arrays = (matrix.indptr, matrix.indices, matrix.values)
    return sum(array.nbytes for array in arrays if array is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows on a cluster. Make one with `lrcore.dask.read`.

    The workers keep the rows for as long as this object lives.
    """

    _header: dataset.Dataset
    """The vocabulary, the classes and the text settings, with no rows."""
    _partitions: Parts[Partition]
    _bounds: tuple[int, ...]
    """The first row of each partition, and then the number of rows."""
    _n_entries: int
    class_counts: tuple[int, ...]
    """The rows of each of the `classes`."""

    @property
    def classes(self) -> tuple[Label, ...]:
        """The distinct labels. Of two, the second is the positive one."""
        return self._header.classes

    @property
    def features(self) -> TextFeatures | None:
        """How the text was tokenised, if that is known."""
        return self._header.features

    def __len__(self) -> int:
        return self._bounds[-1]

    def __repr__(self) -> str:
        return (
            f"<Dataset on a cluster: {len(self):,} rows in {len(self._bounds) - 1:,} partitions, "
            f"{len(self._header.vocabulary):,} features, classes {list(self.classes)}>"
        )

    @property
    def _can_gather(self) -> bool:
        return len(self) <= MOST_GATHERED_ROWS

    def _require_gathering(self, what: str, remedy: str) -> None:
        if not self._can_gather:
            raise UsageError(
                f"on a cluster, {what} is limited to {MOST_GATHERED_ROWS:,} rows, "
                f"but there are {len(self):,}; {remedy}"
            )

    def _gathered_codes(self) -> Remote[Ids]:
        return each(_codes, self._partitions).joined()


def _codes(partition: Partition) -> Ids:
    return np.asarray(partition.codes)
