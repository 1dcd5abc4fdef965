"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lrcore.core.types import PathLike

__all__ = ["atomic_folder", "atomic_write"]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write under a temporary name, and rename to `path` if the block ends without an error."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device, such as /dev/null, must be written to and never replaced.
        with open(path, "wb") as device:
            yield device
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".lrcore-{secrets.token_hex(6)}.tmp")
    try:
        with _blamed_on(path, temporary):
            with open(temporary, "xb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, whose files all move into `path` once every one is whole."""
    target = Path(path)
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".lrcore-", dir=target) as name:
            scratch = Path(name)
            with _blamed_on(path, scratch):
                yield scratch
            for file in scratch.iterdir():
                os.replace(file, target / file.name)
    finally:
        if is_new and not any(target.iterdir()):
            target.rmdir()


@contextmanager
def _blamed_on(path: PathLike, temporary: Path) -> Iterator[None]:
    """Make a failed write name the user's path, where it names none or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or temporary.name in str(error.filename)):
            error.filename = os.fspath(path)
        raise
