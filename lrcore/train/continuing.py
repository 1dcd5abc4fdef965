"""Continued training: an earlier model meets new rows by feature name.

The features that the new training rows have start from their old weights and are fitted to those
rows. The rows say nothing about the old model's other features, which keep their weights.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from lrcore.core.errors import DataWarning, UsageError
from lrcore.core.sparse import DenseOrSparse, placed
from lrcore.core.types import Floats, Ids, Mask
from lrcore.data.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.weights import stacked
from lrcore.targets.names import match_labels
from lrcore.train.weighting import Weighting

__all__ = ["Continuation"]


@dataclass(frozen=True, eq=False)
class Continuation:
    """An earlier model, lined up with the classes and the columns of new data."""

    old: Model
    old_ids: Ids
    """For each column of the data, its id in the old model, or -1."""

    @classmethod
    def of(cls, old: Model, data: Dataset, weighting: Weighting) -> "Continuation":
        """Line the model up with the data, or say why its weights would mean something else."""
        if not weighting.gives_rows_of(old):
            raise UsageError(
                "the model to continue from was trained with another weighting; "
                "leave the weighting out, and it follows that model"
            )
        continuation = cls(_with_classes(old, data), old.vocabulary.locate(data.vocabulary))
        shared = int(continuation.known.sum())
        warnings.warn(
            f"continuing refits {shared:,} of the model's {len(old.vocabulary):,} features to the "
            "new rows alone, so what the earlier rows taught about them is forgotten; "
            "to keep it, train on the old and the new rows together",
            DataWarning,
            stacklevel=2,
        )
        return continuation

    @property
    def known(self) -> Mask:
        """Mark the data's columns that the old model has."""
        return self.old_ids >= 0

    def start(self, kept: Mask) -> tuple[DenseOrSparse, Floats]:
        """Return the old weights of the data's `kept` columns, and the old bias."""
        used = self.known & kept
        known = self.old.weights.take(self.old_ids[used]).matrix()
        return placed(known, used, len(used)), self.old.bias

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


def _with_classes(old: Model, data: Dataset) -> Model:
    """Return the model with its weights and bias turned to the order of the data's classes."""
    if old.task.is_number != data.task.is_number:
        raise UsageError(
            f"the model to continue from predicts {old.task.name}, but these rows give "
            f"{data.task.name}; use --target for a number, and --label for classes"
        )
    order = match_labels(data.classes, old.classes).tolist()
    if old.task.name != data.task.name or sorted(order) != list(range(len(old.classes))):
        raise UsageError(
            f"the model to continue from has the classes {list(old.classes)}, but the data has "
            f"{list(data.classes)}; to change the classes, train a new model"
        )
    if order == sorted(order):
        return old
    columns, (sign, *_) = zip(*map(old.task.margin_of, order[-old.task.width :]), strict=True)
    weights = old.weights.reordered(columns, sign)
    return replace(old, weights=weights, bias=sign * old.bias[list(columns)])
