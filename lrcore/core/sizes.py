"""Sizes in bytes, as people write them."""

import math
import re
from numbers import Real

from lrcore.core.errors import UsageError

__all__ = ["parse_size", "size_text"]

_SIZE = r"(?i)\s*(\d+\.?\d*|\.\d+)\s*(?:([kmg])(i?))?b?\s*"


def parse_size(name: str, size: object) -> int:
    """Read a number of bytes, or a text such as "500kB", "1.5 MB" (1,500,000) or "2MiB"."""
    count = math.nan
    if isinstance(size, Real) and not isinstance(size, bool):
        count = float(size)
    elif isinstance(size, str) and (found := re.fullmatch(_SIZE, size)):
        number, prefix, binary = found.groups()
        power = " kmg".index((prefix or " ").lower())
        count = round(float(number) * (1024 if binary else 1000) ** power, 3)
    if not 1 <= count < math.inf:
        raise UsageError(
            f"{name} must be a number of bytes, or a size such as 500kB or 1.5MB, not {size!r}"
        )
    return int(count)


def size_text(count: int) -> str:
    """Show a number of bytes in the unit that suits it."""
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} bytes"
