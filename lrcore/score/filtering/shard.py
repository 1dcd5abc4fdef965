"""The work on one shard. Any thread or worker may do it, and doing it twice does no harm."""

import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from lrcore.core.errors import DamageError, InputError
from lrcore.core.notes import note
from lrcore.core.threads import Workers, checkpoint
from lrcore.formats.base import Job, Reader, Request
from lrcore.formats.choose import Detect, Inputs
from lrcore.formats.copying import NOT_COPIED, open_copy
from lrcore.formats.source import Source
from lrcore.score.blocks import RowCounts, each_batch
from lrcore.score.expect import detect_for
from lrcore.score.filtering.counts import Counts
from lrcore.score.filtering.folder import Folder, digest
from lrcore.score.filtering.selection import Judged, Selection
from lrcore.score.filtering.top import (
    GROUP,
    Bins,
    Chooser,
    Cuts,
    Histograms,
    histograms,
    require_few_groups,
)
from lrcore.storage.place import Place, Stored

__all__ = ["Filtering", "Resources", "Watcher"]

_CHANGED = "this file changed while it was being read; run the command again once it is whole"
_NO_FIELDS = "plain lines have no fields to add the answers to"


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

    selection: Selection
    inputs: Inputs
    """The format and the encoding."""
    request: Request
    shards: Mapping[str, Stored]
    """The inputs, by the names of their outputs."""
    folders: tuple[Folder, ...]
    """Where the kept rows go, and then perhaps where the others do."""

    @property
    def detect(self) -> Detect:
        models = self.selection.models
        return partial(detect_for, models[0].scorer.model if models else None)

    def input(self, name: str) -> Inputs:
        place = self.shards[name].place
        has_query = not place.path.endswith(place.name.rpartition("/")[2])
        root = None if has_query else place.path.rsplit("/", name.count("/") + 1)[0] + "/"
        return replace(self.inputs, paths=[place.path], is_part=True, folder=root)

    def save_answers(self, name: str, resources: Resources) -> None:
        """Write every row's answers and rank to a file, from which `--top` finds its cuts."""
        place, counts, groups = self._answers_place(name), Counts(), set()
        if place.stored():
            resources.watcher.tell(self.shards[name].size)
            return
        with (
            place.create() as file,
            self.noting_damage(counts),
            self._opened(name, resources, whole=False) as (_, reader),
            closing(self._judged(reader, resources, counts, None)) as batches,
        ):
            for judged in batches:
                file.write((answers := judged.fields.answers).tobytes())
                if self.selection.top and self.selection.top.per:
                    groups.update(np.unique(answers[GROUP]).tolist())
                    require_few_groups(groups)

    def histograms(self, name: str, _resources: Resources, bins: Bins) -> Histograms:
        return histograms(self._answers_place(name), self.selection.dtype, bins)

    def filter(self, name: str, resources: Resources, cuts: Cuts) -> Counts:
        """Write a shard's rows to the folders. If none can be read, there is no such file."""
        counts, saved = Counts.of(self.selection), self._answers_place(name)
        has_answers = self.selection.top and saved.stored()
        with self.noting_damage(counts), ExitStack() as stack:
            files = [stack.enter_context((out.place / name).create()) for out in self.folders]
            self.copy(name, resources, cuts, files, counts, saved if has_answers else None)
            for folder, file in zip(self.folders, files, strict=True):
                folder.finish(name, self.shards[name], file.tell(), counts)
            return counts
        for folder in self.folders:
            folder.finish(name, self.shards[name], None, counts)
        return counts

    def copy(
        self,
        name: str,
        resources: Resources,
        cuts: Cuts,
        files: list[BinaryIO],
        counts: Counts,
        saved: Place | None = None,
        is_trial: bool = False,
    ) -> None:
        """Copy a shard's rows to the files. A trial ends with the first batch of good rows."""
        selection, chooser = self.selection, Chooser(cuts, name)
        no_rows = selection.new_fields(np.zeros(0, selection.dtype))
        with self._opened(name, resources, whole=True) as (source, reader), ExitStack() as stack:
            if no_rows and not reader.open_copy and source.head.strip():
                if selection.needs_fields:
                    raise InputError(f"{_NO_FIELDS}; save the rows as JSON Lines", source.name)
                note(f"{_NO_FIELDS}, so the rows are only selected", is_warning=True)
            enter = stack.enter_context
            copies = [enter(open_copy(file, source, reader, no_rows)) for file in files]
            for judged in enter(closing(self._judged(reader, resources, counts, saved))):
                kept, fields = counts.add(selection, name, judged, chooser), judged.fields
                resources.watcher.tell(0, n_good := int(judged.good.sum()), int(kept.sum()))
                for copy, chosen in zip(copies, (kept, judged.good & ~kept), strict=False):
                    rows = np.flatnonzero(chosen)
                    copy(fields.batch, rows, selection.new_fields(fields.answers[rows]))
                if is_trial and n_good:
                    break

    @contextmanager
    def noting_damage(self, counts: Counts) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            if not self.request.skip_faults:
                raise
            counts.skipped += 1
            counts.damage = str(error)

    @contextmanager
    def _opened(
        self, name: str, resources: Resources, whole: bool
    ) -> Iterator[tuple[Source, Reader]]:
        shard, request = self.shards[name], replace(self.request, whole=whole)
        with closing(
            self.input(name).readers(request, self.detect, resources.watcher.tell)
        ) as each:
            source, reader = next(each)
            if reader.format in NOT_COPIED:
                raise InputError(NOT_COPIED[reader.format], source.name)
            yield source, reader
        if shard.place.stored() != shard:
            raise InputError(_CHANGED, shard.place.name)

    def _judged(
        self, reader: Reader, resources: Resources, counts: Counts, saved: Place | None
    ) -> Generator[Judged, None, None]:
        jobs, seen = self._until_damage(reader.jobs, counts), RowCounts(self.request.skip_faults)
        if saved:
            batches = self._judged_again(saved, jobs, seen, resources.threads)
        else:
            judge = partial(self.selection.judged, scores_all=len(self.folders) > 1)
            batches = each_batch(jobs, judge, seen, resources.threads)
        try:
            for judged in batches:
                checkpoint()
                yield judged
        finally:
            batches.close()
            counts.skipped += seen.skipped
            counts.first_fault = str(seen.first_fault) if seen.first_fault else None

    def _judged_again(
        self, saved: Place, jobs: Iterator[Job], seen: RowCounts, threads: int
    ) -> Generator[Judged, None, None]:
        dtype = self.selection.dtype
        with saved.open() as file, Workers(threads) as workers:
            for batch in workers.stream(lambda job: job(), jobs):
                answers = np.frombuffer(file.read(len(batch.lines) * dtype.itemsize), dtype)
                if len(answers) < len(batch.lines):
                    raise InputError(_CHANGED, batch.path)
                judged = self.selection.judged(batch, len(self.folders) > 1, answers)
                seen.add(batch)
                yield judged

    def _until_damage(self, jobs: Iterator[Job], counts: Counts) -> Iterator[Job]:
        with self.noting_damage(counts):
            yield from jobs

    def _answers_place(self, name: str) -> Place:
        return self.folders[0].note(f"scores/{digest([self.folders[0].plan, name])}")
