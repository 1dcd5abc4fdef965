"""How much memory training may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lrcore.core.cached import cached_property
from lrcore.core.errors import UsageError
from lrcore.core.sizes import parse_size, size_text

__all__ = ["Budget", "available_memory", "memory_option"]

_UNKNOWN_MEMORY = 16 * 10**9


@dataclass(frozen=True)
class Budget:
    """It decides where rows are kept and how many fits run at once, and never what they find."""

    given: int | None = None
    plan: tuple[int, int] = (1, 1)
    """How many folds and penalties are to be fitted together, as far as is known while reading."""

    @classmethod
    def of(cls, memory: "int | str | Budget | None") -> "Budget":
        if isinstance(memory, Budget):
            return memory
        return cls(None if memory is None else parse_size("memory", memory))

    @cached_property
    def total(self) -> int:
        return self.given or available_memory() // 2

    def require(self, needed: int, what: object) -> None:
        """Refuse, if the user gave a budget and it is less than what is needed."""
        if self.given and needed > self.given:
            raise UsageError(
                f"memory is {size_text(self.given)}, but {what} needs up to {size_text(needed)}, "
                f"even with the rows on disk; give {memory_option(needed)}, or use fewer rows"
            )


def memory_option(needed: int) -> str:
    return f"--memory {-(-needed // 10**7) * 10}MB"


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
