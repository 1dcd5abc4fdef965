"""Which data this run uses, and the folder that keeps what is slow to prepare."""

import functools
import os
import pickle
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
QUICK = bool(os.environ.get("LRCORE_BENCH_QUICK"))
CORPORA = Path(os.environ["LRCORE_DATA"]).resolve() if os.environ.get("LRCORE_DATA") else None
SOURCE = ("corpora" if CORPORA else "generated") + ("-quick" if QUICK else "")
CACHE = ROOT / "build" / "bench-cache" / SOURCE


def scaled(size: int) -> int:
    """`size`, or a fiftieth of it in a quick run."""
    return size // 50 if QUICK else size


def cached_file(name: str, write: Callable[[Path], object]) -> Path:
    """The cache's file of this name, which `write` makes if it is missing."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = CACHE / f"partial-{os.getpid()}-{name}"
        write(partial)
        partial.replace(path)
    return path


def cached(function):
    """Keep a function's results on disk, under its name and the text of its arguments."""

    @functools.wraps(function)
    def wrapper(*arguments):
        name = "-".join(map(str, (function.__name__, *arguments))) + ".pickle"
        path = cached_file(name, lambda new: new.write_bytes(pickle.dumps(function(*arguments))))
        with path.open("rb") as file:
            return pickle.load(file)

    return wrapper
