"""Labelled rows that stay on the workers."""

from collections.abc import Callable
from dataclasses import dataclass

from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Label
from lrcore.data import dataset
from lrcore.schema.text import TextFeatures

__all__ = ["Dataset"]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows on a cluster. Make one with `lrcore.dask.read`.

    The workers keep the rows for as long as this object lives.
    """

    _header: dataset.Dataset
    """The vocabulary, the classes and the text settings, with no rows."""
    _partitions: Shards[Shard]
    _bounds: tuple[int, ...]
    """The first row of each partition, and then the number of rows."""
    _n_entries: int
    class_counts: tuple[int, ...]
    """The rows of each of the `classes`."""
    _read_again: Callable[[TextFeatures], "Dataset"]
    """Reads the same inputs under other text settings."""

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
