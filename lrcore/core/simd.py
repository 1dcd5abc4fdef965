"""The choice of vector code, made once at import. LRCORE_SIMD forces a target."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from lrcore._cpu import runs
from lrcore.core.errors import UsageError

__all__ = ["TARGET", "available", "kernels", "load", "text_loops"]


def available() -> list[str]:
    """Return the targets that were built and that this CPU can run, the widest last."""
    return [
        target
        for target, supported in runs().items()
        if target == "scalar" or (supported and find_spec(f"lrcore._math_{target}"))
    ]


def _choose() -> str:
    targets = available()
    target = os.environ.get("LRCORE_SIMD") or targets[-1]
    if target not in targets:
        raise UsageError(f"LRCORE_SIMD is {target!r}, but this machine runs {', '.join(targets)}")
    return target


TARGET = _choose()


def load(family: str, target: str = TARGET) -> ModuleType:
    """Import the "math", "dual" or "softmax" kernels for a target."""
    return import_module(f"lrcore._{family}_{target}")


def text_loops(target: str = TARGET) -> object:
    """Return what `_text.use_loops` takes. That module has the scalar loops itself."""
    return None if target == "scalar" else load("scan", target).loops


if TYPE_CHECKING:
    from lrcore import _math_scalar as kernels
else:
    kernels = load("math")
