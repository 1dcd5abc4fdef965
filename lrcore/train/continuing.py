"""An earlier model, lined up with new rows by the names of its features."""

from dataclasses import dataclass, replace

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.sparse import DenseOrSparse, placed
from lrcore.core.types import Floats, Ids, Mask
from lrcore.data.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.weights import SparseWeights, stacked
from lrcore.train.inheriting import widened
from lrcore.train.weighting import ColumnStatistics, Weighting

__all__ = ["Continuation"]

# A vocabulary grows as about this power of the rows (Heaps' law).
_GROWTH = 0.8


@dataclass(frozen=True, eq=False)
class Continuation:
    old: Model
    """With the classes of the new rows."""
    old_ids: Ids
    """For each column of the data, its id in the old model, or -1."""
    n_old_classes: int
    """The others come after them. A number counts as one."""

    @classmethod
    def of(cls, old: Model, data: Dataset, weighting: Weighting) -> "Continuation":
        """Line the model up with the data, or say why its weights would mean something else."""
        if not weighting.gives_rows_of(old):
            raise UsageError(
                "the model to update was trained with another weighting; "
                "leave the weighting out, and it follows that model"
            )
        ids = old.vocabulary.locate(data.vocabulary)
        return cls(widened(old, data.task), ids, len(old.classes) or 1)

    @property
    def known(self) -> Mask:
        """Mark the data's columns that the old model has."""
        return self.old_ids >= 0

    @property
    def is_thinned(self) -> bool:
        """Whether the old model has left out most of the features that its rows had."""
        return self.old.weights.steps is not None or bool(self.old.settings.get("l1"))

    def rows(self, new: ColumnStatistics) -> float:
        """Return the weight of the old rows, or a guess if the model does not record that."""
        larger = len(self.old.vocabulary) / (np.count_nonzero(new.support) or 1)
        return self.old.rows or float(new.rows * max(larger, 1) ** (1 / _GROWTH))

    def start(self, kept: Mask) -> tuple[DenseOrSparse, Floats]:
        """Return the old weights of the data's `kept` columns, and the old bias."""
        used = self.known & kept
        known = self.old.weights.take(self.old_ids[used])
        table = known.matrix() if isinstance(known, SparseWeights) else known.dense()
        return placed(table, used, len(used)), self.old.bias

    def merged(self, new: Model, refitted: Mask) -> Model:
        """Add to `new` the old features that are not among the data's `refitted` columns."""
        old = self.old
        untouched = np.ones(len(old.vocabulary), dtype=bool)
        untouched[self.old_ids[self.known & refitted]] = False
        carried = np.flatnonzero(untouched).astype(np.int32)
        vocabulary, _ = new.vocabulary.united(old.vocabulary.take(carried))
        weights = stacked(new.weights, old.weights.take(carried))
        norm_scale = None
        if new.norm_scale is not None and old.norm_scale is not None:
            norm_scale = np.concatenate([new.norm_scale, old.norm_scale[carried]])
        common = None if new.common is None else np.pad(new.common, (0, len(carried)))
        return replace(
            new, vocabulary=vocabulary, weights=weights, norm_scale=norm_scale, common=common
        )
