"""What a reader remembers of each row for checks that only the whole data can make."""

import bisect

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Ids, Offsets

__all__ = ["Places", "Spellings"]


class Places:
    """The file and line of each row."""

    def __init__(self) -> None:
        self._first_rows = [0]
        self._runs: list[tuple[str | list[str], Offsets]] = []

    def add(self, path: str | list[str], lines: Offsets) -> None:
        """Add rows at some lines of one file, or rows that are a file each."""
        self._runs.append((path, lines))
        self._first_rows.append(self._first_rows[-1] + len(lines))

    def blame(self, row: int, reason: str) -> InputError:
        run = bisect.bisect(self._first_rows, row) - 1
        (path, lines), index = self._runs[run], row - self._first_rows[run]
        if isinstance(path, list):
            return InputError(reason, path[index])
        return InputError(reason, path, int(lines[index]))


class Spellings:
    """Each row's label, as a number for each distinct way of writing one."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._of_row: list[Ids] = [np.empty(0, np.int32)]

    def add(self, labels: Spans) -> None:
        codes, spellings = labels.distinct()
        numbers = [self._numbers.setdefault(each, len(self._numbers)) for each in spellings]
        self._of_row.append(np.array(numbers, np.int32)[codes])

    @property
    def spellings(self) -> list[str]:
        return list(self._numbers)

    def of_row(self) -> Ids:
        return np.concatenate(self._of_row)
