"""What a model remembers of its training, for `info` and to show drift."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

__all__ = ["LONGEST_RECORD", "TrainingRecord", "has_room"]

_SMALLEST_MODEL = 4000
_FIGURES = ("accuracy", "precision", "recall", "f1", "micro_f1", "answered", "rmse", "mae", "r2")


class TrainingRecord(NamedTuple):
    lrcore: str
    """The version that trained it."""
    rows: int
    held_out: Mapping[str, float]
    """The number of `rows` that were scored by a fit which had not seen them, and their figures."""
    unknown_words: float | None
    """The share of a held-out row's different words that the model lacks, if it reads texts."""

    @classmethod
    def of(
        cls, version: str, rows: int, figures: Mapping[str, Any], unknown_words: float | None
    ) -> "TrainingRecord":
        """Keep the main figures, to four digits."""
        kept = {
            n: _rounded(figures[n]) for n in _FIGURES if math.isfinite(figures.get(n, math.nan))
        }
        held_out = {"rows": figures["rows"], **kept} if kept else {}
        return cls(version, rows, held_out, unknown_words and _rounded(unknown_words))

    @classmethod
    def of_json(cls, stored: Mapping[str, Any]) -> "TrainingRecord":
        """Malformed values raise KeyError, TypeError or ValueError."""
        version, rows, held_out, unknown = (stored[name] for name in cls._fields)
        if not all(map(math.isfinite, [rows, *dict(held_out).values(), unknown or 0])):
            raise ValueError("a figure of its training is not a number")
        return cls(str(version), rows, dict(held_out), unknown)


def has_room(max_size: int | str | None) -> bool:
    """Say whether a model of this size keeps a record. A tiny one needs its bytes for weights."""
    return max_size is None or int(max_size) >= _SMALLEST_MODEL


def _rounded(figure: float) -> float:
    return float(f"{figure:.4g}")


LONGEST_RECORD = TrainingRecord.of(
    "10.10.10", 10**9, {"rows": 10**9, **dict.fromkeys(_FIGURES[:6], 1.234e-4)}, 1.234e-4
)
