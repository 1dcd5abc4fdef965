"""Inputs that were read apart, and how they come to share their columns and classes."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.notes import Note, note
from lrcore.core.shards import Shard
from lrcore.core.task import SeveralLabels, Task
from lrcore.core.types import Codes, Floats, Ids, Label
from lrcore.core.vocabulary import Vocabulary
from lrcore.dask.dataset import Dataset
from lrcore.dask.graph import Parts, Remote, each, run, share
from lrcore.features.text import TextFeatures
from lrcore.io import dataset
from lrcore.io.classes import blame_row, choose_classes
from lrcore.io.label_checks import Tally
from lrcore.io.labels import Labels
from lrcore.io.read import RawRows

__all__ = ["Piece", "Reading", "assemble"]


@dataclass(frozen=True)
class _Outline:
    """What the client needs to know of a piece. It does not grow with the rows."""

    name: str
    syntax: str
    features: TextFeatures | None
    columns: Mapping[str, str]
    n_rows: int
    n_entries: int
    tally: Tally
    places: list[InputError]
    """For each spelling of a label, an error with no reason yet that names its first row."""
    notes: list[Note]
    checksum: int


@dataclass(frozen=True, eq=False)
class Piece:
    """The rows of one file, or of one partition of a collection, with columns of their own."""

    matrix: Matrix
    vocabulary: Vocabulary
    spelling_of_row: Ids
    row_weights: Floats
    outline: _Outline

    @classmethod
    def of(cls, name: str, raw: RawRows, notes: Sequence[Note] = ()) -> "Piece":
        rows, matrix, codes = raw.rows, raw.rows.matrix, raw.labels.of_row
        weights = np.ones(len(rows)) if rows.row_weights is None else rows.row_weights
        tally = Tally.of(raw.labels, blame_row, raw.origin)
        places = [raw.blame(row, "") for row in tally.first_rows.tolist()]
        checksum = 0
        for array in (matrix.indptr, matrix.indices, matrix.values, codes, weights):
            checksum = zlib.crc32(b"" if array is None else array.data, checksum)
        checksum = zlib.crc32(rows.vocabulary.to_buffers()[0], checksum)
        sizes = len(rows), len(matrix.indices)
        outline = _Outline(
            name, raw.syntax, rows.features, rows.columns, *sizes, tally, places, [*notes], checksum
        )
        return cls(matrix, rows.vocabulary, codes, weights, outline)

    def __sizeof__(self) -> int:
        return self.matrix.nbytes + 32 * len(self.vocabulary) + 12 * self.outline.n_rows


Reading = Callable[[TextFeatures | None], Remote[Piece]]
"""Starts to read one input under the given text settings, or else those that suit it."""


def assemble(
    readings: Sequence[Reading],
    features: TextFeatures | None,
    positive: Label | None,
    classes: Sequence[Label] | None,
    multi_label: bool,
) -> Dataset:
    """Read the inputs, and give them the columns and classes that reading them in turn would."""
    pieces, outlines = _read_alike(readings, features)
    task, counts, codes = _merge_labels(outlines, positive, classes, multi_label)
    vocabulary = each(attrgetter("vocabulary"), pieces).sum(_extended)

    shared = share(vocabulary, pieces)
    groups = _groups(outlines, len(vocabulary))
    partitions = [
        run(_partition, shared, outlines[group], codes[group], *map(Remote, pieces.items[group]))
        for group in groups
    ]
    header = dataset.Dataset(
        Matrix(np.zeros(1, np.int64), np.empty(0, np.int32), None, len(vocabulary)),
        vocabulary,
        codes[0][:0],
        task,
        features=outlines[0].features,
        from_text=outlines[0].syntax == "text",
        columns=outlines[0].columns,
    )
    sizes = (sum(outline.n_rows for outline in outlines[group]) for group in groups)
    return Dataset(
        header,
        Parts([partition.future for partition in partitions]),
        tuple(accumulate(sizes, initial=0)),
        sum(outline.n_entries for outline in outlines),
        counts,
    )


def _read_alike(
    readings: Sequence[Reading], features: TextFeatures | None
) -> tuple[Parts[Piece], list[_Outline]]:
    """Return the pieces that have rows. The first one's text settings hold for them all."""
    pieces = [read(features) for read in readings]
    outlines = _outlines(pieces)
    filled = [index for index, outline in enumerate(outlines) if outline.n_rows]
    if not filled:
        raise InputError("there are no rows to read", outlines[0].name)
    first = outlines[filled[0]]
    for held in first.notes:
        note(*held)
    for index in filled:
        if outlines[index].syntax != first.syntax:
            raise InputError(
                f"this is read as {outlines[index].syntax}, but {first.name} as {first.syntax}; "
                "give inputs of one kind, or --format",
                outlines[index].name,
            )
    if all(outlines[index].features == first.features for index in filled):
        return Parts([pieces[i].future for i in filled]), [outlines[i] for i in filled]
    alike = [
        pieces[i] if outlines[i].features == first.features else readings[i](first.features)
        for i in filled
    ]
    return Parts([piece.future for piece in alike]), _outlines(alike)


def _outlines(pieces: Sequence[Remote[Piece]]) -> list[_Outline]:
    return each(attrgetter("outline"), Parts([piece.future for piece in pieces])).gather()


def _merge_labels(
    outlines: Sequence[_Outline],
    positive: Label | None,
    classes: Sequence[Label] | None,
    multi_label: bool,
) -> tuple[Task, tuple[int, ...], list[Codes]]:
    """Return the task, the rows of each class, and for each piece the code of each spelling."""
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
    labels = labels.split(classes or ()) if multi_label else labels
    counts = np.concatenate([tally.counts for tally in tallies])
    apart = Tally([], counts, first_rows, blame, tallies[0].origin, labels.columns)
    codes, task = choose_classes(apart.regrouped(labels, np.arange(len(counts))), positive, classes)
    codes = codes[labels.of_row]
    if isinstance(task, SeveralLabels):
        class_counts = counts @ codes
    else:
        class_counts = np.bincount(codes, counts, len(task.classes))
    bounds = np.cumsum([len(tally.counts) for tally in tallies[:-1]], dtype=np.int64)
    return task, tuple(map(int, class_counts)), np.split(codes, bounds)


def _extended(first: Vocabulary, second: Vocabulary) -> Vocabulary:
    # A copy, because the first may be a piece's own.
    merged = first.take(np.arange(len(first)))
    merged.extend(second)
    return merged


def _groups(outlines: Sequence[_Outline], n_features: int) -> list[slice]:
    """Join neighbours until each has as many entries as the vector that it answers a pass with.

    This depends on the data alone, so that the sums do not depend on the cluster.
    """
    starts, entries = [0], 0
    for index, outline in enumerate(outlines):
        entries += outline.n_entries
        if entries >= n_features:
            starts.append(index + 1)
            entries = 0
    # What is left over goes with the last group.
    starts = starts[:-1] or [0]
    return list(map(slice, starts, [*starts[1:], len(outlines)]))


def _partition(
    vocabulary: Vocabulary, outlines: Sequence[_Outline], codes: Sequence[Codes], *pieces: Piece
) -> Shard:
    """Join pieces, under the columns and the class codes of the whole."""
    for piece, outline in zip(pieces, outlines, strict=True):
        # This task runs again after a worker's death, on pieces that were read again.
        if piece.outline.checksum != outline.checksum:
            reason = "the rows changed after they were first read; they must stay as they are"
            raise InputError(reason, outline.name)
    matrices = [piece.matrix for piece in pieces]
    columns = [vocabulary.locate(piece.vocabulary)[piece.matrix.indices] for piece in pieces]
    values = None
    if any(matrix.values is not None for matrix in matrices):
        values = np.concatenate(
            [np.ones(len(m.indices)) if m.values is None else m.values for m in matrices]
        )
    indptr = offsets(np.concatenate([np.diff(matrix.indptr) for matrix in matrices]))
    return Shard(
        Matrix(indptr, np.concatenate(columns), values, len(vocabulary)),
        np.concatenate([own[p.spelling_of_row] for own, p in zip(codes, pieces, strict=True)]),
        np.concatenate([piece.row_weights for piece in pieces]),
    )
