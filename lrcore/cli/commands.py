"""The `lrcore` command: its subcommands, and how it reports trouble."""

import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import NoReturn

import click

from lrcore import __version__
from lrcore.cli import importing
from lrcore.cli.paths import guarded
from lrcore.core.errors import Error
from lrcore.core.progress import show_progress
from lrcore.core.wording import presentable

__all__ = ["lrcore", "run"]

_BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, FileExistsError)


# Each command's module and function. Only the module of the command that runs is imported.
_COMMANDS = {
    "cv": "cross_validating.cv",
    "train": "training.train",
    "predict": "scoring.predict",
    "curate": "filtering.curate_corpus",
    "filter": "filtering.filter_corpus",
    "test": "evaluating.test",
    "eval": "evaluating.evaluate",
    "sweep": "evaluating.sweep",
    "review": "reviewing.review",
    "convert": "converting.convert",
    "info": "inspecting.info",
    "weights": "inspecting.weights",
    "explain": "inspecting.explain",
    "features": "preparing.features",
    "split": "preparing.split",
}


class _Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        module, function = _COMMANDS[name].split(".")
        with importing():
            command: click.Command = getattr(import_module(f"lrcore.cli.{module}"), function)
        return guarded(command)

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


@click.group(
    commands=_Commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def lrcore() -> None:
    """Fast logistic regression on sparse text features.

    Start with:  lrcore cv --example --out results
    """


def run(args: Sequence[str] | None) -> NoReturn:
    """Run a subcommand, and turn whatever goes wrong into a message and an exit status."""
    logger = logging.getLogger("lrcore")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: logger.warning(
        "warning: %s", presentable(str(message))
    )
    show_progress(sys.stderr.isatty())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leaving by an exception lets the writers remove their temporary files.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    try:
        status = lrcore.main(args, prog_name="lrcore", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(presentable(shown.getvalue()), err=True, nl=False)
        sys.exit(error.exit_code)
    except Error as error:
        _fail(str(error), 2)
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}", 2 if isinstance(error, _BAD_PATH) else 1)
    except MemoryError:
        _fail("out of memory; allow the process more, or give it fewer or shorter rows", 1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(1)
    sys.exit(status or 0)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {presentable(message)}", err=True)
    sys.exit(status)
