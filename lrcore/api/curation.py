"""`curate`: several models and rules over a corpus, in one pass."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

from lrcore.api.base import Estimator, state_of
from lrcore.api.estimator import load
from lrcore.api.filtering import run_and_report
from lrcore.core.errors import UsageError
from lrcore.core.threads import thread_count
from lrcore.core.types import Label, PathLike
from lrcore.formats.base import Columns
from lrcore.formats.choose import Paths
from lrcore.score.filtering.options import curation
from lrcore.score.filtering.run import FilterSummary, RunnerFor, on_threads
from lrcore.score.filtering.summary import summary_of

__all__ = ["curate", "curate_on"]


def curate(
    sources: Paths,
    out: PathLike,
    *,
    models: Mapping[str, Estimator | PathLike] | None = None,
    classes: Mapping[str, Label | Iterable[Label]] | None = None,
    where: str | Iterable[str] | None = None,
    top: float | str | None = None,
    by: str | None = None,
    per: str | None = None,
    rejected: PathLike | None = None,
    part: str | tuple[int, int] | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    on_error: Literal["stop", "skip"] = "stop",
    overwrite: bool = False,
    threads: int | None = None,
) -> FilterSummary:
    """Run models over files, folders, globs or URLs, and copy the chosen rows to the folder `out`.

    Each file gives one with the same name and format. Files that an earlier call finished are not
    read again. The result has the counts `rows`, `kept` and `skipped`.

    Args:
        models: Models, or their files, by the name of the field that each adds. That field is the
            predicted number, the probability of the positive class, or else the label, with
            `NAME_score` beside it.
        classes: By a model's name, the classes whose probability its field is instead.
        where: Rules that a kept row must meet, such as "lang=de,nl" or "toxic<0.2".
        top: Of the rows that meet the rules, keep this share, such as 0.1 or "10%".
        by: The field that ranks the rows for `top`.
        per: A field. `top` then takes its share of the rows that have each value there.
        rejected: A folder for the rows that are not kept.
        part: Do only one of so many fixed parts of the files, as in "3/64".
    """
    options = {name: own for name, own in locals().items() if name != "threads"}
    return curate_on(partial(on_threads, thread_count(threads)), **options)


def curate_on(
    runner_for: RunnerFor,
    sources: Paths,
    out: PathLike,
    *,
    models: Mapping[str, Estimator | PathLike] | None = None,
    classes: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    top: float | str | None = None,
    by: str | None = None,
    per: str | None = None,
    **options: Any,
) -> FilterSummary:
    """Do what `curate` describes, on threads or on a cluster."""
    for name, given, example in (("models", models, "lid.176.ftz"), ("classes", classes, "de,nl")):
        if not isinstance(given, Mapping | None):
            raise UsageError(f'{name} takes a dict by name, such as {{"lang": "{example}"}}')
    scorers = {name: state_of(_opened(name, own)).scorer for name, own in (models or {}).items()}
    rules = [where] if isinstance(where, str) else where or ()
    selection = curation(scorers, classes or {}, rules, top, by, per)
    return run_and_report(selection, summary_of, runner_for, sources, out, **options)


def _opened(name: str, model: object) -> Estimator:
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if not isinstance(model, Estimator):
        raise UsageError(f"the model {name} must be a path, or a model such as lrcore.load returns")
    return model
