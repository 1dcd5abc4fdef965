"""Files into a Dataset."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.cached import cached_property
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.progress import progress
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers, thread_count
from lrcore.core.types import Codes, Floats, Label, Offsets, PathLike
from lrcore.core.wording import shown
from lrcore.data.batches import Positions
from lrcore.data.dataset import Dataset
from lrcore.data.row_store import MOST_WRITERS, RowStore
from lrcore.data.side_columns import with_side_columns
from lrcore.data.truth import Truth, batch_truth, joined_truth
from lrcore.formats.base import Batch, Columns, Reader, Request
from lrcore.formats.choose import Inputs, Paths, detect_labelled, path_list
from lrcore.formats.columns import note_unused
from lrcore.formats.output_columns import printable
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.targets.checks import LabelCounts, Origin
from lrcore.targets.classes import choose_classes
from lrcore.targets.labels import Blame, Labels
from lrcore.targets.number import OneNumber
from lrcore.targets.task import Task

__all__ = ["CHANGED", "InputRows", "Reading", "Unclassified", "read", "require_alike"]

CHANGED = "the rows changed after they were first read; they must stay as they are"
_OF_CLASSES = ("label", "pos", "neg", "positive", "classes", "multi_label")


def read(
    *paths: PathLike,
    pos: Paths = None,
    neg: Paths = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    category: Columns = None,
    number: Columns = None,
    label: Columns = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    features: TextFeatures | None = None,
    multi_label: bool = False,
    group: str | int | None = None,
    time: str | int | None = None,
    date_format: str | None = None,
    keep: Sequence[str] = (),
    threads: int | None = None,
    memory: int | str | None = None,
) -> Dataset:
    """Read labelled rows from files, joined in order. "-" is standard input.

    Args:
        pos, neg: Instead of `paths`, files with one text of that class a line.
        format: pairs, svmlight, text, fasttext, csv, quoted, unquoted, jsonl, json, xlsx, parquet
            or folders. By default it follows from the extension, or else from the first rows.
        encoding: That of the files, if not UTF-8.
        text, label, weight: A table's columns, by name or by number from 1. The first two are
            found without being named where they are obvious. `label` may list several columns of
            0 and 1, each of which is then a label, and `text` may list several of text.
        target: In place of `label`, the column of a number to predict. 1 also stands for the first
            word of each line, in the formats that have no columns.
        category, number: Further columns to learn from: of categories, and of numbers or dates.
        positive: Which of two classes is the positive one.
        classes: All the labels that may occur, however rare.
        features: How to tokenise raw text, or how a feature file's features were made.
        multi_label: Whether a label such as `a,b` is a list of labels. Lists in JSON and Parquet,
            and several `__label__` words on a line, are taken so without being asked.
        group: A column whose equal values mark rows that folds must keep together.
        time: A column of dates or numbers. Each fold then trains on earlier rows than it tests.
        date_format: How the dates of `time` and `number` are written, such as "%d/%m/%Y".
        keep: Columns to carry into the predictions that cross-validation writes.
        threads: How many tokenise raw text. By default, every core.
        memory: How much the process may use, such as "2GB". Rows beyond it go to temporary files.
    """
    return Reading(**locals()).dataset()


class Unclassified(NamedTuple):
    """Rows, perhaps none, with their labels as they were written. Raw ones are not tokenised."""

    rows: Dataset
    labels: Truth
    syntax: str
    origin: Origin
    blame: Blame


class InputRows(NamedTuple):
    """The input's own header and records, in UTF-8. Each ends in a line feed."""

    header: bytes
    rows: Sequence[bytes]
    suffix: str


@dataclass
class Reading:
    """The arguments of `read`, and what can be read with them."""

    paths: Paths = ()
    pos: Paths = None
    neg: Paths = None
    format: str | None = None
    encoding: str | None = None
    text: Columns = None
    category: Columns = None
    number: Columns = None
    label: Columns = None
    target: str | int | None = None
    weight: str | int | None = None
    positive: Label | None = None
    classes: Iterable[Label] | None = None
    features: TextFeatures | None = None
    multi_label: bool = False
    group: str | int | None = None
    time: str | int | None = None
    date_format: str | None = None
    keep: Sequence[str] = ()
    threads: int | None = None
    memory: int | str | Budget | None = None
    earlier: Schema | None = None
    """That of a model to update, whose columns are looked for."""
    known: Sequence[Label] = ()
    """Its classes, which are no mistake however rare."""
    borrows: bool = False
    """Whether the rows may need their files, as those of a command may: they end with it."""

    def __post_init__(self) -> None:
        if isinstance(self.classes, str):
            raise UsageError(
                f"classes must be a list of labels, not the string {shown(self.classes)}"
            )
        self.classes = None if self.classes is None else list(self.classes)
        self.keep = [self.keep] if isinstance(self.keep, str) else list(map(str, self.keep))
        if self.target is not None:
            for name in _OF_CLASSES:
                if getattr(self, name) is not None and getattr(self, name) is not False:
                    raise UsageError(f"give --target or --{name.replace('_', '-')}, not both")

    @cached_property
    def inputs(self) -> Inputs:
        paths, pos, neg = map(path_list, (self.paths, self.pos, self.neg))
        return Inputs(paths, pos, neg, self.format, self.encoding)

    @property
    def request(self) -> Request:
        group, time = (None if name is None else str(name) for name in (self.group, self.time))
        given, are_named = Schema.given(self.features), (self.text, self.category, self.number)
        return Request(
            True,
            self.text,
            self.label if self.target is None else self.target,
            self.weight,
            keep=[name for name in dict.fromkeys([*self.keep, group, time]) if name is not None],
            group=group,
            time=time,
            folders=None if self.classes is None else list(map(str, self.classes)),
            trained_on=(self.earlier or given).names if are_named == (None, None, None) else {},
            category=self.category,
            number=self.number,
            is_number=self.target is not None,
        )

    def dataset(self, presence: bool = False) -> Dataset:
        """With `presence`, words are left uncounted, for a fit that has no use for counts."""
        found, where = self.unclassified(self.inputs), ", ".join(self.inputs.all_paths)
        if not len(found.rows):
            raise InputError("there are no rows to read", where)
        codes, task = self._coded(found)
        cells: Mapping[str | None, Sequence[str]] = {**(found.rows.kept or {})}  # type: ignore[dict-item]
        data = replace(
            found.rows,
            codes=codes,
            task=task,
            kept={name: cells[name] for name in self.keep},
            sources=self.inputs.names,
        )
        group, time = cells.get(self.request.group), cells.get(self.request.time)
        data = with_side_columns(data, group, time, self.date_format)
        if not data.is_whole:
            data = data.tokenised(self.threads, presence, Budget.of(self.memory))
        if not len(data.vocabulary):
            reason = (
                "the rows have labels, but no features; check --format, --text and --stop-words"
            )
            raise InputError(reason, where)
        return data

    def _coded(self, found: Unclassified) -> tuple[Codes, Task]:
        if not isinstance(labels := found.labels, Labels):
            return labels, OneNumber()
        labels = labels.split(self.classes or ()) if self.multi_label else labels
        counts = LabelCounts.of(labels, found.blame, found.origin)
        codes, task = choose_classes(counts, self.positive, self.classes, self.known)
        return codes[labels.of_row], task

    def unclassified(self, inputs: Inputs) -> Unclassified:
        """Do the part of `read` that can be done for each input apart."""
        size, threads = inputs.size(), min(thread_count(self.threads), MOST_WRITERS)
        with Workers(threads) as writers, progress("reading", size, "B") as bar:
            store = RowStore(Budget.of(self.memory), size or 0, writers, self.borrows)
            collector = _Collector(self, store)
            for found in _training_rows(inputs, self.request, bar.update):
                collector.add(*found)
            return collector.finish()

    def records(self, of: Dataset | None = None) -> InputRows:
        """Return a record for each row of `dataset`. If that is given, they must be the same."""
        if not self.inputs.can_be_read_again():
            raise UsageError(
                "fold files need input that can be read twice; save it to a file first"
            )
        records: list[bytes] = []
        layout, checksum, request = None, 0, replace(self.request, records=True)
        for reader, batch, _, rows in _training_rows(self.inputs, request, quiet=True):
            layout = layout or (reader.header, reader.suffix)
            if layout != (reader.header, reader.suffix):
                reason = "fold files need inputs of one layout, but this one differs from the first"
                raise InputError(reason, batch.path)
            records += [record + b"\n" for record in batch.records.take(rows).to_bytes()]
            checksum = batch.cells.take(rows).checksum(checksum)
        if of and (len(records) != len(of) or (of.texts and of.texts.checksum() != checksum)):
            raise InputError(CHANGED, ", ".join(self.inputs.all_paths))
        header, suffix = layout or (b"", ".txt")
        return InputRows(header, records, suffix)

    def schema_of(self, reader: Reader, first: Cells) -> Schema:
        """Return the schema of the first input. It names a label's column only if the user did."""
        given, named = Schema.given(self.features), dict(reader.columns)
        if first.syntax != "text":
            return Schema(features=given.features)
        if self.request.label is None:
            named.pop("label", None)
        found = Schema.named(named, given.features)
        if given.is_table and given.has_columns_of(found):
            return replace(given, label=found.label)
        return found.spelt_as(first, self.date_format)


def require_alike(
    found: tuple[str, Schema], first: tuple[str, Schema], path: str, other: str = "the one before"
) -> None:
    """Refuse an input whose syntax or columns are not those of the first."""
    if found[0] != first[0]:
        reason = f"this file is read as {found[0]}, but {other} as {first[0]}"
        raise InputError(f"{reason}; give files of one kind, or --format", path)
    if not found[1].has_columns_of(first[1]):
        raise InputError(f"this file has {found[1]}, but {other} {first[1]}", path)


def _training_rows(
    inputs: Inputs, request: Request, on_read: Callable[[int], object] = int, quiet: bool = False
) -> Iterator[tuple[Reader, Batch, Truth, Offsets]]:
    """Yield each batch, its labels, and those of its rows that are data. A bad row is an error."""
    with closing(inputs.readers(request, detect_labelled, on_read, quiet)) as readers:
        for source, reader in readers:
            for job in reader.jobs:
                labels = batch_truth(batch := job(), request.is_number)
                batch.raise_first_fault()
                if len(lines := batch.lines[batch.is_comment() & ~batch.is_blank()]):
                    what = "{n} repeated header{s}" if reader.names else "{n} comment{s}"
                    source.account.pass_over(what, len(lines), f"on line {lines[0]}")
                if len(rows := batch.data_rows()):
                    yield reader, batch, labels, rows


class _Collector:
    """Gathers the rows, labels and weights of batches."""

    def __init__(self, reading: Reading, rows: RowStore):
        self._reading, self._rows = reading, rows
        self._kept: dict[str, list[str]] = {name: [] for name in reading.request.keep}
        self._syntax, self._schema, self._origin = "", Schema(), Origin.LINES
        self._labels: list[Truth] = []
        self._positions = Positions()
        self._weights: list[Floats] = []

    def add(self, reader: Reader, batch: Batch, labels: Truth, rows: Offsets) -> None:
        cells = batch.cells.take(rows)
        if not self._syntax:
            note_unused(reader.unused)
            self._syntax, self._schema = cells.syntax, self._reading.schema_of(reader, cells)
        found = cells.syntax, Schema.named(reader.columns)
        require_alike(found, (self._syntax, self._schema), batch.path)
        try:
            self._rows.add(cells)
        except RowError as error:
            raise batch.error(int(rows[error.row]), error.reason) from None
        self._origin = Origin.TABLE if reader.names else self._origin
        self._labels.append(labels.take(rows))
        if batch.weights is not None:
            self._weights.append(_row_weights(batch, batch.weights, rows))
        for kept, column in zip(self._kept.values(), batch.kept, strict=True):
            kept += printable(column).take(rows).to_texts()
        self._positions.add(batch, rows)

    def finish(self) -> Unclassified:
        rows = replace(
            self._rows.finish(self._schema),
            row_weights=np.concatenate(self._weights) if self._weights else None,
            kept=self._kept,
            positions=self._positions,
            default_features=self._reading.features is None,
        )
        if rows.texts:
            rows.texts.blame = self._positions.blame
        labels = joined_truth(self._labels)
        return Unclassified(rows, labels, self._syntax, self._origin, self._positions.blame)


def _row_weights(batch: Batch, cells: Spans, rows: Offsets) -> Floats:
    weights = np.empty(len(rows))
    for index, cell in enumerate(cells.take(rows).to_texts()):
        try:
            weights[index] = float(cell)
        except ValueError:
            weights[index] = math.nan
        if not 0 <= weights[index] < math.inf:
            reason = f"the weight {shown(cell)} is not a number of 0 or more, written like 1.5"
            raise batch.error(int(rows[index]), reason)
    return weights
