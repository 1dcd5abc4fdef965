"""A whole run of the filter: what is left to do, who does it, and the summary."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from lrcore.core.errors import UsageError
from lrcore.core.notes import Note, held_notes, note
from lrcore.core.pickling import pickled
from lrcore.core.progress import progress
from lrcore.core.threads import Workers
from lrcore.core.types import Offsets, PathLike
from lrcore.formats.base import Columns, Request
from lrcore.formats.choose import Inputs, Paths, path_list
from lrcore.formats.copying import NOT_COPIED
from lrcore.model.file import model_bytes
from lrcore.score.blocks import skips_faults
from lrcore.score.filtering.counts import ShardCounts, summary
from lrcore.score.filtering.folder import Folder, digest
from lrcore.score.filtering.layout import named_shards
from lrcore.score.filtering.rule import rule_of
from lrcore.score.filtering.shard import Filtering, Resources, Watcher
from lrcore.score.filtering.top import ROW_SCORE, Bins, TopCut, find_cut
from lrcore.score.scorer import Scorer
from lrcore.storage.inputs import reading
from lrcore.storage.output import output_folder
from lrcore.targets.names import class_names

__all__ = ["FilterSummary", "Runner", "ShardJob", "filter_corpus", "on_threads"]

ShardJob: TypeAlias = Callable[[Filtering, str, Resources], Any]
Runner: TypeAlias = Callable[[ShardJob, Sequence[str], Watcher], list[Any]]
"""Does a task for each of the named shards, and returns the results in order."""

_MOST_WARNINGS = 5


@pickled
class FilterSummary(NamedTuple):
    """The rows of the whole corpus, those that were kept, and those skipped for being bad."""

    rows: int
    kept: int
    skipped: int


def filter_corpus(
    scorer: Scorer,
    runner_for: Callable[[Filtering], Runner],
    sources: Paths,
    out: PathLike,
    *,
    classes: Any = None,
    min_probability: float | None = None,
    max_probability: float | None = None,
    top: float | str | None = None,
    rejected: PathLike | None = None,
    score_field: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    on_error: str = "stop",
    overwrite: bool = False,
) -> FilterSummary:
    """Do what `LogisticRegression.filter` describes."""
    skips = skips_faults(on_error)
    if format in NOT_COPIED:
        raise UsageError(NOT_COPIED[format])
    if score_field == "":
        raise UsageError("--score-field needs a name")
    if "-" in (out, rejected):
        raise UsageError("filter writes a folder of shards, and not to standard output")
    model = scorer.model
    rule = rule_of(model, classes, min_probability, max_probability, top)
    paths = path_list(sources)
    with reading([*paths, model.file]), ExitStack() as stack:
        outputs = [output_folder(path).absolute() for path in (out, rejected) if path is not None]
        shards, folders = named_shards(paths, outputs), tuple(map(Folder, outputs))
        inputs = Inputs(paths, [], [], format, encoding)
        plan = {
            "model": digest(model_bytes(model, deflate=False)),
            "rule": digest([asdict(rule), score_field]),
            "--format, --encoding or --text": digest([format, encoding, text]),
        }
        key = digest([plan["model"], rule.codes, format, encoding, text, ROW_SCORE.names])
        if rule.top is not None:  # the cut depends on every shard, finished or not
            plan["input"] = digest([(name, *shard[1:]) for name, shard in shards.items()])
            undated = digest([(name, *shard.undated) for name, shard in shards.items()])
            if (folders[0].read("plan.json") or {}).get("input") == undated:
                plan["input"] = undated
        request = Request(False, text, skip_faults=skips, trained_on=model.schema.names)
        job = Filtering(model, scorer, rule, inputs, request, score_field, shards, folders, key)
        for folder in folders:
            stack.enter_context(folder.locked())
        done = _take_over(job, plan, overwrite, stack)
        return _Run(_like_first_shard(job), runner_for).finish(done)


def _like_first_shard(job: Filtering) -> Filtering:
    """A shard may be too small to tell its text column by, so the first one's choice holds."""
    folder = job.folders[0]
    if (columns := folder.read("columns.json")) is None:
        folder.write("columns.json", columns := job.first_columns())
    return job.with_columns(columns)


def _take_over(
    job: Filtering, plan: dict[str, str], overwrite: bool, stack: ExitStack
) -> dict[str, ShardCounts]:
    """Return the finished shards. Nothing is written until every folder has been checked."""
    plans = [{**plan, "choice of kept or rejected rows": side} for side in ("kept", "rejected")]
    sides = [(own, plans[side], own.ours(job.shards)) for side, own in enumerate(job.folders)]
    found = [{} if overwrite else own.finished(its, job.shards, ours) for own, its, ours in sides]
    if overwrite and any(ours for _, _, ours in sides):
        job.with_columns(job.first_columns()).try_out()
    for (folder, its_plan, ours), finished in zip(sides, found, strict=True):
        stack.enter_context(folder.owned())
        if not finished:
            folder.reset(ours)
        folder.start(its_plan, job.shards)
    if overwrite:
        job.folders[0].clear("scores")
    return {name: counts for name, counts in found[0].items() if name in found[-1]}


class _Run:
    def __init__(self, job: Filtering, runner_for: Callable[[Filtering], Runner]):
        self._job = job
        self._runner = runner_for(job)
        self._said: set[Note] = set()

    def finish(self, done: dict[str, ShardCounts]) -> FilterSummary:
        job, rule = self._job, self._job.rule
        if done:
            note(f"{len(done):,} of {len(job.shards):,} shards were already finished")
        cut = TopCut() if rule.top is None else self._cut(rule.top)
        left = [name for name in job.shards if name not in done]
        done |= self._each("filtering", partial(Filtering.filter, cut=cut), left)
        by_shard = {name: done[name] for name in job.shards}
        names = class_names(job.model.classes)
        chosen = {
            "classes": [names[code] for code in rule.codes],
            "cut": max(rule.least, cut.score),
            "max_probability": rule.most,
            "top": rule.top,
        }
        report = summary(by_shard, chosen)
        for folder in job.folders:
            folder.write("summary.json", report, indent=1)
        job.folders[0].clear("scores")
        _tell_of_trouble(list(by_shard.values()))
        return FilterSummary(report["rows"], report["kept"], report["skipped"])

    def _cut(self, share: float) -> TopCut:
        folder, names = self._job.folders[0], list(self._job.shards)
        if saved := folder.read("cut.json"):
            return TopCut(**saved)
        self._each("scoring", Filtering.save_scores, names)

        def histograms(bins: Bins) -> dict[str, Offsets]:
            found = self._runner(partial(Filtering.histogram, bins=bins), names, Watcher())
            return dict(zip(names, found, strict=True))

        cut = find_cut(share, histograms)
        if 0 < cut.tied_share < 1:
            spread = f"{cut.tied_share:.1%} of them are kept, evenly spread"
            note(f"many rows tie at the score {cut.score:g}; {spread}", is_warning=True)
        folder.write("cut.json", asdict(cut))
        return cut

    def _each(self, doing: str, task: ShardJob, names: Sequence[str]) -> dict[str, Any]:
        """Do a task that reads the shards. Of what they note, pass on a little, and only once."""
        with progress(doing, sum(self._job.shards[name].size for name in names), "B") as bar:
            results = self._runner(partial(_with_notes, task), names, Watcher(bar))
        for _, notes in results:
            for held in notes:
                alike = sum(said.is_warning == held.is_warning for said in self._said)
                if held not in self._said and alike < (_MOST_WARNINGS if held.is_warning else 1):
                    self._said.add(held)
                    note(*held)
        return {name: result for name, (result, _) in zip(names, results, strict=True)}


def _with_notes(
    task: ShardJob, job: Filtering, name: str, resources: Resources
) -> tuple[Any, list[Note]]:
    with held_notes() as notes:
        return task(job, name, resources), notes


def _tell_of_trouble(shards: list[ShardCounts]) -> None:
    is_flat = min(own.lowest for own in shards) == max(own.highest for own in shards)
    if is_flat and sum(own.rows - own.skipped for own in shards) >= 10:
        note(f"every row has the same score, {max(own.highest for own in shards):g}", True)
    if fault := next((counts.first_fault for counts in shards if counts.first_fault), None):
        note(f"first skipped row: {fault}")
    if damaged := [counts.damage for counts in shards if counts.damage]:
        others = f" ({len(damaged) - 1:,} more shards are damaged)" if damaged[1:] else ""
        note(f"skipped the rest of {damaged[0]}{others}", is_warning=True)


def on_threads(threads: int, job: Filtering) -> Runner:
    """Work on several shards at once. A large one gets threads in proportion to its size."""

    def run(task: ShardJob, names: Sequence[str], watcher: Watcher) -> list[Any]:
        total = sum(job.shards[name].size for name in names) or 1

        def one(name: str) -> Any:
            share = math.ceil(threads * job.shards[name].size / total - 0.1)
            return task(job, name, Resources(max(share, 1), watcher))

        with Workers(threads) as workers:
            return workers.map(one, names)

    return run
