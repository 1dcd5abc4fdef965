"""Files in, predictions out, a block at a time.

The calling thread only reads and writes. Workers split, check, score and format the blocks.
"""

import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.labels import class_names, match_labels
from lrcore.core.progress import progress
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Floats, PathLike
from lrcore.io.formats.base import Batch, Column, Job, Reader, Request
from lrcore.io.formats.choose import Inputs, Paths, path_list
from lrcore.io.prediction_table import Coded, PredictionTable, open_table, style_of
from lrcore.model.model import Model
from lrcore.score.expect import check_coverage, check_reading, detect_for
from lrcore.score.scorer import Scorer

__all__ = ["ScoreSummary", "Scored", "Scoring", "refuse_overwrite", "score_file"]

# Bounds the scores held at once, however short the rows and many the classes.
_MOST_SCORES = 1 << 18


class ScoreSummary(NamedTuple):
    """How many rows were written, and how many of them are NA for being bad."""

    rows: int
    skipped: int


def score_file(
    model: Model,
    scorer: Scorer,
    sources: Paths,
    output: PathLike | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> ScoreSummary:
    """Write a row to `output` for each row of `sources`. The options are those of `Scoring`."""
    output = None if output is None or os.fspath(output) == "-" else output
    scoring = Scoring(model, scorer, sources, style_of(output), **options)
    refuse_overwrite(output, scoring.inputs)
    rows = skipped = informed = 0
    with (
        progress("scoring", scoring.inputs.size(), "B") as bar,
        closing(scoring.jobs(bar.update)) as jobs,
        Workers(thread_count(threads)) as workers,
    ):
        table, tasks = scoring.start(jobs)
        with open_table(output, table) as write:
            for scored in workers.stream(lambda task: task(), tasks):
                for piece in scored.pieces:
                    write(piece)
                if scored.first_fault and not skipped:
                    logging.getLogger("lrcore").info("first skipped row: %s", scored.first_fault)
                rows, skipped = rows + scored.rows, skipped + scored.skipped
                informed += scored.informed
                bar.set_postfix_str(f"{rows:,} rows", refresh=False)
    check_coverage(scoring.inputs, rows - skipped, informed)
    return ScoreSummary(rows, skipped)


def refuse_overwrite(output: PathLike | None, inputs: Inputs) -> None:
    if output is not None and os.path.isfile(output):
        for path in inputs.all_paths:
            if os.path.isfile(path) and os.path.samefile(path, output):
                raise UsageError(f"{path} is an input; write the predictions to another file")


class Scored(NamedTuple):
    """One block's output, as pieces for `open_table` to write."""

    pieces: list[Any]
    rows: int
    skipped: int
    first_fault: InputError | None
    informed: int
    """The rows that have a feature which the model knows."""


@dataclass
class Scoring:
    """One run of scoring: its checked options, and the work on each block."""

    model: Model
    scorer: Scorer
    sources: Paths
    style: str
    pos: Paths = None
    neg: Paths = None
    format: str | None = None
    encoding: str | None = None
    text: str | int | None = None
    label: str | int | None = None
    labelled: bool = False
    keep: Sequence[str] = ()
    margins: bool = False
    all_classes: bool = False
    digits: int | None = None
    on_error: str = "stop"

    def __post_init__(self) -> None:
        if self.on_error not in ("stop", "skip"):
            raise UsageError(f'on_error must be "stop" or "skip", not {self.on_error!r}')
        if self.digits is not None and self.digits not in range(18):
            raise UsageError(f"digits must be from 0 to 17, not {self.digits!r}")
        self.keep = [self.keep] if isinstance(self.keep, str) else list(map(str, self.keep or ()))
        paths, pos, neg = map(path_list, (self.sources, self.pos, self.neg))
        self.inputs = Inputs(paths, pos, neg, self.format, self.encoding)
        if pos and len(self.model.classes) != 2:
            raise UsageError("--pos and --neg need a model of two classes")
        self.labelled = self.labelled or self.label is not None or bool(pos)

    def jobs(
        self, on_read: Callable[[int], object] = int
    ) -> Generator[tuple[Reader, Job], None, None]:
        """Read the inputs in turn, and yield each block to be parsed."""
        request = Request(
            self.labelled,
            self.text,
            self.label,
            keep=self.keep,
            skip_faults=self.on_error == "skip",
            trained_on=self.model.columns,
        )
        readers = self.inputs.readers(request, partial(detect_for, self.model), on_read)
        with closing(readers):
            for source, reader in readers:
                check_reading(self.model, source, reader)
                for job in reader.jobs:
                    yield reader, job

    def start(
        self, jobs: Iterator[tuple[Reader, Job]], table: PredictionTable | None = None
    ) -> tuple[PredictionTable, Iterator[Callable[[], Scored]]]:
        """Settle the output's columns by the first input, unless given. Add a task a block."""
        first = next(jobs, None)
        table = table or PredictionTable(
            self.style,
            self.model.classes,
            first[0].labelled if first else self.labelled,
            self.keep,
            self.margins,
            self.all_classes,
            self.digits,
        )
        jobs = chain([first] if first else [], jobs)
        return table, (partial(self._score, table, reader.syntax, job) for reader, job in jobs)

    def _score(self, table: PredictionTable, syntax: str, job: Job) -> Scored:
        batch = job()
        pieces, informed, step = [], 0, _MOST_SCORES // self.model.task.width + 1
        for start in range(0, batch.rows.n_rows, step):
            part = slice(start, start + step)
            margins = self._margins(batch, part, syntax)
            informed += int(np.count_nonzero(np.abs(margins[:, 0] - self.model.bias[0]) > 0))
            pieces.append(self._rows(table, batch, part, margins))
        first_fault = None
        if batch.faults:
            row = min(batch.faults)
            first_fault = batch.error(row, batch.faults[row] or self._fault(batch, row, syntax))
            if self.on_error == "stop":
                raise first_fault
        return Scored(pieces, batch.rows.n_rows, len(batch.faults), first_fault, informed)

    def _margins(self, batch: Batch, part: slice, syntax: str) -> Floats:
        """Score some rows, with NaN for comments and bad rows. The bad ones join the faults."""
        margins = self.scorer.margins(batch.rows.take(part), syntax, skip=True)
        for row in np.flatnonzero(np.isnan(margins[:, 0])).tolist():
            batch.faults.setdefault(part.start + row, "")
        margins[[row - part.start for row in batch.faults if part.start <= row < part.stop]] = (
            np.nan
        )
        if batch.comments is not None:
            margins[batch.comments[part]] = np.nan
        return margins

    def _fault(self, batch: Batch, row: int, syntax: str) -> str:
        """Ask the scorer why it skipped a row."""
        try:
            self.scorer.margins(batch.rows.take(slice(row, row + 1)), syntax)
        except RowError as error:
            return error.reason
        return "this row's values are too large to score"

    def _rows(self, table: PredictionTable, batch: Batch, part: slice, margins: Floats) -> Any:
        skipped = np.isnan(margins[:, 0])
        margins[skipped] = 0.0
        chances = self.model.task.probabilities(margins)
        predicted = self.model.task.decide(chances, self.model.threshold)
        scores = self._scores(margins, chances)
        scores[skipped], predicted[skipped] = np.nan, -1
        truth = None
        if table.truth and batch.labels is not None:
            truth = self._truth(batch.labels.take(part))
            truth[0][skipped] = -1
        return table.rows(
            [_part_of(column, part) for column in batch.kept], truth, predicted, scores
        )

    def _scores(self, margins: Floats, chances: Floats) -> Floats:
        two_classes = self.model.task.width == 1
        if self.all_classes and two_classes:
            return (
                margins * (-1.0, 1.0)
                if self.margins
                else self.model.task.class_probabilities(margins)
            )
        scores = margins if self.margins else chances
        return scores if self.all_classes or two_classes else scores.max(axis=1, keepdims=True)

    def _truth(self, labels: Spans) -> Coded:
        """Spell each label as the model does, if it knows it."""
        codes, spellings = labels.distinct()
        names = class_names(self.model.classes)
        known = match_labels(spellings, self.model.classes if self.inputs.paths else ("-1", "+1"))
        spelt = [names[k] if k >= 0 else s.strip() for k, s in zip(known, spellings, strict=True)]
        recoded = np.array([code if name else -1 for code, name in enumerate(spelt)], np.int32)
        return recoded[codes], spelt


def _part_of(column: Column, part: slice) -> Column:
    literal, arrow = (None if each is None else each[part] for each in column[1:])
    return Column(column.spelt.take(part), literal, arrow)
