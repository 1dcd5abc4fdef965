"""How many of a new row's words a model will not know, which `predict` sets beside its own rows.

Each training text is taken in turn as the new one. Without it, each of its words has one text
fewer, and is known only if that is enough (Good and Turing).
"""

from collections.abc import Callable

import numpy as np

from lrcore.core.shards import Shard
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.data.folds import Folds
from lrcore.data.holdout import Holdout
from lrcore.model.model import Model

__all__ = ["unknown_words"]

# A word of more texts would be kept, or left out, just the same with one fewer.
_FEW_TEXTS = 20


def unknown_words(
    holdout: Holdout, model: Model, needed_texts: Callable[[Offsets], Floats]
) -> float | None:
    """Return the share, counting a word once a row. Validation rows give it exactly."""
    if (copies := holdout.copies) is None:
        return None
    header, settings = holdout.rows.header, model.settings
    ids, names = header.layout.texts[0]
    words = np.arange(len(header.vocabulary))[ids][names.single_words]

    def are_lacking() -> Floats:
        return (model.vocabulary.locate(header.vocabulary.take(words)) < 0).astype(np.float64)

    if holdout.valid:
        others = holdout.split.folds.map(Folds.training, 0).map(np.logical_not)
        return _share(are_lacking(), holdout.rows.shards.map(Shard.rows_with, others).sum()[words])
    counts, needed = copies.texts_with[words], needed_texts(words)
    unknown = (counts <= needed).astype(np.float64)
    if settings.get("max_size") or settings.get("l1"):
        lacking, kinds = are_lacking(), np.where(needed > 0, counts, 0).clip(max=_FEW_TEXTS)
        rates = np.bincount(kinds, lacking) / np.bincount(kinds).clip(1) if len(words) else lacking
        is_rare = (kinds > 0) & (kinds < _FEW_TEXTS)
        unknown = np.maximum(unknown, np.where(is_rare, rates[kinds - 1], lacking))
    if header.rare_words:  # which stands for these, and for those that the rows now lack
        counts[counts <= header.fewest_rows] = 0
    return header.rare_words + (1 - header.rare_words) * _share(unknown, counts)


def _share(unknown: Floats, counts: Ids) -> float:
    return float((unknown * counts).sum() / (counts.sum() or 1))
