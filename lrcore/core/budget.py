"""How much memory training may use, and how much of that its numbers take."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lrcore.core.cached import cached_property
from lrcore.core.errors import UsageError
from lrcore.core.sizes import parse_size, size_text

__all__ = ["Budget", "available_memory"]

_UNKNOWN_MEMORY = 16 * 10**9
# What the rest is counted on top of: the interpreter, the libraries and the rows in hand.
_BASE = 120 * 10**6
# The bytes for each feature and each row: once, for each fit in progress, and for each of its
# margins past the first. Beyond so many margins, only the weights that matter are kept.
_OF_FEATURE, _OF_ROW = (60, 130, 30), (110, 190, 30)
_MOST_MARGINS = 32


@dataclass(frozen=True)
class Budget:
    """It decides where rows are kept and how many fits run at once, and never what they find."""

    given: int | None = None

    @classmethod
    def of(cls, memory: int | str | None) -> "Budget":
        return cls(None if memory is None else parse_size("memory", memory))

    @cached_property
    def total(self) -> int:
        return self.given or available_memory() // 2

    def spare(self, n_rows: int, n_features: int, width: int, fits: int = 1) -> int:
        """Return about how much is left beside so many fits. It may be negative."""
        times = 1, fits, fits * (min(width, _MOST_MARGINS) - 1)
        each = zip(times, _OF_FEATURE, _OF_ROW, strict=True)
        return self.total - _BASE - sum(n * (a * n_features + b * n_rows) for n, a, b in each)

    def require(self, n_rows: int, n_features: int, width: int, at_least: int = 0) -> None:
        """Refuse a budget that the user gave, if even one fit with its rows on disk exceeds it."""
        if not self.given:
            return
        if (
            needed := max(self.given - self.spare(n_rows, n_features, width), at_least)
        ) > self.given:
            needed += -needed % 10**7
            raise UsageError(
                f"memory is {size_text(self.given)}, but a model of about {n_features:,} features "
                f"and {n_rows:,} rows needs {size_text(needed)}, even with the rows on disk; give "
                f"--memory {needed // 10**6}MB, or use --ngrams 1 or fewer rows"
            )


def available_memory() -> int:
    """Return the most that this process may have: that of the machine, a container or `ulimit`."""
    if sys.platform == "win32":
        return _UNKNOWN_MEMORY
    import resource

    limits = [resource.getrlimit(own)[0] for own in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_group_limits()]
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> Iterator[int]:
    """Yield the limits of Linux's control groups, of either version, that hold this process."""
    lines = []
    with suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    files = {"": "{}/memory.max", "memory": "memory/{}/memory.limit_in_bytes"}
    for _, kind, path in (line.split(":", 2) for line in lines):
        for group in (path, *Path(path).parents) if kind in files else ():
            with suppress(OSError, ValueError):  # "max" is no limit
                yield int(Path("/sys/fs/cgroup/" + files[kind].format(group)).read_text())
