"""Continued training: an earlier model meets new rows by feature name.

The features that the new training rows have start from their old weights and are fitted to those
rows. The rows say nothing about the old model's other features, which keep their weights.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.labels import find_class
from lrcore.core.types import Floats, Ids, Mask
from lrcore.io.dataset import Dataset
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights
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
        logging.getLogger("lrcore").info(
            f"continuing: {shared:,} of the model's features are refitted to the new rows alone, "
            f"{len(old.vocabulary) - shared:,} that these rows lack keep their weights"
        )
        return continuation

    @property
    def known(self) -> Mask:
        """Mark the data's columns that the old model has."""
        return self.old_ids >= 0

    def start(self, scale: Floats) -> tuple[Floats, Floats]:
        """Return the old weights and bias, as they apply to columns multiplied by `scale`."""
        weights = np.zeros((len(scale), self.old.task.width))
        used = self.known & (scale != 0)
        weights[used] = self.old.weights.of_features(self.old_ids[used]) / scale[used, np.newaxis]
        return weights, self.old.bias

    def merged(self, new: Model, refitted: Mask) -> Model:
        """Add to `new` the old features that are not among the data's `refitted` columns."""
        old = self.old
        untouched = np.ones(len(old.vocabulary), dtype=bool)
        untouched[self.old_ids[self.known & refitted]] = False
        carried = np.flatnonzero(untouched).astype(np.int32)
        # A copy, as the new model may share its vocabulary with the data.
        vocabulary = new.vocabulary.take(np.arange(len(new.vocabulary), dtype=np.int32))
        vocabulary.extend(old.vocabulary.take(carried))
        weights = DenseWeights(
            np.concatenate([new.weights.dense(), old.weights.of_features(carried)])
        )
        norm_scale = None
        if new.norm_scale is not None and old.norm_scale is not None:
            norm_scale = np.concatenate([new.norm_scale, old.norm_scale[carried]])
        return replace(new, vocabulary=vocabulary, weights=weights, norm_scale=norm_scale)


def _with_classes(old: Model, data: Dataset) -> Model:
    """Return the model with its weights and bias turned to the order of the data's classes."""
    order = [code for label in data.classes if (code := find_class(label, old.classes)) is not None]
    if not len(order) == len(data.classes) == len(old.classes):
        raise UsageError(
            f"the model to continue from has the classes {list(old.classes)}, but the data has "
            f"{list(data.classes)}; to change the classes, train a new model"
        )
    if old.task.width > 1:
        return replace(
            old, weights=DenseWeights(old.weights.dense()[:, order]), bias=old.bias[order]
        )
    return (
        old
        if order == [0, 1]
        else replace(old, weights=DenseWeights(-old.weights.dense()), bias=-old.bias)
    )
