"""The rows to train on, wherever they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.shards import InMemory, Shard, Shards, evenly_spread
from lrcore.core.types import Codes, Floats, Mask
from lrcore.data.dataset import Dataset
from lrcore.data.folds import Folds
from lrcore.targets.task import Task

__all__ = ["Rows"]

# A few steps look at a number or two from every row at once, such as a shuffle or a sort. One
# worker of a cluster does them, in about 250 bytes a row.
MOST_GATHERED_ROWS = 50_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows, in shards."""

    header: Dataset
    """Gives the vocabulary, the task, the text settings, and any groups or times."""
    shards: Shards[Shard]
    bounds: tuple[int, ...]
    """The first row of each shard, and then the number of rows."""
    sampled: Shards[Mask] | None = None
    """The rows in which the features of a large corpus were counted, if not all of them."""

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        weights = np.ones(len(data)) if data.row_weights is None else data.row_weights
        shards = InMemory([Shard(data.matrix, data.codes, weights)])
        return cls(
            data, shards, (0, len(data)), None if data.sampled is None else InMemory([data.sampled])
        )

    def __len__(self) -> int:
        return self.bounds[-1]

    @property
    def task(self) -> Task:
        return self.header.task

    @property
    def is_local(self) -> bool:
        """Whether the rows are one shard in this process, which the fastest solvers need."""
        return self.shards.only is not None

    @property
    def can_gather(self) -> bool:
        return self.is_local or len(self) <= MOST_GATHERED_ROWS

    def require_gathering(self, what: str, remedy: str) -> None:
        if not self.can_gather:
            raise UsageError(
                f"on a cluster, {what} is limited to {MOST_GATHERED_ROWS:,} rows, "
                f"but there are {len(self):,}; {remedy}"
            )

    def joined(self, arrays: Shards[NDArray[Any]]) -> NDArray[Any]:
        """Put the shards' arrays end to end."""
        return np.concatenate(arrays.gather()) if arrays.only is None else arrays.only

    def cut(self, array: NDArray[Any] | Folds) -> Shards[Any]:
        """Give each shard its part of an array, or of Folds, that follows all the rows."""
        return self.shards.deal([array[first:last] for first, last in pairwise(self.bounds)])

    @property
    def codes(self) -> Shards[Codes]:
        return self.shards.map(attrgetter("codes"))

    def truth(self) -> Codes:
        return self.joined(self.codes)

    def appended(self, more: Dataset) -> "Rows":
        """Put more rows at the end of the last shard. They get the last row's group and time."""
        header = self.header
        vocabulary, columns = header.vocabulary.united(more.vocabulary)
        (added,) = Rows.of(more).shards.gather()
        added = replace(added, matrix=added.matrix.renumber(columns, len(vocabulary)))
        each = self.shards.deal([*[[]] * (len(self.bounds) - 2), [added]])
        sides: list[Any] = [header.group, header.time]
        group, time = (
            None if own is None else np.pad(own, (0, len(more)), "edge") for own in sides
        )
        return Rows(
            replace(header, vocabulary=vocabulary, group=group, time=time),
            self.shards.map(
                lambda own, rest, width: Shard.joined([own, *rest], width), each, len(vocabulary)
            ),
            (*self.bounds[:-1], len(self) + len(more)),
            self.sampled and self.sampled.map(_padded, each),
        )

    def of_last(self, function: Callable[[Shard, slice], Floats], count: int) -> Floats:
        """Return what a function gives for the last rows, which are all in the last shard."""
        rows = self.shards.deal([*[slice(0, 0)] * (len(self.bounds) - 2), slice(-count, None)])
        found: Floats = self.joined(self.shards.map(_called, self.shards.share(function), rows))
        return found

    def with_task(self, task: Task) -> "Rows":
        """Return the rows under a task that has the same codes."""
        return self if task is self.task else replace(self, header=replace(self.header, task=task))

    def presence(self) -> "Rows":
        """Return the rows with 1 wherever they are not 0."""
        return replace(self, shards=self.shards.map(_presence))

    def sample(self, share: float) -> Shards[Mask]:
        """Mark an evenly spread share of the rows, which does not depend on the shards."""
        return self.shards.map(_marked, self.shards.deal(self.bounds[:-1]), share)

    def across(
        self, function: Callable[..., Any], of_rows: Sequence[Shards[Any] | None], *others: Any
    ) -> Shards[Any]:
        """Call `function(*of_rows, *others)` on all the rows at once, and cut up what it returns.

        It takes and returns arrays or Folds. With too many rows to gather, each shard is alone.
        """
        parts = self.shards.map(_together, *of_rows)
        if self.is_local or not self.can_gather:
            return parts.map(lambda own: function(*own, *others))
        return parts.together(_across, function, others, self.bounds).spread(len(self.bounds) - 1)


def _padded(marked: Mask, more: Sequence[Shard]) -> Mask:
    return np.pad(marked, (0, sum(len(own.codes) for own in more)))


def _called(shard: Shard, function: Callable[[Shard, slice], Floats], rows: slice) -> Floats:
    return function(shard, rows)


def _together(_shard: Shard, *values: Any) -> tuple[Any, ...]:
    return values


def _across(
    parts: Sequence[tuple[Any, ...]],
    function: Callable[..., Any],
    others: tuple[Any, ...],
    bounds: tuple[int, ...],
) -> list[Any]:
    found = function(*map(_joined, zip(*parts, strict=True)), *others)
    return [found[first:last] for first, last in pairwise(bounds)]


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Folds):
        return Folds.joined(parts)
    return None if parts[0] is None else np.concatenate(parts)


def _presence(shard: Shard) -> Shard:
    return replace(shard, matrix=shard.matrix.presence())


def _marked(shard: Shard, first_row: int, share: float) -> Mask:
    marked: Mask = evenly_spread(first_row, len(shard.codes)) < share
    return marked
