"""summary.json, which docs/filtering.md describes, and what is said of a run as it ends."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lrcore.core.cached import cached_property
from lrcore.core.notes import note
from lrcore.score.filtering.counts import EDGES, ZERO, Counts, Spread
from lrcore.score.filtering.selection import Selection, group_number
from lrcore.score.filtering.top import Cuts

__all__ = ["Outcome", "summary_of"]

_ENOUGH_ROWS = 10  # for it to be odd that all fare alike


@dataclass(frozen=True)
class Outcome:
    """What became of some shards."""

    selection: Selection
    shards: Mapping[str, Counts]
    cuts: Cuts

    @cached_property
    def whole(self) -> Counts:
        counts = Counts.of(self.selection)
        for name in sorted(self.shards):
            counts.merge(self.shards[name])
        return counts

    @property
    def reached(self) -> list[int]:
        """How many rows came to each step."""
        later = [step.removed for step in self.whole.steps]
        return [self.whole.kept + sum(later[place:]) for place in range(len(later))]

    def cut(self, group: int = 0) -> float | None:
        """Return the least value that `--top` allows in a group, if it allows any."""
        top, cut = self.selection.top, self.cuts.get(group)
        value = top.value_at(cut.rank) if top and cut and cut.tied_share else math.nan
        return value if math.isfinite(value) else None

    def tell_of_trouble(self) -> None:
        selection, shards = self.selection, self.shards.values()
        for model, spread in zip(selection.models, self.whole.spreads, strict=False):
            if spread.lowest == spread.highest and spread.bins.total() >= _ENOUGH_ROWS:
                note(f"every row has the same {model.score_field}, {spread.lowest:g}", True)
        for step, counts, rows in zip(selection.steps, self.whole.steps, self.reached, strict=True):
            if step.field in selection.stored_fields and counts.removed == rows >= _ENOUGH_ROWS:
                seen = f"; one has {step.field}={counts.failing[0].value}"
                note(f"no row meets {step.text}{seen}", is_warning=True)
        small = [own.ranked for own in self.whole.groups.values() if own.ranked and not own.kept]
        if small and selection.top and selection.top.per:
            note(f"groups too small for --top to keep a row: {len(small):,}; rows: {sum(small):,}")
        if fault := next((counts.first_fault for counts in shards if counts.first_fault), None):
            note(f"first skipped row: {fault}")
        if damaged := [counts.damage for counts in shards if counts.damage]:
            are = "shards are" if damaged[2:] else "shard is"
            others = f" ({len(damaged) - 1:,} more {are} damaged)" if damaged[1:] else ""
            note(f"skipped the rest of {damaged[0]}{others}", is_warning=True)


def summary_of(outcome: Outcome) -> dict[str, Any]:
    selection, whole, top = outcome.selection, outcome.whole, outcome.selection.top
    steps = zip(selection.steps, outcome.reached, whole.steps, strict=True)
    spreads = zip(selection.number_fields, whole.spreads, strict=True)
    largest = sorted(whole.groups.items(), key=lambda item: (-item[1].rows, item[0]))
    return {
        **_totals(whole),
        "rules": [{"rule": s.text, "rows": rows, "removed": own.removed} for s, rows, own in steps],
        "top": top and top.share,
        "cut": outcome.cut(),
        "grouped_by": selection.group_field,
        "groups": {
            name: {
                "rows": rows,
                "ranked": ranked,
                "kept": kept,
                "cut": outcome.cut(group_number(key)),
            }
            for key, (name, rows, ranked, kept) in largest
        },
        "by_length": [
            {
                "min_bytes": (1 << band) // 2,
                "max_bytes": (1 << band) - 1,
                "rows": int(rows),
                "kept": int(kept),
                "kept_share": kept / rows,
            }
            for band, (rows, kept, _) in enumerate(whole.bands.T.tolist())
            if rows
        ],
        "histograms": {name: _histogram(own, *selection.ends(name)) for name, own in spreads},
        "shards": {name: _totals(outcome.shards[name]) for name in sorted(outcome.shards)},
    }


def _histogram(spread: Spread, low: float, high: float) -> dict[str, list[Any]]:
    """Give the bins from the lowest number to the highest. A score has all of its hundred."""
    first, last = min(spread.bins, default=ZERO), max(spread.bins, default=ZERO)
    if first >= ZERO and last < ZERO + 100:
        first, last = ZERO, ZERO + 99
    rows = [spread.bins[place] for place in range(first, last + 1)]
    return {"edges": (low + (high - low or 1) * EDGES[first : last + 2]).tolist(), "rows": rows}


def _totals(counts: Counts) -> dict[str, Any]:
    totals = {"rows": counts.rows, "kept": counts.kept, "skipped": counts.skipped}
    faults = {"first_fault": counts.first_fault, "damage": counts.damage}
    return totals | {name: fault for name, fault in faults.items() if fault}
