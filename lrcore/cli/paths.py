"""The kinds of path that commands take. Their outputs are checked before any work is done."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import click

from lrcore.storage.inputs import reading, refuse_inputs
from lrcore.storage.output import output_file, output_folder

__all__ = ["FOLDER", "INPUT", "OUTPUT", "InputPath", "guarded"]


class _Path(click.ParamType):  # type: ignore[type-arg]  # it takes a type only in newer versions
    def __init__(self, name: str):
        self.name = name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)


class InputPath(_Path):
    """A file, a folder or a pattern that is read, unless it is one of some `words`."""

    def __init__(self, *words: str):
        super().__init__("file")
        self.words = words


INPUT = InputPath()
OUTPUT = _Path("file")
"""A file that is written. Without it, or for "-", standard output is."""
FOLDER = _Path("dir")
"""A folder that is written to."""


def guarded(command: click.Command) -> click.Command:
    """Return the command, unable to write over anything that it is given to read."""

    def run(**values: Any) -> Any:
        given = list(_paths(command, values))
        inputs = (p for kind, p in given if isinstance(kind, InputPath) and p not in kind.words)
        with reading(inputs):
            refuse_inputs(None)
            for kind, path in given:
                if kind is OUTPUT and path != "-":
                    output_file(path)
                elif kind is FOLDER:
                    output_folder(path)
            assert command.callback is not None
            return command.callback(**values)

    safe = copy(command)
    safe.callback = run
    return safe


def _paths(command: click.Command, values: dict[str, Any]) -> Iterator[tuple[_Path, str]]:
    for parameter in command.params:
        value = values.get(str(parameter.name))
        if isinstance(parameter.type, _Path) and value is not None:
            for path in [value] if isinstance(value, str) else value:
                yield parameter.type, path
