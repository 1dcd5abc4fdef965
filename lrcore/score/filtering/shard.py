"""The work on one shard. Any thread or worker may do it, and doing it twice does no harm."""

import io
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from lrcore.core.errors import DamageError, InputError
from lrcore.core.notes import held_notes
from lrcore.core.threads import Workers, checkpoint
from lrcore.core.types import Offsets
from lrcore.formats.base import Batch, ColumnNames, Job, Reader, Request
from lrcore.formats.choose import Inputs
from lrcore.formats.copying import NOT_COPIED, open_copy
from lrcore.formats.source import Source
from lrcore.model.model import Model
from lrcore.score.blocks import MarginRun, RowCounts, scored_batches
from lrcore.score.expect import detect_for
from lrcore.score.filtering.counts import ShardCounts
from lrcore.score.filtering.folder import Folder, digest
from lrcore.score.filtering.rule import Rule
from lrcore.score.filtering.top import ROW_SCORE, Bins, RowScores, TopCut, histogram
from lrcore.score.scorer import Scorer
from lrcore.storage.compression import content_suffix
from lrcore.storage.place import Place, Stored

__all__ = ["Filtering", "Resources", "Watcher"]

_CHANGED = "this file changed while it was being read; run the command again once it is whole"


class Watcher:
    """Adds up the bytes read and the rows judged and kept, and shows them if it has a bar."""

    def __init__(self, bar: Any = None):
        self.totals = np.zeros(3, np.int64)
        self._bar = bar
        self._lock = threading.Lock()

    def tell(self, n_bytes: int, n_rows: int = 0, n_kept: int = 0) -> None:
        with self._lock:
            self.totals += (n_bytes, n_rows, n_kept)
            if self._bar is not None:
                if n_rows:
                    share = self.totals[2] / self.totals[1]
                    self._bar.set_postfix_str(f"{share:.1%} kept", refresh=False)
                self._bar.update(n_bytes)


class Resources(NamedTuple):
    """What a task may use, and whom it tells how far it has come."""

    threads: int
    watcher: Watcher


@dataclass(frozen=True)
class Filtering:
    """All that a task needs. Its methods are the tasks, and take the name of a shard."""

    model: Model
    scorer: Scorer
    rule: Rule
    inputs: Inputs
    """The format and the encoding."""
    request: Request
    score_field: str | None
    shards: Mapping[str, Stored]
    folders: tuple[Folder, ...]
    """Where the kept rows go, and then perhaps where the others do."""
    scoring_key: str
    """What tells these scores from those of another model, class or column."""

    def first_columns(self) -> ColumnNames:
        """Return the columns that are chosen for the first shard that has rows and can be read."""
        detect = partial(detect_for, self.model)
        found = (self._input(name).chosen_columns(self.request, detect) for name in self.shards)
        return next((columns for columns in found if columns is not None), {})

    def with_columns(self, columns: ColumnNames) -> "Filtering":
        trained_on = {**self.model.schema.names, **columns}
        return replace(self, request=replace(self.request, trained_on=trained_on))

    def try_out(self) -> None:
        """Filter the first rows of each kind of shard to nowhere, so that a wrong option fails."""
        # A run that starts afresh must not go by the scores that an earlier one saved.
        job, resources = replace(self, rule=replace(self.rule, top=None)), Resources(1, Watcher())
        tried, counts = set(), ShardCounts()
        for name in self.shards:
            if (kind := content_suffix(name)) not in tried:
                with (
                    held_notes(),
                    self._noting_damage(counts),
                    closing(job.copy(name, resources, TopCut(), [io.BytesIO()], counts)) as batches,
                ):
                    if any(batches):
                        tried.add(kind)
        if counts.damage and not tried:  # as under a wrong --format
            raise InputError(counts.damage)

    def save_scores(self, name: str, resources: Resources) -> None:
        """Write every row's score to a file, from which the cut of `--top` is found."""
        place, counts = self._scores_place(name), ShardCounts()
        if place.stored():
            resources.watcher.tell(self.shards[name].size)
            return
        with (
            place.create() as file,
            self._noting_damage(counts),
            self._opened(name, resources, whole=False) as (_, reader),
            closing(self._scored(name, reader, resources, counts)) as blocks,
        ):
            for _, scored in blocks:
                file.write(scored.tobytes())

    def histogram(self, name: str, _resources: Resources, bins: Bins) -> Offsets:
        return histogram(self._scores_place(name), bins)

    def filter(self, name: str, resources: Resources, cut: TopCut) -> ShardCounts:
        """Write a shard's rows to the folders. If none can be read, there is no such file."""
        counts = ShardCounts()
        with self._noting_damage(counts), ExitStack() as stack:
            files = [stack.enter_context((out.place / name).create()) for out in self.folders]
            for _ in self.copy(name, resources, cut, files, counts):
                pass
            for folder, file in zip(self.folders, files, strict=True):
                folder.finish(name, self.shards[name], file.tell(), counts)
        return counts

    def copy(
        self,
        name: str,
        resources: Resources,
        cut: TopCut,
        files: list[BinaryIO],
        counts: ShardCounts,
    ) -> Generator[int, None, None]:
        """Copy a batch at a time, and yield the number of its good rows."""
        passes_cut = cut.chooser(name)
        with self._opened(name, resources, whole=True) as (source, reader), ExitStack() as stack:
            enter = stack.enter_context
            copies = [enter(open_copy(file, source, reader, self.score_field)) for file in files]
            for batch, scored in enter(closing(self._scored(name, reader, resources, counts))):
                rows = np.flatnonzero(scored["score"] >= 0)
                scores = scored["score"][rows]
                kept = passes_cut(scored[rows]) & self.rule.allows(scores)
                counts.add(scores, batch.cells.text_sizes[rows], kept)
                resources.watcher.tell(0, len(rows), int(kept.sum()))
                for copy, chosen in zip(copies, (kept, ~kept), strict=False):
                    copy(batch, rows[chosen], scores[chosen])
                yield len(rows)

    def _input(self, name: str) -> Inputs:
        path = self.shards[name].place.path
        root = path.removesuffix(name) if path.endswith(name) else None
        return replace(self.inputs, paths=[path], is_part=True, folder=root)

    @contextmanager
    def _opened(
        self, name: str, resources: Resources, whole: bool
    ) -> Iterator[tuple[Source, Reader]]:
        shard, inputs = self.shards[name], self._input(name)
        request, detect = replace(self.request, whole=whole), partial(detect_for, self.model)
        with closing(inputs.readers(request, detect, resources.watcher.tell)) as readers:
            source, reader = next(readers)
            if reader.format in NOT_COPIED:
                raise InputError(NOT_COPIED[reader.format], source.name)
            yield source, reader
        if shard.place.stored() != shard:
            raise InputError(_CHANGED, shard.place.name)

    def _scored(
        self, name: str, reader: Reader, resources: Resources, counts: ShardCounts
    ) -> Generator[tuple[Batch, RowScores], None, None]:
        """Yield each batch with its scores, which are NaN for what is not a good row."""
        jobs, seen = self._until_damage(reader.jobs, counts), RowCounts(self.request.skip_faults)
        if self.rule.top is not None and (place := self._scores_place(name)).stored():
            blocks = self._saved_scores(place, jobs, seen, resources.threads)
        else:
            blocks = scored_batches(self.scorer, jobs, self._scores, seen, resources.threads)
        try:
            for block in blocks:
                checkpoint()
                yield block
        finally:
            blocks.close()
            counts.skipped += seen.skipped
            counts.first_fault = str(seen.first_fault) if seen.first_fault else None

    def _scores(self, batch: Batch, runs: Iterator[MarginRun]) -> tuple[Batch, RowScores]:
        task, codes, scored = (
            self.model.task,
            self.rule.codes,
            np.zeros(len(batch.lines), ROW_SCORE),
        )
        for rows, margins, unscored in runs:
            scores = task.probability_of_any(codes, margins)
            scored["score"][rows] = np.where(unscored, np.nan, scores)
            if self.rule.top is not None:
                scored["margin"][rows] = task.log_odds_of_any(codes, margins)
        if batch.blank is not None:
            scored["score"][batch.blank] = np.nan
        return batch, scored

    def _saved_scores(
        self, place: Place, jobs: Iterator[Job], seen: RowCounts, threads: int
    ) -> Generator[tuple[Batch, RowScores], None, None]:
        with place.open() as file, Workers(threads) as workers:
            for batch in workers.stream(lambda job: job(), jobs):
                scored = np.frombuffer(file.read(len(batch.lines) * ROW_SCORE.itemsize), ROW_SCORE)
                if len(scored) < len(batch.lines):
                    raise InputError(_CHANGED, batch.path)
                good = batch.data_rows()
                batch.add_faults(dict.fromkeys(good[np.isnan(scored["score"][good])].tolist(), ""))
                seen.add(self.scorer, batch)
                yield batch, scored

    def _until_damage(self, jobs: Iterator[Job], counts: ShardCounts) -> Iterator[Job]:
        with self._noting_damage(counts):
            yield from jobs

    @contextmanager
    def _noting_damage(self, counts: ShardCounts) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            if not self.request.skip_faults:
                raise
            counts.skipped += 1
            counts.damage = str(error)

    def _scores_place(self, name: str) -> Place:
        key = digest([self.scoring_key, name, *self.shards[name][1:]])
        return self.folders[0].note(f"scores/{key}")
