"""Runs of the corpus engine with their summary and report, and `filter`, the run of one model."""

import json
from collections.abc import Callable
from typing import Any

from lrcore.core.types import PathLike
from lrcore.evaluate.report.curation import curation_page
from lrcore.formats.choose import Paths
from lrcore.score.filtering.options import OneModel
from lrcore.score.filtering.run import FilterSummary, RunnerFor, run_corpus
from lrcore.score.filtering.selection import Selection
from lrcore.score.filtering.summary import Outcome
from lrcore.score.scorer import Scorer

__all__ = ["filter_on", "run_and_report"]

_OF_THE_RULE = (
    "classes",
    "min_probability",
    "max_probability",
    "top",
    "score_field",
    "min_score",
    "max_score",
)


def filter_on(
    runner_for: RunnerFor, scorer: Scorer, sources: Paths, out: PathLike, **options: Any
) -> FilterSummary:
    """Do what a model's `filter` describes, on threads or on a cluster."""
    rule = OneModel.of(scorer, **{name: options.pop(name, None) for name in _OF_THE_RULE})
    return run_and_report(rule.selection(), rule.summary, runner_for, sources, out, **options)


def run_and_report(
    selection: Selection,
    summary: Callable[[Outcome], dict[str, Any]],
    runner_for: RunnerFor,
    sources: Paths,
    out: PathLike,
    **options: Any,
) -> FilterSummary:
    def results(outcome: Outcome) -> dict[str, str]:
        found = summary(outcome)
        # The summary comes last, since a program may wait for it.
        page = curation_page(outcome, found)
        return {"report.html": page, "summary.json": f"{json.dumps(found, indent=1)}\n"}

    return run_corpus(selection, runner_for, results, sources, out, **options)
