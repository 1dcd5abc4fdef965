"""Users' values in messages: quoted, short, with no secrets and nothing that a terminal obeys."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

__all__ = [
    "amount",
    "from_to",
    "listed",
    "on_one_line",
    "presentable",
    "shown",
    "some_of",
    "without_controls",
    "without_secrets",
]

_SECRETS = (
    # A password may hold a slash, as many of AWS's keys do, but a port is not a password.
    r"(://)[^/\s:\[]*:(?!\d*/)[^\s@]*@(?:[^/\s]*@)?",
    # On the web, a name alone is often a token. Elsewhere it may be a container, as in Azure.
    r"(https?://)[^/\s]*@",
    # Each service has its own name for a signature, so none of the query is shown.
    r"""(https?://[^?\n]*)\?\S*[^\s:;,'")]""",
    # Elsewhere a question mark is more often a wildcard, or a part of a file's name.
    r"""(://[^?\n]*)\?\S*?(?:sig|token|key|secret|passw)\w*=\S*[^\s:;,'")]""",
)
_CONTROLS = {
    code: ascii(chr(code))[1:-1]
    for code in (*range(0x20), *range(0x7F, 0xA0))
    if chr(code) not in "\t\n"
}


def without_secrets(text: str) -> str:
    """Leave the password and the query out of every URL in a text."""
    for secret in _SECRETS if "://" in text else ():
        text = re.sub(secret, r"\1", text, flags=re.IGNORECASE)
    return text


def without_controls(text: str) -> str:
    """Spell out the control characters, except for tabs and line feeds."""
    return text.translate(_CONTROLS)


def on_one_line(text: str) -> str:
    return without_controls(text).replace("\t", "\\t").replace("\n", "\\n")


def presentable(message: str) -> str:
    """Make a message fit for a terminal or a log."""
    return without_controls(without_secrets(message))


def shown(value: object) -> str:
    """Quote a user's value for a message: short, and with control characters spelt out."""
    text = str(value)
    return f'"{repr(text[:40])[1:-1]}{"..." if len(text) > 40 else ""}"'


def amount(value: float, spread: float) -> str:
    """Show a number to a thousandth or so of the spread of its kind, or if that is 0, in full."""
    return f"{round(value, 3 - math.floor(math.log10(abs(spread)))) if spread else value:.15g}"


def from_to(low: float, high: float) -> str:
    return f"from {amount(low, high - low)} to {amount(high, high - low)}"


def some_of(names: Sequence[object], count: int = 8, spell: Callable[[Any], str] = str) -> str:
    """List the first few names for a message, and count the rest."""
    more = f" and {len(names) - count:,} more" if len(names) > count else ""
    return ", ".join(map(spell, names[:count])) + more


def listed(values: Sequence[object], most: int = 12) -> str:
    """Do the same for values, which are quoted."""
    return some_of(values, most, shown)
