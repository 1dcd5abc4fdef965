"""The `lrcore` command. This module imports almost nothing, so Ctrl-C is handled from the start."""

import gc
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

__all__ = ["importing", "main"]


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the command. The exit status is 0, or 2 for bad usage or input, or 1 otherwise."""
    # NumPy's own threads would spin as it loads, and take a core that --threads did not grant.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with importing():
        # Deep inside other imports, it can make CPython map and unmap its stack hundreds of times.
        import numpy  # noqa: F401

        from lrcore.cli.commands import run
    try:
        run(args)
    finally:
        gc.freeze()  # or Python would search all that is left for garbage, as it exits


@contextmanager
def importing() -> Iterator[None]:
    """Make Ctrl-C end the process at once, while there is nothing to clean up.

    A compiled module that is interrupted as it loads would report a broken installation.
    """
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda _number, _frame: os._exit(1))
    # Modules live to the end, so the garbage collector would only waste time on them.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, handler)
