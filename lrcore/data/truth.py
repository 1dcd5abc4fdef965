"""What rows should get: labels as they are spelt, or targets, which are read as numbers are."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from lrcore.core.cells import NumberSample, WrittenNumbers
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats
from lrcore.core.wording import shown
from lrcore.formats.base import Batch
from lrcore.schema.numbers import Spelling, spelling_of
from lrcore.targets.classes import true_codes
from lrcore.targets.labels import Blame, Labels, blame_row, is_blank
from lrcore.targets.scales import LARGEST_TARGET
from lrcore.targets.task import Task

__all__ = ["Truth", "batch_truth", "coded", "joined_truth", "targets_of", "truth_of"]

Truth: TypeAlias = Labels | Floats

_SAMPLED_CELLS = 300
# By chance, no target is the sum of so many others, and so many times the largest of them.
_SUMMED_ROWS, _SUMMED_SIZE = 10, 3
_NUMBERS = {int, float, np.float64}
_MISSING = "this row has no target; give it one, or remove it"


def batch_truth(batch: Batch, is_number: bool, may_lack: bool = False) -> Truth:
    """Return a batch's truth. The rows where that is unusable join the faults.

    If rows `may_lack` a target, a missing one is NaN.
    """
    found: Truth
    if is_number:
        [(cells, literal, _)] = batch.labels.values()
        found, faults = _read(WrittenNumbers(cells, literal, batch.target_sample))
        skipped = batch.is_blank()
        faults = {
            row: why
            for row, why in faults.items()
            if not (why is _MISSING and (may_lack or skipped[row]))
        } | _total_row(found)
    else:
        found, faults = Labels.of_columns(batch.labels)
    batch.add_faults(faults)
    return found


def truth_of(y: Any, is_number: bool) -> Truth:
    """Take Labels, or what a user gave as `y`."""
    if is_number:
        return targets_of(y)
    return y if isinstance(y, Labels) else Labels.of(y)


def targets_of(y: Any, blame: Blame = blame_row) -> Floats:
    """Take Labels, or a user's `y`, that are numbers or dates, or that spell them."""
    if hasattr(y, "__array__") or (type(y) is list and set(map(type, y)) <= _NUMBERS):
        given = np.asarray(y)
        if given.ndim == 1 and given.dtype.kind in "iuf":
            numbers = given.astype(np.float64)
            if (abs(numbers) <= LARGEST_TARGET).all():
                return numbers
        elif given.dtype.kind == "M":
            y = np.where(np.isnat(given), "", given.astype(str))
    labels = y if isinstance(y, Labels) else Labels.of(y)
    if labels.are_lists:
        raise InputError("each row needs one number as its target, and not a list of labels")
    if set(map(type, labels.spellings)) == {float}:
        cells, sample = Spans.of_numbers(np.array(labels.spellings), missing=b""), NumberSample(())
    else:
        texts = ["" if is_blank(own) else str(own) for own in labels.spellings]
        cells, sample = Spans.of(texts), NumberSample(tuple(filter(None, texts[:_SAMPLED_CELLS])))
    is_plain = np.array([not isinstance(own, str) for own in labels.spellings], np.bool_)
    numbers, faults = _read(WrittenNumbers(cells, is_plain, sample))
    labels.refuse(faults, blame)
    return numbers[labels.of_row]


def joined_truth(parts: Sequence[Any]) -> Truth:
    """Put the rows of several batches one after another."""
    return (
        np.concatenate(parts)
        if parts and not isinstance(parts[0], Labels)
        else Labels.joined(parts)
    )


def coded(
    task: Task, truth: Truth, blame: Blame = blame_row, declines: bool = False
) -> tuple[Codes, Task]:
    """Return the codes of rows that test a model, and its task with any classes that it lacks."""
    return true_codes(task, truth, blame, declines) if isinstance(truth, Labels) else (truth, task)


def _total_row(targets: Floats) -> dict[int, str]:
    """Find a spreadsheet's last row of totals. Its cells may have been saved rounded."""
    rows = np.flatnonzero(abs(targets) > 0)
    if len(rows) <= _SUMMED_ROWS:
        return {}
    others, last = targets[rows[:-1]], targets[rows[-1]]
    if abs(last) <= _SUMMED_SIZE * abs(others).max() or abs(others.sum() / last - 1) > 1e-3:
        return {}
    return {int(rows[-1]): "this row's target is the total of those above it; remove the row"}


def _read(column: WrittenNumbers) -> tuple[Floats, dict[int, str]]:
    """Return the targets, with NaN for the bad ones, and why each of those is bad."""
    numbers, faults = spelling_of(column.sample, Spelling()).read(column, "correct or remove it")
    faults = {row: f"the target is {why}" for row, why in faults.items()}
    for row in np.flatnonzero(~(abs(numbers) <= LARGEST_TARGET)).tolist():
        too_large = f"the target {shown(numbers[row].item())} is too large; give it in larger units"
        faults.setdefault(row, _MISSING if np.isnan(numbers[row]) else too_large)
    numbers[list(faults)] = np.nan
    return numbers, faults
