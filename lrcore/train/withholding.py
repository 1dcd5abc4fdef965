"""The features that a model does without, because they may say who wrote a row.

A card, an account or a telephone number is a feature with a digit that only one text has. It
teaches nothing about another text, and a model that holds it gives it away.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from lrcore.core.threads import Workers, threads_for
from lrcore.core.types import Offsets
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Holdout
from lrcore.schema.fields import written_names

__all__ = ["least_support"]


def least_support(holdout: Holdout, n_features: int, threads: int) -> NDArray[np.float32] | None:
    """Return how many training rows each feature needs, or None if one is enough for all.

    The first of the `n_features` are the holdout's, and the others are no part of a row.
    """
    if not holdout.rows.header.from_text:
        return None
    with Workers(threads_for(n_features, threads)) as workers:
        having_digits = workers.start(partial(_having_digits, holdout.rows.header))
        # A few copies of a text, or its weight, do not make it several.
        shared = holdout.copies.shared_features() if holdout.copies else None
        if not len(ids := having_digits()):
            return None
    least = np.ones(n_features, np.float32)
    least[ids] = 2 if shared is None else np.where(shared[ids], 2, np.inf)
    return least


def _having_digits(data: Dataset) -> Offsets:
    fields = data.features.fields if data.features else None
    marked = np.zeros(len(data.vocabulary), np.bool_)
    for own, names in written_names(data.vocabulary, fields):
        marked[own] = names.having_digits()
    return np.flatnonzero(marked)
