"""The errors and warnings that lrcore raises."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from lrcore.core.pickling import pickled
from lrcore.core.types import PathLike
from lrcore.core.wording import presentable, without_controls, without_secrets

__all__ = [
    "ConvergenceWarning",
    "DamageError",
    "DataWarning",
    "Error",
    "InputError",
    "RowError",
    "UsageError",
    "counting_from",
]


@pickled
class Error(Exception):
    """The base of every lrcore error."""

    def __init__(self, *args: object):
        super().__init__(*(presentable(arg) if isinstance(arg, str) else arg for arg in args))


class UsageError(Error, ValueError):
    """A setting, or a combination of settings, that cannot work."""


class InputError(Error, ValueError):
    """Data that cannot be used. `path` and `line` say where, when that is known."""

    def __init__(self, message: str, path: PathLike | None = None, line: int | None = None):
        self.path = None if path is None else without_secrets(os.fspath(path))
        super().__init__(message, self.path, line)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{without_controls(place)}: {self.args[0]}" if place else str(self.args[0])


class DamageError(InputError):
    """A file that is cut short or corrupt, so that nothing past some point can be read."""


class RowError(InputError):
    """A fault in row `row` of a batch, counted from 0. A reader restates it with file and line."""

    def __init__(self, reason: str, row: int):
        super().__init__(f"row {row}: {reason}")
        self.reason = reason
        self.row = row


@contextmanager
def counting_from(first_row: int) -> Iterator[None]:
    """Restate a RowError of the block, whose rows start at `first_row` of a larger batch."""
    try:
        yield
    except RowError as error:
        raise RowError(error.reason, first_row + error.row) from None


@pickled
class DataWarning(UserWarning):
    """The work was done, but something in the data deserves a look."""


@pickled
class ConvergenceWarning(UserWarning):
    """A fit stopped for another reason than reaching its `tol`."""
