"""Work that is done on first use, safely under threads and `fork`."""

import functools
import os
from threading import RLock
from typing import TYPE_CHECKING, Any

__all__ = ["NO_FORK", "cached_property"]

NO_FORK = RLock()
"""A fork waits while this is held. A child that inherits half of an import would hang on it."""

# A lock for each value that is being worked out. A forked child lacks the threads that hold them,
# so it drops the locks and does the work itself.
_at_work: dict[tuple[int, str], RLock] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_at_work.clear)
    os.register_at_fork(
        before=NO_FORK.acquire, after_in_parent=NO_FORK.release, after_in_child=NO_FORK.release
    )

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """One thread works the value out, while the others that ask for it wait.

        Before Python 3.12, the standard one has a lock for the whole class, which a child can
        inherit for good. Since then it has none, so each thread would build its own large table.
        """

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            known, key = vars(instance), (id(instance), self.attrname)
            with _at_work.setdefault(key, RLock()):
                try:
                    if self.attrname not in known:
                        known[self.attrname] = self.func(instance)
                    return known[self.attrname]
                finally:
                    _at_work.pop(key, None)
