"""Training that makes its choices on validation rows, in place of folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.api.testing import labels_of, true_codes
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.task import SeveralLabels
from lrcore.core.vocabulary import Vocabulary
from lrcore.io.dataset import Dataset
from lrcore.io.memory import as_dataset
from lrcore.io.read import RawRows
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.train.rows import Folding, Rows
from lrcore.train.trainer import Trained, Trainer, tally_of

__all__ = ["ValidatedTrainer"]


class ValidatedTrainer(Trainer):
    """The validation rows are one fold, and the model is the one that was fitted without them."""

    def __init__(
        self, data: Dataset, valid: Any, settings: Settings, init: Model | None, threads: int | None
    ):
        if settings.penalty is None:
            settings = replace(settings, penalty="auto")
        self._n_training = len(data)
        super().__init__(Rows.of(_appended(data, _matched(data, valid))), settings, init, threads)

    def train(self, folding: Folding) -> Trained:
        if folding != Folding():
            raise UsageError("--valid takes the place of folds; leave out the options about them")
        pair = np.split(np.arange(len(self.rows)), [self._n_training])
        found = self.fit_folds(self.rows.split(Folding([(pair[0], pair[1])])))
        decision = self.decision(unseen := found.unseen([0]))
        metrics = unseen.map(tally_of, self.rows.task, decision).sum().metrics()
        return Trained(self.model(found.fits[0], decision), found.penalty_curve, metrics)


def _matched(data: Dataset, valid: Any) -> Dataset:
    """Give validation rows the codes of the training rows, and leave out any other class."""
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
    codes, _ = true_codes(data.task, labels, blame)
    if isinstance(data.task, SeveralLabels):
        return replace(rows, codes=codes[:, : len(data.classes)])
    known = codes < len(data.classes)
    weights = None if rows.row_weights is None else rows.row_weights[known]
    return replace(rows, matrix=rows.matrix.take(known), codes=codes[known], row_weights=weights)


def _appended(data: Dataset, more: Dataset) -> Dataset:
    vocabulary = Vocabulary.from_buffers(*data.vocabulary.to_buffers())
    columns = vocabulary.extend(more.vocabulary)
    first, second = data.matrix, more.matrix
    matrix = Matrix(
        offsets(np.append(np.diff(first.indptr), np.diff(second.indptr))),
        np.append(first.indices, columns[second.indices]),
        _joined_or_ones((first.values, len(first.indices)), (second.values, len(second.indices))),
        len(vocabulary),
    )
    return replace(
        data,
        matrix=matrix,
        vocabulary=vocabulary,
        codes=np.concatenate([data.codes, more.codes]),
        row_weights=_joined_or_ones((data.row_weights, len(data)), (more.row_weights, len(more))),
        # The fit's own inner folds still keep groups together. They hold no validation row.
        group=None if data.group is None else np.pad(data.group, (0, len(more)), "edge"),
        time=None,
    )


def _joined_or_ones(*parts: tuple[Any, int]) -> Any:
    """Join arrays of these lengths, for each of which None stands for ones."""
    if all(array is None for array, _ in parts):
        return None
    return np.concatenate([np.ones(count) if array is None else array for array, count in parts])
