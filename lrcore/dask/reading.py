"""Files, a Dask dataframe or a bag into a Dataset, read by the workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

from dask.bag import Bag
from dask.base import is_dask_collection

from lrcore.core.errors import InputError, UsageError
from lrcore.core.types import Label
from lrcore.dask.dataset import Dataset
from lrcore.dask.graph import Parts, Remote, current_client, run
from lrcore.data import pieces
from lrcore.data.pieces import Piece
from lrcore.data.reading import CHANGED, class_list, training_request
from lrcore.formats.base import Columns, Request
from lrcore.formats.choose import Inputs, Paths, detect_labelled, path_list
from lrcore.schema.text import TextFeatures

__all__ = ["on_shared_storage", "read"]

Column = str | int | None
Reading = Callable[[TextFeatures | None], Remote[Piece]]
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
    weight: Column = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    features: TextFeatures | None = None,
    multi_label: bool = False,
) -> Dataset:
    """Read labelled rows on the workers. The arguments are those of `lrcore.read`.

    Each file is read by one worker, so they must all find it under the same path. In place of
    paths, give one Dask dataframe and name its `label` column, or one bag of (row, label) or
    (row, label, weight), where a row is a text or a dict of features.
    """
    classes = class_list(classes)
    request = training_request(text, label, weight, classes)
    request = replace(request, category=category, number=number)
    if any(map(is_dask_collection, paths)):
        if len(paths) > 1 or pos or neg or format or encoding:
            raise UsageError("give a Dask collection alone, with no paths, format or encoding")
        start = partial(_collection_readings, paths[0], request)
        return _assemble(start, (), positive, classes, multi_label, features)

    inputs = Inputs(path_list(paths), path_list(pos), path_list(neg), format, encoding)
    readings = [
        partial(run, pieces.file_piece, one, request)
        for one in on_shared_storage(inputs).apart(request, detect_labelled)
    ]
    return _assemble(lambda: readings, inputs.names, positive, classes, multi_label, features)


def on_shared_storage(inputs: Inputs) -> Inputs:
    """Return the inputs under paths that do not depend on a worker's working folder."""
    if not inputs.can_be_read_again():
        raise UsageError("workers cannot read a pipe or standard input; save it to files first")
    return inputs.absolute()


def _collection_readings(collection: Any, request: Request) -> list[Reading]:
    if isinstance(collection, Bag):
        if request.names_columns:
            raise UsageError("a bag has no columns; make it a bag of (row, label)")
        split: pieces.Split = pieces.tuple_rows
    elif hasattr(collection, "columns"):
        used, split = pieces.frame_reading(list(collection.columns), request)
        collection = collection[used]
    else:
        raise UsageError(f"expected a Dask dataframe or bag, not {type(collection).__name__}")
    # The readings hold these futures only until the pieces are made.
    futures = current_client().compute(collection.to_delayed())
    return [
        partial(run, pieces.memory_piece, f"partition {index}", split, Remote(future))
        for index, future in enumerate(futures)
    ]


def _assemble(
    start: Callable[[], Sequence[Reading]],
    sources: tuple[str, ...],
    positive: Label | None,
    classes: Sequence[Label] | None,
    multi_label: bool,
    features: TextFeatures | None,
    earlier: dict[str, int] | None = None,
) -> Dataset:
    """Read the inputs, and give them the columns and classes that reading them in turn would.

    If they are being read again, they must have the `earlier` checksums.
    """
    readings, is_default = start(), features is None
    parts = Parts[Piece]([read(features).future for read in readings])
    outlines = parts.map(attrgetter("outline")).gather()
    filled = pieces.with_rows(outlines)
    features = outlines[filled[0]].features
    again = {i: readings[i](features).future for i in filled if outlines[i].features != features}
    parts = Parts([again.get(index, parts.items[index]) for index in filled])
    outlines = parts.map(attrgetter("outline")).gather() if again else [outlines[i] for i in filled]
    checksums = {outline.name: outline.checksum for outline in outlines}
    if earlier and (changed := earlier.items() ^ checksums.items()):
        raise InputError(CHANGED, min(changed)[0])

    task, counts, codes = pieces.merge_labels(outlines, positive, classes, multi_label)
    vocabulary = parts.map(attrgetter("vocabulary")).sum(pieces.joined_vocabulary)
    join = partial(run, pieces.joined_shard, parts.share(vocabulary))
    groups = pieces.neighbours(outlines, len(vocabulary))
    shards = [join(outlines[own], codes[own], *map(Remote, parts.items[own])) for own in groups]
    sizes = (sum(outline.n_rows for outline in outlines[own]) for own in groups)
    header = pieces.header_of(outlines[0], vocabulary, task, codes[0])
    return Dataset(
        replace(header, default_features=is_default, sources=sources),
        Parts([shard.future for shard in shards]),
        tuple(accumulate(sizes, initial=0)),
        sum(outline.n_entries for outline in outlines),
        counts,
        partial(_assemble, start, sources, positive, classes, multi_label, earlier=checksums),
    )
