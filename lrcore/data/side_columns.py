"""Columns that go along with the rows but are no features: their group and their time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.frames import column_names, is_table
from lrcore.core.notes import note
from lrcore.core.types import Offsets
from lrcore.core.values import is_missing, plain_value
from lrcore.core.wording import listed, shown
from lrcore.data.dataset import Dataset
from lrcore.data.memory import require_same_order
from lrcore.schema.dates import read_times
from lrcore.targets.labels import Blame

__all__ = ["column_cells", "read_groups", "with_side_columns"]


def with_side_columns(
    data: Dataset, group: Any, time: Any, date_format: str | None = None, frame: Any = None
) -> Dataset:
    """Add a group or a time to each row: from a value for each, or a column's name in `frame`."""
    blame = data.blame
    require_same_order(frame, group=group, time=time)
    if group is not None:
        data = replace(
            data, group=read_groups(column_cells("group", group, frame, len(data)), blame)
        )
    if time is not None:
        cells = column_cells("time", time, frame, len(data))
        data = replace(data, time=read_times(cells, blame, date_format))
    return data


def column_cells(keyword: str, values: Any, frame: Any, n_rows: int) -> list[str]:
    if isinstance(values, str):
        if not is_table(frame):
            raise UsageError(
                f"{keyword}={values!r} names a column, but these rows have none; give a value "
                f"for each row, or give {keyword}= to lrcore.read"
            )
        if values not in (names := {str(name): name for name in column_names(frame)}):
            reason = f"there is no column {shown(values)}; the columns are {listed([*names], 40)}"
            raise InputError(f"{keyword}: {reason}")
        values = frame[names[values]]
    array = np.asarray(values, None if hasattr(values, "__array__") else object)
    if array.shape != (n_rows,):
        raise InputError(
            f"{keyword} needs a value for each of the {n_rows} rows, not the shape {array.shape}"
        )
    # NaT and NaN are unequal to themselves.
    return ["" if is_missing(cell) or cell != cell else str(cell) for cell in array.tolist()]


def read_groups(cells: Sequence[str], blame: Blame) -> Offsets:
    """Number the groups, however each is spelt."""
    numbers = {"": -1}
    keys = {cell: plain_value(cell) for cell in dict.fromkeys(cells)}
    groups = np.array([numbers.setdefault(keys[cell], len(numbers)) for cell in cells], np.int64)
    if len(blank := np.flatnonzero(groups < 0)):
        if len(blank) == len(groups):
            raise blame(0, "no row has a group; check --group")
        reason = f"rows with no group, {len(blank):,} in all, each count as a group of their own"
        note(str(blame(int(blank[0]), reason)), is_warning=True)
        groups[blank] = len(numbers) + np.arange(len(blank))
    return groups
