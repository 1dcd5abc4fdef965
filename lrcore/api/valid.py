"""Validation rows, as users give them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lrcore.api.testing import labels_of, true_codes
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.data.dataset import Dataset
from lrcore.data.memory import as_dataset
from lrcore.data.reading import RawRows

__all__ = ["validation_rows"]


def validation_rows(data: Dataset, valid: Any) -> Dataset:
    """Give validation rows the classes of the training rows, and after those any others."""
    if callable(valid):  # the command reads its file only now that the text settings are known
        raw: RawRows = valid(data)
        rows, labels, blame = raw.rows, raw.labels, raw.blame
    elif isinstance(valid, Dataset) or (isinstance(valid, Sequence) and len(valid) == 2):
        X, y = (valid, None) if isinstance(valid, Dataset) else valid
        labels, blame = labels_of(X, y, data.classes), lambda row, reason: RowError(reason, row)
        stand_ins = None if y is None else np.arange(len(labels.of_row)) % 2
        rows = as_dataset(X, stand_ins, data.features, None)
    else:
        raise UsageError("valid must be a Dataset, or a pair (X, y) of rows and their labels")
    if not len(rows):
        raise InputError("there are no validation rows")
    if rows.from_text != data.from_text:
        raise InputError("the training and validation rows must both be raw text, or both features")
    codes, task = true_codes(data.task, labels, blame)
    return Dataset(rows.matrix, rows.vocabulary, codes, task, row_weights=rows.row_weights)
