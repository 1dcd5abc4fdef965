"""What became of a shard's rows, and the summary of a whole corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lrcore.core.types import Floats, Mask, Offsets

__all__ = ["ShardCounts", "summary"]

_BINS = 100
# A text's band is the number of binary digits in its length: 0, 1, 2 to 3, 4 to 7, and so on.
_BANDS = 33


@dataclass
class ShardCounts:
    skipped: int = 0
    """The bad rows. The unreadable rest of a damaged file counts as one."""
    first_fault: str | None = None
    damage: str | None = None
    lowest: float = 1.0
    highest: float = 0.0
    histogram: Floats = field(default_factory=lambda: np.zeros(_BINS))
    bands: Floats = field(default_factory=lambda: np.zeros((3, _BANDS)))
    """For each band of length: its rows, those kept, and the sum of their scores."""

    @property
    def rows(self) -> int:
        return int(self.bands[0].sum()) + self.skipped

    @property
    def kept(self) -> int:
        return int(self.bands[1].sum())

    def add(self, scores: Floats, lengths: Offsets, kept: Mask) -> None:
        self.lowest = float(scores.min(initial=self.lowest))
        self.highest = float(scores.max(initial=self.highest))
        bins = np.minimum((scores * _BINS).astype(np.intp), _BINS - 1)
        self.histogram += np.bincount(bins, minlength=_BINS)
        bands = np.frexp(lengths)[1].astype(np.intp)
        self.bands += [np.bincount(bands, weights, _BANDS) for weights in (None, kept, scores)]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "histogram": self.histogram.tolist(), "bands": self.bands.tolist()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "ShardCounts":
        arrays: dict[str, Any] = {name: np.array(saved[name]) for name in ("histogram", "bands")}
        return cls(**{**saved, **arrays})


def summary(shards: Mapping[str, ShardCounts], rule: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of summary.json, which docs/filtering.md describes."""
    whole = ShardCounts()
    for counts in shards.values():
        whole.skipped += counts.skipped
        whole.histogram += counts.histogram
        whole.bands += counts.bands
    return {
        **_totals(whole),
        **rule,
        "by_length": [
            {
                "min_bytes": (1 << band) // 2,
                "max_bytes": (1 << band) - 1,
                "rows": int(rows),
                "kept": int(kept),
                "kept_share": kept / rows,
                "mean_score": total / rows,
            }
            for band, (rows, kept, total) in enumerate(whole.bands.T.tolist())
            if rows
        ],
        "histogram": {
            "edges": [edge / _BINS for edge in range(_BINS + 1)],
            "rows": whole.histogram.astype(int).tolist(),
        },
        "shards": {name: _totals(counts) for name, counts in shards.items()},
    }


def _totals(counts: ShardCounts) -> dict[str, Any]:
    totals = {"rows": counts.rows, "kept": counts.kept, "skipped": counts.skipped}
    faults = {"first_fault": counts.first_fault, "damage": counts.damage}
    return totals | {name: fault for name, fault in faults.items() if fault}
