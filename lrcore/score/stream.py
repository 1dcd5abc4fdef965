"""Files in, predictions out, a block at a time.

The calling thread only reads and writes. Workers split, check, score and format the blocks.
"""

import logging
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.progress import progress
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Codes, Floats, PathLike
from lrcore.data.batches import batch_labels
from lrcore.formats.base import Batch, Job, Reader, Request
from lrcore.formats.choose import Inputs, Paths, path_list
from lrcore.formats.output_columns import Coded, Lists, style_of
from lrcore.formats.pipes import is_live
from lrcore.score.answers import best_classes, checked_min_probability, checked_top
from lrcore.score.batch import runs_of
from lrcore.score.blocks import block_margins, first_fault
from lrcore.score.expect import check_coverage, detect_for
from lrcore.score.prediction_table import PredictionTable, open_table
from lrcore.score.scorer import Scorer
from lrcore.storage.inputs import reading, refuse_inputs
from lrcore.storage.output import output_file
from lrcore.targets.labels import Labels
from lrcore.targets.names import class_names, match_labels
from lrcore.targets.task import DECLINED, OneOfMany, SeveralLabels, TwoClasses

__all__ = ["ScoreSummary", "Scored", "Scoring", "score_file"]

Item = TypeVar("Item")

_SCORES_AT_ONCE = 1 << 16


class ScoreSummary(NamedTuple):
    """How many rows were written, and how many of them are NA for being bad."""

    rows: int
    skipped: int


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
    rows = skipped = informed = 0
    with (
        scoring.guarding(output),
        progress("scoring", scoring.inputs.size(), "B") as bar,
        _closed_if_idle(scoring.jobs(bar.update)) as jobs,
        Workers(thread_count(threads)) as workers,
    ):
        table, tasks = scoring.start(jobs)
        files = (sys.stdin if path == "-" else path for path in scoring.inputs.all_paths)
        in_order = workers.relay if any(map(is_live, files)) else workers.stream
        with open_table(output, table) as write:
            for scored in in_order(lambda task: task(), tasks):
                for piece in scored.pieces:
                    write(piece)
                if scored.first_fault and not skipped:
                    logging.getLogger("lrcore").info("first skipped row: %s", scored.first_fault)
                rows, skipped = rows + scored.rows, skipped + scored.skipped
                informed += scored.informed
                bar.set_postfix_str(f"{rows:,} rows", refresh=False)
    check_coverage(scoring.inputs, rows - skipped, informed)
    return ScoreSummary(rows, skipped)


@contextmanager
def _closed_if_idle(jobs: Generator[Item, None, None]) -> Iterator[Iterator[Item]]:
    """Close the inputs after the block, unless a thread is still waiting on one of them."""
    try:
        yield jobs
    finally:
        with suppress(ValueError):
            jobs.close()


class Scored(NamedTuple):
    """One block's output, as pieces for `open_table` to write."""

    pieces: list[Any]
    rows: int
    skipped: int
    first_fault: InputError | None
    informed: bool
    """Whether any row has a feature which the model knows."""


@dataclass
class Scoring:
    """One run of scoring: its checked options, and the work on each block."""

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
    top: int | None = None
    min_probability: float | None = None
    prefix: str | None = None

    def __post_init__(self) -> None:
        self.model = self.scorer.model
        if self.on_error not in ("stop", "skip"):
            raise UsageError(f'on_error must be "stop" or "skip", not {self.on_error!r}')
        if self.digits is not None and self.digits not in range(18):
            raise UsageError(f"digits must be from 0 to 17, not {self.digits!r}")
        if self.top is not None:
            self.top = checked_top(self.model.task, self.top)
            if self.all_classes:
                raise UsageError("give --top or --all-classes, not both")
        if self.min_probability is not None:
            checked_min_probability(self.min_probability)
        self.keep = [self.keep] if isinstance(self.keep, str) else list(map(str, self.keep or ()))
        paths, pos, neg = map(path_list, (self.sources, self.pos, self.neg))
        self.inputs = Inputs(paths, pos, neg, self.format, self.encoding)
        if pos and not isinstance(self.model.task, TwoClasses):
            raise UsageError("--pos and --neg need a model of two classes")
        self.labelled = self.labelled or self.label is not None or bool(pos)
        self.detect = partial(detect_for, self.model)
        self.request = Request(
            self.labelled,
            self.text,
            self.label,
            keep=self.keep,
            skip_faults=self.on_error == "skip",
            trained_on=self.model.schema.names,
            prompt=True,
        )

    @contextmanager
    def guarding(self, output: PathLike | None) -> Iterator[None]:
        """Refuse at once an output that cannot be written, or that would replace an input."""
        with reading([*self.inputs.all_paths, self.model.file]):
            if output is None:
                refuse_inputs(None)
            else:
                output_file(output)
            yield

    def jobs(
        self, on_read: Callable[[int], object] = int
    ) -> Generator[tuple[Reader, Job], None, None]:
        """Read the inputs in turn, and yield each block to be parsed."""
        readers = self.inputs.readers(self.request, self.detect, on_read)
        with closing(readers):
            for _, reader in readers:
                for job in reader.jobs:
                    yield reader, job

    def start(
        self, jobs: Iterator[tuple[Reader, Job]], table: PredictionTable | None = None
    ) -> tuple[PredictionTable, Iterator[Callable[[], Scored]]]:
        """Settle the output's columns by the first input, unless given. Add a task a block."""
        first = next(jobs, None)
        table = table or PredictionTable(
            self.style,
            self.model.task,
            first[0].labelled if first else self.labelled,
            self.keep,
            self.margins,
            self.all_classes,
            self.digits,
            self.top,
            self.prefix,
        )
        if self.prefix is None and table.own_names[0].startswith("new_"):
            note('a kept name is taken, so the new columns start with "new_"; see --prefix')
        jobs = chain([first] if first else [], jobs)
        return table, (partial(self._score, table, job) for _, job in jobs)

    def whole_batch(self, work: tuple[Reader, Job]) -> tuple[Floats, Batch]:
        """Return the margins of all of a block's rows, and the rows."""
        batch = work[1]()
        margins = block_margins(self.scorer, batch, slice(0, batch.cells.n_rows))
        self._first_fault(batch)
        return margins, batch

    def _score(self, table: PredictionTable, job: Job) -> Scored:
        batch = job()
        pieces, informed = [], False
        truth = self._truth(batch_labels(batch)) if table.truth and batch.labels else None
        runs, found = runs_of(self.model, batch.cells.n_rows), []
        # A batch with no rows still tells the types of its kept columns.
        for run in runs:
            margins = block_margins(self.scorer, batch, run)
            informed = informed or bool((np.abs(margins - self.model.bias) > 0).any())
            found.append(self._results(margins))
            # With many classes a run is short, so the few scores kept of each are written together.
            if run is runs[-1] or len(found) * found[0][1].size >= _SCORES_AT_ONCE:
                predicted, scores = map(np.concatenate, zip(*found, strict=True))
                part, found = slice(run.stop - len(scores), run.stop), []
                kept = [column.part(part) for column in batch.kept]
                own_truth = truth and truth.part(part, np.isnan(scores[:, 0]))
                pieces.append(table.rows(kept, own_truth, predicted, scores))
        fault = self._first_fault(batch)
        return Scored(pieces, batch.cells.n_rows, len(batch.faults), fault, informed)

    def _first_fault(self, batch: Batch) -> InputError | None:
        fault = first_fault(self.scorer, batch)
        if fault and self.on_error == "stop":
            raise fault
        return fault

    def _results(self, margins: Floats) -> tuple[Codes, Floats]:
        """Return the labels and the scores to write. A skipped row's scores are NaN."""
        skipped = np.isnan(margins[:, 0])
        margins[skipped] = 0.0
        predicted, scores = self._best(margins) if self.top else self._answers(margins)
        scores[skipped] = np.nan
        predicted[skipped] = False if predicted.dtype == np.bool_ else DECLINED
        return predicted, scores

    def _best(self, margins: Floats) -> tuple[Codes, Floats]:
        """Return each row's likeliest classes, and their scores."""
        assert self.top
        codes, chances = best_classes(self.model.task, margins, self.top)
        scores = chances
        if self.margins:
            scores = np.take_along_axis(self.model.task.class_margins(margins), codes, axis=1)
        if self.min_probability:
            codes[chances < self.min_probability] = DECLINED
        return codes, scores

    def _answers(self, margins: Floats) -> tuple[Codes, Floats]:
        """Return each row's prediction, and the scores to write beside it."""
        model, task = self.model, self.model.task
        chances = task.probabilities(margins)
        least = model.min_probability if self.min_probability is None else self.min_probability
        predicted = task.answer(chances, model.threshold, least)
        if self.all_classes and isinstance(task, TwoClasses):
            margins, chances = task.class_margins(margins), task.class_probabilities(margins)
        scores = margins if self.margins else chances
        if isinstance(task, OneOfMany) and not self.all_classes:
            return predicted, scores.max(axis=1, keepdims=True)
        return predicted, scores

    def _truth(self, labels: Labels) -> Coded | Lists:
        """Spell each label as the model does, if it knows it."""
        several = isinstance(self.model.task, SeveralLabels)
        if several:
            lists = labels.split(self.model.classes).spellings
        else:
            lists = [(",".join(s) if isinstance(s, tuple) else s,) for s in labels.spellings]
        numbers: dict[str, int] = {}
        items = np.array(
            [numbers.setdefault(s, len(numbers)) for own in lists for s in own], np.int32
        )
        known = match_labels(numbers, self.model.classes if self.inputs.paths else ("-1", "+1"))
        names = class_names(self.model.classes)
        spelt = [names[k] if k >= 0 else s.strip() for k, s in zip(known, numbers, strict=True)]
        if several:
            return Lists.of_kinds(labels.of_row, list(map(len, lists)), Coded(items, spelt))
        recoded = np.array([code if spelt[code] else -1 for code in items.tolist()], np.int32)
        return Coded(recoded[labels.of_row], spelt)
