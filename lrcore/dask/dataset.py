"""Labelled rows that stay on the workers."""

from collections.abc import Callable
from dataclasses import dataclass

from lrcore.core.types import Label
from lrcore.data.rows import Rows
from lrcore.schema.text import TextFeatures

__all__ = ["Dataset"]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows on a cluster. Make one with `lrcore.dask.read`.

    The workers keep the rows for as long as this object lives.
    """

    rows: Rows
    n_entries: int
    class_counts: tuple[int, ...]
    """The rows of each of the `classes`."""
    read_again: Callable[[TextFeatures | None], "Dataset"]
    """Reads the same inputs under other text settings."""

    @property
    def classes(self) -> tuple[Label, ...]:
        """The distinct labels. Of two, the second is the positive one."""
        return self.rows.header.classes

    @property
    def features(self) -> TextFeatures | None:
        """How the text was tokenised, if that is known."""
        return self.rows.header.features

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        n_parts, n_features = len(self.rows.bounds) - 1, len(self.rows.header.vocabulary)
        return (
            f"<Dataset on a cluster: {len(self):,} rows in {n_parts:,} partitions, "
            f"{n_features:,} features, classes {list(self.classes)}>"
        )
