"""Scratch files and folders, which outlive their process only until the next run clears them.

Each has a lock file beside it. The system ends a lock with its process, however that ends.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

__all__ = ["clear_abandoned", "scratch_in"]

_NAME = re.compile(r"(\.lrcore-[0-9a-f]{12})(\.lock)?\.tmp")


@contextmanager
def scratch_in(folder: Path, purpose: str) -> Iterator[Path]:
    """Yield an unused path, and then remove what is there. A failure names the `purpose`."""
    while True:
        scratch = folder / f".lrcore-{os.urandom(6).hex()}.tmp"
        try:
            with open(_lock_of(scratch), "xb") as lock:
                with suppress(OSError):  # a disk without locks lets no other run take one either
                    _lock(lock, wait=True)
                if _lock_of(scratch).exists():  # or another run cleared it before it was locked
                    yield scratch
                    return
        except OSError as error:
            if error.errno and (error.filename is None or scratch.stem in str(error.filename)):
                error.filename = purpose
            raise
        finally:
            with suppress(OSError):
                _remove(scratch)


def clear_abandoned(folder: Path) -> None:
    """Remove from a folder the scratch of processes that were killed."""
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)
    for stem in {found[1] for found in map(_NAME.fullmatch, names) if found}:
        scratch = folder / f"{stem}.tmp"
        with suppress(OSError):
            if sys.platform == "win32":  # which removes no file that is open
                _lock_of(scratch).unlink(missing_ok=True)
                _remove(scratch)
            else:
                with open(_lock_of(scratch), "ab") as lock:
                    _lock(lock, wait=False)
                    _remove(scratch)


def _lock_of(scratch: Path) -> Path:
    return scratch.with_suffix(".lock.tmp")


def _lock(file: BinaryIO, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(scratch: Path) -> None:
    if scratch.is_dir():
        shutil.rmtree(scratch)
    scratch.unlink(missing_ok=True)
    _lock_of(scratch).unlink(missing_ok=True)
