"""`max_size`: keep the weights that matter most, in 8 bits, so that the file is no larger."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats
from lrcore.data.rows import Rows
from lrcore.model.file import file_size
from lrcore.model.model import Model
from lrcore.model.record import LONGEST_RECORD, has_room
from lrcore.model.weights import DenseWeights, weights_of
from lrcore.targets.scales import MOST_KNOTS
from lrcore.train.recalibrating import recalibrated

__all__ = ["shrunk"]

# A feature of n training rows turns up in about n - 0.75 of as many new rows, as Good and Turing's
# estimate finds for words. That matters for the many features of one row.
_DISCOUNT = 0.75
# The share of the margins' variance that rounding to 8 bits may spoil. Columns on very different
# scales exceed it, and then the weights stay floats.
_MOST_ROUNDING = 0.01
_CLOSE_ENOUGH = 0.98  # of max_size
_MOST_TRIES = 12
_LONGEST_NUMBER = 2.2250738585072014e-308  # as a header spells it


def shrunk(
    model: Model,
    max_size: int,
    rows: Rows,
    row_weights: Shards[Floats],
    old_rows: Floats | float = 0.0,
) -> Model:
    """Return a model whose file fits, whatever its thresholds and its record, given its rows.

    An update also has `old_rows` with each feature. A model that fits already is returned as it is.
    """
    roomy = replace(model, record=LONGEST_RECORD) if has_room(max_size) else model
    if _size(roomy) <= max_size:
        return model
    usage = _usage(model, rows, row_weights, old_rows)
    ranking = _Ranking(roomy, usage)
    small = _largest(ranking.model, len(ranking.order), max_size)
    return replace(recalibrated(small, ranking.full, usage.rows, rows, row_weights), record=None)


class _Usage(NamedTuple):
    """How the training rows use each of a model's features."""

    rows: Floats
    """How many of them have it."""
    energy: Floats
    """The sum of its squared values, as the weights meet them, to expect in as many new rows."""


def _usage(
    model: Model, rows: Rows, row_weights: Shards[Floats], old_rows: Floats | float
) -> _Usage:
    names, shards = rows.header.vocabulary, rows.shards
    columns = np.arange(len(names)) if model.vocabulary is names else names.locate(model.vocabulary)
    known, norm_scale = columns >= 0, None
    if model.norm_scale is not None:
        norm_scale = np.zeros(len(names))
        norm_scale[columns[known]] = model.norm_scale[known]
    sums = shards.map(_column_sums, row_weights, model.presence, shards.share(norm_scale)).sum()
    counts, energy = np.zeros((2, len(columns)))
    counts[known], energy[known] = sums[:, columns[known]]
    # A feature that only an earlier model's rows had has the average value.
    average = energy.sum() / counts.sum() if energy.any() else 1.0
    each = np.where(counts > 0, energy / np.maximum(counts, 1), average)
    counts += old_rows
    return _Usage(counts, each * (np.maximum(counts, 1) - _DISCOUNT))


def _column_sums(shard: Shard, weights: Floats, presence: bool, scale: Floats | None) -> Floats:
    """Return, for each column, its training rows above the sum of its squared values."""
    ones = shard.matrix.presence()
    matrix = ones if presence else shard.matrix
    factors = weights if scale is None else weights * np.square(matrix.unit_factors(scale))
    return np.array([ones.column_sums(weights > 0), matrix.squared().column_sums(factors)])


class _Ranking:
    """A model's single weights, in order of how much the margins would miss them."""

    def __init__(self, model: Model, usage: _Usage):
        self.full = _centred(model)
        matrix = self.full.weights.matrix()
        self._margins, self._values = matrix.indices, np.asarray(matrix.values)
        self._features = matrix.entry_rows
        energy = usage.energy[self._features]
        worth = energy * np.square(self._values)
        largest = np.zeros(model.task.width)
        np.maximum.at(largest, self._margins.astype(np.intp), np.abs(self._values))
        steps = np.where(largest > 0, largest, 1.0) / 127
        rounded = np.rint(self._values / steps[self._margins]) * steps[self._margins]
        spoilt = (energy * np.square(rounded - self._values)).sum()
        self._steps = steps if spoilt <= _MOST_ROUNDING * worth.sum() else None
        if self._steps is not None:
            worth[rounded == 0] = 0
        self.order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]

    def model(self, count: int) -> Model:
        """Build the model of the first `count` weights."""
        full, entries = self.full, np.sort(self.order[:count])
        features, lengths = np.unique(self._features[entries], return_counts=True)
        matrix = Matrix(
            offsets(lengths), self._margins[entries], self._values[entries], full.task.width
        )
        return replace(
            full,
            vocabulary=full.vocabulary.take(features),
            weights=weights_of(matrix, self._steps),
            norm_scale=None if full.norm_scale is None else _rough(full.norm_scale[features]),
            common=None,  # one sorted run of names compresses best
        )


def _centred(model: Model) -> Model:
    """A softmax ignores what a feature adds to every class, so make its usual weight zero."""
    if not (model.task.is_softmax and isinstance(model.weights, DenseWeights)):
        return model
    table, middle = model.weights.dense(), model.task.width // 2
    usual = np.partition(table, middle, axis=1)[:, middle, np.newaxis]
    return replace(model, weights=DenseWeights(table - usual))


def _rough(numbers: Floats) -> Floats:
    """Round to 5 significant bits, which leaves the last six bytes of each float zero."""
    fractions, exponents = np.frexp(numbers)
    rounded: Floats = np.ldexp(np.rint(fractions * 32) / 32, exponents)
    return rounded


def _size(model: Model) -> int:
    """Count the bytes of the file, with room for a Decision that is still to be made."""
    each = model.task.is_multi_label
    threshold = (_LONGEST_NUMBER,) * model.task.width if each else _LONGEST_NUMBER
    size = file_size(replace(model, threshold=threshold, min_probability=_LONGEST_NUMBER))
    return size + model.task.is_number * 2 * MOST_KNOTS * len(f"{-_LONGEST_NUMBER},")


def _largest(build: Callable[[int], Model], most: int, max_size: int) -> Model:
    """Find a model of up to `most` weights that nearly fills the size.

    Only compressing tells what a model takes, but that is close to linear in its weights.
    """
    best = build(0)
    fits, too_many = (0, _size(best)), (most + 1, math.inf)  # each a count and its size
    if fits[1] > max_size:
        raise UsageError(
            f"max_size is {max_size:,} bytes, but this model's settings and any classes alone take "
            f"{fits[1]:,}; give a larger size, with its unit, such as 1MB"
        )
    aim = fits[1] + (max_size - fits[1]) * (1 + _CLOSE_ENOUGH) / 2
    enough, bytes_each = 2 * aim - max_size, 4.5
    for _ in range(_MOST_TRIES):
        if fits[1] >= enough or fits[0] + 1 == too_many[0]:
            break
        count = min(fits[0] + math.ceil((aim - fits[1]) / bytes_each), too_many[0] - 1)
        size = _size(model := build(count))
        bytes_each = max(size - fits[1], 1) / (count - fits[0])
        if size <= max_size:
            best, fits = model, (count, size)
        else:
            too_many = count, size
    return best
