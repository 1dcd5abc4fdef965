"""Files, a Dask dataframe or a bag into a Dataset, read by the workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np
from dask.bag import Bag
from dask.base import is_dask_collection

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.core.shards import Shard
from lrcore.core.types import Label
from lrcore.dask.dataset import Dataset
from lrcore.dask.graph import Parts, Remote, current_client, run
from lrcore.data import pieces
from lrcore.data.pieces import Piece
from lrcore.data.reading import CHANGED, Reading
from lrcore.data.rows import Rows
from lrcore.data.tokenising import Tokenised, Tokeniser, all_features
from lrcore.formats.base import Columns
from lrcore.formats.choose import Inputs, Paths, detect_labelled
from lrcore.schema.text import TextFeatures

__all__ = ["dataset", "on_shared_storage", "read"]

Column = str | int | None
_Start = Callable[[TextFeatures | None], Remote[Piece]]
"""Starts to read one input under the given text settings, or else the default ones."""


def read(
    *paths: Any,
    pos: Paths = None,
    neg: Paths = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Columns = None,
    category: Columns = None,
    number: Columns = None,
    label: Columns = None,
    target: Column = None,
    weight: Column = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    features: TextFeatures | None = None,
    multi_label: bool = False,
    group: Column = None,
    time: Column = None,
    date_format: str | None = None,
    keep: Sequence[str] = (),
) -> Dataset:
    """Read labelled rows on the workers. The arguments are those of `lrcore.read`.

    Each file is read by one worker, so they must all find it under the same path. In place of
    paths, give one Dask dataframe and name its `label` or `target` column, or one bag of
    (row, label) or (row, label, weight), where a row is a text or a dict of features. `target=2`
    says that a bag's labels are targets.
    """
    return dataset(Reading(**locals()))


def dataset(reading: Reading, presence: bool = False) -> Dataset:
    """With `presence`, words are left uncounted, for a fit that has no use for counts."""
    paths: Any = reading.paths
    if any(map(is_dask_collection, paths)):
        if len(paths) > 1 or reading.pos or reading.neg or reading.format or reading.encoding:
            raise UsageError("give a Dask collection alone, with no paths, format or encoding")
        reading = replace(reading, paths=())
        return _assemble(
            partial(_collection_readings, paths[0], reading), reading, presence, reading.features
        )
    readings = [
        partial(run, pieces.file_piece, replace(reading, paths=(), pos=None, neg=None), one)
        for one in on_shared_storage(reading.inputs).apart(reading.request, detect_labelled)
    ]
    return _assemble(lambda: readings, reading, presence, reading.features)


def on_shared_storage(inputs: Inputs) -> Inputs:
    """Return the inputs under paths that do not depend on a worker's working folder."""
    if not inputs.can_be_read_again():
        raise UsageError("workers cannot read a pipe or standard input; save it to files first")
    return inputs.absolute()


def _collection_readings(collection: Any, reading: Reading) -> list[_Start]:
    request = reading.request
    if isinstance(collection, Bag):
        others = replace(request, label=None) if reading.target == 2 else request
        if others.names_columns or request.keep:
            raise UsageError("a bag has no columns; make it a bag of (row, label)")
        split: pieces.Unpacker = pieces.tuple_rows
    elif hasattr(collection, "columns"):
        used, split = pieces.frame_reading(list(collection.columns), request)
        collection = collection[used]
    else:
        raise UsageError(f"expected a Dask dataframe or bag, not {type(collection).__name__}")
    # The readings hold these futures only until the pieces are made.
    futures = current_client().compute(collection.to_delayed())
    return [
        partial(run, pieces.memory_piece, reading, f"partition {index}", split, Remote(future))
        for index, future in enumerate(futures)
    ]


def _assemble(
    start: Callable[[], Sequence[_Start]],
    reading: Reading,
    presence: bool,
    features: TextFeatures | None,
    is_whole: bool = False,
    earlier: dict[str, int] | None = None,
) -> Dataset:
    """Read the inputs, and give them the columns and classes that reading them in turn would.

    `is_whole` keeps every feature. If they are read again, they must have the `earlier` checksums.
    """
    parts = Parts[Piece]([read(features).future for read in start()])
    outlines = parts.map(attrgetter("outline")).gather()
    filled = pieces.with_rows(outlines)
    parts, outlines = Parts([parts.items[i] for i in filled]), [outlines[i] for i in filled]
    checksums = {outline.name: outline.checksum for outline in outlines}
    if earlier and (changed := earlier.items() ^ checksums.items()):
        raise InputError(CHANGED, min(changed)[0])
    parts = parts.map(Piece.unchanged, Parts([outline.checksum for outline in outlines]))

    task, counts, codes = pieces.merge_labels(outlines, reading)
    labelled, schema = parts.map(Piece.labelled, parts.deal(codes)), outlines[0].schema
    if not schema.from_text:
        found = Tokenised.whole(parts.map(attrgetter("features")))
    elif is_whole:
        found = Tokenised.whole(parts.map(attrgetter("texts")).map(all_features, schema))
    else:
        texts, truth = parts.map(attrgetter("texts")), labelled.map(attrgetter("codes"))
        found = Tokeniser(schema, task, presence).run(texts, truth)
    n_entries = found.matrices.map(lambda own: len(own.indices)).gather()
    groups = pieces.neighbours(n_entries, n_features := len(found.vocabulary))

    def joined(join: Callable[..., Any], each: Any) -> Parts[Any]:
        return Parts([Parts(each.items[own]).together(join).items[0] for own in groups])

    shards = found.matrices.map(lambda own, rest: replace(rest, matrix=own), labelled)
    sizes = (sum(outline.n_rows for outline in outlines[own]) for own in groups)
    header = pieces.header_of(outlines[0], found, task, codes[0])
    sources = reading.inputs.names if reading.paths or reading.pos else ()
    rows = Rows(
        replace(header, default_features=features is None, sources=sources),
        joined(partial(Shard.joined, n_features=n_features), shards),
        (*accumulate(sizes, initial=0),),
        found.sampled and joined(np.concatenate, found.sampled),
    )
    return Dataset(
        _with_side_columns(rows, parts, reading),
        sum(n_entries),
        counts,
        partial(_assemble, start, reading, presence, earlier=checksums),
        joined(partial(pieces.joined_cells, reading.keep), parts),
        reading.keep,
    )


def _with_side_columns(rows: Rows, parts: Parts[Piece], reading: Reading) -> Rows:
    if reading.group is None and reading.time is None:
        return rows
    rows.require_gathering("--group or --time", "leave them out")
    cells = parts.map(pieces.side_cells, reading.request)
    group, time, notes = cells.together(pieces.side_columns, reading).sum()
    for held in notes:
        note(*held)
    return replace(rows, header=replace(rows.header, group=group, time=time))
