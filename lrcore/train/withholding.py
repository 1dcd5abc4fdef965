"""The features that a model does without, because they may say who wrote a row.

A card, an account or a telephone number is a feature with a digit that only one text has. It
teaches nothing about another text, and a model that holds it gives it away.
"""

from functools import partial

import numpy as np

from lrcore.core.threads import Workers, threads_for
from lrcore.core.types import Floats, Offsets
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Holdout

__all__ = ["withheld"]


def withheld(holdout: Holdout, threads: int) -> tuple[Offsets, Floats]:
    """Return the features that have a digit, and how many training rows each of them needs."""
    data = holdout.rows.header
    if not data.schema.from_text:
        return np.empty(0, np.int64), np.empty(0)
    with Workers(threads_for(len(data.vocabulary), threads)) as workers:
        having_digits = workers.start(partial(_having_digits, data))
        # A few copies of a text, or its weight, do not make it several.
        shared = holdout.copies.shared_features() if holdout.copies else None
        ids = having_digits()
    return ids, np.full(len(ids), 2.0) if shared is None else np.where(shared[ids], 2.0, np.inf)


def _having_digits(data: Dataset) -> Offsets:
    marked = np.zeros(len(data.vocabulary), np.bool_)
    for own, names in data.layout.written:
        marked[own] = names.having_digits()
    return np.flatnonzero(marked)
