"""The work on one shard. Any thread or worker may do it, and doing it twice does no harm."""

import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from lrcore.core.errors import DamageError, InputError
from lrcore.core.threads import Workers, checkpoint
from lrcore.core.types import Floats, Offsets
from lrcore.io.copies import NOT_COPIED, open_copy
from lrcore.io.formats.base import Batch, ColumnNames, Job, Reader, Request
from lrcore.io.formats.choose import Inputs
from lrcore.io.source import Source
from lrcore.model.model import Model
from lrcore.score.batch import runs_of
from lrcore.score.blocks import block_margins, first_fault
from lrcore.score.expect import detect_for
from lrcore.score.filtering.counts import Counts
from lrcore.score.filtering.folder import Folder, digest
from lrcore.score.filtering.rule import Rule
from lrcore.score.filtering.top import SCORE, Cut, Range, histogram
from lrcore.score.scorer import Scorer
from lrcore.storage.place import Stored, create, open_stored, stored

__all__ = ["Effort", "Filtering", "Watcher"]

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


class Effort(NamedTuple):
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

    def save_scores(self, name: str, effort: Effort) -> None:
        """Write every row's score to a file, from which the cut of `--top` is found."""
        path, counts = self._scores_path(name), Counts()
        if stored(path):
            effort.watcher.tell(self.shards[name].size)
            return
        with (
            create(path) as file,
            self._noting_damage(counts),
            self._opened(name, effort, whole=False) as (_, reader),
            closing(self._scored(name, reader, effort, counts)) as blocks,
        ):
            for _, scores in blocks:
                file.write(scores.astype(SCORE).tobytes())

    def histogram(self, name: str, _effort: Effort, bins: Range) -> Offsets:
        return histogram(self._scores_path(name), bins)

    def filter(self, name: str, effort: Effort, cut: Cut) -> Counts:
        """Write a shard's rows to the folders. If none can be read, there is no such file."""
        counts = Counts()
        with self._noting_damage(counts), ExitStack() as stack:
            files = [stack.enter_context(create(f"{out.path}/{name}")) for out in self.folders]
            self._copy(name, effort, cut, files, counts)
            for folder, file in zip(self.folders, files, strict=True):
                folder.finish(name, self.shards[name], file.tell(), counts)
        return counts

    def _copy(
        self, name: str, effort: Effort, cut: Cut, files: list[BinaryIO], counts: Counts
    ) -> None:
        passes_cut = cut.chooser(name)
        with self._opened(name, effort, whole=True) as (source, reader), ExitStack() as stack:
            enter = stack.enter_context
            copies = [enter(open_copy(file, source, reader, self.score_field)) for file in files]
            for batch, all_scores in enter(closing(self._scored(name, reader, effort, counts))):
                if batch.textless is not None and len(lines := batch.lines[batch.textless]):
                    what = "scored {n} record{s} without the text's field as empty"
                    source.account.remark(what, len(lines), f"on line {lines[0]}", True)
                rows = np.flatnonzero(all_scores >= 0)
                scores = all_scores[rows]
                kept = passes_cut(scores) & self.rule.allows(scores)
                counts.add(scores, (batch.rows.ends - batch.rows.starts)[rows], kept)
                effort.watcher.tell(0, len(rows), int(kept.sum()))
                for copy, chosen in zip(copies, (kept, ~kept), strict=False):
                    copy(batch, rows[chosen], scores[chosen])

    def _input(self, name: str) -> Inputs:
        path = self.shards[name].path
        root = path.removesuffix(name) if path.endswith(name) else None
        return replace(self.inputs, paths=[path], is_part=True, folder=root)

    @contextmanager
    def _opened(self, name: str, effort: Effort, whole: bool) -> Iterator[tuple[Source, Reader]]:
        shard, inputs = self.shards[name], self._input(name)
        request, detect = replace(self.request, whole=whole), partial(detect_for, self.model)
        with closing(inputs.readers(request, detect, effort.watcher.tell)) as readers:
            source, reader = next(readers)
            if reader.format in NOT_COPIED:
                raise InputError(NOT_COPIED[reader.format], source.name)
            yield source, reader
        if stored(shard.path) != shard:
            raise InputError(_CHANGED, shard.path)

    def _scored(
        self, name: str, reader: Reader, effort: Effort, counts: Counts
    ) -> Generator[tuple[Batch, Floats], None, None]:
        """Yield each batch with its scores, which are NaN for what is not a good row."""
        with Workers(effort.threads) as workers, ExitStack() as stack:
            jobs = self._until_damage(reader.jobs, counts)
            blocks: Iterator[tuple[Batch, Floats]]
            if self.rule.top is not None and stored(path := self._scores_path(name)):
                saved = stack.enter_context(open_stored(path))
                batches = workers.stream(lambda job: job(), jobs)
                blocks = ((batch, _next_scores(saved, batch)) for batch in batches)
            else:
                blocks = workers.stream(partial(self._score, reader.syntax), jobs)
            for batch, scores in blocks:
                checkpoint()
                good = batch.data_rows()
                for row in good[np.isnan(scores[good])].tolist():
                    batch.faults.setdefault(row, "")
                if fault := first_fault(self.scorer, batch, reader.syntax):
                    self._skip(counts, len(batch.faults), fault)
                    counts.first_fault = counts.first_fault or str(fault)
                yield batch, scores

    def _score(self, syntax: str, job: Job) -> tuple[Batch, Floats]:
        batch = job()
        scores = np.empty(batch.rows.n_rows)
        for part in runs_of(self.model, len(scores)):
            margins = block_margins(self.scorer, batch, part, syntax)
            unscored = np.isnan(margins[:, 0])
            margins[unscored] = 0.0
            scores[part] = np.where(unscored, np.nan, self.rule.scores(self.model.task, margins))
        if batch.blank is not None:
            scores[batch.blank] = np.nan
        return batch, scores

    def _until_damage(self, jobs: Iterator[Job], counts: Counts) -> Iterator[Job]:
        with self._noting_damage(counts):
            yield from jobs

    @contextmanager
    def _noting_damage(self, counts: Counts) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            self._skip(counts, 1, error)
            counts.damage = str(error)

    def _skip(self, counts: Counts, n_rows: int, first: InputError) -> None:
        if not self.request.skip_faults:
            raise first
        counts.skipped += n_rows

    def _scores_path(self, name: str) -> str:
        key = digest([self.scoring_key, name, *self.shards[name][1:]])
        return self.folders[0].note_path(f"scores/{key}")


def _next_scores(file: BinaryIO, batch: Batch) -> Floats:
    scores = np.frombuffer(file.read(batch.rows.n_rows * SCORE.itemsize), SCORE)
    if len(scores) < batch.rows.n_rows:
        raise InputError(_CHANGED, batch.path)
    return scores
