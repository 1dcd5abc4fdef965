"""A measured row, its table, and the file that keeps the latest of each."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

SECTIONS = (
    "fastText's models",
    "Curating",
    "Filtering",
    "Scoring",
    "Small models",
    "In other tools",
    "Default recipe",
    "Large corpora",
    "Many classes",
    "Training",
)
"""The order of the tables. Any other section follows these."""

Unit = Literal["s", "s/MB", "bytes", "wrong", "nats", "rmse"]
"""The last three are a share of rows that were got wrong, a log loss, and an error's size."""


@dataclass(frozen=True)
class Row:
    """One comparison. In every unit less is better, so a ratio above 1 is a win for lrcore."""

    section: str
    work: str
    ours: float
    against: str
    theirs: float
    target: float | None
    unit: Unit
    machine: str

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target

    def cells(self) -> list[str]:
        ours, theirs = (_with_unit(value, self.unit) for value in (self.ours, self.theirs))
        target = "" if self.target is None else f"{self.target:g}" + ", missed" * self.missed
        return [self.work, ours, self.against, theirs, rounded(self.ratio), target]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def _with_unit(value: float, unit: Unit) -> str:
    if unit == "s/MB":
        return f"{rounded(1 / value)} MB/s"
    if unit == "wrong":
        return f"{value:.2%} wrong"
    if unit in ("nats", "rmse"):
        return f"{value:.4f}"
    if unit == "bytes":
        return f"{rounded(value / 1e6)} MB"
    for name, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size:
            return f"{rounded(value / size)} {name}"
    return f"{rounded(value / 1e-9)} ns"


def table(rows: Iterable[Row]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    lines = [["work", "lrcore", "against", "its figure", "ratio", "target"]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in lines)


def by_section(rows: Iterable[Row]) -> dict[str, list[Row]]:
    sections: dict[str, list[Row]] = {name: [] for name in SECTIONS}
    for row in rows:
        sections.setdefault(row.section, []).append(row)
    return {name: members for name, members in sections.items() if members}


def merge(path: Path, new: Iterable[Row]) -> list[Row]:
    """Put `new` in the results file, in place of any earlier rows for the same work."""
    old = [Row(**fields) for fields in json.loads(path.read_bytes())] if path.exists() else []
    rows = list({(row.section, row.work): row for row in (*old, *new)}.values())
    lines = ",\n".join(json.dumps(asdict(row)) for row in rows)
    path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
    return rows
