"""The report of a run of `curate` or `filter`. It has no script, and needs no plotting library."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from string import Template
from typing import Any

from lrcore.evaluate.report.markup import Markup, asset, card, join, name_tag, section, table, tag
from lrcore.score.filtering.counts import Example
from lrcore.score.filtering.rules import Bound, Match, Step
from lrcore.score.filtering.summary import Outcome

__all__ = ["curation_page"]

_GROUPS, _BAD_SHARDS = 100, 10


def curation_page(outcome: Outcome, summary: Mapping[str, Any]) -> str:
    """Build the page from a run's outcome and the content of its summary.json."""
    rows, kept, skipped = (summary[name] for name in ("rows", "kept", "skipped"))
    headlines = (
        card(
            "Rows",
            f"{rows:,}",
            f"in {len(summary['shards']):,} shard{'s' * (len(summary['shards']) > 1)}",
        ),
        card("Kept", f"{kept:,}", f"{kept / (rows or 1):.1%} of the rows"),
        card("Removed", f"{rows - kept - skipped:,}", "by the rules"),
        card("Skipped", f"{skipped:,}", "as bad rows"),
    )
    sections = (
        _rules(summary),
        _scores(outcome, summary),
        _groups(summary),
        _lengths(summary),
        _examples(outcome),
        _bad_rows(summary),
    )
    page = Template(asset("curation.html"))
    return page.substitute(
        style=asset("report.css"), headlines=join(headlines), sections=join(sections, "\n")
    )


def _share(part: int, whole: int, side: str = "right") -> Markup:
    share = part / (whole or 1)
    fill = tag(f"i.{side}", style=f"width:{share:.1%}")
    return tag("div.bar.share", tag("span", fill), tag("data", f"{share:.1%}"))


def _rules(summary: Mapping[str, Any]) -> Markup:
    rows = [
        [tag("bdi", rule), f"{rows:,}", f"{removed:,}", _share(removed, rows, "wrong")]
        for rule, rows, removed in (own.values() for own in summary["rules"])
    ]
    lead = "The rules are tried in this order. A row counts against the first that it fails."
    if not rows:
        return section("rules", "Rules", "There is no rule, so every good row is kept.", Markup())
    header = ["Rule", "Rows that reached it", "Removed", "Share removed"]
    return section("rules", "Rules", lead, tag("div.named", table(header, rows)))


def _scores(outcome: Outcome, summary: Mapping[str, Any]) -> Markup:
    steps, figures = outcome.selection.steps, []
    for name, histogram in summary["histograms"].items():
        own = [step for step in steps if step.field == name and not isinstance(step, Match)]
        if not any(isinstance(step, Bound) and step.is_date for step in own):
            cuts = (step.limit if isinstance(step, Bound) else outcome.cut() for step in own)
            figures.append(
                _histogram(name, **histogram, cuts=[at for at in cuts if at is not None])
            )
    lead = (
        "Each score covers the rows that earlier models' rules had not removed. A dashed line is a "
        "cut. Heights follow the square root of the rows, so that rare scores show."
    )
    return section("scores", "Scores", lead, tag("div.lists", *figures)) if figures else Markup()


def _histogram(name: str, edges: list[float], rows: list[int], cuts: list[float]) -> Markup:
    most = max(rows) or 1
    columns = (
        tag(
            "i",
            style=f"height:{(count / most) ** 0.5:.1%}",
            title=f"{low:g} to {high:g}: {count:,}",
        )
        for low, high, count in zip(edges, edges[1:], rows, strict=False)
    )
    lines = (tag("b.rule", style=f"left:{_across(edges, at):.2%}", title=f"{at:g}") for at in cuts)
    ticks = (tag("small", f"{edge:g}") for edge in (edges[0], edges[len(rows) // 2], edges[-1]))
    heading = tag("h3", name_tag(name), " ", tag("small", f"{sum(rows):,} rows"))
    return tag(
        "figure", heading, tag("div.histogram.right", *columns, *lines), tag("div.ticks", *ticks)
    )


def _across(edges: list[float], value: float) -> float:
    """Return how far along a histogram, whose bins are drawn alike, a value lies."""
    at = min(max(bisect_right(edges, value) - 1, 0), len(edges) - 2)
    within = (value - edges[at]) / (edges[at + 1] - edges[at])
    return (at + min(max(within, 0), 1)) / (len(edges) - 1)


def _groups(summary: Mapping[str, Any]) -> Markup:
    groups = list(summary["groups"].items())
    if not groups:
        return Markup()
    has_cuts = any(own["cut"] is not None for _, own in groups)
    rows = [
        [
            name_tag(name or "(none)"),
            *(f"{own[key]:,}" for key in ("rows", "ranked", "kept")),
            _share(own["kept"], own["rows"]),
            *(["" if own["cut"] is None else f"{own['cut']:.4g}"] if has_cuts else []),
        ]
        for name, own in groups[:_GROUPS]
    ]
    header = [summary["grouped_by"], "Rows", "Met the rules", "Kept", "Share kept"]
    lead = "A group is the rows that have one value of a field. The largest come first."
    if left_out := summary["rows"] - summary["skipped"] - sum(own["rows"] for _, own in groups):
        lead += (
            f" Left out are {left_out:,} rows, which rules removed before they had this field. To "
            "count them, give its model first, and leave rules on stored fields to a second run."
        )
    if groups[_GROUPS:]:
        lead += f" summary.json also has the other {len(groups) - _GROUPS:,}."
    return section("groups", "Kept by group", lead, table(header + ["Cut"] * has_cuts, rows))


def _lengths(summary: Mapping[str, Any]) -> Markup:
    rows = [
        [
            f"{band['min_bytes']:,} to {band['max_bytes']:,}"
            if band["max_bytes"] > 1
            else str(band["max_bytes"]),
            f"{band['rows']:,}",
            f"{band['kept']:,}",
            _share(band["kept"], band["rows"]),
        ]
        for band in summary["by_length"]
    ]
    lead = (
        "A long text has more evidence, so its scores move toward the ends. If the share climbs "
        "with the length, a high cut is choosing long texts."
    )
    return section(
        "lengths",
        "Kept by length",
        lead,
        table(["Bytes of text", "Rows", "Kept", "Share kept"], rows),
    )


def _examples(outcome: Outcome) -> Markup:
    parts: list[str] = []
    for step, counts in zip(outcome.selection.steps, outcome.whole.steps, strict=True):
        sides = ("Passed", "right", counts.passing), ("Removed", "wrong", counts.failing)
        columns = (tag("div", *_side(step, *own)) for own in sides)
        parts += [tag("h3.step", tag("bdi", step.text)), tag("div.lists", *columns)]
    lead = (
        "These are the starts of the rows that are nearest to each cut, or under = and != the "
        "first ones. If you would keep both sides, or neither, move the cut."
    )
    return section("examples", "Each side of the cuts", lead, join(parts)) if parts else Markup()


def _side(step: Step, title: str, side: str, examples: Sequence[Example]) -> Iterator[Markup]:
    if not examples:
        yield tag("p", f"{title}: no row.")
    for _, shard, line, value, text in examples:
        facts = tag(
            "small",
            tag("bdi", f"{step.field}: {value or '(none)'}"),
            ", ",
            tag("bdi", f"{shard}:{line}"),
        )
        heading = tag("h3", tag(f"span.tag.{side}", title), facts)
        yield tag("article", tag("div", heading, tag("blockquote", text, dir="auto")))


def _bad_rows(summary: Mapping[str, Any]) -> Markup:
    faults = [
        own[key]
        for own in summary["shards"].values()
        for key in ("first_fault", "damage")
        if key in own
    ]
    lead = "Here is the first bad row of some shards. summary.json has that of each."
    notes = join(tag("p.note", fault) for fault in faults[:_BAD_SHARDS])
    return section("bad", "Bad rows", lead, notes) if faults else Markup()
