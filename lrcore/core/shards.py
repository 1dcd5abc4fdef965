"""Rows that are cut into runs, which may be in this process or spread over a cluster.

Training is written once against `Shards`. It sends small functions to the rows and adds up what
they return, so it never has to know where the rows are.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from lrcore.core.matrix import Matrix, offsets, row_blocks, runs
from lrcore.core.types import Codes, Floats, Ids, Mask, Offsets

__all__ = ["InMemory", "Shard", "Shards", "evenly_spread"]

Value = TypeVar("Value")
Result = TypeVar("Result")

_RUN_SIZE = 2**20
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def evenly_spread(first_row: int, n_rows: int) -> Floats:
    """Give each row a number from 0 to 1, so that any run of rows covers that range evenly."""
    return np.arange(first_row, first_row + n_rows, dtype=np.float64) * _GOLDEN_RATIO % 1


@dataclass(frozen=True, eq=False)
class Shard:
    """Consecutive labelled rows, with the columns and the class codes of the whole data."""

    matrix: Matrix
    codes: Codes
    row_weights: Floats

    def runs(self, rows: Offsets, width: int) -> list[Offsets]:
        """Cut some row numbers into at least one run, whose entries and margins are few."""
        if not self.matrix.is_large:
            return [rows[run] for run in runs(len(rows), width)]
        ends = offsets(self.matrix.indptr[rows + 1] - self.matrix.indptr[rows] + width)
        return [rows[slice(*run)] for run in row_blocks(ends, 1 + ends[-1] // _RUN_SIZE)] or [rows]

    def rows_with(self, weights: Floats | Mask, threads: int = 1) -> Ids:
        """Count the rows that have each feature, of those with a weight. One trip."""
        return self.matrix.column_counts(weights > 0, threads)

    @classmethod
    def joined(cls, parts: Sequence["Shard"], n_features: int) -> "Shard":
        """Put the rows of each part after those of the one before."""
        if len(parts) == 1 and parts[0].matrix.n_features == n_features:
            return parts[0]
        codes, weights = zip(*((part.codes, part.row_weights) for part in parts), strict=True)
        matrix = Matrix.stacked([part.matrix for part in parts], n_features)
        return cls(matrix, np.concatenate(codes), np.concatenate(weights))

    def __sizeof__(self) -> int:
        # A scheduler sends a task to where most of its input's bytes are.
        return self.matrix.nbytes + self.codes.nbytes + self.row_weights.nbytes


class Shards(ABC, Generic[Value]):
    """One value for each run of rows, in the order of the rows."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *arguments: Any) -> "Shards[Result]":
        """Call `function(value, *arguments)` for each shard, where that shard is.

        An argument that is itself Shards arrives as that shard's value. Any other is sent along
        with every call, so a large one should go through `share` first.
        """

    @abstractmethod
    def sum(self, add: Callable[[Value, Value], Value] = operator.add) -> Value:
        """Add the values, in an order that depends only on how many they are."""

    @abstractmethod
    def gather(self) -> list[Value]:
        """Bring all the values to the caller."""

    @abstractmethod
    def together(self, function: Callable[..., Result], *arguments: Any) -> "Shards[Result]":
        """Call `function(all_the_values, *arguments)` in one place, which gives a single shard.

        This is for steps such as a sort. The caller's memory does not grow with the rows.
        """

    @abstractmethod
    def spread(self, count: int) -> "Shards[Any]":
        """Turn a single shard that holds `count` values into as many shards."""

    @abstractmethod
    def regrouped(self, join: Callable[[Sequence[Any]], Result], count: int) -> "Shards[Result]":
        """Make `count` shards of ones that each hold as many values: shard i joins their i-th."""

    @property
    @abstractmethod
    def n_workers(self) -> int:
        """How many shards can be worked on at once."""

    @abstractmethod
    def share(self, value: object) -> Any:
        """Send a value to the shards once, and return an argument for `map` that stands for it."""

    @abstractmethod
    def deal(self, values: Sequence[Result]) -> "Shards[Result]":
        """Give each shard its own one of the values."""

    @property
    def only(self) -> Value | None:
        """The value, if there is just one and it is in this process."""
        return None


@dataclass(frozen=True, eq=False)
class InMemory(Shards[Value]):
    """Shards in this process."""

    items: Sequence[Value]

    def map(self, function: Callable[..., Result], *arguments: Any) -> "InMemory[Result]":
        columns = [
            one.items if isinstance(one, InMemory) else [one] * len(self.items) for one in arguments
        ]
        return InMemory(list(map(function, self.items, *columns)))

    def sum(self, add: Callable[[Value, Value], Value] = operator.add) -> Value:
        return reduce(add, self.items)

    def gather(self) -> list[Value]:
        return list(self.items)

    def together(self, function: Callable[..., Result], *arguments: Any) -> "InMemory[Result]":
        return InMemory([function(self.items, *arguments)])

    def spread(self, count: int) -> "InMemory[Any]":
        return InMemory([self.map(operator.getitem, i).sum() for i in range(count)])

    def regrouped(self, join: Callable[[Sequence[Any]], Result], count: int) -> "InMemory[Result]":
        return InMemory([join(self.map(operator.getitem, i).items) for i in range(count)])

    @property
    def n_workers(self) -> int:
        return len(self.items)

    def share(self, value: object) -> Any:
        return value

    def deal(self, values: Sequence[Result]) -> "InMemory[Result]":
        return InMemory(values)

    @property
    def only(self) -> Value | None:
        return self.items[0] if len(self.items) == 1 else None
