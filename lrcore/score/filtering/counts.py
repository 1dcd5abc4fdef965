"""What became of some rows. The counts of a corpus are those of its shards, added up."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.types import Floats, Mask
from lrcore.score.filtering.rules import Bound, Match, Step
from lrcore.score.filtering.selection import Groups, Judged, Selection
from lrcore.score.filtering.top import RANK, Chooser

__all__ = ["EDGES", "ZERO", "Counts", "Example", "Spread"]

# A text's band is the number of binary digits in its length: 0, 1, 2 to 3, 4 to 7, and so on.
_BANDS = 33
_EXAMPLES, _EXAMPLE_BYTES = 3, 240
_FAR = 1e300  # from a cut that is infinite

_SIZES = [digits * 10**power / 10 for power in range(15) for digits in range(10, 100)]
_UPPER = [*(step / 100 for step in range(1, 100)), *_SIZES]
EDGES = np.array([*(-edge for edge in reversed(_UPPER)), 0, *_UPPER])
"""Those of every histogram: hundredths from -1 to 1, and further out two leading digits."""
ZERO = len(_UPPER)
"""The bin that starts at 0."""
# The outer bins take all that lies beyond them, and a probability of 1 is in the last hundredth.
_BOUNDS = np.array([-np.inf, *np.where(EDGES == 1, np.nextafter(1, 2), EDGES)[1:-1], np.inf])


class Example(NamedTuple):
    """The start of a row. Those that are nearest to a cut come first."""

    distance: float
    shard: str
    line: int
    value: str
    text: str


@dataclass
class StepCounts:
    removed: int = 0
    passing: list[Example] = field(default_factory=list)
    failing: list[Example] = field(default_factory=list)


@dataclass
class Spread:
    """How the numbers of a field are spread."""

    lowest: float = math.inf
    highest: float = -math.inf
    bins: Counter[int] = field(default_factory=Counter)

    def add(self, numbers: Floats, low: float, high: float) -> None:
        """The bins' 0 and 1 stand for `low` and `high`."""
        if len(ordered := np.sort(numbers)):
            counts = np.diff(((ordered - low) / (high - low or 1)).searchsorted(_BOUNDS))
            places = np.flatnonzero(counts)
            self.bins.update(dict(zip(places.tolist(), counts[places].tolist(), strict=True)))
            self.lowest = min(self.lowest, float(ordered[0]))
            self.highest = max(self.highest, float(ordered[-1]))


class GroupCounts(NamedTuple):
    name: str
    rows: int = 0
    ranked: int = 0
    """Those that meet the rules, and so are what `--top` takes its share of."""
    kept: int = 0


@dataclass
class Counts:
    skipped: int = 0
    """The bad rows. The unreadable rest of a damaged file counts as one."""
    first_fault: str | None = None
    damage: str | None = None
    bands: Floats = field(default_factory=lambda: np.zeros((3, _BANDS)))
    """For each band of length: its rows, those kept, and the sum of a lone model's scores."""
    steps: list[StepCounts] = field(default_factory=list)
    spreads: list[Spread] = field(default_factory=list)
    """For each of the selection's `number_fields`."""
    groups: dict[str, GroupCounts] = field(default_factory=dict)

    @classmethod
    def of(cls, selection: Selection) -> "Counts":
        steps = [StepCounts() for _ in selection.steps]
        return cls(steps=steps, spreads=[Spread() for _ in selection.number_fields])

    @property
    def rows(self) -> int:
        return int(self.bands[0].sum()) + self.skipped

    @property
    def kept(self) -> int:
        return int(self.bands[1].sum())

    def add(self, selection: Selection, shard: str, judged: Judged, chooser: Chooser) -> Mask:
        """Take a batch through the steps, and return the rows that are kept."""
        fields, good, kept = judged.fields, judged.good, judged.good
        ranked = None
        for step, counts in zip(selection.steps, self.steps, strict=True):
            if isinstance(step, Match):
                passes, gaps = judged.passes[step], np.zeros(len(good))
            elif isinstance(step, Bound):
                passes, gaps = judged.passes[step], fields.numbers(step.field) - step.limit
            else:
                (passes, least), ranked = chooser(fields.answers), kept
                with np.errstate(invalid="ignore"):  # both may be infinite
                    gaps = fields.answers[RANK] - least
            distances, failing, kept = np.fmin(abs(gaps), _FAR), kept & ~passes, kept & passes
            counts.removed += int(failing.sum())
            for examples, side in ((counts.passing, kept), (counts.failing, failing)):
                _add_examples(examples, shard, judged, step, side, distances)
        for name, spread in zip(selection.number_fields, self.spreads, strict=True):
            spread.add(fields.numbers(name)[good & judged.reached[name]], *selection.ends(name))
        if judged.groups and selection.group_field:
            grouped = good & judged.reached[selection.group_field]
            self._add_groups(judged.groups, grouped, kept if ranked is None else ranked, kept)
        bands = np.frexp(fields.batch.cells.text_sizes[good])[1].astype(np.intp)
        self.bands[:2] += [np.bincount(bands, weights, _BANDS) for weights in (None, kept[good])]
        if len(selection.models) == 1 and not selection.stored_fields:
            scores = fields.numbers(selection.models[0].score_field)
            self.bands[2] += np.bincount(bands, scores[good], _BANDS)
        return kept

    def _add_groups(self, groups: Groups, *marks: Mask) -> None:
        names, keys, codes = groups
        counts = np.array([np.bincount(codes[own], minlength=len(names)) for own in marks])
        for code in np.flatnonzero(counts[0]).tolist():
            self._add_group(keys[code], GroupCounts(names[code], *counts[:, code].tolist()))

    def _add_group(self, key: str, new: GroupCounts) -> None:
        name, *old = self.groups.get(key) or GroupCounts(new.name)
        self.groups[key] = GroupCounts(
            min(name, new.name), *map(sum, zip(old, new[1:], strict=True))
        )

    def merge(self, other: "Counts") -> None:
        """Add in all that `other` counts."""
        self.skipped += other.skipped
        self.bands += other.bands
        for own, its in zip(self.steps, other.steps, strict=False):
            own.removed += its.removed
            own.passing = _nearest([*own.passing, *its.passing])
            own.failing = _nearest([*own.failing, *its.failing])
        for spread, more in zip(self.spreads, other.spreads, strict=True):
            spread.lowest = min(spread.lowest, more.lowest)
            spread.highest = max(spread.highest, more.highest)
            spread.bins.update(more.bins)
        for key, counts in other.groups.items():
            self._add_group(key, counts)

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "bands": self.bands.tolist(),
            "steps": [[own.removed, own.passing, own.failing] for own in self.steps],
            "spreads": [
                [own.lowest, own.highest, sorted(own.bins.items())] for own in self.spreads
            ],
            "groups": dict(sorted(self.groups.items())),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Counts":
        counts = cls(
            saved["skipped"], saved["first_fault"], saved["damage"], np.array(saved["bands"])
        )
        if "histogram" in saved:  # lrcore 0.1.0 had one score, and no count for each step
            bins = Counter({ZERO + at: int(rows) for at, rows in enumerate(saved["histogram"])})
            counts.spreads = [Spread(saved["lowest"], saved["highest"], bins)]
            counts.steps = [StepCounts(counts.rows - counts.skipped - counts.kept)]
            return counts
        for removed, *sides in saved["steps"]:
            counts.steps.append(StepCounts(removed, *([Example(*e) for e in own] for own in sides)))
        counts.spreads = [
            Spread(low, high, Counter(dict(bins))) for low, high, bins in saved["spreads"]
        ]
        counts.groups = {key: GroupCounts(*own) for key, own in saved["groups"].items()}
        return counts


def _add_examples(
    examples: list[Example], shard: str, judged: Judged, step: Step, side: Mask, distances: Floats
) -> None:
    """Put in the rows on one side of a cut that are nearer to it than the examples so far."""
    farthest = examples[-1].distance if len(examples) == _EXAMPLES else math.inf
    if not len(rows := np.flatnonzero(side & (distances < farthest))):
        return
    rows, fields = rows[np.argsort(distances[rows], kind="stable")[:_EXAMPLES]], judged.fields
    data, starts, ends = fields.batch.cells.take(rows).lines()
    for at, row in enumerate(rows.tolist()):
        value = fields.shown(step.field, row)
        if judged.groups and getattr(step, "per", None):
            value += f" in {judged.groups.names[judged.groups.codes[row]][:_EXAMPLE_BYTES]}"
        text = memoryview(data)[starts[at] : ends[at]]
        start = str(text[:_EXAMPLE_BYTES], "utf-8", "ignore") + "…" * (len(text) > _EXAMPLE_BYTES)
        line = int(fields.batch.lines[row])
        examples.append(Example(float(distances[row]), shard, line, value[:_EXAMPLE_BYTES], start))
    examples[:] = _nearest(examples)


def _nearest(examples: Iterable[Example]) -> list[Example]:
    return sorted(examples)[:_EXAMPLES]
