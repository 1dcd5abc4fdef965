"""Scaling targets, and the numbers of a table. Each fit does so by its own training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Floats, Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import from_to
from lrcore.data.rows import Rows
from lrcore.schema.curves import Curve, knot_names, scaled_numbers
from lrcore.targets.number import OneNumber
from lrcore.targets.scales import scale_of
from lrcore.targets.task import Task

__all__ = ["check_scale", "fitted_curves", "fitted_task", "with_scaled_numbers"]

_SAMPLED_ROWS = 20_000
_SAMPLED_TARGETS = 200_000
_MOST_OUTSIDE = 0.2


def fitted_task(rows: Rows, weights: Shards[Floats]) -> Task:
    """Return the rows' task. That of a number gets the scale of the rows that have a weight."""
    if not rows.task.is_number:
        return rows.task
    sample = rows.sample(_SAMPLED_TARGETS / len(rows))
    samples, extremes = zip(*rows.shards.map(_targets, weights, sample).gather(), strict=True)
    found, ends = np.hstack(samples), np.hstack(extremes)
    if not ends.size:
        raise InputError("training needs rows with a weight above zero")
    if (ends[0] == ends[0, 0]).all():
        reason = f"every training row has the target {ends[0, 0]:g}, so there is nothing to learn"
        reason += "; check --target, or add rows with other values"
        positions = rows.header.positions
        raise positions.blame(0, reason) if positions else InputError(reason)
    # A sample may have none of the few rows that differ.
    return OneNumber(scale=scale_of(*(found if (found[0] != found[0, :1]).any() else ends)))


def check_scale(rows: Rows, is_inherited: bool) -> None:
    """Tell of targets that lie far beyond the ends of the rows' scale, and so count as those."""
    if not isinstance(rows.task, OneNumber):
        return
    low, *_, high = rows.task.scale.xs
    counts = rows.shards.map(_beyond, rows.shards.deal(rows.bounds[:-1]), low, high).gather()
    outside, far, firsts = zip(*counts, strict=True)
    if is_inherited and sum(outside) > _MOST_OUTSIDE * len(rows):
        raise UsageError(
            f"the model to update learnt targets {from_to(low, high)}, but "
            f"{sum(outside):,} of these lie outside that; give them in its units, or train afresh"
        )
    for row, target in filter(None, firsts):
        reason = f"the target {target:.9g} is so far from most that training counts it as "
        reason += f"{min(max(target, low), high):.9g}, though it adds to the errors in full"
        reason += f"; {sum(far):,} rows have such a target" * (sum(far) > 1)
        note(str(rows.header.blame(row, reason)), is_warning=True)
        break


def _beyond(
    shard: Shard, first_row: int, low: float, high: float
) -> tuple[int, int, tuple[int, float] | None]:
    """Count the targets outside a range, and those far outside it, and give the first of those."""
    gaps = np.maximum(low - shard.codes, shard.codes - high) * (shard.row_weights > 0)
    far = np.flatnonzero(gaps > high - low)
    first = (first_row + int(far[0]), float(shard.codes[far[0]])) if len(far) else None
    return int((gaps > 0).sum()), len(far), first


def _targets(shard: Shard, weights: Floats, sample: Mask) -> tuple[Floats, Floats]:
    """Return targets above their weights: of the marked training rows, and of the extreme ones."""
    used = weights > 0
    both = np.array([shard.codes[used], weights[used]])
    extremes = [both[0].argmin(), both[0].argmax()] if used.any() else []
    return both[:, sample[used]], both[:, extremes]


def with_scaled_numbers(rows: Rows, curves: Sequence[Curve]) -> Rows:
    """Return the rows as a model with these curves sees them. Its knots are the last features."""
    if not curves:
        return rows
    names, schema = rows.header.vocabulary, rows.header.schema.with_curves(curves)
    with_knots = Vocabulary.joined([names, knot_names(curves)])
    header = replace(rows.header, vocabulary=with_knots, schema=schema)
    shards = rows.shards.map(_scaled, curves, rows.header.layout.numbers)
    return replace(rows, header=header, shards=shards)


def _scaled(shard: Shard, curves: Sequence[Curve], columns: list[int]) -> Shard:
    return replace(shard, matrix=scaled_numbers(shard.matrix, curves, columns))


def fitted_curves(rows: Rows, weights: Shards[Floats]) -> list[Curve]:
    """Return a curve for each of the schema's numbers, from the rows that have a weight."""
    if not (names := [number.name for number in rows.header.schema.numbers]):
        return []
    columns = rows.header.layout.numbers
    sample = rows.sample(_SAMPLED_ROWS / len(rows))
    found = rows.shards.map(_sampled_numbers, weights, sample, columns).gather()
    return [Curve.of(name, *np.hstack(own)) for name, *own in zip(names, *found, strict=True)]


def _sampled_numbers(
    shard: Shard, weights: Floats, sample: Mask, columns: list[int]
) -> list[Floats]:
    """Return each column's numbers above their weights, for the marked training rows."""
    used = sample & (weights > 0)
    matrix = shard.matrix.take(used).take_columns(columns).loaded()
    found = np.array([matrix.entry_values, weights[used][matrix.entry_rows]])
    order = np.argsort(matrix.indices, kind="stable")
    return np.split(found[:, order], matrix.indices[order].searchsorted(range(1, len(columns))), 1)
