"""Files into a Dataset."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.errors import Error, InputError, RowError, UsageError
from lrcore.core.notes import held_notes
from lrcore.core.progress import progress
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Label, Offsets, PathLike
from lrcore.core.wording import shown
from lrcore.data.dataset import Dataset
from lrcore.data.positions import Positions
from lrcore.data.side_columns import with_side_columns
from lrcore.data.text_column import PackedTexts
from lrcore.formats.account import Account
from lrcore.formats.base import Batch, ColumnNames, Columns, Reader, Request
from lrcore.formats.choose import FORMATS, Inputs, Paths, detect_labelled, path_list
from lrcore.formats.headers import are_same_columns, note_unused
from lrcore.formats.output_columns import printable
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.fields import KINDS
from lrcore.schema.text import TextFeatures
from lrcore.targets.checks import Blame, LabelCounts, Origin
from lrcore.targets.classes import choose_classes
from lrcore.targets.labels import Labels
from lrcore.targets.task import one_label_task

__all__ = [
    "CHANGED",
    "FORMATS",
    "InputRows",
    "RawRows",
    "class_list",
    "input_rows",
    "read",
    "read_raw",
    "training_request",
]

CHANGED = "the rows changed after they were first read; they must stay as they are"
_NO_TEXT = "this record lacks the text field; give it one, even null, or name another with --text"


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
    weight: str | int | None = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    features: TextFeatures | None = None,
    multi_label: bool = False,
    group: str | int | None = None,
    time: str | int | None = None,
    keep: Sequence[str] = (),
    threads: int | None = None,
    _presence: bool = False,  # leaves words uncounted, for a fit that has no use for counts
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
        category, number: Further columns to learn from: of categories, and of numbers or dates.
        positive: Which of two classes is the positive one.
        classes: All the labels that may occur, however rare.
        features: How to tokenise raw text, or how a feature file's features were made.
        multi_label: Whether a label such as `a,b` is a list of labels. Lists in JSON and Parquet,
            and several `__label__` words on a line, are taken so without being asked.
        group: A column whose equal values mark rows that folds must keep together.
        time: A column of dates or numbers. Each fold then trains on earlier rows than it tests.
        keep: Columns to carry into the predictions that cross-validation writes.
        threads: How many tokenise raw text. By default, every core.
    """
    inputs = Inputs(path_list(paths), path_list(pos), path_list(neg), format, encoding)
    classes = class_list(classes)
    keep = [keep] if isinstance(keep, str) else list(map(str, keep))
    request = training_request(text, label, weight, classes, group, time, keep)
    request = _under(replace(request, category=category, number=number), features)
    raw = read_raw(inputs, request, features, threads, _presence)
    data = raw.rows
    if not len(data):
        raise InputError("there are no rows to read", ", ".join(inputs.all_paths))
    labels = raw.labels.split(classes or ()) if multi_label else raw.labels
    codes, task = choose_classes(LabelCounts.of(labels, raw.blame, raw.origin), positive, classes)
    is_default = features is None and "number" not in data.columns
    data = replace(data, codes=codes[labels.of_row], task=task, default_features=is_default)
    cells: Mapping[Any, Sequence[str]] = data.kept or {}
    data = replace(data, kept={name: cells[name] for name in keep}, sources=inputs.names)
    data = with_side_columns(data, cells.get(request.group), cells.get(request.time))
    if not len(data.vocabulary):
        reason = "the rows have labels, but no features; check --format, --text and --stop-words"
        raise InputError(reason, ", ".join(inputs.all_paths))
    return data


class RawRows(NamedTuple):
    """Rows, perhaps none, whose classes are not yet chosen: `rows` has no usable labels."""

    rows: Dataset
    labels: Labels
    syntax: str
    origin: Origin
    blame: Blame


def read_raw(
    inputs: Inputs,
    request: Request,
    features: TextFeatures | None,
    threads: int | None = 1,
    presence: bool = False,
) -> RawRows:
    """Do the part of `read` that can be done for each input apart."""
    request = _under(request, features)
    collector = _Collector(
        features, partial(MatrixBuilder, threads=threads, presence=presence), request.keep
    )
    with progress("reading", inputs.size(), "B") as bar:
        for reader, batch, rows in _training_rows(inputs, request, bar.update):
            collector.add(reader, batch, rows)
    raw = collector.finish()
    named = {role: name for role, name in raw.rows.columns.items() if getattr(request, role)}
    if raw.rows.features and raw.rows.features.fields:
        named |= raw.rows.features.fields.by_kind()
    return raw._replace(rows=replace(raw.rows, columns=named))


def _under(request: Request, features: TextFeatures | None) -> Request:
    """A model's `features` bring its columns with them, unless others are named."""
    if features and features.fields and all(getattr(request, kind) is None for kind in KINDS):
        return replace(request, trained_on=features.fields.by_kind())
    return request


def class_list(classes: Iterable[Label] | None) -> list[Label] | None:
    if isinstance(classes, str):
        raise UsageError(f"classes must be a list of labels, not the string {shown(classes)}")
    return None if classes is None else list(classes)


def training_request(
    text: Columns,
    label: Columns,
    weight: str | int | None,
    classes: Sequence[Label] | None,
    group: str | int | None = None,
    time: str | int | None = None,
    keep: Sequence[str] = (),
) -> Request:
    folders = None if classes is None else [str(each) for each in classes]
    group, time = (None if name is None else str(name) for name in (group, time))
    keep = [name for name in dict.fromkeys([*keep, group, time]) if name is not None]
    return Request(True, text, label, weight, keep=keep, group=group, time=time, folders=folders)


def _training_rows(
    inputs: Inputs, request: Request, on_read: Callable[[int], object] = int, quiet: bool = False
) -> Iterator[tuple[Reader, Batch, Offsets]]:
    """Yield each batch with those of its rows that are data. Any bad row is an error."""
    with closing(inputs.readers(request, detect_labelled, on_read, quiet)) as readers:
        for source, reader in readers:
            for job in reader.jobs:
                batch = job()
                if batch.textless is not None:
                    for row in np.flatnonzero(batch.textless).tolist():
                        batch.faults.setdefault(row, _NO_TEXT)
                batch.raise_first_fault()
                _enter(source.account, reader, batch)
                if len(rows := batch.data_rows()):
                    yield reader, batch, rows


def _enter(account: Account, reader: Reader, batch: Batch) -> None:
    """Account for the rows that training leaves out."""
    if batch.comments is not None and len(lines := batch.lines[batch.comments & ~batch.is_blank()]):
        what = "{n} repeated header{s}" if reader.names else "{n} comment{s}"
        account.pass_over(what, len(lines), f"on line {lines[0]}")


class _Collector:
    """Gathers the features, labels and weights of batches."""

    def __init__(
        self,
        features: TextFeatures | None,
        new_builder: Callable[[str, TextFeatures | None], MatrixBuilder],
        keep: Sequence[str],
    ):
        self._kept: dict[str, list[str]] = {name: [] for name in keep}
        self._new_builder = new_builder
        self._builder: MatrixBuilder | None = None
        self._features = features
        self._syntax = ""
        self._columns: ColumnNames = {}
        self._labels: list[Labels] = []
        self._origin = Origin.LINES
        self._places = Positions()
        self._weights: list[Floats] = []
        self._texts = PackedTexts()

    def add(self, reader: Reader, batch: Batch, rows: Offsets) -> None:
        syntax, spans = reader.syntax, batch.rows.take(rows)
        self._columns = self._columns or reader.columns
        self._origin = Origin.TABLE if reader.names else self._origin
        builder = self._builder or self._start(reader)
        if self._features and not are_same_columns(reader.fields, self._features.fields):
            found, first = (each or "one text" for each in (reader.fields, self._features.fields))
            raise InputError(f"this file has {found}, but the one before {first}", batch.path)
        if syntax != self._syntax:
            raise InputError(
                f"this file is read as {syntax}, but the one before as {self._syntax}; "
                "give files of one kind, or --format",
                batch.path,
            )
        try:
            builder.add(spans)
        except RowError as error:
            raise batch.error(int(rows[error.row]), error.reason) from None
        assert batch.labels is not None
        self._labels.append(batch.labels.take(rows))
        if batch.weights is not None:
            self._weights.append(_row_weights(batch, batch.weights, rows))
        if syntax == "text":
            self._texts.add(spans)
        for cells, column in zip(self._kept.values(), batch.kept, strict=True):
            cells += printable(column).take(rows).to_texts()
        self._places.add(batch.files or batch.path, batch.lines[rows])

    def _start(self, reader: Reader) -> MatrixBuilder:
        syntax = reader.syntax
        note_unused(reader.unused)
        if syntax == "text" and self._features is None:
            self._features = TextFeatures()
        if self._features and not are_same_columns(reader.fields, self._features.fields):
            self._features = self._features.with_fields(reader.fields)
        self._syntax = syntax
        self._builder = self._new_builder(syntax, self._features)
        return self._builder

    def finish(self) -> RawRows:
        labels = Labels.joined(self._labels)
        rows = Dataset(
            *(self._builder or MatrixBuilder("pairs", None)).finish(),
            labels.of_row,
            one_label_task(()),
            features=self._features,
            from_text=self._syntax == "text",
            row_weights=np.concatenate(self._weights) if self._weights else None,
            texts=self._texts or None,
            columns=self._columns,
            kept=self._kept,
            positions=self._places,
        )
        return RawRows(rows, labels, self._syntax, self._origin, self._places.blame)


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


@dataclass(frozen=True, eq=False)
class _FileTexts:
    """What a pickled Dataset of format version 2 has in place of its texts: where they were.

    It is false if the files no longer hold those rows, so a report goes without their texts.
    """

    inputs: Inputs
    request: Request
    rows: Dataset | None = None

    def of(self, rows: Dataset) -> "_FileTexts":
        return replace(self, rows=replace(rows, texts=None))

    def __bool__(self) -> bool:
        return self._texts is not None

    def __call__(self, rows: Sequence[int]) -> list[str]:
        if self._texts is None:
            reason = "this Dataset needs its texts, but its files changed or went; read it again"
            raise InputError(reason, ", ".join(self.inputs.all_paths))
        return self._texts(rows)

    @cached_property
    def _texts(self) -> Callable[[Sequence[int]], list[str]] | None:
        assert self.rows is not None
        try:
            with held_notes():
                old, new = self.rows, read_raw(self.inputs, self.request, self.rows.features).rows
        except Error:
            return None
        # A random number for each name gives rows of equal features equal sums.
        numbers = np.random.default_rng(0).random((len(old.vocabulary) + 1, 1))
        found = new.matrix.times(numbers[old.vocabulary.locate(new.vocabulary)])
        is_same = len(new) == len(old) and np.allclose(found, old.matrix.times(numbers[:-1]), 1e-12)
        return new.texts if is_same else None


class InputRows(NamedTuple):
    """The input's own header and records, in UTF-8. Each ends in a line feed."""

    header: bytes
    rows: Sequence[bytes]
    suffix: str


def input_rows(
    *paths: PathLike,
    of: Dataset | None = None,
    pos: Paths = None,
    neg: Paths = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    category: Columns = None,
    number: Columns = None,
    label: Columns = None,
    weight: str | int | None = None,
    classes: Iterable[Label] | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    **_unused: Any,
) -> InputRows:
    """Return a record for each row of the Dataset that `read` makes from the same arguments.

    If that was made earlier, give it as `of`, and the files must still have its rows.
    """
    inputs = Inputs(path_list(paths), path_list(pos), path_list(neg), format, encoding)
    if not inputs.can_be_read_again():
        raise UsageError("fold files need input that can be read twice; save it to a file first")
    request = training_request(text, label, weight, class_list(classes), group, time)
    request = replace(request, category=category, number=number, records=True)
    records: list[bytes] = []
    layout, checksum = None, 0
    for reader, batch, rows in _training_rows(inputs, request, quiet=True):
        layout = layout or (reader.header, reader.suffix)
        if layout != (reader.header, reader.suffix):
            reason = "fold files need inputs of one layout, but this one differs from the first"
            raise InputError(reason, batch.path)
        records += [record + b"\n" for record in batch.records.take(rows).to_bytes()]
        checksum = batch.rows.take(rows).checksum(checksum)
    if of is not None:
        has_other_texts = isinstance(of.texts, PackedTexts) and of.texts.checksum() != checksum
        if has_other_texts or len(records) != len(of):
            raise InputError(CHANGED, ", ".join(inputs.all_paths))
    header, suffix = layout or (b"", ".txt")
    return InputRows(header, records, suffix)
