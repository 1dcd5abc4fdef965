"""The rows to train on, wherever they are, and how they fall into folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.shards import InMemory, Shard, Shards
from lrcore.core.task import Task
from lrcore.core.types import Codes, Mask
from lrcore.data.folds import FoldChoice, Folds, assign_folds, check_settings
from lrcore.io.dataset import Dataset

__all__ = ["MOST_GATHERED_ROWS", "Folding", "Rows", "Split", "runs"]

# A few steps look at a number or two from every row at once, such as a shuffle or a sort. One
# worker of a cluster does them, in about 50 bytes a row.
MOST_GATHERED_ROWS = 50_000_000
_MARGINS_AT_ONCE = 2**22
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Folding(NamedTuple):
    """How the user wants the rows dealt into folds."""

    folds: FoldChoice = 5
    shuffle: bool | None = None
    stratify: bool | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Split:
    """The folds of all the rows. Each shard has those of its own rows."""

    folds: Shards[Folds]
    count: int
    description: str


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows, in shards."""

    header: Dataset
    """Gives the vocabulary, the task and the text settings. Its own rows are not used."""
    shards: Shards[Shard]
    bounds: tuple[int, ...]
    """The first row of each shard, and then the number of rows."""
    group: NDArray[Any] | None = None
    """A value for each row. Rows with the same value are never parted by a fold."""
    time: NDArray[Any] | None = None
    """A value for each row. A fold trains only on rows from before those that it holds out."""

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        weights = np.ones(len(data)) if data.row_weights is None else data.row_weights
        shards = InMemory([Shard(data.matrix, data.codes, weights)])
        return cls(data, shards, (0, len(data)), data.group, data.time)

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

    def cut(self, array: NDArray[Any]) -> Shards[NDArray[Any]]:
        """Give each shard its part of an array that follows all the rows."""
        return self.shards.deal([array[first:last] for first, last in pairwise(self.bounds)])

    def truth(self) -> Codes:
        return self.joined(self.shards.map(attrgetter("codes")))

    def presence(self) -> "Rows":
        """Return the rows with 1 wherever they are not 0."""
        return replace(self, shards=self.shards.map(_presence))

    def sample(self, share: float) -> Shards[Mask]:
        """Mark an evenly spread share of the rows, which does not depend on the shards."""
        return self.shards.map(_marked, self.shards.deal(self.bounds[:-1]), share)

    def split(self, folding: Folding) -> Split:
        """Deal the rows into folds, which do not depend on the shards if the labels fit here."""
        folds, shuffle, stratify, seed = folding
        if self.can_gather or False in (shuffle, stratify) or not isinstance(folds, int):
            self.require_gathering("turning off shuffle or stratify", "leave both out")
            codes = self.shards.map(attrgetter("codes"))
            parts = codes.together(_folds, self.task, folding, self.group, self.time)
            count, described = parts.map(lambda own: (own[0].count, own[0].description)).sum()
            return Split(parts.spread(len(self.bounds) - 1), count, described)
        check_settings(len(self), folds, seed)
        first_rows = self.shards.deal(self.bounds[:-1])
        described = f"{folds} shuffled stratified folds (seed {seed}), dealt within each partition"
        return Split(self.shards.map(_dealt, first_rows, folds, seed), folds, described)


def runs(n_rows: int, task: Task) -> Iterator[slice]:
    """Cut rows into runs whose margins take little memory, however many classes there are.

    There is always at least one run.
    """
    step = max(_MARGINS_AT_ONCE // task.width, 1)
    return (slice(first, min(first + step, n_rows)) for first in range(0, n_rows or 1, step))


def _folds(
    codes: Sequence[Codes],
    task: Task,
    folding: Folding,
    group: NDArray[Any] | None,
    time: NDArray[Any] | None,
) -> list[Folds]:
    whole = assign_folds(task, np.concatenate(codes), *folding, group=group, time=time)
    bounds = accumulate(map(len, codes), initial=0)
    return [whole.take(slice(*ends)) for ends in pairwise(bounds)]


def _presence(shard: Shard) -> Shard:
    return replace(shard, matrix=shard.matrix.presence())


def _marked(shard: Shard, first_row: int, share: float) -> Mask:
    marked: Mask = (first_row + np.arange(len(shard.codes))) * _GOLDEN_RATIO % 1 < share
    return marked


def _dealt(shard: Shard, first_row: int, folds: int, seed: int) -> Folds:
    """Deal each class's rows in random order, going on from where the shard before ended."""
    n_rows = len(shard.codes)
    order = np.random.RandomState([seed, *divmod(first_row, 2**32)]).permutation(n_rows)
    by_class = order[np.lexsort(shard.codes[order].reshape(n_rows, -1).T)]
    of_row = np.empty(n_rows, np.int32)
    of_row[by_class] = (first_row + np.arange(n_rows, dtype=np.int64)) % folds
    return Folds(of_row, folds, "")
