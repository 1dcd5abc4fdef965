"""Writing the results into the benchmarks page, and drawing its chart."""

import os
import platform
from pathlib import Path

import cpuinfo
from matplotlib.figure import Figure

from benchmarks.harness.cache import CACHE, ROOT, SOURCE
from benchmarks.harness.results import Row, by_section, merge, rounded, table

PAGE = ROOT / "docs" / "benchmarks.md"
START, END = "<!-- written by make bench -->", "<!-- end of results -->"


def describe_machine() -> str:
    processor = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {system}"


def publish(new: list[Row], to_docs: bool) -> Path:
    """Merge the rows, then write the page and its chart, to the docs or else to the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    rows = merge((ROOT / "benchmarks" if to_docs else CACHE) / "results.json", new)
    page = PAGE if to_docs else CACHE / PAGE.name
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    parts = [before + START, _results(rows), END + rest.partition(END)[2]]
    page.write_text("\n\n".join(parts), encoding="utf-8")
    _chart(rows).savefig(page.with_suffix(".png"), dpi=110)
    return page


def _results(rows: list[Row]) -> str:
    machines = "; ".join(sorted({row.machine for row in rows}))
    targets, missed = sum(row.target is not None for row in rows), sum(row.missed for row in rows)
    parts = [
        f"Measured on: {machines}. Data: {SOURCE}. Targets met: {targets - missed} of {targets}.",
        "![Each row's ratio beside its target](benchmarks.png)",
    ]
    parts += [f"### {name}\n\n{table(members)}" for name, members in by_section(rows).items()]
    return "\n\n".join(parts)


def _chart(rows: list[Row]) -> Figure:
    sections = by_section(rows)
    figure = Figure(figsize=(10, 1 + 0.2 * len(rows) + 0.4 * len(sections)), layout="constrained")
    heights = [len(members) + 0.4 for members in sections.values()]
    panels = figure.subplots(len(sections), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for axes, (name, members) in zip(panels, sections.items(), strict=True):
        _bars(axes, members)
        axes.set_title(name, loc="left", fontsize=10, fontweight="bold")
    ratios = [1.0, *(row.ratio for row in rows), *(row.target for row in rows if row.target)]
    panels[-1].set_xlim(min(ratios) / 1.5, max(ratios) * 2)
    panels[-1].xaxis.set_major_formatter("{x:g}")
    panels[-1].set_xlabel("ratio (above 1, lrcore is ahead); tick: target; orange: missed")
    return figure


def _bars(axes, rows: list[Row]) -> None:
    axes.set_xscale("log")
    axes.axvline(1, color="grey", linewidth=0.8)
    for place, row in enumerate(rows):
        colour = "silver" if row.target is None else "tab:orange" if row.missed else "tab:blue"
        axes.barh(place, row.ratio - 1, left=1, height=0.7, color=colour)
        if row.target:
            axes.plot(row.target, place, "k|", markersize=11)
        end = max(1, row.ratio, row.target or 0)
        axes.text(end * 1.06, place, rounded(row.ratio), va="center", fontsize=8)
    axes.set_yticks(range(len(rows)), [row.work for row in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.spines[["top", "right"]].set_visible(False)
