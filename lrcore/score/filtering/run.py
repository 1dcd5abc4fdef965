"""A whole run over a corpus: what is left to do, who does it, and the summary."""

import math
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from lrcore.core.errors import UsageError
from lrcore.core.notes import Note, held_notes, note
from lrcore.core.pickling import pickled
from lrcore.core.progress import progress
from lrcore.core.threads import Workers
from lrcore.core.types import PathLike
from lrcore.core.wording import listed, shown
from lrcore.formats.base import ColumnNames, Columns, Request
from lrcore.formats.choose import Inputs, Paths, path_list
from lrcore.formats.copying import NOT_COPIED
from lrcore.score.blocks import skips_faults
from lrcore.score.filtering.counts import Counts
from lrcore.score.filtering.folder import Folder, digest
from lrcore.score.filtering.layout import named_shards
from lrcore.score.filtering.selection import Selection
from lrcore.score.filtering.shard import Filtering, Resources, Watcher
from lrcore.score.filtering.summary import Outcome
from lrcore.score.filtering.top import Bins, Cut, Cuts, Histograms, find_cuts
from lrcore.score.filtering.trial import first_columns, try_out, with_columns
from lrcore.storage.inputs import reading
from lrcore.storage.output import output_folder
from lrcore.storage.place import Place, Stored

__all__ = ["FilterSummary", "Runner", "RunnerFor", "ShardJob", "on_threads", "run_corpus"]

ShardJob: TypeAlias = Callable[[Filtering, str, Resources], Any]
Runner: TypeAlias = Callable[[ShardJob, Sequence[str], Watcher, Callable[[str, Any], None]], None]
"""Does a task for each named shard, and passes on its name and result, one shard at a time."""
RunnerFor: TypeAlias = Callable[[Filtering], Runner]

_MOST_WARNINGS = 5


@pickled
class FilterSummary(NamedTuple):
    """The rows of the corpus or of its part, those kept, and those skipped for being bad."""

    rows: int
    kept: int
    skipped: int


def run_corpus(
    selection: Selection,
    runner_for: RunnerFor,
    results: Callable[[Outcome], dict[str, str]],
    sources: Paths,
    out: PathLike,
    *,
    rejected: PathLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    on_error: str = "stop",
    overwrite: bool = False,
    part: str | tuple[int, int] | None = None,
) -> FilterSummary:
    """Do what `lrcore.curate` describes. `results` gives the notes that end a run, by name."""
    skips, (number, n_parts) = skips_faults(on_error), _part(part, selection, overwrite)
    if format in NOT_COPIED:
        raise UsageError(NOT_COPIED[format])
    if "-" in (out, rejected):
        raise UsageError("the output is a folder of shards, and cannot be standard output")
    paths, models = path_list(sources), selection.models
    with reading([*paths, *(own.scorer.model.file for own in models)]), ExitStack() as stack:
        outputs = [output_folder(path).absolute() for path in (out, rejected) if path is not None]
        shards = named_shards(paths, outputs, format, needs_all=bool(selection.top))
        plan = {
            **selection.plan,
            "--format, --encoding or --text": digest([format, encoding, text]),
        }
        if selection.top:  # the cuts depend on every shard, finished or not
            plan["input"] = _inputs_digest(shards, outputs[0])
        suffix = "" if part is None else f"-{number}-of-{n_parts}"
        folders = tuple(
            Folder(place, {**plan, "choice of kept or rejected rows": side}, suffix)
            for place, side in zip(outputs, ("kept", "rejected"), strict=False)
        )
        request = Request(
            False, text, skip_faults=skips, fields=selection.stored_fields, needs_text=bool(models)
        )
        job = Filtering(
            selection, Inputs(paths, [], [], format, encoding), request, shards, folders
        )
        own = list(shards)[number - 1 :: n_parts]
        job, done = _take_over(job, own, overwrite, stack)
        outcome = _Run(job, runner_for).finish(own, done)
        _publish(job, outcome, results)
        outcome.tell_of_trouble()
        return FilterSummary(outcome.whole.rows, outcome.whole.kept, outcome.whole.skipped)


def _part(part: object, selection: Selection, overwrite: bool) -> tuple[int, int]:
    if part is None:
        return 1, 1
    spelt = "/".join(map(str, part)) if isinstance(part, tuple | list) else str(part)
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", spelt)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--part takes one of so many, from 1, as in 3/64, not {shown(spelt)}")
    if selection.top:
        raise UsageError(
            "--top needs the whole corpus, so it cannot go with --part; add the fields in parts, "
            "and then give their folder to one run with --top"
        )
    if overwrite:
        reason = "--overwrite would remove the shards of the other parts"
        raise UsageError(f"{reason}; remove the folder first, or choose another")
    return int(found[1]), int(found[2])


def _inputs_digest(shards: dict[str, Stored], out: Place) -> str:
    """Go by the digest of lrcore 0.1.0, which left out a web server's dates, if `out` has that."""
    undated = digest([(name, *shard.undated) for name, shard in shards.items()])
    if (Folder(out, {}).read("plan.json") or {}).get("input") == undated:
        return undated
    return digest([(name, *shard[1:]) for name, shard in shards.items()])


def _take_over(
    job: Filtering, own: list[str], overwrite: bool, stack: ExitStack
) -> tuple[Filtering, dict[str, Counts]]:
    """Return the job with its columns, and which of its `own` shards are finished.

    Nothing is written until the options have been tried, and every folder has been checked.
    """

    @cache
    def tried() -> tuple[list[ColumnNames], Filtering]:
        columns = first_columns(job)
        try_out(ready := with_columns(job, columns), must_read=overwrite)
        return columns, ready

    first, wanted = job.folders[0], set(own)
    if first.read("plan.json") is None:
        tried()
    for folder in job.folders:
        stack.enter_context(folder.locked())
    sides = [(folder, folder.survey(job.shards)) for folder in job.folders]
    done = [{} if overwrite else out.finished(found, job.shards, wanted) for out, found in sides]
    saved = first.read("columns.json") if sides[0][1].ours and not overwrite else None
    if saved is None:
        columns, ready = tried()
    else:  # lrcore 0.1.0 had one model, and so no list
        ready = with_columns(job, columns := saved if isinstance(saved, list) else [saved])
    for folder, found in sides:
        if found.others:
            note(f"{folder.place} also holds {listed(found.others, 3)}, which will stay", True)
        stack.enter_context(folder.owned(found, afresh=overwrite))
    first.write("columns.json", columns)
    if "score" in (first.read("cut.json") or {}):
        ready = replace(ready, selection=ready.selection.ranked_by_score())
    return ready, {name: counts for name, counts in done[0].items() if name in done[-1]}


def _publish(
    job: Filtering, outcome: Outcome, results: Callable[[Outcome], dict[str, str]]
) -> None:
    """Write the summary and the report, unless other parts are still to come."""
    if job.folders[0].part:
        found = [folder.everything(job.shards) for folder in job.folders]
        if found[0] is None or found[-1] is None:
            note("the summary and the report are written by the last part to finish")
            return
        outcome = replace(outcome, shards=found[0])
    for name, text in results(outcome).items():
        for folder in job.folders:
            folder.write_text(name, text)
    job.folders[0].clear("scores")


class _Run:
    def __init__(self, job: Filtering, runner_for: RunnerFor):
        self._job = job
        self._runner = runner_for(job)
        self._said: set[Note] = set()

    def finish(self, names: list[str], done: dict[str, Counts]) -> Outcome:
        selection = self._job.selection
        if done:
            note(f"{len(done):,} of {len(names):,} shards were already finished")
        cuts = self._cuts(selection.top.share) if selection.top else {}
        left = [name for name in names if name not in done]
        done |= self._each("filtering", partial(Filtering.filter, cuts=cuts), left)
        return Outcome(selection, {name: done[name] for name in names}, cuts)

    def _cuts(self, share: float) -> Cuts:
        folder, names = self._job.folders[0], list(self._job.shards)
        if (saved := folder.read("cut.json")) is not None:
            if "score" in saved:
                return {0: Cut(saved["score"], saved["tied_share"], saved["tied_before"])}
            return {int(group): Cut(*cut) for group, cut in saved.items()}
        self._each("scoring", Filtering.save_answers, names)

        def each_shard(bins: Bins, use: Callable[[str, Histograms], None]) -> None:
            self._runner(partial(Filtering.histograms, bins=bins), names, Watcher(), use)

        cuts = find_cuts(share, each_shard)
        if tied := [cut for cut in cuts.values() if cut.tied_before]:
            shares = (
                f"in {len(tied):,} of the groups, some"
                if cuts.keys() != {0}
                else f"{tied[0].tied_share:.1%}"
            )
            note(f"many rows tie at the cut; {shares} of them are kept, evenly spread", True)
        folder.write("cut.json", cuts)
        return cuts

    def _each(self, doing: str, task: ShardJob, names: Sequence[str]) -> dict[str, Any]:
        """Do a task that reads the shards. Of what they note, pass on a little, and only once."""
        results: dict[str, Any] = {}
        with progress(doing, sum(self._job.shards[name].size for name in names), "B") as bar:
            self._runner(partial(_with_notes, task), names, Watcher(bar), results.__setitem__)
        for held in (held for name in names for held in results[name][1]):
            alike = sum(said.is_warning == held.is_warning for said in self._said)
            if held not in self._said and alike < (_MOST_WARNINGS if held.is_warning else 1):
                self._said.add(held)
                note(*held)
        return {name: result for name, (result, _) in results.items()}


def _with_notes(
    task: ShardJob, job: Filtering, name: str, resources: Resources
) -> tuple[Any, list[Note]]:
    with held_notes() as notes:
        return task(job, name, resources), notes


def on_threads(threads: int, job: Filtering) -> Runner:
    """Work on several shards at once. A large one gets threads in proportion to its size."""

    def run(
        task: ShardJob, names: Sequence[str], watcher: Watcher, use: Callable[[str, Any], None]
    ) -> None:
        total, turn = sum(job.shards[name].size for name in names) or 1, threading.Lock()

        def one(name: str) -> None:
            share = math.ceil(threads * job.shards[name].size / total - 0.1)
            result = task(job, name, Resources(max(share, 1), watcher))
            with turn:
                use(name, result)

        with Workers(threads) as workers:
            workers.map(one, names)

    return run
