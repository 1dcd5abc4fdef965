"""Files in, predictions out: as a file's rows for `predict`, or as arrays to test and review."""

import logging
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.notes import note
from lrcore.core.pickling import pickled
from lrcore.core.progress import progress
from lrcore.core.threads import thread_count
from lrcore.core.types import Offsets, PathLike
from lrcore.core.values import checked_number, checked_whole
from lrcore.data.truth import Truth, batch_truth
from lrcore.formats.base import Batch, Job, Request
from lrcore.formats.choose import Inputs, Paths, path_list
from lrcore.formats.output_columns import part_of, style_of
from lrcore.formats.pipes import is_live
from lrcore.score.answers import checked_top
from lrcore.score.blocks import MarginRun, RowCounts, scored_batches, skips_faults
from lrcore.score.drift import Drift
from lrcore.score.expect import check_coverage, detect_for
from lrcore.score.prediction_columns import PredictionColumns
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.predictions import Predictions
from lrcore.score.scorer import Scorer
from lrcore.storage.inputs import reading, refuse_inputs
from lrcore.storage.output import output_file
from lrcore.targets.checks import misread
from lrcore.targets.labels import Labels
from lrcore.targets.names import class_names
from lrcore.targets.task import DECLINED

__all__ = ["ScoreCounts", "ScoreSummary", "ScoredRows", "Scoring", "score_file"]

Result = TypeVar("Result")

_SCORES_AT_ONCE = 1 << 16


@pickled
class ScoreSummary(NamedTuple):
    """How many rows were written, and how many of them are NA for being bad."""

    rows: int
    skipped: int


@dataclass
class ScoreCounts(RowCounts):
    drift: Drift = field(default_factory=Drift)

    def add(self, batch: Batch) -> None:
        super().add(batch)
        self.drift.sample(batch)

    def counted(self, pieces: list[Any], drift: Drift) -> list[Any]:
        self.drift.add(drift)
        return pieces


class ScoredRows(NamedTuple):
    """The `rows` of a batch that are data, their labels if any are wanted, and the answers."""

    batch: Batch
    rows: Offsets
    labels: Truth | None
    predictions: Predictions


def score_file(
    scorer: Scorer,
    sources: Paths,
    output: PathLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> ScoreSummary:
    """Write a row to `output` for each row of `sources`. The options are those of `Scoring`."""
    output = None if output is None or os.fspath(output) == "-" else output
    scoring = Scoring(scorer, sources, style_of(output), **options)
    counts, has_told = ScoreCounts(scoring.request.skip_faults), False
    with (
        scoring.guarding(output),
        progress("scoring", scoring.inputs.size(), "B") as bar,
        scoring.formatted(counts, threads, bar.update) as (table, blocks),
        open_table(output, table) as write,
    ):
        for pieces in blocks:
            for piece in pieces:
                write(piece)
            if counts.first_fault and not has_told:
                logging.getLogger("lrcore").info("first skipped row: %s", counts.first_fault)
                has_told = True
            bar.set_postfix_str(f"{counts.rows:,} rows", refresh=False)
    check_coverage(scoring.inputs, counts)
    scoring.tell_of_drift(counts.drift)
    return ScoreSummary(counts.rows, counts.skipped)


@dataclass
class Scoring:
    """One run of scoring: its checked options, and what it makes of each batch."""

    scorer: Scorer
    sources: Paths
    style: str = "tsv"
    pos: Paths = None
    neg: Paths = None
    format: str | None = None
    encoding: str | None = None
    text: str | int | None = None
    label: str | int | None = None
    target: str | int | None = None
    labelled: bool = False
    keep: Sequence[str] = ()
    margins: bool = False
    all_classes: bool = False
    digits: int | None = None
    on_error: str = "stop"
    top: int | None = None
    min_probability: float | None = None
    prefix: str | None = None

    def __post_init__(self) -> None:
        self.model = self.scorer.model
        self._check_for_task()
        if self.digits is not None:
            checked_whole("digits", self.digits, 0, 17)
        if self.top is not None:
            self.top = checked_top(self.model.task, self.top, self.all_classes)
        if self.min_probability is not None:
            checked_number("--min-probability", self.min_probability, most=1)
        self.keep = [self.keep] if isinstance(self.keep, str) else list(map(str, self.keep or ()))
        paths, pos, neg = map(path_list, (self.sources, self.pos, self.neg))
        self.inputs = Inputs(paths, pos, neg, self.format, self.encoding)
        if pos and not self.model.task.is_binary:
            raise UsageError("--pos and --neg need a model of two classes")
        self.labelled = self.labelled or self.label is not None or bool(pos)
        self.detect = partial(detect_for, self.model)
        self.request = Request(
            self.labelled,
            self.text,
            self.label,
            keep=self.keep,
            skip_faults=skips_faults(self.on_error),
            trained_on=self.model.schema.names,
            prompt=True,
            is_number=self.model.task.is_number,
        )

    def _check_for_task(self) -> None:
        for name in ("margins", "all_classes", "min_probability"):
            if getattr(self, name):
                self.model.task.require_classes(f"--{name.replace('_', '-')}")
        if self.target is not None:
            if self.label is not None or not self.model.task.is_number:
                raise UsageError(
                    "give --label to a model of classes, or --target to one of numbers"
                )
            self.label = self.target

    @contextmanager
    def guarding(self, output: PathLike | None) -> Iterator[None]:
        """Refuse at once an output that cannot be written, or that would replace an input."""
        with reading([*self.inputs.all_paths, self.model.file]):
            if output is None:
                refuse_inputs(None)
            else:
                output_file(output)
            yield

    def predictions(self, threads: int | None) -> Iterator[ScoredRows]:
        """Yield the data of each batch. A bad row is an error."""
        with (
            progress("scoring", self.inputs.size(), "B") as bar,
            self._opened(bar.update) as (_, jobs),
        ):
            yield from self._each(jobs, self._scored_rows, RowCounts(False), threads)

    @contextmanager
    def formatted(
        self,
        counts: ScoreCounts,
        threads: int | None,
        on_read: Callable[[int], object] = int,
        table: PredictionTable | None = None,
    ) -> Iterator[tuple[PredictionTable, Iterator[list[Any]]]]:
        """Settle the output's columns by the first input, unless given. Add each batch's pieces."""
        with self._opened(on_read) as (has_labels, jobs):
            task = self.model.task
            names = class_names(task.classes) if self.all_classes else []
            own = self.keep, has_labels, names, self.margins, self.top, self.prefix, task.is_number
            table = table or PredictionTable(self.style, task, PredictionColumns(*own), self.digits)
            if self.prefix is None and table.columns.own_names[0].startswith("new_"):
                note('a kept name is taken, so the new columns start with "new_"; see --prefix')
            with closing(self._each(jobs, partial(self._pieces, table), counts, threads)) as blocks:
                yield table, (counts.counted(*own) for own in blocks)

    def tell_of_drift(self, drift: Drift) -> None:
        least = (self.min_probability or 0) if self.top else self.min_probability
        if logging.getLogger("lrcore").isEnabledFor(logging.INFO):
            for remark in drift.remarks(self.model, least):
                note(remark)

    @contextmanager
    def _opened(self, on_read: Callable[[int], object]) -> Iterator[tuple[bool, Iterator[Job]]]:
        """Give whether the first input that has rows has labels, and the jobs of all in turn."""
        readers = self.inputs.readers(self.request, self.detect, on_read)
        work = ((reader.labelled, job) for _, reader in readers for job in reader.jobs)
        try:
            first = list(islice(work, 1))
            yield first[0][0] if first else self.labelled, (job for _, job in chain(first, work))
        finally:
            with suppress(ValueError):  # a thread may still be waiting on a pipe
                work.close()
                readers.close()

    def _each(
        self,
        jobs: Iterator[Job],
        use: Callable[[Batch, Iterator[MarginRun]], Result],
        counts: RowCounts,
        threads: int | None,
    ) -> Generator[Result, None, None]:
        live = any(is_live(sys.stdin if path == "-" else path) for path in self.inputs.all_paths)
        return scored_batches(self.scorer, jobs, use, counts, thread_count(threads), live)

    def _labels(self, batch: Batch, may_lack: bool) -> Truth:
        """Give each row a tuple. If labels were asked for, one that `test` refuses is a fault."""
        task = self.model.task
        labels = batch_truth(batch, task.is_number, may_lack)
        if not isinstance(labels, Labels):
            return labels
        if not self.inputs.paths:  # the rows of --pos and --neg
            sides = dict(zip(("-1", "+1"), task.classes, strict=True))
            labels = labels._replace(spellings=[sides[own] for own in labels.spellings])
        lists = task.label_lists(labels)
        if self.labelled:
            several = {i: why for i, why in task.miscounted(lists).items() if lists.spellings[i]}
            batch.add_faults(lists.rows_with(several | misread(lists, task.classes)))
        return lists

    def _scored_rows(self, batch: Batch, runs: Iterator[MarginRun]) -> ScoredRows:
        rows = batch.data_rows()
        labels = self._labels(batch, False).take(rows) if self.labelled else None
        found = Predictions.joined([Predictions.of(self.model, run.margins) for run in runs])
        return ScoredRows(batch, rows, labels, found.take(rows))

    def _pieces(
        self, table: PredictionTable, batch: Batch, runs: Iterator[MarginRun]
    ) -> tuple[list[Any], Drift]:
        """A batch with no rows still gives a piece, which tells the types of its kept columns."""
        has_truth, drift = table.columns.truth and batch.labels, Drift()
        truth, pieces, found = table.truth(self._labels(batch, True)) if has_truth else None, [], []
        for rows, margins, unscored in runs:
            predicted, scores = table.answers(self.model, margins, self.min_probability)
            answered = table.task.answered(predicted[:, 0] if self.top else predicted)
            drift.scored += len(unscored) - int(np.count_nonzero(unscored))
            drift.declined += int(np.count_nonzero(~(answered | unscored)))
            scores[unscored] = np.nan
            predicted[unscored] = DECLINED if self.top else table.task.unanswered(1)
            found.append((predicted, scores))
            # With many classes a run is short, so the few scores kept of each are written together.
            if rows.stop == batch.cells.n_rows or len(found) * scores.size >= _SCORES_AT_ONCE:
                predicted, scores = map(np.concatenate, zip(*found, strict=True))
                part, found = slice(rows.stop - len(scores), rows.stop), []
                kept = [column.part(part) for column in batch.kept]
                own_truth = None if truth is None else part_of(truth, part, np.isnan(scores[:, 0]))
                pieces.append(table.rows(kept, own_truth, predicted, scores))
        return pieces, drift
