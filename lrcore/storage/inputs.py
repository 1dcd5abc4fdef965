"""The files that a run's inputs stand for, which none of its outputs may replace."""

import os
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from lrcore.core.errors import UsageError
from lrcore.core.types import PathLike
from lrcore.storage.place import Place, Stored, identity_of

__all__ = ["Input", "expand", "is_input", "reading", "refuse_inputs"]

_STDIN = Place.of("-")
_ALSO_AN_INPUT = "is also an input, and would be lost; choose another output"


class Input(NamedTuple):
    """A file, a folder or a pattern, and the files that it stands for."""

    place: Place
    files: list[Stored]
    root: Place | None = None
    """The folder itself, or that in which the pattern starts."""

    @property
    def is_pattern(self) -> bool:
        return self.root not in (None, self.place)


class _RunInputs:
    """All that a run reads. Nothing is looked at until it is asked about, and then only once."""

    def __init__(self, places: list[Place], expanded: dict[Place, Input]):
        self.places = dict.fromkeys(places)
        self.expanded = expanded
        self._files: dict[bool, set[Hashable]] = {}
        self._given: dict[bool, dict[Hashable, Place]] = {}

    def files(self, are_remote: bool) -> set[Hashable]:
        """Return the identities of the files on disks, or of those in stores."""
        if are_remote not in self._files:
            inputs = map(expand, self.given(are_remote).values())
            found = {file.place.identity() for own in inputs for file in own.files}
            if _STDIN in self.places:
                found.add(_identity_of_stream(sys.stdin))
            self._files[are_remote] = found
        return self._files[are_remote]

    def given(self, are_remote: bool) -> dict[Hashable, Place]:
        """Return the inputs themselves, by identity, apart from those that nothing can replace."""
        if are_remote not in self._given:
            places = (own for own in self.places if own.is_remote == are_remote and own.is_writable)
            self._given[are_remote] = {own.identity(): own for own in places}
        return self._given[are_remote]


_current: ContextVar[_RunInputs | None] = ContextVar("inputs", default=None)


@contextmanager
def reading(paths: Iterable[PathLike | None]) -> Iterator[None]:
    """Keep every writer in the block away from these inputs. "-" is standard input."""
    outer = _current.get() or _RunInputs([], {})
    places = [Place.of(path) for path in paths if path]
    # A chain of URLs, as in zip://a.csv::all.zip, is read from the file at its end.
    places += [Place.of(own.path.rpartition("::")[2]) for own in places if own.is_remote]
    token = _current.set(_RunInputs([*outer.places, *places], outer.expanded))
    try:
        yield
    finally:
        _current.reset(token)


def expand(path: PathLike | Place) -> Input:
    """Return what a path stands for. While a run is `reading` it, that does not change."""
    place, inputs = Place.of(path), _current.get()
    if inputs is None or place not in inputs.places:
        return _expanded(place)
    if place not in inputs.expanded:
        inputs.expanded[place] = _expanded(place)
    return inputs.expanded[place]


def _expanded(place: Place) -> Input:
    if place == _STDIN:
        return Input(place, [])
    if file := place.stored():
        return Input(place, [file])
    if files := place.files():
        return Input(place, files, place)
    root, files = place.matches() or (None, [])
    return Input(place, files, root)


def is_input(file: Place) -> bool:
    """Whether this is, under any name, one of the files that the run is `reading`."""
    inputs = _current.get()
    # On a disk, it is quicker to see that a file is new than to list the inputs.
    if inputs is None or not (file.is_remote or file.stored()):
        return False
    return file.identity() in inputs.files(file.is_remote)


def refuse_inputs(output: Place | None) -> None:
    """Refuse an output that is an input, or that would become one by lying in an input's folder.

    None is standard output, which a shell may have pointed at a file.
    """
    if (inputs := _current.get()) is None:
        return
    if output is None:
        if (identity := _identity_of_stream(sys.stdout)) and identity in inputs.files(False):
            raise UsageError(f"standard output {_ALSO_AN_INPUT}")
        return
    if is_input(output):
        raise UsageError(f"{output} {_ALSO_AN_INPUT}")
    for place in (output, *output.parents()):
        if (folder := inputs.given(output.is_remote).get(place.identity())) and folder.is_folder():
            raise UsageError(f"{output} is inside the input {folder}; choose another output")


def _identity_of_stream(stream: Any) -> Hashable | None:
    """A terminal, a pipe or /dev/null may well be both read and written, so it has none."""
    with suppress(OSError, ValueError, AttributeError):
        if os.path.isfile(stream.fileno()):
            return identity_of(stream.fileno())
    return None
