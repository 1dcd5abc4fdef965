"""Inputs that were read apart, and how they come to share their columns and classes."""

import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lrcore.core.cells import KINDS
from lrcore.core.errors import InputError, UsageError
from lrcore.core.matrix import Matrix
from lrcore.core.notes import Note, held_notes, note
from lrcore.core.shards import Shard
from lrcore.core.types import Codes, Floats, Kept
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import listed, shown
from lrcore.data import dataset
from lrcore.data.frames import frame_request
from lrcore.data.memory import unlabelled
from lrcore.data.raw_rows import RawRows
from lrcore.data.reading import CHANGED, Reading, Unclassified, require_alike
from lrcore.data.side_columns import column_cells, read_groups
from lrcore.data.tokenising import Tokenised
from lrcore.data.truth import truth_of
from lrcore.formats.base import Request
from lrcore.formats.choose import Inputs
from lrcore.formats.columns import Sample
from lrcore.schema.dates import read_times
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.targets.checks import LabelCounts, Origin
from lrcore.targets.classes import choose_classes
from lrcore.targets.labels import Blame, Labels, blame_row
from lrcore.targets.number import OneNumber
from lrcore.targets.task import Task

__all__ = [
    "Piece",
    "Unpacker",
    "file_piece",
    "frame_reading",
    "header_of",
    "joined_cells",
    "memory_piece",
    "merge_labels",
    "neighbours",
    "side_cells",
    "side_columns",
    "tuple_rows",
    "with_rows",
]

_ENTRIES_A_FEATURE = 8  # an entry takes 4 bytes, and an answer has a few vectors of 8 a feature
_NONE = Labels.joined([])
_NO_ROWS = Matrix(np.zeros(1, np.int64), np.empty(0, np.int32), None, 0)


class Unpacked(NamedTuple):
    """Some rows in memory, taken apart."""

    X: Any
    y: Any
    weights: Any
    request: Request | None = None
    """Which columns of X to read."""
    kept: Kept | None = None


Unpacker: TypeAlias = Callable[[Any], Unpacked]


@dataclass(frozen=True)
class Outline:
    """What the client needs to know of a piece. It does not grow with the rows."""

    name: str
    syntax: str
    schema: Schema
    n_rows: int
    tally: LabelCounts
    places: list[InputError]
    """For each spelling of a label, an error with no reason yet that names its first row."""
    notes: list[Note]
    checksum: int


@dataclass(frozen=True, eq=False)
class Piece:
    """The rows of one file, or of one partition of a collection, with columns of their own."""

    texts: RawRows | None
    features: tuple[Matrix, Vocabulary]
    """Those of rows that are no texts."""
    truth: Codes
    """Each row's number among the outline's spellings, or else its target."""
    row_weights: Floats
    outline: Outline
    kept: Kept
    blame: Blame

    @classmethod
    def of(cls, name: str, raw: Unclassified, notes: Sequence[Note] = ()) -> "Piece":
        rows, matrix, labels = raw.rows, raw.rows.matrix, raw.labels
        codes: Codes
        codes, labels = (labels.of_row, labels) if isinstance(labels, Labels) else (labels, _NONE)
        weights = np.ones(len(rows)) if rows.row_weights is None else rows.row_weights
        tally = LabelCounts.of(labels, blame_row, raw.origin)
        places = [raw.blame(row, "") for row in tally.first_rows.tolist()]
        arrays: list[Any] = [codes, weights]
        if rows.texts is not None:  # the same, however they are tokenised
            checksum, rows.texts.blame = rows.texts.checksum(), raw.blame
        else:
            checksum = zlib.crc32(rows.vocabulary.to_buffers()[0])
            arrays += [matrix.indptr, matrix.indices[:], matrix.loaded().values]
        for array in arrays:
            checksum = zlib.crc32(b"" if array is None else array.data, checksum)
        outline = Outline(
            name, raw.syntax, rows.schema, len(rows), tally, places, [*notes], checksum
        )
        return cls(
            rows.texts,
            (matrix, rows.vocabulary),
            codes,
            weights,
            outline,
            rows.kept or {},
            raw.blame,
        )

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, (self.texts, self.features[0]))) + 12 * self.outline.n_rows

    def unchanged(self, checksum: int) -> "Piece":
        """After a worker's death, this runs again on a piece that was read again."""
        if self.outline.checksum != checksum:
            raise InputError(CHANGED, self.outline.name)
        return self

    def labelled(self, codes: Codes) -> Shard:
        """Return the rows without their features, given the code of each spelling."""
        return Shard(_NO_ROWS, codes[self.truth] if len(codes) else self.truth, self.row_weights)


def file_piece(reading: Reading, inputs: Inputs, features: TextFeatures | None) -> Piece:
    with held_notes() as notes:
        raw = replace(reading, features=features, threads=1).unclassified(inputs)
    return Piece.of(inputs.all_paths[0], raw, notes)


def _frame_rows(
    request: Request | None, label: list[Any], weight: Any, keep: Sequence[str], frame: Any
) -> Unpacked:
    """Without a request, the rows are all the other columns: one of texts, or any of numbers."""
    others = [name for name in frame.columns if name not in (*label, weight, *keep)]
    weights = None if weight is None else frame[weight]
    kept = {name: column_cells("keep", name, frame, len(frame)) for name in keep}
    return Unpacked(frame if request else frame[others], frame[label], weights, request, kept)


def tuple_rows(partition: Iterable[Any]) -> Unpacked:
    items = list(partition)
    if not all(isinstance(item, tuple | list) and len(item) in (2, 3) for item in items):
        raise InputError("each item of the bag must be (row, label) or (row, label, weight)")
    weights = [item[2] if len(item) == 3 else 1 for item in items]
    return Unpacked([item[0] for item in items], [item[1] for item in items], weights)


def memory_piece(
    reading: Reading, name: str, unpack: Unpacker, partition: Any, features: TextFeatures | None
) -> Piece:
    try:
        X, y, weights, asked, kept = unpack(partition)
        # What the classes are, and which labels are stray, only all the partitions can tell.
        with held_notes() as notes:
            rows = unlabelled(X, Schema.given(features), asked, reading.date_format)
        rows = replace(rows, kept=kept, row_weights=dataset.checked_row_weights(weights, len(rows)))
        labels = truth_of(y, reading.target is not None)
    except InputError as error:
        raise InputError(str(error), name) from None
    syntax = "text" if rows.schema.from_text else "features"
    raw = Unclassified(rows, labels, syntax, Origin.MEMORY, partial(_in_partition, name))
    return Piece.of(name, raw, notes)


def _in_partition(name: str, row: int, reason: str) -> InputError:
    return InputError(f"row {row}: {reason}", name)


def frame_reading(columns: list[Any], request: Request) -> tuple[list[Any], Unpacker]:
    """Return the columns of a dataframe that are needed, and how to take a part of it apart."""
    label, weight = request.label, request.weight
    if isinstance(label, str) and label not in columns and "," in label:
        label = [name.strip() for name in label.split(",")]
    labels = [label] if isinstance(label, str | int) else list(label or ())
    if not labels:
        raise UsageError(f"name a column with label= or target=; there are {listed(columns)}")
    named = [name for name in (*labels, weight, *request.keep) if name is not None]
    for name in named:
        if name not in columns:
            raise UsageError(f"there is no column {shown(name)}; there are {listed(columns)}")
    kinds = {kind: getattr(request, kind) for kind in KINDS}
    if not (wanted := frame_request(kinds)):
        return columns, partial(_frame_rows, None, labels, weight, request.keep)
    try:
        chosen = Sample.of_names(columns).choose(replace(wanted, label=list(map(str, labels))))
    except InputError as error:  # as for a wrong label=, the call is at fault and not the rows
        raise UsageError(str(error)) from None
    used = dict.fromkeys([*(columns[index] for index in chosen.cells), *named])
    return list(used), partial(_frame_rows, wanted, labels, weight, request.keep)


def with_rows(outlines: Sequence[Outline]) -> list[int]:
    """Return which pieces have rows. They must be of one kind, and the first speaks for all."""
    filled = [index for index, outline in enumerate(outlines) if outline.n_rows]
    if not filled:
        raise InputError("there are no rows to read", outlines[0].name)
    first = outlines[filled[0]]
    for held in first.notes:
        note(*held)
    for own in (outlines[index] for index in filled):
        require_alike((own.syntax, own.schema), (first.syntax, first.schema), own.name, first.name)
    return filled


def header_of(first: Outline, found: Tokenised, task: Task, codes: Codes) -> dataset.Dataset:
    """Return a Dataset with all that the pieces share, and no rows."""
    return dataset.Dataset(
        replace(_NO_ROWS, n_features=len(found.vocabulary)),
        found.vocabulary,
        codes[:0],
        task,
        first.schema,
        **found.fields,
    )


def merge_labels(
    outlines: Sequence[Outline],
    reading: Reading,
) -> tuple[Task, tuple[int, ...], list[Codes]]:
    """Return the task, the rows of each class, and for each piece the code of each spelling."""
    if reading.target is not None:
        return OneNumber(), (), [np.empty(0)] * len(outlines)
    tallies = [outline.tally for outline in outlines]
    starts = accumulate((outline.n_rows for outline in outlines[:-1]), initial=0)
    first_rows = np.concatenate([t.first_rows + at for t, at in zip(tallies, starts, strict=True)])
    errors = (place for outline in outlines for place in outline.places)
    places = dict(zip(first_rows.tolist(), errors, strict=True))

    def blame(row: int, reason: str) -> InputError:
        return InputError(places[row].args[0] + reason, places[row].path, places[row].line)

    # Here a "row" of `labels` is one piece's spelling.
    labels = Labels.joined(
        [Labels(np.arange(len(t.counts), dtype=np.int32), t.spellings, t.columns) for t in tallies]
    )
    labels = labels.split(reading.classes or ()) if reading.multi_label else labels
    counts = np.concatenate([tally.counts for tally in tallies])
    apart = LabelCounts([], counts, first_rows, blame, tallies[0].origin, labels.columns)
    together = apart.regrouped(labels, np.arange(len(counts)))
    codes, task = choose_classes(together, reading.positive, reading.classes, reading.known)
    codes = codes[labels.of_row]
    class_counts = task.totals(codes, counts.astype(np.float64))
    bounds = np.cumsum([len(tally.counts) for tally in tallies[:-1]], dtype=np.int64)
    return task, tuple(map(int, class_counts)), np.split(codes, bounds)


def neighbours(n_entries: Sequence[int], n_features: int) -> list[slice]:
    """Join neighbours until each one's entries are as large as what it answers a pass with.

    This depends on the data alone, so that the sums do not depend on the cluster.
    """
    starts, entries = [0], 0
    for index, count in enumerate(n_entries):
        entries += count
        if entries >= _ENTRIES_A_FEATURE * n_features:
            starts.append(index + 1)
            entries = 0
    # What is left over goes with the last group.
    starts = starts[:-1] or [0]
    return list(map(slice, starts, [*starts[1:], len(n_entries)]))


def joined_cells(names: Sequence[str], pieces: Sequence[Piece]) -> dict[str, list[str]]:
    return {name: [cell for piece in pieces for cell in piece.kept[name]] for name in names}


def side_cells(piece: Piece, request: Request) -> Piece:
    """Leave only what `side_columns` needs, as that is sent to one worker."""
    kept = {name: piece.kept[name] for name in (request.group, request.time) if name}
    nothing = None, (_NO_ROWS, Vocabulary()), piece.truth[:0], piece.row_weights[:0]
    return Piece(*nothing, piece.outline, kept, piece.blame)


def side_columns(pieces: Sequence[Piece], reading: Reading) -> tuple[Any, Any, list[Note]]:
    """Return the group and the time of all the rows, which no piece can number by itself."""
    request, starts = reading.request, np.cumsum([0, *(own.outline.n_rows for own in pieces)])
    cells = joined_cells(list(pieces[0].kept), pieces)

    def blame(row: int, reason: str) -> InputError:
        owner = int(starts.searchsorted(row, "right")) - 1
        return pieces[owner].blame(row - int(starts[owner]), reason)

    with held_notes() as notes:
        group = read_groups(cells[request.group], blame) if request.group else None
        time = read_times(cells[request.time], blame, reading.date_format) if request.time else None
    return group, time, notes
