"""The `lrcore` command: its subcommands, and how it reports trouble."""

import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from lrcore import __version__
from lrcore.cli import inspecting, preparing, scoring, training
from lrcore.core.errors import Error
from lrcore.core.progress import show_progress

__all__ = ["main"]

_BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, FileExistsError)


@click.group(
    commands=[
        training.cv,
        training.train,
        scoring.predict,
        scoring.evaluate,
        scoring.sweep,
        inspecting.weights,
        inspecting.explain,
        preparing.features,
        preparing.split,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def lrcore() -> None:
    """Fast logistic regression on sparse text features.

    Start with:  lrcore cv --example --out results
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the command. The exit status is 0, or 2 for bad usage or input, or 1 otherwise."""
    logger = logging.getLogger("lrcore")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
    show_progress(sys.stderr.isatty())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leaving by an exception lets the writers remove their temporary files.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        status = lrcore.main(args, prog_name="lrcore", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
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
        _fail("out of memory; try --min-count 2, --ngrams 1 or fewer rows", 1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(1)
    sys.exit(status or 0)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    sys.exit(status)
