"""The features that a model does without, because they may say who wrote a row.

A card, an account or a telephone number is a feature with a digit that only one text has. It
teaches nothing about another text, and a model that holds it gives it away.
"""

import numpy as np
from numpy.typing import NDArray

from lrcore.data.holdout import Holdout
from lrcore.features.fields import written_names

__all__ = ["least_support"]


def least_support(holdout: Holdout, n_features: int) -> NDArray[np.float32] | None:
    """Return how many training rows each feature needs, or None if one is enough for all.

    The first of the `n_features` are the holdout's, and the others are no part of a row.
    """
    header = holdout.rows.header
    if not header.from_text:
        return None
    fields = header.features.fields if header.features else None
    has_digit = np.zeros(len(header.vocabulary), np.bool_)
    for own, names in written_names(header.vocabulary, fields):
        has_digit[own] = names.having_digits()
    if not len(ids := np.flatnonzero(has_digit)):
        return None
    least = np.ones(n_features, np.float32)
    # A few copies of a text, or its weight, do not make it several.
    least[ids] = np.where(holdout.copies.shared_features()[ids], 2, np.inf) if holdout.copies else 2
    return least
