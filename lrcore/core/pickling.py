"""What the classes that users pickle have in common."""

from collections.abc import Callable
from typing import Any

__all__ = ["UPGRADES", "Pickled"]

UPGRADES: dict[str, Callable[[Any, dict[str, Any]], dict[str, Any]]] = {}
"""By a class's name, what turns an earlier release's attributes into today's."""


class Pickled:
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of format versions 1 and 2 hold attributes. `_old_pickles.py` knows those."""
        upgrade = UPGRADES.get(type(self).__name__)
        vars(self).update(upgrade(self, state) if upgrade else state)
