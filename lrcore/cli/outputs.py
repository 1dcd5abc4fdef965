"""What every command checks of its outputs before it does any work."""

import os
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import click

from lrcore.core.errors import UsageError
from lrcore.storage.output import protecting, refuse_inputs
from lrcore.storage.urls import is_url

__all__ = ["guarded"]

_FILE_METAVARS = ("FILE", "[FILE]", "MODEL", "SOURCE")


def guarded(command: click.Command) -> click.Command:
    """Return the command, unable to write over any file that it is given to read."""

    def run(**values: Any) -> Any:
        with protecting(_inputs(command, values)):
            _check_output(values.get("output"))
            assert command.callback is not None
            return command.callback(**values)

    safe = copy(command)
    safe.callback = run
    return safe


def _inputs(command: click.Command, values: dict[str, Any]) -> Iterator[str]:
    for parameter in command.params:
        # `--stem DATA` takes the data for a language, until the command puts that right.
        names_a_file = parameter.metavar in _FILE_METAVARS or parameter.name == "stem"
        # A model may be continued in place.
        is_output = parameter.name == "output" or (parameter.name == "init" and "output" in values)
        if (names_a_file or isinstance(parameter, click.Argument)) and not is_output:
            value = values.get(str(parameter.name)) or ()
            yield from [value] if isinstance(value, str) else value


def _check_output(output: str | None) -> None:
    if output is None or output == "-":
        refuse_inputs([None])
    elif os.path.isdir(output):
        raise UsageError(f"{output} is a folder; give the name of a file")
    elif not is_url(output) and not Path(output).parent.is_dir():
        raise UsageError(f"{output}: its folder does not exist; make it first")
    else:
        refuse_inputs([output])
