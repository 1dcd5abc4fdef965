"""Labelled rows that stay on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lrcore.core.notes import held_notes
from lrcore.core.shards import Shards
from lrcore.core.types import Kept, Label
from lrcore.data.dataset import task_summary
from lrcore.data.rows import Rows
from lrcore.schema.schema import Schema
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
    read_again: Callable[..., "Dataset"]
    """Reads the same inputs under other text settings, and with all their features if asked."""
    kept: Shards[Kept]
    """For each shard, the cells of the columns `keep`."""
    keep: Sequence[str]

    @property
    def classes(self) -> tuple[Label, ...]:
        """The distinct labels. Of two, the second is the positive one."""
        return self.rows.header.classes

    @property
    def features(self) -> TextFeatures | None:
        """How the text was tokenised, if that is known."""
        return self.rows.header.features

    def under(self, wanted: Schema, is_whole: bool = False) -> Rows:
        """Return the rows as a model with this schema reads them: to train on, or whole."""
        rows = self.rows
        schema = rows.header.schema_for(wanted)
        if schema or (is_whole and not rows.header.is_whole):
            with held_notes():  # they were given the first time
                rows = self.read_again((schema or rows.header.schema).for_users, is_whole).rows
        declared = replace(rows.header.schema, features=wanted.features)
        return replace(rows, header=replace(rows.header, schema=declared))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        n_parts, n_features = len(self.rows.bounds) - 1, len(self.rows.header.vocabulary)
        return (
            f"<Dataset on a cluster: {len(self):,} rows in {n_parts:,} partitions, "
            f"{n_features:,} features, {task_summary(self.rows.task)}>"
        )
