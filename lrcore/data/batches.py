"""Where the rows of each batch were in their files."""

import bisect

from lrcore.core.errors import InputError
from lrcore.core.types import Offsets
from lrcore.formats.base import Batch

__all__ = ["Positions"]


class Positions:
    """The file and line of each row, for the checks that only the whole data can make."""

    def __init__(self) -> None:
        self._first_rows = [0]
        self._runs: list[tuple[str | list[str], Offsets]] = []

    def add(self, batch: Batch, rows: Offsets) -> None:
        self.add_lines(batch.files or batch.path, batch.lines[rows])

    def add_lines(self, path: str | list[str], lines: Offsets) -> None:
        """Add rows at some lines of one file, or rows that are a file each."""
        self._runs.append((path, lines))
        self._first_rows.append(self._first_rows[-1] + len(lines))

    def of_row(self, row: int) -> tuple[str, int | None]:
        """Return the row's file, and its line unless it is the whole file."""
        run = bisect.bisect(self._first_rows, row) - 1
        (path, lines), index = self._runs[run], row - self._first_rows[run]
        return (path[index], None) if isinstance(path, list) else (path, int(lines[index]))

    @property
    def is_one_file(self) -> bool:
        return all(isinstance(path, str) and path == self._runs[0][0] for path, _ in self._runs)

    def blame(self, row: int, reason: str) -> InputError:
        return InputError(reason, *self.of_row(row))
